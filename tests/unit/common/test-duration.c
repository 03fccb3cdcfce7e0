#include <errno.h>

#include "common/array.h"
#include "common/clock.h"
#include "common/duration.h"
#include "tests/unit/unit.h"

static uint64_t parsed(const char *text) {
    struct error error;
    uint64_t ns = 0;

    if (duration_parse(text, &ns, &error) < 0)
        fail_msg("%s", error.message);
    return ns;
}

static void reads_what_people_type(void **state) {
    assert_int_equal(parsed("90"), 90 * NS_PER_SECOND);
    assert_int_equal(parsed("1h30m"), 90 * NS_PER_MINUTE);
    assert_int_equal(parsed(" 1.5 Hours\r\n"), 90 * NS_PER_MINUTE);
    assert_int_equal(parsed("1 day 10 min"), NS_PER_DAY + 10 * NS_PER_MINUTE);
    assert_int_equal(parsed("250ms"), 250 * NS_PER_MS);
    assert_int_equal(parsed(".1s"), 100 * NS_PER_MS);
}

static void refuses_the_rest(void **state) {
    static const char *const texts[] = {"",     "s",   "-5s", "1h30", "5 fortnights",
                                        "1e3s", "5s!", "nan", "1,5s", "99999999999999999999999d"};

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        struct error error;
        uint64_t ns;
        assert_int_equal(duration_parse(texts[i], &ns, &error), -EINVAL);
    }
}

static void prints_the_two_largest_units(void **state) {
    assert_string_equal(duration_format(0).text, "0s");
    assert_string_equal(duration_format(250 * NS_PER_MS).text, "250ms");
    assert_string_equal(duration_format(1500 * NS_PER_MS).text, "1.5s");
    assert_string_equal(duration_format(90 * NS_PER_MINUTE + NS_PER_SECOND).text, "1h30m");
    assert_string_equal(duration_format(NS_PER_SECOND - 1).text, "1s");
    assert_string_equal(duration_format(2000 * NS_PER_DAY).text, "2000d");
}

static void reads_back_what_it_prints(void **state) {
    uint64_t seed = 1;

    for (int round = 0; round < 50000; round++) {
        const uint64_t whole_ns = random_below(&seed, 3650 * NS_PER_DAY);
        const uint64_t ns = whole_ns >> random_below(&seed, 58);
        /* The most that is dropped is just under an hour in a day. */
        assert_in_range(parsed(duration_format(ns).text), ns - ns / 24, ns + ns / 100);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_what_people_type),
        cmocka_unit_test(refuses_the_rest),
        cmocka_unit_test(prints_the_two_largest_units),
        cmocka_unit_test(reads_back_what_it_prints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
