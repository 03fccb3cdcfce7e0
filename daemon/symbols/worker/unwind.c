#include "daemon/symbols/worker/unwind.h"

/* On both machines it points at the caller's frame pointer, with the return address above it. */
static bool follow_frame_pointer(const struct machine *machine, const struct stack_copy *stack,
                                 struct registers *registers) {
    const uint64_t fp = registers->values[machine->fp];
    uint64_t caller_fp, return_address;

    if (fp % sizeof(fp) != 0 || fp < registers->values[machine->sp] ||
        !stack_copy_read(stack, fp, &caller_fp) ||
        !stack_copy_read(stack, fp + sizeof(fp), &return_address))
        return false;
    registers->pc = return_address & machine->code_mask;
    registers->values[machine->fp] = caller_fp;
    registers->values[machine->sp] = fp + 2 * sizeof(fp);
    return true;
}

struct unwound unwind(const struct machine *machine, struct registers registers,
                      const void *stack_bytes, size_t stack_size, unwind_fn visit, void *context) {
    const struct stack_copy stack = {registers.values[machine->sp], stack_bytes, stack_size};
    bool interrupted = true; /* or else the pc is a return address, just past its call */
    bool came_by_fp = false;

    for (struct rule rule; visit(context, registers.pc - !interrupted, &rule);) {
        const uint64_t sp = registers.values[machine->sp];

        if (rule.outermost)
            return (struct unwound){true, sp};
        if (rule.count > 0) {
            /* An arm64 function may keep its frame record anywhere in its frame. */
            const bool sp_known = !came_by_fp || machine->link == REGISTER_NONE;
            registers.values[machine->return_column] = machine->link == REGISTER_NONE || came_by_fp
                                                           ? registers.pc
                                                           : registers.values[machine->link];
            if (!rule_apply(&rule, machine, &stack, sp_known, &registers))
                break;
            /* Only a function that has called nobody can do without a frame. */
            if (!rule.signal_frame && registers.values[machine->sp] < sp + !interrupted)
                break;
            if (registers.pc == 0)
                return (struct unwound){.whole = true};
        } else if (came_by_fp && registers.values[machine->fp] == 0) {
            return (struct unwound){.whole = true};
        } else if (!follow_frame_pointer(machine, &stack, &registers)) {
            break;
        }
        came_by_fp = rule.count == 0;
        interrupted = rule.count > 0 && rule.signal_frame;
    }
    return (struct unwound){.whole = false};
}
