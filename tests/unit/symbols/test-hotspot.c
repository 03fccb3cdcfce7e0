/* Walks of a made-up JVM, in states that a real one is in too briefly to be tested. */

#include "tests/unit/unit.h"

#include <errno.h>

#include "daemon/collect/parked-threads.h"
#include "daemon/symbols/worker/runtimes/hotspot/instructions.h"
#include "daemon/symbols/worker/runtimes/hotspot/stream.h"
#include "tests/unit/symbols/fake-jvm.h"

#define INLINED "example.Shop.inner:30 example.Shop.outer:21 "
#define OUTER "example.Shop.outer:0 "
#define MAIN "example.Shop.main:11 whole"

struct fixture {
    struct fake_jvm fake;
    struct jvm *jvm;
    uint64_t sample_ns; /* 0 for a sample that is taken just before it is walked */
    char text[FAKE_TEXT_SIZE];
};

static int attach(struct fixture *fixture) {
    jvm_free(fixture->jvm);
    fixture->jvm = NULL;
    return jvm_new(&fixture->jvm, &(struct jvm_memory){fake_read, &fixture->fake, 0},
                   fixture->fake.exports);
}

static int set_up(void **state) {
    struct fixture *fixture = *state = calloc(1, sizeof(*fixture));
    fake_jvm_init(&fixture->fake);
    return attach(fixture);
}

static int tear_down(void **state) {
    jvm_free(((struct fixture *)*state)->jvm);
    free(*state);
    return 0;
}

/* Later than any earlier reading of the clock, and earlier than any later one. */
static uint64_t a_moment(void) {
    const uint64_t before_ns = clock_now_ns(CLOCK_MONOTONIC);

    while (clock_now_ns(CLOCK_MONOTONIC) < before_ns + 2)
        continue;
    return before_ns + 1;
}

static const char *walk_from(struct fixture *fixture, struct registers registers, size_t sp_slot,
                             uint64_t fp) {
    registers.values[arch_x86_64.sp] = fake_slot(sp_slot);
    registers.values[arch_x86_64.fp] = fp;
    fake_jvm_walk(&fixture->fake, fixture->jvm, &arch_x86_64, &registers,
                  fixture->sample_ns ?: a_moment(), fixture->text);
    return fixture->text;
}

static const char *walk(struct fixture *fixture, uint64_t pc, size_t sp_slot, uint64_t fp) {
    return walk_from(fixture, (struct registers){.pc = pc}, sp_slot, fp);
}

static const char *walk_body(struct fixture *fixture) {
    return walk(fixture, fixture->fake.compiled_code + 20, 4, 0xbad);
}

static void every_state_of_a_compiled_frame_leads_to_its_caller(void **state) {
    struct fixture *fixture = *state;
    const uint64_t code = fixture->fake.compiled_code, fp = fixture->fake.interpreted_fp;

    assert_string_equal(walk(fixture, code, 9, fp), OUTER MAIN);
    assert_string_equal(walk(fixture, code + 7, 9, fp), OUTER MAIN);
    assert_string_equal(walk(fixture, code + 8, 8, fp), OUTER MAIN);
    assert_string_equal(walk_body(fixture), INLINED MAIN);
    assert_string_equal(walk(fixture, code + FAKE_CALL_RETURN, 4, 0xbad), OUTER MAIN);
    assert_string_equal(walk(fixture, code + FAKE_CALL_RETURN + 4, 8, 0xbad), OUTER MAIN);
    for (const char *offset = "\x05\x0c\x12"; *offset; offset++)
        assert_string_equal(walk(fixture, code + FAKE_CALL_RETURN + (uint64_t)*offset, 9, fp),
                            OUTER MAIN);
    /* With two registers pushed. */
    assert_string_equal(walk(fixture, code + 20, 2, 0xbad), INLINED MAIN);
}

static void a_stub_is_unwound_with_or_without_its_frame(void **state) {
    struct fixture *fixture = *state;
    struct fake_jvm *fake = &fixture->fake;

    fake->stack[3] = fake->compiled_code + FAKE_CALL_RETURN;
    assert_string_equal(walk(fixture, fake->stub_code + 9, 0, fake_slot(2)),
                        "[StubRoutines (1)]:0 " INLINED MAIN);
    /* The frame pointer is still the interpreter's, and following it would skip two frames. */
    assert_string_equal(walk(fixture, fake->stub_code, 3, fake->interpreted_fp),
                        "[StubRoutines (1)]:0 " INLINED MAIN);
}

static void entering_the_interpreter_skips_no_compiled_caller(void **state) {
    struct fixture *fixture = *state;
    struct fake_jvm *fake = &fixture->fake;
    const uint64_t return_address = fake->compiled_code + FAKE_CALL_RETURN;
    struct registers registers = {.pc = fake->interpreter_code,
                                  .values = {[0] = return_address, [13] = fake_slot(4)}};

    assert_string_equal(walk_from(fixture, registers, 1, fake->interpreted_fp),
                        "[Interpreter]:0 " INLINED MAIN);
    registers.values[0] = 0;
    fake->stack[1] = return_address;
    assert_string_equal(walk_from(fixture, registers, 1, fake->interpreted_fp),
                        "[Interpreter]:0 " INLINED MAIN);
}

static void a_deoptimised_frame_keeps_its_inlined_methods(void **state) {
    struct fixture *fixture = *state;
    struct fake_jvm *fake = &fixture->fake;

    fake->stack[3] = fake->compiled_code + FAKE_DEOPT_HANDLER;
    fake->stack[5] = fake->compiled_code + FAKE_CALL_RETURN;
    const struct jvm_memory memory = {fake_read, fake, a_moment()};
    struct registers registers = {.pc = fake->stack[3]};
    struct unwind_cursor cursor;
    struct jvm_frame frame;

    registers.values[arch_x86_64.sp] = fake_slot(4);
    unwind_init(&cursor, &arch_x86_64, &registers, fake->stack + 4, sizeof(fake->stack) - 32);
    cursor.interrupted = false;
    jvm_frame_read(fixture->jvm, &memory, &cursor, &frame);
    assert_int_equal(frame.count, 2);
    assert_string_equal(frame.calls[0].function, "example.Shop.inner");
    assert_int_equal(cursor.registers.pc, fake->stack[9]);
}

static void a_class_that_took_anothers_place_is_not_named_for_an_earlier_sample(void **state) {
    struct fixture *fixture = *state;
    struct fake_jvm *fake = &fixture->fake;

    assert_string_equal(walk_body(fixture), INLINED MAIN);
    fixture->sample_ns = a_moment();
    fake_write(fake, fake->class_name + 6, "example/Shed", 12);
    fake_put(fake, fake->compiled_blob + 304, 4, 101);
    fake_put(fake, fake->unloaded_count, 8, 1);
    assert_string_equal(walk_body(fixture), "? cut");
    fake->stack[18] = 0;
    assert_string_equal(walk(fixture, fake->interpreter_code, 10, fake->interpreted_fp), "? whole");

    fixture->sample_ns = 0;
    fake->stack[18] = fake_slot(10);
    assert_string_equal(walk_body(fixture),
                        "example.Shed.inner:30 example.Shed.outer:21 example.Shed.main:11 whole");
}

static void known_code_keeps_its_names_while_other_classes_are_unloaded(void **state) {
    struct fixture *fixture = *state;

    walk_body(fixture);
    fixture->sample_ns = a_moment();
    fake_put(&fixture->fake, fixture->fake.unloaded_count, 8, 1);
    assert_string_equal(walk_body(fixture), INLINED MAIN);
}

static void code_that_is_freed_or_replaced_is_not_named(void **state) {
    struct fixture *fixture = *state;
    struct fake_jvm *fake = &fixture->fake;

    walk_body(fixture);
    fixture->sample_ns = a_moment();
    fake_put(fake, fake->compiled_blob + 304, 4, 101);
    assert_string_equal(walk_body(fixture), "? cut");
    fixture->sample_ns = 0;
    assert_string_equal(walk_body(fixture), INLINED MAIN);
    fake_put(fake, fake->compiled_blob - 8, 1, 0);
    assert_string_equal(walk_body(fixture), "? cut");
}

static void a_batch_reads_what_it_has_in_common_once(void **state) {
    struct fixture *fixture = *state;

    fixture->sample_ns = a_moment();
    walk_body(fixture);
    fixture->fake.reads = 0;
    assert_string_equal(walk_body(fixture), INLINED MAIN);
    assert_int_equal(fixture->fake.reads, 1); /* the instructions */
}

static void a_hidden_class_does_not_give_away_its_address(void **state) {
    struct fixture *fixture = *state;

    fake_write(&fixture->fake, fixture->fake.class_name + 6, "a/B+0x7f1234", 12);
    assert_string_equal(walk_body(fixture), "a.B.inner:30 a.B.outer:21 a.B.main:11 whole");
}

static void other_versions_are_refused(void **state) {
    struct fixture *fixture = *state;
    /* 23 has other fields than these. */
    const int cases[][2] = {
        {0, -EAGAIN}, {8, -EOPNOTSUPP}, {11, 0}, {23, -EOPNOTSUPP}, {26, -EOPNOTSUPP}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        fake_put(&fixture->fake, fixture->fake.version, 4, (uint64_t)cases[i][0]);
        assert_int_equal(attach(fixture), cases[i][1]);
    }
}

static void numbers_have_two_encodings(void **state) {
    const uint8_t bytes[] = {191, 192, 1, 255, 255, 2, 0};
    struct jvm_stream old = {bytes, sizeof(bytes), 17, false},
                      new = {bytes, sizeof(bytes), 21, false};
    const uint32_t numbers[][2] = {{191, 190}, {256, 191}, {24767, 20606}, {0, 0}};

    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        assert_int_equal(jvm_stream_number(&old), numbers[i][0]);
        assert_int_equal(jvm_stream_number(&new), numbers[i][1]);
    }
    assert_true(!old.failed && new.failed);
}

static void arm64_frames_are_read_from_their_instructions(void **state) {
    struct fake_jvm *fake = &((struct fixture *)*state)->fake;
    const struct jvm_memory memory = {fake_read, fake, 0};
    const uint64_t code = fake->compiled_code;
    const struct jvm_blob blob = {.code = code, .body = code + 12, .frame_bytes = 48};
    static const struct {
        uint32_t instruction;
        struct jvm_extent before;
    } steps[] = {
        {0xd503201f, {0, false}},  /* nop */
        {0xd100c3ff, {0, false}},  /* sub sp, sp, 48 */
        {0xa9027bfd, {48, false}}, /* stp x29, x30, [sp, 32] */
        {0x97fffffd, {48, true}},  /* bl to the first */
        {0xa9427bfd, {48, true}},  /* ldp x29, x30, [sp, 32] */
        {0x9100c3ff, {48, true}},  /* add sp, sp, 48 */
        {0xeb2863ff, {0, false}},  /* cmp sp, x8 */
        {0xd65f03c0, {0, false}},  /* ret */
        {0xd503201f, {48, true}},
    };
    uint64_t target;

    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        fake_put(fake, code + 4 * i, 4, steps[i].instruction);
        const struct jvm_extent extent = jvm_extent_at(&arch_arm64, &memory, &blob, code + 4 * i);
        assert_int_equal(extent.bytes, steps[i].before.bytes);
        assert_int_equal(extent.has_record, steps[i].before.has_record);
    }
    assert_int_equal(jvm_call_before(&arch_arm64, &memory, code + 16, &target), JVM_DIRECT_CALL);
    assert_int_equal(target, code);
    assert_int_equal(jvm_call_before(&arch_arm64, &memory, code + 20, &target), JVM_NO_CALL);
}

static void a_parked_thread_waits_for_a_lock_or_for_work(void **state) {
    static const struct {
        bool is_lock_wait;
        const char *inner, *outer;
    } cases[] = {
        {true, "ObjectMonitor::EnterI", "example.Shop.checkout"},
        {true, "", "[_complete_monitor_locking_Java]"},
        {true, "java.util.concurrent.locks.LockSupport.park",
         "java.util.concurrent.locks.ReentrantLock.lock"},
        {false, "ObjectMonitor::wait", "java.lang.Object.wait"},
        {false, "java.util.concurrent.locks.AbstractQueuedSynchronizer$ConditionObject.await",
         "java.util.concurrent.LinkedBlockingQueue.take"},
        {false, "java.util.concurrent.locks.ReentrantLock.lock",
         "sun.nio.ch.ServerSocketChannelImpl.accept"},
        {false, "Monitor::wait", "CompileQueue::get"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const struct stack_frame frames[] = {{.function = cases[i].inner, .object = "[jit]"},
                                             {.function = cases[i].outer, .object = "[jit]"}};
        assert_int_equal(parking_of(&(struct stack){.frames = frames, .count = 2}),
                         cases[i].is_lock_wait ? PARKED_ON_LOCK : PARKED_IDLE);
    }
}

static void only_a_whole_stack_without_java_is_a_thread_of_the_runtime(void **state) {
    const struct stack_frame frames[] = {{.function = "", .object = "[jit]"},
                                         {.function = "Monitor::wait", .object = "/libjvm.so"}};

    assert_int_equal(parking_of(&(struct stack){.frames = frames, .count = 2}), PARKED_IDLE);
    assert_int_equal(parking_of(&(struct stack){.frames = frames + 1, .count = 1}),
                     PARKED_IN_RUNTIME);
    assert_int_equal(
        parking_of(&(struct stack){.frames = frames + 1, .count = 1, .cut_short = true}),
        PARKED_IDLE);
}

#define WITH_JVM(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_JVM(every_state_of_a_compiled_frame_leads_to_its_caller),
        WITH_JVM(a_stub_is_unwound_with_or_without_its_frame),
        WITH_JVM(entering_the_interpreter_skips_no_compiled_caller),
        WITH_JVM(a_deoptimised_frame_keeps_its_inlined_methods),
        WITH_JVM(a_class_that_took_anothers_place_is_not_named_for_an_earlier_sample),
        WITH_JVM(known_code_keeps_its_names_while_other_classes_are_unloaded),
        WITH_JVM(code_that_is_freed_or_replaced_is_not_named),
        WITH_JVM(a_batch_reads_what_it_has_in_common_once),
        WITH_JVM(a_hidden_class_does_not_give_away_its_address),
        WITH_JVM(other_versions_are_refused),
        WITH_JVM(arm64_frames_are_read_from_their_instructions),
        cmocka_unit_test(numbers_have_two_encodings),
        cmocka_unit_test(a_parked_thread_waits_for_a_lock_or_for_work),
        cmocka_unit_test(only_a_whole_stack_without_java_is_a_thread_of_the_runtime),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
