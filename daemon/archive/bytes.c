#include "daemon/archive/bytes.h"

#include <string.h>

#include "common/array.h"
#include "common/cleanup.h"
#include "common/text.h"

void bytes_deinit(struct bytes *bytes) {
    free(bytes->data);
    *bytes = (struct bytes){0};
}

bool bytes_reserve(struct bytes *bytes, size_t size) {
    bytes->out_of_memory |= ARRAY_RESERVE(bytes->data, bytes->capacity, bytes->size + size) < 0;
    return !bytes->out_of_memory;
}

static void put(struct bytes *bytes, const void *data, size_t size) {
    if (size == 0 || !bytes_reserve(bytes, size))
        return;
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
}

void bytes_put_all(struct bytes *bytes, const struct bytes *more) {
    bytes->out_of_memory |= more->out_of_memory;
    put(bytes, more->data, more->size);
}

void bytes_put_part(struct bytes *bytes, const struct bytes *part) {
    bytes_put_number(bytes, part->size);
    bytes_put_all(bytes, part);
}

void bytes_put_raw_text(struct bytes *bytes, const char *text) {
    put(bytes, text, strlen(text) + 1);
}

/* The store may have cut a long name in the middle of a character. */
void bytes_put_text(struct bytes *bytes, const char *text) {
    if (text)
        put(bytes, text, text_printable_length(text));
    put(bytes, "", 1);
}

struct cursor cursor_take(struct cursor *cursor, uint64_t size) {
    if (size > (size_t)(cursor->end - cursor->next))
        size = cursor_fail(cursor);
    const struct cursor taken = {cursor->next, cursor->next + size, cursor->failed};
    cursor->next = taken.end;
    return taken;
}

struct cursor cursor_part(struct cursor *cursor) {
    return cursor_take(cursor, cursor_number(cursor));
}

const char *cursor_raw_text(struct cursor *cursor, size_t size_max) {
    const size_t left = (size_t)(cursor->end - cursor->next);
    const char *text = (const char *)cursor->next;
    const uint8_t *end = left > 0 ? memchr(text, '\0', left < size_max ? left : size_max) : NULL;

    if (!end) {
        cursor_fail(cursor);
        return "";
    }
    cursor->next = end + 1;
    return text;
}

const char *cursor_text(struct cursor *cursor, size_t size_max) {
    const char *text = cursor_raw_text(cursor, size_max);

    if (!text[text_printable_length(text)])
        return text;
    cursor_fail(cursor);
    return "";
}

const char *cursor_optional_text(struct cursor *cursor, size_t size_max) {
    const char *text = cursor_text(cursor, size_max);
    return *text ? text : NULL;
}
