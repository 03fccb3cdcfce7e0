/* --baseline FROM..TO: a second span of the same cgroup. */
#pragma once

#include "client/options.h"
#include "common/json.h"

extern const struct flag flag_baseline;

/* Asks for the baseline of `cgroup`, a path. The flag must have been given. */
int baseline_fetch(const struct options *options, const char *cgroup, json_object **ret,
                   struct error *error);
