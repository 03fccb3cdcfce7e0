/* The registers of AMD's Instruction-Based Sampling, from a sample's raw bytes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define IBS_VALUES_MAX 40

enum ibs_unit {
    IBS_NONE,
    IBS_FETCH,
    IBS_OP,
};

struct ibs_value {
    const char *name; /* static */
    enum ibs_form { IBS_FLAG, IBS_NUMBER, IBS_ADDRESS } form;
    uint64_t value;
};

/* Gives the values that the registers mark as valid. Returns how many: 0 if `raw` is too short. */
size_t ibs_decode(enum ibs_unit unit, const void *raw, size_t size,
                  struct ibs_value ret[static IBS_VALUES_MAX]);
