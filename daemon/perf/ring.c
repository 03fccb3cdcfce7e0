#include "daemon/perf/ring.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "daemon/perf/byte-cursor.h"

#define RECORD_ALIGNMENT 8
#define CACHE_LINE_BYTES 64
#define PREFETCH_BYTES 1024

struct ring {
    struct perf_event_mmap_page *control;
    size_t mapped_bytes;
    const uint8_t *data;
    size_t data_bytes;

    /* Both only grow. The shared copies are touched rarely: the writer's CPU wants that line. */
    uint64_t head;
    uint64_t tail;

    const struct perf_event_header *current; /* the record at the tail, once checked */
    void *unwrapped; /* owns `current` if that wraps, which happens at most once a lap */
    struct ring_stats stats;
};

int ring_new(struct ring **ret, int fd, size_t data_bytes) {
    const size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);

    if (data_bytes < page_bytes || (data_bytes & (data_bytes - 1)) != 0)
        return -EINVAL;

    CLEANUP(ring_freep) struct ring *ring = calloc(1, sizeof(*ring));
    if (!ring)
        return -ENOMEM;

    /* PROT_WRITE is what makes the kernel respect data_tail. */
    ring->mapped_bytes = page_bytes + data_bytes;
    void *mapping = mmap(NULL, ring->mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        return -errno;

    ring->control = mapping;
    ring->data = (const uint8_t *)mapping + page_bytes;
    ring->data_bytes = data_bytes;
    ring->head = ring->tail = ring->control->data_tail;
    *ret = MOVE(ring);
    return 0;
}

void ring_free(struct ring *ring) {
    if (!ring)
        return;
    if (ring->control)
        munmap(ring->control, ring->mapped_bytes);
    free(ring->unwrapped);
    free(ring);
}

static bool has_unread(struct ring *ring) {
    /* Acquire: the records are read only after the head that covers them. */
    if (ring->head == ring->tail)
        ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    return ring->head != ring->tail;
}

static void publish_tail(struct ring *ring) {
    /* Release: the kernel may reuse the space only after our last read of it. */
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

/* Records carry no marker to find the next one by, so only the head is a known boundary. */
static int skip_corrupt(struct ring *ring) {
    ring->stats.corrupt++;
    ring->tail = ring->head;
    publish_tail(ring);
    return -EBADMSG;
}

/* Another CPU wrote the records, and a sample with a stack has fields at both ends, pages apart.
 * This asks for the end of the current one and the start of the next, so that the misses overlap.
 */
static void prefetch(const struct ring *ring, size_t size, uint64_t unread) {
    if (size < PREFETCH_BYTES)
        return;
    for (size_t at = size - CACHE_LINE_BYTES; at < MIN(size + PREFETCH_BYTES, unread);
         at += CACHE_LINE_BYTES)
        __builtin_prefetch(ring->data + ((ring->tail + at) & (ring->data_bytes - 1)));
    if (unread >= 2 * size)
        __builtin_prefetch(ring->data + ((ring->tail + 2 * size) & (ring->data_bytes - 1)));
}

static int load_current(struct ring *ring) {
    if (ring->current)
        return 1;
    if (!has_unread(ring))
        return 0;

    const uint64_t unread = ring->head - ring->tail;
    if (unread > ring->data_bytes || ring->tail % RECORD_ALIGNMENT != 0)
        return skip_corrupt(ring);

    /* A header is as long as the alignment, so it never wraps. */
    const size_t offset = ring->tail & (ring->data_bytes - 1);
    const struct perf_event_header *record = (const void *)(ring->data + offset);
    const size_t size = record->size;
    if (size < sizeof(*record) || size > unread || size % RECORD_ALIGNMENT != 0)
        return skip_corrupt(ring);

    prefetch(ring, size, unread);
    const size_t until_end = ring->data_bytes - offset;
    if (size > until_end) {
        uint8_t *copy = malloc(size);
        if (!copy)
            return -ENOMEM;
        memcpy(copy, record, until_end);
        memcpy(copy + until_end, ring->data, size - until_end);
        record = ring->unwrapped = copy;
    }
    ring->current = record;
    return 1;
}

static uint64_t lost_count(const struct perf_event_header *record) {
    struct cursor body = cursor_over(record + 1, record->size - sizeof(*record));

    cursor_u64_if(&body, record->type == PERF_RECORD_LOST); /* the id */
    return cursor_u64(&body);
}

static void consume_current(struct ring *ring) {
    const struct perf_event_header *record = MOVE(ring->current);

    ring->stats.records++;
    if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
        ring->stats.lost += lost_count(record);
    else if (record->type == PERF_RECORD_THROTTLE)
        ring->stats.throttled++;

    ring->tail += record->size;
    if (ring->unwrapped)
        free(MOVE(ring->unwrapped));
}

int ring_drain(struct ring *ring, size_t budget_bytes, ring_record_fn callback, void *context) {
    const uint64_t start = ring->tail;
    bool wanted = true;
    int r = 0;

    while (wanted && ring->tail - start < budget_bytes) {
        r = load_current(ring);
        if (r <= 0)
            break;
        wanted = callback(ring->current, context);
        consume_current(ring);
    }
    if (ring->tail != start)
        publish_tail(ring);
    return r < 0 ? r : has_unread(ring);
}

int ring_peek(struct ring *ring, const struct perf_event_header **ret) {
    const int r = load_current(ring);

    if (r > 0)
        *ret = ring->current;
    return r;
}

void ring_advance(struct ring *ring) {
    assert(ring->current);
    consume_current(ring);
    publish_tail(ring);
}

double ring_fill(const struct ring *ring) {
    const uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED);

    return (double)(head - ring->tail) / (double)ring->data_bytes;
}

const struct ring_stats *ring_stats(const struct ring *ring) {
    return &ring->stats;
}
