#include "common/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

int array_reserve(void *items_pointer, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity)
        return 0;

    void *items;
    memcpy(&items, items_pointer, sizeof(items));
    const size_t grown = MAX(needed, *capacity * 2 + 8);
    items = reallocarray(items, grown, item_size);
    if (!items)
        return -ENOMEM;
    memcpy(items_pointer, &items, sizeof(items));
    *capacity = grown;
    return 0;
}

void array_sort(void *items, size_t count, size_t item_size,
                int (*compare)(const void *, const void *)) {
    if (count > 1)
        qsort(items, count, item_size, compare);
}
