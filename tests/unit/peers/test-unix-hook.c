#include "common/clock.h"
#include "daemon/collect/peers/unix-hook.h"
#include "tests/unit/unit.h"

/* The percentage of 100 s for which it is attached. */
static uint64_t attached_percent(uint64_t calls_per_ms, uint64_t latency_ms, uint64_t period_ms) {
    struct unix_hook hook = {.cheap_calls_per_second = 10000, .attached = true};
    uint64_t seed = 1;
    uint64_t calls = 0;
    uint64_t attached_ms = 0;

    for (uint64_t now_ns = NS_PER_MS; now_ns <= 100 * NS_PER_SECOND; now_ns += NS_PER_MS) {
        if (hook.attached) {
            attached_ms++;
            calls += calls_per_ms;
            if (now_ns / NS_PER_MS % period_ms == 0)
                unix_hook_note_wait(&hook, latency_ms * NS_PER_MS, now_ns);
        }
        if (now_ns >= hook.due_ns)
            unix_hook_decide(&hook, calls, (uint32_t)random_next(&seed), now_ns);
    }
    return attached_ms / 1000;
}

static void it_stays_while_it_is_cheap_or_a_client_suffers(void **state) {
    assert_int_equal(attached_percent(5, 1, 1), 100);
    assert_int_equal(attached_percent(100, 50, 1), 100);
    assert_in_range(attached_percent(100, 25, 400), 95, 100);
}

static void else_it_is_attached_for_trials_only(void **state) {
    assert_in_range(attached_percent(100, 1, 1), 9, 10);
    assert_in_range(attached_percent(100, 25, 5000), 9, 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_stays_while_it_is_cheap_or_a_client_suffers),
        cmocka_unit_test(else_it_is_attached_for_trials_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
