#include "daemon/capture/station.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "daemon/perf/open.h"

/* Often enough to leave a large ring nearly empty, and seldom enough to cost nothing. */
#define WAKEUP_BYTES_MAX ((size_t)128 << 10)

struct opening {
    struct station *station;
    struct pool *pool;
    struct plan *plan;
    const struct station_request *request;
    struct error *error;
};

static void destroy(struct lease *lease) {
    struct station *station = (struct station *)lease;

    ring_free(station->ring);
    if (station->owns_ring_fd)
        close(station->ring_fd);
    /* Members first: closing a leader turns each of its members into an event of its own. */
    while (station->count > 0)
        close(station->counters[--station->count].fd);
    free(station);
}

static struct station *station_new(pid_t tid, size_t counters_max) {
    struct station *station =
        calloc(1, sizeof(*station) + counters_max * sizeof(*station->counters));

    if (station) {
        station->lease.destroy = destroy;
        station->tid = tid;
        station->ring_fd = -1;
    }
    return station;
}

void station_close(struct station *station, struct pool *pool) {
    if (!station)
        return;
    if (station->watch)
        event_free(station->watch);
    pool_return(pool, &station->lease);
}

static uint32_t wakeup_bytes_for(size_t ring_bytes) {
    return (uint32_t)MIN(ring_bytes / 4, WAKEUP_BYTES_MAX);
}

static int map_ring(struct station *station, struct pool *pool, int fd, size_t bytes,
                    struct error *error) {
    int r = pool_take(pool, &station->lease, 0, bytes, error);
    if (r < 0)
        return r;
    r = ring_new(&station->ring, fd, bytes);
    if (r < 0)
        return perf_explain_mmap(error, r);
    station->ring_fd = fd;
    return 0;
}

static int connect_output(const struct opening *opening, struct counter *counter) {
    const struct station_request *request = opening->request;
    struct station *station = opening->station;

    if (ioctl(counter->fd, PERF_EVENT_IOC_ID, &counter->id) < 0)
        return perf_explain_mmap(opening->error, -errno);
    if (request->ring_bytes && !station->ring)
        return map_ring(station, opening->pool, counter->fd, request->ring_bytes, opening->error);

    const struct station *owner = station->ring ? station : request->cpu_rings[counter->cpu];
    if (ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT, owner->ring_fd) < 0)
        return perf_explain_mmap(opening->error, -errno);
    return 0;
}

static int open_attr(const struct station_request *request, struct perf_event_attr *attr, int cpu,
                     int group_fd) {
    if (request->tid)
        return perf_open(attr, request->tid, cpu, group_fd, 0);
    return perf_open(attr, request->cgroup_fd, cpu, group_fd,
                     request->cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0);
}

/* `like_cpu` picks the encoding on a hybrid CPU. Returns the descriptor. */
static int open_counter(const struct opening *opening, size_t index, int cpu, int like_cpu,
                        int group_fd) {
    struct planned_event *planned = &opening->plan->events[index];
    const struct station_request *request = opening->request;
    struct station *station = opening->station;
    struct perf_event_attr attr;

    int r = pool_take(opening->pool, &station->lease, 1, 0, opening->error);
    if (r < 0)
        return r;
    event_attr_for_cpu(&planned->event, like_cpu, &attr);
    attr.disabled = group_fd < 0;
    attr.enable_on_exec = group_fd < 0 && request->on_exec;
    attr.watermark = request->ring_bytes > 0;
    attr.wakeup_watermark = wakeup_bytes_for(request->ring_bytes);

    int fd = open_attr(request, &attr, cpu, group_fd);
    while ((fd == -EOPNOTSUPP || fd == -EINVAL) && planned->event.precise_max && attr.precise_ip) {
        planned->event.attr.precise_ip = --attr.precise_ip;
        fd = open_attr(request, &attr, cpu, group_fd);
    }
    if (fd < 0) {
        perf_explain(opening->error, fd, &attr);
        perf_suggest_software(opening->error, fd);
        return error_prefix(opening->error, fd, "%s", planned->key);
    }

    struct counter *counter = &station->counters[station->count++];
    *counter = (struct counter){
        .fd = fd, .cpu = cpu, .event = (unsigned)index, .leads = group_fd < 0, .group_size = 1};
    r = planned->writes ? connect_output(opening, counter) : 0;
    return r < 0 ? r : fd;
}

static int open_group(const struct opening *opening, size_t first, size_t end, int cpu,
                      int like_cpu) {
    struct counter *leader = &opening->station->counters[opening->station->count];
    int group_fd = -1;

    for (size_t i = first; i < end; i++) {
        if (!event_counts_on_cpu(&opening->plan->events[i].event, like_cpu))
            continue;
        const int fd = open_counter(opening, i, cpu, like_cpu, group_fd);
        if (fd < 0)
            return fd;
        if (group_fd < 0)
            group_fd = fd;
        else
            leader->group_size++;
    }
    return 0;
}

/* A group that follows a thread anywhere is opened once for each kind of core that it counts on. */
static int open_group_anywhere(const struct opening *opening, size_t first, size_t end) {
    const struct event_spec *widest = &opening->plan->events[first].event;
    int r = 0;

    for (size_t i = first; i < end; i++)
        if (opening->plan->events[i].event.placement_count > widest->placement_count)
            widest = &opening->plan->events[i].event;
    if (widest->placement_count == 0)
        return open_group(opening, first, end, -1, -1);
    for (size_t i = 0; r >= 0 && i < widest->placement_count; i++)
        r = open_group(opening, first, end, -1, (int)strtol(widest->placements[i].cpus, NULL, 10));
    return r;
}

static int open_groups(const struct opening *opening) {
    const struct cpu_set *cpus = opening->request->cpus;
    const unsigned cpus_end = cpus ? cpu_set_end(cpus) : 0;
    const struct plan *plan = opening->plan;
    const size_t start = opening->request->carrier_only ? plan->list.count : 0;
    int r = 0;

    for (size_t first = start, end = start; r >= 0 && first < plan->count; first = end) {
        while (end < plan->count && plan->events[end].event.leader == (int)first)
            end++;
        if (!cpus)
            r = open_group_anywhere(opening, first, end);
        for (unsigned cpu = 0; r >= 0 && cpu < cpus_end; cpu++)
            if (cpu_set_has(cpus, cpu))
                r = open_group(opening, first, end, (int)cpu, (int)cpu);
    }
    return r;
}

/* The most counters that one event can have. */
static size_t copies_max(const struct plan *plan, const struct cpu_set *cpus) {
    size_t copies = 0;

    for (size_t i = 0; cpus && i < CPUS_MAX / 64; i++)
        copies += (size_t)__builtin_popcountll(cpus->words[i]);
    for (size_t i = 0; !cpus && i < plan->count; i++)
        copies = MAX(copies, plan->events[i].event.placement_count);
    return MAX(copies, 1);
}

int station_open(struct station **ret, struct pool *pool, struct plan *plan,
                 const struct station_request *request, struct error *error) {
    struct station *station =
        station_new(request->tid, plan->count * copies_max(plan, request->cpus));
    if (!station)
        return error_set_oom(error);

    const int r = open_groups(&(struct opening){station, pool, plan, request, error});
    if (r < 0) {
        station_close(station, pool);
        return r;
    }
    *ret = station;
    return 0;
}

int station_open_ring(struct station **ret, struct pool *pool, struct perf_event_attr attr,
                      unsigned cpu, size_t ring_bytes, uint32_t wakeup_bytes, struct error *error) {
    struct station *station = station_new(0, 0);
    if (!station)
        return error_set_oom(error);

    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_DUMMY;
    attr.watermark = 1;
    attr.wakeup_watermark = wakeup_bytes ? wakeup_bytes : wakeup_bytes_for(ring_bytes);
    int r = pool_take(pool, &station->lease, 1, 0, error);
    if (r >= 0) {
        station->ring_fd = perf_open(&attr, -1, (int)cpu, -1, 0);
        station->owns_ring_fd = station->ring_fd >= 0;
        r = station->owns_ring_fd ? map_ring(station, pool, station->ring_fd, ring_bytes, error)
                                  : perf_explain(error, station->ring_fd, &attr);
    }
    if (r < 0) {
        station_close(station, pool);
        return r;
    }
    *ret = station;
    return 0;
}

void station_switch(const struct station *station, bool on) {
    for (size_t i = 0; i < station->count; i++)
        if (station->counters[i].leads)
            ioctl(station->counters[i].fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void station_read(struct station *station, const struct plan *plan) {
    for (struct counter *counter = station->counters; counter < station->counters + station->count;
         counter++) {
        uint64_t buffer[3 + 2 * EVENT_LIST_MAX];
        struct read_values values;
        const ssize_t size = read(counter->fd, buffer, sizeof(buffer));

        counter->failed = size <= 0 ||
                          record_decode_read(plan->events[counter->event].layout.read_format,
                                             buffer, (size_t)size, &values) < 0 ||
                          values.count == 0;
        if (counter->failed)
            continue;
        const struct read_value own = read_values_get(&values, 0);
        counter->reading = (struct reading){own.value, values.enabled_ns, values.running_ns};
        counter->lost = own.lost;
    }
}
