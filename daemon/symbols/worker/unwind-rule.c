#include "daemon/symbols/worker/unwind-rule.h"

#include <dwarf.h>
#include <string.h>

#include "common/cleanup.h"

#define OPERANDS_MAX 16

/* In DWARF's range for private operations. */
enum {
    SET_CFA = 0xe1, /* to the top operand */
    SET_CFA_FROM,   /* to `reg` plus `number` */
    SET_REGISTER,   /* `reg` to the top operand */
    RESTORE,        /* `reg` from memory, at the CFA plus `number` */
    RESTORE_PC,     /* likewise, where the link register does not hold it */
};

struct compiler {
    const struct arch *arch;
    struct rule_step *steps;
    uint16_t count;
    bool failed;
};

struct operands {
    uint64_t values[OPERANDS_MAX];
    size_t count;
};

static void emit(struct compiler *compiler, unsigned operation, uint64_t reg, uint64_t number) {
    if (compiler->count == RULE_STEPS_MAX || reg >= compiler->arch->register_count ||
        (int64_t)number != (int32_t)number)
        compiler->failed = true;
    else
        compiler->steps[compiler->count++] =
            (struct rule_step){(uint8_t)operation, (uint8_t)reg, (int32_t)number};
}

/* Returns whether the expression gives a value, and not the address of one. */
static bool emit_expression(struct compiler *compiler, const Dwarf_Op *ops, size_t count) {
    bool is_value = false;

    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        const unsigned atom = op->atom;
        is_value |= atom == DW_OP_stack_value || atom == DW_OP_regx;
        if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
            emit(compiler, DW_OP_consts, 0, atom - DW_OP_lit0);
        else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
            emit(compiler, DW_OP_consts, 0, op->number);
        else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
            emit(compiler, DW_OP_bregx, atom - DW_OP_breg0, op->number);
        else if (atom == DW_OP_bregx || atom == DW_OP_regx)
            emit(compiler, DW_OP_bregx, op->number, atom == DW_OP_bregx ? op->number2 : 0);
        else if (atom >= DW_OP_lo_user)
            compiler->failed = true;
        else if (atom != DW_OP_stack_value)
            emit(compiler, atom, 0, atom == DW_OP_plus_uconst ? op->number : 0);
    }
    return is_value;
}

static void emit_register(struct compiler *compiler, unsigned reg, const Dwarf_Op *ops,
                          size_t count) {
    const bool from_cfa = count == 2 && ops[0].atom == DW_OP_call_frame_cfa;

    if (from_cfa && ops[1].atom == DW_OP_plus_uconst) {
        emit(compiler, RESTORE, reg, ops[1].number);
    } else if (!from_cfa || ops[1].atom != DW_OP_stack_value || reg != compiler->arch->sp) {
        if (!emit_expression(compiler, ops, count))
            emit(compiler, DW_OP_deref, 0, 0);
        emit(compiler, SET_REGISTER, reg, 0);
    }
}

struct unwind_rule unwind_rule_compile(const struct arch *arch, Dwarf_CFI *cfi, uint64_t address,
                                       struct rule_step steps[RULE_STEPS_MAX]) {
    struct compiler compiler = {.arch = arch, .steps = steps};
    struct unwind_rule rule = {.steps = steps};
    CLEANUP(freep) Dwarf_Frame *frame = NULL;
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return rule;
    const int return_column = dwarf_frame_info(frame, NULL, NULL, &rule.signal_frame);
    if (return_column < 0 || return_column >= arch->register_count ||
        dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0)
        return rule;

    if (count == 1 && ops->atom == DW_OP_bregx) {
        emit(&compiler, SET_CFA_FROM, ops->number, ops->number2);
    } else {
        emit_expression(&compiler, ops, count);
        emit(&compiler, SET_CFA, 0, 0);
    }
    for (int reg = 0; reg < arch->register_count; reg++) {
        if (dwarf_frame_register(frame, reg, room, &ops, &count) != 0)
            return rule;
        /* Any other undefined register keeps its value: no correct rule reads it. */
        rule.outermost |= reg == return_column && count == 0 && ops != NULL;
        if (count > 0)
            emit_register(&compiler, reg == return_column ? arch->return_column : (unsigned)reg,
                          ops, count);
        else if (reg == return_column && reg != arch->return_column)
            emit_register(&compiler, arch->return_column,
                          &(Dwarf_Op){.atom = DW_OP_regx, .number = (Dwarf_Word)reg}, 1);
    }
    rule.count = compiler.failed ? 0 : compiler.count;
    return rule;
}

struct unwind_rule unwind_rule_for_layout(const struct arch *arch,
                                          const struct frame_layout *layout,
                                          struct rule_step steps[RULE_STEPS_MAX]) {
    struct compiler compiler = {.arch = arch, .steps = steps};

    emit(&compiler, SET_CFA_FROM, layout->from_fp ? arch->fp : arch->sp,
         (uint64_t)(int64_t)layout->cfa_offset);
    if (layout->fp_offset != 0)
        emit(&compiler, RESTORE, arch->fp, (uint64_t)(int64_t)layout->fp_offset);
    if (layout->return_offset != 0)
        emit(&compiler, RESTORE, arch->return_column, (uint64_t)(int64_t)layout->return_offset);
    return (struct unwind_rule){.steps = steps, .count = compiler.count};
}

struct unwind_rule unwind_rule_for_stub(const struct arch *arch,
                                        struct rule_step steps[RULE_STEPS_MAX]) {
    const int32_t pushed = arch->link == REGISTER_NONE ? sizeof(uint64_t) : 0;

    return unwind_rule_for_layout(
        arch, &(struct frame_layout){.cfa_offset = pushed, .return_offset = -pushed}, steps);
}

struct unwind_rule unwind_rule_for_sigreturn(const struct arch *arch,
                                             struct rule_step steps[RULE_STEPS_MAX]) {
    /* The order of struct sigcontext: r8 to r15, di, si, bp, bx, dx, ax, cx, sp, ip. */
    static const uint8_t x86_64_order[] = {8, 9, 10, 11, 12, 13, 14, 15, 5,
                                           4, 6, 3,  1,  0,  2,  7,  16};
    const bool is_arm64 = arch == &arch_arm64;
    /* In struct rt_sigframe: ucontext up to its mcontext, and on arm64 siginfo before that and the
     * fault address after. */
    const uint64_t saved_offset = is_arm64 ? 128 + 176 + 8 : 40;
    struct compiler compiler = {.arch = arch, .steps = steps};

    emit(&compiler, SET_CFA_FROM, arch->sp, saved_offset);
    for (unsigned i = 0; i < (is_arm64 ? arch->register_count : sizeof(x86_64_order)); i++)
        emit(&compiler, RESTORE, is_arm64 ? i : x86_64_order[i], i * sizeof(uint64_t));
    if (is_arm64)
        emit(&compiler, RESTORE_PC, 0, arch->register_count * sizeof(uint64_t));
    return (struct unwind_rule){.steps = steps, .count = compiler.count, .signal_frame = true};
}

static bool push(struct operands *operands, uint64_t value) {
    if (operands->count == OPERANDS_MAX)
        return false;
    operands->values[operands->count++] = value;
    return true;
}

static bool pop(struct operands *operands, uint64_t *ret) {
    if (operands->count == 0)
        return false;
    *ret = operands->values[--operands->count];
    return true;
}

/* What PLT entries, realigned stacks and OpenSSL's assembly use. */
static bool calculate(struct operands *operands, unsigned operation) {
    uint64_t a, b;

    if (!pop(operands, &b) || !pop(operands, &a))
        return false;
    switch (operation) {
    case DW_OP_plus:
        return push(operands, a + b);
    case DW_OP_minus:
        return push(operands, a - b);
    case DW_OP_mul:
        return push(operands, a * b);
    case DW_OP_and:
        return push(operands, a & b);
    case DW_OP_or:
        return push(operands, a | b);
    case DW_OP_shl:
        return push(operands, b < 64 ? a << b : 0);
    case DW_OP_shr:
        return push(operands, b < 64 ? a >> b : 0);
    case DW_OP_ge:
        return push(operands, (int64_t)a >= (int64_t)b);
    case DW_OP_lt:
        return push(operands, (int64_t)a < (int64_t)b);
    default:
        return false;
    }
}

static bool evaluate(const struct rule_step *step, const struct registers *registers, uint64_t cfa,
                     const struct stack_copy *stack, struct operands *operands) {
    const uint64_t number = (uint64_t)(int64_t)step->number;
    uint64_t value;

    switch (step->operation) {
    case DW_OP_consts:
        return push(operands, number);
    case DW_OP_bregx:
        return push(operands, registers->values[step->reg] + number);
    case DW_OP_call_frame_cfa:
        return push(operands, cfa);
    case DW_OP_plus_uconst:
        return pop(operands, &value) && push(operands, value + number);
    case DW_OP_drop:
        return pop(operands, &value);
    case DW_OP_deref:
        return pop(operands, &value) && stack_copy_read(stack, value, &value) &&
               push(operands, value);
    default:
        return calculate(operands, step->operation);
    }
}

/* The frame pointer points at where the function saved its caller's. */
static bool find_cfa_by_fp(const struct unwind_rule *rule, const struct arch *arch,
                           const struct registers *registers, uint64_t *ret) {
    for (const struct rule_step *step = rule->steps; step < rule->steps + rule->count; step++) {
        if (step->operation == RESTORE && step->reg == arch->fp) {
            *ret = registers->values[arch->fp] - (uint64_t)(int64_t)step->number;
            return true;
        }
    }
    return false;
}

bool unwind_rule_apply(const struct unwind_rule *rule, const struct arch *arch,
                       const struct stack_copy *stack, bool sp_known, struct registers *registers) {
    struct registers caller = *registers;
    struct operands operands;
    bool has_pc = false;
    bool has_return_address = arch->link != REGISTER_NONE;
    uint64_t cfa = 0;

    operands.count = 0;
    for (const struct rule_step *step = rule->steps; step < rule->steps + rule->count; step++) {
        const uint64_t number = (uint64_t)(int64_t)step->number;
        uint64_t *target = &caller.values[step->reg];
        bool done = true;

        switch (step->operation) {
        case SET_CFA_FROM:
            cfa = registers->values[step->reg] + number;
            if (!sp_known && step->reg == arch->sp)
                done = find_cfa_by_fp(rule, arch, registers, &cfa);
            caller.values[arch->sp] = cfa;
            break;
        case SET_CFA:
            done = pop(&operands, &cfa);
            caller.values[arch->sp] = cfa;
            break;
        case SET_REGISTER:
            done = pop(&operands, target);
            has_return_address |= step->reg == arch->return_column;
            operands.count = 0;
            break;
        case RESTORE:
            /* In an epilogue, a register that is already popped is still described as saved: below
             * the stack pointer, where the copy does not reach. */
            done = stack_copy_read(stack, cfa + number, target) ||
                   (cfa + number < stack->address && step->reg != arch->return_column);
            has_return_address |= step->reg == arch->return_column;
            break;
        case RESTORE_PC:
            done = has_pc = stack_copy_read(stack, cfa + number, &caller.pc);
            break;
        default:
            done = evaluate(step, registers, cfa, stack, &operands);
        }
        if (!done)
            return false;
    }
    if (!has_return_address)
        return false;
    if (!has_pc)
        caller.pc = caller.values[arch->return_column] & arch->code_mask;
    *registers = caller;
    return true;
}
