#include "daemon/store/metric.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/parse.h"

static const struct builtin {
    const char *name;
    const char *alias;
    const char *help;
    bool is_time;
} builtins[FIGURE_MAX] = {
    [METRIC_CPU] = {"cpu_seconds", "cpu", "Time on a CPU.", true},
    [METRIC_WAIT] = {"wait_seconds", "wait", "Time that tasks were runnable and not running.",
                     true},
    [METRIC_SWITCHES] = {"context_switches", "switches", "Times that a task left a CPU.", false},
    [METRIC_MIGRATIONS] = {"cpu_migrations", "migrations", "Moves of a task to another CPU.",
                           false},
    [METRIC_FAULTS] = {"page_faults", "faults", "Minor and major page faults.", false},
    [METRIC_MAJOR_FAULTS] = {"major_faults", NULL, "Page faults that waited for I/O.", false},
    [METRIC_THROTTLED] = {"throttled_seconds", "throttled", "Time held back by a CPU limit.", true},
    [METRIC_WAIT_P50] = {"wait_p50_seconds", "p50", "The median wait in the last minute.", true},
    [METRIC_WAIT_P99] = {"wait_p99_seconds", "p99",
                         "The 99th percentile of waits in the last minute.", true},
    [METRIC_CYCLES] = {"cycles", NULL, "CPU cycles.", false},
    [METRIC_INSTRUCTIONS] = {"instructions", NULL, "Instructions retired.", false},
    [METRIC_CACHE_MISSES] = {"cache_misses", NULL, "Last-level cache misses.", false},
    [METRIC_BRANCH_MISSES] = {"branch_misses", NULL, "Mispredicted branches.", false},
};

/* Stands in for a reason that there was no memory to copy. */
static char unknown_reason[] = "it could not be counted";

void tally_add(union tally *sum, const union tally *term) {
    for (size_t i = 0; i < TALLY_COLUMNS; i++)
        sum->columns[i] += term->columns[i];
}

/* Takes the waits in a bucket to be spread evenly over it. */
static struct amount wait_percentile(const union tally *tally, double share) {
    double rank = 0;

    for (unsigned bucket = 0; bucket < WAIT_BUCKETS; bucket++)
        rank += share * (double)tally->waits[bucket];
    for (unsigned bucket = 0; bucket < WAIT_BUCKETS && rank > 0; bucket++) {
        const double count = (double)tally->waits[bucket];
        if (rank <= count) {
            const uint64_t start_ns = wait_bucket_start_ns(bucket);
            const double width_ns = (double)(wait_bucket_start_ns(bucket + 1) - start_ns);
            return (struct amount){true, start_ns + (uint64_t)(width_ns * rank / count), 1};
        }
        rank -= count;
    }
    return (struct amount){.coverage = 1};
}

struct amount tally_amount(const union tally *tally, unsigned metric) {
    if (metric >= METRIC_MAX)
        return wait_percentile(tally, metric == METRIC_WAIT_P50 ? 0.5 : 0.99);

    const uint64_t enabled_ns = tally->enabled_ns[metric];
    const uint64_t missed_ns = tally->missed_ns[metric];

    if (missed_ns == 0)
        return (struct amount){.known = true, .value = tally->values[metric], .coverage = 1};
    if (missed_ns >= enabled_ns)
        return (struct amount){0};

    const uint64_t running_ns = enabled_ns - missed_ns;
    const unsigned __int128 scaled =
        (unsigned __int128)tally->values[metric] * enabled_ns / running_ns;
    return (struct amount){
        .known = true,
        .value = scaled > UINT64_MAX ? UINT64_MAX : (uint64_t)scaled,
        .coverage = (double)running_ns / (double)enabled_ns,
    };
}

int metric_table_init(struct metric_table *table) {
    *table = (struct metric_table){.count = METRIC_BUILTIN_COUNT};
    for (unsigned i = 0; i < FIGURE_MAX; i++) {
        if (!builtins[i].name)
            continue;
        table->metrics[i] = (struct metric){
            .name = strdup(builtins[i].name),
            .alias = builtins[i].alias,
            .help = builtins[i].help,
            .is_time = builtins[i].is_time,
        };
        if (!table->metrics[i].name)
            return -ENOMEM;
    }
    return 0;
}

static void clear_reason(struct metric *metric) {
    if (metric->unavailable != unknown_reason)
        free(metric->unavailable);
    metric->unavailable = NULL;
}

void metric_table_deinit(struct metric_table *table) {
    for (unsigned i = 0; i < FIGURE_MAX; i++) {
        free(table->metrics[i].name);
        clear_reason(&table->metrics[i]);
    }
}

int metric_table_add_event(struct metric_table *table, const char *name) {
    for (unsigned i = 0; i < table->count; i++)
        if (strcmp(table->metrics[i].name, name) == 0)
            return (int)i;
    if (table->count == METRIC_MAX)
        return -ENOSPC;

    table->metrics[table->count] = (struct metric){.name = strdup(name)};
    return table->metrics[table->count].name ? (int)table->count++ : -ENOMEM;
}

int metric_table_find(const struct metric_table *table, const char *name, struct error *error) {
    const char *names[FIGURE_MAX];
    unsigned indices[FIGURE_MAX];
    size_t count = 0;

    for (unsigned i = 0; i < FIGURE_MAX; i++) {
        const struct metric *metric = &table->metrics[i];
        if (!metric->listed)
            continue;
        if (strcmp(name, metric->name) == 0 || (metric->alias && words_equal(name, metric->alias)))
            return (int)i;
        names[count] = metric->name;
        indices[count++] = i;
    }

    size_t chosen;
    const int r = parse_choice(name, names, count, &chosen, error);
    return r < 0 ? r : (int)indices[chosen];
}

void metric_set_state(struct metric *metric, const char *unavailable, uint64_t now_ns) {
    if (!metric->listed || metric->unavailable)
        metric->since_ns = now_ns;
    metric->listed = true;
    clear_reason(metric);
    if (unavailable) {
        char *copy = strdup(unavailable);
        metric->unavailable = copy ? copy : unknown_reason;
    }
}
