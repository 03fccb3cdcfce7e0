/* The processes that samples may refer to. Records of forks, renames and exits keep it current, so
 * a process has its name even when it is gone before its samples are read; /proc supplies those
 * that were there first. */
#pragma once

#include <stdint.h>

#include "common/hash.h"

#define TASKS_MAX 32768

struct task {
    uint32_t pid;
    char comm[16]; /* raw, padded with zeros */

    /* For the caller: where it was last seen, and when. A child starts with its parent's. */
    uint64_t cgroup_serial;
    uint64_t cgroup_checked_ns;

    uint64_t exit_tick; /* 0 while it runs */
    struct task *prev, *next;
    UT_hash_handle hh;
};

/* Zero it to start. */
struct task_table {
    struct task *by_pid; /* oldest first, and the oldest makes room */
    struct task *exited;
    uint64_t tick;
};

void task_table_clear(struct task_table *table);

/* Valid until the table next changes. NULL only without memory. */
struct task *task_table_get(struct task_table *table, uint32_t pid);

void task_table_fork(struct task_table *table, uint32_t pid, uint32_t parent_pid);
void task_table_rename(struct task_table *table, uint32_t pid, const char *comm);
void task_table_exit(struct task_table *table, uint32_t pid);

/* Forgets those that exited before the previous call. They run on for a moment after the record. */
void task_table_tick(struct task_table *table);
