#include "daemon/symbols/blocklist.h"

#define DEATHS_TO_BLOCKLIST 2

static size_t find_suspect(const struct blocklist *blocklist, uint64_t id) {
    size_t index = 0;

    while (index < BLOCKLIST_SUSPECTS_MAX && blocklist->suspects[index].id != id)
        index++;
    return index;
}

bool blocklist_add_death(struct blocklist *blocklist, uint64_t id) {
    if (id == 0)
        return false;

    size_t index = find_suspect(blocklist, id);
    if (index == BLOCKLIST_SUSPECTS_MAX) {
        index = blocklist->count++ % BLOCKLIST_SUSPECTS_MAX;
        blocklist->suspects[index] = (struct suspect){.id = id};
    }
    return ++blocklist->suspects[index].deaths <= DEATHS_TO_BLOCKLIST;
}

bool blocklist_has(const struct blocklist *blocklist, uint64_t id) {
    const size_t index =
        blocklist->count > 0 ? find_suspect(blocklist, id) : BLOCKLIST_SUSPECTS_MAX;
    return index < BLOCKLIST_SUSPECTS_MAX &&
           blocklist->suspects[index].deaths >= DEATHS_TO_BLOCKLIST;
}
