/* Makes the profile of blocked time. How long a cgroup waited is counted, and where is sampled:
 * each tick's wait of a kind is shared out among that cgroup's samples of that kind. So the profile
 * adds up to the metrics, however short the waits are. */
#pragma once

#include "daemon/collect/blocked-sampler.h"
#include "daemon/collect/sampler.h"

struct blocked_profiler;

/* Borrows `env`, and the sampler for its process table. */
int blocked_profiler_new(struct blocked_profiler **ret, const struct environment *env,
                         struct sampler *sampler, const struct loader *loader);
void blocked_profiler_free(struct blocked_profiler *profiler);

/* Adds wait of the cgroup's own tasks. */
void blocked_profiler_add_wait(struct blocked_profiler *profiler, const struct cgroup *cgroup,
                               enum blocked_kind kind, uint64_t wait_ns);
/* Adds wait of a thread that is blocked on a peer now. */
void blocked_profiler_add_peer_wait(struct blocked_profiler *profiler, pid_t tid, uint64_t wait_ns);

/* Takes a sample of a running process, to learn whether its parked threads need sampling. */
void blocked_profiler_observe(struct blocked_profiler *profiler, uint32_t pid,
                              const struct stack *stack);

/* Closes the profile's step: a little later, if it has peer waits. */
void blocked_profiler_close_step(struct blocked_profiler *profiler, uint64_t to_ns);
