/* The lines of the cgroup list: the rows of a reply of /v1/top, filtered and folded. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "client/tree.h"
#include "common/json.h"

struct outline_line {
    const json_object *row; /* these three borrow from the reply */
    const char *path;
    const char *label;
    size_t depth;
    bool has_children;
    bool folded;
    char branches[sizeof(((struct tree_line *)NULL)->branches)];
};

struct outline_rules {
    const char *filter; /* keeps paths and names that hold it, and in a tree their ancestors */
    const json_object *folds; /* an object with a member for each folded path; a filter opens all */
    bool flat;
    bool utf8;
};

/* Starts zeroed. */
struct outline {
    struct outline_line *lines;
    size_t count;
};

/* Replaces the lines. Returns 0, or -ENOMEM and leaves none. */
int outline_build(struct outline *outline, const json_object *rows,
                  const struct outline_rules *rules);
void outline_deinit(struct outline *outline);
