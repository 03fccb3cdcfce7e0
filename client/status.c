/* perfwatchctl status: what is counted, what is not and why, and what the daemon costs. */
#include <math.h>
#include <string.h>

#include "client/figure.h"
#include "client/layout.h"
#include "client/output.h"
#include "client/reasons.h"
#include "client/request.h"
#include "client/verbs.h"

#define ROUTE "/v1/status"
#define INDENT 13

/* Until then, start-up is too large a part of the CPU time to call the average a running cost. */
#define SETTLED_SECONDS 600

struct report {
    FILE *out;
    size_t width;
};

#define report_item(report, label, ...) \
    layout_item((report)->out, (report)->width, INDENT, label, __VA_ARGS__)

static struct figure whole_of(const json_object *object, const char *key) {
    return figure_whole(json_get_number(object, key));
}

static void print_host(const struct report *report, const json_object *status) {
    const json_object *daemon = json_get(status, "daemon");
    const json_object *hierarchy = json_get(status, "hierarchy");
    const char *note = json_get_string(status, "engine_note");

    report_item(report, "Daemon", "perfwatchd %s, PID %s, up %s", json_get_shown(status, "version"),
                whole_of(daemon, "pid").text,
                figure_duration(json_get_number(daemon, "uptime_seconds")).text);
    report_item(report, "Engine", "%s, on %s CPUs", json_get_shown(status, "engine"),
                whole_of(status, "cpus").text);
    if (note)
        report_item(report, "", "%s", note);
    report_item(report, "Cgroups", "%s, and %s removed; v%s (%s) at %s",
                whole_of(status, "cgroups").text, whole_of(status, "removed_cgroups").text,
                whole_of(hierarchy, "version").text, json_get_shown(hierarchy, "name"),
                json_get_shown(hierarchy, "mount"));
}

static void print_events(const struct report *report, const json_object *status) {
    json_object *events = json_get(status, "events");
    struct reasons missing = {0};
    char counted[4096] = "";

    if (!json_object_is_type(events, json_type_object))
        return;
    json_object_object_foreach(events, name, event) {
        const size_t used = strlen(counted);
        if (strcmp(json_get_shown(event, "state"), "counted") == 0)
            snprintf(counted + used, sizeof(counted) - used, "%s%s", used > 0 ? ", " : "", name);
        else
            reasons_add(&missing, name, json_get_shown(event, "reason"));
    }
    report_item(report, "Counted", "%s", *counted ? counted : "nothing");
    reasons_print(&missing, report->out, report->width, INDENT, "Not counted");
}

static void print_uncounted_cgroups(const struct report *report, const json_object *status) {
    const json_object *uncounted = json_get(status, "uncounted");
    const json_object *paths = json_get(uncounted, "cgroups");
    const double count = json_get_number(uncounted, "count");

    if (!(count > 0))
        return;
    report_item(report, "Left out", "%s of the cgroups: %s", figure_whole(count).text,
                json_get_shown(uncounted, "reason"));
    for (size_t i = 0; i < json_length(paths); i++) {
        const char *path = json_object_get_string(json_object_array_get_idx(paths, i));
        report_item(report, "", "%s", path ? path : "-");
    }
    if (count > (double)json_length(paths))
        report_item(report, "", "and %s more",
                    figure_whole(count - (double)json_length(paths)).text);
}

static void print_sampling(const struct report *report, const json_object *status) {
    const json_object *sampler = json_get(status, "sampler");
    const char *event = json_get_string(sampler, "event");
    const char *reason = json_get_string(sampler, "reason");

    if (event)
        report_item(report, "Sampler", "%s at %s Hz%s%s", event, whole_of(sampler, "hz").text,
                    reason ? "; " : "", reason ? reason : "");
    else
        report_item(report, "Sampler", "off: %s", json_get_shown(sampler, "reason"));
    report_item(report, "Records", "%s lost, %s throttled", whole_of(status, "lost_records").text,
                whole_of(status, "throttled_records").text);
}

static void print_history(const struct report *report, const json_object *status) {
    const json_object *history = json_get(status, "history");
    const json_object *tiers = json_get(history, "tiers");

    report_item(report, "History", "%s of at most %s",
                figure_bytes(json_get_number(history, "memory_bytes")).text,
                figure_bytes(json_get_number(history, "memory_limit_bytes")).text);
    for (size_t i = 0; i < json_length(tiers); i++) {
        const json_object *tier = json_object_array_get_idx(tiers, i);
        const double from = json_get_number(tier, "from");
        const struct figure step = figure_duration(json_get_number(tier, "step_seconds"));
        const struct figure keep = figure_duration(json_get_number(tier, "keep_seconds"));
        if (isnan(from))
            report_item(report, "", "%s steps: none yet, of %s", step.text, keep.text);
        else
            report_item(
                report, "", "%s steps: back to %s (%s of %s)", step.text, figure_time(from).text,
                figure_duration(round(json_get_number(history, "to") - from)).text, keep.text);
    }
}

static void print_profiles(const struct report *report, const json_object *status) {
    const json_object *profiles = json_get(status, "profiles");

    report_item(report, "Profiles", "%s, back to %s",
                figure_bytes(json_get_number(profiles, "memory_bytes")).text,
                figure_time(json_get_number(profiles, "from")).text);
}

static void print_cost(const struct report *report, const json_object *status) {
    const json_object *daemon = json_get(status, "daemon");
    const json_object *worker = json_get(status, "worker");
    const double cpu_seconds = json_get_number(daemon, "cpu_seconds");
    const double uptime_seconds = json_get_number(daemon, "uptime_seconds");

    report_item(report, "Cost", "%s of CPU time, start-up included; %s, %s descriptors",
                figure_duration(cpu_seconds).text,
                figure_bytes(json_get_number(daemon, "memory_bytes")).text,
                whole_of(daemon, "descriptors").text);
    if (uptime_seconds >= SETTLED_SECONDS)
        report_item(report, "", "%s%% of one CPU on average",
                    figure_ratio(100 * cpu_seconds / uptime_seconds).text);
    if (json_get(worker, "pid"))
        report_item(report, "", "and for the symbol worker, %s of CPU time and %s",
                    figure_duration(json_get_number(worker, "cpu_seconds")).text,
                    figure_bytes(json_get_number(worker, "memory_bytes")).text);
    report_item(report, "Tick delay", "%s",
                figure_duration(json_get_number(daemon, "tick_delay_seconds")).text);
}

static int run_status(const struct options *options, struct error *error) {
    CLEANUP(json_object_putp) json_object *status = NULL;
    CLEANUP(page_deinit) struct page page = {0};

    if (options_get(options, &flag_json))
        return request_print_json(options, ROUTE, error);

    int r = request_get_json(options, ROUTE, &status, error);
    if (r == 0)
        r = page_init(&page, error);
    if (r < 0)
        return r;

    const struct report report = {.out = page.stream, .width = output_size().columns};
    print_host(&report, status);
    print_events(&report, status);
    print_uncounted_cgroups(&report, status);
    print_sampling(&report, status);
    print_history(&report, status);
    print_profiles(&report, status);
    print_cost(&report, status);
    return page_print(&page, error);
}

const struct verb verb_status = {
    .name = "status",
    .summary = "Show what is counted, what is not and why, and the cost",
    .description = "Shows the engine in use, the events that are counted, those that are not and "
                   "why, lost records, how far back history reaches, and the daemon's own CPU time "
                   "and memory.",
    .examples = "  perfwatchctl status                       # why is a figure missing?\n"
                "  perfwatchctl status --json | jq .lost_records\n",
    .run = run_status,
};
