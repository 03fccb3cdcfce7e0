/* What /proc and the kernel say about a process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Raw, and padded with zeros. Returns 0 or -errno. */
int process_read_comm(pid_t pid, char *comm, size_t size);

struct usage {
    uint64_t cpu_ns;
    uint64_t memory_bytes; /* resident */
    uint64_t descriptors;
};

int process_read_usage(pid_t pid, struct usage *ret);
/* Their sum. It fails if any is 0, or gone. */
int processes_read_usage(const pid_t *pids, size_t count, struct usage *ret);

/* Raises this process's limit on descriptors as far as it may. Returns the limit. */
uint64_t process_raise_descriptor_limit(void);

/* Whether this process has a CAP_* in its effective set. */
bool process_has_capability(int capability);

/* Whether this process may lock so much, beyond the allowance that every user has for rings. */
bool process_may_lock(size_t bytes);

/* Whether this process is in a PID namespace of its own, and so cannot see the host's others. */
bool process_is_in_pid_namespace(void);
