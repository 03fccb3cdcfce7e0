/* A ring with any contents, read with any layout. Each input goes on where the last one ended, so
 * records wrap at every offset. */
#include <sys/mman.h>
#include <sys/param.h>

#include "daemon/perf/record.h"
#include "daemon/perf/ring.h"
#include "tests/fuzz/fuzz.h"

struct preamble {
    uint32_t sample_type;
    uint8_t read_format;
    uint8_t registers;
    uint8_t flags;
};

static void require_inside(const struct perf_event_header *record, const void *part, size_t size) {
    const size_t offset = (size_t)((const char *)part - (const char *)record);
    REQUIRE(size == 0 || (offset <= record->size && size <= record->size - offset));
}

static void require_string_inside(const struct perf_event_header *record, const char *text) {
    require_inside(record, text, strlen(text) + 1);
}

static void check_sample(const struct perf_event_header *record, const struct sample *sample) {
    require_inside(record, sample->callchain, sample->callchain_count * sizeof(uint64_t));
    require_inside(record, sample->raw, sample->raw_size);
    require_inside(record, sample->branches, sample->branch_count * sizeof(*sample->branches));
    require_inside(record, sample->user_regs.values, sample->user_regs.count * sizeof(uint64_t));
    require_inside(record, sample->intr_regs.values, sample->intr_regs.count * sizeof(uint64_t));
    require_inside(record, sample->stack, sample->stack_size);
    require_inside(record, sample->aux, sample->aux_size);
    for (size_t i = 0; i < sample->read.count; i++)
        read_values_get(&sample->read, i);
}

/* It decodes a copy on the heap, where the sanitizer sees the record's end. */
static bool on_record(const struct perf_event_header *in_ring, void *layout) {
    CLEANUP(freep) struct perf_event_header *record = malloc(in_ring->size);
    struct sideband sideband;
    struct sample sample;
    uint64_t id;

    REQUIRE(record && in_ring->size >= sizeof(*record));
    memcpy(record, in_ring, in_ring->size);
    record_time_ns(layout, record);
    record_identifier(record, &id);
    if (record->type == PERF_RECORD_SAMPLE) {
        if (record_decode_sample(layout, record, &sample) == 0)
            check_sample(record, &sample);
    } else if (record_decode_sideband(layout, record, &sideband) == 0) {
        if (sideband.type == PERF_RECORD_MMAP2)
            require_string_inside(record, sideband.mmap.path);
        if (sideband.type == PERF_RECORD_COMM)
            require_string_inside(record, sideband.comm.name);
        if (sideband.type == PERF_RECORD_CGROUP)
            require_string_inside(record, sideband.cgroup.path);
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct perf_event_mmap_page *control;
    static struct ring *ring;
    const size_t page = (size_t)getpagesize();
    struct preamble preamble;

    if (size < sizeof(preamble))
        return 0;
    memcpy(&preamble, data, sizeof(preamble));
    data += sizeof(preamble);
    size -= sizeof(preamble);
    if (!control) {
        CLEANUP(closep) int fd = memfd_create("ring", MFD_CLOEXEC);
        REQUIRE(ftruncate(fd, (off_t)(2 * page)) == 0 && ring_new(&ring, fd, page) == 0);
        control = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        REQUIRE(control != MAP_FAILED);
    }

    const uint64_t start = control->data_head;
    for (size_t i = 0; i < MIN(size, page); i++)
        ((uint8_t *)control)[page + (start + i) % page] = data[i];
    control->data_head = start + size / 8 * 8;

    struct record_layout layout = {
        .sample_type = preamble.sample_type & (PERF_SAMPLE_MAX - 1),
        .read_format = preamble.read_format & (PERF_FORMAT_MAX - 1),
        .user_regs_mask = preamble.registers & 15,
        .intr_regs_mask = preamble.registers >> 4,
        .branch_hw_index = preamble.flags & 1,
        .branch_counters = preamble.flags & 2,
        .sample_id_all = preamble.flags & 4,
        .build_id = preamble.flags & 8,
    };
    REQUIRE(ring_drain(ring, SIZE_MAX, on_record, &layout) <= 0);
    REQUIRE(control->data_tail == control->data_head);
    return 0;
}
