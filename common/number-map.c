#include "common/number-map.h"

#include <errno.h>
#include <stdlib.h>

#define SLOTS_MIN 16

void number_map_clear(struct number_map *map) {
    free(map->slots);
    *map = (struct number_map){0};
}

static void place(struct number_map *map, struct number_slot slot) {
    const size_t mask = map->slot_count - 1;
    size_t i = hash_number(slot.key) & mask;

    while (map->slots[i].number != 0)
        i = (i + 1) & mask;
    map->slots[i] = slot;
    map->count++;
}

static int grow(struct number_map *map) {
    struct number_map larger = {.slot_count = map->count > 0 ? 2 * map->slot_count : SLOTS_MIN};

    larger.slots = calloc(larger.slot_count, sizeof(*larger.slots));
    if (!larger.slots)
        return -ENOMEM;
    for (size_t i = 0; i < map->slot_count; i++)
        if (map->slots[i].number != 0)
            place(&larger, map->slots[i]);
    free(map->slots);
    *map = larger;
    return 0;
}

int number_map_add(struct number_map *map, struct number_slot slot) {
    if (2 * map->count == map->slot_count && grow(map) < 0)
        return -ENOMEM;
    place(map, slot);
    return 0;
}
