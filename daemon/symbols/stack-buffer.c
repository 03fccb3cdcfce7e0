#include "daemon/symbols/stack-buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "daemon/symbols/sealed-memfd.h"

#define TRIM_PERIOD_NS (2 * NS_PER_SECOND)
#define SPARE_CHUNKS 4
#define TRIM_CHUNKS_MAX 16 /* in one call, which is about a millisecond */

int stack_buffer_init(struct stack_buffer *buffer, size_t size) {
    CLEANUP(closep) int fd = sealed_memfd_create("stacks", size);
    if (fd < 0)
        return fd;

    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED)
        return -errno;
    madvise(bytes, size, MADV_DONTDUMP);
    *buffer = (struct stack_buffer){.bytes = bytes, .fd = MOVE_FD(fd), .size = size};
    return 0;
}

void stack_buffer_deinit(struct stack_buffer *buffer) {
    if (!buffer->bytes)
        return;
    munmap(MOVE(buffer->bytes), buffer->size);
    close(buffer->fd);
}

static bool start_chunk(struct stack_buffer *buffer) {
    const size_t chunks = buffer->size / STACK_BUFFER_CHUNK_BYTES;
    size_t chunk = 0;

    while (chunk < chunks && buffer->stack_counts[chunk] > 0)
        chunk++;
    /* Where memory is not overcommitted, a first write to a page could be a SIGBUS. */
    if (chunk == chunks || (!buffer->has_pages[chunk] &&
                            fallocate(buffer->fd, 0, (off_t)(chunk * STACK_BUFFER_CHUNK_BYTES),
                                      STACK_BUFFER_CHUNK_BYTES) < 0))
        return false;
    buffer->has_pages[chunk] = true;
    buffer->lately_used = MAX(buffer->lately_used, chunk + 1);
    buffer->filling = chunk;
    buffer->filled_bytes = 0;
    return true;
}

ssize_t stack_buffer_put(struct stack_buffer *buffer, const void *stack, size_t stack_size,
                         const void *data, size_t data_size) {
    const size_t size = stack_size + roundup(data_size, sizeof(uint64_t));
    const bool goes_on = buffer->stack_counts[buffer->filling] > 0 &&
                         buffer->filled_bytes + size < STACK_BUFFER_CHUNK_BYTES;

    if (!goes_on && !start_chunk(buffer))
        return -ENOSPC;

    const size_t offset = buffer->filling * STACK_BUFFER_CHUNK_BYTES + buffer->filled_bytes;
    if (stack_size > 0)
        memcpy(buffer->bytes + offset, stack, stack_size);
    if (data_size > 0)
        memcpy(buffer->bytes + offset + stack_size, data, data_size);
    buffer->filled_bytes += size;
    buffer->stack_counts[buffer->filling]++;
    return (ssize_t)offset;
}

void stack_buffer_release(struct stack_buffer *buffer, size_t offset) {
    buffer->stack_counts[offset / STACK_BUFFER_CHUNK_BYTES]--;
}

void stack_buffer_trim(struct stack_buffer *buffer, uint64_t now_ns) {
    if (now_ns < buffer->trimmed_ns + TRIM_PERIOD_NS)
        return;
    size_t freed = 0;
    for (size_t chunk = buffer->lately_used + SPARE_CHUNKS;
         chunk < buffer->size / STACK_BUFFER_CHUNK_BYTES; chunk++) {
        if (!buffer->has_pages[chunk] || buffer->stack_counts[chunk] > 0)
            continue;
        if (freed++ == TRIM_CHUNKS_MAX)
            return;
        madvise(buffer->bytes + chunk * STACK_BUFFER_CHUNK_BYTES, STACK_BUFFER_CHUNK_BYTES,
                MADV_REMOVE);
        buffer->has_pages[chunk] = false;
    }
    buffer->trimmed_ns = now_ns;
    buffer->lately_used = 0;
}
