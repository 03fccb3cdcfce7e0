#include <errno.h>

#include "daemon/store/selector.h"
#include "tests/unit/store/fixture.h"

static const char *select_path(const struct store *store, const char *text, int expected,
                               struct error *error) {
    const struct cgroup *cgroup = NULL;

    assert_int_equal(selector_find(&store->tree, "/sys/fs/cgroup", text, &cgroup, error), expected);
    return cgroup ? cgroup->path : error->message;
}

static void a_name_prefers_services_and_the_living(void **state) {
    CLEANUP(store_freep) struct store *store = make_store(DEFAULT_TIERS, 1 << 20);
    struct cgroup *slice = make_cgroup(store, NULL, "system.slice");
    struct error error;

    make_cgroup(store, slice, "docker.socket");
    make_cgroup(store, slice, "docker.service");
    struct cgroup *twin = make_cgroup(store, NULL, "docker.service");
    assert_non_null(strstr(select_path(store, "docker", -ENOTUNIQ, &error), ", /docker.service"));

    tree_remove(&store->tree, twin, START_NS);
    assert_string_equal(select_path(store, "docker", 0, &error), "/system.slice/docker.service");
    assert_string_equal(select_path(store, " Docker ", 0, &error), "/system.slice/docker.service");
    assert_string_equal(select_path(store, "/docker.service", 0, &error), "/docker.service");
    assert_string_equal(select_path(store, "/sys/fs/cgroup//system.slice/", 0, &error),
                        "/system.slice");
    assert_string_equal(select_path(store, "/sys/fs/cgroup", 0, &error), "/");
    assert_non_null(
        strstr(select_path(store, "sytsem", -ENOENT, &error), "nearest is /system.slice"));
}

static void a_path_made_again_continues_its_totals(void **state) {
    CLEANUP(store_freep) struct store *store = make_store(DEFAULT_TIERS, 1 << 20);
    struct cgroup *cgroup = make_cgroup(store, NULL, "again");

    charge_cpu(store, cgroup, 5);
    tree_remove(&store->tree, cgroup, START_NS);
    next_second(store);
    assert_ptr_equal(make_cgroup(store, NULL, "again"), cgroup);
    charge_cpu(store, cgroup, 2);
    next_second(store);
    assert_int_equal(cgroup->removed_ns, 0);
    assert_int_equal(cgroup_total(cgroup, METRIC_CPU).value, 7);
}

static void removed_cgroups_are_bounded_and_their_parent_keeps_their_share(void **state) {
    CLEANUP(store_freep) struct store *store = make_store("1s for 1m", 64 << 20);
    struct cgroup *parent = make_cgroup(store, NULL, "jobs");
    const uint64_t jobs = TREE_REMOVED_MAX;

    for (uint64_t i = 0; i < jobs; i++) {
        char name[24];
        snprintf(name, sizeof(name), "job%u", (unsigned)i);
        struct cgroup *job = make_cgroup(store, parent, name);
        charge_cpu(store, make_cgroup(store, job, "step"), 1);
        tree_remove(&store->tree, job, START_NS);
    }
    next_second(store);
    assert_int_equal(store->tree.removed_count, TREE_REMOVED_MAX);

    struct error error;
    make_cgroup(store, NULL, "latest");
    assert_non_null(strstr(select_path(store, "lastest", -ENOENT, &error), "nearest is /latest"));

    for (int second = 1; second < 300; second++)
        next_second(store);
    assert_int_equal(store->tree.removed_count, TREE_REMOVED_MAX);
    next_second(store);
    assert_int_equal(store->tree.removed_count, 0);
    assert_int_equal(cgroup_total(parent, METRIC_CPU).value, jobs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_prefers_services_and_the_living),
        cmocka_unit_test(a_path_made_again_continues_its_totals),
        cmocka_unit_test(removed_cgroups_are_bounded_and_their_parent_keeps_their_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
