/* What the running kernel offers to BPF programs, from its BTF. */
#pragma once

#include <bpf/btf.h>
#include <stdbool.h>

#include "common/cleanup.h"
#include "daemon/bpf/shared.h"

DEFINE_CLEANUP(struct btf *, btf__free)

bool kernel_has_tracepoint(const struct btf *btf, const char *name);
/* `name` is without "bpf_". */
bool kernel_has_helper(const struct btf *btf, const char *name);
/* Whether a program may call bpf_rdonly_cast(), which takes Linux 6.2 and the JIT compiler. */
bool kernel_can_cast(const struct btf *btf);

/* A controller's place in a task's array of cgroups, or -ENOENT. */
int kernel_controller_index(const struct btf *btf, const char *controller);

/* Fills in an enum syscall_class for each number. */
void kernel_class_syscalls(__u8 classes[static SYSCALLS_MAX]);
