#include "daemon/collect/collector.h"

#include <errno.h>
#include <sys/param.h>

#include "common/array.h"
#include "common/clock.h"
#include "common/log.h"
#include "daemon/collect/blocked-profiler.h"
#include "daemon/collect/controllers.h"
#include "daemon/collect/engine.h"
#include "daemon/collect/peers/peers.h"
#include "daemon/collect/profiler.h"
#include "daemon/collect/sampler.h"
#include "daemon/host/affinity.h"
#include "daemon/host/process.h"

#define FIRST_TICK_NS (100 * NS_PER_MS)

/* The scheduler's account of a running task is as stale as this, so a tick that is no later counts
 * as on time, and spans have round ends. */
#define TICK_PUNCTUAL_NS (5 * NS_PER_MS)

/* A tick stays open while cgroup files are read: for this long in each turn of the loop, and no
 * longer than this in all. */
#define READING_TURN_NS (2 * NS_PER_MS)
#define READING_MAX_NS (50 * NS_PER_MS)

/* An engine with what it borrows. */
struct counting {
    struct counter_set counters;
    struct engine *engine;
    struct error note;
};

struct collector {
    struct environment env;
    struct collect_settings settings;
    struct collector_hooks hooks;
    struct counting *counting;
    struct sampler *sampler;
    struct error sampler_error;  /* why there is none, or what it leaves out */
    struct cpu_set allowed_cpus; /* as the daemon was started */
    struct cpu_set own_cpus;
    struct controllers *controllers;
    struct cpu_times cpu_times;
    uint64_t *cpu_incarnations; /* 0 for one that is offline */
    struct event *tick;
    struct event *reading_turn;
    struct event *reading_deadline;
    uint64_t tick_due_ns;
    uint64_t tick_end_ns;
    uint64_t tick_delay_ns;
};

static void counting_free(struct counting *counting) {
    if (!counting)
        return;
    engine_free(counting->engine);
    counter_set_deinit(&counting->counters);
    free(counting);
}

DEFINE_CLEANUP(struct counting *, counting_free)
DEFINE_CLEANUP(struct collector *, collector_free)

/* Clients and captures need descriptors too. */
static uint64_t descriptor_budget(const struct collect_settings *settings) {
    const uint64_t limit = process_raise_descriptor_limit();
    return MIN(settings->max_descriptors, limit - MIN(limit / 2, 4096));
}

static int counting_new(struct counting **ret, struct environment *env,
                        const struct collect_settings *settings, enum engine_choice choice,
                        struct error *error) {
    CLEANUP(counting_freep) struct counting *counting = calloc(1, sizeof(*counting));
    if (!counting)
        return error_set_oom(error);

    int r =
        counter_set_init(&counting->counters, settings, &env->online, &env->store->metrics, error);
    if (r >= 0 && choice == ENGINE_PERF)
        r = engine_perf_new(&counting->engine, env, &counting->counters,
                            descriptor_budget(settings), error);
    else if (r >= 0)
        r = engine_bpf_new(&counting->engine, env, &counting->counters, error);
    if (r < 0)
        return r;
    *ret = MOVE(counting);
    return 0;
}

/* On v1 a service has a cgroup only under some controllers, and systemd always uses `pids`. */
static int open_hierarchy(struct hierarchy *hierarchy, const char *wanted,
                          enum engine_choice choice, struct error *error) {
    const bool systemd = access("/run/systemd/system", F_OK) == 0;
    const char *const candidates[] = {
        choice == ENGINE_PERF ? "perf_event" : HIERARCHY_UNIFIED,
        systemd ? "pids" : "perf_event",
        "cpuacct",
        "memory",
    };

    if (strcmp(wanted, "auto") != 0)
        return hierarchy_init(hierarchy, wanted) == 0
                   ? 0
                   : error_set(error, -ENOENT,
                               "the cgroup hierarchy '%s' is not mounted; set hierarchy = auto",
                               wanted);
    for (size_t i = 0; i < (choice == ENGINE_PERF ? 1 : ARRAY_SIZE(candidates)); i++)
        if (hierarchy_init(hierarchy, candidates[i]) == 0)
            return 0;
    return error_set(error, -ENOENT,
                     "no usable cgroup hierarchy is mounted; mount one with: mount -t cgroup2 none "
                     "/sys/fs/cgroup");
}

/* Before the first engine runs, the hierarchy can still follow the choice of engine. */
static int prepare_environment(struct environment *env, const struct collect_settings *settings,
                               enum engine_choice choice, struct error *error) {
    tracker_free(MOVE(env->tracker));
    quotas_free(MOVE(env->quotas));
    hierarchy_deinit(&env->hierarchy);
    const int r = open_hierarchy(&env->hierarchy, settings->hierarchy, choice, error);
    if (r < 0)
        return r;
    env->quotas = quotas_new(env->store, &env->hierarchy);
    return !env->quotas || tracker_new(&env->tracker, env->base, &env->store->tree, &env->hierarchy,
                                       env->clock) < 0
               ? error_set_oom(error)
               : 0;
}

static int try_engine(struct collector *collector, const struct collect_settings *settings,
                      enum engine_choice choice, struct counting **ret, struct error *error) {
    const int r =
        collector->counting ? 0 : prepare_environment(&collector->env, settings, choice, error);
    return r < 0 ? r : counting_new(ret, &collector->env, settings, choice, error);
}

static int choose_engine(struct collector *collector, const struct collect_settings *settings,
                         struct counting **ret, struct error *error) {
    if (settings->engine != ENGINE_AUTO)
        return try_engine(collector, settings, settings->engine, ret, error);

    struct error note;
    if (try_engine(collector, settings, ENGINE_BPF, ret, &note) == 0)
        return 0;
    const int r = try_engine(collector, settings, ENGINE_PERF, ret, error);
    if (r < 0)
        return r;
    error_set(&(*ret)->note, 0, "the bpf engine is not available: %s", note.message);
    log_warn("Using the perf engine, since %s", (*ret)->note.message);
    return 0;
}

/* Counting goes on without peer wait. */
static void start_peers(struct environment *env, const struct engine *engine, uint64_t since_ns) {
    struct error error;

    if (strcmp(engine->name, "bpf") != 0) {
        peers_free(MOVE(env->peers));
        error_set(&error, 0, "the %s engine cannot see sockets; it takes the bpf engine",
                  engine->name);
    } else if (!env->peers && peers_new(&env->peers, env, &error) < 0) {
        log_warn("Cannot count peer wait: %s", error.message);
    }
    metric_table_set_source(&env->store->metrics, SOURCE_SOCKETS, env->peers ? NULL : error.message,
                            since_ns);
}

static bool uses_bpf(const struct counting *counting) {
    return strcmp(counting->engine->name, "bpf") == 0;
}

static void start_counting(struct collector *collector, struct counting *counting) {
    struct environment *env = &collector->env;
    struct metric_table *metrics = &env->store->metrics;
    CLEANUP(counting_freep) struct counting *old = collector->counting;
    const bool first = !old;

    collector->counting = counting;
    if (first) {
        tracker_scan_now(env->tracker); /* begin_history() starts the engine */
    } else {
        old->engine->stop(old->engine);
        counting->engine->start(counting->engine);
    }

    const uint64_t since_ns = first ? 0 : history_clock_now_ns(env->clock);
    static const enum metric_source sources[] = {ENGINE_SOURCES};
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
        metric_table_set_source(metrics, sources[i],
                                counting->engine->unavailable(counting->engine, sources[i]),
                                since_ns);
    metric_table_set_source(metrics, SOURCE_CPU_CONTROLLER, quotas_unavailable(env->quotas),
                            since_ns);
    start_peers(env, counting->engine, since_ns);
    if (!first)
        controllers_use_bpf(collector->controllers, uses_bpf(counting), since_ns);
    counter_set_publish(&counting->counters, metrics, since_ns);
    for (unsigned metric = METRIC_CONFIGURED_FIRST; metric < metrics->count; metric++)
        if (metrics->metrics[metric].listed && metrics->metrics[metric].unavailable)
            log_warn("Cannot count %s: %s", metrics->metrics[metric].name,
                     metrics->metrics[metric].unavailable);

    /* For what came or went while no engine was listening. */
    tracker_request_scan(env->tracker);
}

/* While any counter samples by frequency, the kernel keeps the timer tick running on every CPU, to
 * adjust the period. */
static bool may_sample_cycles(const struct collect_settings *settings) {
    struct cpu_set tickless = {0};

    cpu_set_read(&tickless, "nohz_full");
    return settings->hardware_counters && cpu_set_count(&tickless) == 0;
}

/* Counting goes on without a sampler. */
static void start_sampler(struct collector *collector, const struct collect_settings *settings) {
    const struct cpu_set sampled =
        cpu_set_without(&collector->env.online, &collector->env.isolated);
    const unsigned unsampled = cpu_set_count(&collector->env.online) - cpu_set_count(&sampled);

    if (collector->sampler)
        sampler_flush(collector->sampler);
    blocked_profiler_free(MOVE(collector->env.blocked));
    sampler_free(MOVE(collector->sampler));

    if (settings->sample_hz == 0)
        error_set(&collector->sampler_error, 0, "sampling is off; set sample-hz");
    else if (cpu_set_count(&sampled) == 0)
        error_set(&collector->sampler_error, 0,
                  "every CPU is isolated, so none is sampled; see isolated-cpus");
    else if (sampler_new(&collector->sampler, &collector->env, settings->sample_hz,
                         may_sample_cycles(settings), &collector->sampler_error) < 0)
        log_warn("Cannot sample: %s", collector->sampler_error.message);
    else if (unsampled > 0)
        error_set(&collector->sampler_error, 0, "%u isolated CPU%s not sampled", unsampled,
                  unsampled == 1 ? " is" : "s are");
    else
        collector->sampler_error = (struct error){0};
    collector->env.store->has_unsampled_cpus = unsampled > 0;
    store_set_sampling(collector->env.store, collector->sampler ? settings->sample_hz : 0,
                       collector->sampler_error.message);
}

/* Returns why it cannot, or NULL. */
static const char *start_blocked_profiler(struct collector *collector) {
    struct environment *env = &collector->env;
    const struct loader *loader = collector->counting->engine->loader;

    if (process_is_in_pid_namespace())
        return "the daemon's PID namespace hides other threads; start it in the host's";
    if (!loader)
        return "the perf engine cannot see blocked threads; the bpf engine can";
    if (!collector->sampler)
        return "sampling is off or has failed; see sample-hz and perfwatchctl status";
    const int r = blocked_profiler_new(&env->blocked, env, collector->sampler, loader);
    if (r == -EOPNOTSUPP)
        return "this kernel cannot copy a sleeping thread's stack; that needs Linux 6.1";
    if (r < 0)
        log_warn_errno(r, "Cannot sample blocked threads");
    return r < 0 ? "the program that copies stacks could not be started; see the daemon's log"
                 : NULL;
}

static struct cpu_set find_isolated(const struct collect_settings *settings) {
    struct cpu_set isolated = settings->isolated_cpus;

    cpu_set_read(&isolated, "isolated");
    cpu_set_read(&isolated, "nohz_full");
    return isolated;
}

static void leave_isolated_cpus(struct collector *collector) {
    struct cpu_set cpus = cpu_set_without(&collector->allowed_cpus, &collector->env.isolated);

    if (cpu_set_count(&cpus) == 0) {
        log_warn("Running on isolated CPUs, since no other is allowed");
        cpus = collector->allowed_cpus;
    }
    if (memcmp(&cpus, &collector->own_cpus, sizeof(cpus)) == 0)
        return;
    collector->own_cpus = cpus;
    const int r = affinity_set(&cpus);
    if (r < 0)
        log_warn_errno(r, "Cannot keep off the isolated CPUs; set CPUAffinity= for the service");
}

int collector_reconfigure(struct collector *collector, const struct collect_settings *settings,
                          struct error *error) {
    const struct collect_settings *old = &collector->settings;
    const bool first = !collector->counting;
    const bool shared_changed =
        first || settings->hardware_counters != old->hardware_counters ||
        memcmp(&settings->isolated_cpus, &old->isolated_cpus, sizeof(struct cpu_set)) != 0;

    if (!first && strcmp(settings->hierarchy, old->hierarchy) != 0)
        return error_set(error, -EINVAL, "changing the hierarchy takes a restart");

    if (shared_changed || settings->engine != old->engine ||
        settings->max_descriptors != old->max_descriptors ||
        strcmp(settings->events, old->events) != 0) {
        const struct cpu_set was_isolated = collector->env.isolated;
        struct counting *counting = NULL;

        collector->env.isolated = find_isolated(settings);
        const int r = choose_engine(collector, settings, &counting, error);
        if (r < 0) {
            collector->env.isolated = was_isolated;
            return r;
        }
        blocked_profiler_free(MOVE(collector->env.blocked));
        leave_isolated_cpus(collector);
        start_counting(collector, counting);
    }
    if (shared_changed || settings->sample_hz != old->sample_hz || !collector->sampler)
        start_sampler(collector, settings);
    if (first && collector->sampler)
        sampler_set_enabled(collector->sampler, false);
    if (!collector->env.blocked)
        collector->env.store->blocked_unavailable = start_blocked_profiler(collector);
    collector->settings = *settings;
    return 0;
}

static void follow_cpus(struct collector *collector) {
    struct environment *env = &collector->env;
    struct cpu_set online = {0};

    if (cpu_set_read(&online, "online") < 0)
        return;
    env->online = online;
    for (unsigned cpu = 0; cpu < env->cpu_count; cpu++) {
        const uint64_t incarnation = cpu_set_has(&online, cpu) ? cpu_incarnation(cpu) : 0;
        if (incarnation == collector->cpu_incarnations[cpu])
            continue;
        collector->cpu_incarnations[cpu] = incarnation;
        if (!collector->counting)
            continue;
        log_info("CPU %u %s", cpu, incarnation > 0 ? "is back online" : "went offline");
        collector->counting->engine->cpu_changed(collector->counting->engine, cpu);
        if (collector->sampler)
            sampler_cpu_changed(collector->sampler, cpu);
    }
}

static void close_cpu_profile(const struct collector *collector, uint64_t end_ns) {
    const struct environment *env = &collector->env;
    const struct peer_thread *threads = NULL;
    const size_t count =
        env->peers && env->blocked ? peers_blocked_threads(env->peers, &threads) : 0;

    for (size_t i = 0; i < count; i++)
        blocked_profiler_add_peer_wait(env->blocked, threads[i].tid, threads[i].wait_ns);
    profiler_close_step(env, env->store->profiles, end_ns);
}

static void schedule_tick(struct collector *collector, uint64_t due_ns) {
    event_base_update_cache_time(collector->env.base);
    const uint64_t now_ns = history_clock_now_ns(collector->env.clock);
    const struct timeval delay = ns_to_timeval(due_ns - MIN(due_ns, now_ns));

    /* On a starved daemon each tick lasts until the next, and must not shut out the clients. */
    event_priority_set(collector->tick,
                       due_ns > now_ns ? LOOP_PRIORITY_URGENT : LOOP_PRIORITY_DEFAULT);
    collector->tick_due_ns = due_ns;
    evtimer_add(collector->tick, &delay);
}

static void add_cpu_times(struct collector *collector) {
    const struct cpu_times last = collector->cpu_times;
    struct cpu_times *now = &collector->cpu_times;

    if (cpus_read_times(&collector->env.cpu_times_fd, now) < 0 || last.busy_ns == 0)
        return;
    store_add_host(collector->env.store, HOST_BUSY_NS,
                   now->busy_ns - MIN(now->busy_ns, last.busy_ns));
    store_add_host(collector->env.store, HOST_STEAL_NS,
                   now->steal_ns - MIN(now->steal_ns, last.steal_ns));
}

static void close_tick(evutil_socket_t fd, short what, void *context) {
    struct collector *collector = context;
    const struct environment *env = &collector->env;
    const uint64_t end_ns = collector->tick_end_ns;

    evtimer_del(collector->reading_turn);
    evtimer_del(collector->reading_deadline);
    controllers_end_tick(collector->controllers);
    store_close_tick(env->store, end_ns);
    tracker_tick(env->tracker);
    /* Only now, so that the lock wait which its stacks show always falls into the next tick. */
    if (env->blocked)
        blocked_profiler_close_step(env->blocked, end_ns);
    else
        profiler_close_step(env, env->store->blocked, end_ns);

    /* A sliver of a tick would be all rounding error. */
    schedule_tick(collector, ((end_ns + FIRST_TICK_NS) / NS_PER_SECOND + 1) * NS_PER_SECOND);
    collector->hooks.on_tick(collector->hooks.context);
}

static void read_cgroup_files(evutil_socket_t fd, short what, void *context) {
    struct collector *collector = context;
    const struct timeval deadline = ns_to_timeval(READING_MAX_NS);

    if (!controllers_read(collector->controllers, READING_TURN_NS)) {
        close_tick(fd, what, collector);
        return;
    }
    event_base_update_cache_time(collector->env.base);
    evtimer_add(collector->reading_turn, &(struct timeval){0});
    if (!evtimer_pending(collector->reading_deadline, NULL))
        evtimer_add(collector->reading_deadline, &deadline);
}

static void on_tick(evutil_socket_t fd, short what, void *context) {
    struct collector *collector = context;
    const struct environment *env = &collector->env;

    follow_cpus(collector);
    const uint64_t now_ns = MAX(history_clock_now_ns(env->clock), collector->tick_due_ns);
    collector->tick_delay_ns = now_ns - collector->tick_due_ns;
    const uint64_t end_ns = collector->tick_delay_ns <= TICK_PUNCTUAL_NS
                                ? collector->tick_due_ns
                                : now_ns - now_ns % NS_PER_MS;

    collector->counting->engine->collect(collector->counting->engine);
    if (env->peers)
        peers_collect(env->peers);
    if (collector->sampler)
        sampler_collect(collector->sampler);
    close_cpu_profile(collector, end_ns);
    if (collector->sampler && sampler_lost_counter(collector->sampler)) {
        log_warn("Starting the sampler anew, since it has lost a hardware counter");
        start_sampler(collector, &collector->settings);
        env->store->blocked_unavailable = start_blocked_profiler(collector);
    }
    add_cpu_times(collector);
    collector->tick_end_ns = end_ns;
    controllers_begin_tick(collector->controllers, (struct span){env->store->tick_from_ns, end_ns});
    read_cgroup_files(fd, what, collector);
}

void collector_tick_early(struct collector *collector) {
    if (collector->sampler)
        sampler_flush(collector->sampler);

    const uint64_t now_ns = history_clock_now_ns(collector->env.clock);
    if (evtimer_pending(collector->tick, NULL))
        schedule_tick(collector,
                      MIN(collector->tick_due_ns, now_ns - now_ns % NS_PER_MS + NS_PER_MS));
}

/* Loading the programs takes a while, and none of that time may count in the first tick. */
static void begin_history(struct collector *collector) {
    struct store *store = collector->env.store;

    collector->counting->engine->start(collector->counting->engine);
    if (collector->sampler)
        sampler_set_enabled(collector->sampler, true);

    const uint64_t now_ns = history_clock_now_ns(collector->env.clock);
    store->tick_from_ns = now_ns - now_ns % NS_PER_MS;
    cpus_read_times(&collector->env.cpu_times_fd, &collector->cpu_times);
    schedule_tick(collector, store->tick_from_ns + FIRST_TICK_NS);
}

int collector_new(struct collector **ret, struct event_base *base, struct store *store,
                  struct symbolizer *symbolizer, const struct history_clock *clock,
                  const struct collect_settings *settings, struct collector_hooks hooks,
                  struct error *error) {
    struct cpu_set possible = {0};
    int r = cpu_set_read(&possible, "possible");
    if (r < 0)
        return error_set(error, r, "cannot list the CPUs: %s; is /sys mounted?", strerror(-r));

    CLEANUP(collector_freep) struct collector *collector = calloc(1, sizeof(*collector));
    if (!collector)
        return error_set_oom(error);
    collector->hooks = hooks;
    collector->env = (struct environment){
        .base = base,
        .store = store,
        .symbolizer = symbolizer,
        .clock = clock,
        .hierarchy.fd = -1,
        .cpu_times_fd = -1,
        .cpu_count = cpu_set_end(&possible),
    };
    collector->cpu_incarnations = calloc(collector->env.cpu_count, sizeof(uint64_t));
    collector->tick = evtimer_new(base, on_tick, collector);
    collector->reading_turn = evtimer_new(base, read_cgroup_files, collector);
    collector->reading_deadline = evtimer_new(base, close_tick, collector);
    if (!collector->cpu_incarnations || !collector->tick || !collector->reading_turn ||
        !collector->reading_deadline)
        return error_set_oom(error);
    event_priority_set(collector->reading_deadline, LOOP_PRIORITY_URGENT);

    if (affinity_get(&collector->allowed_cpus) < 0)
        collector->allowed_cpus = possible;
    collector->own_cpus = collector->allowed_cpus;
    follow_cpus(collector);
    r = collector_reconfigure(collector, settings, error);
    if (r < 0)
        return r;

    collector->controllers = controllers_new(&collector->env);
    if (!collector->controllers)
        return error_set_oom(error);
    controllers_use_bpf(collector->controllers, uses_bpf(collector->counting), 0);

    begin_history(collector);
    *ret = MOVE(collector);
    return 0;
}

void collector_free(struct collector *collector) {
    if (!collector)
        return;
    if (collector->tick)
        event_free(collector->tick);
    if (collector->reading_turn)
        event_free(collector->reading_turn);
    if (collector->reading_deadline)
        event_free(collector->reading_deadline);
    blocked_profiler_free(collector->env.blocked);
    sampler_free(collector->sampler);
    peers_free(collector->env.peers);
    counting_free(collector->counting);
    controllers_free(collector->controllers);
    quotas_free(collector->env.quotas);
    tracker_free(collector->env.tracker);
    hierarchy_deinit(&collector->env.hierarchy);
    closep(&collector->env.cpu_times_fd);
    free(collector->cpu_incarnations);
    free(collector);
}

struct collector_status collector_status(const struct collector *collector) {
    const struct counting *counting = collector->counting;
    const struct sampler *sampler = collector->sampler;
    struct collector_status status = {
        .engine = counting->engine->name,
        .engine_note = *counting->note.message ? counting->note.message : NULL,
        .hierarchy = &collector->env.hierarchy,
        .online_cpus = cpu_set_count(&collector->env.online),
        .folded_cgroups = tracker_folded_count(collector->env.tracker),
        .throttled_records = collector->env.throttled_records,
        .missed_switches = collector->env.missed_switches,
        .tick_delay_ns = collector->tick_delay_ns,
        .symbolizer = symbolizer_status(collector->env.symbolizer),
        .sample_hz = collector->settings.sample_hz,
        .rate_divisor = sampler ? sampler_rate_divisor(sampler) : 1,
        .sample_event = sampler ? sampler_event_name(sampler) : NULL,
        .sampler_unavailable =
            *collector->sampler_error.message ? collector->sampler_error.message : NULL,
    };

    if (counting->engine->newly_missed_switches)
        status.missed_switches += counting->engine->newly_missed_switches(counting->engine);
    return status;
}
