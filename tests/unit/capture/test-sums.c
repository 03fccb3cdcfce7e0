/* Scaling, which only hardware counters need, on made-up readings. */
#include "daemon/capture/sums.h"
#include "tests/unit/capture/planning.h"

/* Adds a station whose counters are all of the first event. */
static void add(struct sums *sums, const struct plan *plan, pid_t tid, struct reading first,
                struct reading second) {
    CLEANUP(freep)
    struct station *station = calloc(1, sizeof(*station) + 2 * sizeof(*station->counters));

    station->tid = tid;
    station->count = 2;
    station->counters[0] = (struct counter){.cpu = -1, .reading = first};
    station->counters[1] = (struct counter){.cpu = -1, .reading = second};
    sums_add(sums, plan, station, SUMS_WHOLE);
}

/* -1 for unknown. */
static int64_t estimate(const struct sums *sums) {
    uint64_t value;
    return event_sum_estimate(&sums->totals[0], &value) ? (int64_t)value : -1;
}

static int64_t estimate_thread(const char *body, struct reading first, struct reading second) {
    CLEANUP(plan_freep) struct plan *plan = plan_of(body);
    struct sums sums = {0};

    add(&sums, plan, 1, first, second);
    return estimate(&sums);
}

static void test_time_on_another_kind_of_core_is_not_scaled_for(void **state) {
    const struct reading big = {700, 100, 30};

    assert_int_equal(
        estimate_thread("{'events':'cycles','pid':1}", big, (struct reading){300, 100, 70}), 1000);
    assert_int_equal(
        estimate_thread("{'events':'cycles','pid':1}", big, (struct reading){300, 100, 20}), 2000);
    assert_int_equal(
        estimate_thread("{'events':'cpu_core/r3c/','pid':1}", big, (struct reading){0}), 700);
    assert_int_equal(estimate_thread("{'events':'cs','pid':1}", big, (struct reading){0}), 700);
}

static void test_what_never_ran_is_unknown_and_what_was_idle_is_zero(void **state) {
    CLEANUP(plan_freep) struct plan *plan = plan_of("{'events':'cycles','all':true}");
    const struct reading none = {0};
    struct sums sums = {0};

    add(&sums, plan, 0, none, none);
    assert_int_equal(estimate(&sums), 0);
    add(&sums, plan, 0, (struct reading){0, 100, 0}, none);
    assert_int_equal(estimate(&sums), -1);
    add(&sums, plan, 0, (struct reading){50, 100, 50}, none);
    assert_int_equal(estimate(&sums), 200);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_time_on_another_kind_of_core_is_not_scaled_for),
        cmocka_unit_test(test_what_never_ran_is_unknown_and_what_was_idle_is_zero),
    };
    return cmocka_run_group_tests(tests, make_machine, remove_machine);
}
