#include "daemon/store/summary.h"

#include <errno.h>

#include "common/array.h"

#define RECENT_PROCESSES 8

struct member {
    uint64_t serial;
    bool listed;
    union tally *tally;
    size_t recent[RECENT_PROCESSES]; /* by serial: where in the list its cell may be */
};

struct summing {
    struct summary *summary;
    struct member *members; /* the whole subtree, by rising serial */
    size_t count;
    bool out_of_memory;
};

static int compare_members(const void *a, const void *b) {
    return COMPARE(((const struct member *)a)->serial, ((const struct member *)b)->serial);
}

/* The same few processes come in frame after frame, and sorting them all would take most of the
 * time. */
static int add_samples(struct cell_list *list, struct member *member, uint64_t serial,
                       uint64_t samples) {
    size_t *index = &member->recent[serial % RECENT_PROCESSES];

    if (*index < list->count && list->cells[*index].row == member->serial &&
        list->cells[*index].column == serial) {
        list->cells[*index].value += samples;
        return 0;
    }
    const int r = cell_list_add(list, member->serial, serial, samples);
    *index = list->count - 1;
    return r;
}

static void sum_row(struct summing *summing, struct member *member, struct frame_reader *reader) {
    struct summary *summary = summing->summary;
    const struct cell *cell = &reader->cell;

    if (member->listed && !member->tally) {
        member->tally = calloc(1, sizeof(*member->tally));
        summing->out_of_memory |= !member->tally;
    }
    while (frame_next_cell(reader) && COLUMN_FAMILY(cell->column) <= FAMILY_PROCESS) {
        if (COLUMN_FAMILY(cell->column) == FAMILY_PROCESS) {
            summary->samples += cell->value;
            summing->out_of_memory |= add_samples(&summary->processes, member,
                                                  COLUMN_MEMBER(cell->column), cell->value) < 0;
        } else if (member->tally) {
            member->tally->columns[cell->column] += cell->value;
        }
    }
}

static void sum_frame(const struct frame *frame, void *context) {
    struct summing *summing = context;
    struct frame_reader reader = frame_read(frame);

    for (size_t i = 0; i < summing->count && frame_next_row(&reader);) {
        while (i < summing->count && summing->members[i].serial < reader.cell.row)
            i++;
        if (i < summing->count && summing->members[i].serial == reader.cell.row)
            sum_row(summing, &summing->members[i], &reader);
    }
}

static int list_members(struct summing *summing, const struct cgroup *top, unsigned depth) {
    size_t capacity = 0;

    for (const struct cgroup *cgroup = top; cgroup; cgroup = cgroup_next(cgroup, top)) {
        if (ARRAY_RESERVE(summing->members, capacity, summing->count + 1) < 0)
            return -ENOMEM;
        summing->members[summing->count++] = (struct member){
            .serial = cgroup->serial,
            .listed = cgroup->depth - top->depth <= depth,
        };
    }
    array_sort(summing->members, summing->count, sizeof(struct member), compare_members);
    return 0;
}

static bool existed_in(const struct cgroup *cgroup, uint64_t from_ns, uint64_t to_ns) {
    return cgroup->created_ns <= to_ns && (cgroup->removed_ns == 0 || cgroup->removed_ns > from_ns);
}

int summary_init(struct summary *summary, const struct store *store, const struct cgroup *top,
                 unsigned depth, struct span wanted) {
    struct summing summing = {.summary = summary};

    *summary = (struct summary){0};
    const int r = list_members(&summing, top, depth);
    CLEANUP(freep) struct member *members = summing.members;
    if (r < 0 || summing.count == 0)
        return r;
    summary->rows = calloc(summing.count, sizeof(*summary->rows));
    if (!summary->rows)
        return -ENOMEM;

    summary->extent =
        history_visit(store->history, wanted, HISTORY_INCLUDE_GAPS, sum_frame, &summing);
    for (size_t i = 0; i < summing.count; i++) {
        const struct member *member = &members[i];
        if (i == 0 || member->tally ||
            (member->listed && existed_in(tree_find_serial(&store->tree, member->serial),
                                          summary->extent.span.from_ns, wanted.to_ns)))
            summary->rows[summary->row_count++] =
                (struct summary_row){member->serial, member->tally};
    }
    cell_list_combine(&summary->processes);
    cell_list_sort_largest_first(&summary->processes);
    return summing.out_of_memory ? -ENOMEM : 0;
}

void summary_deinit(struct summary *summary) {
    for (size_t i = 0; i < summary->row_count; i++)
        free(summary->rows[i].tally);
    free(summary->rows);
    cell_list_deinit(&summary->processes);
    *summary = (struct summary){0};
}

static int compare_rows(const void *a, const void *b) {
    return COMPARE(((const struct summary_row *)a)->serial,
                   ((const struct summary_row *)b)->serial);
}

const struct summary_row *summary_find(const struct summary *summary, uint64_t serial) {
    return bsearch(&(struct summary_row){.serial = serial}, summary->rows, summary->row_count,
                   sizeof(struct summary_row), compare_rows);
}

struct one_row {
    uint64_t serial;
    struct usage_sum *sum;
};

static void sum_one_row(const struct frame *frame, void *context) {
    const struct one_row *wanted = context;
    struct frame_reader reader = frame_read(frame);
    const struct cell *cell = &reader.cell;

    while (frame_next_row(&reader) && cell->row < wanted->serial)
        continue;
    while (cell->row == wanted->serial && frame_next_cell(&reader)) {
        if (COLUMN_FAMILY(cell->column) == 0)
            wanted->sum->tally.columns[cell->column] += cell->value;
        else if (COLUMN_FAMILY(cell->column) == FAMILY_PRESSURE)
            wanted->sum->pressure[COLUMN_MEMBER(cell->column) - 1] += cell->value;
    }
}

void usage_sum_init(struct usage_sum *sum, const struct store *store, const struct cgroup *cgroup,
                    struct span wanted, enum history_gaps gaps) {
    struct one_row row = {cgroup->serial, sum};

    *sum = (struct usage_sum){0};
    sum->extent = history_visit(store->history, wanted, gaps, sum_one_row, &row);
}

const char *pressure_unknown_reason(const struct store *store, const struct usage_sum *sum) {
    const uint64_t readings = sum->pressure[PRESSURE_READINGS];
    const struct span span = sum->extent.span;

    if (store->pressure_unavailable)
        return store->pressure_unavailable;
    if (readings == 0)
        return "it was not read in this span";
    return sum->pressure[PRESSURE_LATE] / readings > (span.to_ns - span.from_ns) / 4
               ? "with so many busy cgroups it is read too seldom for this span; take a longer one"
               : NULL;
}

const char *metric_unknown_reason(const struct metric *metric, uint64_t from_ns) {
    if (metric->unavailable)
        return metric->unavailable;
    return from_ns < metric->since_ns
               ? "its counting began with a reload inside this span; ask for a later one"
               : NULL;
}

const char *cgroup_unknown_reason(const struct cgroup *cgroup, uint64_t from_ns) {
    if (cgroup->uncounted)
        return cgroup->uncounted;
    return from_ns < cgroup->counted_since_ns
               ? "this cgroup was not yet counted when the span began; ask for a later one"
               : NULL;
}

struct amount store_amount(const struct store *store, const struct cgroup *cgroup,
                           const union tally *tally, unsigned metric, uint64_t from_ns) {
    static const union tally nothing;

    if (metric_unknown_reason(&store->metrics.metrics[metric], from_ns) ||
        cgroup_unknown_reason(cgroup, from_ns))
        return (struct amount){0};
    return tally_amount(tally ? tally : &nothing, metric);
}
