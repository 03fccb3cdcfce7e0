#include <fcntl.h>

#include "daemon/budgets.h"
#include "daemon/host/memory-limit.h"
#include "tests/unit/machine.h"

#define MIB(count) ((size_t)(count) << 20)

static size_t sum_of(struct budgets budgets) {
    return budgets.history_bytes + budgets.profiles_bytes * 5 / 4 +
           budgets.symbolizer.stacks_bytes + budgets.symbolizer.spaces_bytes;
}

static void a_small_host_has_the_least_whatever_its_memory(void **state) {
    const struct budgets least = {MIB(64), MIB(32), {MIB(32), MIB(16), 4096, 1}};
    const struct budgets budgets[] = {budgets_for(2, UINT64_MAX), budgets_for(16, UINT64_MAX),
                                      budgets_for(0, 0), budgets_for(256, MIB(128))};

    for (size_t i = 0; i < sizeof(budgets) / sizeof(*budgets); i++)
        assert_memory_equal(&budgets[i], &least, sizeof(least));
}

static void budgets_follow_the_cpus_within_a_third_of_the_limit(void **state) {
    assert_int_equal(budgets_for(256, MIB(3072)).history_bytes, MIB(256));
    assert_int_equal(budgets_for(256, MIB(3072)).profiles_bytes, MIB(384));
    assert_int_equal(budgets_for(256, MIB(3072)).symbolizer.workers, 4);
    assert_in_range(sum_of(budgets_for(256, MIB(1536))), MIB(500), MIB(512));
    assert_int_equal(budgets_for(4096, UINT64_MAX).symbolizer.stacks_bytes, STACK_BUFFER_BYTES_MAX);
}

static void the_lowest_limit_above_a_cgroup_counts(void **state) {
    assert_non_null(mkdtemp(machine_directory));
    CLEANUP(hierarchy_deinit)
    struct hierarchy memory = {.fd = open(machine_directory, O_RDONLY | O_CLOEXEC)};

    add_file("a/memory.max", "2000");
    add_file("a/b/memory.max", "3000");
    add_file("a/b/c/memory.max", "max");
    add_file("memory.limit_in_bytes", "5000");
    assert_int_equal(memory_limit_of_cgroup(&memory, "/a/b/c"), 2000);
    assert_int_equal(memory_limit_of_cgroup(&memory, "/"), UINT64_MAX);
    memory.id = 1;
    assert_int_equal(memory_limit_of_cgroup(&memory, "/a/b/c"), 5000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_host_has_the_least_whatever_its_memory),
        cmocka_unit_test(budgets_follow_the_cpus_within_a_third_of_the_limit),
        cmocka_unit_test_teardown(the_lowest_limit_above_a_cgroup_counts, remove_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
