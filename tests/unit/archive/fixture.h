/* A daemon on a simulated clock, with a real archive and no threads. Its cgroup "steady" always
 * uses a quarter of a CPU, so the true total of any span is known. */
#pragma once

#include <ftw.h>

#include "daemon/archive/load.h"
#include "daemon/archive/unwritten.h"
#include "daemon/archive/writer.h"
#include "daemon/query/amounts.h"
#include "tests/unit/query/fixture.h"

#define AMPLE_LIMITS ((struct archive_limits){UINT64_C(1) << 30, 31 * NS_PER_DAY})

struct life {
    struct store *store;
    struct cgroup *steady;
    struct writer writer;
    struct run run;
    struct archive_limits limits;
    uint64_t written_ns[BLOCK_KINDS];
};

/* In memory, where fsync() costs nothing. */
static inline int make_folder(void **state) {
    *state = strdup("/dev/shm/perfwatch-test-XXXXXX");
    return *state && mkdtemp(*state) ? 0 : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
                               struct FTW *place) {
    return remove(path);
}

static inline int remove_folder(void **state) {
    CLEANUP(freep) char *folder = *state;
    return nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
}

#define folder_test(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

static inline void life_begin(struct life *life, const char *folder, uint64_t now_ns) {
    *life = (struct life){
        .store = make_store(DEFAULT_TIERS, 64 << 20),
        .run = {.boot_id = "boot", .boot_ns = START_NS, .span = {now_ns, now_ns}},
        .limits = AMPLE_LIMITS,
    };
    life->store->tick_from_ns = now_ns;
    profiles_close_step(life->store->profiles, now_ns);
    life->written_ns[BLOCK_CPU_PROFILE] = now_ns;
    life->steady = make_cgroup(life->store, NULL, "steady");
    writer_init(&life->writer, folder);
}

/* Writes nothing, as a kill would not. */
static inline void life_end(struct life *life) {
    writer_deinit(&life->writer);
    store_free(life->store);
}

static inline void life_tick(struct life *life, uint64_t length_ns) {
    static const struct stack_frame frames[] = {
        {"work", "/bin/app", "ab", .file = "app.c", .line = 7},
        {"main", "/bin/app", "ab", .offset = 16}};
    struct store *store = life->store;

    charge_cpu(store, life->steady, length_ns / 4);
    profiles_add(store->profiles, life->steady->serial, "app", &(struct stack){frames, .count = 2});
    store_close_tick(store, store->tick_from_ns + length_ns);
    profiles_close_step(store->profiles, store->tick_from_ns);
}

static inline void life_write_blocks(struct life *life, const struct block_list *blocks) {
    life->run.span.to_ns = life->store->tick_from_ns;
    writer_write(&life->writer, &life->run, blocks, life->limits, true);
    assert_string_equal(life->writer.status.error.message, "");
    for (size_t i = 0; i < blocks->count; i++)
        life->written_ns[blocks->blocks[i].kind] = blocks->blocks[i].span.to_ns;
}

static inline void life_write(struct life *life) {
    for (bool behind = true; behind;) {
        CLEANUP(block_list_deinit) struct block_list blocks = {0};
        behind = false;
        for (enum block_kind kind = 0; kind < BLOCK_KINDS; kind++) {
            CLEANUP(unwritten_deinit) struct unwritten unwritten = {0};
            behind |=
                unwritten_add_piece(&unwritten, life->written_ns[kind], true, life->store, kind);
            while (unwritten_pack(&unwritten, life->store, kind, &blocks) > 0)
                continue;
        }
        life_write_blocks(life, &blocks);
    }
}

static inline void life_run(struct life *life, uint64_t seconds, uint64_t seconds_between_writes) {
    for (uint64_t second = 1; second <= seconds; second++) {
        life_tick(life, NS_PER_SECOND);
        if (second % seconds_between_writes == 0 || second == seconds)
            life_write(life);
    }
}

/* The caller frees the excerpt. */
static inline struct load life_load(const struct life *life, enum purpose purpose,
                                    struct span span) {
    struct load load = {
        .plan = plan_for(purpose, span, 0), .current = &life->run, .memory_limit_bytes = 64 << 20};

    assert_int_equal(database_open(&load.database, life->writer.path, DATABASE_READ), 0);
    assert_int_equal(load_run(&load), 0);
    database_close(MOVE(load.database));
    assert_int_equal(excerpt_fill_store(&load.excerpt, load.step_ns), 0);
    return load;
}

/* Checks the total of "steady" against the time that is covered. */
static inline struct extent life_extent(const struct life *life, struct span span) {
    struct load load = life_load(life, FOR_TOP, span);
    const struct cgroup *steady = tree_find_path(&load.excerpt.store->tree, "/steady");
    struct usage_sum sum = {0};

    if (steady)
        usage_sum_init(&sum, load.excerpt.store, steady, span, HISTORY_SKIP_GAPS);
    assert_int_equal(sum.tally.values[METRIC_CPU], sum.extent.covered_ns / 4);
    excerpt_deinit(&load.excerpt);
    return sum.extent;
}

static inline int64_t life_query(const struct life *life, const char *sql, int64_t parameter) {
    CLEANUP(database_closep) struct database *database = NULL;
    int64_t value = 0;

    assert_int_equal(database_open(&database, life->writer.path, DATABASE_READ), 0);
    assert_int_equal(DATABASE_QUERY(database, &value, 1, sql, parameter), 0);
    return value;
}
