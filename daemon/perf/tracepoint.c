#include "daemon/perf/tracepoint.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <string.h>
#include <sys/mount.h>

#include "common/text.h"
#include "daemon/perf/sysfs.h"

static int open_mounted(void) {
    CLEANUP(endmntentp) FILE *mounts = setmntent("/proc/self/mounts", "re");

    for (const struct mntent *entry; mounts && (entry = getmntent(mounts));) {
        if (strcmp(entry->mnt_type, "tracefs") != 0)
            continue;

        /* A sandbox may have covered it, or it may be only a part or an instance. */
        CLEANUP(closep) int fd = open(entry->mnt_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0 && faccessat(fd, "available_events", R_OK, AT_EACCESS) == 0)
            return MOVE_FD(fd);
    }
    return -ENOENT;
}

static int open_detached(void) {
    CLEANUP(closep) int context = fsopen("tracefs", FSOPEN_CLOEXEC);

    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -errno;

    const int fd = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    return fd < 0 ? -errno : fd;
}

static int open_tracefs(void) {
    const int fd = open_mounted();

    return fd >= 0 ? fd : open_detached();
}

static DIR *open_child(DIR *parent, const char *name) {
    const char *entry = sysfs_find(parent, name);

    errno = ENOENT;
    return entry ? sysfs_open_directory(dirfd(parent), entry) : NULL;
}

int tracepoint_find(const char *system, const char *name, uint64_t *ret_id) {
    CLEANUP(closep) int root = open_tracefs();
    if (root < 0)
        return root;

    CLEANUP(closedirp) DIR *systems = sysfs_open_directory(root, "events");
    if (!systems)
        return -errno;
    CLEANUP(closedirp) DIR *names = open_child(systems, system);
    CLEANUP(closedirp) DIR *tracepoint = names ? open_child(names, name) : NULL;
    if (!tracepoint)
        return errno == ENOTDIR ? -ENOENT : -errno;

    int64_t id = 0;
    const int r = sysfs_read_number(dirfd(tracepoint), "id", &id);
    *ret_id = (uint64_t)id;
    return r;
}

int tracepoint_each(event_name_fn callback, void *context) {
    CLEANUP(closep) int root = open_tracefs();
    if (root < 0)
        return root;

    CLEANUP(closep) int fd = openat(root, "available_events", O_RDONLY | O_CLOEXEC);
    CLEANUP(fclosep) FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file)
        return -errno;
    (void)MOVE_FD(fd);

    for (char line[2 * NAME_MAX + 3]; fgets(line, sizeof(line), file);)
        if (!callback(text_trim(line), "Kernel tracepoint", context))
            break;
    return 0;
}
