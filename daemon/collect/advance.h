/* An isolated CPU is not interrupted for its amounts: they are read from outside and credited in
 * advance. This remembers what was, so that it is not credited again when the CPU sends it. */
#pragma once

#include <stdint.h>

#include "daemon/bpf/shared.h"

struct advance;

/* Notes amounts that the CPU holds at present. Without memory they wait until it sends them. */
void advances_observe(struct advance **advances, uint64_t cgroup_id, const __u64 *amounts);

/* Credits what the observations since the last call show beyond the earlier ones. */
typedef void (*advance_fn)(const struct slot *slot, void *context);
void advances_credit(struct advance **advances, advance_fn credit, void *context);

/* Takes what was credited in advance out of a slot that the CPU has sent. */
void advances_settle(struct advance **advances, struct slot *slot);

void advances_clear(struct advance **advances);
