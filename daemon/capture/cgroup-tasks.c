#include "daemon/capture/cgroup-tasks.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>

#include "common/cleanup.h"
#include "daemon/capture/limits.h"

DEFINE_CLEANUP(FTS *, fts_close)

static int unless_removed(int code) {
    return code == ENOENT || code == ENODEV ? 0 : -code;
}

static int visit_file(const char *directory, const char *file, int (*visit)(pid_t, void *),
                      void *context) {
    char path[PATH_MAX];
    char line[16];

    if (snprintf(path, sizeof(path), "%s/%s", directory, file) >= (int)sizeof(path))
        return -ENAMETOOLONG;
    CLEANUP(fclosep) FILE *tasks = fopen(path, "re");
    if (!tasks)
        return unless_removed(errno);
    while (fgets(line, sizeof(line), tasks)) {
        const pid_t tid = (pid_t)strtol(line, NULL, 10); /* 0 outside our PID namespace */
        const int r = tid > 0 ? visit(tid, context) : 0;
        if (r < 0)
            return r;
    }
    return ferror(tasks) ? unless_removed(errno) : 0;
}

int cgroup_tasks_visit(int cgroup_fd, const char *file, int (*visit)(pid_t tid, void *context),
                       void *context) {
    char top[32];
    unsigned cgroups = 0;

    snprintf(top, sizeof(top), "/proc/self/fd/%d/.", cgroup_fd);
    CLEANUP(fts_closep)
    FTS *tree = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!tree)
        return -errno;
    for (;;) {
        errno = 0;
        const FTSENT *entry = fts_read(tree);
        int r = 0;

        if (!entry)
            return -errno;
        if (entry->fts_info == FTS_D)
            r = ++cgroups > CAPTURE_CGROUPS_MAX ? -EDQUOT
                                                : visit_file(entry->fts_path, file, visit, context);
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
                 entry->fts_info == FTS_NS)
            r = unless_removed(entry->fts_errno);
        if (r < 0)
            return r;
    }
}
