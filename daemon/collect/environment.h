/* What every source works with. The collector owns it, and it outlives them all. */
#pragma once

#include <event2/event.h>

#include "daemon/collect/cgroup-tracker.h"
#include "daemon/collect/quotas.h"
#include "daemon/host/cpus.h"
#include "daemon/store/store.h"
#include "daemon/symbols/symbolizer.h"

/* Of the loop's events: see loop_new(). */
enum { LOOP_PRIORITY_URGENT = 0, LOOP_PRIORITY_DEFAULT = 1 };

struct environment {
    struct event_base *base;
    struct store *store;
    struct symbolizer *symbolizer;
    struct tracker *tracker;
    const struct history_clock *clock;
    struct hierarchy hierarchy;
    int cpu_times_fd;   /* for cpus_read_times() */
    unsigned cpu_count; /* possible ones, online or not */
    struct cpu_set online;
    struct cpu_set isolated;          /* never interrupted, once set up */
    struct blocked_profiler *blocked; /* NULL unless blocked threads are sampled */
    struct quotas *quotas;
    struct peers *peers; /* NULL where peer wait is unknown */
    uint64_t throttled_records;
    uint64_t missed_switches;
    /* On the monotonic clock: the last run of drains of rings, one straight after another. */
    uint64_t draining_since_ns;
    uint64_t drained_ns;
};
