/* Cgroups with any names, a line each and each below the last or the root, and then any selector.
 * Every path that is printed finds its own cgroup. */
#include "daemon/store/selector.h"
#include "tests/fuzz/fuzz.h"

#define MOUNT "/sys/fs/cgroup"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(freep) char *text = fuzz_text(data, size);
    CLEANUP(tree_deinit) struct tree tree;
    const struct cgroup *found;
    struct error error = {0};
    char *rest = text;

    REQUIRE(tree_init(&tree) == 0);
    struct cgroup *parent = tree.root;
    for (int i = 0; i < 16 && strchr(rest, '\n'); i++) {
        const char *name = strsep(&rest, "\n");
        if (!*name || strchr(name, '/') || tree_add(&tree, parent, name, 1, &parent) < 0)
            parent = tree.root;
    }

    if (selector_find(&tree, MOUNT, rest, &found, &error) < 0)
        require_message(error.message);
    for (const struct cgroup *cgroup = tree.by_serial; cgroup; cgroup = cgroup->hh.next)
        REQUIRE(selector_find(&tree, MOUNT, cgroup->path, &found, &error) == 0 && found == cgroup);
    return 0;
}
