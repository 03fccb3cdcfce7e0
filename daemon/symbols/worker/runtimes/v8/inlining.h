/* Finds the functions that an optimising compiler has inlined at an address. */
#pragma once

#include "daemon/symbols/worker/runtimes/v8/heap.h"

#define V8_INLINED_MAX 32

/* Zero it to start. */
struct v8_inlining {
    struct inlining_site *sites;
};

/* Where and when a frame ran. */
struct v8_place {
    uint64_t address;
    uint64_t mapping_start; /* its code begins no lower */
    uint64_t sample_ns;
};

/* Fills in `ret` from the innermost and returns the count, which is 0 unless the code at the place
 * still is that of `function`. */
size_t v8_inlining_find(struct v8_inlining *cache, const struct v8_heap *heap,
                        const struct v8_place *place, const struct v8_identity *function,
                        struct v8_identity ret[static V8_INLINED_MAX]);

void v8_inlining_deinit(struct v8_inlining *cache);
