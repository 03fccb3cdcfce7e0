/* All the stations of one capture, and which there should be:
 *
 *     target                 one station per   its counters go   it writes to
 *     CPUs or a cgroup       CPU               on that CPU       its own ring
 *     a process, counted     thread            anywhere          nothing
 *     a process, sampled     thread            on each CPU       that CPU's ring
 *     a process, per thread  thread, also new  anywhere          its own ring
 *
 * A cgroup that is not under the perf_event controller is treated as a process.
 *
 * Work on every station is done in slices, which stop at a deadline on CLOCK_MONOTONIC. They return
 * 1 while more is left. */
#pragma once

#include "daemon/capture/family.h"
#include "daemon/capture/sums.h"

struct rig_hooks {
    void (*on_records)(void *context); /* a ring wants reading */
    void (*on_birth)(void *context);   /* rig_open() has work again */
    void *context;
};

/* Set the first five, and zero the rest. They are borrowed. */
struct rig {
    struct event_base *base;
    struct pool *pool;
    struct plan *plan;
    const struct cgroup_target *cgroup;
    struct rig_hooks hooks;

    struct cpu_set cpus;
    struct cpu_set station_cpus; /* with symbols all, since a process may map its code on any */
    uint64_t cpu_incarnations;
    unsigned next_cpu;
    struct station **cpu_rings;
    struct family *family;
    size_t ring_bytes;

    struct station *stations;
    size_t station_count;
    struct station *next_to_switch;
    struct counter *by_id; /* those that write */
    bool armed;
    struct sums retired; /* of the threads that have ended */

    size_t threads_tried;
    size_t threads; /* at the start */
    uint64_t late_threads;
    uint64_t missed_threads;
    struct error miss; /* why one was missed, other than by having ended */
    bool births_lost;
    bool counts_lost; /* read() tells what each event has lost */
};

int rig_prepare(struct rig *rig, struct error *error);
void rig_deinit(struct rig *rig);

/* Opens the stations that are missing. Once armed it starts them too, and counts a failure as a
 * missed thread. */
int rig_open(struct rig *rig, uint64_t deadline_ns, struct error *error);

/* Starts or stops every station. */
int rig_switch(struct rig *rig, bool on, uint64_t deadline_ns);

/* Closes the stations of ended threads whose rings have been read. */
void rig_retire(struct rig *rig);

/* The counter that wrote a record, or NULL. */
struct counter *rig_find(const struct rig *rig, uint64_t id);

/* Gives a new period to each counter that has taken a few samples at its last. */
void rig_randomize(struct rig *rig);

/* Reads every counter. Returns 0 or -ENOMEM. */
int rig_sum(struct rig *rig, enum sums_span span, struct sums *ret);

/* Whether a CPU has come or gone, which its events do not survive. */
bool rig_saw_hotplug(const struct rig *rig);
