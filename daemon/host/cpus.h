/* Which CPUs the machine has, and what state they are in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

#define CPUS_MAX 4096

struct cpu_set {
    uint64_t words[CPUS_MAX / 64];
};

static inline bool cpu_set_has(const struct cpu_set *set, unsigned cpu) {
    return cpu < CPUS_MAX && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

/* Adds the CPUs of a list such as "0-3,8", which may be empty. Returns 0 or -EINVAL. */
int cpu_set_parse(struct cpu_set *set, const char *text, struct error *error);

/* Adds the CPUs that the kernel lists as "online", "possible", "isolated" or "nohz_full". */
int cpu_set_read(struct cpu_set *set, const char *list_name);

unsigned cpu_set_count(const struct cpu_set *set);

/* One more than the highest CPU in the set. */
unsigned cpu_set_end(const struct cpu_set *set);

/* A number that changes whenever a CPU goes offline and comes back, however briefly: that turns
 * its perf events off for good, and nothing else tells. Never 0. */
uint64_t cpu_incarnation(unsigned cpu);

/* The time that all CPUs together have not been idle since boot, by /proc/stat. */
int cpus_read_busy_ns(uint64_t *ret);
