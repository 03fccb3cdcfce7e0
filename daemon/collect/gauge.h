/* The perf events of one cgroup on one CPU, as the perf engine opens them. They count the cgroup's
 * descendants too. */
#pragma once

#include "daemon/collect/counters.h"

/* One group, read with one call. */
#define GAUGE_SOFTWARE_EVENTS 5

/* Zero it to start. */
struct gauge {
    unsigned fd_count; /* 0 while it is closed */
    int fds[GAUGE_SOFTWARE_EVENTS + COUNTER_SET_MAX];
    uint64_t software[GAUGE_SOFTWARE_EVENTS];
    struct reading counters[COUNTER_SET_MAX];
};

int gauge_open(struct gauge *gauge, const struct counter_set *counters, int cgroup_fd,
               unsigned cpu);
void gauge_close(struct gauge *gauge);

/* Adds what was counted since the last call. Returns whether the cgroup ran at all. */
bool gauge_read(struct gauge *gauge, const struct counter_set *counters, union tally *tally);
