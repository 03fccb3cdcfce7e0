/* Records are built here from the ABI's description, sharing no code with the decoder. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/array.h"
#include "common/cleanup.h"
#include "daemon/perf/record.h"
#include "tests/unit/unit.h"

#define HAS(field) ((fields & PERF_SAMPLE_##field) != 0)
#define SAMPLE_BITS 25
#define READ_FORMATS 32

struct builder {
    union {
        uint8_t bytes[2048];
        struct perf_event_header header;
        uint64_t words[256];
    };
    uint64_t entropy; /* chooses the variable parts */
};

static void start(struct builder *builder, uint32_t type, uint16_t misc) {
    builder->header = (struct perf_event_header){type, misc, sizeof(builder->header)};
}

/* Inlined into a sanitized build, GCC 12 takes the whole union for its header, and warns. */
__attribute__((noinline)) static void *put(struct builder *builder, const void *bytes,
                                           size_t size) {
    void *at = builder->bytes + builder->header.size;

    builder->header.size = (uint16_t)(builder->header.size + size);
    return bytes ? memcpy(at, bytes, size) : at;
}

static inline uint64_t put64(struct builder *builder, uint64_t value) {
    put(builder, &value, sizeof(value));
    return value;
}

static inline uint32_t put32(struct builder *builder, uint32_t value) {
    put(builder, &value, sizeof(value));
    return value;
}

/* A value that no other place in the record has. */
static inline uint64_t put_unique(struct builder *builder) {
    return put64(builder, builder->header.size * UINT64_C(0x0001000300050007));
}

static void put_string(struct builder *builder, const char *text) {
    put(builder, text, strlen(text) + 1);
    while (builder->header.size % 8 != 0)
        put(builder, "", 1);
}

static inline size_t choose_below_4(struct builder *builder) {
    builder->entropy >>= 2;
    return builder->entropy & 3;
}

struct expected {
    struct sample sample;
    struct read_value members[3];
};

static void put_read(struct builder *builder, uint64_t format, struct expected *expected) {
    struct read_values *read = &expected->sample.read;
    const bool group = format & PERF_FORMAT_GROUP;

    read->count = group ? put64(builder, choose_below_4(builder)) : 1;
    if (!group)
        expected->members[0].value = put_unique(builder);
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        read->enabled_ns = put_unique(builder);
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        read->running_ns = put_unique(builder);
    for (size_t i = 0; i < read->count; i++) {
        if (group)
            expected->members[i].value = put_unique(builder);
        expected->members[i].id = format & PERF_FORMAT_ID ? put_unique(builder) : 0;
        expected->members[i].lost = format & PERF_FORMAT_LOST ? put_unique(builder) : 0;
    }
}

static void put_regs(struct builder *builder, size_t count, struct sample_regs *regs) {
    regs->abi = put64(builder, choose_below_4(builder) % 3);
    if (regs->abi != 0) {
        regs->count = count;
        regs->values = put(builder, NULL, count * 8);
    }
}

static void put_branches(struct builder *builder, const struct record_layout *layout,
                         struct sample *sample) {
    sample->branch_count = put64(builder, choose_below_4(builder));
    if (layout->branch_hw_index)
        sample->branch_hw_index = put_unique(builder);
    sample->branches = put(builder, NULL, sample->branch_count * 24);
    if (layout->branch_counters)
        sample->branch_counters = put(builder, NULL, sample->branch_count * 8);
}

static struct record_layout layout_with(uint64_t fields, uint64_t entropy) {
    const struct perf_event_attr attr = {
        .sample_type = fields,
        .read_format = entropy >> 59,
        .branch_sample_type = (entropy >> 32) & (PERF_SAMPLE_BRANCH_HW_INDEX | 1 << 19),
        .sample_regs_user = 0x8000000000000101,
        .sample_regs_intr = 0x30,
        .sample_id_all = 1,
    };
    return record_layout_of(&attr);
}

static void build_sample(struct builder *builder, const struct record_layout *layout,
                         struct expected *expected) {
    const uint64_t fields = layout->sample_type;
    struct sample *sample = &expected->sample;

    *sample = (struct sample){.misc = PERF_RECORD_MISC_USER};
    start(builder, PERF_RECORD_SAMPLE, sample->misc);
    sample->id = HAS(IDENTIFIER) ? put64(builder, 0x1d1d) : 0;
    sample->ip = HAS(IP) ? put_unique(builder) : 0;
    sample->pid = HAS(TID) ? put32(builder, 41) : 0;
    sample->tid = HAS(TID) ? put32(builder, 42) : 0;
    sample->time_ns = HAS(TIME) ? put_unique(builder) : 0;
    sample->addr = HAS(ADDR) ? put_unique(builder) : 0;
    sample->id = HAS(ID) ? put64(builder, 0x1d1d) : sample->id;
    sample->stream_id = HAS(STREAM_ID) ? put_unique(builder) : 0;
    if (HAS(CPU)) {
        sample->cpu = put32(builder, 7);
        put32(builder, 0);
    }
    sample->period = HAS(PERIOD) ? put_unique(builder) : 0;
    if (HAS(READ))
        put_read(builder, layout->read_format, expected);
    if (HAS(CALLCHAIN)) {
        sample->callchain_count = put64(builder, choose_below_4(builder));
        sample->callchain = put(builder, NULL, sample->callchain_count * 8);
    }
    if (HAS(RAW)) {
        sample->raw_size = put32(builder, (uint32_t)(4 + 8 * choose_below_4(builder)));
        sample->raw = put(builder, NULL, sample->raw_size);
    }
    if (HAS(BRANCH_STACK))
        put_branches(builder, layout, sample);
    if (HAS(REGS_USER))
        put_regs(builder, 3, &sample->user_regs);
    const size_t stack_room = HAS(STACK_USER) ? put64(builder, 16 * choose_below_4(builder)) : 0;
    if (stack_room > 0) {
        sample->stack = put(builder, NULL, stack_room);
        sample->stack_size = put64(builder, stack_room - 5 * choose_below_4(builder));
    }
    if (HAS(WEIGHT_STRUCT)) {
        put64(builder, 0x0003000200000001);
        sample->weight = 1;
        sample->weight2 = 2;
        sample->weight3 = 3;
    } else if (HAS(WEIGHT)) {
        sample->weight = put_unique(builder);
    }
    sample->data_src = HAS(DATA_SRC) ? put_unique(builder) : 0;
    sample->transaction = HAS(TRANSACTION) ? put_unique(builder) : 0;
    if (HAS(REGS_INTR))
        put_regs(builder, 2, &sample->intr_regs);
    sample->phys_addr = HAS(PHYS_ADDR) ? put_unique(builder) : 0;
    sample->cgroup_id = HAS(CGROUP) ? put_unique(builder) : 0;
    sample->data_page_size = HAS(DATA_PAGE_SIZE) ? put_unique(builder) : 0;
    sample->code_page_size = HAS(CODE_PAGE_SIZE) ? put_unique(builder) : 0;
    if (HAS(AUX)) {
        sample->aux_size = put64(builder, 8 * choose_below_4(builder));
        sample->aux = put(builder, NULL, sample->aux_size);
    }
}

static bool same_read(const struct read_values *got, const struct expected *expected) {
    const struct read_values *want = &expected->sample.read;
    bool same = got->count == want->count && got->enabled_ns == want->enabled_ns &&
                got->running_ns == want->running_ns;

    for (size_t i = 0; same && i < got->count; i++) {
        const struct read_value member = read_values_get(got, i);
        same = memcmp(&member, &expected->members[i], sizeof(member)) == 0;
    }
    return same;
}

static bool same_sample(const struct sample *got, const struct expected *expected) {
#define SAME(member) (got->member == expected->sample.member)
    return SAME(misc) && SAME(id) && SAME(ip) && SAME(pid) && SAME(tid) && SAME(time_ns) &&
           SAME(addr) && SAME(stream_id) && SAME(cpu) && SAME(period) && SAME(callchain) &&
           SAME(callchain_count) && SAME(raw) && SAME(raw_size) && SAME(branches) &&
           SAME(branch_count) && SAME(branch_hw_index) && SAME(branch_counters) &&
           SAME(user_regs.abi) && SAME(user_regs.values) && SAME(user_regs.count) && SAME(stack) &&
           SAME(stack_size) && SAME(weight) && SAME(weight2) && SAME(weight3) && SAME(data_src) &&
           SAME(transaction) && SAME(intr_regs.abi) && SAME(intr_regs.values) &&
           SAME(intr_regs.count) && SAME(phys_addr) && SAME(cgroup_id) && SAME(data_page_size) &&
           SAME(code_page_size) && SAME(aux) && SAME(aux_size) && same_read(&got->read, expected);
}

/* All 25 million take over ten seconds, so without PERFWATCH_TEST_EXHAUSTIVE=1 it is every 31st. */
static void every_combination_of_sample_fields(void **state) {
    const uint64_t step = getenv("PERFWATCH_TEST_EXHAUSTIVE") ? 1 : 31;
    struct builder builder = {0};
    uint64_t seed = 1;

    for (uint64_t fields = 0; fields < 1 << SAMPLE_BITS; fields += step) {
        struct expected expected;
        struct sample got;

        if (HAS(WEIGHT) && HAS(WEIGHT_STRUCT))
            continue; /* the kernel refuses the pair */
        builder.entropy = random_next(&seed);
        const struct record_layout layout = layout_with(fields, builder.entropy);
        build_sample(&builder, &layout, &expected);
        if (record_decode_sample(&layout, &builder.header, &got) < 0 ||
            !same_sample(&got, &expected) ||
            record_time_ns(&layout, &builder.header) != got.time_ns)
            fail_msg("sample_type %#jx, read_format %#jx", fields, layout.read_format);
    }
}

static void a_missing_branch_stack_has_no_index(void **state) {
    const struct record_layout layout = {
        .sample_type = PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_CGROUP, .branch_hw_index = true};
    struct builder builder;
    struct sample got;

    start(&builder, PERF_RECORD_SAMPLE, 0);
    put64(&builder, 0);
    put64(&builder, 99);
    assert_int_equal(record_decode_sample(&layout, &builder.header, &got), 0);
    assert_int_equal(got.branch_hw_index, 0);
    assert_int_equal(got.cgroup_id, 99);
}

static void every_read_format(void **state) {
    for (uint64_t format = 0; format < READ_FORMATS; format++) {
        for (uint64_t members = 0; members < 4; members++) {
            struct builder builder = {.entropy = members << 2};
            struct expected expected = {0};
            struct read_values got;

            start(&builder, 0, 0);
            put_read(&builder, format, &expected);
            const size_t size = builder.header.size - sizeof(builder.header);
            assert_int_equal(record_decode_read(format, &builder.words[1], size, &got), 0);
            assert_true(same_read(&got, &expected));
            for (size_t cut = 0; cut < size; cut++)
                assert_int_equal(record_decode_read(format, &builder.words[1], cut, &got),
                                 -EBADMSG);
        }
    }
}

/* On the heap and no longer than it claims, so that the sanitizer sees any read past its end. */
static struct perf_event_header *exact_copy(const struct builder *builder, size_t size) {
    struct perf_event_header *copy = malloc(size);

    if (!copy)
        abort();
    memcpy(copy, builder->bytes, size);
    copy->size = (uint16_t)size;
    return copy;
}

static void assert_within(const struct perf_event_header *record, const void *part, size_t count,
                          size_t item_size) {
    const size_t offset = (uintptr_t)part - (uintptr_t)record;

    assert_true(count == 0 ||
                (offset <= record->size && count <= (record->size - offset) / item_size));
}

static void cut_samples_are_refused(void **state) {
    struct builder builder = {0};
    uint64_t seed = 2;

    for (int round = 0; round < 2000; round++) {
        struct record_layout layout = layout_with(random_next(&seed), random_next(&seed));
        struct expected expected;
        struct sample got;

        layout.branch_hw_index = false; /* with it, two sizes can be right */
        builder.entropy = random_next(&seed);
        build_sample(&builder, &layout, &expected);
        for (size_t size = sizeof(builder.header); size < builder.header.size; size += 4) {
            CLEANUP(freep) struct perf_event_header *cut = exact_copy(&builder, size);
            assert_int_equal(record_decode_sample(&layout, cut, &got), -EBADMSG);
        }
    }
}

static void scrambled_samples_never_point_outside(void **state) {
    static const uint64_t counts[] = {0, 1, 3, 8, 12, 1000, 1ULL << 61, (1ULL << 61) + 1, ~0ULL};
    struct builder builder = {0};
    uint64_t seed = 3;
    unsigned refused = 0;

    for (int round = 0; round < 100000; round++) {
        const struct record_layout layout =
            layout_with(random_next(&seed) | PERF_SAMPLE_IP, random_next(&seed));
        struct expected expected;
        struct sample got;

        builder.entropy = random_next(&seed);
        build_sample(&builder, &layout, &expected);
        for (int i = 0; i < 2; i++)
            builder.words[1 + random_below(&seed, builder.header.size / 8U - 1)] =
                counts[random_below(&seed, ARRAY_SIZE(counts))];

        CLEANUP(freep) struct perf_event_header *record = exact_copy(&builder, builder.header.size);
        if (record_decode_sample(&layout, record, &got) < 0) {
            refused++;
            continue;
        }
        assert_within(record, got.read.words, got.read.count, got.read.stride * sizeof(uint64_t));
        assert_within(record, got.callchain, got.callchain_count, 8);
        assert_within(record, got.raw, got.raw_size, 1);
        assert_within(record, got.branches, got.branch_count, 24);
        assert_within(record, got.user_regs.values, got.user_regs.count, 8);
        assert_within(record, got.intr_regs.values, got.intr_regs.count, 8);
        assert_within(record, got.stack, got.stack_size, 1);
        assert_within(record, got.aux, got.aux_size, 1);
    }
    assert_in_range(refused, 10000, 90000);
}

static void put_trailer(struct builder *builder, uint64_t fields) {
    if (HAS(TID)) {
        put32(builder, 11);
        put32(builder, 12);
    }
    if (HAS(TIME))
        put64(builder, 13);
    if (HAS(ID))
        put64(builder, 14);
    if (HAS(STREAM_ID))
        put64(builder, 15);
    if (HAS(CPU)) {
        put32(builder, 16);
        put32(builder, 0);
    }
    if (HAS(IDENTIFIER))
        put64(builder, 14);
}

static void every_trailer(void **state) {
    for (uint64_t fields = 0; fields < (uint64_t)PERF_SAMPLE_IDENTIFIER * 2; fields++) {
        const struct record_layout layout = layout_with(fields, 0);
        struct builder builder;
        struct sideband got;
        uint64_t id;

        start(&builder, PERF_RECORD_CGROUP, 0);
        put64(&builder, 5);
        put_string(&builder, "/a.slice");
        put_trailer(&builder, fields);
        assert_int_equal(record_decode_sideband(&layout, &builder.header, &got), 0);
        assert_int_equal(got.cgroup.id, 5);
        assert_string_equal(got.cgroup.path, "/a.slice");
        assert_int_equal(got.pid, HAS(TID) ? 11 : 0);
        assert_int_equal(got.tid, HAS(TID) ? 12 : 0);
        assert_int_equal(got.time_ns, HAS(TIME) ? 13 : 0);
        assert_int_equal(got.id, HAS(ID) || HAS(IDENTIFIER) ? 14 : 0);
        assert_int_equal(got.stream_id, HAS(STREAM_ID) ? 15 : 0);
        assert_int_equal(got.cpu, HAS(CPU) ? 16 : 0);
        assert_int_equal(record_time_ns(&layout, &builder.header), got.time_ns);
        assert_int_equal(record_identifier(&builder.header, &id), 0);
        assert_true(!HAS(IDENTIFIER) || id == 14);
    }
}

/* Completes and decodes the record, after checking that each shorter one is refused. */
static struct sideband finish(struct builder *builder, bool build_id) {
    const struct record_layout layout = {.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                                         .sample_id_all = true,
                                         .build_id = build_id};
    struct sideband got;

    put_trailer(builder, layout.sample_type);
    for (size_t size = sizeof(builder->header); size < builder->header.size; size += 8) {
        CLEANUP(freep) struct perf_event_header *cut = exact_copy(builder, size);
        assert_int_equal(record_decode_sideband(&layout, cut, &got), -EBADMSG);
    }
    assert_int_equal(record_decode_sideband(&layout, &builder->header, &got), 0);
    assert_int_equal(got.type, builder->header.type);
    return got;
}

static void put_numbers(struct builder *builder, uint32_t narrow, uint64_t wide) {
    for (uint32_t i = 1; i <= narrow; i++)
        put32(builder, i);
    for (uint64_t i = 1; i <= wide; i++)
        put64(builder, 100 + i);
}

static struct sideband mapping(struct builder *builder, bool build_id) {
    start(builder, PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID);
    put_numbers(builder, 2, 3);
    put(builder, "\x14\0\0\0twenty bytes of hash", 24);
    put32(builder, 5);
    put32(builder, 2);
    put_string(builder, "/usr/bin/true");
    return finish(builder, build_id);
}

static void mappings_have_a_build_id_only_if_it_was_asked_for(void **state) {
    struct builder builder;
    struct sideband got = mapping(&builder, true);

    assert_true(got.pid == 1 && got.tid == 2 && got.time_ns == 13);
    assert_true(got.mmap.start == 101 && got.mmap.length == 102 && got.mmap.offset == 103);
    assert_true(got.mmap.prot == 5 && got.mmap.flags == 2 && got.mmap.inode == 0);
    assert_string_equal(got.mmap.path, "/usr/bin/true");
    assert_int_equal(got.mmap.build_id_size, 20);
    assert_memory_equal(got.mmap.build_id, "twenty bytes of hash", 20);

    got = mapping(&builder, false);
    assert_null(got.mmap.build_id);
    assert_memory_equal(&got.mmap.minor, "twen", 4);
    assert_memory_equal(&got.mmap.inode, "ty bytes", 8);
}

static void other_sideband_records(void **state) {
    struct builder builder;
    struct sideband got;

    start(&builder, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC);
    put_numbers(&builder, 2, 0);
    put_string(&builder, "12345678");
    got = finish(&builder, false);
    assert_true(got.pid == 1 && got.tid == 2 && got.comm.exec);
    assert_string_equal(got.comm.name, "12345678");

    start(&builder, PERF_RECORD_FORK, 0);
    put_numbers(&builder, 4, 1);
    got = finish(&builder, false);
    assert_true(got.pid == 1 && got.task.ppid == 2 && got.tid == 3 && got.task.ptid == 4);
    assert_int_equal(got.time_ns, 101);

    start(&builder, PERF_RECORD_SWITCH, 0);
    got = finish(&builder, false);
    assert_true(got.pid == 11 && !got.context_switch.out && got.context_switch.other_pid == 0);

    start(&builder, PERF_RECORD_SWITCH_CPU_WIDE,
          PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
    put_numbers(&builder, 2, 0);
    got = finish(&builder, false);
    assert_true(got.context_switch.out && got.context_switch.preempted);
    assert_true(got.tid == 12 && got.context_switch.other_tid == 2);

    start(&builder, PERF_RECORD_THROTTLE, 0);
    put_numbers(&builder, 0, 3);
    got = finish(&builder, false);
    assert_true(got.time_ns == 101 && got.id == 102 && got.stream_id == 103);

    start(&builder, PERF_RECORD_LOST, 0);
    put_numbers(&builder, 0, 2);
    assert_int_equal(finish(&builder, false).lost.count, 102);

    start(&builder, PERF_RECORD_LOST_SAMPLES, 0);
    put_numbers(&builder, 0, 1);
    assert_int_equal(finish(&builder, false).lost.count, 101);

    start(&builder, 999, 0);
    assert_int_equal(finish(&builder, false).time_ns, 13);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_combination_of_sample_fields),
        cmocka_unit_test(a_missing_branch_stack_has_no_index),
        cmocka_unit_test(every_read_format),
        cmocka_unit_test(cut_samples_are_refused),
        cmocka_unit_test(scrambled_samples_never_point_outside),
        cmocka_unit_test(every_trailer),
        cmocka_unit_test(mappings_have_a_build_id_only_if_it_was_asked_for),
        cmocka_unit_test(other_sideband_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
