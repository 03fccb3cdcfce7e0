/* Shared memory that holds copies of stacks until the worker has unwound them. The worker maps it
 * read-only, so a stack is copied once and the worker reads only the words that it needs.
 *
 * It is cut into chunks, and the lowest free one is filled next, to keep few pages resident. */
#pragma once

#include "daemon/symbols/protocol.h"

#define STACK_BUFFER_CHUNK_BYTES ((size_t)256 << 10)
#define STACK_BUFFER_CHUNKS_MAX (STACK_BUFFER_BYTES_MAX / STACK_BUFFER_CHUNK_BYTES)

/* Zero it to start. */
struct stack_buffer {
    uint8_t *bytes; /* NULL until stack_buffer_init(), and `fd` is then meaningless */
    int fd;
    size_t size;
    size_t filling; /* the chunk that the next stack goes to, if it fits */
    size_t filled_bytes;
    size_t lately_used; /* how many chunks, since the last trim */
    uint64_t trimmed_ns;
    uint32_t stack_counts[STACK_BUFFER_CHUNKS_MAX];
    bool has_pages[STACK_BUFFER_CHUNKS_MAX];
};

/* `size` is whole chunks, and STACK_BUFFER_BYTES_MAX at most. Returns 0 or -errno. */
int stack_buffer_init(struct stack_buffer *buffer, size_t size);
void stack_buffer_deinit(struct stack_buffer *buffer);

/* Copies a stack, whose size is a multiple of 8, and after it a sample's runtime data. Both are
 * within the bounds of a query. Returns the offset, or -ENOSPC if it is full or out of memory. */
ssize_t stack_buffer_put(struct stack_buffer *buffer, const void *stack, size_t stack_size,
                         const void *data, size_t data_size);
void stack_buffer_release(struct stack_buffer *buffer, size_t offset);

/* Now and then frees the pages that only an earlier backlog needed. */
void stack_buffer_trim(struct stack_buffer *buffer, uint64_t now_ns);
