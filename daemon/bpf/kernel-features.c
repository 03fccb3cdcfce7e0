#include "daemon/bpf/kernel-features.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/array.h"
#include "common/cleanup.h"

#define NAME_SIZE 128

bool kernel_has_tracepoint(const struct btf *btf, const char *name) {
    char type[NAME_SIZE];

    snprintf(type, sizeof(type), "btf_trace_%s", name);
    return btf__find_by_name_kind(btf, type, BTF_KIND_TYPEDEF) > 0;
}

static int find_enumerator(const struct btf *btf, const char *enumeration, const char *name) {
    const int id = btf__find_by_name_kind(btf, enumeration, BTF_KIND_ENUM);
    if (id < 0)
        return -ENOENT;

    const struct btf_type *type = btf__type_by_id(btf, (__u32)id);
    for (unsigned i = 0; i < btf_vlen(type); i++)
        if (strcmp(btf__name_by_offset(btf, btf_enum(type)[i].name_off), name) == 0)
            return btf_enum(type)[i].val;
    return -ENOENT;
}

bool kernel_has_helper(const struct btf *btf, const char *name) {
    char enumerator[NAME_SIZE];

    snprintf(enumerator, sizeof(enumerator), "BPF_FUNC_%s", name);
    return find_enumerator(btf, "bpf_func_id", enumerator) >= 0;
}

bool kernel_can_cast(const struct btf *btf) {
    const int function = btf__find_by_name_kind(btf, "bpf_rdonly_cast", BTF_KIND_FUNC);
    const int type = btf__find_by_name_kind(btf, "pt_regs", BTF_KIND_STRUCT);
    const struct bpf_insn code[] = {
        {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_1},
        {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2, .imm = type},
        {.code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_KFUNC_CALL, .imm = function},
        {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0},
        {.code = BPF_JMP | BPF_EXIT},
    };

    if (function < 0 || type < 0)
        return false;
    CLEANUP(closep)
    int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", code, ARRAY_SIZE(code), NULL);
    return fd >= 0;
}

int kernel_controller_index(const struct btf *btf, const char *controller) {
    char enumerator[NAME_SIZE];

    snprintf(enumerator, sizeof(enumerator), "%s_cgrp_id",
             strcmp(controller, "blkio") == 0 ? "io" : controller);
    return find_enumerator(btf, "cgroup_subsys_id", enumerator);
}

void kernel_class_syscalls(__u8 classes[static SYSCALLS_MAX]) {
    static const __u8 known[SYSCALLS_MAX] = {
        [SYS_futex] = SYSCALL_FUTEX,
        [SYS_flock] = SYSCALL_FLOCK,
        [SYS_fcntl] = SYSCALL_FCNTL,
        [SYS_connect] = SYSCALL_SOCKET,
        [SYS_recvfrom] = SYSCALL_SOCKET,
        [SYS_recvmsg] = SYSCALL_SOCKET,
        [SYS_recvmmsg] = SYSCALL_SOCKET,
        [SYS_ppoll] = SYSCALL_SOCKET,
        [SYS_pselect6] = SYSCALL_SOCKET,
        [SYS_fsync] = SYSCALL_STORAGE,
        [SYS_fdatasync] = SYSCALL_STORAGE,
        [SYS_sync] = SYSCALL_STORAGE,
        [SYS_syncfs] = SYSCALL_STORAGE,
        [SYS_sync_file_range] = SYSCALL_STORAGE,
        [SYS_msync] = SYSCALL_STORAGE,
        [SYS_openat] = SYSCALL_STORAGE,
        [SYS_renameat] = SYSCALL_STORAGE,
        [SYS_renameat2] = SYSCALL_STORAGE,
        [SYS_unlinkat] = SYSCALL_STORAGE,
        [SYS_mkdirat] = SYSCALL_STORAGE,
        [SYS_linkat] = SYSCALL_STORAGE,
        [SYS_symlinkat] = SYSCALL_STORAGE,
        [SYS_truncate] = SYSCALL_STORAGE,
#ifdef SYS_open
        [SYS_poll] = SYSCALL_SOCKET,
        [SYS_select] = SYSCALL_SOCKET,
        [SYS_open] = SYSCALL_STORAGE,
        [SYS_creat] = SYSCALL_STORAGE,
        [SYS_rename] = SYSCALL_STORAGE,
        [SYS_unlink] = SYSCALL_STORAGE,
        [SYS_mkdir] = SYSCALL_STORAGE,
        [SYS_link] = SYSCALL_STORAGE,
        [SYS_symlink] = SYSCALL_STORAGE,
#endif
        [SYS_read] = SYSCALL_FILE,
        [SYS_pread64] = SYSCALL_FILE,
        [SYS_readv] = SYSCALL_FILE,
        [SYS_preadv] = SYSCALL_FILE,
        [SYS_preadv2] = SYSCALL_FILE,
        [SYS_write] = SYSCALL_FILE,
        [SYS_pwrite64] = SYSCALL_FILE,
        [SYS_writev] = SYSCALL_FILE,
        [SYS_pwritev] = SYSCALL_FILE,
        [SYS_pwritev2] = SYSCALL_FILE,
        [SYS_copy_file_range] = SYSCALL_FILE,
        [SYS_sendfile] = SYSCALL_FILE,
        [SYS_ftruncate] = SYSCALL_FILE,
        [SYS_fallocate] = SYSCALL_FILE,
        [SYS_getdents64] = SYSCALL_FILE,
    };

    memcpy(classes, known, sizeof(known));
}
