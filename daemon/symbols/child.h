/* The worker as a process: starting it, ending it, and remembering which files were its end. */
#pragma once

#include <sys/types.h>

#include "daemon/symbols/protocol.h"

#define CHILD_UNREAPED_MAX 16
#define CHILD_SUSPECTS_MAX 256

struct suspect {
    uint64_t id;
    unsigned deaths;
};

/* Zero it to start. */
struct child {
    pid_t pid; /* 0 while there is none, and the next three are then meaningless */
    int queries_fd;
    int files_fd;
    const struct at_hand *at_hand;

    pid_t unreaped[CHILD_UNREAPED_MAX];          /* killed, but perhaps stuck in the kernel */
    struct suspect suspects[CHILD_SUSPECTS_MAX]; /* the oldest makes room */
    size_t suspect_count;                        /* ever */
};

/* Returns 0 or -errno. The descriptors do not block. */
int child_start(struct child *child, int stash_fd);

/* Kills it without waiting. Returns whether it was reading a file, which is now suspect. */
bool child_kill(struct child *child);

/* Its CPU time, or 0 if that cannot be read. */
uint64_t child_cpu_ns(const struct child *child);

/* Returns whether some are left. */
bool child_reap(struct child *child);

void child_deinit(struct child *child);

/* One death may be chance, such as a signal from outside. Two are not. */
bool child_shuns(const struct child *child, uint64_t id);
