/* What the loop's side of the archive writes when the daemon stops. */
#include "daemon/archive/archive.h"
#include "tests/unit/archive/fixture.h"

static void add_stacks_with_long_names(struct life *life, size_t bytes) {
    char name[1000];

    memset(name, 'x', sizeof(name));
    for (size_t i = 0; i < bytes / sizeof(name); i++) {
        snprintf(name + sizeof(name) - 10, 10, "%09u", (unsigned)i % 1000000000);
        const struct stack_frame frame = {name, "/bin/app", "ab", .offset = 16};
        assert_int_equal(profiles_add(life->store->profiles, life->steady->serial, "app",
                                      &(struct stack){&frame, .count = 1}),
                         0);
    }
}

static void test_an_interval_that_is_too_large_holds_back_no_other(void **state) {
    const struct history_clock clock = history_clock_start();
    struct archive_settings settings = {.limits = AMPLE_LIMITS};
    struct event_base *base = event_base_new();
    struct archive *archive = NULL;
    struct error error;
    struct life life;

    life_begin(&life, *state, START_NS);
    profiles_set_limits(life.store->profiles,
                        &(struct profile_settings){NS_PER_HOUR, 8 * (size_t)BLOCK_BYTES_MAX});
    snprintf(settings.folder, sizeof(settings.folder), "%s", (const char *)*state);
    assert_int_equal(archive_new(&archive, base, life.store, &clock, &settings, &error), 0);
    /* Two in a row, since the first shares its job with the counts. */
    for (int second = 0; second < 5; second++) {
        if (second < 2)
            add_stacks_with_long_names(&life, BLOCK_BYTES_MAX);
        life_tick(&life, NS_PER_SECOND);
        archive_tick(archive);
    }
    archive_close(archive);

    const char *const sql = "SELECT sum(to_ns - from_ns) FROM blocks WHERE level = 0 AND kind = ?";
    assert_int_equal(life_query(&life, sql, BLOCK_COUNTS), 5 * NS_PER_SECOND);
    assert_int_equal(life_query(&life, sql, BLOCK_CPU_PROFILE), 3 * NS_PER_SECOND);
    life_end(&life);
    event_base_free(base);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        folder_test(test_an_interval_that_is_too_large_holds_back_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
