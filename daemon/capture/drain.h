/* Reads a capture's rings in the order of time, credits each sample to its event, and has it
 * rendered. It runs only when the client can take more, so the rings are the only queue. */
#pragma once

#include "daemon/capture/namer.h"
#include "daemon/capture/rig.h"
#include "daemon/perf/merge.h"

/* Set `rig`, `renderer` and `namer`, and zero the rest. */
struct drain {
    struct rig *rig;
    struct renderer renderer;
    struct namer namer;
    size_t piece_bytes;
    struct merge_input *inputs;
    size_t input_capacity;

    uint64_t samples;
    uint64_t throttled;
    uint64_t lost_in_rings; /* as the rings have told so far, of records of any kind */
    uint64_t undecoded;
    uint64_t bytes;
    struct {
        uint64_t samples;
        uint64_t dropped; /* by the PMU's driver, before the ring */
    } events[PLAN_EVENTS_MAX];
};

void drain_deinit(struct drain *drain);

/* Adds about `piece_bytes` of lines at most, for records from before `until_ns`. Returns 1 if it
 * left some of those, 0 or -ENOMEM. */
int drain_run(struct drain *drain, uint64_t until_ns, size_t piece_bytes, struct evbuffer *out);

/* Whether it has read records whose lines are still to come. It calls namer.on_lines for them. */
bool drain_is_waiting(const struct drain *drain);

/* Whether it has sent all the samples that were asked for. */
bool drain_is_full(const struct drain *drain);
