/* Copies the kernel's pressure stall times into history.
 *
 * Reading them is dear. Cgroups that stall are read at every tick, so that a stall stands in the
 * seconds in which it passed, and the others that ran take turns. The kernel's totals lose nothing
 * meanwhile, and each reading tells the store how late it is. */
#pragma once

#include "daemon/collect/cgroup-table.h"
#include "daemon/collect/environment.h"

#define PRESSURE_STALLING_MAX 128
#define PRESSURE_RESOURCES 3

struct pressure_reader {
    const struct environment *env;
    uint64_t started_ns;
    struct cgroup_table table;
    uint64_t stalling[PRESSURE_STALLING_MAX]; /* the serials of those to read at the next tick */
    size_t stalling_count;
    uint64_t tick_ns; /* the length of the open tick */
    size_t reads_left;
    int host_fds[PRESSURE_RESOURCES];
    uint64_t host_ns[PRESSURE_READINGS]; /* as the tick began */
};

/* Tells the store if this host has no pressure to read. */
void pressure_reader_init(struct pressure_reader *reader, const struct environment *env);
void pressure_reader_deinit(struct pressure_reader *reader);

/* Call it after the engine has added to the open tick. */
void pressure_begin_tick(struct pressure_reader *reader, struct span tick);
/* Reads one cgroup. Returns whether there is more to read in this tick. */
bool pressure_read_next(struct pressure_reader *reader);
