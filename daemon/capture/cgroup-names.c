#include "daemon/capture/cgroup-names.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "daemon/capture/cgroup-target.h"

#define CACHE_SLOTS 1021 /* a prime, since ids come in even steps */
#define FILEID_KERNFS 0xfe

struct cgroup_names {
    struct hierarchy hierarchy;
    struct slot {
        uint64_t id;
        char *path;
    } cache[CACHE_SLOTS];
};

DEFINE_CLEANUP(struct cgroup_names *, cgroup_names_free)

/* A cgroup's id is its directory's file handle. */
static int open_by_id(const struct hierarchy *hierarchy, uint64_t id) {
    union {
        struct file_handle handle;
        char bytes[sizeof(struct file_handle) + sizeof(uint64_t)];
    } buffer = {.handle = {.handle_bytes = sizeof(id), .handle_type = FILEID_KERNFS}};

    memcpy(buffer.bytes + sizeof(struct file_handle), &id, sizeof(id));
    const int fd = open_by_handle_at(hierarchy->fd, &buffer.handle, O_PATH | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int cgroup_names_new(struct cgroup_names **ret, struct error *error) {
    CLEANUP(cgroup_names_freep) struct cgroup_names *names = calloc(1, sizeof(*names));
    if (!names)
        return error_set_oom(error);

    const int r = perf_hierarchy_init(&names->hierarchy, error);
    if (r < 0)
        return r;
    CLEANUP(closep) int root_fd = open_by_id(&names->hierarchy, 1);
    if (root_fd == -EPERM)
        return error_set(error, root_fd,
                         "the field cgroup takes CAP_DAC_READ_SEARCH; give that to perfwatchd, or "
                         "leave the field out");
    *ret = MOVE(names);
    return 0;
}

void cgroup_names_free(struct cgroup_names *names) {
    if (!names)
        return;
    for (size_t i = 0; i < CACHE_SLOTS; i++)
        free(names->cache[i].path);
    hierarchy_deinit(&names->hierarchy);
    free(names);
}

static char *look_up(const struct hierarchy *hierarchy, uint64_t id) {
    CLEANUP(closep) int fd = open_by_id(hierarchy, id);
    char link[32];
    char path[PATH_MAX];

    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    const ssize_t length = fd < 0 ? -1 : readlink(link, path, sizeof(path) - 1);
    if (length < 0)
        return NULL;
    path[length] = '\0';

    const char *inside = text_after_prefix(path, hierarchy->mount);
    return inside ? text_escape(*inside ? inside : "/") : NULL;
}

const char *cgroup_names_find(struct cgroup_names *names, uint64_t id) {
    struct slot *slot = &names->cache[id % CACHE_SLOTS];

    if (slot->id != id) {
        free(slot->path);
        *slot = (struct slot){id, look_up(&names->hierarchy, id)};
    }
    return slot->path;
}
