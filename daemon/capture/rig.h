/* All the sites of one capture, and which there should be:
 *
 *     target                 a site for each   its counters go   it writes to
 *     CPUs or a cgroup       CPU               on that CPU       its own ring
 *     a process, counted     thread            anywhere          nothing
 *     a process, sampled     thread            on each CPU       that CPU's ring
 *     a process, per thread  thread, also new  anywhere          its own ring
 *
 * Work on every site is done in slices, which stop at a deadline on CLOCK_MONOTONIC. They return 1
 * while more is left. */
#pragma once

#include "daemon/capture/family.h"
#include "daemon/capture/tally.h"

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
    int cgroup_fd;
    struct rig_hooks hooks;

    struct cpu_set cpus;
    uint64_t cpu_incarnations;
    unsigned next_cpu;
    struct site **cpu_rings;
    struct family *family;
    size_t ring_bytes;

    struct site *sites;
    size_t site_count;
    struct site *next_to_switch;
    struct counter *by_id; /* those that write */
    bool armed;
    struct tally retired; /* of the threads that have ended */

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

/* Opens the sites that are missing. Once armed it starts them too, and counts a failure as a missed
 * thread. */
int rig_open(struct rig *rig, uint64_t deadline_ns, struct error *error);

/* Starts or stops every site. */
int rig_switch(struct rig *rig, bool on, uint64_t deadline_ns);

/* Closes the sites of ended threads whose rings have been read. */
void rig_retire(struct rig *rig);

/* The counter that wrote a record, or NULL. */
struct counter *rig_find(const struct rig *rig, uint64_t id);

/* Gives a new period to each counter that has taken a few samples at its last. */
void rig_randomize(struct rig *rig);

/* Reads every counter. Returns 0 or -ENOMEM. */
int rig_tally(struct rig *rig, enum tally_span span, struct tally *ret);

/* Whether a CPU has come or gone, which its events do not survive. */
bool rig_saw_hotplug(const struct rig *rig);
