/* What the archive keeps over restarts, outages and a month. */
#include <sys/stat.h>

#include "tests/unit/archive/crowd.h"

static void test_every_level_has_all_of_every_run(void **state) {
    static const struct span runs[] = {{7, 1312}, {1315, 1318}, {1330, 3700}};
    uint64_t seed = 1;
    uint64_t total_ns = 0;
    struct life life;

    for (size_t i = 0; i < ARRAY_SIZE(runs); i++) {
        life_begin(&life, *state, second_at(runs[i].from_ns));
        life_run(&life, span_length_ns(runs[i]), 37);
        life_end(&life);
        total_ns += span_length_ns(runs[i]) * NS_PER_SECOND;
    }
    life_begin(&life, *state, second_at(4000));
    life_run(&life, 1, 1);

    for (int64_t level = 1; level < LEVELS; level++)
        assert_int_equal(
            life_query(&life,
                       "SELECT sum(to_ns - from_ns) FROM blocks WHERE kind = 0 AND level = ?",
                       level),
            total_ns);
    for (int round = 0; round < 30; round++) {
        const uint64_t from = random_below(&seed, 3900);
        const uint64_t to = from + 1 + random_below(&seed, 3900 - from);
        uint64_t seconds = 0;
        for (size_t i = 0; i < ARRAY_SIZE(runs); i++)
            seconds += MAX(MIN(to, runs[i].to_ns), MAX(from, runs[i].from_ns)) -
                       MAX(from, runs[i].from_ns);
        assert_int_equal(life_extent(&life, seconds_span(from, to)).covered_ns,
                         seconds * NS_PER_SECOND);
    }
    life_end(&life);
}

static void test_an_outage_is_made_up_from_coarser_memory(void **state) {
    struct life life;

    life_begin(&life, *state, START_NS);
    life_run(&life, 60, 4);
    for (int second = 0; second < 1500; second++)
        life_tick(&life, second == 104 || second == 1400 ? 3 * NS_PER_SECOND : NS_PER_SECOND);
    life_write(&life);

    struct load load = life_load(&life, FOR_TOP, seconds_span(0, 2000));
    struct store *store = load.excerpt.store;
    struct usage_sum sum;
    usage_sum_init(&sum, store, tree_find_path(&store->tree, "/steady"), seconds_span(0, 2000),
                   HISTORY_INCLUDE_GAPS);
    assert_int_equal(sum.tally.values[METRIC_CPU], 1564 * NS_PER_SECOND / 4);
    assert_int_equal(sum.extent.covered_ns, 1558 * NS_PER_SECOND);
    excerpt_deinit(&load.excerpt);
    life_end(&life);
}

static void test_a_month_stays_within_its_size(void **state) {
    static struct crowd crowd;
    const uint64_t days = 36;
    struct life life;

    life_begin(&life, *state, START_NS);
    life.limits.size_bytes = 2 << 20;
    crowd_init(&crowd, &life, 4, 4);
    for (uint64_t hour = 0; hour < 24 * days; hour += 6) {
        crowd_live(&crowd, 3600, 6);
        assert_in_range(life.writer.status.bytes, 1, life.limits.size_bytes);
    }
    assert_true(life.writer.status.bytes > life.limits.size_bytes / 3);

    const uint64_t now_ns = life.store->tick_from_ns;
    assert_int_equal(life.writer.status.from_ns, now_ns - 31 * NS_PER_DAY);
    assert_int_equal(life_extent(&life, (struct span){START_NS, now_ns}).covered_ns,
                     31 * NS_PER_DAY);
    int64_t finer_from_ns = INT64_MAX;
    for (int64_t level = 1; level < LEVELS; level++) {
        const int64_t from_ns = life_query(
            &life, "SELECT min(from_ns) FROM blocks WHERE kind = 0 AND level = ?", level);
        assert_in_range(from_ns, 1, finer_from_ns);
        assert_true(level > 1 || (uint64_t)from_ns > now_ns - 7 * NS_PER_DAY);
        finer_from_ns = from_ns;
    }

    /* An old hour is widened to the step that is left, and a recent one is not. */
    for (uint64_t age_days = 0; age_days <= 30; age_days += 30) {
        const uint64_t to_ns = now_ns - age_days * NS_PER_DAY;
        assert_int_equal(life_extent(&life, (struct span){to_ns - NS_PER_HOUR, to_ns}).covered_ns,
                         (age_days > 0 ? 6 : 1) * NS_PER_HOUR);
    }
    life_end(&life);
}

static void test_a_clock_that_is_ahead_expires_nothing(void **state) {
    static const uint64_t starts_ns[] = {START_NS, START_NS + 400 * NS_PER_DAY,
                                         START_NS + NS_PER_HOUR};
    struct life life;

    for (size_t i = 0; i < ARRAY_SIZE(starts_ns); i++) {
        if (i > 0)
            life_end(&life);
        life_begin(&life, *state, starts_ns[i]);
        life.run.boot_ns = starts_ns[i] - NS_PER_MINUTE;
        snprintf(life.run.boot_id, sizeof(life.run.boot_id), "boot %zu", i);
        life_run(&life, 130, 60);
    }
    assert_int_equal(life_extent(&life, seconds_span(0, 130)).covered_ns, 130 * NS_PER_SECOND);

    struct load load = life_load(&life, FOR_TOP, seconds_span(200, 3600));
    assert_int_equal(span_length_ns(history_reach(load.excerpt.store->history)),
                     130 * NS_PER_SECOND);
    assert_contains(load.excerpt.caveat, "the clock was wrong");
    excerpt_deinit(&load.excerpt);
    life_end(&life);
}

static void test_events_keep_their_names_and_stacks_their_frames(void **state) {
    static const char *const events[][2] = {{"a", "b"}, {"b", "c"}};
    struct life life;

    for (size_t run = 0; run < 2; run++) {
        if (run > 0)
            life_end(&life);
        life_begin(&life, *state, second_at(10 * run));
        for (size_t i = 0; i < 2; i++) {
            union tally tally = {0};
            const int id = metric_table_add_event(&life.store->metrics, events[run][i]);
            metric_set_state(&life.store->metrics.metrics[id], NULL, 0);
            tally.values[id] = (uint64_t)*events[run][i];
            store_charge(life.store, life.steady, &tally);
        }
        life_run(&life, 5, 5);
    }

    struct load load = life_load(&life, FOR_TOP, seconds_span(0, 15));
    struct store *store = load.excerpt.store;
    struct usage_sum sum;
    usage_sum_init(&sum, store, store->tree.root, seconds_span(0, 15), HISTORY_SKIP_GAPS);
    for (const char *name = "abc"; *name; name++) {
        const int id = metric_table_add_event(&store->metrics, (char[]){*name, 0});
        const struct amount amount =
            amount_in_span(store, store->tree.root, &sum.tally, (unsigned)id, sum.extent.span);
        assert_int_equal(amount.known, *name == 'b');
        assert_int_equal(amount.value, *name == 'b' ? 2 * 'b' : 0);
    }

    struct profile_query profile;
    profile_query_init(&profile, store,
                       &(struct profile_question){
                           .serial = 1, .span = seconds_span(0, 15), .grouping = GROUP_BY_STACK});
    RUN_QUERY(profile_query_step, &profile, store);
    assert_int_equal(profile.groups.count, 1);
    assert_int_equal(profile.total, 10);
    const struct stack_frame frame = profiles_frame(
        store->profiles, profiles_stack(store->profiles, profile.groups.cells[0].column).frames[0]);
    assert_string_equal(frame.function, "work");
    assert_string_equal(frame.file, "app.c");
    assert_int_equal(frame.line, 7);
    profile_query_deinit(&profile);
    excerpt_deinit(&load.excerpt);
    life_end(&life);
}

static void test_what_is_usual_comes_from_an_earlier_run(void **state) {
    struct answer answer;
    struct life life;

    for (uint64_t run = 0; run < 2; run++) {
        if (run > 0)
            life_end(&life);
        life_begin(&life, *state, START_NS + 2 * run * NS_PER_DAY);
        for (int second = 0; second < (run > 0 ? 60 : 600); second++) {
            wait_for_disk(life.store, life.steady, run > 0 ? 800 : 10);
            life_tick(&life, NS_PER_SECOND);
        }
        life_write(&life);
    }

    struct load load = life_load(&life, FOR_WHY, life.run.span);
    const struct cgroup *steady = tree_find_path(&load.excerpt.store->tree, "/steady");
    ask_why(&answer, load.excerpt.store, steady, life.run.span, 1);
    assert_in_range(assert_finding(&answer, 0, FINDING_DISK, steady)->episode.usual_ns,
                    599 * NS_PER_MS, 601 * NS_PER_MS);
    assert_contains(answer.verdict.summary, "perfwatchd was restarted at");
    answer_deinit(&answer);
    excerpt_deinit(&load.excerpt);
    life_end(&life);
}

static void test_too_much_for_memory_is_read_whole_in_coarser_steps(void **state) {
    static struct crowd crowd;
    struct life life;

    life_begin(&life, *state, START_NS);
    crowd_init(&crowd, &life, 10, 10);
    crowd_live(&crowd, 1, 300);

    struct load load = {.plan = plan_for(FOR_EXPORT, life.run.span, 0),
                        .memory_limit_bytes = 400 << 10};
    assert_int_equal(database_open(&load.database, life.writer.path, DATABASE_READ), 0);
    assert_int_equal(load_run(&load) ?: excerpt_fill_store(&load.excerpt, load.step_ns), 0);
    assert_true(load.step_ns > NS_PER_SECOND);
    assert_int_equal(span_length_ns(history_reach(load.excerpt.store->history)),
                     300 * NS_PER_SECOND);
    database_close(load.database);
    excerpt_deinit(&load.excerpt);
    life_end(&life);
}

static void test_stacks_that_are_forgotten_in_mid_packing_keep_their_samples(void **state) {
    const uint64_t stacks = 1000;
    CLEANUP(block_list_deinit) struct block_list blocks = {0};
    CLEANUP(unwritten_deinit) struct unwritten unwritten = {0};
    struct life life;

    life_begin(&life, *state, START_NS);
    for (uint64_t i = 1; i < stacks; i++) {
        const struct stack_frame frames[] = {{"leaf", "/bin/app", "ab", .offset = i},
                                             {"main", "/bin/app", "ab", .offset = 16}};
        profiles_add(life.store->profiles, life.steady->serial, "app",
                     &(struct stack){frames, .count = 2});
    }
    life_tick(&life, NS_PER_SECOND);
    unwritten_add_piece(&unwritten, START_NS, true, life.store, BLOCK_CPU_PROFILE);
    struct packer *packer = packer_new(life.store, BLOCK_CPU_PROFILE, unwritten.set.intervals, 1);
    for (int step = 0; step < 6; step++)
        assert_int_equal(packer_step(packer, &blocks), 1);
    profiles_set_limits(life.store->profiles, &(struct profile_settings){NS_PER_HOUR, 1024});
    while (packer_step(packer, &blocks) > 0)
        continue;
    packer_free(packer);
    life_write_blocks(&life, &blocks);
    life_write(&life);

    struct load load = life_load(&life, FOR_CPU_PROFILE, seconds_span(0, 1));
    const struct profiles *profiles = load.excerpt.store->profiles;
    CLEANUP(interval_set_deinit) struct interval_set set = {0};
    uint64_t named = 0;
    uint64_t forgotten = 0;
    interval_set_add(&set, profiles_history(profiles), seconds_span(0, 1), NS_PER_SECOND);
    assert_int_equal(set.count, 1);
    for (struct interval_reader reader = interval_read(set.intervals[0]);
         interval_next_row(&reader);)
        while (reader.cell.row != ROW_HOST && interval_next_cell(&reader)) {
            const struct stored_stack stack = profiles_stack(profiles, reader.cell.column);
            const char *outermost =
                profiles_frame(profiles, stack.frames[stack.count - 1]).function;
            named += strcmp(outermost, "main") == 0 ? reader.cell.value : 0;
            forgotten += strcmp(outermost, "[forgotten]") == 0 ? reader.cell.value : 0;
        }
    assert_in_range(named, 1, stacks - 1);
    assert_int_equal(named + forgotten, stacks);
    excerpt_deinit(&load.excerpt);
    life_end(&life);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        folder_test(test_every_level_has_all_of_every_run),
        folder_test(test_an_outage_is_made_up_from_coarser_memory),
        folder_test(test_a_month_stays_within_its_size),
        folder_test(test_a_clock_that_is_ahead_expires_nothing),
        folder_test(test_events_keep_their_names_and_stacks_their_frames),
        folder_test(test_what_is_usual_comes_from_an_earlier_run),
        folder_test(test_stacks_that_are_forgotten_in_mid_packing_keep_their_samples),
        folder_test(test_too_much_for_memory_is_read_whole_in_coarser_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
