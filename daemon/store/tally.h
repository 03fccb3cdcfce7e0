/* The amounts of all metrics for one cgroup in one stretch of time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/metrics.h"
#include "common/wait-histogram.h"

#define TALLY_COLUMNS ((size_t)METRIC_MAX + WAIT_BUCKETS + 2 * (size_t)EVENT_METRICS_MAX + 1)

/* As an array it is the members of BREAKDOWN_TALLY, so its layout is part of the archive's format.
 */
union tally {
    struct {
        uint64_t values[METRIC_MAX]; /* as counted, not scaled */
        uint64_t waits[WAIT_BUCKETS];
        /* For an event that had to share a counter: how long it was wanted, and how long it had
         * none. By metric, from METRIC_EVENTS_FIRST on. */
        uint64_t enabled_ns[EVENT_METRICS_MAX];
        uint64_t missed_ns[EVENT_METRICS_MAX];
        /* CPU time in which switches, migrations and faults were not yet counted. */
        uint64_t unseen_cpu_ns;
    };
    uint64_t columns[TALLY_COLUMNS];
};

struct amount {
    bool known;
    uint64_t value;  /* nanoseconds, bytes or events, scaled to the whole time */
    double coverage; /* the share of that time in which it was really counted */
};

/* For counters only. */
void tally_add(union tally *restrict sum, const union tally *restrict term);

/* Takes in a cell of a cgroup's row. It ignores those of other breakdowns than tally and peak. */
void tally_add_cell(union tally *sum, uint64_t column, uint64_t value);

/* A percentile of no waits is unknown, and so is a gauge that was not read. */
struct amount tally_amount(const union tally *tally, unsigned metric);
