/* The maps and settings of the counting programs.
 *
 * A CPU's state is changed only on that CPU, by the hook or by a program that cannot interleave
 * with it; the exceptions say so. */
#pragma once

#include "daemon/bpf/spill-limit.h"
#include "daemon/bpf/tasks.bpf.h"

#define MOVES_MAX 16
#define RUN_LOG_SIZE 256
#define BLAME_BITS 7
#define LIFECYCLE_RING_BYTES (1 << 20)

/* Set by the loader. The verifier removes the code that they rule out. */
const volatile __u32 cpu_count = 1;
const volatile __u32 counter_count = 0;
const volatile __u64 root_cgroup_id = 1;
const volatile bool has_isolated_cpus = false;

__u64 lifecycle_lost = 0;
__u64 missed_switches = 0;
__u64 first_sweep_ns = 0; /* both on the run queues' clock */
__u64 last_sweep_ns = 0;
__u64 peeked_cgroup_id = 0;
__u64 peeked_amounts[SLOT_AMOUNTS] = {0};

/* A task's own counters at one instant. */
struct task_usage {
    __u64 cpu_ns;
    __u64 minor_faults;
    __u64 major_faults;
    __u64 read_bytes;
    __u64 write_bytes;
};

/* Another CPU moved the running task to another cgroup. */
struct move {
    __u64 task;
    __u64 cgroup_id;
    struct task_usage at;
};

struct run {
    __u64 start_ns;
    __u64 cgroup_id;
};

struct cpu_state {
    /* The running slice. */
    __u64 cgroup_id;
    __u64 task;
    __u32 pid;
    __u32 slot;
    struct task_usage start;

    /* Reclaim on this CPU. The sums only grow, since a flush can interrupt who adds to the first.
     */
    __u64 reclaim_since_ns; /* CLOCK_MONOTONIC; 0 unless the running task reclaims */
    __u64 reclaim_ns;
    __u64 reclaim_charged_ns;

    /* Written from other CPUs. A race costs at most the right split of one slice. */
    __u32 flush_wanted;
    __u32 moves_noted;

    __u32 moves_applied;
    __u32 next_eviction;
    __u32 newest_run;
    __u32 registers_offset; /* in any task's kernel stack; 0 until it is known */
    __u64 unblamed_ns;
    struct spill_limit spills;
    const struct rq *rq;
    __u64 slot_owners[SLOT_COUNT];
    struct run runs[RUN_LOG_SIZE];
    struct blame blames[1 << BLAME_BITS];
    struct move moves[MOVES_MAX]; /* a queue, between moves_applied and moves_noted */
    struct counter_reading counters[COUNTERS_MAX];
};

/* What a task had accumulated when it last got a CPU, on whichever CPU that was: the difference
 * includes the wait and the migrations that it brings along. Task storage would allocate under the
 * run queue's lock, so this is a fixed table by pid. If another task has taken the entry, only the
 * wait on the present CPU is known. An entry is one cache line. */
struct task_note {
    __u32 owner;
    __u16 migrations;
    __u16 waited_on; /* 1 + the CPU that it was taken from while it waited, or 0 */
    __u64 wait_ns;   /* or WAIT_UNKNOWN */
    __u64 task;

    /* When it last left one. The counts are their low bits. */
    __u64 cpu_ns;
    __u32 read_bytes;
    __u32 write_bytes;
    __u32 minor_faults;
    __u16 major_faults;
    __u8 sleep; /* enum sleep_kind */
    __u8 flags;

    /* The sweep writes these from another CPU, to say what it has charged already. */
    __u64 asleep_since_ns;
    __u64 swept_wait_ns;
};

/* The kernel's account of the task's wait has sleep in it, and nothing tells when it woke. Its wait
 * counts again from when it runs, or from when a sweep finds it awake. Being above any true sum,
 * this needs no test of its own on the hook's usual path. */
#define WAIT_UNKNOWN (~0ULL)

#define NOTE_RECLAIMING 0x1 /* it left the CPU in the middle of reclaim */
#define NOTE_HAS_HOLDER 0x2 /* its lock note may say who holds the lock that it sleeps on */
#define NOTE_PARKED 0x4     /* it is on the watch list as WATCH_PARKED */

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, struct cpu_state);
} cpu_states SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct slot));
} slots SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE); /* which aligns it */
    __uint(max_entries, TASK_NOTES);
    __type(key, __u32);
    __type(value, struct task_note);
} task_notes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct watch_list);
} watch_list SEC(".maps");

struct perf_event_array {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} rings SEC(".maps"), counters SEC(".maps");

/* One ring for all CPUs, because the order of these records matters. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, LIFECYCLE_RING_BYTES);
} lifecycle SEC(".maps");

/* The CPU that a program runs on. */
struct here {
    void *context;
    __u32 cpu;
    struct cpu_state *state;
};

static __always_inline struct cpu_state *state_of(__u32 cpu) {
    return bpf_map_lookup_elem(&cpu_states, &cpu);
}

static __always_inline bool find_here(struct here *here, void *context) {
    here->context = context;
    here->cpu = bpf_get_smp_processor_id();
    here->state = state_of(here->cpu);
    return here->state;
}

static __always_inline __u32 hash_bits(__u64 key, unsigned bits) {
    return (__u32)(key * 0x9e3779b97f4a7c15ULL >> (64 - bits));
}

/* Neighbouring pids are often busy threads on different CPUs: keep them off one cache line. */
static __always_inline __u32 note_index(__u32 pid) {
    return pid * 17 % TASK_NOTES;
}

static __always_inline struct task_note *note_of(__u32 pid) {
    const __u32 key = note_index(pid);
    return bpf_map_lookup_elem(&task_notes, &key);
}

/* The count of runs tells a task from an earlier one with the same pid. */
static __always_inline __u32 note_owner(__u32 pid, __u64 runs) {
    return pid | (__u32)runs << PID_BITS;
}

static __always_inline __u32 probe_owner(const struct task_struct *task) {
    return note_owner((__u32)BPF_CORE_READ(task, pid), BPF_CORE_READ(task, sched_info.pcount));
}

static __always_inline struct watch_list *find_watch_list(void) {
    return bpf_map_lookup_elem(&watch_list, &(__u32){0});
}

static __always_inline void set_watch_entry(__u32 index, __u32 entry) {
    struct watch_list *list = find_watch_list();

    if (!list)
        return;
    const __u32 at = bounded(index, TASK_NOTES);
    volatile __u8 *used = &list->used_blocks[at / WATCH_BLOCK_ENTRIES];

    *(volatile __u32 *)&list->entries[at] = entry;
    if (entry != 0 && !*used) /* all CPUs share its cache line */
        *used = true;
}

static __always_inline void watch(__u32 owner, __u32 sleep) {
    set_watch_entry(note_index(WATCH_PID(owner)),
                    WATCH_ENTRY(WATCH_PID(owner), sleep, owner >> PID_BITS));
}

/* A time that two clocks may put slightly below zero. */
static __always_inline __u64 excess(__u64 value, __u64 base) {
    return value > base ? value - base : 0;
}

/* How long a task has been on its present run queue without running. */
static __always_inline __u64 queued_for(__u64 last_queued_ns, __u64 now_ns) {
    return last_queued_ns != 0 ? excess(now_ns, last_queued_ns) : 0;
}

/* Makes a note that is another's, or out of date, the task's own. Of the wait that it is in, the
 * last sweep may have charged all that came before. */
static __always_inline void take_note(struct task_note *note, const struct task_struct *task,
                                      __u64 now_ns) {
    const __u64 queued_ns = queued_for(BPF_CORE_READ(task, sched_info.last_queued), now_ns);

    *note = (struct task_note){
        .owner = probe_owner(task),
        .migrations = (__u16)BPF_CORE_READ(task, se.nr_migrations),
        .wait_ns = BPF_CORE_READ(task, sched_info.run_delay),
        .task = (__u64)task,
        .cpu_ns = ~0ULL, /* not known */
        .swept_wait_ns = excess(queued_ns, excess(now_ns, last_sweep_ns)),
    };
}
