#include "daemon/capture/report.h"

#include <errno.h>

#include "common/json.h"

/* The two clocks of an event are read a moment apart, which is not multiplexing. */
#define COVERAGE_WHOLE 0.9999

static json_object *line_new(const char *type) {
    json_object *line = json_document_new();

    json_set_string(line, "type", type);
    return line;
}

static int send_line(struct evbuffer *out, json_object *line) {
    const char *text = json_text(line);

    return text && evbuffer_add_printf(out, "%s\n", text) >= 0 ? 0 : -ENOMEM;
}

int report_ready(struct evbuffer *out, const struct rig *rig, const struct cgroup_target *cgroup,
                 uint64_t id, uint64_t time_ns) {
    CLEANUP(json_object_putp) json_object *line = line_new("ready");
    const struct plan *plan = rig->plan;

    json_set_uint(line, "id", id);
    json_set_seconds(line, "time", time_ns);
    if (cgroup->path)
        json_set_string(line, "cgroup", cgroup->path);
    if (plan->follows_tasks)
        json_set_uint(line, "threads", rig->threads);

    json_object *events = json_set_array(line, "events");
    for (size_t i = 0; i < plan->list.count; i++) {
        json_object *event = json_set_object(events, NULL);
        json_set_string(event, "name", plan->events[i].key);
        if (*plan->events[i].event.unit)
            json_set_string(event, "unit", plan->events[i].event.unit);
    }

    json_object *warnings = json_set_array(line, "warnings");
    if (cgroup->stand_in)
        json_set_string(warnings, NULL,
                        "the perf_event controller has a cgroup hierarchy of its own, so this "
                        "counts the cgroup of the same path there");
    if (cgroup->tasks_file)
        json_set_string(warnings, NULL,
                        "this cgroup is not under the perf_event controller, so this follows its "
                        "present tasks and all that they start; tasks that are moved in later are "
                        "missed, and those moved out are still counted");
    if (plan->sampling && !rig->counts_lost)
        json_set_string(warnings, NULL,
                        "a kernel before 6.0 does not tell of samples lost at the very end, so "
                        "more may be lost than the summary says");
    return send_line(out, line);
}

static void set_counts(json_object *parent, const struct plan *plan,
                       const struct event_sum *event_sums) {
    json_object *counts = json_set_object(parent, "counts");
    json_object *coverage = NULL;

    for (size_t i = 0; i < plan->list.count; i++) {
        const struct planned_event *planned = &plan->events[i];
        const struct event_sum *sum = &event_sums[i];
        uint64_t value;

        if (!event_sum_estimate(sum, &value))
            json_set_null(counts, planned->key);
        else if (planned->event.scale == 1)
            json_set_uint(counts, planned->key, value);
        else
            json_set_double(counts, planned->key, (double)value * planned->event.scale);

        if ((double)sum->running_ns >= COVERAGE_WHOLE * (double)sum->enabled_ns)
            continue;
        if (!coverage)
            coverage = json_set_object(parent, "coverage");
        json_set_double(coverage, planned->key, (double)sum->running_ns / (double)sum->enabled_ns);
    }
}

static void set_sums(json_object *line, const struct rig *rig, const struct sums *sums,
                     struct report_span span) {
    json_set_seconds(line, "from", span.from_ns);
    json_set_seconds(line, "to", span.to_ns);
    set_counts(line, rig->plan, sums->totals);

    json_object *cpus = sums->by_cpu ? json_set_array(line, "cpus") : NULL;
    for (unsigned cpu = 0; sums->by_cpu && cpu < sums->cpu_count; cpu++) {
        if (!cpu_set_has(&rig->cpus, cpu))
            continue;
        json_object *row = json_set_object(cpus, NULL);
        json_set_uint(row, "cpu", cpu);
        set_counts(row, rig->plan, &sums->by_cpu[cpu * rig->plan->count]);
    }
}

int report_counts(struct evbuffer *out, struct rig *rig, struct report_span span) {
    CLEANUP(sums_deinit) struct sums sums = {0};
    if (rig_sum(rig, SUMS_INTERVAL, &sums) < 0)
        return -ENOMEM;

    CLEANUP(json_object_putp) json_object *line = line_new("counts");
    set_sums(line, rig, &sums, span);
    return send_line(out, line);
}

int report_progress(struct evbuffer *out, const struct drain *drain, uint64_t elapsed_ns) {
    CLEANUP(json_object_putp) json_object *line = line_new("progress");

    json_set_seconds(line, "seconds", elapsed_ns);
    json_set_uint(line, "samples", drain->samples);
    json_set_uint(line, "lost", drain->lost_in_rings);
    json_set_uint(line, "bytes", drain->bytes);
    return send_line(out, line);
}

int report_error(struct evbuffer *out, int code, const struct error *error) {
    CLEANUP(json_object_putp) json_object *line = line_new("error");
    json_object *detail = json_set_object(line, "error");

    json_set_string(detail, "code",
                    code == -EDQUOT   ? "too_many"
                    : code == -ESRCH  ? "no_such_process"
                    : code == -ENOMEM ? "out_of_memory"
                                      : "cannot_capture");
    json_set_string(detail, "message", error->message);
    return send_line(out, line);
}

/* Returns the samples lost. */
static uint64_t set_events(json_object *line, const struct drain *drain, const struct sums *sums) {
    const struct plan *plan = drain->rig->plan;
    json_object *events = json_set_object(line, "events");
    uint64_t lost = drain->rig->counts_lost ? 0 : drain->lost_in_rings;

    for (size_t i = 0; i < plan->list.count; i++) {
        json_object *event = json_set_object(events, plan->events[i].key);
        const uint64_t own_lost = sums->totals[i].lost + drain->events[i].dropped;

        json_set_seconds(event, "enabled_seconds", sums->totals[i].enabled_ns);
        json_set_seconds(event, "running_seconds", sums->totals[i].running_ns);
        json_set_uint(event, "samples", drain->events[i].samples);
        if (drain->rig->counts_lost || lost == 0)
            json_set_uint(event, "lost", own_lost);
        else
            json_set_null(event, "lost");
        lost += own_lost;
    }
    return lost;
}

static void set_warnings(json_object *line, const struct drain *drain) {
    json_object *warnings = json_set_array(line, "warnings");
    const struct rig *rig = drain->rig;
    struct error miss = rig->miss;
    bool damaged = drain->undecoded > 0;

    for (const struct station *station = rig->stations; station; station = station->next)
        damaged |= station->ring && ring_stats(station->ring)->corrupt > 0;
    if (damaged)
        json_set_string(warnings, NULL, "some records could not be decoded, and are missing");
    if (*miss.message) {
        error_prefix(&miss, 0, "some new threads were not sampled");
        json_set_string(warnings, NULL, miss.message);
    }
    if (rig->births_lost)
        json_set_string(
            warnings, NULL,
            rig->plan->spec.pid
                ? "threads started too fast to follow, so some may be missing; take the "
                  "cgroup instead of the process"
                : "threads started too fast to follow, so some may be missing");
    if (rig_saw_hotplug(rig))
        json_set_string(warnings, NULL,
                        "a CPU went offline or came online, and was not counted from then on");
}

int report_summary(struct evbuffer *out, const struct drain *drain, struct report_span span,
                   const char *reason) {
    struct rig *rig = drain->rig;
    CLEANUP(sums_deinit) struct sums sums = {0};
    if (rig_sum(rig, SUMS_WHOLE, &sums) < 0)
        return -ENOMEM;

    CLEANUP(json_object_putp) json_object *line = line_new("summary");
    set_sums(line, rig, &sums, span);
    json_set_string(line, "reason", reason);
    json_set_uint(line, "samples", drain->samples);
    json_set_uint(line, "lost", set_events(line, drain, &sums));
    json_set_uint(line, "lost_records", sums.totals[rig->plan->list.count].lost);
    json_set_uint(line, "throttled", drain->throttled);
    if (rig->plan->per_thread) {
        json_set_uint(line, "late_threads", rig->late_threads);
        json_set_uint(line, "missed_threads", rig->missed_threads);
    }
    set_warnings(line, drain);
    return send_line(out, line);
}
