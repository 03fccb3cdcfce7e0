/* The layer against the running kernel, watching only this process. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "common/clock.h"
#include "daemon/perf/catalog.h"
#include "daemon/perf/event.h"
#include "daemon/perf/open.h"
#include "daemon/perf/pmu.h"
#include "daemon/perf/record.h"
#include "daemon/perf/ring.h"
#include "daemon/perf/tracepoint.h"
#include "tests/unit/unit.h"

#define RING_BYTES ((size_t)1 << 18)

static void skip_if(bool condition, const char *reason) {
    if (condition) {
        print_message("%s\n", reason);
        skip();
    }
}

static struct perf_event_attr attr_of(const char *name) {
    CLEANUP(event_list_deinit) struct event_list list = {0};
    struct error error;

    if (event_list_parse(&list, name, &error) < 0)
        fail_msg("%s", error.message);
    return list.events[0].attr;
}

static void require_perf(void) {
    struct perf_event_attr attr = attr_of("dummy");
    CLEANUP(closep) int fd = perf_open(&attr, -1, 0, -1, 0);

    skip_if(fd < 0, "perf_event_open is not allowed");
}

static int open_on_self(struct perf_event_attr *attr) {
    const int fd = perf_open(attr, 0, -1, -1, 0);

    assert_true(fd >= 0);
    assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
    return fd;
}

/* Returns the address that was touched. */
static uintptr_t touch_pages(size_t count) {
    const size_t page = (size_t)getpagesize();
    char *memory =
        mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise(memory, count * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++)
        ((volatile char *)memory)[i * page] = 1;
    munmap(memory, count * page);
    return (uintptr_t)memory;
}

struct watch {
    struct record_layout layout;
    uint64_t id;
    uint64_t start_ns;
    uintptr_t address;
    uint64_t samples;
    uint64_t at_address;
};

static bool check_sample(const struct perf_event_header *record, void *context) {
    struct watch *watch = context;
    const uint64_t fields = watch->layout.sample_type;
    struct sample sample;

    if (record->type != PERF_RECORD_SAMPLE)
        return true;
    assert_int_equal(record_decode_sample(&watch->layout, record, &sample), 0);
    watch->samples++;
    watch->at_address += sample.addr == watch->address;
    if (fields & PERF_SAMPLE_TID)
        assert_int_equal(sample.tid, gettid());
    if (fields & PERF_SAMPLE_TIME)
        assert_in_range(sample.time_ns, watch->start_ns, clock_now_ns(CLOCK_MONOTONIC));
    if (fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER))
        assert_int_equal(sample.id, watch->id);
    if (fields & PERF_SAMPLE_READ)
        assert_int_equal(read_values_get(&sample.read, 0).id, watch->id);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        assert_int_equal(sample.callchain[0], PERF_CONTEXT_USER);
    if (fields & PERF_SAMPLE_REGS_USER)
        assert_int_equal(sample.user_regs.count, 3);
    if (fields & PERF_SAMPLE_STACK_USER)
        assert_in_range(sample.stack_size, 0, 256);
    if (fields & PERF_SAMPLE_CODE_PAGE_SIZE)
        assert_int_equal(sample.code_page_size % (uint64_t)getpagesize(), 0);
    return true;
}

static void real_samples_decode_with_any_fields(void **state) {
    /* Branch stacks and AUX need hardware, and the two weights exclude each other. */
    const uint64_t possible =
        (PERF_SAMPLE_MAX - 1) &
        ~(uint64_t)(PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_AUX | PERF_SAMPLE_WEIGHT);
    uint64_t seed = 1;

    require_perf();
    for (int round = 0; round < 100; round++) {
        struct perf_event_attr attr = attr_of("page-faults/period=1/u");
        CLEANUP(ring_freep) struct ring *ring = NULL;

        attr.sample_type =
            (round == 0 ? possible : random_next(&seed) & possible) | PERF_SAMPLE_ADDR;
        attr.read_format = random_below(&seed, PERF_FORMAT_MAX) | PERF_FORMAT_ID;
        attr.sample_regs_user = attr.sample_regs_intr = 0x1c0;
        attr.sample_stack_user = 256;

        struct watch watch = {.layout = record_layout_of(&attr),
                              .start_ns = clock_now_ns(CLOCK_MONOTONIC)};
        CLEANUP(closep) int fd = perf_open(&attr, 0, -1, -1, 0);
        skip_if(round == 0 && fd == -EINVAL, "this kernel lacks some sample fields");
        assert_int_equal(ioctl(fd, PERF_EVENT_IOC_ID, &watch.id), 0);
        assert_int_equal(ring_new(&ring, fd, RING_BYTES), 0);
        watch.address = touch_pages(8);
        ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
        assert_int_equal(ring_drain(ring, SIZE_MAX, check_sample, &watch), 0);
        assert_int_equal(watch.at_address, 1);
    }
}

static void samples_and_loss_add_up_to_the_count(void **state) {
    struct perf_event_attr attr = attr_of("page-faults/period=1/u");
    CLEANUP(ring_freep) struct ring *ring = NULL;
    uint64_t count;

    require_perf();
    attr.disabled = 1;
    attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    struct watch watch = {.layout = record_layout_of(&attr)};
    CLEANUP(closep) int fd = open_on_self(&attr);
    assert_int_equal(ring_new(&ring, fd, (size_t)getpagesize()), 0);

    /* The kernel reports a loss with the next record that fits. */
    for (size_t pages = 5000; pages > 0; pages /= 5000) {
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
        touch_pages(pages);
        ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
        assert_int_equal(ring_drain(ring, SIZE_MAX, check_sample, &watch), 0);
    }
    assert_int_equal(read(fd, &count, sizeof(count)), sizeof(count));
    assert_true(count > 5000 && ring_stats(ring)->lost > 0);
    assert_int_equal(watch.samples + ring_stats(ring)->lost, count);
}

static void real_sideband_decodes(void **state) {
    struct perf_event_attr attr = attr_of("dummy");
    CLEANUP(ring_freep) struct ring *ring = NULL;
    bool renamed = false, mapped = false, forked = false, switched = false;

    require_perf();
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
    attr.sample_id_all = attr.comm = attr.task = attr.context_switch = attr.mmap = attr.mmap2 = 1;
    const struct record_layout layout = record_layout_of(&attr);
    CLEANUP(closep) int fd = open_on_self(&attr);
    assert_int_equal(ring_new(&ring, fd, RING_BYTES), 0);

    prctl(PR_SET_NAME, "renamed");
    const void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const pid_t child = fork();
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
    usleep(1000);

    for (const struct perf_event_header *record; ring_peek(ring, &record) > 0; ring_advance(ring)) {
        struct sideband got;

        assert_int_equal(record_decode_sideband(&layout, record, &got), 0);
        assert_in_range(got.time_ns, 1, clock_now_ns(CLOCK_MONOTONIC));
        renamed |= got.type == PERF_RECORD_COMM && strcmp(got.comm.name, "renamed") == 0;
        mapped |= got.type == PERF_RECORD_MMAP2 && got.mmap.start == (uintptr_t)code &&
                  got.mmap.prot == (PROT_READ | PROT_EXEC);
        forked |= got.type == PERF_RECORD_FORK && got.pid == (uint32_t)child &&
                  got.task.ppid == (uint32_t)getpid();
        switched |= got.type == PERF_RECORD_SWITCH && got.context_switch.out;
    }
    assert_true(renamed && mapped && forked && switched);
}

static void a_tracepoint_counts_what_it_names(void **state) {
    struct event_list list;
    struct error error;
    uint64_t count;

    require_perf();
    skip_if(tracepoint_find("syscalls", "sys_enter_getppid", &count) < 0,
            "tracefs or its system call events are not available");
    struct perf_event_attr attr = attr_of("SYSCALLS:sys_enter_GETPPID");
    CLEANUP(closep) int fd = open_on_self(&attr);
    for (int i = 0; i < 25; i++)
        assert_true(getppid() >= 0);
    assert_int_equal(read(fd, &count, sizeof(count)), sizeof(count));
    assert_int_equal(count, 25);

    assert_int_equal(event_list_parse(&list, "sched:sched_swich", &error), -ENOENT);
    assert_non_null(strstr(error.message, "did you mean 'sched:sched_switch'?"));
}

static void an_event_of_another_cpu_says_so(void **state) {
    struct event_list list;
    struct error error;

#ifndef __x86_64__
    skip_if(true, "libpfm4 has Intel's tables only on x86");
#endif
    /* Only the Pentium 4 has it. */
    assert_int_equal(event_list_parse(&list, "TC_deliver_mode:DD", &error), -ENOENT);
    assert_non_null(strstr(error.message, "belongs to another CPU"));
}

static bool open_entry(const struct catalog_entry *entry, void *context) {
    struct perf_event_attr attr = attr_of(entry->name);

    close(open_on_self(&attr));
    return ++*(size_t *)context < 3;
}

static void listed_events_open_and_listing_stops(void **state) {
    size_t count = 0;

    require_perf();
    assert_int_equal(catalog_each("Software", open_entry, &count), 0);
    assert_int_equal(count, 3);
}

static void assert_explained(struct perf_event_attr attr, const char *message) {
    struct error error;
    const int r = perf_open(&attr, 0, -1, -1, 0);

    assert_true(r < 0);
    assert_int_equal(perf_explain(&error, r, &attr), r);
    if (!strstr(error.message, message))
        fail_msg("%s", error.message);
}

static void real_refusals_are_explained(void **state) {
    struct perf_event_attr attr = attr_of("cpu-clock/freq=1/");

    require_perf();
    attr.sample_freq = perf_max_sample_rate() + 1;
    assert_explained(attr, "kernel.perf_event_max_sample_rate");

    attr = attr_of("cpu-clock/period=1000000/");
    attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
    attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
    assert_explained(attr, "cannot record branches");
}

static void missing_counters_are_explained_and_not_listed(void **state) {
    struct pmu_list pmus;
    size_t count = 0;

    require_perf();
    assert_int_equal(pmu_list_load(&pmus, PMU_DIRECTORY), 0);
    const size_t core_count = pmus.core_count;
    pmu_list_deinit(&pmus);
    skip_if(core_count > 0, "this machine has hardware counters");

    assert_explained(attr_of("cycles"), "this machine has no hardware counters");
    assert_explained(attr_of("r1a8:pp"), "this machine has no hardware counters");
    assert_int_equal(catalog_each("hardware", open_entry, &count), 0);
    assert_int_equal(catalog_each("model", open_entry, &count), 0);
    assert_int_equal(count, 0);
}

static void limits_name_the_fix(void **state) {
    const struct perf_event_attr attr = attr_of("cs");
    struct error error;

    perf_explain(&error, -EACCES, &attr);
    assert_non_null(strstr(error.message, "CAP_PERFMON"));
    perf_explain(&error, -EMFILE, &attr);
    assert_non_null(strstr(error.message, "LimitNOFILE"));
    perf_explain_mmap(&error, -EPERM);
    assert_non_null(strstr(error.message, "CAP_IPC_LOCK"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_samples_decode_with_any_fields),
        cmocka_unit_test(samples_and_loss_add_up_to_the_count),
        cmocka_unit_test(real_sideband_decodes),
        cmocka_unit_test(a_tracepoint_counts_what_it_names),
        cmocka_unit_test(an_event_of_another_cpu_says_so),
        cmocka_unit_test(listed_events_open_and_listing_stops),
        cmocka_unit_test(real_refusals_are_explained),
        cmocka_unit_test(missing_counters_are_explained_and_not_listed),
        cmocka_unit_test(limits_name_the_fix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
