/* Which cgroups get series in /metrics. What is left out still counts in its ancestors. */
#pragma once

#include "common/error.h"
#include "daemon/store/tree.h"

#define EXPORT_PATTERNS_MAX 32
#define EXPORT_PATTERNS_BYTES 2048

/* Shell patterns. One with a slash matches a whole path, and any other a cgroup's own name. Either
 * way it takes in all that is below. */
struct pattern_list {
    size_t count;
    char text[EXPORT_PATTERNS_BYTES]; /* one after another, each with its NUL */
};

struct export_filter {
    uint64_t depth;
    struct pattern_list include; /* none means all */
    struct pattern_list exclude;
};

/* Patterns are separated by commas. */
int pattern_list_parse(struct pattern_list *list, const char *text, struct error *error);

/* Lists the root and the cgroups that pass, but for those removed before `removed_since_ns`.
 * `serials` has room for the whole tree. Returns how many there are. */
size_t export_filter_apply(const struct export_filter *filter, const struct tree *tree,
                           uint64_t removed_since_ns, uint64_t *serials);
