/* Gives the serials that a block uses the numbers 1, 2, 3, as they come. 0 stays 0. */
#pragma once

#include <stdbool.h>

#include "common/number-map.h"

/* Zero it to start. */
struct numbering {
    uint64_t *serials; /* serials[i] has the number i + 1 */
    size_t count;
    size_t capacity;
    struct number_map numbers; /* by serial */
    bool out_of_memory;
};

/* Returns whether it is new. */
bool numbering_add(struct numbering *numbering, uint64_t serial);
/* Numbers them again, in rising order. */
void numbering_sort(struct numbering *numbering);
/* 0 for one that was not added. */
uint64_t numbering_find(const struct numbering *numbering, uint64_t serial);
void numbering_deinit(struct numbering *numbering);
