/* Arrays, fixed and growing. */
#pragma once

#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Makes room for `needed` items in a malloc'd array. New room is uninitialised.
 * Yields 0, or -ENOMEM with the array as it was. */
#define ARRAY_RESERVE(items, capacity, needed) \
    array_reserve(&(items), &(capacity), (needed), sizeof(*(items)))

int array_reserve(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);

/* qsort(), which may not be given the NULL of an array that never grew. */
void array_sort(void *items, size_t count, size_t item_size,
                int (*compare)(const void *, const void *));

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
