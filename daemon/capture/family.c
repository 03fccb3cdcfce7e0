#include "daemon/capture/family.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <utlist.h>

#include "common/array.h"
#include "common/clock.h"
#include "daemon/capture/cgroup-tasks.h"
#include "daemon/perf/merge.h"
#include "daemon/perf/sysfs.h"

#define PID_LIMIT (1U << 22) /* the kernel's PID_MAX_LIMIT */
#define THREADS_MAX 65536
#define RING_BYTES ((size_t)256 << 10)

/* A thread shows in /proc just before its fork record is written. One that is this much later is of
 * another thread with the same id. */
#define BIRTH_LAG_MAX_NS NS_PER_SECOND

struct thread {
    pid_t tid;
    uint64_t found_ns;
    uint64_t covered_ns; /* 0 while it has no events */
    UT_hash_handle hh;
};

struct family {
    struct family_settings settings;
    struct pool *pool;
    struct record_layout layout;
    struct station *rings;
    struct merge_input *inputs;
    size_t ring_count;

    /* A bit for each pid, or for a cgroup each tid, since one may hold part of a process. A fork
     * sets or clears it, so exits need not. */
    uint8_t *members;
    struct thread *threads; /* the listed ones, and with `inherited` all */
    size_t listed;
    bool overflowed;

    pid_t *queue;
    size_t queue_start;
    size_t queue_end;
    size_t queue_capacity;
};

DEFINE_CLEANUP(struct family *, family_free)

static bool is_member(const struct family *family, uint32_t pid) {
    return pid < PID_LIMIT && (family->members[pid / 8] >> (pid % 8) & 1);
}

static void set_member(struct family *family, uint32_t pid, bool member) {
    if (pid < PID_LIMIT && is_member(family, pid) != member)
        family->members[pid / 8] ^= (uint8_t)(1U << (pid % 8));
}

static struct thread *find_thread(const struct family *family, pid_t tid) {
    struct thread *thread;

    HASH_FIND(hh, family->threads, &tid, sizeof(tid), thread);
    return thread;
}

static bool remember(struct family *family, pid_t tid, uint64_t found_ns, uint64_t covered_ns) {
    struct thread *thread = find_thread(family, tid);

    if (!thread) {
        if (HASH_COUNT(family->threads) >= THREADS_MAX || !(thread = calloc(1, sizeof(*thread))))
            return false;
        thread->tid = tid;
        HASH_ADD(hh, family->threads, tid, sizeof(tid), thread);
        if (!HASH_ADDED(thread->hh)) {
            free(thread);
            return false;
        }
    }
    thread->found_ns = found_ns;
    thread->covered_ns = covered_ns;
    return true;
}

static bool enqueue(struct family *family, pid_t tid) {
    if (family->queue_end >= THREADS_MAX && family->queue_start > 0) {
        family->queue_end -= family->queue_start;
        memmove(family->queue, family->queue + family->queue_start,
                family->queue_end * sizeof(*family->queue));
        family->queue_start = 0;
    }
    if (family->queue_end >= THREADS_MAX ||
        ARRAY_RESERVE(family->queue, family->queue_capacity, family->queue_end + 1) < 0)
        return false;
    family->queue[family->queue_end++] = tid;
    return true;
}

/* Returns whether the new thread is a member. */
static bool admit(struct family *family, const struct sideband *birth) {
    if (!family->settings.pid) {
        set_member(family, birth->tid, is_member(family, birth->task.ptid));
        return is_member(family, birth->tid);
    }
    if (birth->pid == birth->tid && (pid_t)birth->pid != family->settings.pid)
        set_member(family, birth->pid,
                   family->settings.children && is_member(family, birth->task.ppid));
    return is_member(family, birth->pid);
}

static void on_fork(struct family *family, const struct sideband *birth) {
    const pid_t tid = (pid_t)birth->tid;
    const struct thread *known = find_thread(family, tid);
    const bool listed = known && birth->time_ns < known->found_ns + BIRTH_LAG_MAX_NS;

    /* A cgroup's task is a member for being listed, whoever started it. */
    if (listed && !family->settings.pid)
        return;
    if (!admit(family, birth) || listed)
        return;

    bool covered = false;
    if (family->settings.inherited) {
        const struct thread *parent = find_thread(family, (pid_t)birth->task.ptid);
        covered = parent && parent->covered_ns && parent->covered_ns <= birth->time_ns;
        family->overflowed |= !remember(family, tid, birth->time_ns, covered ? birth->time_ns : 0);
    }
    family->overflowed |= !covered && !enqueue(family, tid);
}

static bool on_record(const struct perf_event_header *record, void *context) {
    struct family *family = context;
    struct sideband birth;

    family->overflowed |= record->type == PERF_RECORD_LOST;
    if (record->type == PERF_RECORD_FORK &&
        record_decode_sideband(&family->layout, record, &birth) >= 0)
        on_fork(family, &birth);
    return true;
}

/* The rings bound the work: nothing newer than the start is read. */
static void read_births(struct family *family) {
    rings_merge(family->inputs, family->ring_count, clock_now_ns(CLOCK_MONOTONIC), SIZE_MAX,
                on_record, family);
}

static void on_readable(evutil_socket_t fd, short what, void *context) {
    struct family *family = context;

    read_births(family);
    if (family->queue_start < family->queue_end)
        family->settings.on_birth(family->settings.context);
}

static int watch_forks(struct family *family, struct event_base *base, const struct cpu_set *online,
                       struct error *error) {
    const struct perf_event_attr attr = {
        .task = 1, .sample_id_all = 1, .sample_type = PERF_SAMPLE_TIME};
    const unsigned end = cpu_set_end(online);

    family->layout = record_layout_of(&attr);
    family->inputs = calloc(end, sizeof(*family->inputs));
    if (!family->inputs)
        return error_set_oom(error);
    for (unsigned cpu = 0; cpu < end; cpu++) {
        struct station *station;
        if (!cpu_set_has(online, cpu))
            continue;
        const int r = station_open_ring(&station, family->pool, attr, cpu, RING_BYTES, 1, error);
        if (r < 0)
            return r;
        DL_APPEND(family->rings, station);
        family->inputs[family->ring_count++] =
            (struct merge_input){.ring = station->ring, .layout = &family->layout};
        station->watch =
            event_new(base, station->ring_fd, EV_READ | EV_PERSIST, on_readable, family);
        if (!station->watch || event_add(station->watch, NULL) < 0)
            return error_set_oom(error);
    }
    return 0;
}

static int list_threads(struct family *family, struct error *error) {
    const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/task", family->settings.pid);
    CLEANUP(closedirp) DIR *tasks = sysfs_open_directory(AT_FDCWD, path);
    if (!tasks)
        return error_set(error, errno == ENOENT ? -ESRCH : -errno,
                         "cannot list the threads of process %d: %s", family->settings.pid,
                         strerror(errno));
    for (const char *name; (name = sysfs_next(tasks)); family->listed++) {
        const pid_t tid = (pid_t)strtol(name, NULL, 10);
        if (!remember(family, tid, now_ns, 0) || !enqueue(family, tid))
            return error_set(error, -EDQUOT,
                             "process %d has too many threads; take its cgroup instead",
                             family->settings.pid);
    }
    return 0;
}

static int add_task(pid_t tid, void *context) {
    struct family *family = context;

    if (find_thread(family, tid))
        return 0;
    if (!remember(family, tid, clock_now_ns(CLOCK_MONOTONIC), 0) || !enqueue(family, tid))
        return -EDQUOT;
    set_member(family, (uint32_t)tid, true);
    family->listed++;
    return 0;
}

static int list_tasks(struct family *family, struct error *error) {
    const struct cgroup_target *cgroup = family->settings.cgroup;
    const int r = cgroup_tasks_visit(cgroup->fd, cgroup->tasks_file, add_task, family);

    if (r == -EDQUOT)
        return error_set(error, r,
                         "the cgroup has too many threads or descendants to follow one by one; "
                         "name a smaller one");
    return r < 0 ? error_set(error, r, "cannot list the cgroup's tasks: %s", strerror(-r)) : 0;
}

int family_new(struct family **ret, struct event_base *base, struct pool *pool,
               const struct cpu_set *online, const struct family_settings *settings,
               struct error *error) {
    CLEANUP(family_freep) struct family *family = malloc(sizeof(*family));
    if (!family)
        return error_set_oom(error);
    *family =
        (struct family){.settings = *settings, .pool = pool, .members = calloc(PID_LIMIT / 8, 1)};
    if (!family->members)
        return error_set_oom(error);
    set_member(family, (uint32_t)settings->pid, settings->pid != 0);

    int r = watch_forks(family, base, online, error);
    if (r >= 0)
        r = settings->pid ? list_threads(family, error) : list_tasks(family, error);
    if (r < 0)
        return r;
    *ret = MOVE(family);
    return 0;
}

void family_free(struct family *family) {
    if (!family)
        return;
    for (struct station *station = family->rings, *next; station; station = next) {
        next = station->next;
        station_close(station, family->pool);
    }
    HASH_RELEASE_ALL(family->threads, free);
    free(family->inputs);
    free(family->members);
    free(family->queue);
    free(family);
}

size_t family_listed(const struct family *family) {
    return family->listed;
}

pid_t family_next(struct family *family) {
    if (family->queue_start == family->queue_end) {
        family->queue_start = family->queue_end = 0;
        read_births(family);
    }
    return family->queue_start < family->queue_end ? family->queue[family->queue_start++] : 0;
}

size_t family_waiting(struct family *family) {
    read_births(family);
    return family->queue_end - family->queue_start;
}

void family_cover(struct family *family, pid_t tid) {
    struct thread *thread = find_thread(family, tid);

    if (thread)
        thread->covered_ns = clock_now_ns(CLOCK_MONOTONIC);
}

bool family_overflowed(const struct family *family) {
    return family->overflowed;
}
