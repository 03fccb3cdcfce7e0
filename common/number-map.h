/* A map from numbers that only grows. It is one flat array, for searches that find the CPU's caches
 * cold: a chained table takes several more misses for each. */
#pragma once

#include "common/hash.h"

struct number_slot {
    uint64_t key;
    union {
        uintptr_t number; /* 0 in a free slot */
        void *pointer;
    };
};

/* Just after the map has grown. */
#define NUMBER_MAP_ENTRY_BYTES_MAX (4 * sizeof(struct number_slot))

/* Zero it to start. */
struct number_map {
    struct number_slot *slots;
    size_t slot_count; /* 0 or a power of two */
    size_t count;
};

/* Leaves it empty. What the slots point to is the caller's. */
void number_map_clear(struct number_map *map);

/* For a key that it does not have, and a value that is not 0. Returns 0 or -ENOMEM. */
int number_map_add(struct number_map *map, struct number_slot slot);

/* NULL if it does not have the key. The slot lasts until the next addition. */
static inline struct number_slot *number_map_find(const struct number_map *map, uint64_t key) {
    if (map->count == 0)
        return NULL;
    for (size_t i = hash_number(key);; i++) {
        struct number_slot *slot = &map->slots[i & (map->slot_count - 1)];
        if (slot->number == 0)
            return NULL;
        if (slot->key == key)
            return slot;
    }
}
