#include "daemon/symbols/stash.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "common/cleanup.h"

/* Only a backlog reaches the others, so they give their pages back. */
#define RESIDENT_CHUNKS 12

int stash_init(struct stash *stash) {
    CLEANUP(closep) int fd = memfd_create("stacks", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, STASH_BYTES) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return -errno;

    void *bytes = mmap(NULL, STASH_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED)
        return -errno;
    madvise(bytes, STASH_BYTES, MADV_DONTDUMP);
    *stash = (struct stash){.bytes = bytes, .fd = MOVE_FD(fd)};
    return 0;
}

void stash_deinit(struct stash *stash) {
    if (!stash->bytes)
        return;
    munmap(MOVE(stash->bytes), STASH_BYTES);
    close(stash->fd);
}

static bool start_chunk(struct stash *stash) {
    size_t chunk = 0;

    while (chunk < STASH_CHUNKS && stash->stack_counts[chunk] > 0)
        chunk++;
    /* Where memory is not overcommitted, a first write to a page could be a SIGBUS. */
    if (chunk == STASH_CHUNKS ||
        (!stash->has_pages[chunk] &&
         fallocate(stash->fd, 0, (off_t)(chunk * STASH_CHUNK_BYTES), STASH_CHUNK_BYTES) < 0))
        return false;
    stash->has_pages[chunk] = true;
    stash->filling = chunk;
    stash->filled_bytes = 0;
    return true;
}

ssize_t stash_put(struct stash *stash, const void *stack, size_t size) {
    const bool goes_on =
        stash->stack_counts[stash->filling] > 0 && stash->filled_bytes + size < STASH_CHUNK_BYTES;

    if (!goes_on && !start_chunk(stash))
        return -ENOSPC;

    const size_t offset = stash->filling * STASH_CHUNK_BYTES + stash->filled_bytes;
    if (size > 0)
        memcpy(stash->bytes + offset, stack, size);
    stash->filled_bytes += size;
    stash->stack_counts[stash->filling]++;
    return (ssize_t)offset;
}

void stash_release(struct stash *stash, size_t offset) {
    const size_t chunk = offset / STASH_CHUNK_BYTES;

    if (--stash->stack_counts[chunk] > 0 || chunk < RESIDENT_CHUNKS)
        return;
    madvise(stash->bytes + chunk * STASH_CHUNK_BYTES, STASH_CHUNK_BYTES, MADV_REMOVE);
    stash->has_pages[chunk] = false;
}
