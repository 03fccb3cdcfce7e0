#include <locale.h>
#include <string.h>
#include <wchar.h>

#include "client/table.h"
#include "common/array.h"
#include "common/cleanup.h"
#include "tests/unit/unit.h"

static char *printed(struct table *table, size_t width) {
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    assert_int_equal(table_print(table, out, width), 0);
    fclose(out);
    return text;
}

static void assert_prints(struct table *table, size_t width, const char *expected) {
    CLEANUP(freep) char *text = printed(table, width);
    assert_string_equal(text, expected);
}

static void add_columns(struct table *table) {
    table_add_column(table, "NAME", (struct table_style){TABLE_NAME, 10, 0});
    table_add_column(table, "OPT", (struct table_style){TABLE_NUMBER, 0, 1});
    table_add_column(table, "CPU", (struct table_style){TABLE_NUMBER, 0, 0});
}

static void add_row(struct table *table, const char *name, const char *optional, const char *cpu) {
    table_add_cell(table, name);
    table_add_cell(table, optional);
    table_add_cell(table, cpu);
}

static void aligns_wide_hostile_and_unknown_cells(void **state) {
    CLEANUP(table_deinit) struct table table = {0};

    add_columns(&table);
    add_row(&table, "世界", NULL, "12800");
    add_row(&table, "\033[2J", "1", "0.5");
    assert_prints(&table, 0,
                  "NAME        OPT    CPU\n"
                  "世界          -  12800\n"
                  "\\x1b[2J       1    0.5\n");
}

static void shortens_names_before_dropping_columns(void **state) {
    CLEANUP(table_deinit) struct table table = {0};

    add_columns(&table);
    add_row(&table, "docker-0123456789.scope", "1", "2");
    assert_prints(&table, 25,
                  "NAME             OPT  CPU\n"
                  "docker....scope    1    2\n");
    assert_true(table_shows_column(&table, 1));
    assert_prints(&table, 19,
                  "NAME            CPU\n"
                  "docker...scope    2\n");
    assert_false(table_shows_column(&table, 1));
}

static void keeps_marks_whole(void **state) {
    CLEANUP(table_deinit) struct table table = {0};

    table_add_column(&table, "NAME", (struct table_style){TABLE_NAME, 0, 0});
    table_add_marked_cell(&table, "`-", "abcdefghijkl", " (removed)");
    assert_prints(&table, 19, "NAME\n`-ab...kl (removed)\n");
}

/* By the C library, whose tables are not the ones that the client uses. */
static int libc_width(const char *line) {
    wchar_t wide[512];
    const size_t length = mbstowcs(wide, line, ARRAY_SIZE(wide));

    assert_true(length < ARRAY_SIZE(wide));
    return wcswidth(wide, length);
}

static void any_names_fit_and_line_up(void **state) {
    static const char *const pieces[] = {"a", "-", "界", "e\xcc\x81", "😀", "\033", "\xff"};
    uint64_t seed = 1;

    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    for (int round = 0; round < 2000; round++) {
        CLEANUP(table_deinit) struct table table = {0};
        add_columns(&table);
        for (int row = 0; row < 4; row++) {
            char name[256] = "";
            char *end = name;
            for (uint64_t count = random_below(&seed, 50); count > 0; count--)
                end = stpcpy(end, pieces[random_below(&seed, ARRAY_SIZE(pieces))]);
            add_row(&table, name, "20.1k", "12800");
        }

        const size_t width = 11 + random_below(&seed, 80);
        CLEANUP(freep) char *text = printed(&table, width);
        const int title_width = libc_width(strtok(text, "\n"));
        assert_in_range(title_width, 1, width);
        for (const char *line; (line = strtok(NULL, "\n"));) {
            assert_int_equal(libc_width(line), title_width);
            assert_non_null(strstr(line, "12800"));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aligns_wide_hostile_and_unknown_cells),
        cmocka_unit_test(shortens_names_before_dropping_columns),
        cmocka_unit_test(keeps_marks_whole),
        cmocka_unit_test(any_names_fit_and_line_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
