/* GET /v1/status: what is counted, what is not and why, and what the daemon costs. */

#include <math.h>

#include "common/text.h"
#include "daemon/api/json-values.h"
#include "daemon/api/routes.h"
#include "daemon/api/stream.h"
#include "daemon/archive/archive.h"
#include "daemon/archive/salvage.h"
#include "daemon/host/identity.h"
#include "daemon/host/process.h"

#define UNCOUNTED_LISTED 100

static void put_events(struct json_writer *json, const struct metric_table *table) {
    json_open_object(json, "events");
    for (unsigned i = 0; i < METRIC_MAX; i++) {
        const struct metric *metric = &table->metrics[i];
        if (!metric->listed)
            continue;
        json_open_object(json, metric->name);
        json_put_string(json, "state", metric->unavailable ? "unavailable" : "counted");
        if (metric->unavailable)
            json_put_string(json, "reason", metric->unavailable);
        json_close_object(json);
    }
    json_close_object(json);
}

static void put_uncounted(struct json_writer *json, const struct tree *tree) {
    const char *reason = NULL;
    uint64_t count = 0;

    json_open_object(json, "uncounted");
    json_open_array(json, "cgroups");
    for (const struct cgroup *cgroup = tree->by_serial; cgroup; cgroup = cgroup->hh.next) {
        if (!cgroup->uncounted || cgroup->removed_ns > 0)
            continue;
        reason = cgroup->uncounted;
        if (count++ < UNCOUNTED_LISTED)
            json_put_string(json, NULL, cgroup->path);
    }
    json_close_array(json);
    json_put_uint(json, "count", count);
    json_put_string(json, "reason", reason);
    json_close_object(json);
}

static void put_daemon(struct json_writer *json, const struct request *request,
                       const struct collector_status *status) {
    struct usage usage;

    json_open_object(json, "daemon");
    json_put_uint(json, "pid", (uint64_t)getpid());
    json_put_seconds(json, "uptime_seconds", request->now_ns - request->api->started_ns);
    json_put_seconds(json, "tick_delay_seconds", status->tick_delay_ns);
    if (process_read_usage(getpid(), &usage) < 0) {
        json_put_null(json, "cpu_seconds");
        json_put_null(json, "memory_bytes");
        json_put_null(json, "descriptors");
    } else {
        json_put_seconds(json, "cpu_seconds", usage.cpu_ns);
        json_put_uint(json, "memory_bytes", usage.memory_bytes);
        json_put_uint(json, "descriptors", usage.descriptors);
    }
    json_close_object(json);
}

static void put_worker(struct json_writer *json, const struct symbolizer_status *status) {
    struct usage usage;

    json_open_object(json, "worker");
    json_put_uint(json, "count", status->worker_count);
    json_put_uint(json, "restarts", status->restarts);
    json_put_uint(json, "dropped_stacks", status->dropped_stacks);
    if (processes_read_usage(status->worker_pids, status->worker_count, &usage) < 0) {
        json_put_null(json, "pid");
        json_put_null(json, "cpu_seconds");
        json_put_null(json, "memory_bytes");
    } else {
        json_put_uint(json, "pid", (uint64_t)status->worker_pids[0]);
        json_put_seconds(json, "cpu_seconds", usage.cpu_ns);
        json_put_uint(json, "memory_bytes", usage.memory_bytes);
    }
    json_close_object(json);
}

static void put_history(struct json_writer *json, const struct history *history,
                        int64_t clock_offset_ns) {
    const struct history_settings *settings = history_settings(history);

    json_open_object(json, "history");
    json_put_span(json, history_reach(history), clock_offset_ns);
    json_put_uint(json, "memory_bytes", history_memory_bytes(history));
    json_put_uint(json, "memory_limit_bytes", settings->memory_limit_bytes);
    json_open_array(json, "tiers");
    for (size_t i = 0; i < settings->tier_count; i++) {
        const struct span reach = history_tier_reach(history, i);
        json_open_object(json, NULL);
        json_put_seconds(json, "step_seconds", settings->tiers[i].step_ns);
        json_put_seconds(json, "keep_seconds", settings->tiers[i].keep_ns);
        if (reach.to_ns > 0)
            json_put_time(json, "from", reach.from_ns, clock_offset_ns);
        else
            json_put_null(json, "from");
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void put_profiles(struct json_writer *json, const struct request *request) {
    const struct store *store = request->api->store;
    const struct span reach = history_reach(profiles_history(store->profiles));

    json_open_object(json, "profiles");
    json_put_time(json, "from", reach.to_ns > 0 ? reach.from_ns : request->now_ns,
                  request->clock_offset_ns);
    json_put_uint(json, "memory_bytes", store_profiles_memory_bytes(store));
    json_close_object(json);
}

static void put_time_if_any(struct json_writer *json, const char *key, uint64_t ns,
                            const struct request *request) {
    if (ns > 0)
        json_put_time(json, key, ns, request->clock_offset_ns);
    else
        json_put_null(json, key);
}

static void put_path(struct json_writer *json, const char *path) {
    char escaped[PATH_MAX];

    json_put_string(json, "path", text_escape_into(escaped, sizeof(escaped), path));
}

static void put_archive(struct json_writer *json, const struct request *request) {
    if (!request->api->archive) {
        json_put_null(json, "archive");
        return;
    }
    const struct archive_status *status = archive_status(request->api->archive);
    const struct writer_status *writer = &status->writer;
    char damaged[256];

    snprintf(damaged, sizeof(damaged),
             "it was damaged, so some history may be missing; the old file is beside it "
             "as " DAMAGED_PREFIX "%u, and may be removed",
             writer->damaged);
    json_open_object(json, "archive");
    put_path(json, status->path);
    json_put_uint(json, "bytes", writer->bytes);
    json_put_uint(json, "size_limit_bytes", status->limits.size_bytes);
    json_put_seconds(json, "keep_seconds", status->limits.keep_ns);
    put_time_if_any(json, "from", writer->from_ns, request);
    put_time_if_any(json, "to", status->written_ns[BLOCK_COUNTS], request);
    json_put_string(json, "error", *writer->error.message ? writer->error.message : NULL);
    json_put_string(json, "damaged", writer->damaged > 0 ? damaged : NULL);
    json_close_object(json);
}

static void put_host(struct json_writer *json, const struct host_facts *host) {
    json_put_string(json, "host", *host->name ? host->name : NULL);
    json_put_string(json, "kernel", *host->kernel ? host->kernel : NULL);
    json_put_string(json, "architecture", *host->architecture ? host->architecture : NULL);
    json_put_string(json, "time_zone", *host->time_zone ? host->time_zone : "UTC");
    json_put_double(json, "utc_offset_seconds", (double)host->utc_offset_seconds);
}

static int serve_replay(struct request *request) {
    const struct export_note *note = request->api->replay;
    CLEANUP(json_writer_deinit) struct json_writer json = {0};

    json_open_object(&json, NULL);
    json_put_string(&json, "version", PERFWATCH_VERSION);
    put_host(&json, &note->host);
    json_put_double(&json, "cpus", note->host.cpus > 0 ? (double)note->host.cpus : NAN);
    json_open_object(&json, "history");
    json_put_span(&json, note->span, note->offset_ns);
    json_close_object(&json);

    json_open_object(&json, "replay");
    put_path(&json, request->api->replay_path);
    json_put_span(&json, note->span, note->offset_ns);
    json_put_seconds(&json, "step_seconds", note->step_ns);
    json_put_string(&json, "cgroup", note->cgroup);
    put_host(&json, &note->host);
    json_close_object(&json);
    json_close_object(&json);
    return request_send_json(request, &json);
}

static int serve_live(struct request *request) {
    const struct store *store = request->api->store;
    const struct collector_status status = collector_status(request->api->collector);
    CLEANUP(json_writer_deinit) struct json_writer writer = {0};
    struct json_writer *json = &writer;
    struct host_facts host;

    json_open_object(json, NULL);
    json_put_string(json, "version", PERFWATCH_VERSION);
    identity_read_host(&host, request->now_ns + (uint64_t)request->clock_offset_ns);
    put_host(json, &host);
    json_put_string(json, "engine", status.engine);
    json_put_string(json, "engine_note", status.engine_note);

    json_open_object(json, "hierarchy");
    json_put_uint(json, "version", status.hierarchy->id == 0 ? 2 : 1);
    json_put_string(json, "name", status.hierarchy->name);
    json_put_string(json, "mount", status.hierarchy->mount);
    json_close_object(json);

    json_put_uint(json, "cpus", status.online_cpus);
    json_put_uint(json, "cgroups", store->tree.living_count);
    json_put_uint(json, "removed_cgroups", store->tree.removed_count);
    json_put_uint(json, "folded_cgroups", status.folded_cgroups);
    json_put_uint(json, "lost_records", store->lost_records);
    json_put_uint(json, "throttled_records", status.throttled_records);
    json_put_uint(json, "missed_switches", status.missed_switches);
    put_events(json, &store->metrics);

    json_open_object(json, "sampler");
    json_put_string(json, "event", status.sample_event);
    json_put_uint(json, "hz", status.sample_hz);
    json_put_uint(json, "rate_divisor", status.rate_divisor);
    json_put_string(json, "reason", status.sampler_unavailable);
    json_close_object(json);

    put_uncounted(json, &store->tree);
    put_daemon(json, request, &status);
    put_worker(json, &status.symbolizer);
    put_history(json, store->history, request->clock_offset_ns);
    put_profiles(json, request);
    put_archive(json, request);

    json_open_object(json, "replies");
    json_put_uint(json, "memory_bytes", stream_set_memory_bytes(request->api->streams));
    json_put_uint(json, "memory_limit_bytes", REPLY_MEMORY_BYTES);
    json_close_object(json);
    json_close_object(json);
    return request_send_json(request, json);
}

static int serve(struct request *request) {
    return request->api->replay ? serve_replay(request) : serve_live(request);
}

const struct route route_status = {"/v1/status", EVHTTP_REQ_GET, (const char *const[]){NULL},
                                   serve};
