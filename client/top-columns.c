#include "client/top-columns.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "common/array.h"
#include "common/parse.h"

/* An event that somebody configured outlasts every other optional column. */
#define EVENT_DROP_RANK 1

static const struct built_in {
    struct top_column column;
    const char *sort_alias;
    bool needs_hardware; /* left out, rather than all "-", where no row has it */
} built_ins[] = {
    {{"CPU%", "cpu_seconds", NULL, figure_percent, 0}, "cpu", false},
    {{"WAIT%", "wait_seconds", NULL, figure_percent, 0}, "wait", false},
    {{"SWITCH/s", "context_switches", NULL, figure_scaled, 2}, "switches", false},
    {{"MIGR/s", "cpu_migrations", NULL, figure_scaled, 4}, "migrations", false},
    {{"FAULT/s", "page_faults", NULL, figure_scaled, 2}, "faults", false},
    {{"MAJFLT/s", "major_faults", NULL, figure_scaled, 3}, NULL, false},
    {{"IPC", "instructions", "cycles", figure_ratio, 2}, NULL, true},
    {{"CYCLE/s", "cycles", NULL, figure_scaled, 6}, NULL, true},
    {{"INSTR/s", "instructions", NULL, figure_scaled, 6}, NULL, true},
    {{"CMISS/s", "cache_misses", NULL, figure_scaled, 5}, NULL, true},
    {{"BMISS/s", "branch_misses", NULL, figure_scaled, 5}, NULL, true},
};

double top_column_value(const struct top_column *column, const json_object *row, double seconds) {
    const json_object *metrics = json_get(row, "metrics");
    const double divisor = column->divisor ? json_get_number(metrics, column->divisor) : seconds;

    return divisor > 0 ? json_get_number(metrics, column->metric) / divisor : NAN;
}

double top_column_coverage(const struct top_column *column, const json_object *row) {
    const json_object *coverage = json_get(row, "coverage");

    return fmin(json_get_number(coverage, column->metric),
                column->divisor ? json_get_number(coverage, column->divisor) : NAN);
}

static bool some_row_has(const json_object *rows, const struct top_column *column) {
    for (size_t i = 0; i < json_length(rows); i++)
        if (!isnan(top_column_value(column, json_object_array_get_idx(rows, i), 1)))
            return true;
    return false;
}

static bool is_built_in(const char *metric) {
    for (size_t i = 0; i < ARRAY_SIZE(built_ins); i++)
        if (strcmp(metric, built_ins[i].column.metric) == 0)
            return true;
    return false;
}

/* The metrics of the first row that has any: every counted row has the same names. */
static json_object *sample_metrics(const json_object *rows) {
    for (size_t i = 0; i < json_length(rows); i++) {
        json_object *metrics = json_get(json_object_array_get_idx(rows, i), "metrics");
        if (json_object_is_type(metrics, json_type_object))
            return metrics;
    }
    return NULL;
}

static struct top_column keep_if_sorted(struct top_column column, const char *alias,
                                        const char *sort) {
    if (sort && !column.divisor &&
        (words_equal(sort, column.metric) || (alias && words_equal(sort, alias))))
        column.drop_rank = 0;
    return column;
}

int top_columns_choose(const json_object *reply, const char *sort, struct top_column **ret,
                       size_t *ret_count) {
    const json_object *rows = json_get(reply, "cgroups");
    json_object *metrics = sample_metrics(rows);
    const size_t metric_count = metrics ? (size_t)json_object_object_length(metrics) : 0;
    struct top_column *columns = calloc(ARRAY_SIZE(built_ins) + metric_count, sizeof(*columns));
    size_t count = 0;

    if (!columns)
        return -ENOMEM;
    for (size_t i = 0; i < ARRAY_SIZE(built_ins); i++) {
        const struct built_in *built_in = &built_ins[i];
        if (!built_in->needs_hardware || some_row_has(rows, &built_in->column))
            columns[count++] = keep_if_sorted(built_in->column, built_in->sort_alias, sort);
    }
    if (metrics) {
        json_object_object_foreach(metrics, name, value) {
            if (is_built_in(name))
                continue;
            struct top_column column = {
                .metric = name, .format = figure_scaled, .drop_rank = EVENT_DROP_RANK};
            snprintf(column.title, sizeof(column.title), "%.60s/s", name);
            columns[count++] = keep_if_sorted(column, NULL, sort);
        }
    }
    *ret = columns;
    *ret_count = count;
    return 0;
}
