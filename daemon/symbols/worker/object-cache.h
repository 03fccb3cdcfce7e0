/* The worker's cache of mapped files, and of what it has looked up in them.
 *
 * A file stays open only while it is in use, since it pins its mount and its blocks. What was
 * looked up stays longer, so a program that runs now and then is seldom parsed again. */
#pragma once

#include "daemon/symbols/protocol.h"
#include "daemon/symbols/worker/binary.h"
#include "daemon/symbols/worker/runtimes/runtime.h"

/* The runtime that a file holds. */
struct detected_runtime {
    const struct language_runtime *runtime;
    max_align_t state[]; /* as its detect() left it */
};

/* One address of one file. */
struct location {
    const char *name; /* raw, or "" */
    const char *build_id;
    uint64_t function_offset;
    uint64_t digest; /* found_frame_digest() of those three */
    struct unwind_rule rule;
    enum return_kind return_kind;
    bool in_runtime;       /* the file holds one */
    bool too_many_symbols; /* in the file */
};

struct object;

/* Zero it and set the first two to start. */
struct object_cache {
    struct current_input *current_input;
    const struct language_runtime *const *runtimes;
    struct object *by_id;
    struct object *last_used; /* or NULL; most frames are in the file of the one before */
    size_t open_count;
    size_t location_bytes;
};

/* Which file to look at: a mapping of the query's process. */
struct object_key {
    const struct query *query;
    const struct mapping *mapping;
    uint32_t index; /* of the mapping */
    uint64_t now_ns;
};

/* These three return NULL if the file cannot be read. A result is valid until the next call of any
 * function here. Only the second opens a file when the cache already has the answer. */
const struct location *object_cache_find(struct object_cache *cache, const struct object_key *key,
                                         uint64_t address, enum lookup lookup);
const struct elf_file *object_cache_open(struct object_cache *cache, const struct object_key *key);
const struct detected_runtime *object_cache_runtime(struct object_cache *cache,
                                                    const struct object_key *key);

/* Closes what was last used before `idle_ns`. Returns whether any file is still open. */
bool object_cache_tidy(struct object_cache *cache, uint64_t idle_ns, uint64_t now_ns);
