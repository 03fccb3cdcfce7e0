#include <errno.h>

#include "common/array.h"
#include "common/parse.h"
#include "tests/unit/unit.h"

static void whole_numbers_keep_to_their_range(void **state) {
    static const char *const bad[] = {"", "0", "101", "-1", "1.5", "7x", "18446744073709551617"};
    struct error error;
    uint64_t value = 0;

    assert_int_equal(parse_unsigned(" 010\r\n", 1, 100, &value, &error), 0);
    assert_int_equal(value, 10);
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_int_equal(parse_unsigned(bad[i], 1, 100, &value, &error), -EINVAL);
    assert_int_equal(value, 10);
}

static void sizes_are_powers_of_1024(void **state) {
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {{"4096", 4096}, {"64M", 67108864}, {" 64 mib ", 67108864}, {"1.5GB", 1610612736}};
    static const char *const bad[] = {"", "M", "-1M", "64", "3G", "64 Mbit", "1M1"};
    struct error error;
    uint64_t bytes = 0;

    for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
        assert_int_equal(parse_size(good[i].text, 1024, INT32_MAX, &bytes, &error), 0);
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_int_equal(parse_size(bad[i], 1024, INT32_MAX, &bytes, &error), -EINVAL);
}

static void booleans_take_the_usual_words(void **state) {
    struct error error;
    bool value = false;

    assert_int_equal(parse_boolean("Yes ", &value, &error), 0);
    assert_true(value);
    assert_int_equal(parse_boolean("OFF", &value, &error), 0);
    assert_false(value);
    assert_int_equal(parse_boolean("maybe", &value, &error), -EINVAL);
}

static void a_bad_choice_lists_the_good_ones(void **state) {
    static const char *const choices[] = {"auto", "bpf", "perf"};
    struct error error;
    size_t index = 0;

    assert_int_equal(parse_choice(" BPF", choices, ARRAY_SIZE(choices), &index, &error), 0);
    assert_int_equal(index, 1);
    assert_int_equal(parse_choice("\033", choices, ARRAY_SIZE(choices), &index, &error), -EINVAL);
    assert_string_equal(error.message, "'\\x1b' is not one of: auto, bpf, perf");
}

static void words_ignore_case_and_separators(void **state) {
    assert_true(words_equal("Sample Hz ", " sample_hz"));
    assert_true(words_equal("sample-hz", "sample_hz"));
    assert_false(words_equal("sample", "sample_hz"));
    assert_false(words_equal("sample_hz", "sample"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_numbers_keep_to_their_range),
        cmocka_unit_test(sizes_are_powers_of_1024),
        cmocka_unit_test(booleans_take_the_usual_words),
        cmocka_unit_test(a_bad_choice_lists_the_good_ones),
        cmocka_unit_test(words_ignore_case_and_separators),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
