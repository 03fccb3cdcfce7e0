#include "daemon/store/tally.h"

#include <sys/param.h>

#include "daemon/store/columns.h"

void tally_add(union tally *restrict sum, const union tally *restrict term) {
    for (size_t i = 0; i < TALLY_COLUMNS; i++)
        sum->columns[i] += term->columns[i];
}

void tally_add_cell(union tally *sum, uint64_t column, uint64_t value) {
    const uint64_t member = COLUMN_MEMBER(column);

    if (column < TALLY_COLUMNS)
        sum->columns[column] += value;
    else if (COLUMN_BREAKDOWN(column) == BREAKDOWN_PEAK && member < METRIC_MAX)
        sum->values[member] = MAX(sum->values[member], value);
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

static struct amount scale(uint64_t value, uint64_t enabled_ns, uint64_t missed_ns) {
    if (missed_ns == 0)
        return (struct amount){.known = true, .value = value, .coverage = 1};
    if (missed_ns >= enabled_ns)
        return (struct amount){0};

    const uint64_t running_ns = enabled_ns - missed_ns;
    const unsigned __int128 scaled = (unsigned __int128)value * enabled_ns / running_ns;
    return (struct amount){
        .known = true,
        .value = scaled > UINT64_MAX ? UINT64_MAX : (uint64_t)scaled,
        .coverage = (double)running_ns / (double)enabled_ns,
    };
}

struct amount tally_amount(const union tally *tally, unsigned metric) {
    if (metric >= METRIC_EVENTS_FIRST)
        return scale(tally->values[metric], tally->enabled_ns[metric - METRIC_EVENTS_FIRST],
                     tally->missed_ns[metric - METRIC_EVENTS_FIRST]);
    if (metric >= METRIC_SWITCHES && metric <= METRIC_MAJOR_FAULTS)
        return scale(tally->values[metric], tally->values[METRIC_CPU], tally->unseen_cpu_ns);

    const struct metric_definition *definition = &metric_definitions[metric];
    const uint64_t value = tally->values[metric];
    if (definition->kind == KIND_PERCENTILE)
        return wait_percentile(tally, definition->quantile);
    return (struct amount){definition->kind == KIND_COUNTER || value > 0, value, 1};
}
