#include "daemon/archive/block.h"

#include <errno.h>

#include "common/array.h"
#include "daemon/archive/numbering.h"

#define STACKS_PER_STEP 128

enum packing_stage { NOTING_MEMBERS, NAMING_MEMBERS, NAMING_STACKS, PUTTING_ROWS, JOINING };

struct packer {
    const struct store *store;
    enum block_kind kind;
    const struct interval *const *intervals;
    size_t count;
    struct span span;

    enum packing_stage stage;
    size_t next; /* the interval or stack that the stage has come to */

    struct numbering members[MEMBER_KINDS];
    struct numbering mentioned; /* the cgroups in the cells, known or not */
    struct numbering frames;
    struct bytes frame_names, stack_names; /* these two end up in `names` */
    /* Shapes repeat from one interval to the next and values do not, so they compress best apart.
     */
    struct bytes table, names, shapes, values;
};

struct packer *packer_new(const struct store *store, enum block_kind kind,
                          const struct interval *const *intervals, size_t count) {
    struct packer *packer = malloc(sizeof(*packer));
    if (!packer)
        return NULL;

    *packer = (struct packer){
        .store = store,
        .kind = kind,
        .intervals = intervals,
        .count = count,
        .span = count > 0 ? (struct span){intervals[0]->from_ns, intervals[count - 1]->to_ns}
                          : (struct span){store->tick_from_ns, store->tick_from_ns},
    };
    bytes_put_number(&packer->table, count);
    return packer;
}

void packer_free(struct packer *packer) {
    if (!packer)
        return;
    for (size_t i = 0; i < MEMBER_KINDS; i++)
        numbering_deinit(&packer->members[i]);
    numbering_deinit(&packer->mentioned);
    numbering_deinit(&packer->frames);
    bytes_deinit(&packer->frame_names);
    bytes_deinit(&packer->stack_names);
    bytes_deinit(&packer->table);
    bytes_deinit(&packer->names);
    bytes_deinit(&packer->shapes);
    bytes_deinit(&packer->values);
    free(packer);
}

DEFINE_CLEANUP(struct packer *, packer_free)

static void note_cgroup(struct packer *packer, const struct cgroup *cgroup) {
    while (cgroup && numbering_add(&packer->members[MEMBER_CGROUP], cgroup->serial))
        cgroup = cgroup->parent;
}

static void note_members(struct packer *packer, const struct interval *interval) {
    struct interval_reader reader = interval_read(interval);
    const struct cell *cell = &reader.cell;

    while (interval_next_row(&reader)) {
        numbering_add(&packer->mentioned, cell->row);
        while (interval_next_cell(&reader)) {
            const enum member_kind kind = member_kind_of(packer->kind, cell->row, cell->column);
            if (kind != MEMBER_PLAIN)
                numbering_add(kind == MEMBER_CGROUP ? &packer->mentioned : &packer->members[kind],
                              COLUMN_MEMBER(cell->column));
        }
    }
}

static bool is_known(const struct packer *packer, enum member_kind kind, uint64_t serial) {
    struct detail detail;

    return kind == MEMBER_PROCESS ? intern_find(&packer->store->processes, serial, NULL) != NULL
                                  : detail_find(&packer->store->details, serial, &detail);
}

/* What the store has forgotten gets no number, and so counts among "all others". */
static void drop_forgotten(struct packer *packer, enum member_kind kind) {
    CLEANUP(numbering_deinit) struct numbering used = packer->members[kind];

    packer->members[kind] = (struct numbering){.out_of_memory = used.out_of_memory};
    for (size_t i = 0; i < used.count; i++)
        if (is_known(packer, kind, used.serials[i]))
            numbering_add(&packer->members[kind], used.serials[i]);
}

static void number_members(struct packer *packer) {
    const struct tree *tree = &packer->store->tree;
    const struct numbering *mentioned = &packer->mentioned;

    note_cgroup(packer, tree->root);
    for (const struct cgroup *cgroup = tree->by_serial; cgroup && packer->kind == BLOCK_COUNTS;
         cgroup = cgroup->hh.next)
        if (cgroup->created_ns <= packer->span.to_ns &&
            (cgroup->removed_ns == 0 || cgroup->removed_ns > packer->span.from_ns))
            note_cgroup(packer, cgroup);
    for (size_t i = 0; i < mentioned->count; i++)
        note_cgroup(packer, tree_find_serial(tree, mentioned->serials[i]));
    drop_forgotten(packer, MEMBER_PROCESS);
    drop_forgotten(packer, MEMBER_DETAIL);
    for (size_t i = 0; i < MEMBER_KINDS; i++)
        numbering_sort(&packer->members[i]);
}

static void put_sources(struct bytes *out, const struct store *store) {
    size_t listed = 0;

    bytes_put_number(out, store->sample_hz);
    bytes_put_text(out, store->sampler_unavailable.message);
    bytes_put_text(out, store->pressure_unavailable);
    bytes_put_text(out, store->blocked_unavailable);
    for (unsigned id = 0; id < METRIC_MAX; id++)
        listed += store->metrics.metrics[id].listed;
    bytes_put_number(out, listed);
    for (unsigned id = 0; id < METRIC_MAX; id++) {
        const struct metric *metric = &store->metrics.metrics[id];
        if (!metric->listed)
            continue;
        bytes_put_number(out, id);
        bytes_put_text(out, id >= METRIC_CONFIGURED_FIRST ? metric->name : NULL);
        bytes_put_text(out, metric->unavailable);
        bytes_put_number(out, metric->since_ns);
        bytes_put_number(out, metric->until_ns);
    }
}

static void put_container(struct bytes *out, const struct container *container) {
    if (!container) {
        bytes_put_number(out, CGROUP_PLAIN);
        return;
    }
    const struct container_facts *facts = &container->facts;
    const char *const texts[] = {runtime_name(facts->runtime),
                                 facts->id,
                                 facts->name,
                                 facts->pod,
                                 facts->namespace,
                                 facts->image};
    bytes_put_number(out, facts->is_pod ? CGROUP_POD : CGROUP_CONTAINER);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        bytes_put_text(out, texts[i]);
}

static void put_cgroups(struct packer *packer) {
    const struct numbering *cgroups = &packer->members[MEMBER_CGROUP];
    struct bytes *out = &packer->names;

    bytes_put_number(out, cgroups->count);
    for (size_t i = 0; i < cgroups->count; i++) {
        const struct cgroup *cgroup = tree_find_serial(&packer->store->tree, cgroups->serials[i]);
        const uint64_t memory = cgroup->totals ? cgroup->totals->values[METRIC_MEMORY] : 0;

        bytes_put_number(out, cgroup->parent ? numbering_find(cgroups, cgroup->parent->serial) : 0);
        bytes_put_text(out, cgroup->parent ? cgroup->name : NULL);
        if (packer->kind != BLOCK_COUNTS)
            continue;
        put_container(out, cgroup->container);
        bytes_put_number(out, cgroup->created_ns / NS_PER_MS);
        bytes_put_number(out, cgroup->removed_ns / NS_PER_MS);
        bytes_put_text(out, cgroup->uncounted);
        bytes_put_number(out, cgroup->counted_since_ns);
        bytes_put_number(out, memory);
        bytes_put_number(out, memory > 0 ? cgroup->totals->gauges_read_ns / NS_PER_MS : 0);
    }
}

static void put_processes(struct packer *packer) {
    const struct numbering *processes = &packer->members[MEMBER_PROCESS];

    bytes_put_number(&packer->names, processes->count);
    for (size_t i = 0; i < processes->count; i++) {
        struct process_name process = *(const struct process_name *)intern_find(
            &packer->store->processes, processes->serials[i], NULL);
        process.comm[COMM_SIZE - 1] = '\0';
        bytes_put_number(&packer->names, process.pid);
        bytes_put_raw_text(&packer->names, process.comm);
    }
}

static void put_details(struct packer *packer) {
    const struct numbering *details = &packer->members[MEMBER_DETAIL];
    struct detail detail;

    bytes_put_number(&packer->names, details->count);
    for (size_t i = 0; i < details->count; i++) {
        detail_find(&packer->store->details, details->serials[i], &detail);
        bytes_put_text(&packer->names, detail.cgroup);
        bytes_put_text(&packer->names, detail.comm);
        bytes_put_text(&packer->names, detail.resource);
        bytes_put_number(&packer->names, detail.number);
    }
}

/* Returns its number, and names it if it is new. */
static uint64_t number_frame(struct packer *packer, const struct profiles *profiles,
                             uint64_t stored) {
    struct bytes *out = &packer->frame_names;
    const uint64_t known = numbering_find(&packer->frames, stored);

    if (known > 0 || !numbering_add(&packer->frames, stored))
        return known;

    const struct stack_frame frame = profiles_frame(profiles, stored);
    bytes_put_text(out, frame.function);
    bytes_put_text(out, frame.object);
    bytes_put_text(out, frame.build_id);
    bytes_put_text(out, frame.file);
    bytes_put_number(out, frame.line);
    bytes_put_number(out, frame.offset);
    return packer->frames.count;
}

static void put_gap(struct bytes *out, struct stack_gap gap) {
    bytes_put_text(out, gap_descriptions[gap.reason].code);
    bytes_put_text(out, gap.object);
}

static void put_stack(struct packer *packer, uint64_t serial) {
    const struct profiles *profiles = block_profiles(packer->store, packer->kind);
    const struct stored_stack stack = profiles_stack(profiles, serial);
    struct bytes *out = &packer->stack_names;

    bytes_put_raw_text(out, stack.comm);
    bytes_put_number(out, (stack.cut_short ? STACK_FLAG_CUT_SHORT : 0U) |
                              (stack.used_perf_map ? STACK_FLAG_PERF_MAP : 0U));
    put_gap(out, profiles_gap(profiles, stack.missing_callers).gap);
    put_gap(out, profiles_gap(profiles, stack.missing_names).gap);
    bytes_put_number(out, stack.count);
    for (size_t i = 0; i < stack.count; i++)
        bytes_put_number(out, number_frame(packer, profiles, stack.frames[i]));
}

/* In one step, since the store may forget a member once it has been numbered. A stack that is
 * forgotten still has a name. */
static void name_members(struct packer *packer) {
    number_members(packer);
    put_cgroups(packer);
    if (packer->kind != BLOCK_COUNTS)
        return;
    put_processes(packer);
    put_details(packer);
    put_sources(&packer->names, packer->store);
}

/* A breakdown is given only where it changes, since its distance would take seven bytes. */
static void put_row(struct packer *packer, struct interval_reader *reader) {
    const struct cell *cell = &reader->cell;
    uint64_t breakdown = 0;
    uint64_t last = 0;

    while (interval_next_cell(reader)) {
        const enum member_kind kind = member_kind_of(packer->kind, cell->row, cell->column);
        const uint64_t member = kind == MEMBER_PLAIN ? COLUMN_MEMBER(cell->column)
                                                     : numbering_find(&packer->members[kind],
                                                                      COLUMN_MEMBER(cell->column));
        if (COLUMN_BREAKDOWN(cell->column) != breakdown || member < last) {
            breakdown = COLUMN_BREAKDOWN(cell->column);
            last = 0;
            bytes_put_number(&packer->shapes, SHAPE_BREAKDOWN);
            bytes_put_number(&packer->shapes, breakdown);
        }
        bytes_put_number(&packer->shapes, SHAPE_MEMBER + member - last);
        bytes_put_number(&packer->values, cell->value);
        last = member;
    }
    bytes_put_number(&packer->shapes, SHAPE_END_OF_ROW);
}

/* The stacks of a forgotten cgroup go to the root. Its counts are in its ancestors' already. */
static void put_rows(struct packer *packer, const struct interval *interval) {
    const uint64_t root = 1;
    uint64_t last = 0;

    for (struct interval_reader reader = interval_read(interval); interval_next_row(&reader);) {
        uint64_t row = numbering_find(&packer->members[MEMBER_CGROUP], reader.cell.row);
        if (row == 0 && reader.cell.row != ROW_HOST) {
            if (packer->kind == BLOCK_COUNTS)
                continue;
            row = root;
        }
        bytes_put_number(&packer->shapes, row - last); /* modulo 2^64 */
        put_row(packer, &reader);
        last = row;
    }
}

static void put_interval(struct packer *packer, size_t index) {
    const struct interval *interval = packer->intervals[index];
    const uint64_t end_ns = index > 0 ? packer->intervals[index - 1]->to_ns : packer->span.from_ns;
    const size_t shapes_size = packer->shapes.size;
    const size_t values_size = packer->values.size;

    put_rows(packer, interval);
    bytes_put_number(&packer->table, interval->from_ns - end_ns);
    bytes_put_number(&packer->table, interval->to_ns - interval->from_ns);
    bytes_put_number(&packer->table, interval->covered_ns);
    bytes_put_number(&packer->table, packer->shapes.size - shapes_size);
    bytes_put_number(&packer->table, packer->values.size - values_size);
}

static bool numbers_are_whole(const struct packer *packer) {
    for (size_t i = 0; i < MEMBER_KINDS; i++)
        if (packer->members[i].out_of_memory)
            return false;
    return !packer->mentioned.out_of_memory && !packer->frames.out_of_memory;
}

static int join_parts(struct packer *packer, struct block_list *list) {
    CLEANUP(bytes_deinit) struct bytes out = {0};

    if (packer->kind != BLOCK_COUNTS) {
        bytes_put_number(&packer->names, packer->frames.count);
        bytes_put_all(&packer->names, &packer->frame_names);
        bytes_put_number(&packer->names, packer->members[MEMBER_STACK].count);
        bytes_put_all(&packer->names, &packer->stack_names);
    }
    bytes_put_number(&out, packer->kind);
    bytes_put_number(&out, packer->span.from_ns);
    bytes_put_part(&out, &packer->table);
    bytes_put_part(&out, &packer->names);
    bytes_put_part(&out, &packer->shapes);
    bytes_put_part(&out, &packer->values);
    if (out.out_of_memory || !numbers_are_whole(packer) ||
        ARRAY_RESERVE(list->blocks, list->capacity, list->count + 1) < 0)
        return -ENOMEM;
    if (out.size > BLOCK_BYTES_MAX)
        return -E2BIG;
    list->blocks[list->count++] = (struct block){packer->kind, packer->span, out};
    out = (struct bytes){0};
    return 0;
}

/* Returns whether the stage has more to do. */
static bool continue_stage(struct packer *packer) {
    const struct numbering *stacks = &packer->members[MEMBER_STACK];

    if (packer->stage == NAMING_MEMBERS) {
        name_members(packer);
        return false;
    }
    if (packer->stage == NAMING_STACKS) {
        for (size_t i = 0; i < STACKS_PER_STEP && packer->next < stacks->count; i++)
            put_stack(packer, stacks->serials[packer->next++]);
        return packer->next < stacks->count;
    }
    if (packer->next == packer->count)
        return false;
    if (packer->stage == NOTING_MEMBERS)
        note_members(packer, packer->intervals[packer->next++]);
    else
        put_interval(packer, packer->next++);
    return true;
}

int packer_step(struct packer *packer, struct block_list *list) {
    if (packer->stage == JOINING)
        return join_parts(packer, list);
    if (!continue_stage(packer)) {
        packer->stage++;
        packer->next = 0;
    }
    return 1;
}

int block_list_add(struct block_list *list, const struct store *store, enum block_kind kind,
                   const struct interval *const *intervals, size_t count) {
    CLEANUP(packer_freep) struct packer *packer = packer_new(store, kind, intervals, count);
    int r = packer ? 1 : -ENOMEM;

    while (r > 0)
        r = packer_step(packer, list);
    return r;
}

void block_list_deinit(struct block_list *list) {
    for (size_t i = 0; i < list->count; i++)
        bytes_deinit(&list->blocks[i].bytes);
    free(list->blocks);
    *list = (struct block_list){0};
}

size_t block_fitting_count(const struct interval *const *intervals, size_t count,
                           size_t bytes_max) {
    size_t taken = 1;

    for (size_t bytes = intervals[0]->size; taken < count && taken < BLOCK_INTERVALS_MAX; taken++) {
        bytes += intervals[taken]->size;
        if (bytes > bytes_max)
            break;
    }
    return taken;
}
