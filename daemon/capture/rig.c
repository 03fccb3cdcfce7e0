#include "daemon/capture/rig.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <utlist.h>

#include "common/clock.h"
#include "daemon/perf/open.h"

/* By default the rings share RINGS_BYTES. The largest holds 170,000 plain samples, which at the
 * fastest lasts through a tenth of a second without a turn on a CPU. */
#define RINGS_BYTES ((size_t)64 << 20)
#define RING_BYTES_MIN ((size_t)64 << 10)
#define RING_BYTES_MAX ((size_t)8 << 20)
#define STACK_RING_BYTES_MAX ((size_t)32 << 20) /* 2,000 samples with their stacks */
#define CARRIER_RING_BYTES ((size_t)256 << 10)
/* A new thread runs unwatched while its ring is allocated. */
#define LATE_RING_BYTES_MAX ((size_t)1 << 20)

/* A new period throws the running countdown away, so it is not changed at every sample. */
#define SAMPLES_PER_PERIOD_MIN 4

static size_t ring_bytes_for(const struct rig *rig, size_t rings, size_t bytes_max) {
    const size_t budget = MIN(RINGS_BYTES, pool_ring_bytes_left(rig->pool) / 2);
    size_t bytes = bytes_max;

    if (rig->plan->spec.ring_bytes)
        return rig->plan->spec.ring_bytes;
    while (bytes > RING_BYTES_MIN && bytes * rings > budget)
        bytes /= 2;
    return bytes;
}

static uint64_t sum_incarnations(const struct rig *rig) {
    struct cpu_set online = {0};
    const struct cpu_set *cpus = &rig->plan->spec.cpus;
    uint64_t sum = 0;

    cpu_set_read(&online, "online");
    const bool all = cpu_set_end(cpus) == 0;
    for (unsigned cpu = 0, end = cpu_set_end(&online); cpu < end; cpu++)
        if (cpu_set_has(&online, cpu) && (all || cpu_set_has(cpus, cpu)))
            sum += cpu_incarnation(cpu);
    return sum;
}

static bool is_bound_to_cpus(const struct plan *plan) {
    return !plan->follows_tasks || plan->spec.per_cpu || (plan->sampling && !plan->per_thread);
}

bool rig_saw_hotplug(const struct rig *rig) {
    return is_bound_to_cpus(rig->plan) && sum_incarnations(rig) != rig->cpu_incarnations;
}

/* Returns how many. */
static int choose_cpus(struct rig *rig, struct error *error) {
    const struct cpu_set *asked = &rig->plan->spec.cpus;
    const int r = cpu_set_read(&rig->cpus, "online");
    int count = 0;

    if (r < 0)
        return error_set(error, r, "cannot list the CPUs: %s", strerror(-r));
    for (unsigned cpu = 0; cpu < CPUS_MAX; cpu++)
        if (cpu_set_has(asked, cpu) && !cpu_set_has(&rig->cpus, cpu))
            return error_set(error, -ENODEV,
                             "CPU %u is offline or does not exist; the last that is online is %u",
                             cpu, cpu_set_end(&rig->cpus) - 1);
    rig->station_cpus = rig->plan->named || cpu_set_end(asked) == 0 ? rig->cpus : *asked;
    if (cpu_set_end(asked) > 0)
        rig->cpus = *asked;
    for (unsigned cpu = 0; cpu < CPUS_MAX; cpu++)
        count += cpu_set_has(&rig->cpus, cpu);
    rig->cpu_incarnations = sum_incarnations(rig);
    return count;
}

/* The kernel checks the format before the target, so one that cannot exist opens nothing. */
static bool kernel_counts_lost(void) {
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .read_format = PERF_FORMAT_LOST};

    return perf_open(&attr, INT32_MAX, -1, -1, 0) != -EINVAL;
}

int rig_prepare(struct rig *rig, struct error *error) {
    const struct plan *plan = rig->plan;
    const int cpu_count = choose_cpus(rig, error);
    if (cpu_count < 0)
        return cpu_count;

    rig->counts_lost = kernel_counts_lost();
    if (!rig->counts_lost)
        plan_drop_lost_counts(rig->plan);
    if (plan->follows_tasks) {
        const struct family_settings settings = {
            .pid = plan->spec.pid,
            .cgroup = rig->cgroup,
            .children = plan->spec.children,
            .inherited = !plan->per_thread,
            .on_birth = rig->hooks.on_birth,
            .context = rig->hooks.context,
        };
        const int r = family_new(&rig->family, rig->base, rig->pool, &rig->cpus, &settings, error);
        if (r < 0)
            return r;
    }
    if (!plan->sampling)
        return 0;

    rig->ring_bytes =
        ring_bytes_for(rig, plan->per_thread ? family_listed(rig->family) : (size_t)cpu_count,
                       plan->unwound ? STACK_RING_BYTES_MAX : RING_BYTES_MAX);
    if (plan->follows_tasks && !plan->per_thread &&
        !(rig->cpu_rings = calloc(cpu_set_end(&rig->cpus), sizeof(*rig->cpu_rings))))
        return error_set_oom(error);
    return 0;
}

static void drop_station(struct rig *rig, struct station *station) {
    for (size_t i = 0; i < station->count; i++)
        if (rig->by_id && HASH_ADDED(station->counters[i].hh))
            HASH_DEL(rig->by_id, &station->counters[i]);
    if (rig->next_to_switch == station)
        rig->next_to_switch = station->next;
    DL_DELETE(rig->stations, station);
    rig->station_count--;
    station_close(station, rig->pool);
}

static void forget_family(struct rig *rig) {
    rig->births_lost |= rig->family && family_overflowed(rig->family);
    family_free(MOVE(rig->family));
}

void rig_deinit(struct rig *rig) {
    forget_family(rig);
    while (rig->stations)
        drop_station(rig, rig->stations);
    free(MOVE(rig->cpu_rings));
}

/* libevent reports the hang-up of a thread that has ended as input, and for ever. */
static void on_ring(evutil_socket_t fd, short what, void *context) {
    struct station *station = context;
    const struct rig *rig = station->owner;
    struct pollfd state = {.fd = fd};

    if (poll(&state, 1, 0) > 0) {
        station->ended = station->tid && (state.revents & POLLHUP);
        event_del(station->watch);
    }
    rig->hooks.on_records(rig->hooks.context);
}

static int add_station(struct rig *rig, struct station *station, struct error *error) {
    bool added = true;

    station->owner = rig;
    DL_APPEND(rig->stations, station);
    rig->station_count++;
    for (struct counter *counter = station->counters; counter < station->counters + station->count;
         counter++)
        if (rig->plan->events[counter->event].writes) {
            HASH_ADD(hh, rig->by_id, id, sizeof(counter->id), counter);
            added &= HASH_ADDED(counter->hh);
        }
    if (station->ring) {
        station->watch =
            event_new(rig->base, station->ring_fd, EV_READ | EV_PERSIST, on_ring, station);
        added &= station->watch && event_add(station->watch, NULL) == 0;
    }
    if (added)
        return 0;
    drop_station(rig, station);
    return error_set_oom(error);
}

static int open_cpu(struct rig *rig, unsigned cpu, struct error *error) {
    struct cpu_set only = {0};
    struct station *station;
    int r;

    only.words[cpu / 64] = UINT64_C(1) << (cpu % 64);
    const bool sampled = cpu_set_has(&rig->cpus, cpu);
    const struct station_request request = {
        .cgroup_fd = rig->cgroup->fd,
        .cpus = &only,
        .carrier_only = !sampled,
        .ring_bytes = sampled ? rig->ring_bytes : CARRIER_RING_BYTES,
    };
    if (rig->cpu_rings)
        r = station_open_ring(&station, rig->pool, (struct perf_event_attr){.disabled = 1}, cpu,
                              rig->ring_bytes, 0, error);
    else
        r = station_open(&station, rig->pool, rig->plan, &request, error);
    if (r < 0)
        return r;
    if (rig->cpu_rings)
        rig->cpu_rings[cpu] = station;
    return add_station(rig, station, error);
}

static int open_thread(struct rig *rig, pid_t tid, struct error *error) {
    const struct plan *plan = rig->plan;
    const bool late = rig->threads_tried++ >= family_listed(rig->family);
    struct station_request request = {
        .tid = tid,
        .cpus = is_bound_to_cpus(plan) ? &rig->cpus : NULL,
        .on_exec = plan->spec.on_exec && !rig->armed,
        .cpu_rings = rig->cpu_rings,
    };
    struct station *station;

    if (plan->per_thread)
        request.ring_bytes = late ? ring_bytes_for(rig, 4 * rig->station_count, LATE_RING_BYTES_MAX)
                                  : rig->ring_bytes;
    int r = station_open(&station, rig->pool, rig->plan, &request, error);
    if (r >= 0)
        r = add_station(rig, station, error);
    if (!rig->armed) {
        rig->threads += r >= 0;
        if (r >= 0)
            family_cover(rig->family, tid);
        return r == -ESRCH ? 0 : r;
    }

    if (r >= 0)
        station_switch(station, true);
    else if (r != -ESRCH)
        rig->miss = *error;
    rig->late_threads += r >= 0;
    rig->missed_threads += r < 0;
    return 0;
}

static int check_opened(const struct rig *rig, struct error *error) {
    bool opened[PLAN_EVENTS_MAX] = {0};

    if (rig->plan->spec.pid && rig->threads == 0)
        return error_set(error, -ESRCH, "process %d has ended", rig->plan->spec.pid);
    if (rig->plan->follows_tasks && rig->threads == 0)
        return error_set(error, -ESRCH,
                         "the cgroup is empty and not under the perf_event controller, so there is "
                         "nothing to follow; start its processes first");
    for (const struct station *station = rig->stations; station; station = station->next)
        for (size_t i = 0; i < station->count; i++)
            opened[station->counters[i].event] = true;
    for (size_t i = 0; i < rig->plan->count; i++) {
        const struct planned_event *planned = &rig->plan->events[i];
        if (!opened[i])
            return error_set(error, -ENODEV,
                             "%s is counted only on CPUs %s; include one, or take it out of its "
                             "group",
                             planned->key, planned->event.placements[0].cpus);
    }
    return 0;
}

/* Returns 1 if it opened something, and 0 if nothing is missing. */
static int open_next(struct rig *rig, struct error *error) {
    const struct cpu_set *cpus = &rig->station_cpus;
    const unsigned end = !rig->plan->follows_tasks || rig->cpu_rings ? cpu_set_end(cpus) : 0;
    int r;

    while (rig->next_cpu < end && !cpu_set_has(cpus, rig->next_cpu))
        rig->next_cpu++;
    if (rig->next_cpu < end) {
        r = open_cpu(rig, rig->next_cpu++, error);
    } else {
        const pid_t tid = rig->family ? family_next(rig->family) : 0;
        if (!tid)
            return 0;
        r = open_thread(rig, tid, error);
    }
    return r < 0 ? r : 1;
}

int rig_open(struct rig *rig, uint64_t deadline_ns, struct error *error) {
    int r;

    do
        r = open_next(rig, error);
    while (r > 0 && clock_now_ns(CLOCK_MONOTONIC) < deadline_ns);
    if (r != 0 || rig->armed)
        return r;

    if (!rig->plan->per_thread)
        forget_family(rig);
    rig->next_to_switch = rig->plan->spec.on_exec ? NULL : rig->stations;
    rig->armed = true;
    return check_opened(rig, error);
}

int rig_switch(struct rig *rig, bool on, uint64_t deadline_ns) {
    if (!on && rig->armed) {
        rig->missed_threads += rig->family ? family_waiting(rig->family) : 0;
        forget_family(rig);
        rig->armed = false;
        rig->next_to_switch = rig->stations;
    }
    while (rig->next_to_switch) {
        station_switch(rig->next_to_switch, on);
        rig->next_to_switch = rig->next_to_switch->next;
        if (clock_now_ns(CLOCK_MONOTONIC) >= deadline_ns)
            break;
    }
    return rig->next_to_switch != NULL;
}

void rig_retire(struct rig *rig) {
    for (struct station *station = rig->stations, *next; station; station = next) {
        const struct perf_event_header *unread;
        next = station->next;
        if (!station->ended || ring_peek(station->ring, &unread) != 0)
            continue;
        station_read(station, rig->plan);
        sums_add(&rig->retired, rig->plan, station, SUMS_WHOLE);
        drop_station(rig, station);
    }
}

struct counter *rig_find(const struct rig *rig, uint64_t id) {
    struct counter *counter;

    HASH_FIND(hh, rig->by_id, &id, sizeof(id), counter);
    return counter;
}

void rig_randomize(struct rig *rig) {
    const uint64_t percent = rig->plan->spec.randomize_percent;

    for (struct counter *counter = rig->by_id; counter; counter = counter->hh.next) {
        if (counter->samples_at_period < SAMPLES_PER_PERIOD_MIN)
            continue;
        const uint64_t middle = rig->plan->events[counter->event].event.attr.sample_period;
        const uint64_t spread = (uint64_t)((unsigned __int128)middle * percent / 100);
        uint64_t period;

        arc4random_buf(&period, sizeof(period));
        period = middle - spread + period % (2 * spread + 1);
        /* A PMU that refuses this period keeps its last, and samples say what they measured. */
        if (ioctl(counter->fd, PERF_EVENT_IOC_PERIOD, &period) == 0)
            counter->samples_at_period = 0;
    }
}

int rig_sum(struct rig *rig, enum sums_span span, struct sums *ret) {
    *ret = span == SUMS_WHOLE ? rig->retired : (struct sums){0};
    if (rig->plan->spec.per_cpu) {
        ret->cpu_count = cpu_set_end(&rig->cpus);
        ret->by_cpu = calloc(ret->cpu_count * rig->plan->count, sizeof(*ret->by_cpu));
        if (!ret->by_cpu)
            return -ENOMEM;
    }
    for (struct station *station = rig->stations; station; station = station->next) {
        station_read(station, rig->plan);
        sums_add(ret, rig->plan, station, span);
    }
    return 0;
}
