/* The simulated clock, which the daemon, libevent and the workers all read.
 *
 * The loop and the workers each have a CPU to themselves: a turn of the loop takes as long as its
 * CPU time, a worker's answers are held back for as long as its own, and idle time is skipped.
 * Other threads take no time. So other load on the machine changes the figures little. */
#pragma once

#include <stdint.h>

/* All are CPU times. */
struct timeline_costs {
    uint64_t loop_ns;
    uint64_t threads_ns; /* the daemon's others */
    uint64_t worker_ns;
    uint64_t longest_turn_ns;
};

/* Call one of the two first. The clock is a file in the current folder. */
void timeline_start(void);
void timeline_join_as_worker(void);

uint64_t timeline_now_ns(void);

/* What the loop's thread does between the two is the simulation's work, and takes no time. */
void timeline_pause(void);
void timeline_resume(void);

/* One worker answers nothing for this long, as when it reads a large file. */
void timeline_stall_worker(uint64_t ns);

/* Since the last call. */
struct timeline_costs timeline_take_costs(void);
