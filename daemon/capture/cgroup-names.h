/* The paths of the cgroup ids in samples. Those are of the perf_event controller's hierarchy, which
 * need not be the one that the store knows, so the kernel is asked. */
#pragma once

#include <stdint.h>

#include "common/error.h"

struct cgroup_names;

int cgroup_names_new(struct cgroup_names **ret, struct error *error);
void cgroup_names_free(struct cgroup_names *names);

/* Escaped, and valid until the next call. NULL for one that was removed before it was looked up. */
const char *cgroup_names_find(struct cgroup_names *names, uint64_t id);
