#include "daemon/archive/numbering.h"

#include <stdlib.h>

#include "common/array.h"
#include "common/hash.h"

#define SLOTS_MIN 256

static struct numbered *slot_of(const struct numbering *numbering, uint64_t serial) {
    for (size_t i = hash_number(serial);; i++) {
        struct numbered *slot = &numbering->slots[i & (numbering->slot_count - 1)];
        if (slot->serial == serial || slot->serial == 0)
            return slot;
    }
}

static bool grow(struct numbering *numbering) {
    const size_t slot_count = numbering->slot_count > 0 ? 2 * numbering->slot_count : SLOTS_MIN;
    uint64_t *serials = reallocarray(numbering->serials, slot_count / 2, sizeof(*serials));
    if (!serials)
        return false;
    numbering->serials = serials;
    struct numbered *slots = calloc(slot_count, sizeof(*slots));
    if (!slots)
        return false;

    free(numbering->slots);
    numbering->slots = slots;
    numbering->slot_count = slot_count;
    for (size_t i = 0; i < numbering->count; i++)
        *slot_of(numbering, serials[i]) = (struct numbered){serials[i], i + 1};
    return true;
}

bool numbering_add(struct numbering *numbering, uint64_t serial) {
    if (2 * numbering->count == numbering->slot_count && !grow(numbering)) {
        numbering->out_of_memory = true;
        return false;
    }
    struct numbered *slot = slot_of(numbering, serial);
    if (slot->serial == serial)
        return false;
    numbering->serials[numbering->count++] = serial;
    *slot = (struct numbered){serial, numbering->count};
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
        slot_of(numbering, numbering->serials[i])->number = i + 1;
}

uint64_t numbering_find(const struct numbering *numbering, uint64_t serial) {
    return numbering->count > 0 ? slot_of(numbering, serial)->number : 0;
}

void numbering_deinit(struct numbering *numbering) {
    free(numbering->serials);
    free(numbering->slots);
    *numbering = (struct numbering){0};
}
