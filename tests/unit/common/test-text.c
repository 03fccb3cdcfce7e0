#include <string.h>
#include <unistr.h>

#include "common/array.h"
#include "common/cleanup.h"
#include "common/text.h"
#include "tests/unit/unit.h"

#define NAME_SIZE 64

/* Built from pieces that come close to escapes and to UTF-8, which random bytes rarely do. */
static void random_name(uint64_t *seed, char name[NAME_SIZE]) {
    static const char *const pieces[] = {
        "\\", "\\x",  "x",  "5c",   "1b",   "00",   "2d", "c3",       "a9",
        "a",  "\033", "\n", "\x7f", "\xc3", "\xa9", "界", "\xc2\x9b", "\xed\xa0\x80",
    };
    char *end = name;

    *end = '\0';
    for (uint64_t count = random_below(seed, 10); count > 0; count--) {
        const char byte[] = {(char)(1 + random_below(seed, 255)), '\0'};
        end = stpcpy(end,
                     random_below(seed, 8) ? pieces[random_below(seed, ARRAY_SIZE(pieces))] : byte);
    }
}

static void assert_harmless(const char *text) {
    assert_null(u8_check((const uint8_t *)text, strlen(text)));
    assert_null(strstr(text, "\xc2\x9b"));
    for (; *text; text++)
        assert_true((unsigned char)*text >= ' ' && *text != 0x7f);
}

static void escapes_what_could_mislead(void **state) {
    static const char *const cases[][2] = {
        {"foo.service", "foo.service"},
        {"caf\xc3\xa9 世界", "caf\xc3\xa9 世界"},
        {"a\\x2db.service", "a\\x2db.service"},
        {"\033[2J", "\\x1b[2J"},
        {"\\x1b[2J", "\\x5cx1b[2J"},
        {"\xff", "\\xff"},
        {"\xc0\xaf", "\\xc0\\xaf"},          /* an overlong slash */
        {"\xe2\x80\x8f", "\\xe2\\x80\\x8f"}, /* a right-to-left mark */
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(freep) char *escaped = text_escape(cases[i][0]);
        assert_string_equal(escaped, cases[i][1]);
    }
}

/* A function that has an inverse is injective, so this also shows that names stay different. */
static void every_name_comes_back(void **state) {
    uint64_t seed = 1;

    for (int round = 0; round < 50000; round++) {
        char name[NAME_SIZE];
        char printable[TEXT_ESCAPED_SIZE(NAME_SIZE)];
        random_name(&seed, name);
        CLEANUP(freep) char *escaped = text_escape(name);
        CLEANUP(freep) char *back = text_unescape(escaped);

        assert_harmless(escaped);
        assert_string_equal(back, name);
        assert_string_equal(text_make_printable(printable, sizeof(printable), escaped), escaped);
    }
}

static void a_short_buffer_gets_a_harmless_prefix(void **state) {
    uint64_t seed = 2;

    for (int round = 0; round < 10000; round++) {
        char name[NAME_SIZE];
        random_name(&seed, name);
        const size_t size = 1 + random_below(&seed, 24);
        CLEANUP(freep) char *whole = text_escape(name);
        CLEANUP(freep) char *cut = malloc(size);

        assert_harmless(text_escape_into(cut, size, name));
        assert_true(strlen(cut) < size);
        assert_non_null(text_after_prefix(whole, cut));
    }
}

static void trims_both_ends(void **state) {
    assert_string_equal(text_trim((char[]){" \ta b\r\n"}), "a b");
    assert_string_equal(text_trim((char[]){"  "}), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escapes_what_could_mislead),
        cmocka_unit_test(every_name_comes_back),
        cmocka_unit_test(a_short_buffer_gets_a_harmless_prefix),
        cmocka_unit_test(trims_both_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
