#include "daemon/capture/cgroup-target.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"

/* Each takes a read of /proc, on the loop. */
#define MEMBERS_CHECKED_MAX 64

int perf_hierarchy_init(struct hierarchy *hierarchy, struct error *error) {
    const int r = hierarchy_init(hierarchy, "perf_event");

    if (r < 0)
        return error_set(error, r,
                         "no cgroup hierarchy with the perf_event controller is mounted; mount "
                         "cgroup2, or on v1 run: mount -t cgroup -o perf_event none DIRECTORY");
    return 0;
}

/* A process that `home` has in the cgroup and `other` has elsewhere, or 0. */
static pid_t find_stray(const struct hierarchy *home, const struct hierarchy *other,
                        const char *path) {
    char members[MEMBERS_CHECKED_MAX * sizeof("4194304")];
    char actual[PATH_MAX];

    if (hierarchy_read(home, path, "cgroup.procs", members, sizeof(members)) < 0)
        return 0;
    for (char *at = members, *end;; at = end + 1) {
        const pid_t pid = (pid_t)strtol(at, &end, 10);
        if (*end != '\n')
            return 0;
        if (hierarchy_path_of(other, pid, actual) < 0)
            continue;
        const char *below = text_after_prefix(actual, path);
        if (!below || (*below && *below != '/'))
            return pid;
    }
}

int cgroup_target_init(struct cgroup_target *ret, const struct hierarchy *watched,
                       const struct hierarchy *perf, const char *path, struct error *error) {
    const bool stand_in = watched->id != perf->id && strcmp(path, "/") != 0;
    CLEANUP(closep) int fd = hierarchy_open(perf, path);

    if (fd == -ENOENT && stand_in)
        return error_set(error, -EXDEV,
                         "the kernel counts by the cgroups in %s, which has no %s; make it there "
                         "with the same processes, or name a process instead",
                         perf->mount, path);
    if (fd == -ENOENT)
        return error_set(error, fd, "the cgroup %s has been removed; name one that exists", path);
    if (fd < 0)
        return error_set(error, fd, "cannot open the cgroup %s: %s", path, strerror(-fd));

    pid_t stray = stand_in ? find_stray(watched, perf, path) : 0;
    if (stand_in && !stray)
        stray = find_stray(perf, watched, path);
    if (stray)
        return error_set(error, -EXDEV,
                         "the kernel counts by the cgroups in %s, and process %d is in %s in only "
                         "one of that and %s; move it in both, or name a process instead",
                         perf->mount, stray, path, watched->mount);

    char *escaped = text_escape(path);
    if (!escaped)
        return error_set_oom(error);
    *ret = (struct cgroup_target){MOVE_FD(fd), escaped, stand_in};
    return 0;
}

void cgroup_target_deinit(struct cgroup_target *target) {
    closep(&target->fd);
    free(MOVE(target->path));
}

bool cgroup_target_is_removed(const struct cgroup_target *target) {
    return target->fd >= 0 && faccessat(target->fd, "cgroup.procs", F_OK, 0) < 0 && errno == ENOENT;
}
