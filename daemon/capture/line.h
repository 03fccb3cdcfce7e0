/* Writes lines of values as JSON, text or CSV, so that whoever describes a record does it once.
 * It stands in for json-c on the path of every sample, where building a tree would cost more than
 * all the rest.
 *
 * Keys are plain words, and text is already escaped (common/text.h). Without memory the lines are
 * spoiled, which lines_flush() reports. */
#pragma once

#include <event2/buffer.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LINE_DEPTH_MAX 4

enum line_format {
    FORMAT_JSON,
    FORMAT_TEXT,
    FORMAT_CSV,
};

enum line_shape {
    SHAPE_ROW,     /* the line itself */
    SHAPE_LIST,    /* a JSON array; otherwise a,b */
    SHAPE_PAIRS,   /* a JSON object; otherwise a=1,b=2 */
    SHAPE_TUPLE,   /* a JSON object; otherwise 1/2 */
    SHAPE_COLUMNS, /* as PAIRS, but in CSV a cell for each */
    SHAPE_DETAIL,  /* in JSON, more members of the line; otherwise a=1 b=2 */
};

/* Set `format` and zero the rest. */
struct lines {
    enum line_format format;
    char *text;
    size_t length;
    size_t capacity;
    bool spoiled;
    unsigned depth;
    struct line_level {
        enum line_shape shape;
        size_t start;
        bool filled;
    } levels[LINE_DEPTH_MAX];
};

void lines_deinit(struct lines *lines);

/* Moves the lines to `out`. Returns 0 or -ENOMEM. */
int lines_flush(struct lines *lines, struct evbuffer *out);

void line_begin(struct lines *lines);
void line_end(struct lines *lines);

/* The key of an item in a list is NULL. */
void line_open(struct lines *lines, const char *key, enum line_shape shape);
void line_close(struct lines *lines);

void line_null(struct lines *lines, const char *key);
void line_bool(struct lines *lines, const char *key, bool value);
/* A pid or tid, which the kernel gives as -1 once the task has been reaped. */
void line_id(struct lines *lines, const char *key, uint32_t id);
void line_uint(struct lines *lines, const char *key, uint64_t value);
void line_hex(struct lines *lines, const char *key, uint64_t value);
void line_seconds(struct lines *lines, const char *key, uint64_t ns);
void line_bytes(struct lines *lines, const char *key, const void *bytes, size_t size);
/* NULL is written as unknown. */
void line_text(struct lines *lines, const char *key, const char *text);
