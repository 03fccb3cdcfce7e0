/* The open events of one thread or one CPU, and its ring if it has one. */
#pragma once

#include <event2/event.h>

#include "common/hash.h"
#include "daemon/capture/plan.h"
#include "daemon/capture/pool.h"
#include "daemon/perf/ring.h"
#include "daemon/perf/scale.h"

struct counter {
    int fd;
    int cpu;        /* -1 for any */
    unsigned event; /* its place in the plan */
    bool leads;
    unsigned group_size; /* itself, and for a leader the members that follow it in the station */
    bool failed;         /* it was pinned and did not fit, so its count is unknown */
    uint64_t id;

    struct reading reading;  /* at the last station_read() */
    struct reading reported; /* at the end of the last interval */
    uint64_t lost;

    uint64_t sampled_value;     /* its count at its leader's last sample */
    unsigned samples_at_period; /* since its period was last changed */
    UT_hash_handle hh;
};

struct station {
    struct lease lease;
    pid_t tid; /* 0 for a CPU */
    struct ring *ring;
    int ring_fd;
    bool owns_ring_fd;
    void *owner;
    struct event *watch; /* set by its owner, and freed with the station */
    bool ended;          /* its thread is gone */
    struct station *prev, *next;
    size_t count;
    struct counter counters[];
};

struct station_request {
    pid_t tid;     /* or 0, and then... */
    int cgroup_fd; /* ...this cgroup, or with -1 every task */
    const struct cpu_set
        *cpus; /* each gets its own counters; NULL for one set that goes anywhere */
    bool on_exec;
    bool carrier_only;                /* none of the client's events */
    size_t ring_bytes;                /* for a ring of its own, or else... */
    struct station *const *cpu_rings; /* ...it writes to these, by CPU, if it writes at all */
};

/* Opens the plan's events, disabled. Lowers the precision of a :P event in the plan to what works.
 * Returns -ESRCH if the thread is gone. */
int station_open(struct station **ret, struct pool *pool, struct plan *plan,
                 const struct station_request *request, struct error *error);

/* A station with only a ring on `cpu`, held by a dummy event with the side-band flags of `attr`.
 * Its reader is woken for every `wakeup_bytes`, or with 0 as for any other ring. */
int station_open_ring(struct station **ret, struct pool *pool, struct perf_event_attr attr,
                      unsigned cpu, size_t ring_bytes, uint32_t wakeup_bytes, struct error *error);

/* Accepts NULL. The closing happens later. */
void station_close(struct station *station, struct pool *pool);

void station_switch(const struct station *station, bool on);

/* Brings each counter's reading and loss up to date. */
void station_read(struct station *station, const struct plan *plan);
