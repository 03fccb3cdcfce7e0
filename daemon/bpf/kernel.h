/* The few kernel fields that the programs read. libbpf finds their real offsets in the running
 * kernel's BTF, so neither order nor completeness matters here. */
#pragma once

#include <linux/types.h>

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400

#define PF_EXITING 0x4
#define PF_FROZEN 0x10000 /* before Linux 6.1; since then no user task has this bit */
#define PF_KTHREAD 0x200000

/* The flags of the tracepoint contention_begin. */
#define LCB_F_SPIN 0x1
#define LCB_F_READ 0x2
#define LCB_F_WRITE 0x4
#define LCB_F_RT 0x8
#define LCB_F_PERCPU 0x10
#define LCB_F_MUTEX 0x20

#define LOCK_OWNER_FLAGS 0x7 /* the low bits of a mutex's or an rwsem's owner */
#define RWSEM_READER_OWNED 0x1
#define FILE_LOCK_DEFERRED 1
#define FS_REQUIRES_DEV 1

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
    const char *name;
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup_root {
    int hierarchy_id;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
    struct cgroup_root *root;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
};

struct hlist_node {
    struct hlist_node *next;
};

struct hlist_head {
    struct hlist_node *first;
};

struct list_head {
    struct list_head *next;
    struct list_head *prev;
};

struct rq {
    __u64 clock;
    __u64 clock_task;
    __u64 clock_pelt;
    unsigned long lost_idle_time;
    struct list_head cfs_tasks;
};

struct cfs_rq {
    struct rq *rq;
    struct task_group *tg;
    int runtime_enabled;
    int throttle_count;

    /* When the present throttling began, and the sum of those before: since Linux 6.6, */
    __u64 throttled_clock_self;
    __u64 throttled_clock_self_time;
    /* since 5.19, */
    __u64 throttled_clock_pelt;
    __u64 throttled_clock_pelt_time;
    /* and before. */
    __u64 throttled_clock_task;
    __u64 throttled_clock_task_time;
};

struct sched_entity {
    __u64 sum_exec_runtime;
    __u64 nr_migrations;
    unsigned char sched_delayed; /* since Linux 6.12 */
    struct cfs_rq *cfs_rq;
    struct sched_entity *parent;
    struct list_head group_node;
};

struct sched_info {
    unsigned long pcount;
    unsigned long long run_delay;
    unsigned long long last_arrival;
    unsigned long long last_queued;
};

struct task_io_accounting {
    __u64 read_bytes;
    __u64 write_bytes;
};

struct file_system_type {
    int fs_flags;
};

struct super_block {
    struct file_system_type *s_type;
    unsigned long s_magic;
};

struct inode {
    unsigned short i_mode;
    unsigned long i_ino;
    struct super_block *i_sb;
};

struct address_space {
    struct inode *host;
};

struct file {
    struct address_space *f_mapping;
    struct inode *f_inode;
    void *private_data;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

/* Since Linux 6.9 a file_lock starts with this. */
struct file_lock_core {
    struct file_lock_core *flc_blocker;
    int flc_pid;
};

struct file_lock {
    struct file_lock *fl_blocker;
    unsigned int fl_pid;
};

typedef struct {
    __s64 counter;
} atomic64_t;

struct mutex {
    atomic64_t owner;
};

struct rw_semaphore {
    atomic64_t owner;
};

struct pt_regs___x86 {
    unsigned long ax, bx, cx, dx, si, di, bp, sp, ip;
    unsigned long r8, r9, r10, r11, r12, r13, r14, r15;
    unsigned long orig_ax;
};

struct pt_regs___arm64 {
    __u64 regs[31];
    __u64 sp;
    __u64 pc;
    __u64 orig_x0;
    __s32 syscallno;
};

struct vm_area_struct {
    unsigned long vm_end;
    struct file *vm_file;
    struct anon_vma *anon_vma; /* once a private mapping has been written to */
};

struct pid {
    unsigned int level;
    struct hlist_head tasks[1];
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

struct task_struct___before_5_14 {
    long state;
};

struct mm_struct {
    unsigned long start_stack;
};

struct task_struct {
    unsigned int __state;
    void *stack;
    unsigned int flags;
    unsigned in_iowait : 1;
    unsigned in_memstall : 1;
    unsigned frozen : 1;
    char comm[16];
    struct pid *thread_pid;
    struct hlist_node pid_links[1];
    struct task_struct *group_leader;
    struct files_struct *files;
    struct mm_struct *mm;
    int pid;
    int tgid;
    int wake_cpu;
    unsigned long min_flt;
    unsigned long maj_flt;
    struct sched_entity se;
    struct sched_info sched_info;
    struct task_io_accounting ioac;
    struct css_set *cgroups;
};

#pragma clang attribute pop
