#include "daemon/archive/numbering.h"

#include <stdlib.h>

#include "common/array.h"

bool numbering_add(struct numbering *numbering, uint64_t serial) {
    const struct number_slot slot = {serial, .number = numbering->count + 1};

    if (serial == 0 || number_map_find(&numbering->numbers, serial))
        return false;
    if (ARRAY_RESERVE(numbering->serials, numbering->capacity, numbering->count + 1) < 0 ||
        number_map_add(&numbering->numbers, slot) < 0) {
        numbering->out_of_memory = true;
        return false;
    }
    numbering->serials[numbering->count++] = serial;
    return true;
}

static int compare_serials(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void numbering_sort(struct numbering *numbering) {
    size_t rising = 1;

    while (rising < numbering->count && numbering->serials[rising - 1] < numbering->serials[rising])
        rising++;
    if (rising >= numbering->count)
        return;
    array_sort(numbering->serials, numbering->count, sizeof(uint64_t), compare_serials);
    for (size_t i = 0; i < numbering->count; i++)
        number_map_find(&numbering->numbers, numbering->serials[i])->number = i + 1;
}

uint64_t numbering_find(const struct numbering *numbering, uint64_t serial) {
    const struct number_slot *slot = number_map_find(&numbering->numbers, serial);

    return slot ? slot->number : 0;
}

void numbering_deinit(struct numbering *numbering) {
    free(numbering->serials);
    number_map_clear(&numbering->numbers);
    *numbering = (struct numbering){0};
}
