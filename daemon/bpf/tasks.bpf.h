/* Reading a task: its cgroup, its state and the system call that it is in. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "daemon/bpf/kernel.h"
#include "daemon/bpf/shared.h"

/* Set by the loader. The verifier removes the code that they rule out. */
const volatile __s32 hierarchy_id = 0;
const volatile __u32 controller_index = 0; /* of a controller in that hierarchy, on v1 */
const volatile __u8 syscall_classes[SYSCALLS_MAX] = {0};
const volatile bool sees_syscalls = false;

/* The same value, but the compiler may no longer check one copy and use another, or drop a check
 * that it knows to hold: the verifier must see it. */
static __always_inline __u64 opaque(__u64 value) {
    asm volatile("" : "+r"(value));
    return value;
}

/* A kernel pointer as a plain number, which is all that a global function can take. */
static __always_inline __u64 address_of(const void *pointer) {
    __u64 address;

    bpf_probe_read_kernel(&address, sizeof(address), &pointer);
    return address;
}

/* `size` is a power of two. */
static __always_inline __u32 bounded(__u32 index, __u32 size) {
    return (__u32)(opaque(index) & (size - 1));
}

/* For any task pointer. The hook reads v2 directly instead, which needs no helper. */
static __always_inline __u64 probe_cgroup_id(const struct task_struct *task) {
    const struct css_set *set = BPF_CORE_READ(task, cgroups);
    const struct cgroup_subsys_state *state = NULL;

    if (hierarchy_id == 0)
        return BPF_CORE_READ(set, dfl_cgrp, kn, id);
    bpf_probe_read_kernel(&state, sizeof(state), &set->subsys[0] + controller_index);
    return BPF_CORE_READ(state, cgroup, kn, id);
}

struct syscall {
    __u64 number;
    __u64 arguments[3];
};

static __always_inline __u32 probe_state(const struct task_struct *task) {
    if (bpf_core_field_exists(task->__state))
        return BPF_CORE_READ(task, __state);
    return (__u32)BPF_CORE_READ((const struct task_struct___before_5_14 *)task, state);
}

static __always_inline __u32 read_state(const struct task_struct *task) {
    return bpf_core_field_exists(task->__state) ? task->__state : probe_state(task);
}

/* A task that has had more than its share of the CPU stays on its run queue for a while after it
 * falls asleep. If it is moved to another meanwhile, the kernel stamps it as queued, and adds the
 * rest of its sleep to run_delay. */
#define HAS_DELAYED_DEQUEUE bpf_core_field_exists(((struct task_struct *)0)->se.sched_delayed)

/* Whether `last_queued`, if it is set, is such a stamp. */
static __always_inline bool is_queued_asleep(const struct task_struct *task) {
    return HAS_DELAYED_DEQUEUE && probe_state(task) != 0;
}

/* The analyzer takes it that a field may have a size that libbpf's macro has no case for. */
/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign) */
#define TASK_FLAG(task, flag) BPF_CORE_READ_BITFIELD(task, flag)

static __always_inline bool in_memstall(const struct task_struct *task) {
    return bpf_core_field_exists(task->in_memstall) && TASK_FLAG(task, in_memstall);
}

static __always_inline enum syscall_class read_registers(const void *registers,
                                                         struct syscall *call) {
    const struct pt_regs___x86 *x86 = registers;
    const struct pt_regs___arm64 *arm64 = registers;
    if (bpf_core_field_exists(x86->orig_ax))
        *call = (struct syscall){x86->orig_ax, {x86->di, x86->si, x86->dx}};
    else if (bpf_core_field_exists(arm64->syscallno))
        *call = (struct syscall){(__u32)arm64->syscallno,
                                 {arm64->orig_x0, arm64->regs[1], arm64->regs[2]}};
    else
        return SYSCALL_OTHER;
    return call->number < SYSCALLS_MAX ? syscall_classes[bounded((__u32)call->number, SYSCALLS_MAX)]
                                       : SYSCALL_OTHER;
}

static __always_inline const void *registers_of(const struct task_struct *task) {
    return (const void *)bpf_task_pt_regs((struct task_struct *)task);
}

static __always_inline enum syscall_class read_syscall(const struct task_struct *task,
                                                       struct syscall *call) {
    return sees_syscalls ? read_registers(registers_of(task), call) : SYSCALL_OTHER;
}
