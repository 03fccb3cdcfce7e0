/* Charges each slice of CPU time to a cgroup, at a cost that does not depend on how many there are.
 *
 * The hook runs at every context switch with interrupts off, so its usual path reads no clock and
 * it never allocates. Times and faults are differences of the scheduler's own counters, which
 * is why they agree with cpu.stat and /proc. */

#include "daemon/bpf/blame.bpf.h"
#include "daemon/bpf/reclaim.bpf.h"
#include "daemon/bpf/sleeps.bpf.h"
#include "daemon/bpf/state.bpf.h"
#include "daemon/bpf/sweep.bpf.h"

char LICENSE[] SEC("license") = "GPL";

static __always_inline struct slot *slot_of(__u32 cpu, __u32 index) {
    const __u32 key = cpu * SLOTS_PER_CPU + index;
    return bpf_map_lookup_elem(&slots, &key);
}

static __always_inline struct slot *slot_at(const struct here *here, __u32 index) {
    return slot_of(here->cpu, index);
}

#define HAS_TASK_IO bpf_core_field_exists(((struct task_struct *)0)->ioac.read_bytes)

static __always_inline struct task_usage probe_usage(const struct task_struct *task) {
    return (struct task_usage){
        BPF_CORE_READ(task, se.sum_exec_runtime),
        BPF_CORE_READ(task, min_flt),
        BPF_CORE_READ(task, maj_flt),
        HAS_TASK_IO ? BPF_CORE_READ(task, ioac.read_bytes) : 0,
        HAS_TASK_IO ? BPF_CORE_READ(task, ioac.write_bytes) : 0,
    };
}

static __always_inline struct task_usage read_usage(const struct task_struct *task) {
    return (struct task_usage){
        task->se.sum_exec_runtime,
        task->min_flt,
        task->maj_flt,
        HAS_TASK_IO ? task->ioac.read_bytes : 0,
        HAS_TASK_IO ? task->ioac.write_bytes : 0,
    };
}

/* Sends a slot to the daemon and empties it. With the ring full it stays as it is. It calls no
 * function of ours: with such a call in emit_all()'s loop, Linux 6.1's verifier takes time by the
 * square of the rounds. */
static __always_inline bool emit_slot(const struct here *here, __u32 index) {
    static const struct slot empty;
    const __u32 key = here->cpu * SLOTS_PER_CPU + index;
    struct slot *slot = bpf_map_lookup_elem(&slots, &key);

    if (!slot || slot->cgroup_id == CGROUP_IDLE)
        return true;
    if (bpf_perf_event_output(here->context, &rings, BPF_F_CURRENT_CPU, slot,
                              SLOT_SIZE(counter_count)) != 0)
        return false;
    bpf_map_update_elem(&slots, &key, &empty, BPF_ANY);
    return true;
}

static __noinline __u32 claim_slot(const struct here *here, __u32 first, __u64 cgroup_id) {
    struct cpu_state *state = here->state;
    __u32 index = first + state->next_eviction++ % SLOT_WAYS;

    for (__u32 way = 0; way < SLOT_WAYS; way++)
        if (state->slot_owners[bounded(first + way, SLOT_COUNT)] == CGROUP_IDLE)
            index = first + way;
    if (!emit_slot(here, index)) {
        index = SLOT_OVERFLOW;
        cgroup_id = root_cgroup_id;
    } else {
        state->slot_owners[bounded(index, SLOT_COUNT)] = cgroup_id;
    }

    struct slot *slot = slot_at(here, index);
    if (slot)
        slot->cgroup_id = cgroup_id;
    return index;
}

static __always_inline __u32 find_slot(const struct here *here, __u64 cgroup_id) {
    const __u32 first = hash_bits(cgroup_id, SLOT_SET_BITS) * SLOT_WAYS;

    for (__u32 way = 0; way < SLOT_WAYS; way++)
        if (here->state->slot_owners[bounded(first + way, SLOT_COUNT)] == cgroup_id)
            return first + way;
    return claim_slot(here, first, cgroup_id);
}

static __always_inline struct slot *running_slot(const struct here *here) {
    return here->state->cgroup_id == CGROUP_IDLE ? NULL : slot_at(here, here->state->slot);
}

/* Charges the counters' increase to the running cgroup. They are dear to read, in a guest above
 * all, so this waits until the cgroup changes. Global, or the verifier would walk the loop again
 * for each path that leads here, and take many seconds with a dozen counters. */
__noinline int charge_counters(__u32 cpu) {
    struct cpu_state *state = state_of(cpu);
    struct slot *slot = state ? slot_of(cpu, state->slot) : NULL;

    if (!slot)
        return 0;
    const bool running = state->cgroup_id != CGROUP_IDLE;
    for (__u32 i = 0; i < COUNTERS_MAX && i < counter_count; i++) {
        struct counter_reading *last = &state->counters[i];
        struct bpf_perf_event_value now;

        if (bpf_perf_event_read_value(&counters, cpu * counter_count + i, &now, sizeof(now)) != 0)
            continue;
        /* An event that was opened anew starts again from zero. */
        if (running && last->enabled_ns > 0 && now.enabled >= last->enabled_ns &&
            now.counter >= last->value) {
            slot->counters[i].value += now.counter - last->value;
            slot->counters[i].enabled_ns += now.enabled - last->enabled_ns;
            slot->counters[i].running_ns += now.running - last->running_ns;
        }
        *last = (struct counter_reading){now.counter, now.enabled, now.running};
    }
    return 0;
}

static __always_inline void enter_cgroup(const struct here *here, __u64 cgroup_id) {
    if (cgroup_id == here->state->cgroup_id)
        return;
    if (counter_count > 0)
        charge_counters(here->cpu);
    here->state->cgroup_id = cgroup_id;
    if (cgroup_id != CGROUP_IDLE)
        here->state->slot = find_slot(here, cgroup_id);
}

static __always_inline void add_usage(__u64 *amounts, const struct task_usage *from,
                                      const struct task_usage *to) {
    amounts[SLOT_CPU_NS] += to->cpu_ns - from->cpu_ns;
    amounts[SLOT_MINOR_FAULTS] += to->minor_faults - from->minor_faults;
    amounts[SLOT_MAJOR_FAULTS] += to->major_faults - from->major_faults;
    amounts[SLOT_READ_BYTES] += to->read_bytes - from->read_bytes;
    amounts[SLOT_WRITE_BYTES] += to->write_bytes - from->write_bytes;
}

/* Charges the running slice up to `now`. */
static __always_inline struct slot *charge_until(const struct here *here,
                                                 const struct task_usage *now) {
    struct slot *slot = running_slot(here);

    if (!slot || now->cpu_ns < here->state->start.cpu_ns)
        return NULL;
    add_usage(slot->amounts, &here->state->start, now);
    here->state->start = *now;
    if (here->state->reclaim_ns != here->state->reclaim_charged_ns) {
        slot->amounts[SLOT_MEMORY_WAIT_NS] +=
            here->state->reclaim_ns - here->state->reclaim_charged_ns;
        here->state->reclaim_charged_ns = here->state->reclaim_ns;
    }
    return slot;
}

/* Splits the running slice where other CPUs moved its task. */
static __noinline void apply_moves(const struct here *here) {
    struct cpu_state *state = here->state;

    for (int i = 0; i < MOVES_MAX && state->moves_applied != state->moves_noted; i++) {
        const struct move *move = &state->moves[bounded(state->moves_applied++, MOVES_MAX)];
        if (move->task == state->task && charge_until(here, &move->at))
            enter_cgroup(here, move->cgroup_id);
    }
}

static __always_inline void note_departure(struct task_note *note, const struct task_usage *usage) {
    note->cpu_ns = usage->cpu_ns;
    note->minor_faults = (__u32)usage->minor_faults;
    note->major_faults = (__u16)usage->major_faults;
    note->read_bytes = (__u32)usage->read_bytes;
    note->write_bytes = (__u32)usage->write_bytes;
}

/* Moves the slice's start back to where the task's note says that it left off, if the note is its
 * own. Returns what it has waited since. */
static __always_inline __u64 resume_from_note(struct cpu_state *state, struct task_note *note,
                                              const struct task_struct *task) {
    const __u64 runs = BPF_CORE_READ(task, sched_info.pcount);
    const __u64 lifetime_wait_ns = BPF_CORE_READ(task, sched_info.run_delay);

    if (runs == 1) {
        const __u32 owner = note_owner(state->pid, 0);
        *note = (struct task_note){.owner = owner,
                                   .swept_wait_ns = note->owner == owner ? note->swept_wait_ns : 0};
    }
    if (note->owner != note_owner(state->pid, runs - 1)) {
        take_note(note, task, 0);
        return 0;
    }

    const __u64 wait_ns = excess(lifetime_wait_ns, note->wait_ns);
    if (note->cpu_ns <= state->start.cpu_ns) {
        state->start.cpu_ns = note->cpu_ns;
        state->start.minor_faults -= (__u32)(state->start.minor_faults - note->minor_faults);
        state->start.major_faults -= (__u16)(state->start.major_faults - note->major_faults);
        state->start.read_bytes -= (__u32)(state->start.read_bytes - note->read_bytes);
        state->start.write_bytes -= (__u32)(state->start.write_bytes - note->write_bytes);
    }
    note->owner = note_owner(state->pid, runs);
    note->wait_ns = lifetime_wait_ns;
    note->task = (__u64)task;
    return wait_ns;
}

/* Some kernels do not run the hook at every switch. This opens the slice of a task that was not
 * seen to arrive. The counters' increase cannot be split, so it goes to the cgroup that ran for
 * longer. */
static __noinline void adopt_slice(const struct here *here, const struct task_struct *task) {
    struct cpu_state *state = here->state;
    const bool is_first_look = state->task == 0;

    state->task = (__u64)task;
    state->pid = (__u32)BPF_CORE_READ(task, pid);
    state->start = probe_usage(task);
    const __u64 cgroup_id = state->pid != 0 ? probe_cgroup_id(task) : CGROUP_IDLE;
    const __u64 cpu_ns = state->start.cpu_ns;
    struct task_note *note = is_first_look || state->pid == 0 ? NULL : note_of(state->pid);
    const __u64 wait_ns = note ? resume_from_note(state, note, task) : 0;
    const struct rq *rq = state->rq = BPF_CORE_READ(task, se.cfs_rq, rq);
    const __u64 now_ns = BPF_CORE_READ(rq, clock);
    const __u64 slice_ns = cpu_ns - state->start.cpu_ns;

    if (2 * slice_ns > now_ns - state->runs[state->newest_run % RUN_LOG_SIZE].start_ns) {
        state->cgroup_id = cgroup_id;
        state->slot = find_slot(here, cgroup_id);
    }
    enter_cgroup(here, cgroup_id);
    log_run(state, cgroup_id, now_ns - slice_ns);

    struct slot *slot = running_slot(here);
    if (slot && note) {
        slot->amounts[SLOT_WAIT_NS] += excess(wait_ns, note->swept_wait_ns);
        note->swept_wait_ns = 0;
        if (note->sleep != SLEEP_IDLE)
            end_sleep(here, slot, note, BPF_CORE_READ(task, sched_info.last_arrival) - wait_ns);
    }
    state->reclaim_since_ns = 0;
    if (!is_first_look)
        __sync_fetch_and_add(&missed_switches, 1);
}

/* Charges the current task up to now, and lets its slice go on in the cgroup that it is in now. */
static __noinline void checkpoint(const struct here *here) {
    const __u64 address = bpf_get_current_task();
    const struct task_struct *task = (const struct task_struct *)address;
    struct cpu_state *state = here->state;

    if (state->task != address)
        adopt_slice(here, task);
    apply_moves(here);
    const struct task_usage now = probe_usage(task);
    charge_until(here, &now);
    enter_cgroup(here, state->pid != 0 ? probe_cgroup_id(task) : CGROUP_IDLE);
    log_run(state, state->cgroup_id, BPF_CORE_READ(task, se.cfs_rq, rq, clock));
}

/* Returns 0, or 1 if the ring filled up first. Leaves the CPU between cgroups. */
static __noinline int emit_all(const struct here *here) {
    struct cpu_state *state = here->state;

    enter_cgroup(here, CGROUP_IDLE);
    end_tick_of_spills(here->cpu);
    for (__u32 index = 0; index < 1 << BLAME_BITS; index++)
        emit_blame(here, &state->blames[index]);
    for (__u32 index = 0; index < SLOT_COUNT; index++) {
        if (state->slot_owners[index] == CGROUP_IDLE)
            continue;
        if (!emit_slot(here, index))
            return 1;
        state->slot_owners[index] = CGROUP_IDLE;
    }
    return emit_slot(here, SLOT_OVERFLOW) ? 0 : 1;
}

/* For an arriving task whose note is another's or does not know its wait. Out of line, which leaves
 * the hook's usual path its registers. */
static __noinline void renew_note(struct task_note *note, const struct task_struct *task,
                                  __u64 now_ns, __u64 lifetime_wait_ns) {
    if (task->sched_info.pcount == 0)
        *note = (struct task_note){.task = (__u64)task};
    else if (note->owner != probe_owner(task))
        take_waiting_note(note, task, now_ns);
    if (note->wait_ns > lifetime_wait_ns)
        note->wait_ns = lifetime_wait_ns;
}

/* The scheduler adds the wait that ends here to run_delay just after this tracepoint. */
static __always_inline void charge_arrival(const struct here *here, struct slot *slot,
                                           const struct task_struct *task, __u64 now_ns) {
    struct task_note *note = note_of(here->state->pid);
    if (!note)
        return;

    const __u64 runs = task->sched_info.pcount;
    const __u32 owner = note_owner(here->state->pid, runs);
    const __u64 queued_ns = task->sched_info.last_queued;
    const __u64 local_ns = queued_for(queued_ns, now_ns);
    const __u64 lifetime_wait_ns = task->sched_info.run_delay + local_ns;
    const __u16 migrations = (__u16)task->se.nr_migrations;

    if (note->owner != owner || note->wait_ns > lifetime_wait_ns)
        renew_note(note, task, now_ns, lifetime_wait_ns);
    /* First, for the sweep to see. */
    *(volatile __u32 *)&note->owner = queued_ns != 0 ? owner + note_owner(0, 1) : owner;
    barrier();

    const __u64 wait_ns = lifetime_wait_ns - note->wait_ns;
    const __u64 unswept_ns = excess(wait_ns, note->swept_wait_ns);
    slot->amounts[SLOT_MIGRATIONS] += (__u16)(migrations - note->migrations);
    slot->amounts[SLOT_WAIT_NS] += unswept_ns;
    note->migrations = migrations;
    note->wait_ns = lifetime_wait_ns;
    note->swept_wait_ns = 0;

    const __u32 bucket = bounded(wait_bucket_of(wait_ns), 64);
    if (bucket < WAIT_BUCKETS)
        slot->waits[bucket]++;
    if (wait_is_sampled(here->state, unswept_ns)) {
        const __u32 earlier_cpu = note->waited_on != 0 ? note->waited_on - 1U : here->cpu;
        const __u64 address = may_be_limited(task) ? address_of(task) : 0;
        if (blame_wait(here, &(struct wait){address, here->state->cgroup_id, now_ns, unswept_ns,
                                            local_ns, here->cpu, earlier_cpu}))
            slot->limited_pid = here->state->pid;
    }
    note->waited_on = 0;
    if (note->sleep != SLEEP_IDLE)
        end_sleep(here, slot, note, now_ns - wait_ns);
    if (note->flags & NOTE_PARKED)
        set_watch_entry(note_index(here->state->pid), 0);
    if (note->flags & NOTE_RECLAIMING)
        here->state->reclaim_since_ns = bpf_ktime_get_ns();
}

static __always_inline void charge_departure(const struct here *here,
                                             const struct task_struct *task, bool may_wait,
                                             __u64 now_ns) {
    const struct task_usage usage = read_usage(task);
    __u8 flags = 0;

    if (here->state->reclaim_since_ns != 0) {
        stop_reclaim_clock(here->state);
        flags = NOTE_RECLAIMING;
    }
    struct slot *slot = charge_until(here, &usage);
    if (slot)
        slot->amounts[SLOT_SWITCHES]++;

    struct task_note *note = note_of(here->state->pid);
    if (!note)
        return;
    if (note->task != (__u64)task)
        take_note(note, task, now_ns);
    note_departure(note, &usage);
    note->flags = flags;
    const enum sleep_kind sleep = may_wait ? class_sleep(task, note, true) : SLEEP_IDLE;
    if (sleep != SLEEP_IDLE)
        begin_sleep(note, sleep, now_ns);
    else if (note->flags & NOTE_PARKED)
        watch(note->owner, WATCH_PARKED);
}

static __always_inline int take_switch(const __u64 *arguments, bool can_cast) {
    const bool preempted = (__u8)arguments[0];
    const struct task_struct *prev = (const struct task_struct *)arguments[1];
    const struct task_struct *next = (const struct task_struct *)arguments[2];
    struct here here;

    if (!find_here(&here, (void *)arguments))
        return 0;
    struct cpu_state *state = here.state;

    if (state->task != (__u64)prev)
        adopt_slice(&here, prev);
    if (state->moves_applied != state->moves_noted)
        apply_moves(&here);
    const __u64 now_ns = next->se.cfs_rq->rq->clock;
    if (state->pid != 0)
        charge_departure(&here, prev, !preempted && !(can_cast && is_plainly_idle(state, prev)),
                         now_ns);
    if (has_isolated_cpus && state->flush_wanted) {
        state->flush_wanted = 0;
        emit_all(&here);
    }

    const __u32 pid = (__u32)next->pid;
    state->task = (__u64)next;
    state->pid = pid;
    if (pid == 0) {
        enter_cgroup(&here, CGROUP_IDLE);
        log_run(state, CGROUP_IDLE, now_ns);
        return 0;
    }
    state->start = read_usage(next);
    enter_cgroup(&here,
                 hierarchy_id == 0 ? next->cgroups->dfl_cgrp->kn->id : probe_cgroup_id(next));
    struct slot *slot = running_slot(&here);
    if (slot)
        charge_arrival(&here, slot, next, now_ns);
    log_run(state, state->cgroup_id, now_ns);
    return 0;
}

/* The loader takes one of these two. Some kernels refuse a call that they lack even in dead code.
 */
SEC("tp_btf/sched_switch")
int on_switch(const __u64 *arguments) {
    return take_switch(arguments, true);
}

SEC("tp_btf/sched_switch")
int on_switch_plain(const __u64 *arguments) {
    return take_switch(arguments, false);
}

/* A task that is taken off a run queue has had its wait there added already. */
SEC("tp_btf/sched_migrate_task")
int BPF_PROG(on_migrate, const struct task_struct *task) {
    if (HAS_DELAYED_DEQUEUE && task->se.sched_delayed && !kernel_is_mended) {
        struct task_note *sleeper = claim_note(task, task->se.cfs_rq->rq->clock);
        if (sleeper)
            note_moved_sleeper(sleeper, task);
        return 0;
    }

    struct task_note *note = note_of((__u32)task->pid);
    if (!note || note->waited_on != 0 || task->sched_info.run_delay == 0 ||
        task->sched_info.run_delay == note->wait_ns)
        return 0;
    note->waited_on = (__u16)(task->wake_cpu + 1);
    if (is_limited(address_of(task)))
        log_throttling(address_of(task), (__u32)task->wake_cpu, task->se.cfs_rq->rq->clock);
    return 0;
}

/* Run by the daemon on each CPU at the tick. Returns 1 if it must be run again after a drain. */
SEC("raw_tp")
int flush(void *context) {
    struct here here;

    if (!find_here(&here, context))
        return 0;
    checkpoint(&here);
    const __u64 cgroup_id = here.state->cgroup_id;
    const int more = emit_all(&here);
    enter_cgroup(&here, cgroup_id);
    return more;
}

/* Run by the daemon, on its own CPU, about a CPU that must not be interrupted: reports that CPU's
 * running slice so far without changing it, and asks for a flush at its next switch. */
SEC("raw_tp")
int peek(const struct bpf_raw_tracepoint_args *context) {
    struct cpu_state *state = state_of((__u32)context->args[0]);

    peeked_cgroup_id = CGROUP_IDLE;
    __builtin_memset(peeked_amounts, 0, sizeof(peeked_amounts));
    if (!state)
        return 0;

    const volatile struct cpu_state *live = state;
    const __u64 task = live->task;
    const __u64 slice = live->start.cpu_ns;
    const struct move *move = &state->moves[bounded(state->moves_noted - 1, MOVES_MAX)];
    const struct task_usage start =
        move->task == task && move->at.cpu_ns > slice ? move->at : state->start;
    const struct task_usage now = probe_usage((const struct task_struct *)task);
    const __u64 cgroup_id = probe_cgroup_id((const struct task_struct *)task);

    /* If that CPU switched meanwhile, the readings may be of different tasks. */
    if (live->pid != 0 && live->task == task && live->start.cpu_ns == slice &&
        now.cpu_ns >= start.cpu_ns && now.minor_faults >= start.minor_faults &&
        now.major_faults >= start.major_faults && now.read_bytes >= start.read_bytes &&
        now.write_bytes >= start.write_bytes) {
        peeked_cgroup_id = cgroup_id;
        add_usage(peeked_amounts, &start, &now);
    }
    state->flush_wanted = 1;
    return 0;
}

/* Global, so that the verifier checks it once and not once for each CPU. */
__noinline int note_move(__u32 cpu, __u32 pid, __u32 tgid, __u64 cgroup_id) {
    struct cpu_state *state = state_of(cpu);

    if (!state || state->pid == 0 || cpu == bpf_get_smp_processor_id())
        return 0;
    const struct task_struct *task = (const struct task_struct *)state->task;
    if (state->pid != pid && (__u32)BPF_CORE_READ(task, tgid) != tgid)
        return 0;

    /* The cgroup lock makes this the only writer. In a full queue it replaces the last move. */
    const __u32 index =
        state->moves_noted - (state->moves_noted - state->moves_applied >= MOVES_MAX);
    state->moves[bounded(index, MOVES_MAX)] =
        (struct move){(__u64)task, cgroup_id, probe_usage(task)};
    state->moves_noted = index + 1;
    return 0;
}

/* A task that is moved while it runs causes no switch. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_attach, const struct cgroup *destination, const char *path,
             const struct task_struct *task, bool whole_process) {
    struct here here;

    if (destination->root->hierarchy_id != hierarchy_id || !find_here(&here, ctx))
        return 0;
    checkpoint(&here);
    for (__u32 cpu = 0; cpu < cpu_count; cpu++)
        note_move(cpu, (__u32)task->pid, whole_process ? (__u32)task->tgid : 0,
                  destination->kn->id);
    return 0;
}

static __always_inline int report_lifecycle(const struct cgroup *cgroup, enum lifecycle_kind kind) {
    if (cgroup->root->hierarchy_id != hierarchy_id)
        return 0;

    struct lifecycle_record record = {
        .cgroup_id = cgroup->kn->id,
        .parent_id = cgroup->self.parent->cgroup->kn->id,
        .kind = kind,
    };
    const long length = bpf_probe_read_kernel_str(record.name, sizeof(record.name),
                                                  BPF_CORE_READ(cgroup, kn, name));
    const __u64 size = opaque(__builtin_offsetof(struct lifecycle_record, name) + (__u64)length);

    if (length <= 0 || size > sizeof(record) ||
        bpf_ringbuf_output(&lifecycle, &record, size, 0) != 0)
        __sync_fetch_and_add(&lifecycle_lost, 1);
    return 0;
}

SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(on_mkdir, const struct cgroup *cgroup) {
    return report_lifecycle(cgroup, LIFECYCLE_MADE);
}

SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(on_rmdir, const struct cgroup *cgroup) {
    return report_lifecycle(cgroup, LIFECYCLE_REMOVED);
}

SEC("tp_btf/cgroup_rename")
int BPF_PROG(on_rename, const struct cgroup *cgroup) {
    return report_lifecycle(cgroup, LIFECYCLE_RENAMED);
}
