/* Who ran while a task waited. Each CPU logs its changes of cgroup. When a wait ends, a few
 * instants spread evenly over it are looked up in that log, and each stands for its part of the
 * wait. Short waits take turns to stand for each other, so most switches pay for one addition. */
#pragma once

#include "daemon/bpf/state.bpf.h"
#include "daemon/bpf/throttling.bpf.h"

#define BLAME_POINTS_MAX 8

/* A wait for a CPU, or a part of one, up to now on the run queues' clock. */
struct wait {
    __u64 task; /* or 0, if it is known to have no CPU limit */
    __u64 cgroup_id;
    __u64 end_ns;
    __u64 total_ns;
    __u64 latest_ns; /* its end, which was on `cpu` */
    __u32 cpu;
    __u32 earlier_cpu;
};

static __always_inline void log_run(struct cpu_state *state, __u64 cgroup_id, __u64 now_ns) {
    if (state->runs[state->newest_run % RUN_LOG_SIZE].cgroup_id != cgroup_id)
        state->runs[++state->newest_run % RUN_LOG_SIZE] = (struct run){now_ns, cgroup_id};
}

/* The log's entry for `age_ns` before `now_ns`. An instant older than the log is folded into it, as
 * if the mix had been the same before. Global, so that the verifier checks it once. */
__noinline int find_run(__u32 cpu, __u64 now_ns, __u64 age_ns) {
    const struct cpu_state *state = state_of(cpu);
    if (!state)
        return 0;

    __u32 index = state->newest_run + 1;
    const __u64 reach_ns = now_ns - state->runs[index % RUN_LOG_SIZE].start_ns;
    const __u64 instant_ns = now_ns - age_ns % (reach_ns + 1);
    for (__u32 stride = RUN_LOG_SIZE / 2; stride > 0; stride /= 2)
        if (state->runs[(index + stride) % RUN_LOG_SIZE].start_ns <= instant_ns)
            index += stride;
    return (int)(index % RUN_LOG_SIZE);
}

/* With the ring full it is dropped: the shares come from those that are left. */
static __always_inline void emit_blame(const struct here *here, struct blame *blame) {
    if (blame->wait_ns == 0)
        return;
    bpf_perf_event_output(here->context, &rings, BPF_F_CURRENT_CPU, blame, sizeof(*blame));
    blame->wait_ns = 0;
}

/* Global, so that the verifier checks it once. */
__noinline __u64 weigh_spill(__u32 cpu, __u64 wait_ns) {
    struct cpu_state *state = state_of(cpu);

    return state ? spill_limit_weigh(&state->spills, spill_budget(cpu_count), wait_ns,
                                     bpf_get_prandom_u32())
                 : 0;
}

/* Global too, or the loops of a flush would be checked once for each of its branches. */
__noinline int end_tick_of_spills(__u32 cpu) {
    struct cpu_state *state = state_of(cpu);

    if (state)
        spill_limit_tick(&state->spills, spill_budget(cpu_count));
    return 0;
}

static __always_inline void add_blame(const struct here *here, const struct blame *added) {
    struct blame *blame = &here->state->blames[hash_bits(
        added->victim_id * 31 + added->culprit_id + added->holder.words[0], BLAME_BITS)];

    if (((blame->kind ^ added->kind) | (blame->victim_id ^ added->victim_id) |
         (blame->culprit_id ^ added->culprit_id) |
         (blame->holder.words[0] ^ added->holder.words[0]) |
         (blame->holder.words[1] ^ added->holder.words[1])) == 0) {
        blame->wait_ns += added->wait_ns;
        return;
    }
    blame->wait_ns = weigh_spill(here->cpu, blame->wait_ns);
    emit_blame(here, blame);
    *blame = *added;
}

/* Returns whether the task is under a CPU limit. Whoever ran while that held it back is not to
 * blame. */
static __noinline bool blame_wait(const struct here *here, const struct wait *wait) {
    const bool limited = wait->task != 0 && is_limited(wait->task);
    __u64 points = wait->total_ns / BLAME_QUANTUM_NS;
    points = points > BLAME_POINTS_MAX ? BLAME_POINTS_MAX : points + (points == 0);
    const __u64 part_ns = wait->total_ns / points;
    __u64 age_ns = ((__u64)bpf_get_prandom_u32() >> 16) * part_ns >> 16;
    struct blame blame = {
        .kind = RECORD_CPU_BLAME,
        .victim_id = wait->cgroup_id,
        .wait_ns = part_ns < BLAME_QUANTUM_NS ? BLAME_QUANTUM_NS : part_ns,
    };

    if (limited)
        log_throttling(wait->task, wait->cpu, wait->end_ns);
    for (__u64 i = 0; i < BLAME_POINTS_MAX && i < points; i++, age_ns += part_ns) {
        const __u32 cpu = age_ns < wait->latest_ns ? wait->cpu : wait->earlier_cpu;
        const __u32 index = bounded((__u32)find_run(cpu, wait->end_ns, age_ns + 1), RUN_LOG_SIZE);
        const struct cpu_state *where = state_of(cpu);
        if (!where)
            break;
        blame.culprit_id = where->runs[index].cgroup_id;
        if (limited && blame.culprit_id != wait->cgroup_id &&
            was_throttled(wait->task, cpu, wait->end_ns, age_ns + 1))
            blame.culprit_id = CGROUP_THROTTLED;
        add_blame(here, &blame);
    }
    return limited;
}

static __always_inline bool wait_is_sampled(struct cpu_state *state, __u64 wait_ns) {
    if (wait_ns >= BLAME_QUANTUM_NS)
        return true;
    state->unblamed_ns += wait_ns;
    if (state->unblamed_ns < BLAME_QUANTUM_NS)
        return false;
    state->unblamed_ns -= BLAME_QUANTUM_NS;
    return true;
}
