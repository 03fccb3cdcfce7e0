/* Why a task sleeps, and for how long it did. docs/waits.md gives the rules.
 *
 * A sleep is classed as the task leaves the CPU. It needs no hook at the wake-up: it lasted as long
 * as the task was away, less what the scheduler counted as its wait for a CPU. */
#pragma once

#include "daemon/bpf/blame.bpf.h"
#include "daemon/bpf/futex.bpf.h"
#include "daemon/bpf/locks.bpf.h"
#include "daemon/bpf/state.bpf.h"

/* The same on every architecture that perfwatch runs on. */
#define F_SETLKW 7
#define F_OFD_SETLKW 38
#define S_IFMT 0170000
#define S_IFREG 0100000
#define S_IFDIR 0040000

/* Global, so that the verifier checks it once. */
__noinline int is_on_storage(__u64 task, __u32 fd) {
    const struct fdtable *table = BPF_CORE_READ((const struct task_struct *)task, files, fdt);
    const struct file *file = NULL;

    if (fd >= BPF_CORE_READ(table, max_fds))
        return false;
    bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
    const struct inode *inode = BPF_CORE_READ(file, f_inode);
    const unsigned type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
    return (type == S_IFREG || type == S_IFDIR) &&
           BPF_CORE_READ(inode, i_sb, s_type, fs_flags) & FS_REQUIRES_DEV;
}

static __always_inline enum sleep_kind class_futex(const struct task_struct *task,
                                                   const struct syscall *call,
                                                   struct task_note *note, bool is_current) {
    struct futex_wait wait = {call->arguments[0], (__u32)call->arguments[1],
                              (__u32)call->arguments[2], (__u32)task->tgid, 0};

    if (!futex_is_lock(&wait, is_current)) {
        const struct watch_list *list = find_watch_list();
        if (list && list->parking_marks[bounded(wait.tgid, PARKING_MARKS)])
            note->flags |= NOTE_PARKED;
        return SLEEP_IDLE;
    }
    /* A private lock's holder is the process itself. In a container, the id is not the kernel's. */
    if (wait.holder != 0 && !(wait.operation & FUTEX_PRIVATE_FLAG) &&
        task->thread_pid->level == 0) {
        note_lock((__u32)task->pid, LOCK_USER, 0);
        find_holder((__u32)task->pid, wait.holder);
        note->flags |= NOTE_HAS_HOLDER;
    }
    return SLEEP_LOCK;
}

static __always_inline bool can_lock(enum syscall_class class) {
    return class == SYSCALL_FUTEX || class == SYSCALL_FLOCK || class == SYSCALL_FCNTL;
}

/* For a task that is off the CPU, or leaving it. The pointer must be one that the kernel gave. */
static __always_inline enum sleep_kind class_sleep(const struct task_struct *task,
                                                   struct task_note *note, bool is_current) {
    const __u32 state = read_state(task);
    const __u32 pid = (__u32)task->pid;
    struct syscall call = {0};

    if (!(state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE)) || state & TASK_NOLOAD ||
        task->flags & (PF_KTHREAD | PF_FROZEN))
        return SLEEP_IDLE;
    if (in_memstall(task))
        return SLEEP_MEMORY;

    /* An interruptible sleep is no sign of storage: io_uring sets in_iowait in an idle event loop.
     */
    if (state & TASK_UNINTERRUPTIBLE) {
        if (TASK_FLAG(task, in_iowait))
            return SLEEP_DISK;
        const struct lock_note *lock = lock_note_of(pid);
        if (!lock || lock->type < LOCK_KERNEL_MUTEX) {
            const enum syscall_class class = read_syscall(task, &call);
            return class == SYSCALL_STORAGE ||
                           (class == SYSCALL_FILE &&
                            is_on_storage(address_of(task), (__u32)call.arguments[0]))
                       ? SLEEP_DISK
                       : SLEEP_IDLE;
        }
    } else {
        const enum syscall_class class = read_syscall(task, &call);
        /* A frozen task still has the registers of the call that the freezer broke off. */
        if (!can_lock(class) || TASK_FLAG(task, frozen))
            return SLEEP_IDLE;
        if (class == SYSCALL_FUTEX)
            return class_futex(task, &call, note, is_current);
        const __u32 command = (__u32)call.arguments[1];
        if (class == SYSCALL_FCNTL && command != F_SETLKW && command != F_OFD_SETLKW)
            return SLEEP_IDLE;
    }
    find_holder(pid, 0);
    note->flags |= NOTE_HAS_HOLDER;
    return SLEEP_LOCK;
}

/* From Linux 6.2 on. The verifier turns it into nothing. */
extern void *bpf_rdonly_cast(const void *object, __u32 type_id) __ksym __weak;

/* Tells most of the sleeps that class_sleep() would find idle, without its call of a helper. Where
 * the kernel guards every return, that is a quarter of what the hook takes. */
static __always_inline bool is_plainly_idle(struct cpu_state *state,
                                            const struct task_struct *task) {
    struct syscall call;

    if (read_state(task) & TASK_UNINTERRUPTIBLE || in_memstall(task))
        return false;
    if (state->registers_offset == 0)
        state->registers_offset =
            (__u32)(address_of(registers_of(task)) - (__u64)BPF_CORE_READ(task, stack));
    const void *registers = bpf_rdonly_cast((const char *)task->stack + state->registers_offset,
                                            bpf_core_type_id_kernel(struct pt_regs___x86));
    return !can_lock(read_registers(registers, &call));
}

static __always_inline void begin_sleep(struct task_note *note, enum sleep_kind sleep,
                                        __u64 now_ns) {
    note->asleep_since_ns = now_ns;
    note->sleep = (__u8)sleep;
    watch(note->owner, sleep);
}

static __noinline void blame_holder(const struct here *here, __u32 pid, __u64 cgroup_id,
                                    __u64 sleep_ns) {
    const struct lock_note *lock = lock_note_of(pid);

    if (lock && lock->holder_id != CGROUP_IDLE)
        add_blame(here, &(struct blame){RECORD_LOCK_BLAME, cgroup_id, lock->holder_id, sleep_ns,
                                        lock->holder});
}

/* Charges what is left of the running task's sleep, which ended at `woken_ns`. */
static __always_inline void end_sleep(const struct here *here, struct slot *slot,
                                      struct task_note *note, __u64 woken_ns) {
    const __u32 sleep = bounded(note->sleep, SLEEP_KINDS);
    const __u64 sleep_ns = excess(woken_ns, note->asleep_since_ns);

    slot->amounts[SLOT_SLEEP_NS(sleep)] += sleep_ns;
    note->sleep = SLEEP_IDLE;
    set_watch_entry(note_index(here->state->pid), 0);
    if (note->flags & NOTE_HAS_HOLDER)
        blame_holder(here, here->state->pid, here->state->cgroup_id, sleep_ns);
}
