/* Lists the threads in a cgroup and its descendants. */
#pragma once

#include <sys/types.h>

/* `file` is the one that lists a cgroup's threads. A thread that moves meanwhile may be given twice
 * or not at all. Returns 0, the first failure of `visit`, -EDQUOT for too many cgroups, or -errno.
 */
int cgroup_tasks_visit(int cgroup_fd, const char *file, int (*visit)(pid_t tid, void *context),
                       void *context);
