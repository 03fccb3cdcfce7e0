/* The numbers and texts that blocks are made of: LEB128 varints, and bytes that end in a NUL. After
 * a failure every call is harmless, so a caller checks once, at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NUMBER_BYTES_MAX 10

/* Zero it to start. */
struct bytes {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool out_of_memory;
};

void bytes_deinit(struct bytes *bytes);
/* Makes room for `size` more. */
bool bytes_reserve(struct bytes *bytes, size_t size);

static inline void bytes_put_number(struct bytes *bytes, uint64_t value) {
    if (bytes->capacity - bytes->size < NUMBER_BYTES_MAX && !bytes_reserve(bytes, NUMBER_BYTES_MAX))
        return;
    uint8_t *out = bytes->data + bytes->size;
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    bytes->size = (size_t)(out - bytes->data);
}

void bytes_put_all(struct bytes *bytes, const struct bytes *more);
/* Its size, and then its bytes. */
void bytes_put_part(struct bytes *bytes, const struct bytes *part);
void bytes_put_raw_text(struct bytes *bytes, const char *text);
/* For escaped text. NULL is written as "". */
void bytes_put_text(struct bytes *bytes, const char *text);

/* Reads bytes that may be hostile. */
struct cursor {
    const uint8_t *next;
    const uint8_t *end;
    bool failed;
};

static inline uint64_t cursor_fail(struct cursor *cursor) {
    cursor->next = cursor->end;
    cursor->failed = true;
    return 0;
}

static inline uint64_t cursor_number(struct cursor *cursor) {
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && cursor->next < cursor->end; shift += 7) {
        const uint8_t byte = *cursor->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return cursor_fail(cursor);
}

static inline uint64_t cursor_number_up_to(struct cursor *cursor, uint64_t max) {
    const uint64_t value = cursor_number(cursor);
    return value <= max ? value : cursor_fail(cursor);
}

/* The number of items that follow, each of at least `item_bytes`. */
static inline size_t cursor_count(struct cursor *cursor, size_t item_bytes) {
    const uint64_t count = cursor_number(cursor);
    return count <= (size_t)(cursor->end - cursor->next) / item_bytes ? count : cursor_fail(cursor);
}

struct cursor cursor_take(struct cursor *cursor, uint64_t size);
struct cursor cursor_part(struct cursor *cursor);

/* These borrow from the bytes. A text that does not fit `size_max` with its NUL is a failure. */
const char *cursor_raw_text(struct cursor *cursor, size_t size_max);
/* So is one that is not safe to print. */
const char *cursor_text(struct cursor *cursor, size_t size_max);
/* The same, with NULL for "". */
const char *cursor_optional_text(struct cursor *cursor, size_t size_max);
