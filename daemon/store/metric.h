/* What is counted for each cgroup, and where each amount stands in a frame. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

enum {
    METRIC_CPU,
    METRIC_WAIT,
    METRIC_SWITCHES,
    METRIC_MIGRATIONS,
    METRIC_FAULTS,
    METRIC_MAJOR_FAULTS,
    METRIC_CYCLES, /* from here on, each is read from a perf event */
    METRIC_INSTRUCTIONS,
    METRIC_CACHE_MISSES,
    METRIC_BRANCH_MISSES,
    METRIC_BUILTIN_COUNT,
    /* A configured event keeps its index for the daemon's life, since history refers to it. */
    METRIC_MAX = 32,
};

/* Amounts of one cgroup. As an array, it is the fixed columns of that cgroup's row. */
#define TALLY_COLUMNS (3 * (size_t)METRIC_MAX)
union tally {
    struct {
        uint64_t values[METRIC_MAX]; /* as counted, not scaled */
        /* For an event that had to share a counter: how long it was wanted, and how long it had
         * none. Both stay 0 for one that always has its own. */
        uint64_t enabled_ns[METRIC_MAX];
        uint64_t missed_ns[METRIC_MAX];
    };
    uint64_t columns[TALLY_COLUMNS];
};

/* The open-ended column families. */
enum {
    FAMILY_PROCESS = 1, /* samples, by process serial */
};

struct amount {
    bool known;
    uint64_t value;  /* nanoseconds or events, scaled to the whole time */
    double coverage; /* the share of that time in which it was really counted */
};

void tally_add(union tally *sum, const union tally *term);
struct amount tally_amount(const union tally *tally, unsigned metric);

struct metric {
    char *name;        /* in JSON: "cpu_seconds", or a configured event as it was typed */
    const char *alias; /* its short name, or NULL */
    const char *help;
    bool is_time;
    bool listed;       /* false for an event that a reload has dropped */
    char *unavailable; /* why it is not counted, or NULL */
    uint64_t since_ns; /* when counting last began */
};

struct metric_table {
    struct metric metrics[METRIC_MAX];
    unsigned count;
};

int metric_table_init(struct metric_table *table);
void metric_table_deinit(struct metric_table *table);

/* The index for a configured event, new if need be. -ENOSPC when the table is full, or -ENOMEM. */
int metric_table_add_event(struct metric_table *table, const char *name);

/* The index of a listed metric, by its name or alias as people type them, or -EINVAL. */
int metric_table_find(const struct metric_table *table, const char *name, struct error *error);

/* Lists the metric, as counted (NULL) or with the reason why not. */
void metric_set_state(struct metric *metric, const char *unavailable, uint64_t now_ns);
