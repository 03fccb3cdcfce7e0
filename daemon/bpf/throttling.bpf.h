/* When a CPU limit held a task back. The kernel only sums that time, for each cgroup of the cpu
 * controller and each CPU. Whenever a wait finds that the sum has grown, the increase is logged as
 * a period that has just ended: those who sat it out are the first to run after it. */
#pragma once

#include "daemon/bpf/state.bpf.h"

#define LIMIT_DEPTH_MAX 16
#define QUICK_DEPTH_MAX 6
#define THROTTLE_LOGS 4096
#define THROTTLE_LOG_SIZE 16
#define THROTTLE_GAP_MIN_NS 50000

struct throttle_key {
    __u64 group;
    __u64 cpu;
};

struct throttle_log {
    __u64 total_ns;
    __u64 newest;
    struct {
        __u64 from_ns;
        __u64 to_ns;
    } periods[THROTTLE_LOG_SIZE];
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, THROTTLE_LOGS);
    __type(key, struct throttle_key);
    __type(value, struct throttle_log);
} throttle_logs SEC(".maps");

/* Whether the task is under a CPU limit, its own cgroup's or an ancestor's. */
__noinline int is_limited(__u64 task) {
    const struct sched_entity *entity = &((const struct task_struct *)task)->se;

    if (!bpf_core_field_exists(entity->cfs_rq->runtime_enabled))
        return false;
    for (int level = 0; level < LIMIT_DEPTH_MAX && entity; level++) {
        if (BPF_CORE_READ(entity, cfs_rq, runtime_enabled))
            return true;
        entity = BPF_CORE_READ(entity, parent);
    }
    return entity != NULL;
}

/* Rules a limit out for most tasks, without the helper calls of is_limited(). The pointer must be
 * one that the kernel gave. Unrolled, since some verifiers let a load have one kind of pointer. */
static __always_inline bool may_be_limited(const struct task_struct *task) {
    const struct sched_entity *entity = &task->se;

    if (!bpf_core_field_exists(entity->cfs_rq->runtime_enabled))
        return false;
#pragma unroll
    for (int level = 0; level < QUICK_DEPTH_MAX; level++) {
        if (entity->cfs_rq->runtime_enabled)
            return true;
        if (!(entity = entity->parent))
            return false;
    }
    return true;
}

static __always_inline __u64 throttled_total_ns(const struct cfs_rq *queue, __u64 now_ns) {
    const bool is_throttled = BPF_CORE_READ(queue, throttle_count) != 0;

    if (bpf_core_field_exists(queue->throttled_clock_self_time))
        return BPF_CORE_READ(queue, throttled_clock_self_time) +
               queued_for(BPF_CORE_READ(queue, throttled_clock_self), now_ns);
    if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
        return BPF_CORE_READ(queue, throttled_clock_pelt_time) +
               (is_throttled ? excess(BPF_CORE_READ(queue, rq, clock_pelt) -
                                          BPF_CORE_READ(queue, rq, lost_idle_time),
                                      BPF_CORE_READ(queue, throttled_clock_pelt))
                             : 0);
    return BPF_CORE_READ(queue, throttled_clock_task_time) +
           (is_throttled ? excess(BPF_CORE_READ(queue, rq, clock_task),
                                  BPF_CORE_READ(queue, throttled_clock_task))
                         : 0);
}

/* Brings the log of a limited task's queue on `cpu` up to date. Global, so that the verifier checks
 * it once. */
__noinline int log_throttling(__u64 task, __u32 cpu, __u64 now_ns) {
    static const struct throttle_log empty;
    const struct cfs_rq *queue = BPF_CORE_READ((const struct task_struct *)task, se.cfs_rq);

    if (!bpf_core_field_exists(queue->throttle_count))
        return 0;
    const struct throttle_key key = {(__u64)BPF_CORE_READ(queue, tg), cpu};
    const __u64 total_ns = throttled_total_ns(queue, now_ns);
    struct throttle_log *log = total_ns > 0 ? bpf_map_lookup_elem(&throttle_logs, &key) : NULL;

    if (!log) {
        if (total_ns == 0 || bpf_map_update_elem(&throttle_logs, &key, &empty, BPF_NOEXIST) != 0 ||
            !(log = bpf_map_lookup_elem(&throttle_logs, &key)))
            return 0;
        /* A sum that would fit since the last sweep is taken to be its first period. */
        log->total_ns = total_ns > excess(now_ns, last_sweep_ns) ? total_ns : 0;
    }
    if (total_ns > log->total_ns) {
        const __u64 from_ns = now_ns - (total_ns - log->total_ns);
        __u32 index = bounded((__u32)log->newest, THROTTLE_LOG_SIZE);
        if (from_ns > log->periods[index].to_ns + THROTTLE_GAP_MIN_NS) {
            index = bounded((__u32)++log->newest, THROTTLE_LOG_SIZE);
            log->periods[index].from_ns = from_ns;
        }
        log->periods[index].to_ns = now_ns;
    }
    log->total_ns = total_ns;
    return 0;
}

/* An instant older than a full log is folded into it, as for the log of runs. */
__noinline int was_throttled(__u64 task, __u32 cpu, __u64 now_ns, __u64 age_ns) {
    const struct throttle_key key = {
        (__u64)BPF_CORE_READ((const struct task_struct *)task, se.cfs_rq, tg), cpu};
    const struct throttle_log *log = bpf_map_lookup_elem(&throttle_logs, &key);
    if (!log)
        return 0;

    const __u64 oldest_ns =
        log->periods[bounded((__u32)log->newest + 1, THROTTLE_LOG_SIZE)].from_ns;
    const __u64 instant_ns = now_ns - age_ns % (now_ns - oldest_ns + 1);
    for (__u32 i = 0; i < THROTTLE_LOG_SIZE; i++)
        if (log->periods[i].from_ns <= instant_ns && instant_ns < log->periods[i].to_ns)
            return 1;
    return 0;
}
