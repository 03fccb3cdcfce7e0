#include "common/clock.h"
#include "daemon/collect/peers/unix-hook.h"
#include "tests/unit/unit.h"

struct traffic {
    uint64_t calls_per_ms;
    /* Of Unix requests, which come at random. */
    uint64_t latency_ms;
    uint64_t mean_period_ms; /* 0 for none */
};

struct run {
    struct unix_hook hook;
    uint64_t seed;
    uint64_t now_ms;
    uint64_t calls;
};

#define NEW_RUN \
    { .hook = {.cheap_calls_per_second = 10000, .attached = true}, .seed = 1 }

/* Returns the percentage of the time for which the hook was attached. */
static uint64_t go_on(struct run *run, uint64_t seconds, struct traffic traffic) {
    struct unix_hook *hook = &run->hook;
    uint64_t attached_ms = 0;

    for (uint64_t i = 0; i < 1000 * seconds; i++) {
        const uint64_t now_ns = ++run->now_ms * NS_PER_MS;
        const bool asks =
            traffic.mean_period_ms > 0 && random_below(&run->seed, traffic.mean_period_ms) == 0;

        attached_ms += hook->attached;
        run->calls += hook->attached * traffic.calls_per_ms;
        if (hook->attached && asks)
            unix_hook_note_wait(hook, traffic.latency_ms * NS_PER_MS, now_ns);
        if (now_ns >= hook->due_ns)
            unix_hook_decide(hook, run->calls, (uint32_t)random_next(&run->seed), now_ns);
    }
    return (attached_ms / seconds + 5) / 10;
}

static uint64_t attached_percent(uint64_t calls_per_ms, uint64_t latency_ms, uint64_t period_ms) {
    return go_on(&(struct run)NEW_RUN, 1000, (struct traffic){calls_per_ms, latency_ms, period_ms});
}

static void it_stays_while_it_is_cheap_or_a_client_suffers(void **state) {
    assert_int_equal(attached_percent(5, 0, 0), 100);
    assert_int_equal(attached_percent(5, 1, 1), 100);
    assert_int_equal(attached_percent(100, 50, 1), 100);
    assert_in_range(attached_percent(100, 25, 400), 95, 100);
}

static void else_it_is_attached_for_trials_only(void **state) {
    assert_int_equal(attached_percent(100, 1, 1), 10);
    assert_in_range(attached_percent(100, 25, 5000), 2, 20);
}

static void trials_are_rare_until_a_unix_client_asks(void **state) {
    static const uint64_t latencies_ms[] = {1, 50};
    static const uint64_t percents[] = {10, 100};

    for (size_t i = 0; i < 2; i++) {
        const struct traffic tcp = {.calls_per_ms = 100};
        const struct traffic both = {100, latencies_ms[i], 1};
        struct run run = NEW_RUN;

        go_on(&run, 31, tcp);
        assert_int_equal(go_on(&run, 100, tcp), 2);
        go_on(&run, 8, both);
        assert_int_equal(go_on(&run, 100, both), percents[i]);
    }
}

static void a_slow_request_ends_a_pause(void **state) {
    const struct traffic tcp = {.calls_per_ms = 100};
    struct run run = NEW_RUN;

    go_on(&run, 100, tcp);
    assert_false(run.hook.attached);
    unix_hook_note_wait(&run.hook, 20 * NS_PER_MS, run.now_ms * NS_PER_MS);
    assert_int_equal(go_on(&run, 2, tcp), 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_stays_while_it_is_cheap_or_a_client_suffers),
        cmocka_unit_test(else_it_is_attached_for_trials_only),
        cmocka_unit_test(trials_are_rare_until_a_unix_client_asks),
        cmocka_unit_test(a_slow_request_ends_a_pause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
