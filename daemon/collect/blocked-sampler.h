/* Samples the threads that are asleep in a wait, and keeps copies of their stacks.
 *
 * Reading another process's memory can hang, so this has a thread of its own, for which nobody ever
 * waits. Each round picks a few threads from the watch list at random, and copies the stacks of
 * those that have run since their last copy. */
#pragma once

#include "daemon/bpf/stack-probe.h"
#include "daemon/collect/parked-threads.h"

/* Those of enum sleep_kind, and two that the scheduler's hook does not count. */
enum blocked_kind {
    BLOCKED_DISK = SLEEP_DISK,
    BLOCKED_MEMORY = SLEEP_MEMORY,
    BLOCKED_LOCK = SLEEP_LOCK,
    BLOCKED_PARKED = WATCH_PARKED, /* a lock wait or none; see parked-threads.h */
    BLOCKED_PEER,
};

#define BLOCKED_SAMPLES_MAX 256

struct watched_thread {
    uint32_t index; /* in the watch list */
    uint32_t entry;
};

struct blocked_sample {
    enum blocked_kind kind;
    uint64_t seen_ns;   /* when the thread last had this stack, on CLOCK_MONOTONIC */
    uint64_t weight_ns; /* the time that it stands for; whoever uses that sets it to 0 */
    struct watched_thread watched;
    /* NULL for a free place. Its runtime data comes right after `stack_size` bytes, and ends it. */
    struct stack_copy *copy;
};

struct blocked_sampler;

/* Takes over the probe, also when it fails. */
int blocked_sampler_new(struct blocked_sampler **ret, struct stack_probe *probe);
void blocked_sampler_free(struct blocked_sampler *sampler);

/* Asks for a sample, at once, of a thread that has just been seen to wait for a peer. */
void blocked_sampler_add_peer_wait(struct blocked_sampler *sampler, uint32_t tid, uint64_t wait_ns);

/* Makes the rounds quick for a while. */
void blocked_sampler_hurry(struct blocked_sampler *sampler);

/* Has the parked threads of a process sampled, for the next ten minutes or so. */
void blocked_sampler_mark_parking(struct blocked_sampler *sampler, uint32_t pid);
/* Says what the stack of a BLOCKED_PARKED sample showed. */
void blocked_sampler_judge(struct blocked_sampler *sampler, struct watched_thread thread,
                           enum parking parking);

/* Lends the BLOCKED_SAMPLES_MAX places until the unlock. Meanwhile the caller may free copies,
 * hurry and judge. */
struct blocked_sample *blocked_sampler_lock(struct blocked_sampler *sampler);
void blocked_sampler_unlock(struct blocked_sampler *sampler);
