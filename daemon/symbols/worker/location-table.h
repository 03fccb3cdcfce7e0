/* What has been looked up in one file, by key. Every frame of every stack searches it with cold
 * caches, so it is one flat array: a chained table takes several more misses for each search. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct location;

/* Zero it to start. */
struct location_table {
    struct location_slot *slots;
    size_t slot_count; /* 0 or a power of two */
    size_t count;
    size_t memory_bytes;
};

/* Frees the locations too, and leaves it empty. */
void location_table_clear(struct location_table *table);

/* For a key that it does not have. On success it owns the location, one allocation of `size`. */
bool location_table_add(struct location_table *table, uint64_t key, struct location *location,
                        size_t size);
const struct location *location_table_find(const struct location_table *table, uint64_t key);
