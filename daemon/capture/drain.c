#include "daemon/capture/drain.h"

#include <errno.h>

#include "common/array.h"

/* Bounds a turn in which the records give few lines or none. */
#define RECORD_BYTES_PER_RUN ((size_t)1 << 20)

void drain_deinit(struct drain *drain) {
    namer_deinit(&drain->namer);
    lines_deinit(&drain->renderer.lines);
    cgroup_names_free(drain->renderer.cgroups);
    free(drain->inputs);
}

bool drain_is_waiting(const struct drain *drain) {
    return drain->namer.waiting_bytes > 0;
}

bool drain_is_full(const struct drain *drain) {
    const uint64_t limit = drain->rig->plan->spec.samples_max;
    return limit > 0 && drain->samples >= limit;
}

/* A group is read in the order that it was opened in, which is that of the station's counters. */
static bool credit_deltas(struct counter *leader, struct credited_sample *credited) {
    const struct read_values *values = &credited->sample.read;

    if (values->count > leader->group_size)
        return false;
    for (size_t i = 0; i < values->count; i++) {
        struct counter *member = &leader[i];
        const uint64_t value = read_values_get(values, i).value;
        credited->deltas[member->event] = value - member->sampled_value;
        credited->read_mask |= UINT64_C(1) << member->event;
        member->sampled_value = value;
    }
    return true;
}

static bool take_sample(struct drain *drain, struct counter *counter,
                        const struct perf_event_header *record) {
    const struct plan *plan = drain->rig->plan;
    struct credited_sample credited;

    credited.event = &plan->events[counter->event];
    credited.read_mask = 0;
    if (record_decode_sample(&credited.event->layout, record, &credited.sample) < 0 ||
        !credit_deltas(counter, &credited))
        return false;

    if (plan->spec.randomize_percent && credited.read_mask)
        credited.period = credited.deltas[counter->event];
    else if (credited.event->layout.sample_type & PERF_SAMPLE_PERIOD)
        credited.period = credited.sample.period;
    else
        credited.period = credited.event->event.attr.sample_period;

    if (!plan->named)
        render_sample(&drain->renderer, &credited);
    else if (!namer_add_sample(&drain->namer, record, &credited))
        return false;
    counter->samples_at_period++;
    drain->events[counter->event].samples++;
    drain->samples++;
    return true;
}

static bool take_sideband(struct drain *drain, const struct counter *counter,
                          const struct perf_event_header *record) {
    const struct planned_event *events = drain->rig->plan->events;
    struct sideband sideband;

    if (record_decode_sideband(&events[0].layout, record, &sideband) < 0)
        return false;
    drain->throttled += sideband.type == PERF_RECORD_THROTTLE;
    if (sideband.type == PERF_RECORD_LOST)
        drain->lost_in_rings += sideband.lost.count;
    if (sideband.type == PERF_RECORD_LOST_SAMPLES)
        drain->events[counter ? counter->event : 0].dropped += sideband.lost.count;

    const struct planned_event *event = counter ? &events[counter->event] : NULL;
    if (drain->rig->plan->named)
        return namer_add_sideband(&drain->namer, record, &sideband, event);
    render_sideband(&drain->renderer, &sideband, event);
    return true;
}

static bool takes_more(const struct drain *drain) {
    return !drain_is_full(drain) && !namer_is_full(&drain->namer);
}

static bool on_record(const struct perf_event_header *record, void *context) {
    struct drain *drain = context;
    uint64_t id;
    struct counter *counter = record_identifier(record, &id) < 0 ? NULL : rig_find(drain->rig, id);

    if (record->type == PERF_RECORD_SAMPLE)
        drain->undecoded += !counter || !take_sample(drain, counter, record);
    else
        drain->undecoded += !take_sideband(drain, counter, record);
    return drain->renderer.lines.length < drain->piece_bytes && takes_more(drain);
}

int drain_run(struct drain *drain, uint64_t until_ns, size_t piece_bytes, struct evbuffer *out) {
    struct rig *rig = drain->rig;
    size_t count = 0;

    if (ARRAY_RESERVE(drain->inputs, drain->input_capacity, rig->station_count) < 0)
        return -ENOMEM;
    for (const struct station *station = rig->stations; station; station = station->next)
        if (station->ring)
            drain->inputs[count++] =
                (struct merge_input){.ring = station->ring, .layout = &rig->plan->events[0].layout};

    drain->piece_bytes = piece_bytes;
    const bool more = takes_more(drain) && rings_merge(drain->inputs, count, until_ns,
                                                       RECORD_BYTES_PER_RUN, on_record, drain);
    rig_retire(rig);
    drain->bytes += drain->renderer.lines.length;
    const int r = lines_flush(&drain->renderer.lines, out);
    return r < 0 ? r : more && takes_more(drain);
}
