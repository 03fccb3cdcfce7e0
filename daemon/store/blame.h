/* Splits the time that a cgroup waited for a CPU among its causes. */
#pragma once

#include "daemon/store/sweep.h"

/* As rows of `causes`. */
enum cause {
    CAUSE_NEIGHBOUR, /* the column is its serial */
    CAUSE_SELF,      /* its own threads, or those of its descendants */
    CAUSE_THROTTLED,
    CAUSE_WAKEUP, /* the CPU was idle and had yet to wake */
    CAUSE_OTHERS, /* neighbours too small or too old to be known by name */
};

/* Complete once blame_split_advance() has returned 0, and then valid until the store changes. */
struct blame_split {
    struct cell_list causes; /* in nanoseconds, as sampled; largest first */
    uint64_t total_ns;
    const char *limit; /* the path of the CPU limit that throttled it most, or NULL; the store's */

    struct sweep sweep;
    struct cell_list limits;
};

/* Returns 0 or -ENOMEM; either way the caller calls blame_split_deinit(). */
int blame_split_init(struct blame_split *split, const struct store *store, const struct cgroup *top,
                     struct span span);
/* Does a piece of the work. Returns 1 while there is more, 0, -ENOMEM, or -ENOENT if the store has
 * forgotten the cgroup meanwhile. */
int blame_split_advance(struct blame_split *split, const struct store *store);
void blame_split_deinit(struct blame_split *split);

double blame_share(const struct blame_split *split, enum cause cause);

/* Whether waiting for `wait_ns` beside running for `cpu_ns` is more than any busy machine causes.
 */
bool wait_matters(uint64_t wait_ns, uint64_t cpu_ns, uint64_t span_ns);
