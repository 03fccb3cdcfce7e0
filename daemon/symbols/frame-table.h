/* The frames that the worker has defined, by number. Each is sent, checked and escaped once, and
 * answers then refer to it by its number. The worker chooses which entry a new frame replaces. */
#pragma once

#include "daemon/symbols/protocol.h"

struct frame_table_entry {
    uint64_t serial; /* never 0, and never reused */
    uint64_t offset;
    const char *build_id;
    const char *file; /* escaped, or NULL */
    uint32_t line;
    char function[]; /* escaped */
};

/* Zero it and set the first three to start. Tables with one step and different starts below it
 * share no serial. */
struct frame_table {
    uint64_t last_serial;
    uint64_t serial_step;
    size_t size; /* the entries past it are never touched */
    struct frame_table_entry *entries[FRAME_TABLE_ENTRIES_MAX];
};

void frame_table_clear(struct frame_table *table);

/* Takes the definitions of one answer. Returns 0, -EBADMSG or -ENOMEM. */
int frame_table_define(struct frame_table *table, const char *definitions, size_t size);
