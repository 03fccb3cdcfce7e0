#include "daemon/symbols/worker/process-memory.h"

#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/hash.h"
#include "daemon/symbols/worker/file-request.h"

bool process_memory_open(struct process_memory *memory, const struct query *query) {
    if (memory->fd < 0 && query->time_ns >= memory->retry_ns) {
        memory->fd = file_request_send(
            &(struct file_request){.query_serial = query->serial, .kind = FILE_MEMORY});
        memory->opened_ns = clock_now_ns(CLOCK_MONOTONIC);
        memory->retry_ns = file_request_retry_ns(memory->fd, memory->opened_ns);
    }
    return memory->fd >= 0 && query->time_ns > memory->opened_ns;
}

void process_memory_close(struct process_memory *memory) {
    closep(&memory->fd);
}

/* Returns whether the query may read so many more pages. */
static bool charge(struct page_cache *cache, const struct query *query, size_t pages) {
    if (cache->query_serial != query->serial)
        cache->reads = 0;
    cache->query_serial = query->serial;
    if (pages > MEMORY_READS_MAX - cache->reads)
        return false;
    cache->reads += (unsigned)pages;
    return true;
}

static const uint8_t *get_page(const struct process_memory *memory, struct page_cache *cache,
                               const struct query *query, uint64_t number) {
    const size_t slot = hash_number(number + (query->process_serial << 40)) % MEMORY_CACHE_PAGES;
    struct cached_page *page = &cache->pages[slot];

    if (page->process_serial != query->process_serial || page->number != number ||
        page->read_ns < query->time_ns) {
        if (!charge(cache, query, 1))
            return NULL;
        *page = (struct cached_page){.process_serial = query->process_serial,
                                     .number = number,
                                     .read_ns = clock_now_ns(CLOCK_MONOTONIC)};
        page->readable = pread(memory->fd, cache->bytes[slot], MEMORY_PAGE_BYTES,
                               (off_t)(number * MEMORY_PAGE_BYTES)) == MEMORY_PAGE_BYTES;
    }
    return page->readable ? cache->bytes[slot] : NULL;
}

bool process_memory_read(struct process_memory *memory, struct page_cache *cache,
                         const struct query *query, uint64_t address, void *buffer, size_t size) {
    if (!process_memory_open(memory, query) || address > INT64_MAX || size > INT64_MAX - address)
        return false;

    while (size > 0) {
        const size_t offset = address % MEMORY_PAGE_BYTES;
        const size_t taken = MIN(size, MEMORY_PAGE_BYTES - offset);
        const uint8_t *page = get_page(memory, cache, query, address / MEMORY_PAGE_BYTES);
        if (!page)
            return false;
        buffer = mempcpy(buffer, page + offset, taken);
        address += taken;
        size -= taken;
    }
    return true;
}

bool process_memory_read_now(struct process_memory *memory, struct page_cache *cache,
                             const struct query *query, uint64_t address, void *buffer,
                             size_t size) {
    return process_memory_open(memory, query) && address <= INT64_MAX &&
           charge(cache, query, howmany(size, MEMORY_PAGE_BYTES)) &&
           pread(memory->fd, buffer, size, (off_t)address) == (ssize_t)size;
}

void process_memory_fault_in(struct process_memory *memory, const struct query *query,
                             uint64_t start, uint64_t end) {
    char byte;

    process_memory_open(memory, query);
    while (memory->fd >= 0 && start < MIN(end, INT64_MAX) &&
           pread(memory->fd, &byte, sizeof(byte), (off_t)start) == sizeof(byte))
        start += MEMORY_PAGE_BYTES;
}

/* In a live process, address 0 gives EIO. */
bool process_memory_is_gone(const struct process_memory *memory) {
    char byte;
    return memory->fd >= 0 && pread(memory->fd, &byte, sizeof(byte), 0) == 0;
}
