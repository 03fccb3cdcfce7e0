/* Puts what held a cgroup back into one sentence, which ends in the command to type next. */
#pragma once

#include "daemon/store/blame.h"
#include "daemon/store/summary.h"

struct evidence {
    const struct store *store;
    const struct cgroup *cgroup;
    const struct usage_sum *sum;
    const struct blame_split *split;
    const char *span_flags; /* "--since ...", for the next command */
};

struct verdict {
    bool held_back; /* for a CPU, and we know by what */
    char *summary;
    char *next_command;
};

/* Returns 0 or -ENOMEM; either way the caller calls verdict_deinit(). */
int verdict_init(struct verdict *verdict, const struct evidence *evidence);
void verdict_deinit(struct verdict *verdict);
