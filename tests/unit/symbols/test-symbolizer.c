/* The daemon's side, with this program as the worker: the real one, or one that misbehaves. */

#include "tests/unit/unit.h"

#include <signal.h>
#include <sys/mman.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "daemon/symbols/symbolizer.h"
#include "daemon/symbols/worker/file-request.h"
#include "daemon/symbols/worker/worker.h"

#define ROLE "TEST_WORKER_ROLE"

struct outcome {
    unsigned calls;
    char function[STACK_NAME_MAX];
    char object[STACK_NAME_MAX];
    struct symbolizer_status status;
};

/* Dies on any file that it is given. */
static _Noreturn void play_fragile_worker(bool babble) {
    static uint64_t input[QUERY_SIZE_MAX / sizeof(uint64_t)];
    const struct query *query = (const struct query *)input;
    struct current_input *current_input =
        mmap(NULL, sizeof(*current_input), PROT_WRITE, MAP_SHARED, WORKER_FD_CURRENT_INPUT, 0);

    while (read(WORKER_FD_QUERIES, input, sizeof(input)) > 0) {
        const struct mapping *mappings =
            (const struct mapping *)((const uint64_t *)(query + 1) + 1);
        const struct answer answer = {.serial = query->serial,
                                      .size = sizeof(answer),
                                      .frame_count = babble,
                                      .cut_short = true};
        struct file_request request = {.query_serial = query->serial, .kind = FILE_MAPPED};

        while (mappings[request.mapping].kind != MAPPING_FILE)
            request.mapping++;
        if (!babble && file_request_send(&request) >= 0) {
            current_input->id = mappings[request.mapping].file_id;
            raise(SIGKILL);
        }
        if (write(WORKER_FD_QUERIES, &answer, sizeof(answer)) < 0)
            break;
    }
    _exit(EXIT_SUCCESS);
}

static void on_call(void *context, const void *note, const struct stack *stack) {
    struct outcome *outcome = context;

    assert_int_equal(*(const unsigned *)note, outcome->calls++);
    if (!stack || stack->count == 0)
        return;
    snprintf(outcome->function, STACK_NAME_MAX, "%s", stack->frames->function);
    snprintf(outcome->object, STACK_NAME_MAX, "%s", stack->frames->object);
}

/* Submits samples in on_call() and a mark, to workers in this role. More than one have stacks.
 * With several workers, all but the first are of made-up threads, so that each gets some. */
static void run(const char *role, unsigned count, size_t workers, struct outcome *outcome) {
    static const uint8_t stack[QUERY_STACK_MAX];
    const struct arch *arch = arch_native();
    uint64_t registers[64] = {0};
    struct event_base *base = event_base_new();
    struct symbolizer *symbolizer;
    struct error error;
    unsigned number = 0;
    const struct symbolizer_callback callback = {on_call, outcome, &number, sizeof(number),
                                                 .can_wait = true};
    struct sample sample = {
        .misc = PERF_RECORD_MISC_USER,
        .pid = (uint32_t)getpid(),
        .tid = (uint32_t)getpid(),
        .ip = (uintptr_t)on_call,
        .time_ns = clock_now_ns(CLOCK_MONOTONIC),
    };

    if (count > 1) {
        registers[arch->perf_pc] = sample.ip;
        sample.user_regs = (struct sample_regs){PERF_SAMPLE_REGS_ABI_64, registers,
                                                (size_t)__builtin_popcountll(arch->perf_mask)};
        sample.stack = stack;
        sample.stack_size = sizeof(stack);
    }
    setenv(ROLE, role, true);
    struct symbolizer_limits limits = SYMBOLIZER_LIMITS_MIN;
    limits.workers = workers;
    assert_int_equal(symbolizer_new(&symbolizer, base, limits, &error), 0);
    struct process_table processes = {.registry = symbolizer_registry(symbolizer)};
    for (; number < count; number++) {
        assert_int_equal(symbolizer_submit(symbolizer, &processes, &sample, &callback), 0);
        sample.tid += workers > 1;
    }
    assert_int_equal(symbolizer_mark(symbolizer, &callback), 0);
    process_table_clear(&processes);
    while (outcome->calls <= count)
        assert_int_equal(event_base_loop(base, EVLOOP_ONCE), 0);
    outcome->status = symbolizer_status(symbolizer);
    symbolizer_free(symbolizer);
    event_base_free(base);
}

static void test_a_lone_address_is_named(void **state) {
    struct outcome outcome = {0};

    run("real", 1, 1, &outcome);
    assert_string_equal(outcome.function, "on_call");
    assert_int_equal(outcome.status.restarts, 0);
}

static void test_a_flood_loses_stacks_but_no_sample(void **state) {
    struct outcome outcome = {0};

    run("real", 30000, 1, &outcome);
    assert_string_equal(outcome.function, "on_call");
    assert_in_range(outcome.status.dropped_stacks, 29000, 30000);
    assert_int_equal(outcome.status.restarts, 0);
}

/* on_call() checks the order. */
static void test_several_workers_keep_the_order(void **state) {
    struct outcome outcome = {0};

    run("real", 300, 3, &outcome);
    assert_string_equal(outcome.function, "on_call");
    assert_int_equal(outcome.status.dropped_stacks + outcome.status.restarts, 0);

    outcome = (struct outcome){0};
    run("real", 30000, 3, &outcome);
    assert_in_range(outcome.status.dropped_stacks, 29000, 30000);
    assert_int_equal(outcome.status.restarts, 0);
}

static void test_a_file_that_ends_two_workers_is_kept_from_the_third(void **state) {
    struct outcome outcome = {0};

    run("fragile", 1, 1, &outcome);
    assert_int_equal(outcome.status.restarts, 2);
    assert_int_equal(outcome.status.dropped_stacks, 0);
}

static void test_without_a_sane_worker_a_sample_keeps_its_object(void **state) {
    struct outcome outcome = {0};

    run("babbling", 1, 1, &outcome);
    assert_string_equal(outcome.function, "");
    assert_non_null(strstr(outcome.object, "symbolizer"));
    assert_int_equal(outcome.status.dropped_stacks, 1);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_lone_address_is_named),
        cmocka_unit_test(test_a_flood_loses_stacks_but_no_sample),
        cmocka_unit_test(test_several_workers_keep_the_order),
        cmocka_unit_test(test_a_file_that_ends_two_workers_is_kept_from_the_third),
        cmocka_unit_test(test_without_a_sane_worker_a_sample_keeps_its_object),
    };
    const char *role = getenv(ROLE);

    if (role && worker_is_wanted(argc, argv)) {
        if (strcmp(role, "real") == 0)
            worker_run();
        play_fragile_worker(strcmp(role, "babbling") == 0);
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
