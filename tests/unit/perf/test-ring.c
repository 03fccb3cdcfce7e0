/* The test plays the kernel, on a second mapping of a memory file. */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "common/array.h"
#include "daemon/perf/ring.h"
#include "tests/unit/unit.h"

#define WORD sizeof(uint64_t)
#define RECORD_WORDS_MAX 64

struct writer {
    struct perf_event_mmap_page *control;
    uint64_t *words;
    size_t bytes; /* of the control page, and of the data */
    struct ring *ring;
};

static void writer_deinit(struct writer *writer) {
    ring_free(writer->ring);
    munmap(writer->control, 2 * writer->bytes);
}

static struct writer writer_at(uint64_t position) {
    struct writer writer = {.bytes = (size_t)getpagesize()};
    CLEANUP(closep) int fd = memfd_create("ring", MFD_CLOEXEC);

    assert_int_equal(ftruncate(fd, (off_t)(2 * writer.bytes)), 0);
    writer.control = mmap(NULL, 2 * writer.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_ptr_not_equal(writer.control, MAP_FAILED);
    writer.words = (uint64_t *)writer.control + writer.bytes / WORD;
    writer.control->data_head = writer.control->data_tail = position;
    assert_int_equal(ring_new(&writer.ring, fd, writer.bytes), 0);
    return writer;
}

/* Writes a header that claims `size`, then `count` words that count up from `first`. */
static void write_claiming(struct writer *writer, uint32_t type, size_t size, uint64_t first,
                           size_t count) {
    const struct perf_event_header header = {.type = type, .size = (uint16_t)size};
    const uint64_t head = writer->control->data_head;

    memcpy(&writer->words[head % writer->bytes / WORD], &header, sizeof(header));
    for (size_t i = 0; i < count; i++)
        writer->words[(head + (1 + i) * WORD) % writer->bytes / WORD] = first + i;
    __atomic_store_n(&writer->control->data_head, head + (1 + count) * WORD, __ATOMIC_RELEASE);
}

static void write_record(struct writer *writer, uint32_t type, uint64_t first, size_t count) {
    write_claiming(writer, type, (1 + count) * WORD, first, count);
}

/* The words of all records must count up from *context. */
static bool expect_sequence(const struct perf_event_header *record, void *context) {
    const uint64_t *words = (const void *)(record + 1);
    uint64_t *next = context;

    assert_int_equal((uintptr_t)record % WORD, 0);
    for (size_t i = 0; i < record->size / WORD - 1; i++)
        assert_int_equal(words[i], (*next)++);
    return true;
}

static bool add_bytes(const struct perf_event_header *record, void *context) {
    static uint8_t copy[UINT16_MAX];

    assert_true(record->size >= WORD && record->size % WORD == 0);
    memcpy(copy, record, record->size);
    *(uint64_t *)context += record->size;
    return true;
}

static bool stop(const struct perf_event_header *record, void *context) {
    return false;
}

/* They start just below 2^64, so that the positions themselves overflow too. */
static void records_wrap_at_every_offset(void **state) {
    const size_t ring_words = (size_t)getpagesize() / WORD;
    const size_t counts[] = {0, 1, 2, 7, RECORD_WORDS_MAX, ring_words - 1};

    for (size_t start = 0; start < ring_words; start++) {
        for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
            CLEANUP(writer_deinit) struct writer writer = writer_at(0 - start * WORD);
            uint64_t next = 100;

            write_record(&writer, PERF_RECORD_SAMPLE, next, counts[i]);
            assert_int_equal(ring_drain(writer.ring, SIZE_MAX, expect_sequence, &next), 0);
            assert_int_equal(next, 100 + counts[i]);
            assert_int_equal(ring_stats(writer.ring)->records, 1);
            assert_int_equal(writer.control->data_tail, writer.control->data_head);
        }
    }
}

static void budget_and_callback_stop_a_drain(void **state) {
    CLEANUP(writer_deinit) struct writer writer = writer_at(0);
    uint64_t bytes = 0;

    for (int i = 0; i < 5; i++)
        write_record(&writer, PERF_RECORD_SAMPLE, 0, 3);
    assert_int_equal(ring_drain(writer.ring, 0, add_bytes, &bytes), 1);
    assert_int_equal(ring_drain(writer.ring, 33, add_bytes, &bytes), 1);
    assert_int_equal(bytes, 64);
    assert_int_equal(ring_drain(writer.ring, SIZE_MAX, stop, NULL), 1);
    assert_int_equal(writer.control->data_tail, 96);
    assert_int_equal(ring_drain(writer.ring, 64, add_bytes, &bytes), 0);
    assert_int_equal(ring_stats(writer.ring)->records, 5);
}

static void loss_and_throttling_are_counted_and_passed_on(void **state) {
    CLEANUP(writer_deinit) struct writer writer = writer_at(0 - 2 * WORD);
    uint64_t bytes = 0;

    write_record(&writer, PERF_RECORD_LOST, 999, 2);
    write_record(&writer, PERF_RECORD_LOST_SAMPLES, 30, 3);
    write_record(&writer, PERF_RECORD_THROTTLE, 0, 3);
    write_record(&writer, PERF_RECORD_UNTHROTTLE, 0, 3);
    assert_int_equal(ring_drain(writer.ring, SIZE_MAX, add_bytes, &bytes), 0);
    assert_int_equal(bytes, 15 * WORD);
    assert_int_equal(ring_stats(writer.ring)->lost, 1030);
    assert_int_equal(ring_stats(writer.ring)->throttled, 1);
}

static void wrapped_records_of_two_rings_can_be_held_at_once(void **state) {
    CLEANUP(writer_deinit) struct writer a = writer_at(0 - 2 * WORD);
    CLEANUP(writer_deinit) struct writer b = writer_at(0 - 2 * WORD);
    const struct perf_event_header *from_a, *from_b, *again;
    uint64_t next = 0;

    assert_int_equal(ring_peek(a.ring, &from_a), 0);
    write_record(&a, PERF_RECORD_SAMPLE, 0, 4);
    write_record(&b, PERF_RECORD_SAMPLE, 4, 4);
    assert_int_equal(ring_peek(a.ring, &from_a), 1);
    assert_int_equal(ring_peek(b.ring, &from_b), 1);
    assert_int_equal(ring_peek(a.ring, &again), 1);
    assert_ptr_equal(again, from_a);
    assert_int_equal(a.control->data_tail, 0 - 2 * WORD);

    expect_sequence(from_a, &next);
    ring_advance(a.ring);
    expect_sequence(from_b, &next);
    assert_int_equal(a.control->data_tail, a.control->data_head);
    assert_int_equal(ring_peek(a.ring, &from_a), 0);
}

static void a_bad_size_skips_to_the_head_and_reading_goes_on(void **state) {
    static const size_t sizes[] = {0, 4, 20, 32, UINT16_MAX - 7};

    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        CLEANUP(writer_deinit) struct writer writer = writer_at(0);
        uint64_t next = 0;

        write_record(&writer, PERF_RECORD_SAMPLE, 0, 2);
        write_claiming(&writer, PERF_RECORD_SAMPLE, sizes[i], 77, 2);
        assert_int_equal(ring_drain(writer.ring, SIZE_MAX, expect_sequence, &next), -EBADMSG);
        write_record(&writer, PERF_RECORD_SAMPLE, 2, 2);
        assert_int_equal(ring_drain(writer.ring, SIZE_MAX, expect_sequence, &next), 0);
        assert_int_equal(next, 4);
        assert_int_equal(ring_stats(writer.ring)->corrupt, 1);
    }
}

static void scrambled_rings_end_at_their_head(void **state) {
    uint64_t seed = 2;
    uint64_t corrupt = 0;

    for (int round = 0; round < 2000; round++) {
        CLEANUP(writer_deinit) struct writer writer = writer_at(random_next(&seed) * WORD);
        uint64_t bytes = 0;

        for (int i = 0; i < 30; i++)
            write_record(&writer, (uint32_t)random_below(&seed, 20), 0, random_below(&seed, 16));
        for (int i = 0; i < 100; i++)
            ((uint8_t *)writer.words)[random_below(&seed, writer.bytes)] =
                (uint8_t)random_next(&seed);
        if (round % 4 == 0)
            writer.control->data_head += random_below(&seed, 4 * writer.bytes) - 2 * writer.bytes;

        const int r = ring_drain(writer.ring, SIZE_MAX, add_bytes, &bytes);
        assert_int_equal(r, ring_stats(writer.ring)->corrupt ? -EBADMSG : 0);
        assert_true(bytes <= writer.bytes);
        assert_int_equal(writer.control->data_tail, writer.control->data_head);
        corrupt += r < 0;
    }
    assert_in_range(corrupt, 200, 1900);
}

#define RACED_WORDS 500000

static void *write_as_space_allows(void *context) {
    struct writer *writer = context;
    uint64_t seed = 3;

    for (uint64_t next = 0; next < RACED_WORDS;) {
        const size_t count = random_below(&seed, RECORD_WORDS_MAX);
        while (writer->control->data_head + (1 + count) * WORD -
                   __atomic_load_n(&writer->control->data_tail, __ATOMIC_ACQUIRE) >
               writer->bytes)
            usleep(1);
        write_record(writer, PERF_RECORD_SAMPLE, next, count);
        next += count;
    }
    return NULL;
}

static void a_concurrent_writer_loses_nothing(void **state) {
    CLEANUP(writer_deinit) struct writer writer = writer_at(0);
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, write_as_space_allows, &writer), 0);
    for (uint64_t next = 0; next < RACED_WORDS;) {
        const int r = ring_drain(writer.ring, 1024, expect_sequence, &next);
        assert_true(r >= 0);
        if (r == 0)
            usleep(1);
    }
    pthread_join(thread, NULL);
}

static void impossible_rings_are_refused(void **state) {
    const size_t page = (size_t)getpagesize();
    struct ring *ring;

    assert_int_equal(ring_new(&ring, -1, 0), -EINVAL);
    assert_int_equal(ring_new(&ring, -1, 3 * page), -EINVAL);
    assert_int_equal(ring_new(&ring, -1, page), -EBADF);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_wrap_at_every_offset),
        cmocka_unit_test(budget_and_callback_stop_a_drain),
        cmocka_unit_test(loss_and_throttling_are_counted_and_passed_on),
        cmocka_unit_test(wrapped_records_of_two_rings_can_be_held_at_once),
        cmocka_unit_test(a_bad_size_skips_to_the_head_and_reading_goes_on),
        cmocka_unit_test(scrambled_rings_end_at_their_head),
        cmocka_unit_test(a_concurrent_writer_loses_nothing),
        cmocka_unit_test(impossible_rings_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
