/* The store's values as the JSON routes write them. */
#pragma once

#include "common/json.h"
#include "daemon/store/summary.h"

/* Seconds or events, or null. */
void json_set_amount(json_object *parent, const char *key, const struct metric *metric,
                     struct amount amount);

/* Fills an object with pid, comm, cgroup and samples from a cell of a summary's processes. */
void json_describe_process(json_object *object, const struct store *store, const struct cell *cell);

/* Adds the hottest functions of a cgroup to an array. Returns 0 or -ENOMEM. */
int json_list_functions(json_object *array, const struct store *store, const struct cgroup *cgroup,
                        struct span span, size_t limit);
