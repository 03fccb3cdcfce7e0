#include "common/array.h"
#include "daemon/store/selector.h"
#include "tests/unit/store/fixture.h"

#define ID_TAIL "0123456789abcdef0123456789abcdef0123456789abcdef01234567"
#define ID "aaaaaaaa" ID_TAIL
#define UID "5b5e07db-f1b9-4530-81ef-b7d04d66b83e"
#define UNIT_UID "5b5e07db_f1b9_4530_81ef_b7d04d66b83e"
#define STATIC_UID "0123456789abcdef0123456789abcdef"

static void only_the_runtimes_own_spellings_are_recognized(void **state) {
    static const struct {
        const char *name;
        const char *id;
        enum runtime runtime;
        bool is_pod;
    } cases[] = {
        {ID, ID, RUNTIME_UNKNOWN, false},
        {"crio-" ID, ID, RUNTIME_CRIO, false},
        {"kubepods-pod" UNIT_UID ".slice:cri-containerd:" ID, ID, RUNTIME_CONTAINERD, false},
        {"machine-libpod_pod_" ID ".slice", ID, RUNTIME_PODMAN, true},
        {"kubelet-kubepods-burstable-pod" UNIT_UID ".slice", UID, RUNTIME_UNKNOWN, true},
        {"pod" STATIC_UID, STATIC_UID, RUNTIME_UNKNOWN, true},
        {.name = "crio-conmon-" ID ".scope"},
        {.name = ID ".service"},
        {.name = ID "0"},
        {.name = ID_TAIL},
        {.name = "kubepods-burstable.slice"},
        {.name = "podman.service"},
        {.name = "pod"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char id[CONTAINER_ID_LENGTH + 1];
        struct container_facts facts = {0};
        assert_int_equal(container_recognize(cases[i].name, id, &facts), cases[i].id != NULL);
        if (cases[i].id)
            assert_string_equal(id, cases[i].id);
        assert_int_equal(facts.runtime, cases[i].runtime);
        assert_int_equal(facts.is_pod, cases[i].is_pod);
    }
}

/* A pod, if it has no name. */
static struct cgroup *add(struct store *store, struct cgroup *parent, const char *namespace,
                          const char *pod, const char *name) {
    char id[CONTAINER_ID_LENGTH + 1];

    snprintf(id, sizeof(id), "%08x" ID_TAIL, (unsigned)store->tree.last_serial);
    struct cgroup *cgroup = make_cgroup(store, parent, id);
    const struct container_facts facts = {
        .is_pod = !name, .id = id, .namespace = namespace, .pod = pod, .name = name};
    tree_set_container(&store->tree, cgroup, &facts);
    return cgroup;
}

static const struct cgroup *find(const struct store *store, const char *text, struct error *error) {
    const struct cgroup *cgroup = NULL;

    return selector_find(&store->tree, "/sys/fs/cgroup", text, &cgroup, error) == 0 ? cgroup : NULL;
}

static void a_name_means_the_outer_of_two_nested_namesakes(void **state) {
    CLEANUP(store_freep) struct store *store = make_store(DEFAULT_TIERS, 1 << 20);
    struct cgroup *pod = add(store, NULL, "prod", "web", NULL);
    struct cgroup *container = add(store, pod, "prod", "web", "web");
    struct cgroup *service = make_cgroup(store, NULL, "db.service");
    struct error error;

    add(store, service, NULL, NULL, "db");
    assert_ptr_equal(find(store, "web", &error), pod);
    assert_ptr_equal(find(store, "web/web", &error), container);
    assert_ptr_equal(find(store, "db", &error), service);
    assert_null(find(store, "eb", &error));
    assert_null(find(store, "/web", &error));
    assert_null(find(store, "x/prod/web/web", &error));
}

static void namesakes_are_listed_and_the_living_win(void **state) {
    CLEANUP(store_freep) struct store *store = make_store(DEFAULT_TIERS, 1 << 20);
    struct cgroup *in_prod = add(store, NULL, "prod", "shop", NULL);
    struct cgroup *in_test = add(store, NULL, "test", "shop", NULL);
    struct error error;

    assert_null(find(store, "shop", &error));
    assert_non_null(strstr(error.message, "prod/shop (id 000000010123), test/shop (id "));
    assert_ptr_equal(find(store, "test/shop", &error), in_test);
    tree_remove(&store->tree, in_test, START_NS);
    assert_ptr_equal(find(store, "shop", &error), in_prod);

    make_cgroup(store, NULL, "sshd.service");
    add(store, NULL, NULL, NULL, "sshd");
    assert_null(find(store, "sshd", &error));
    assert_non_null(strstr(error.message, "/sshd.service, sshd (id "));
}

static void a_pod_without_a_cgroup_is_found_by_its_container(void **state) {
    CLEANUP(store_freep) struct store *store = make_store(DEFAULT_TIERS, 1 << 20);
    struct cgroup *container = add(store, NULL, "prod", "shop", "app");
    struct error error;

    assert_ptr_equal(find(store, "prod/shop", &error), container);
}

static void names_count_against_the_bound_until_they_are_forgotten(void **state) {
    CLEANUP(store_freep) struct store *store = make_store(DEFAULT_TIERS, 1 << 20);
    const size_t before = store->tree.paths_bytes;
    struct cgroup *container = add(store, NULL, "prod", "shop", "app");

    assert_true(store->tree.paths_bytes > before + strlen(container->path));
    tree_remove(&store->tree, container, START_NS);
    tree_forget(&store->tree, START_NS + 1);
    assert_int_equal(store->tree.paths_bytes, before);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_runtimes_own_spellings_are_recognized),
        cmocka_unit_test(a_name_means_the_outer_of_two_nested_namesakes),
        cmocka_unit_test(namesakes_are_listed_and_the_living_win),
        cmocka_unit_test(a_pod_without_a_cgroup_is_found_by_its_container),
        cmocka_unit_test(names_count_against_the_bound_until_they_are_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
