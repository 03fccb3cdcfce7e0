/* Samples and side-band records into lines: the one place that says how each is written. */
#pragma once

#include "daemon/capture/cgroup-names.h"
#include "daemon/capture/plan.h"
#include "daemon/store/stack.h"

/* Set the first three and lines.format, and zero the rest. */
struct renderer {
    const struct plan *plan;
    struct cgroup_names *cgroups; /* needed only for the field `cgroup` */
    uint64_t wall_offset_ns;      /* Unix time minus CLOCK_MONOTONIC */
    struct lines lines;
};

/* A sample, with what its record does not say. */
struct credited_sample {
    struct sample sample;
    const struct planned_event *event;
    const struct stack *stack; /* for a plan that is named */
    uint64_t period;
    uint64_t read_mask; /* a bit for each event of the plan that has a delta */
    uint64_t deltas[EVENT_LIST_MAX];
};

/* The names of the columns, if the format has them. */
void render_header(struct renderer *renderer);

void render_sample(struct renderer *renderer, const struct credited_sample *credited);

/* Writes nothing for a kind that was not asked for. `event` is the one that wrote it, or NULL. */
void render_sideband(struct renderer *renderer, const struct sideband *record,
                     const struct planned_event *event);
