/* perfwatchctl status: what is counted, what is not and why, and what the daemon costs. */
#include <math.h>
#include <string.h>

#include "client/human-readable.h"
#include "client/output.h"
#include "client/request.h"
#include "client/text-layout.h"
#include "client/unknown-reasons.h"
#include "client/verbs.h"

#define ROUTE "/v1/status"
#define INDENT 13

/* Until then, start-up is too large a part of the CPU time to call the average a running cost. */
#define SETTLED_SECONDS 600

struct status_view {
    FILE *out;
    size_t width;
};

#define print_item(view, label, ...) \
    layout_item((view)->out, (view)->width, INDENT, label, __VA_ARGS__)

static struct formatted whole_of(const json_object *object, const char *key) {
    return format_whole(json_get_number(object, key));
}

static void print_host(const struct status_view *view, const json_object *status) {
    const json_object *daemon = json_get(status, "daemon");
    const json_object *hierarchy = json_get(status, "hierarchy");
    const char *note = json_get_string(status, "engine_note");

    print_item(view, "Daemon", "perfwatchd %s, PID %s, up %s", json_get_shown(status, "version"),
               whole_of(daemon, "pid").text,
               format_duration(json_get_number(daemon, "uptime_seconds")).text);
    print_item(view, "Engine", "%s, on %s CPUs", json_get_shown(status, "engine"),
               whole_of(status, "cpus").text);
    if (note)
        print_item(view, "", "%s", note);
    print_item(view, "Cgroups", "%s, and %s removed; v%s (%s) at %s",
               whole_of(status, "cgroups").text, whole_of(status, "removed_cgroups").text,
               whole_of(hierarchy, "version").text, json_get_shown(hierarchy, "name"),
               json_get_shown(hierarchy, "mount"));
}

static void print_events(const struct status_view *view, const json_object *status) {
    json_object *events = json_get(status, "events");
    struct reason_list missing = {0};
    char counted[4096] = "";

    if (!json_object_is_type(events, json_type_object))
        return;
    json_object_object_foreach(events, name, event) {
        const size_t used = strlen(counted);
        if (strcmp(json_get_shown(event, "state"), "counted") == 0)
            snprintf(counted + used, sizeof(counted) - used, "%s%s", used > 0 ? ", " : "", name);
        else
            reason_list_add(&missing, name, json_get_shown(event, "reason"));
    }
    print_item(view, "Counted", "%s", *counted ? counted : "nothing");
    reason_list_print(&missing, view->out, view->width, INDENT, "Not counted");
}

static void print_uncounted_cgroups(const struct status_view *view, const json_object *status) {
    const json_object *uncounted = json_get(status, "uncounted");
    const json_object *paths = json_get(uncounted, "cgroups");
    const double count = json_get_number(uncounted, "count");

    if (!(count > 0))
        return;
    print_item(view, "Left out", "%s of the cgroups: %s", format_whole(count).text,
               json_get_shown(uncounted, "reason"));
    for (size_t i = 0; i < json_length(paths); i++) {
        const char *path = json_object_get_string(json_object_array_get_idx(paths, i));
        print_item(view, "", "%s", path ? path : "-");
    }
    if (count > (double)json_length(paths))
        print_item(view, "", "and %s more", format_whole(count - (double)json_length(paths)).text);
}

static void print_sampling(const struct status_view *view, const json_object *status) {
    const json_object *sampler = json_get(status, "sampler");
    const char *event = json_get_string(sampler, "event");
    const char *reason = json_get_string(sampler, "reason");

    if (event && json_get_number(sampler, "rate_divisor") > 1)
        print_item(view, "Sampler", "%s at 1/%s of %s Hz, since the daemon is overloaded", event,
                   whole_of(sampler, "rate_divisor").text, whole_of(sampler, "hz").text);
    else if (event)
        print_item(view, "Sampler", "%s at %s Hz%s%s", event, whole_of(sampler, "hz").text,
                   reason ? "; " : "", reason ? reason : "");
    else
        print_item(view, "Sampler", "off: %s", json_get_shown(sampler, "reason"));
    print_item(view, "Records", "%s lost, %s throttled", whole_of(status, "lost_records").text,
               whole_of(status, "throttled_records").text);
}

static void print_history(const struct status_view *view, const json_object *status) {
    const json_object *history = json_get(status, "history");
    const json_object *tiers = json_get(history, "tiers");

    print_item(view, "History", "%s of at most %s",
               format_bytes(json_get_number(history, "memory_bytes")).text,
               format_bytes(json_get_number(history, "memory_limit_bytes")).text);
    for (size_t i = 0; i < json_length(tiers); i++) {
        const json_object *tier = json_object_array_get_idx(tiers, i);
        const double from = json_get_number(tier, "from");
        const struct formatted step = format_duration(json_get_number(tier, "step_seconds"));
        const struct formatted keep = format_duration(json_get_number(tier, "keep_seconds"));
        if (isnan(from))
            print_item(view, "", "%s steps: none yet, of %s", step.text, keep.text);
        else
            print_item(
                view, "", "%s steps: back to %s (%s of %s)", step.text, format_time(from).text,
                format_duration(round(json_get_number(history, "to") - from)).text, keep.text);
    }
}

static void print_profiles(const struct status_view *view, const json_object *status) {
    const json_object *profiles = json_get(status, "profiles");

    print_item(view, "Profiles", "%s, back to %s",
               format_bytes(json_get_number(profiles, "memory_bytes")).text,
               format_time(json_get_number(profiles, "from")).text);
}

static void print_archive(const struct status_view *view, const json_object *status) {
    const json_object *archive = json_get(status, "archive");
    const char *trouble = json_get_string(archive, "error");
    const char *damage = json_get_string(archive, "damaged");

    if (!archive) {
        print_item(view, "Archive",
                   "none, so a restart loses all history; see --state-dir in perfwatchd(8)");
        return;
    }
    print_item(view, "Archive", "%s of at most %s, in %s",
               format_bytes(json_get_number(archive, "bytes")).text,
               format_bytes(json_get_number(archive, "size_limit_bytes")).text,
               json_get_shown(archive, "path"));
    if (json_get(archive, "from"))
        print_item(view, "", "%s to %s; kept for %s",
                   format_time(json_get_number(archive, "from")).text,
                   format_time(json_get_number(archive, "to")).text,
                   format_duration(json_get_number(archive, "keep_seconds")).text);
    if (trouble)
        print_item(view, "Not written", "%s", trouble);
    if (damage)
        print_item(view, "Damage", "%s", damage);
}

static void print_export(const struct status_view *view, const json_object *status) {
    const json_object *file = json_get(status, "replay");
    const double from = json_get_number(file, "from"), to = json_get_number(file, "to");

    print_item(view, "Host", "%s: Linux %s on %s, %s CPUs, time zone %s",
               json_get_shown(status, "host"), json_get_shown(status, "kernel"),
               json_get_shown(status, "architecture"), whole_of(status, "cpus").text,
               json_get_shown(status, "time_zone"));
    print_item(view, "Cgroup", "%s", json_get_shown(file, "cgroup"));
    print_item(view, "Span", "%s to %s (%s), in steps of %s", format_time(from).text,
               format_time(to).text, format_duration(to - from).text,
               format_duration(json_get_number(file, "step_seconds")).text);
}

static void print_cost(const struct status_view *view, const json_object *status) {
    const json_object *daemon = json_get(status, "daemon");
    const json_object *worker = json_get(status, "worker");
    const double cpu_seconds = json_get_number(daemon, "cpu_seconds");
    const double uptime_seconds = json_get_number(daemon, "uptime_seconds");

    print_item(view, "Cost", "%s of CPU time, start-up included; %s, %s descriptors",
               format_duration(cpu_seconds).text,
               format_bytes(json_get_number(daemon, "memory_bytes")).text,
               whole_of(daemon, "descriptors").text);
    if (uptime_seconds >= SETTLED_SECONDS)
        print_item(view, "", "%s%% of one CPU on average",
                   format_ratio(100 * cpu_seconds / uptime_seconds).text);
    if (json_get(worker, "pid"))
        print_item(view, "", "and for the symbol worker%s, %s of CPU time and %s",
                   json_get_number(worker, "count") > 1 ? "s" : "",
                   format_duration(json_get_number(worker, "cpu_seconds")).text,
                   format_bytes(json_get_number(worker, "memory_bytes")).text);
    print_item(view, "Tick delay", "%s",
               format_duration(json_get_number(daemon, "tick_delay_seconds")).text);
}

static int run_status(const struct options *options, struct error *error) {
    CLEANUP(json_object_putp) json_object *status = NULL;
    CLEANUP(text_buffer_deinit) struct text_buffer buffer = {0};

    if (options_get(options, &flag_json))
        return request_print_json(options, ROUTE, error);

    int r = request_get_json(options, ROUTE, &status, error);
    if (r == 0)
        r = text_buffer_init(&buffer, error);
    if (r < 0)
        return r;

    const struct status_view view = {.out = buffer.stream, .width = output_size().columns};
    if (json_get(status, "replay")) {
        print_export(&view, status);
        return text_buffer_print(&buffer, error);
    }
    print_host(&view, status);
    print_events(&view, status);
    print_uncounted_cgroups(&view, status);
    print_sampling(&view, status);
    print_history(&view, status);
    print_profiles(&view, status);
    print_archive(&view, status);
    print_cost(&view, status);
    return text_buffer_print(&buffer, error);
}

const struct verb verb_status = {
    .name = "status",
    .summary = "Show what is counted, what is not and why, and the cost",
    .description = "Shows the engine in use, the events that are counted, those that are not and "
                   "why, lost records, how far back history reaches, and the daemon's own CPU time "
                   "and memory.",
    .reads_files = true,
    .examples = "  perfwatchctl status                       # why is a figure missing?\n"
                "  perfwatchctl status --json | jq .lost_records\n",
    .run = run_status,
};
