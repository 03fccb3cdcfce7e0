/* The daemon on a simulated host. It works in the current folder, and prints its figures as JSON.
 *
 *     large-host daemon CPUS CGROUPS THREADS SECONDS [STALL_MS]
 *     large-host profiles CPUS CGROUPS THREADS SECONDS
 *
 * The first runs the whole daemon, with the settings in ./perfwatchd.conf, and measures it after a
 * warm-up, which ends with a stall of the worker if one is given. The second is much faster:
 * it gives the same stacks, already named, to the store alone.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/kernel-file.h"
#include "common/log.h"
#include "daemon/collect/collector.h"
#include "daemon/daemon.h"
#include "daemon/query/profile.h"
#include "daemon/symbols/worker/worker.h"
#include "tests/bench/large-host/host.h"
#include "tests/bench/large-host/programs.h"
#include "tests/bench/large-host/replace.h"
#include "tests/bench/large-host/timeline.h"

/* The first samples of 50 programs lower the rate. The warm-up lasts until it is up again. */
#define WARM_UP_SECONDS_MIN 3
#define WARM_UP_SECONDS_MAX 20

static const struct config_source source = {.path = "perfwatchd.conf"};
static struct config config;
static uint64_t seconds;
static uint64_t stall_ns;

static struct {
    struct store *store;
    struct collector *collector;
    struct collector_hooks hooks;
    uint64_t ticks;
    uint64_t start_tick; /* 0 during the warm-up */
    uint64_t start_ns;
    struct host_counts at_start;
    uint64_t dropped_at_start;
    uint64_t latest_tick_ns;
    uint64_t peak_bytes;
    unsigned rate_divisor;
} run;

static void put(const char *name, uint64_t value) {
    printf("\"%s\": %" PRIu64 ", ", name, value);
}

static uint64_t status_bytes(pid_t pid, const char *key) {
    char path[32];
    char text[4096];

    snprintf(path, sizeof(path), "/proc/%d/status", pid);
    const char *line =
        file_read_at(AT_FDCWD, path, text, sizeof(text)) < 0 ? NULL : strstr(text, key);
    if (!line)
        errx(EXIT_FAILURE, "%s has no %s", path, key);
    return strtoull(line + strlen(key), NULL, 10) << 10;
}

/* The rings are mapped twice here. The simulation's own tables, some 120 KiB a CPU, count too. The
 * workers share one buffer of stacks, whose pages may count more than once. */
static uint64_t memory_bytes(const struct symbolizer_status *symbolizer) {
    uint64_t bytes = status_bytes(getpid(), "RssAnon:") + status_bytes(getpid(), "RssFile:") +
                     host_counts().ring_bytes;
    uint64_t stacks_bytes = 0;

    for (size_t i = 0; i < symbolizer->worker_count; i++) {
        bytes += status_bytes(symbolizer->worker_pids[i], "RssAnon:");
        stacks_bytes += status_bytes(symbolizer->worker_pids[i], "RssShmem:");
    }
    return bytes + MIN(stacks_bytes, config.symbolizer.stacks_bytes);
}

static bool is_forgotten(const struct profiles *profiles, uint64_t serial) {
    const struct stored_stack stack = profiles_stack(profiles, serial);

    for (size_t i = 0; i < stack.count; i++)
        if (strcmp(profiles_frame(profiles, stack.frames[i]).function, "[forgotten]") == 0)
            return true;
    return false;
}

static void put_profile(const struct store *store) {
    const struct span reach = history_reach(profiles_history(store->profiles));
    CLEANUP(profile_query_deinit) struct profile_query query;
    uint64_t forgotten = 0;
    uint64_t stacks = 0;
    int r;

    profile_query_init(&query, store,
                       &(struct profile_question){.serial = store->tree.root->serial,
                                                  .span = reach,
                                                  .grouping = GROUP_BY_STACK});
    while ((r = profile_query_step(&query, store)) == QUERY_MORE)
        continue;
    if (r < 0)
        errx(EXIT_FAILURE, "cannot sum the profile");
    for (struct cell cell; cell_sums_take_largest(&query.groups, &cell);) {
        const bool gone = is_forgotten(store->profiles, cell.column);
        forgotten += gone ? cell.value : 0;
        stacks += !gone;
    }
    put("profile_ns", span_length_ns(reach));
    put("profile_samples", query.total);
    put("forgotten_samples", forgotten);
    put("cut_short_samples", query.cut_short);
    put("stacks", stacks);
    put("profile_bytes", profiles_memory_bytes(store->profiles));
    put("profile_budget_bytes", config.store.profiles.memory_limit_bytes);
}

static void note_size(const struct interval *interval, void *context) {
    uint64_t *largest = context;

    *largest = MAX(*largest, interval->size);
}

static void put_interval_bytes(const char *name, uint64_t step_ns) {
    const struct history *history = run.store->history;
    uint64_t largest = 0;

    history_visit_steps(history, history_reach(history), step_ns, note_size, &largest);
    put(name, largest);
}

static _Noreturn void finish(void) {
    printf("\"seconds\": %" PRIu64 "}\n", seconds);
    fflush(stdout);
    _exit(EXIT_SUCCESS);
}

static _Noreturn void report(const struct collector_status *status) {
    const struct timeline_costs costs = timeline_take_costs();
    const struct host_counts counts = host_counts();

    printf("{");
    put("warm_up_seconds", run.start_tick);
    put("elapsed_ns", timeline_now_ns() - run.start_ns);
    put("loop_ns", costs.loop_ns);
    put("threads_ns", costs.threads_ns);
    put("worker_ns", costs.worker_ns);
    put("longest_turn_ns", costs.longest_turn_ns);
    put("latest_tick_ns", run.latest_tick_ns);
    put("peak_bytes", run.peak_bytes);
    put("largest_rate_divisor", run.rate_divisor);
    put("last_rate_divisor", status->rate_divisor);
    put("ring_bytes", counts.ring_bytes);
    put("switches", counts.switches - run.at_start.switches);
    put("samples", counts.samples - run.at_start.samples);
    put("culprit_records", counts.culprit_records - run.at_start.culprit_records);
    put("lost_records", MAX(run.store->lost_records, counts.unwritten_records));
    put("dropped_stacks_in_warm_up", run.dropped_at_start);
    put("dropped_stacks", status->symbolizer.dropped_stacks - run.dropped_at_start);
    put("history_budget_bytes", config.store.history.memory_limit_bytes);
    put_interval_bytes("second_bytes", NS_PER_SECOND);
    put_interval_bytes("ten_seconds_bytes", 10 * NS_PER_SECOND);
    put_interval_bytes("minute_bytes", NS_PER_MINUTE);
    put_profile(run.store);
    finish();
}

static void on_tick(void *context) {
    run.hooks.on_tick(context);
    timeline_pause();

    const struct collector_status status = collector_status(run.collector);
    run.latest_tick_ns = MAX(run.latest_tick_ns, status.tick_delay_ns);
    run.peak_bytes = MAX(run.peak_bytes, memory_bytes(&status.symbolizer));
    run.rate_divisor = MAX(run.rate_divisor, status.rate_divisor);
    if (run.start_tick == 0 &&
        run.ticks >= (status.rate_divisor == 1 ? WARM_UP_SECONDS_MIN : WARM_UP_SECONDS_MAX)) {
        run.start_tick = run.ticks;
        run.rate_divisor = status.rate_divisor;
        timeline_take_costs();
        timeline_stall_worker(stall_ns);
        run.start_ns = timeline_now_ns();
        run.at_start = host_counts();
        run.dropped_at_start = status.symbolizer.dropped_stacks;
        run.latest_tick_ns = 0;
    }
    if (run.ticks++ == run.start_tick + seconds && run.start_tick > 0)
        report(&status);
    timeline_resume();
}

REPLACE(collector_new);
int fake_collector_new(struct collector **ret, struct event_base *base, struct store *store,
                       struct symbolizer *symbolizer, const struct history_clock *clock,
                       const struct collect_settings *settings, struct collector_hooks hooks,
                       struct error *error) {
    const int r = real_collector_new(ret, base, store, symbolizer, clock, settings,
                                     (struct collector_hooks){on_tick, hooks.context}, error);
    run.store = store;
    run.collector = *ret;
    run.hooks = hooks;
    return r;
}

static void add_named_sample(struct store *store, unsigned cgroup) {
    static char functions[PROGRAM_FUNCTIONS][32];
    static char programs[PROGRAMS][32];
    const unsigned program = cgroup % PROGRAMS;
    struct stack_frame frames[CALL_PATH_MAX];
    struct call_path path;

    if (!*programs[program])
        snprintf(programs[program], sizeof(*programs), "/usr/bin/program-%u", program);
    programs_choose_path(program, &path);
    for (size_t i = 0; i < path.count; i++) {
        const unsigned function = path.functions[path.count - 1 - i];
        if (!*functions[function])
            snprintf(functions[function], sizeof(*functions), "function_%05u", function);
        frames[i] = (struct stack_frame){
            .function = functions[function],
            .object = programs[program],
            .build_id = "0123456789abcdef0123456789abcdef01234567",
            .alias = 1 + program * PROGRAM_FUNCTIONS + function,
        };
    }
    if (profiles_add(store->profiles, store->tree.root->serial + 1 + cgroup,
                     strrchr(programs[program], '/') + 1,
                     &(struct stack){.frames = frames, .count = path.count}) < 0)
        errx(EXIT_FAILURE, "out of memory");
}

static _Noreturn void fill_profiles(struct host_size size) {
    struct store *store;

    if (store_new(&store, &config.store, NS_PER_DAY) < 0)
        errx(EXIT_FAILURE, "out of memory");
    store_set_sampling(store, config.collect.sample_hz, NULL);
    for (uint64_t second = 1; second <= seconds; second++) {
        for (uint64_t i = 0; i < size.cpus * config.collect.sample_hz; i++)
            add_named_sample(store, host_choose_cgroup(size));
        profiles_close_step(store->profiles, NS_PER_DAY + second * NS_PER_SECOND);
    }
    printf("{");
    put("resident_bytes", status_bytes(getpid(), "RssAnon:"));
    put_profile(store);
    finish();
}

int main(int argc, char **argv) {
    struct error error;

    if (worker_is_wanted(argc, argv)) {
        timeline_join_as_worker();
        worker_run();
    }
    if (argc < 6)
        errx(EXIT_FAILURE, "usage: large-host daemon|profiles CPUS CGROUPS THREADS SECONDS");
    const struct host_size size = {(unsigned)strtoul(argv[2], NULL, 10),
                                   (unsigned)strtoul(argv[3], NULL, 10),
                                   (unsigned)strtoul(argv[4], NULL, 10)};
    seconds = strtoull(argv[5], NULL, 10);
    stall_ns = argc > 6 ? strtoull(argv[6], NULL, 10) * NS_PER_MS : 0;

    host_start(size);
    if (config_load(&config, &source, &error) < 0)
        errx(EXIT_FAILURE, "%s", error.message);
    if (strcmp(argv[1], "profiles") == 0)
        fill_profiles(size);
    log_set_level(config.log_level);
    programs_install();
    timeline_start();
    const int r = daemon_run(&config, &source, &error);
    errx(EXIT_FAILURE, "%s", r < 0 ? error.message : "it was stopped");
}
