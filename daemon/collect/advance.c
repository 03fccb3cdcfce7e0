#include "daemon/collect/advance.h"

#include <stdbool.h>
#include <sys/param.h>

#include "common/hash.h"

/* More than a CPU can hold at once. */
#define ADVANCES_MAX (2 * SLOTS_PER_CPU)

struct advance {
    uint64_t cgroup_id;
    uint64_t credited[SLOT_AMOUNTS];
    uint64_t observed[SLOT_AMOUNTS];
    UT_hash_handle hh;
};

static struct advance *find(struct advance *advances, uint64_t cgroup_id) {
    struct advance *advance;
    HASH_FIND(hh, advances, &cgroup_id, sizeof(cgroup_id), advance);
    return advance;
}

void advances_observe(struct advance **advances, uint64_t cgroup_id, const __u64 *amounts) {
    struct advance *advance = find(*advances, cgroup_id);

    if (!advance) {
        advance = HASH_COUNT(*advances) < ADVANCES_MAX ? calloc(1, sizeof(*advance)) : NULL;
        if (!advance)
            return;
        advance->cgroup_id = cgroup_id;
        HASH_ADD(hh, *advances, cgroup_id, sizeof(advance->cgroup_id), advance);
        if (!HASH_ADDED(advance->hh)) {
            free(advance);
            return;
        }
    }
    for (size_t i = 0; i < SLOT_AMOUNTS; i++)
        advance->observed[i] += amounts[i];
}

void advances_credit(struct advance **advances, advance_fn credit, void *context) {
    for (struct advance *advance = *advances; advance; advance = advance->hh.next) {
        struct slot slot = {.cgroup_id = advance->cgroup_id};
        for (size_t i = 0; i < SLOT_AMOUNTS; i++) {
            slot.amounts[i] =
                advance->observed[i] - MIN(advance->observed[i], advance->credited[i]);
            advance->credited[i] += slot.amounts[i];
            advance->observed[i] = 0;
        }
        credit(&slot, context);
    }
}

void advances_settle(struct advance **advances, struct slot *slot) {
    struct advance *advance = find(*advances, slot->cgroup_id);
    bool settled = true;

    if (!advance)
        return;
    for (size_t i = 0; i < SLOT_AMOUNTS; i++) {
        const uint64_t repaid = MIN(slot->amounts[i], advance->credited[i]);
        slot->amounts[i] -= repaid;
        advance->credited[i] -= repaid;
        settled &= advance->credited[i] == 0;
    }
    if (settled) {
        HASH_DELETE(hh, *advances, advance);
        free(advance);
    }
}

void advances_clear(struct advance **advances) {
    HASH_RELEASE_ALL(*advances, free);
}
