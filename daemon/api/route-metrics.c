/* GET /metrics: the totals of every cgroup, and the daemon's own health, for Prometheus. */

#include <errno.h>

#include "common/array.h"
#include "common/clock.h"
#include "daemon/api/prometheus.h"
#include "daemon/api/routes.h"
#include "daemon/api/stream.h"
#include "daemon/archive/archive.h"
#include "daemon/host/process.h"
#include "daemon/query/percentiles.h"

#define REMOVED_SHOWN_NS (5 * NS_PER_MINUTE)
#define PERCENTILE_SPAN_NS NS_PER_MINUTE
#define CONTAINERS_FAMILY "perfwatch_cgroup_container_info"
#define EVENTS_FAMILY "perfwatch_cgroup_events_total"

/* The format wants each family in one run, so a scrape goes through the cgroups once a metric. */
struct scrape {
    const struct api *api;
    uint64_t *serials; /* NULL until its turn has come */
    size_t count;
    unsigned metric;
    size_t next;
    bool described_events;
    struct percentiles_query percentiles;
    bool has_percentiles;
};

static void scrape_free(void *state) {
    struct scrape *scrape = state;

    percentiles_query_deinit(&scrape->percentiles);
    free(scrape->serials);
    free(scrape);
}

static size_t scrape_memory_bytes(const void *state) {
    const struct scrape *scrape = state;
    return scrape->count * sizeof(*scrape->serials) +
           percentiles_query_memory_bytes(&scrape->percentiles);
}

static uint64_t count_uncounted(const struct tree *tree) {
    uint64_t count = 0;

    for (const struct cgroup *cgroup = tree->by_serial; cgroup; cgroup = cgroup->hh.next)
        count += cgroup->uncounted && cgroup->removed_ns == 0;
    return count;
}

static int write_health(const struct scrape *scrape, struct evbuffer *out) {
    const struct collector_status status = collector_status(scrape->api->collector);
    const struct symbolizer_status *symbolizer = &status.symbolizer;
    const struct store *store = scrape->api->store;
    static const struct archive_status no_archive;
    const bool archives = scrape->api->archive;
    const struct archive_status *archive =
        archives ? archive_status(scrape->api->archive) : &no_archive;
    struct usage usage = {0};
    struct usage worker = {0};
    const bool has_usage = process_read_usage(getpid(), &usage) == 0;
    const bool has_worker =
        processes_read_usage(symbolizer->worker_pids, symbolizer->worker_count, &worker) == 0;
    const struct {
        const char *name;
        const char *help;
        uint64_t value;
        bool known;
    } series[] = {
        {"perfwatch_lost_records_total", "Records that were lost before they could be counted.",
         store->lost_records, true},
        {"perfwatch_throttled_records_total", "Times that the kernel throttled the sampler.",
         status.throttled_records, true},
        {"perfwatch_sampler_rate_divisor",
         "1, or by how much overload has lowered the sampling rate.", status.rate_divisor, true},
        {"perfwatch_missed_switches_total",
         "Context switches at which the kernel skipped the hook.", status.missed_switches, true},
        {"perfwatch_tick_delay_seconds", "How late the last tick was.", status.tick_delay_ns, true},
        {"perfwatch_cgroups", "Living cgroups.", store->tree.living_count, true},
        {"perfwatch_exported_cgroups", "Cgroups that this scrape was about.", scrape->count, true},
        {"perfwatch_folded_cgroups", "Cgroups past a limit, counted as part of an ancestor.",
         status.folded_cgroups, true},
        {"perfwatch_uncounted_cgroups", "Cgroups whose amounts are unknown.",
         count_uncounted(&store->tree), true},
        {"perfwatch_profiles_bytes", "Memory that profiles take.",
         store_profiles_memory_bytes(store), true},
        {"perfwatch_history_bytes", "Memory that history takes.",
         history_memory_bytes(store->history), true},
        {"perfwatch_archive_bytes", "Disk space that the archive takes.", archive->writer.bytes,
         archives},
        {"perfwatch_archive_failing", "1 while the archive cannot be written.",
         *archive->writer.error.message != 0, archives},
        {"perfwatch_archive_damaged", "1 while a damaged archive lies set aside.",
         archive->writer.damaged > 0, archives},
        {"perfwatch_archive_unwritten_seconds", "How much of history is only in memory.",
         store->tick_from_ns - (archive->written_ns[BLOCK_COUNTS] ?: archive->run.span.from_ns),
         archives},
        {"perfwatch_replies_bytes", "Memory that replies under way take.",
         stream_set_memory_bytes(scrape->api->streams), true},
        {"perfwatch_cpu_seconds_total", "The daemon's own CPU time.", usage.cpu_ns, has_usage},
        {"perfwatch_resident_memory_bytes", "The daemon's own memory.", usage.memory_bytes,
         has_usage},
        {"perfwatch_open_descriptors", "The daemon's open files.", usage.descriptors, has_usage},
        {"perfwatch_worker_restarts_total", "Times that a symbol worker was started again.",
         symbolizer->restarts, true},
        {"perfwatch_worker_dropped_stacks_total",
         "Stacks cut short because a symbol worker was down or behind.", symbolizer->dropped_stacks,
         true},
        {"perfwatch_worker_cpu_seconds_total", "The symbol workers' CPU time.",
         worker.cpu_ns + symbolizer->ended_cpu_ns, has_worker},
        {"perfwatch_worker_resident_memory_bytes", "The symbol workers' memory.",
         worker.memory_bytes, has_worker},
    };

    for (size_t i = 0; i < ARRAY_SIZE(series); i++)
        if (series[i].known && (prometheus_describe(out, series[i].name, series[i].help) < 0 ||
                                prometheus_sample(out, series[i].name, NULL, series[i].value,
                                                  strstr(series[i].name, "_seconds")) < 0))
            return -ENOMEM;

    const struct label build[] = {{"version", PERFWATCH_VERSION}, {"engine", status.engine}, {0}};
    if (prometheus_describe(out, "perfwatch_build_info", "The version and the engine in use.") < 0)
        return -ENOMEM;
    return prometheus_sample(out, "perfwatch_build_info", build, 1, false);
}

static struct amount value_of(const struct scrape *scrape, const struct cgroup *cgroup,
                              enum metric_kind kind) {
    if (kind == KIND_PERCENTILE)
        return percentiles_find(&scrape->percentiles, cgroup->serial, scrape->metric);
    if (kind == KIND_GAUGE && cgroup->removed_ns > 0)
        return (struct amount){0};
    return cgroup_total(cgroup, scrape->metric);
}

/* Returns STREAM_DONE when it is through with the current metric. */
static int write_metric(struct scrape *scrape, struct evbuffer *out) {
    const struct store *store = scrape->api->store;
    const struct metric *metric = &store->metrics.metrics[scrape->metric];
    const enum metric_kind kind = metric->definition->kind;
    const bool is_event = metric->definition->source == SOURCE_PERF_EVENT;
    char name[64] = EVENTS_FAMILY;

    if (!metric->listed || metric->unavailable)
        return STREAM_DONE;
    if (!is_event)
        snprintf(name, sizeof(name), "perfwatch_cgroup_%s%s", metric->name,
                 kind == KIND_COUNTER ? "_total" : "");
    if (scrape->next == 0 && !(is_event && scrape->described_events) &&
        prometheus_describe(out, name,
                            is_event ? "Perf events, scaled." : metric->definition->help) < 0)
        return -ENOMEM;
    scrape->described_events = is_event;

    while (scrape->next < scrape->count) {
        const struct cgroup *cgroup =
            tree_find_serial(&store->tree, scrape->serials[scrape->next++]);
        const struct amount total = cgroup ? value_of(scrape, cgroup, kind) : (struct amount){0};
        if (!total.known)
            continue;
        const struct label labels[] = {
            {"cgroup", cgroup->path}, {"event", is_event ? metric->name : NULL}, {0}};
        if (prometheus_sample(out, name, labels, total.value,
                              (metric->definition->unit == UNIT_SECONDS)) < 0)
            return -ENOMEM;
        if (evbuffer_get_length(out) >= STREAM_PIECE_BYTES)
            return STREAM_MORE;
    }
    return STREAM_DONE;
}

static int write_containers(struct scrape *scrape, struct evbuffer *out) {
    if (scrape->next == 0 &&
        prometheus_describe(out, CONTAINERS_FAMILY, "The container or pod that a cgroup is.") < 0)
        return -ENOMEM;

    while (scrape->next < scrape->count) {
        const struct cgroup *cgroup =
            tree_find_serial(&scrape->api->store->tree, scrape->serials[scrape->next++]);
        if (!cgroup || !cgroup->container)
            continue;
        const struct container_facts *facts = &cgroup->container->facts;
        const struct label labels[] = {
            {"cgroup", cgroup->path},
            {"id", facts->id},
            {"runtime", runtime_name(facts->runtime)},
            {"container", facts->name},
            {"pod", facts->pod},
            {"namespace", facts->namespace},
            {"image", facts->image},
            {0},
        };
        if (prometheus_sample(out, CONTAINERS_FAMILY, labels, 1, false) < 0)
            return -ENOMEM;
        if (evbuffer_get_length(out) >= STREAM_PIECE_BYTES)
            return STREAM_MORE;
    }
    return STREAM_DONE;
}

static int begin(struct scrape *scrape) {
    const struct store *store = scrape->api->store;
    const uint64_t now_ns = history_clock_now_ns(scrape->api->clock);

    scrape->serials = calloc(HASH_COUNT(store->tree.by_serial) + 1, sizeof(uint64_t));
    if (!scrape->serials)
        return -ENOMEM;
    scrape->count = export_filter_apply(scrape->api->exported, &store->tree,
                                        now_ns - REMOVED_SHOWN_NS, scrape->serials);
    percentiles_query_init(&scrape->percentiles, store,
                           (struct span){now_ns - PERCENTILE_SPAN_NS, now_ns});
    return STREAM_MORE;
}

static int produce(void *state, struct evbuffer *out) {
    struct scrape *scrape = state;

    if (!scrape->serials)
        return begin(scrape);
    if (!scrape->has_percentiles) {
        const int r = percentiles_query_step(&scrape->percentiles, scrape->api->store);
        scrape->has_percentiles = r == QUERY_DONE;
        return r < 0 ? r : STREAM_MORE;
    }
    for (; scrape->metric < METRIC_MAX; scrape->metric++, scrape->next = 0) {
        const int progress = write_metric(scrape, out);
        if (progress != STREAM_DONE)
            return progress;
    }
    const int progress = write_containers(scrape, out);
    if (progress != STREAM_DONE)
        return progress;
    return write_health(scrape, out) < 0 ? -ENOMEM : STREAM_DONE;
}

static int serve(struct request *request) {
    static const struct producer producer = {
        .produce = produce,
        .free = scrape_free,
        .content_type = "text/plain; version=0.0.4; charset=utf-8",
        .memory_bytes = scrape_memory_bytes,
        .negotiate_gzip = true,
    };

    struct scrape *scrape = calloc(1, sizeof(*scrape));
    if (!scrape)
        return request_fail_oom(request);
    scrape->api = request->api;
    return stream_start(request, &producer, scrape, NULL);
}

const struct route route_metrics = {"/metrics", EVHTTP_REQ_GET, (const char *const[]){NULL}, serve};
