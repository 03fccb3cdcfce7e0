/* The engine for hosts without BPF: perf events for each cgroup and CPU, within a descriptor
 * budget.
 *
 * cpu-clock runs on while a hypervisor has taken the CPU, and in the root cgroup while it is idle.
 * So CPU time comes from the kernel's own account where there is one, and cpu-clock serves on v1
 * and for the last moments of a removed cgroup. */

#include <assert.h>
#include <errno.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/kernel-file.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/collect/cgroup-events.h"
#include "daemon/collect/cgroup-inotify.h"
#include "daemon/collect/engine.h"
#include "daemon/perf/open.h"

#define ADMISSIONS_PER_TICK 64

static const char over_budget[] = "it does not fit the perf engine's descriptor budget; raise "
                                  "max-descriptors and the open-file limit, or use the bpf engine";
static const char no_controller[] =
    "the kernel activates perf events in cgroups only once the root has enabled a controller; "
    "write +pids to its cgroup.subtree_control, or use the bpf engine";
static const char not_opened[] = "its perf events could not be opened; see the daemon's log";

struct watched {
    uint64_t kernel_id;
    uint64_t serial;
    uint64_t cpu_ns;        /* the kernel's account, as far as it has been charged */
    uint64_t unseen_cpu_ns; /* what a new cgroup had used before its events were open */
    UT_hash_handle hh;
    struct cgroup_events events_by_cpu[]; /* by CPU */
};

struct perf_engine {
    struct engine engine;
    struct environment *env;
    const struct counter_set *counters;
    struct cgroup_inotify *inotify;
    struct watched *watched; /* the root first */
    uint64_t max_descriptors;
    bool some_uncounted;
};

static bool has_room(const struct perf_engine *engine) {
    const uint64_t each = (uint64_t)cpu_set_count(&engine->env->online) *
                          (CGROUP_SOFTWARE_EVENTS + engine->counters->count);
    return (HASH_COUNT(engine->watched) + 1) * each <= engine->max_descriptors;
}

static int open_directory(const struct perf_engine *engine, const struct cgroup *cgroup) {
    CLEANUP(freep) char *path = text_unescape(cgroup->path);
    return path ? hierarchy_open(&engine->env->hierarchy, path) : -ENOMEM;
}

static int read_cpu_account(const struct perf_engine *engine, const struct cgroup *cgroup,
                            uint64_t *ret_ns) {
    char text[1024];
    uint64_t usage_us;

    if (!cgroup->parent) {
        struct cpu_times times = {0};
        const int r = cpus_read_times(&engine->env->cpu_times_fd, &times);
        *ret_ns = times.busy_ns;
        return r;
    }
    CLEANUP(freep)
    char *path = engine->env->hierarchy.id == 0 ? text_unescape(cgroup->path) : NULL;
    if (!path ||
        hierarchy_read(&engine->env->hierarchy, path, "cpu.stat", text, sizeof(text)) < 0 ||
        text_find_value(text, "usage_usec", &usage_us) < 0)
        return -ENODATA;
    *ret_ns = usage_us * NS_PER_US;
    return 0;
}

static void close_events(const struct perf_engine *engine, struct watched *watched) {
    for (unsigned cpu = 0; cpu < engine->env->cpu_count; cpu++)
        cgroup_events_close(&watched->events_by_cpu[cpu]);
}

static void watched_free(const struct perf_engine *engine, struct watched *watched) {
    close_events(engine, watched);
    free(watched);
}

static int watch(struct perf_engine *engine, struct cgroup *cgroup, int fd, bool is_new) {
    const struct environment *env = engine->env;
    struct watched *watched =
        calloc(1, sizeof(*watched) + env->cpu_count * sizeof(struct cgroup_events));
    if (!watched)
        return -ENOMEM;
    watched->kernel_id = cgroup->kernel_id;
    watched->serial = cgroup->serial;
    read_cpu_account(engine, cgroup, &watched->cpu_ns);

    /* With more behind it than fits a tick, it was found late and is not new. */
    if (is_new && watched->cpu_ns < NS_PER_SECOND) {
        watched->unseen_cpu_ns = watched->cpu_ns;
        watched->cpu_ns = 0;
    } else if (is_new) {
        cgroup->counted_since_ns = history_clock_now_ns(env->clock);
    }

    int r = 0;
    for (unsigned cpu = 0; r >= 0 && cpu < env->cpu_count; cpu++)
        if (cpu_set_has(&env->online, cpu))
            r = cgroup_events_open(&watched->events_by_cpu[cpu], engine->counters, fd, cpu);
    if (r >= 0) {
        HASH_ADD(hh, engine->watched, kernel_id, sizeof(watched->kernel_id), watched);
        r = HASH_ADDED(watched->hh) ? 0 : -ENOMEM;
    }
    if (r < 0)
        watched_free(engine, watched);
    return r;
}

/* Starts counting a cgroup, or marks it with the reason why not. */
static void admit(struct perf_engine *engine, struct cgroup *cgroup, bool is_new) {
    CLEANUP(closep) int fd = open_directory(engine, cgroup);
    const bool fits = has_room(engine);

    cgroup_inotify_watch(engine->inotify, cgroup, fd);
    const int r = fd < 0 || !fits ? fd : watch(engine, cgroup, fd, is_new);
    if (r >= 0 && fits) {
        cgroup_set_uncounted(cgroup, NULL, history_clock_now_ns(engine->env->clock));
        return;
    }

    if (!fits)
        log_warn("Not counting %s: %s", cgroup->path, over_budget);
    else if (fd != -ENOENT && !cgroup->uncounted)
        log_warn_errno(r, "Cannot open perf events for %s", cgroup->path);
    cgroup_set_uncounted(cgroup,
                         !fits                     ? over_budget
                         : fd >= 0 && r == -ENOENT ? no_controller
                                                   : not_opened,
                         0);
    engine->some_uncounted = true;
}

static void on_added(void *context, struct cgroup *cgroup) {
    struct perf_engine *engine = context;
    struct watched *renamed;

    HASH_FIND(hh, engine->watched, &cgroup->kernel_id, sizeof(cgroup->kernel_id), renamed);
    if (!renamed) {
        admit(engine, cgroup, true);
        return;
    }
    CLEANUP(closep) int fd = open_directory(engine, cgroup);
    cgroup_inotify_watch(engine->inotify, cgroup, fd);
    renamed->serial = cgroup->serial;
}

static void catch_up(void *context) {
    const struct perf_engine *engine = context;
    cgroup_inotify_drain(engine->inotify);
}

static const char *unavailable(const struct engine *base, enum metric_source source) {
    switch (source) {
    case SOURCE_SCHEDULER:
        return NULL;
    case SOURCE_RUN_QUEUE:
        return "the perf engine cannot see run queues; the bpf engine can";
    default:
        return "the perf engine cannot see tasks' I/O and sleeps; the bpf engine can";
    }
}

/* Parents were found before their children, so a budget that runs out spares the upper levels. */
static void start(struct engine *base) {
    struct perf_engine *engine = (struct perf_engine *)base;

    for (struct cgroup *cgroup = engine->env->store->tree.by_serial; cgroup;
         cgroup = cgroup->hh.next)
        if (cgroup->removed_ns == 0)
            admit(engine, cgroup, false);
    tracker_observe(engine->env->tracker, (struct tracker_observer){on_added, catch_up, engine});
}

static void admit_waiting(struct perf_engine *engine) {
    unsigned admissions = 0;

    if (!engine->some_uncounted || !has_room(engine))
        return;
    engine->some_uncounted = false;
    for (struct cgroup *cgroup = engine->env->store->tree.by_serial; cgroup;
         cgroup = cgroup->hh.next) {
        if (!cgroup->uncounted || cgroup->removed_ns > 0)
            continue;
        if (admissions++ < ADMISSIONS_PER_TICK && has_room(engine))
            admit(engine, cgroup, false);
        else
            engine->some_uncounted = true;
    }
}

/* Time before the events were open counts as time in which they had no counter. */
static void note_coverage(const struct perf_engine *engine, union tally *tally,
                          uint64_t unseen_ns) {
    tally->unseen_cpu_ns = unseen_ns;
    for (unsigned i = 0; i < engine->counters->count; i++)
        counter_charge(&engine->counters->counters[i], (struct reading){.enabled_ns = unseen_ns},
                       tally);
}

/* Returns the CPU time that it charged, which is at least `least_cpu_ns`. */
static uint64_t charge(const struct perf_engine *engine, struct watched *watched,
                       struct cgroup *cgroup, uint64_t least_cpu_ns) {
    const bool alive =
        tree_find_living(&engine->env->store->tree, watched->serial, watched->kernel_id);
    union tally tally = {0};
    uint64_t account_ns;
    bool ran = false;

    for (unsigned cpu = 0; cpu < engine->env->cpu_count; cpu++)
        ran |= cgroup_events_read(&watched->events_by_cpu[cpu], engine->counters, &tally);
    if (!ran && watched->unseen_cpu_ns == 0)
        return 0;

    uint64_t *cpu_ns = &tally.values[METRIC_CPU];
    if (alive && read_cpu_account(engine, cgroup, &account_ns) == 0)
        *cpu_ns = MAX(account_ns - MIN(account_ns, watched->cpu_ns), least_cpu_ns);
    else
        *cpu_ns += watched->unseen_cpu_ns;
    watched->cpu_ns += *cpu_ns;
    note_coverage(engine, &tally, watched->unseen_cpu_ns);
    watched->unseen_cpu_ns = 0;
    store_add_inclusive(engine->env->store, cgroup, &tally);

    /* Without run queues to look at, whatever ran may have been throttled. */
    const bool is_new = cgroup->created_ns + NS_PER_SECOND > engine->env->store->tick_from_ns;
    if (cgroup->parent)
        quotas_suspect(
            engine->env->quotas,
            &(struct quota_suspect){
                .serial = cgroup->serial,
                .weight = *cpu_ns,
                .unnoticed_max_ns = is_new ? 2 * NS_PER_SECOND * engine->env->cpu_count : 0,
            });
    return *cpu_ns;
}

static void collect(struct engine *base) {
    struct perf_engine *engine = (struct perf_engine *)base;
    const struct tree *tree = &engine->env->store->tree;
    uint64_t top_level_cpu_ns = 0;
    struct watched *root = NULL;
    struct watched *watched;
    struct watched *next;

    catch_up(engine);
    HASH_ITER(hh, engine->watched, watched, next) {
        struct cgroup *cgroup = tree_find_serial(tree, watched->serial);
        if (cgroup == tree->root) {
            root = watched;
            continue;
        }
        const uint64_t cpu_ns = cgroup ? charge(engine, watched, cgroup, 0) : 0;
        if (cgroup && cgroup->depth == 1)
            top_level_cpu_ns += cpu_ns;
        if (!tree_find_living(tree, watched->serial, watched->kernel_id)) {
            assert(engine->watched);
            HASH_DEL(engine->watched, watched);
            watched_free(engine, watched);
        }
    }
    /* The root's account is kept in whole timer ticks, and may lag behind its children's. */
    if (root)
        charge(engine, root, tree->root, top_level_cpu_ns);
    cgroup_inotify_tick(engine->inotify);
    admit_waiting(engine);
}

static void cpu_changed(struct engine *base, unsigned cpu) {
    const struct perf_engine *engine = (struct perf_engine *)base;
    const struct environment *env = engine->env;

    for (struct watched *watched = engine->watched; watched; watched = watched->hh.next) {
        struct cgroup *cgroup = tree_find_serial(&env->store->tree, watched->serial);
        if (cgroup)
            charge(engine, watched, cgroup, 0);
        cgroup_events_close(&watched->events_by_cpu[cpu]);
        if (!cgroup || !cpu_set_has(&env->online, cpu))
            continue;
        CLEANUP(closep) int fd = open_directory(engine, cgroup);
        if (fd >= 0 &&
            cgroup_events_open(&watched->events_by_cpu[cpu], engine->counters, fd, cpu) < 0)
            store_add_lost(env->store, 1);
    }
}

static void unwatch_all(struct perf_engine *engine) {
    for (struct watched *watched = engine->watched; watched; watched = watched->hh.next)
        close_events(engine, watched);
    HASH_RELEASE_ALL(engine->watched, free);
}

/* The next engine may need its descriptors. */
static void stop(struct engine *base) {
    struct perf_engine *engine = (struct perf_engine *)base;
    const struct environment *env = engine->env;

    collect(base);
    unwatch_all(engine);
    for (struct cgroup *cgroup = env->store->tree.by_serial; cgroup; cgroup = cgroup->hh.next)
        if (cgroup->removed_ns == 0)
            cgroup_set_uncounted(cgroup, NULL, history_clock_now_ns(env->clock));
}

static void destroy(struct engine *base) {
    struct perf_engine *engine = (struct perf_engine *)base;

    unwatch_all(engine);
    cgroup_inotify_free(engine->inotify);
    free(engine);
}

static int probe(const struct environment *env, const struct counter_set *counters,
                 struct error *error) {
    if (env->hierarchy.id != hierarchy_id_of("perf_event"))
        return error_set(error, -EINVAL,
                         "the perf engine can count only in the hierarchy of the perf_event "
                         "controller, not in %s; set hierarchy = auto and restart",
                         env->hierarchy.mount);

    struct cgroup_events trial;
    const int r =
        cgroup_events_open(&trial, counters, env->hierarchy.fd, cpu_set_end(&env->online) - 1);
    cgroup_events_close(&trial);
    if (r == -ENOENT || r == -EBADF)
        return error_set(error, r,
                         "the kernel has no perf events for cgroups; it needs CONFIG_CGROUP_PERF");
    return r < 0 ? perf_explain(error, r, &(struct perf_event_attr){.type = PERF_TYPE_SOFTWARE})
                 : 0;
}

int engine_perf_new(struct engine **ret, struct environment *env,
                    const struct counter_set *counters, uint64_t max_descriptors,
                    struct error *error) {
    int r = probe(env, counters, error);
    if (r < 0)
        return r;

    struct perf_engine *engine = malloc(sizeof(*engine));
    if (!engine)
        return error_set_oom(error);
    *engine = (struct perf_engine){
        .engine = {"perf", NULL, unavailable, start, collect, cpu_changed, stop, destroy, NULL},
        .env = env,
        .counters = counters,
        .max_descriptors = max_descriptors,
    };
    CLEANUP(engine_freep) struct engine *owner = &engine->engine;

    r = cgroup_inotify_new(&engine->inotify, env);
    if (r < 0)
        return error_set(error, r,
                         "cannot watch for new cgroups: %s; see fs.inotify.max_user_instances",
                         strerror(-r));
    *ret = MOVE(owner);
    return 0;
}
