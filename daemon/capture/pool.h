/* The descriptors and ring memory that all captures share, and the thread that gives them back.
 *
 * Closing a perf event can wait for RCU grace periods, and a capture can have thousands, so that is
 * not done on the loop. What waits to be closed still counts against the limits. */
#pragma once

#include <stddef.h>

#include "common/error.h"

struct pool;

/* Embedded in whatever holds descriptors or rings. */
struct lease {
    size_t descriptors;
    size_t ring_bytes;
    void (*destroy)(struct lease *lease); /* runs on the pool's thread */
    struct lease *next;
};

int pool_new(struct pool **ret, size_t descriptors_max, size_t ring_bytes_max);
/* Waits until all that was returned is closed. */
void pool_free(struct pool *pool);

/* Adds to a lease. Returns 0, or -EDQUOT if that would pass a limit. */
int pool_take(struct pool *pool, struct lease *lease, size_t descriptors, size_t ring_bytes,
              struct error *error);

/* Has the lease destroyed. */
void pool_return(struct pool *pool, struct lease *lease);

size_t pool_ring_bytes_left(const struct pool *pool);
