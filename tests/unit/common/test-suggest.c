#include <string.h>

#include "common/suggest.h"
#include "tests/unit/unit.h"

static const char *nearest(const char *typed) {
    struct suggestion suggestion = {.typed = typed};

    suggestion_offer(&suggestion, "status");
    suggestion_offer(&suggestion, "stat");
    suggestion_offer(&suggestion, "top");
    return suggestion.best;
}

static void counts_edits(void **state) {
    assert_int_equal(edit_distance("kitten", "sitting"), 3);
    assert_int_equal(edit_distance("tpo", "top"), 1);
    assert_int_equal(edit_distance("TOP", "top"), 0);
    assert_int_equal(edit_distance("", "top"), 3);
}

static void long_words_are_compared_by_their_start(void **state) {
    char word[1000] = "";

    memset(word, 'a', sizeof(word) - 1);
    assert_int_equal(edit_distance(word, ""), 64);
}

static void offers_only_what_is_close(void **state) {
    assert_string_equal(nearest("stauts"), "status");
    assert_string_equal(nearest("sta"), "stat");
    assert_null(nearest("frobnicate"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_edits),
        cmocka_unit_test(long_words_are_compared_by_their_start),
        cmocka_unit_test(offers_only_what_is_close),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
