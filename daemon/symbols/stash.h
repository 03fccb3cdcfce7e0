/* Where the copies of stacks wait for the worker: memory that it maps read-only. A stack is then
 * copied once, and the worker touches only the few words that it needs.
 *
 * The memory is cut into chunks, and the lowest free one is filled next. So only as many pages are
 * ever touched as stacks have waited at one time. */
#pragma once

#include "daemon/symbols/protocol.h"

#define STASH_CHUNK_BYTES ((size_t)256 << 10)
#define STASH_CHUNKS (STASH_BYTES / STASH_CHUNK_BYTES)

/* Zero it to start. */
struct stash {
    uint8_t *bytes; /* NULL until stash_init(), and `fd` is then meaningless */
    int fd;
    size_t filling; /* the chunk that the next stack goes to, if it fits */
    size_t filled_bytes;
    uint32_t stack_counts[STASH_CHUNKS];
    bool has_pages[STASH_CHUNKS];
};

/* Returns 0 or -errno. */
int stash_init(struct stash *stash);
void stash_deinit(struct stash *stash);

/* `size` is a multiple of 8, and at most QUERY_STACK_MAX. Returns the copy's offset, or -ENOSPC if
 * it is full or there is no memory. */
ssize_t stash_put(struct stash *stash, const void *stack, size_t size);
void stash_release(struct stash *stash, size_t offset);
