/* Takes the records of a capture that wants symbols through the symbolizer, and has them rendered
 * in their order as the answers come. */
#pragma once

#include "daemon/capture/render.h"
#include "daemon/symbols/symbolizer.h"

/* Set the first four and processes.pool, and zero the rest. */
struct namer {
    struct symbolizer *symbolizer;
    struct renderer *renderer;
    void (*on_lines)(void *context);
    void *context;
    struct process_table processes;
    uint64_t ticked_ns;
    size_t waiting_bytes;
};

void namer_deinit(struct namer *namer);

/* Both return false without memory. `credited` and `sideband` are what `record` decodes to. */
bool namer_add_sample(struct namer *namer, const struct perf_event_header *record,
                      const struct credited_sample *credited);
bool namer_add_sideband(struct namer *namer, const struct perf_event_header *record,
                        const struct sideband *sideband, const struct planned_event *event);

/* While it is, records stay in the rings. The always-on profile shares the worker's queue. */
bool namer_is_full(const struct namer *namer);
