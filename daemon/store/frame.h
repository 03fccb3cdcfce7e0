/* A frame holds the amounts of one stretch of time as a sparse table: a row for each cgroup that
 * did anything, a cell for each amount that is not zero. Rows and cells are sorted, delta-coded and
 * packed as varints, so an idle cgroup takes no space and two frames add up in one pass.
 *
 * The top half of a column is its family. Family 0 has fixed meanings (metric.h). Every other is
 * open-ended, with a member for each process, neighbour or stack, and member 0 for "all others". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FAMILY_SHIFT 48
#define COLUMN(family, member) ((uint64_t)(family) << FAMILY_SHIFT | (member))
#define COLUMN_FAMILY(column) ((column) >> FAMILY_SHIFT)
#define COLUMN_MEMBER(column) ((column) & ((UINT64_C(1) << FAMILY_SHIFT) - 1))

/* One allocation. Release it with frame_release(), or with free() if nobody else has seen it. */
struct frame {
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t covered_ns; /* less than to - from if there are gaps inside */
    size_t size;
    size_t holders; /* beside its maker */
    uint8_t bytes[];
};

struct cell {
    uint64_t row;
    uint64_t column;
    uint64_t value;
};

/* Cells in any order. Zero it to start. */
struct cell_list {
    struct cell *cells;
    size_t count;
    size_t capacity;
};

/* Stays within twice the number of distinct cells. Returns 0 or -ENOMEM. */
int cell_list_add(struct cell_list *list, uint64_t row, uint64_t column, uint64_t value);
/* Sorts by row and column, and adds up the cells that share both. */
void cell_list_combine(struct cell_list *list);
void cell_list_sort_largest_first(struct cell_list *list);
void cell_list_deinit(struct cell_list *list);

/* All return NULL without memory. */
struct frame *frame_new(struct cell_list *cells, uint64_t from_ns, uint64_t to_ns);
struct frame *frame_copy(const struct frame *frame);
struct frame *frame_sum(const struct frame *earlier, const struct frame *later);
/* Keeps the largest `members_max` cells of each open-ended family in each row, and adds the rest to
 * member 0. */
struct frame *frame_prune(const struct frame *frame, size_t members_max);

/* Keeps a frame alive until one more frame_release(). */
const struct frame *frame_hold(const struct frame *frame);
void frame_release(const struct frame *frame);

/* Walks a frame: rows in rising order, and within the current row as many cells as are wanted. */
struct frame_reader {
    struct cell cell;
    const uint8_t *next;
    const uint8_t *row_end;
    const uint8_t *end;
};

static inline struct frame_reader frame_read(const struct frame *frame) {
    return (struct frame_reader){
        .next = frame->bytes,
        .row_end = frame->bytes,
        .end = frame->bytes + frame->size,
    };
}

static inline uint64_t frame_take_varint(struct frame_reader *reader) {
    uint64_t value = 0;

    for (unsigned shift = 0;; shift += 7) {
        const uint8_t byte = *reader->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
}

static inline bool frame_next_row(struct frame_reader *reader) {
    reader->next = reader->row_end;
    if (reader->next == reader->end)
        return false;
    reader->cell.row += frame_take_varint(reader);
    reader->cell.column = 0;
    const uint64_t length = frame_take_varint(reader);
    reader->row_end = reader->next + length;
    return true;
}

static inline bool frame_next_cell(struct frame_reader *reader) {
    if (reader->next == reader->row_end)
        return false;
    reader->cell.column += frame_take_varint(reader);
    reader->cell.value = frame_take_varint(reader);
    return true;
}
