/* Reads how much memory cgroups use, and notes whose use grew.
 *
 * Those that faulted or did I/O are read at every tick. The others that ran take turns, and so,
 * more slowly, do the idle ones, whose memory can only be taken from them. */
#pragma once

#include "daemon/collect/cgroup-table.h"
#include "daemon/collect/environment.h"

struct memory_usage {
    const struct environment *env;
    const struct hierarchy *memory;
    int host_fd;
    char *shared_path; /* the last memory cgroup found to hold processes of several watched ones */
    uint64_t shared_until_ns;
    uint64_t started_ns;
    struct cgroup_table table;
    uint64_t idle_serial; /* the last cgroup that had its turn among all */
    bool has_read_all;
    size_t reads_left;

    /* What the host's processes hold, and how much of its growth has been put down to a cgroup. */
    uint64_t anonymous_bytes;
    uint64_t anonymous_growth;
    uint64_t explained_bytes;
};

/* Borrows both. */
void memory_usage_init(struct memory_usage *usage, const struct environment *env,
                       const struct hierarchy *memory);
void memory_usage_deinit(struct memory_usage *usage);

/* Call it after the engine has added to the open tick. */
void memory_usage_begin_tick(struct memory_usage *usage);
/* Reads one cgroup. Returns whether there is more to read in this tick. */
bool memory_usage_read_next(struct memory_usage *usage);
void memory_usage_end_tick(struct memory_usage *usage);
