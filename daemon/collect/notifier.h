/* Tells the tracker of new and removed cgroups through inotify, for an engine without BPF. */
#pragma once

#include "daemon/collect/site.h"

struct notifier;

int notifier_new(struct notifier **ret, const struct site *site);
void notifier_free(struct notifier *notifier);

/* Starts watching for the cgroup's children. One that cannot be watched is left to scans. */
void notifier_watch(struct notifier *notifier, const struct cgroup *cgroup, int directory_fd);

/* Reports what is pending. */
void notifier_drain(struct notifier *notifier);

/* Lets go of removed cgroups, which the kernel cannot free while they are watched. */
void notifier_tick(struct notifier *notifier);
