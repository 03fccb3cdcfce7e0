/* The names, scripts and first lines of a process's JavaScript functions. */
#pragma once

#include "daemon/symbols/worker/runtimes/v8/heap.h"

#define V8_FUNCTIONS_BYTES_MAX ((size_t)2 << 20)

struct v8_function {
    const char *name;
    const char *file; /* NULL for a builtin */
    uint32_t line;    /* or 0 */
    uint64_t names_digest;
};

/* Zero it to start. */
struct v8_functions {
    struct cached_function *functions;
    struct cached_script *scripts;
    size_t size_bytes;
};

/* A thread stands for its isolate. `heap` must not be a cached one: a new function is read twice,
 * and counts only if it still has its identity and both readings agree. Returns NULL if not. The
 * result is valid until the next call. */
const struct v8_function *v8_functions_find(struct v8_functions *cache, const struct v8_heap *heap,
                                            uint32_t tid, const struct v8_identity *identity);

void v8_functions_clear(struct v8_functions *cache);
