/* Which CPUs the machine has, and what state they are in. */
#pragma once

#include <stdint.h>

#include "common/cpu-set.h"

/* Adds the CPUs that the kernel lists as "online", "possible", "isolated" or "nohz_full". */
int cpu_set_read(struct cpu_set *set, const char *list_name);

/* A number that changes whenever a CPU goes offline and comes back, however briefly: that turns
 * its perf events off for good, and nothing else tells. Never 0. */
uint64_t cpu_incarnation(unsigned cpu);

/* Of all CPUs together since boot, by /proc/stat. */
struct cpu_times {
    uint64_t busy_ns;  /* they ran something */
    uint64_t steal_ns; /* they wanted to, and the hypervisor ran something else */
};

/* See file_read_again() for *fd. */
int cpus_read_times(int *fd, struct cpu_times *ret);
