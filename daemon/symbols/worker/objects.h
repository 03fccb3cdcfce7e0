/* The worker's cache of mapped files, and of what it has looked up in them.
 *
 * A file stays open only while it is in use, since it pins its mount and its blocks. What was
 * looked up stays longer, so a program that runs now and then is seldom parsed again. */
#pragma once

#include "daemon/symbols/protocol.h"
#include "daemon/symbols/worker/rule.h"

/* One address of one file. */
struct location {
    const char *name; /* raw, or "" */
    const char *build_id;
    uint64_t function_offset;
    struct rule rule;
};

struct object;

/* Zero it and set `at_hand` to start. */
struct objects {
    struct at_hand *at_hand;
    struct object *by_id;
    size_t open_count;
    size_t location_bytes;
};

/* The result is valid until the next call of either function. NULL if the file cannot be read. */
const struct location *objects_find(struct objects *objects, const struct query *query,
                                    const struct mapping *mappings, uint32_t index,
                                    uint64_t address, uint64_t now_ns);

/* Closes what was last used before `idle_ns`. Returns whether any file is still open. */
bool objects_tidy(struct objects *objects, uint64_t idle_ns, uint64_t now_ns);
