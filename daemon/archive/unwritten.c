#include "daemon/archive/unwritten.h"

#include <errno.h>

#include "common/array.h"
#include "common/clock.h"

#define TURN_NS (2 * NS_PER_MS)
#define PIECE_BYTES ((size_t)128 << 10)
/* Each cell of a profile brings a whole stack along. */
#define PROFILE_PIECE_BYTES ((size_t)32 << 10)

static int compare_starts(const void *a, const void *b) {
    return COMPARE((*(const struct interval *const *)a)->from_ns,
                   (*(const struct interval *const *)b)->from_ns);
}

static const struct interval *with_gap(const struct interval *interval,
                                       const struct interval *gap) {
    struct interval *sum = interval_sum(interval, gap);

    if (sum)
        sum->to_ns = interval->to_ns;
    return sum;
}

/* In memory a gap may lie inside a coarse interval. In a block nothing overlaps. */
void unwritten_add(struct unwritten *unwritten, const struct history *history, struct span wanted,
                   uint64_t step_max_ns) {
    struct interval_set *set = &unwritten->set;
    const size_t first = set->count;
    size_t kept = first;

    if (wanted.from_ns < wanted.to_ns)
        interval_set_add(set, history, wanted, step_max_ns);
    if (set->count > first)
        array_sort(set->intervals + first, set->count - first, sizeof(struct interval *),
                   compare_starts);
    for (size_t i = first; i < set->count; i++) {
        const struct interval *interval = set->intervals[i];
        if (kept == 0 || set->intervals[kept - 1]->to_ns <= interval->from_ns) {
            set->intervals[kept++] = interval;
            continue;
        }
        const struct interval *sum =
            kept > first ? with_gap(set->intervals[kept - 1], interval) : NULL;
        set->out_of_memory |= kept > first && !sum;
        if (sum) {
            interval_release(set->intervals[kept - 1]);
            set->intervals[kept - 1] = sum;
        }
        interval_release(interval);
    }
    set->count = kept;
}

static void trim(struct unwritten *unwritten, uint64_t from_ns, bool ending) {
    struct interval_set *set = &unwritten->set;

    while (unwritten->next < set->count && set->intervals[unwritten->next]->from_ns < from_ns)
        unwritten->next++;
    if (ending || unwritten->next == set->count)
        return;
    const struct interval *last = set->intervals[set->count - 1];
    if (last->to_ns / NS_PER_SECOND == span_index(interval_span(last), NS_PER_SECOND))
        interval_release(set->intervals[--set->count]);
}

/* Of the next intervals. */
static size_t count_piece(const struct unwritten *unwritten, enum block_kind kind) {
    const struct interval_set *set = &unwritten->set;

    return block_fitting_count(set->intervals + unwritten->next, set->count - unwritten->next,
                               kind == BLOCK_COUNTS ? PIECE_BYTES : PROFILE_PIECE_BYTES);
}

bool unwritten_add_piece(struct unwritten *unwritten, uint64_t from_ns, bool ending,
                         const struct store *store, enum block_kind kind) {
    struct interval_set *set = &unwritten->set;

    unwritten_add(unwritten, block_history(store, kind), (struct span){from_ns, UINT64_MAX},
                  NS_PER_SECOND);
    trim(unwritten, from_ns, ending);
    if (unwritten->next == set->count)
        return false;

    const size_t end = unwritten->next + count_piece(unwritten, kind);
    const bool has_more = end < set->count;
    while (set->count > end)
        interval_release(set->intervals[--set->count]);
    return has_more;
}

static struct packer *start_block(struct unwritten *unwritten, const struct store *store,
                                  enum block_kind kind) {
    const struct interval *const *intervals = unwritten->set.intervals + unwritten->next;
    const uint64_t period = span_index(interval_span(intervals[0]), levels[0].period_ns);
    const size_t fitting = count_piece(unwritten, kind);
    const size_t count = ARRAY_FIRST_WHERE(
        i, fitting, span_index(interval_span(intervals[i]), levels[0].period_ns) != period);

    unwritten->next += count;
    return packer_new(store, kind, intervals, count);
}

int unwritten_pack(struct unwritten *unwritten, const struct store *store, enum block_kind kind,
                   struct block_list *blocks) {
    const uint64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + TURN_NS;

    if (unwritten->set.out_of_memory)
        return -ENOMEM;
    while (unwritten->packer || unwritten->next < unwritten->set.count) {
        if (!unwritten->packer && !(unwritten->packer = start_block(unwritten, store, kind)))
            return -ENOMEM;

        const int r = packer_step(unwritten->packer, blocks);
        if (r <= 0)
            packer_free(MOVE(unwritten->packer));
        if (r == -E2BIG)
            unwritten->skipped_ns = unwritten->set.intervals[unwritten->next - 1]->to_ns;
        else if (r < 0)
            return r;
        if (clock_now_ns(CLOCK_MONOTONIC) >= deadline_ns)
            return 1;
    }
    return 0;
}

void unwritten_deinit(struct unwritten *unwritten) {
    packer_free(MOVE(unwritten->packer));
    interval_set_deinit(&unwritten->set);
    *unwritten = (struct unwritten){0};
}
