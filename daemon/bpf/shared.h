/* The records and map values that the BPF programs and the daemon both see. */
#pragma once

#include <linux/types.h>

#include "common/wait-histogram.h"

/* Each CPU adds up into this many slots, a cgroup having a choice of SLOT_WAYS. One more takes what
 * finds no slot while the ring is full. */
#define SLOT_SET_BITS 6
#define SLOT_WAYS 4
#define SLOT_COUNT (SLOT_WAYS << SLOT_SET_BITS)
#define SLOT_OVERFLOW SLOT_COUNT
#define SLOTS_PER_CPU (SLOT_COUNT + 1)

#define COUNTERS_MAX 12

/* No cgroup has this id. It stands for the idle task. */
#define CGROUP_IDLE 0
/* Nor this one. As a culprit, it stands for a CPU limit. */
#define CGROUP_THROTTLED (~0ULL)

#define PID_BITS 22
#define TASK_NOTE_BITS 16
#define TASK_NOTES (1 << TASK_NOTE_BITS)
#define TASK_COMM_SIZE 16

/* Why a task sleeps. Whatever is not shown to be a wait is idle. */
enum sleep_kind {
    SLEEP_IDLE,
    SLEEP_DISK,
    SLEEP_MEMORY,
    SLEEP_LOCK,
    SLEEP_KINDS,
};

/* What a system call says about a sleep in it. The loader knows the numbers of this architecture.
 */
#define SYSCALLS_MAX 512
enum syscall_class {
    SYSCALL_OTHER,
    SYSCALL_FUTEX,
    SYSCALL_FLOCK,
    SYSCALL_FCNTL,
    SYSCALL_SOCKET,  /* can wait for one */
    SYSCALL_STORAGE, /* works on a file system */
    SYSCALL_FILE,    /* does so if its first argument is the descriptor of a file on one */
};

/* The watch list has an entry for each task note: 0, or a task that may be in a wait. The daemon
 * reads it in place. An entry differs after each run of the task, though its count wraps. */
#define WATCH_SLEEP_BITS 3
#define WATCH_ENTRY(pid, sleep, runs) \
    ((pid) | (__u32)(sleep) << PID_BITS | (__u32)(runs) << (PID_BITS + WATCH_SLEEP_BITS))
#define WATCH_PID(entry) ((entry) & ((1U << PID_BITS) - 1))
#define WATCH_SLEEP(entry) ((entry) >> PID_BITS & ((1U << WATCH_SLEEP_BITS) - 1))

/* In place of a sleep_kind: asleep on a futex that only the task's stack can show to be a lock. The
 * hook counts nothing for it. */
#define WATCH_PARKED SLEEP_KINDS
#define PARKING_MARKS 16384
#define WATCH_BLOCK_ENTRIES 64

struct watch_list {
    __u32 entries[TASK_NOTES];
    /* Set with an entry, and cleared by the daemon, which so need not read the empty blocks. */
    __u8 used_blocks[TASK_NOTES / WATCH_BLOCK_ENTRIES];
    /* By process id. The daemon sets those whose parked tasks it wants listed. */
    __u8 parking_marks[PARKING_MARKS];
};

/* The part of a task's wait that has passed since the last sweep. */
struct open_wait {
    __u64 cgroup_id; /* CGROUP_IDLE if it is in no wait */
    __u64 cpu_wait_ns;
    __u64 sleep_ns;
    __u32 sleep;       /* enum sleep_kind */
    __u32 limited_pid; /* as in a slot */
};

enum slot_amount {
    SLOT_CPU_NS,
    SLOT_WAIT_NS,
    SLOT_SWITCHES,
    SLOT_MIGRATIONS,
    SLOT_MINOR_FAULTS,
    SLOT_MAJOR_FAULTS,
    SLOT_DISK_WAIT_NS, /* these three are in the order of enum sleep_kind */
    SLOT_MEMORY_WAIT_NS,
    SLOT_LOCK_WAIT_NS,
    SLOT_READ_BYTES,
    SLOT_WRITE_BYTES,
    SLOT_AMOUNTS,
};

#define SLOT_SLEEP_NS(sleep) (SLOT_DISK_WAIT_NS - SLEEP_DISK + (sleep))

struct counter_reading {
    __u64 value;
    __u64 enabled_ns;
    __u64 running_ns;
};

/* Every record in a CPU's ring starts with one. */
enum cpu_record_kind {
    RECORD_SLOT,
    RECORD_CPU_BLAME,
    RECORD_LOCK_BLAME,
};

union comm {
    char text[TASK_COMM_SIZE];
    __u64 words[TASK_COMM_SIZE / sizeof(__u64)];
};

/* For about this long, tasks of one cgroup waited for a CPU that ran the culprit, or for a lock
 * that it held. */
struct blame {
    __u32 kind;
    __u64 victim_id;
    __u64 culprit_id;
    __u64 wait_ns;
    union comm holder; /* of a lock */
};

/* What one cgroup's own tasks used on one CPU. It is cut after the counters in use, both in the map
 * and as a record in the ring. */
struct slot {
    __u32 kind;
    __u32 limited_pid; /* a task that waited under a CPU limit, or 0 */
    __u64 cgroup_id;
    __u64 amounts[SLOT_AMOUNTS];
    __u32 waits[WAIT_BUCKETS];
    struct counter_reading counters[COUNTERS_MAX];
};

#define SLOT_SIZE(counter_count) \
    (__builtin_offsetof(struct slot, counters) + (counter_count) * sizeof(struct counter_reading))

enum lifecycle_kind {
    LIFECYCLE_MADE,
    LIFECYCLE_REMOVED,
    LIFECYCLE_RENAMED,
};

/* Cut after the name's NUL. */
struct lifecycle_record {
    __u64 cgroup_id;
    __u64 parent_id;
    __u32 kind;
    char name[260];
};
