/* Starts and kills a worker. */
#pragma once

#include <sys/types.h>

#include "daemon/symbols/protocol.h"

#define WORKER_UNREAPED_MAX 16

/* Zero it to start. */
struct worker_process {
    pid_t pid; /* 0 while there is none, and the next three are then meaningless */
    int queries_fd;
    int files_fd;
    const struct current_input *current_input;

    pid_t unreaped[WORKER_UNREAPED_MAX]; /* killed, but perhaps stuck in the kernel */
};

/* Returns 0 or -errno. The descriptors do not block. */
int worker_process_start(struct worker_process *worker, int stack_buffer_fd);

/* Kills it without waiting. Returns what it was reading: see `struct current_input`. */
uint64_t worker_process_kill(struct worker_process *worker);

/* Its CPU time, or 0 if that cannot be read. */
uint64_t worker_process_cpu_ns(const struct worker_process *worker);

/* Reaps killed workers. Returns whether some have yet to exit. */
bool worker_process_reap(struct worker_process *worker);

void worker_process_deinit(struct worker_process *worker);
