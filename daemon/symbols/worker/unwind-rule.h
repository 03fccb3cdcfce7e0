/* How to get from one frame to its caller, at one address: call frame information, compiled to a
 * few steps that are cheap to keep and to run. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <string.h>

#include "daemon/symbols/arch.h"

#define RULE_STEPS_MAX 160

struct rule_step {
    uint8_t operation; /* a DW_OP_*, or one of unwind-rule.c's own */
    uint8_t reg;
    int32_t number;
};

struct unwind_rule {
    const struct rule_step *steps;
    uint16_t count;    /* 0 if nothing is known */
    bool outermost;    /* there is no caller */
    bool signal_frame; /* the caller was interrupted, and made no call */
    bool inferred;     /* from the instructions, so where it leads must be checked */
};

/* A plain frame. Its CFA is the caller's stack pointer. */
struct frame_layout {
    bool from_fp; /* the CFA is relative to the frame pointer, and not the stack pointer */
    int32_t cfa_offset;
    int32_t return_offset; /* these two from the CFA, or 0 for what is still in its register */
    int32_t fp_offset;
};

/* The copy of a stack, which starts at `address`. */
struct stack_copy {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
};

static inline bool stack_copy_read(const struct stack_copy *stack, uint64_t address,
                                   uint64_t *ret) {
    const uint64_t offset = address - stack->address;

    if (stack->size < sizeof(*ret) || offset > stack->size - sizeof(*ret))
        return false;
    memcpy(ret, stack->bytes + offset, sizeof(*ret));
    return true;
}

/* Each of these four points the rule at `steps`. */
struct unwind_rule unwind_rule_compile(const struct arch *arch, Dwarf_CFI *cfi, uint64_t address,
                                       struct rule_step steps[RULE_STEPS_MAX]);
struct unwind_rule unwind_rule_for_layout(const struct arch *arch,
                                          const struct frame_layout *layout,
                                          struct rule_step steps[RULE_STEPS_MAX]);
/* For code that has not touched the stack, such as a PLT entry. */
struct unwind_rule unwind_rule_for_stub(const struct arch *arch,
                                        struct rule_step steps[RULE_STEPS_MAX]);
/* For a signal trampoline. arm64's kernel and musl leave theirs undescribed. */
struct unwind_rule unwind_rule_for_sigreturn(const struct arch *arch,
                                             struct rule_step steps[RULE_STEPS_MAX]);

/* Turns the registers into the caller's. `sp_known` is false after a step by frame pointer on
 * arm64. Returns false, and leaves them alone, if the rule needs what the copy does not have. */
bool unwind_rule_apply(const struct unwind_rule *rule, const struct arch *arch,
                       const struct stack_copy *stack, bool sp_known, struct registers *registers);
