#include "daemon/symbols/worker/runtimes/hotspot/frames.h"

#include <elf.h>

#include "daemon/symbols/worker/runtimes/hotspot/instructions.h"

#define RECORD_BYTES (2 * JVM_WORD_BYTES)
/* The most that code pushes beyond its frame: a collector's barrier saves all live registers. */
#define PUSHED_BYTES_MAX 1024
/* The most that a stub's frame takes, or the arguments and locals of a method that is entered. */
#define NEAR_BYTES_MAX 4096

/* Words below the frame pointer of an interpreted frame. */
#define SLOT_CALLER_SP 1
#define SLOT_LAST_SP 2 /* is 0 unless it is calling a Java method */
#define SLOT_METHOD 3

/* The interpreter's use of an architecture. Registers have their DWARF numbers. */
struct convention {
    unsigned bytecode_slot; /* the last but one of the frame's fixed part */
    unsigned bytecode_register;
    /* These hold while a method is entered. */
    unsigned caller_sp_register;
    unsigned return_register;
};

struct caller {
    uint64_t pc, sp, fp;
};

struct step {
    struct jvm *jvm;
    const struct jvm_memory *memory;
    struct unwind_cursor *cursor;
    struct convention convention;
    uint64_t pc, sp, fp;
    struct jvm_blob blob; /* a copy, since looking for the caller may drop it; not for its scopes */
    struct jvm_frame *frame;
};

typedef bool (*caller_test)(struct step *step, const struct caller *caller);

static struct convention convention_of(const struct arch *arch, unsigned version) {
    if (arch->elf_machine == EM_X86_64)
        return (struct convention){8, 13, 13, 0};
    return (struct convention){9, 22, version < 20 ? 13 : 19, 30};
}

static uint64_t register_of(const struct step *step, unsigned number) {
    return step->cursor->registers.values[number];
}

static bool read_slot(const struct step *step, uint64_t fp, unsigned slot, uint64_t *ret) {
    return stack_copy_read(&step->cursor->stack, fp - slot * JVM_WORD_BYTES, ret);
}

static bool is_past_copy(const struct step *step, uint64_t end) {
    return end > step->cursor->stack.address + step->cursor->stack.size;
}

static bool is_near(const struct step *step, uint64_t address) {
    return address - step->sp < NEAR_BYTES_MAX;
}

/* The tests of a caller. */

static bool is_generated(struct step *step, const struct caller *caller) {
    return jvm_code_cache_contains(&step->jvm->code, caller->pc);
}

static bool is_anything(struct step *step, const struct caller *caller) {
    return true;
}

static const struct jvm_blob *blob_at(const struct step *step, uint64_t address) {
    return jvm_code_cache_find(&step->jvm->code, step->memory, address);
}

static bool is_deopt_handler(const struct jvm_blob *blob, uint64_t pc) {
    return pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1];
}

static bool is_calling_interpreter(const struct step *step, const struct caller *caller) {
    uint64_t last_sp;

    return caller->fp >= caller->sp + step->convention.bytecode_slot * JVM_WORD_BYTES &&
           caller->fp - caller->sp < UINT16_MAX * JVM_WORD_BYTES &&
           (!read_slot(step, caller->fp, SLOT_LAST_SP, &last_sp) || last_sp != 0);
}

/* A frame's unused words still hold the return addresses of earlier calls, to other methods. */
static bool leads_elsewhere(const struct step *step, uint64_t target) {
    if (!jvm_blob_is_method(&step->blob) || jvm_blob_has_code_at(&step->blob, target))
        return false;

    const struct jvm_blob *callee = blob_at(step, target);
    return callee && jvm_blob_is_method(callee) && callee->frame_bytes >= RECORD_BYTES &&
           callee->scopes.addresses.method != step->blob.scopes.addresses.method;
}

static bool made_java_call(struct step *step, const struct caller *caller) {
    if (caller->pc == step->jvm->call_stub_return)
        return caller->fp > caller->sp;

    const struct jvm_blob *blob = blob_at(step, caller->pc);
    uint64_t target;
    if (!blob)
        return false;
    if (blob->kind == JVM_BLOB_INTERPRETER)
        return is_calling_interpreter(step, caller);
    if (blob->kind == JVM_BLOB_COMPILED && is_deopt_handler(blob, caller->pc))
        return true;
    if (blob->kind == JVM_BLOB_COMPILED &&
        !jvm_scopes_has_point(&blob->scopes, caller->pc - blob->code))
        return false;

    const bool calls_directly = jvm_blob_is_method(blob);
    const enum jvm_call_kind kind =
        jvm_call_before(step->cursor->arch, step->memory, caller->pc, &target);
    return calls_directly && kind == JVM_DIRECT_CALL && !leads_elsewhere(step, target);
}

static bool is_compiled_java_call(struct step *step, const struct caller *caller) {
    const struct jvm_blob *blob = blob_at(step, caller->pc);
    return blob && blob->kind == JVM_BLOB_COMPILED && made_java_call(step, caller);
}

static bool called_this_stub(struct step *step, const struct caller *caller) {
    uint64_t target;

    if (!is_generated(step, caller) || caller->pc == step->jvm->call_stub_return)
        return false;
    const enum jvm_call_kind kind =
        jvm_call_before(step->cursor->arch, step->memory, caller->pc, &target);
    return kind == JVM_INDIRECT_CALL ||
           (kind == JVM_DIRECT_CALL && jvm_blob_has_code_at(&step->blob, target));
}

/* The places to try. Each returns whether it has moved the cursor. */

static bool try_caller(struct step *step, struct caller caller, caller_test test) {
    caller.pc &= step->cursor->arch->code_mask;
    if (caller.sp < step->sp + !step->cursor->interrupted || !test(step, &caller))
        return false;
    unwind_to(step->cursor, caller.pc, caller.sp, caller.fp);
    step->frame->result = UNWIND_CALLER;
    return true;
}

static bool try_extent(struct step *step, struct jvm_extent extent, caller_test test) {
    const struct arch *arch = step->cursor->arch;
    struct caller caller = {.sp = step->sp + extent.bytes, .fp = step->fp};

    if (!extent.has_record && arch->link != REGISTER_NONE)
        caller.pc = register_of(step, arch->link);
    else if (!read_slot(step, caller.sp, 1, &caller.pc))
        return false;
    return (!extent.has_record || read_slot(step, caller.sp, 2, &caller.fp)) &&
           try_caller(step, caller, test);
}

static bool try_frame_pointer(struct step *step, caller_test test) {
    return is_near(step, step->fp) &&
           try_extent(step,
                      (struct jvm_extent){(uint32_t)(step->fp - step->sp + RECORD_BYTES), true},
                      test);
}

static bool try_just_entered(struct step *step, caller_test test) {
    return step->cursor->interrupted &&
           (try_extent(step, jvm_extent_at_entry(step->cursor->arch), test) ||
            try_extent(step, (struct jvm_extent){RECORD_BYTES, true}, test));
}

/* On the way into the interpreter the arguments are moved, and with them the return address. */
static bool try_entering_interpreter(struct step *step, uint64_t pc, caller_test test) {
    const uint64_t sp = register_of(step, step->convention.caller_sp_register);
    return is_near(step, sp) && try_caller(step, (struct caller){pc, sp, step->fp}, test);
}

static void add_call(struct step *step, struct jvm_call call) {
    step->frame->calls[step->frame->count++] = call;
}

/* Compiled code. */

static void unwind_method(struct step *step, struct jvm_extent extent, bool certain) {
    if (try_extent(step, extent, certain ? is_generated : made_java_call))
        return;
    if (is_past_copy(step, step->sp + extent.bytes)) {
        step->frame->result = UNWIND_PAST_COPY;
        return;
    }
    if (try_just_entered(step, made_java_call))
        return;
    for (uint32_t pushed = 0; pushed <= PUSHED_BYTES_MAX; pushed += JVM_WORD_BYTES)
        if (try_extent(step, (struct jvm_extent){step->blob.frame_bytes + pushed, true},
                       made_java_call))
            return;
}

static void read_method(struct step *step, struct jvm_blob *blob) {
    const bool interrupted = step->cursor->interrupted;
    const bool seen_before = blob->first_seen_ns < step->memory->sample_ns;
    struct jvm_frame *frame = step->frame;
    uint64_t pc = step->pc;

    if (!interrupted && blob->kind == JVM_BLOB_COMPILED && is_deopt_handler(blob, pc) &&
        !stack_copy_read(&step->cursor->stack, step->sp + blob->original_pc_offset, &pc)) {
        frame->result = UNWIND_PAST_COPY;
        return;
    }
    const struct jvm_extent extent = interrupted
                                         ? jvm_extent_at(step->cursor->arch, step->memory, blob, pc)
                                         : (struct jvm_extent){blob->frame_bytes, true};
    const bool in_body = pc >= blob->body && extent.bytes == blob->frame_bytes;
    const bool certain = !interrupted && (blob->kind == JVM_BLOB_COMPILED
                                              ? jvm_scopes_has_point(&blob->scopes, pc - blob->code)
                                              : seen_before);

    unwind_method(step, extent, certain);
    /* Found again, since looking for the caller may have dropped it. */
    blob = jvm_code_cache_find(&step->jvm->code, step->memory, step->blob.code);
    if (blob && blob->digest == step->blob.digest &&
        (certain || seen_before || frame->result == UNWIND_CALLER || step->cursor->stack.size == 0))
        frame->count = jvm_code_cache_calls(&step->jvm->code, step->memory, blob,
                                            in_body ? pc - blob->code + interrupted : UINT64_MAX,
                                            frame->calls);
    frame->unnamed = frame->count == 0;
}

/* The interpreter. */

static void name_interpreted(struct step *step, uint64_t address, uint64_t saved_bytecode) {
    struct jvm_methods *methods = &step->jvm->methods;
    struct jvm_method *method = jvm_methods_find(methods, step->memory, address);
    const struct jvm_method_identity *identity = method ? &method->identity : NULL;

    step->frame->unnamed = !method ||
                           !jvm_method_was_there(methods, method, step->memory->sample_ns) ||
                           (identity->bytecode_size > 0 &&
                            saved_bytecode - identity->bytecode >= identity->bytecode_size);
    if (step->frame->unnamed)
        return;

    /* The place in the bytecode is saved only around a call. */
    uint64_t index = register_of(step, step->convention.bytecode_register) - identity->bytecode;
    if (!step->cursor->interrupted || index >= identity->bytecode_size)
        index = saved_bytecode - identity->bytecode;
    add_call(step, (struct jvm_call){method->name, method->file,
                                     jvm_method_line(methods, method, (uint32_t)index),
                                     method->names_digest});
}

static void leave_interpreted(struct step *step, uint64_t caller_sp) {
    struct caller caller = {.sp = caller_sp};

    if (read_slot(step, step->fp + RECORD_BYTES, 1, &caller.pc) &&
        read_slot(step, step->fp + RECORD_BYTES, 2, &caller.fp))
        try_caller(step, caller, is_generated);
}

/* While a method is entered or left, the frame pointer is not yet or no longer its own. It is its
 * caller's if that is interpreted, but compiled code leaves an earlier frame's in it, or anything.
 * Returns whether the frame was in such a state, and has been dealt with. */
static bool read_transition(struct step *step) {
    const uint64_t fixed_bytes = (step->convention.bytecode_slot + 1) * JVM_WORD_BYTES;
    const struct stack_copy *stack = &step->cursor->stack;
    uint64_t word;

    if (step->fp - step->sp < fixed_bytes) {
        if (!read_slot(step, step->fp, SLOT_CALLER_SP, &word))
            word = register_of(step, step->convention.caller_sp_register);
        if (word > step->fp)
            leave_interpreted(step, word);
        return true;
    }
    const bool has_frame = read_slot(step, step->fp, SLOT_LAST_SP, &word);
    if (has_frame && word == 0)
        return false;

    if (try_entering_interpreter(step, register_of(step, step->convention.return_register),
                                 is_compiled_java_call))
        return true;
    for (uint64_t at = step->sp;
         at != step->fp && is_near(step, at) && stack_copy_read(stack, at, &word);
         at += JVM_WORD_BYTES) {
        if (is_compiled_java_call(step, &(struct caller){.pc = word})) {
            try_entering_interpreter(step, word, is_anything);
            return true;
        }
    }
    return !has_frame;
}

static void read_interpreted(struct step *step) {
    uint64_t method, bytecode, caller_sp;

    if (step->cursor->stack.size == 0 || (step->cursor->interrupted && read_transition(step))) {
        add_call(step, (struct jvm_call){.function = "[Interpreter]"});
        return;
    }
    if (step->fp < step->sp)
        return;
    if (is_past_copy(step, step->fp + RECORD_BYTES)) {
        step->frame->result = UNWIND_PAST_COPY;
        return;
    }
    if (read_slot(step, step->fp, SLOT_METHOD, &method) &&
        read_slot(step, step->fp, step->convention.bytecode_slot, &bytecode) &&
        read_slot(step, step->fp, SLOT_CALLER_SP, &caller_sp) && caller_sp > step->fp) {
        name_interpreted(step, method, bytecode);
        leave_interpreted(step, caller_sp);
    }
}

/* Stubs. */

static void unwind_trampoline(struct step *step) {
    uint64_t top = 0;

    stack_copy_read(&step->cursor->stack, step->sp, &top);
    if (!try_entering_interpreter(step, register_of(step, step->convention.return_register),
                                  made_java_call) &&
        !try_extent(step, jvm_extent_at_entry(step->cursor->arch), made_java_call))
        try_entering_interpreter(step, top, made_java_call);
}

static void unwind_stub(struct step *step) {
    const struct jvm_extent whole = {step->blob.frame_bytes, true};
    const bool sized = whole.bytes >= RECORD_BYTES;

    if (sized && !step->cursor->interrupted && try_extent(step, whole, is_generated))
        return;
    if (!try_frame_pointer(step, called_this_stub) && !try_just_entered(step, called_this_stub) &&
        sized)
        try_extent(step, whole, called_this_stub);
}

void jvm_frame_read(struct jvm *jvm, const struct jvm_memory *memory, struct unwind_cursor *cursor,
                    struct jvm_frame *ret) {
    struct step step = {.jvm = jvm,
                        .memory = memory,
                        .cursor = cursor,
                        .convention = convention_of(cursor->arch, jvm->layout.version),
                        .pc = cursor->registers.pc,
                        .sp = cursor->registers.values[cursor->arch->sp],
                        .fp = cursor->registers.values[cursor->arch->fp],
                        .frame = ret};

    ret->count = 0;
    ret->unnamed = false;
    ret->result = UNWIND_LOST;
    if (step.pc == jvm->call_stub_return) {
        if (!try_frame_pointer(&step, is_anything) && is_past_copy(&step, step.fp + RECORD_BYTES))
            ret->result = UNWIND_PAST_COPY;
        return;
    }

    struct jvm_blob *blob = jvm_code_cache_find(&jvm->code, memory, unwind_address(cursor));
    if (!blob || !jvm_code_cache_was_there(&jvm->code, blob, memory->sample_ns)) {
        ret->unnamed = true;
        return;
    }
    if (blob->kind == JVM_BLOB_INTERPRETER) {
        read_interpreted(&step);
        return;
    }
    step.blob = *blob;
    if (jvm_blob_is_method(blob)) {
        read_method(&step, blob);
        return;
    }
    memcpy(ret->stub_name, blob->name, sizeof(ret->stub_name));
    add_call(&step, (struct jvm_call){.function = ret->stub_name});
    if (blob->kind == JVM_BLOB_TRAMPOLINE && cursor->interrupted)
        unwind_trampoline(&step);
    else
        unwind_stub(&step);
}
