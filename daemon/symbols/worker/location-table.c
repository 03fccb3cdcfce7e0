#include "daemon/symbols/worker/location-table.h"

#include <stdlib.h>

#include "common/hash.h"

#define SLOTS_MIN 16

struct location_slot {
    uint64_t key;
    struct location *location; /* NULL in a free slot */
};

void location_table_clear(struct location_table *table) {
    for (size_t i = 0; i < table->slot_count; i++)
        free(table->slots[i].location);
    free(table->slots);
    *table = (struct location_table){0};
}

static struct location_slot *slot_of(const struct location_table *table, uint64_t key) {
    for (size_t i = hash_number(key);; i++) {
        struct location_slot *slot = &table->slots[i & (table->slot_count - 1)];
        if (slot->key == key || !slot->location)
            return slot;
    }
}

static bool grow(struct location_table *table) {
    const struct location_table old = *table;
    const size_t slot_count = old.slot_count > 0 ? 2 * old.slot_count : SLOTS_MIN;
    struct location_slot *slots = calloc(slot_count, sizeof(*slots));
    if (!slots)
        return false;

    table->slots = slots;
    table->slot_count = slot_count;
    table->memory_bytes += (slot_count - old.slot_count) * sizeof(*slots);
    for (size_t i = 0; i < old.slot_count; i++)
        if (old.slots[i].location)
            *slot_of(table, old.slots[i].key) = old.slots[i];
    free(old.slots);
    return true;
}

bool location_table_add(struct location_table *table, uint64_t key, struct location *location,
                        size_t size) {
    if (2 * table->count == table->slot_count && !grow(table))
        return false;
    *slot_of(table, key) = (struct location_slot){key, location};
    table->count++;
    table->memory_bytes += size;
    return true;
}

const struct location *location_table_find(const struct location_table *table, uint64_t key) {
    return table->count > 0 ? slot_of(table, key)->location : NULL;
}
