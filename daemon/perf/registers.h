/* The registers that a sample can hold, by the names that perf gives them. */
#pragma once

#include <stdint.h>

#include "daemon/perf/record.h"

#define REGISTER_BITS 33

/* By bit of the mask. NULL for one that the kernel refuses, and past the last. */
struct register_names {
    const char *by_bit[REGISTER_BITS];
};

extern const struct register_names registers_x86_64;
extern const struct register_names registers_arm64;

/* This machine's, or NULL if they are not known. */
const struct register_names *registers_native(void);

uint64_t registers_all(const struct register_names *names);

/* Of the registers that were sampled with `mask`, those in `wanted`. The result uses `values`. */
struct sample_regs registers_select(const struct sample_regs *sampled, uint64_t mask,
                                    uint64_t wanted, uint64_t values[static REGISTER_BITS]);
