#include "daemon/symbols/worker/runtimes/v8/v8.h"

#include "common/clock.h"
#include "common/text.h"
#include "daemon/bpf/deep-stack-shared.h"
#include "daemon/symbols/worker/file-request.h"
#include "daemon/symbols/worker/runtimes/v8/functions.h"
#include "daemon/symbols/worker/runtimes/v8/inlining.h"
#include "daemon/symbols/worker/stack-walk.h"

#define REQUEST_PAUSE_NS NS_PER_SECOND

/* Below the frame pointer. */
#define FRAME_CONTEXT 8
#define FRAME_CLOSURE 16

struct v8_sample {
    uint64_t serial;
    bool recorded;
    const struct v8_frame *frames; /* those that the walk has not passed */
    size_t frame_count;
};

struct v8_state {
    struct v8_layout layout;
    uint64_t next_request_ns;
    struct v8_functions functions;
    struct v8_inlining inlining;
    struct v8_sample sample;
};

static bool detect(const struct elf_file *file, void *state) {
    return v8_layout_detect(file, &((struct v8_state *)state)->layout);
}

static void begin_sample(struct v8_sample *sample, const struct stack_walk *walk) {
    const size_t end_size = sizeof(struct v8_footer) + sizeof(struct deep_stack_trailer);
    const size_t size = walk->query->runtime_data_size;

    if (sample->serial == walk->query->serial)
        return;
    *sample = (struct v8_sample){.serial = walk->query->serial};
    if (size < end_size || size % sizeof(uint64_t) != 0)
        return;

    const struct v8_footer *footer = (const void *)(walk->runtime_data + size - end_size);
    sample->recorded = footer->magic == V8_RECORD_MAGIC &&
                       footer->serial == walk->query->process_serial &&
                       footer->frame_count <= (size - end_size) / sizeof(struct v8_frame);
    sample->frame_count = sample->recorded ? footer->frame_count : 0;
    sample->frames = (const struct v8_frame *)footer - sample->frame_count;
}

static const struct v8_identity *function_at(struct v8_sample *sample, uint64_t fp) {
    for (; sample->frame_count > 0 && sample->frames->fp < fp; sample->frame_count--)
        sample->frames++;
    return sample->frame_count > 0 && sample->frames->fp == fp ? &sample->frames->function : NULL;
}

/* Whether an inlined function can be read does not decide whether the stack has a gap. */
static bool read_cached(void *walk, uint64_t address, void *buffer, size_t size) {
    return stack_walk_open_memory(walk) && stack_walk_read(walk, address, buffer, size);
}

static bool read_now(void *walk, uint64_t address, void *buffer, size_t size) {
    return stack_walk_read_now(walk, address, buffer, size);
}

static void add_function(struct v8_state *state, struct stack_walk *walk,
                         const struct v8_identity *identity) {
    const struct v8_heap heap = {&state->layout, read_now, walk};
    const struct v8_function *function =
        identity ? v8_functions_find(&state->functions, &heap, walk->query->tid, identity) : NULL;

    if (function) {
        stack_walk_add_frame(walk, &(struct source_frame){.origin = FRAME_SCRIPT,
                                                          .function = function->name,
                                                          .file = function->file,
                                                          .line = function->line,
                                                          .names_digest = function->names_digest});
        return;
    }
    stack_walk_lacks_names(walk, identity ? GAP_RUNTIME_CHANGED : GAP_RUNTIME_DATA);
    stack_walk_add_frame(walk, &(struct source_frame){.origin = FRAME_JIT});
}

static void add_inlined(struct v8_state *state, struct stack_walk *walk,
                        const struct v8_identity *function) {
    const struct v8_heap heap = {&state->layout, read_cached, walk};
    struct v8_identity inlined[V8_INLINED_MAX];
    const struct v8_place place = {walk->address, walk->mapping->start, walk->query->time_ns};
    const size_t count = v8_inlining_find(&state->inlining, &heap, &place, function, inlined);

    for (size_t i = 0; i < count; i++)
        add_function(state, walk, &inlined[i]);
}

/* Those that only run bytecode or pass a call on would hide a function's own time. */
static bool tells_something(const char *name) {
    const char *builtin = text_after_prefix(name, "Builtins_");

    if (!builtin)
        return *name != '\0';
    return !text_ends_with(name, "Handler") && !strstr(builtin, "Trampoline") &&
           !text_after_prefix(builtin, "Interpreter");
}

static void add_builtin(struct stack_walk *walk, const struct location *location) {
    if (tells_something(location->name))
        stack_walk_add_frame(walk, &(struct source_frame){.origin = FRAME_IN_FILE,
                                                          .function = location->name,
                                                          .offset = location->function_offset,
                                                          .build_id = location->build_id});
}

/* A builtin without a frame of its own has left its return address where the call put it. */
static bool return_to_generated_code(struct stack_walk *walk) {
    struct unwind_cursor *cursor = &walk->cursor;
    const struct arch *arch = cursor->arch;
    uint64_t sp = cursor->registers.values[arch->sp];
    uint64_t address = 0;

    if (arch->link != REGISTER_NONE)
        address = cursor->registers.values[arch->link];
    else if (stack_copy_read(&cursor->stack, sp, &address))
        sp += sizeof(address);

    const struct mapping *mapping = stack_walk_find_mapping(walk, address & arch->code_mask);
    if (!mapping || mapping->kind != MAPPING_ANONYMOUS)
        return false;
    unwind_to(cursor, address, sp, cursor->registers.values[arch->fp]);
    return true;
}

static enum runtime_step leave_frame(struct stack_walk *walk) {
    const enum unwind_result result = unwind_step(&walk->cursor, &(struct unwind_rule){0});

    if (result == UNWIND_CALLER)
        return RUNTIME_UNWOUND;
    stack_walk_cut_short(walk, result == UNWIND_PAST_COPY ? GAP_STACK_TOO_DEEP : GAP_RUNTIME_DATA);
    return RUNTIME_FINISHED;
}

/* V8's builtins are in its file, and have no unwind rules. NULL for any other code. */
static const struct location *builtin_at(const struct runtime_instance *instance,
                                         struct stack_walk *walk) {
    const struct location *location =
        walk->mapping->file_id == instance->file_id ? stack_walk_location(walk) : NULL;

    return location && location->rule.count == 0 && !location->rule.outermost &&
                   (!*location->name || text_after_prefix(location->name, "Builtins_"))
               ? location
               : NULL;
}

static enum runtime_step step(struct runtime_instance *instance, struct stack_walk *walk) {
    struct v8_state *state = instance->state;
    const struct unwind_cursor *cursor = &walk->cursor;
    const bool generated = walk->mapping->kind == MAPPING_ANONYMOUS;
    const struct location *builtin = generated ? NULL : builtin_at(instance, walk);

    if ((!generated && !builtin) || !walk->query->has_registers)
        return RUNTIME_PASS;
    begin_sample(&state->sample, walk);
    if (!state->sample.recorded)
        return RUNTIME_PASS;

    /* While a frame is being built, what lies below the stack pointer is left from another. */
    const uint64_t fp = cursor->registers.values[cursor->arch->fp];
    uint64_t context = 0;
    if (fp >= cursor->registers.values[cursor->arch->sp] + FRAME_CLOSURE)
        stack_copy_read(&cursor->stack, fp - FRAME_CONTEXT, &context);

    /* Such as a regular expression, or WebAssembly. */
    if (!v8_is_object(context) && generated)
        return RUNTIME_PASS;
    if (builtin && (cursor->interrupted || !v8_is_object(context)))
        add_builtin(walk, builtin);
    if (!v8_is_object(context))
        return leave_frame(walk);
    if (builtin && cursor->interrupted && return_to_generated_code(walk))
        return RUNTIME_UNWOUND;

    const struct v8_identity *identity = function_at(&state->sample, fp);
    if (identity && generated)
        add_inlined(state, walk, identity);
    add_function(state, walk, identity);
    return leave_frame(walk);
}

static void finish(struct runtime_instance *instance, struct stack_walk *walk) {
    struct v8_state *state = instance->state;

    begin_sample(&state->sample, walk);
    if (state->sample.recorded)
        return;
    stack_walk_explain_names(walk, GAP_NO_PERF_MAP,
                             state->layout.version ? GAP_NO_SCRIPT_FRAMES : GAP_RUNTIME_VERSION);
    if (!state->layout.version || walk->now_ns < state->next_request_ns)
        return;

    /* Memory serves only samples from after its opening, so it is opened for the first record. */
    stack_walk_open_memory(walk);
    state->next_request_ns = walk->now_ns + REQUEST_PAUSE_NS;
    state->layout.process.serial = walk->query->process_serial;
    probe_request_send(&(struct probe_request){.pid = walk->query->pid,
                                               .target = {PROBED_V8, .v8 = state->layout.process}});
}

static void release(void *context) {
    struct v8_state *state = context;

    v8_functions_clear(&state->functions);
    v8_inlining_deinit(&state->inlining);
}

const struct language_runtime v8_runtime = {
    .state_size = sizeof(struct v8_state),
    .detect = detect,
    .step = step,
    .finish = finish,
    .release = release,
};
