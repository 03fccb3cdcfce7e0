/* PERF_SAMPLE_DATA_SRC in words: where a load or store was served from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Static strings; NULL where the hardware did not say. */
struct data_source {
    const char *op;
    const char *level;
    const char *result;
    const char *snoop;
    const char *tlb;
    bool remote; /* the level is another core's, node's or socket's */
    bool locked;
};

/* Returns whether it says anything. */
bool data_source_decode(uint64_t value, struct data_source *ret);
