#include "daemon/symbols/worker/runtimes/hotspot/hotspot.h"

#include <errno.h>
#include <sys/param.h>

#include "common/clock.h"
#include "daemon/symbols/worker/runtimes/hotspot/frames.h"
#include "daemon/symbols/worker/stack-walk.h"

/* A JVM that is starting is soon ready. Tables that never make sense are seldom read again. */
#define RETRY_NS (20 * NS_PER_MS)
#define RETRY_DOUBLINGS_MAX 12
#define LAST_LOOK_NS (2 * NS_PER_SECOND)

struct hotspot_state {
    uint64_t exports[JVM_EXPORT_COUNT]; /* addresses in the file */
    struct jvm *jvm;                    /* NULL until it could be read */
    bool unsupported;
    bool exited;
    unsigned failures;
    uint64_t retry_ns;
    uint64_t sample_serial;
};

static bool detect(const struct elf_file *file, void *context) {
    struct hotspot_state *state = context;

    for (size_t i = 0; i < JVM_EXPORT_COUNT; i++) {
        GElf_Sym symbol;
        if (!elf_file_find_symbol(file, SHT_DYNSYM, jvm_export_names[i], &symbol))
            return false;
        state->exports[i] = symbol.st_value;
    }
    return true;
}

static bool read_cached(void *walk, uint64_t address, void *buffer, size_t size) {
    return stack_walk_read(walk, address, buffer, size);
}

static bool read_now(void *walk, uint64_t address, void *buffer, size_t size) {
    return stack_walk_read_now(walk, address, buffer, size);
}

static void try_reading_jvm(const struct runtime_instance *instance, struct stack_walk *walk) {
    struct hotspot_state *state = instance->state;
    const struct jvm_memory memory = {read_cached, walk, walk->query->time_ns};
    uint64_t exports[JVM_EXPORT_COUNT];

    if (state->unsupported || memory.sample_ns < state->retry_ns)
        return;
    for (size_t i = 0; i < JVM_EXPORT_COUNT; i++)
        exports[i] = state->exports[i] + instance->load_bias;
    state->unsupported = jvm_new(&state->jvm, &memory, exports) == -EOPNOTSUPP;
    state->retry_ns = walk->now_ns + (RETRY_NS << state->failures);
    state->failures = MIN(state->failures + 1, RETRY_DOUBLINGS_MAX);
}

static void add_frames(struct stack_walk *walk, const struct jvm_frame *frame) {
    for (size_t i = 0; i < frame->count; i++)
        stack_walk_add_frame(walk,
                             &(struct source_frame){.origin = FRAME_JIT,
                                                    .function = frame->calls[i].function,
                                                    .file = frame->calls[i].file,
                                                    .line = frame->calls[i].line,
                                                    .names_digest = frame->calls[i].names_digest});
    if (frame->unnamed) {
        stack_walk_add_frame(walk, &(struct source_frame){.origin = FRAME_JIT});
        stack_walk_lacks_names(walk, GAP_RUNTIME_CHANGED);
    }
}

/* The last samples of a JVM come after its exit, when nothing can be checked. Unless it was
 * replacing code or classes, they are read as if taken before the last look at it. */
static uint64_t sample_time(struct hotspot_state *state, const struct stack_walk *walk) {
    const struct jvm_turnover *turnover = &state->jvm->turnover;
    const uint64_t time_ns = walk->query->time_ns;
    const uint64_t earlier_ns = time_ns - MIN(time_ns, LAST_LOOK_NS);

    if (!state->exited && turnover->polled_ns <= time_ns)
        state->exited = process_memory_is_gone(&walk->process->memory);
    return state->exited && jvm_turnover_kept_code(turnover, earlier_ns) ? earlier_ns : time_ns;
}

/* What it passes on is left to a perf map and to frame pointers. */
static enum runtime_step step(struct runtime_instance *instance, struct stack_walk *walk) {
    struct hotspot_state *state = instance->state;

    /* Memory serves only samples from after its opening, so even a native frame opens it. */
    stack_walk_open_memory(walk);
    if (walk->mapping->kind != MAPPING_ANONYMOUS || !stack_walk_can_read(walk))
        return RUNTIME_PASS;
    if (!state->jvm)
        try_reading_jvm(instance, walk);
    if (!state->jvm) {
        stack_walk_lacks_names(walk, state->unsupported ? GAP_RUNTIME_VERSION : GAP_RUNTIME_DATA);
        return RUNTIME_PASS;
    }
    if (!jvm_code_cache_contains(&state->jvm->code, walk->address))
        return RUNTIME_PASS;

    const struct jvm_memory memory = {read_now, walk, sample_time(state, walk)};
    struct jvm_frame frame;
    if (state->sample_serial != walk->query->serial)
        jvm_begin_sample(state->jvm, &memory);
    state->sample_serial = walk->query->serial;
    jvm_frame_read(state->jvm, &memory, &walk->cursor, &frame);
    add_frames(walk, &frame);

    if (!walk->query->has_registers)
        return RUNTIME_NAMED;
    if (frame.result == UNWIND_CALLER)
        return RUNTIME_UNWOUND;
    if (frame.result == UNWIND_PAST_COPY)
        stack_walk_cut_short(walk, GAP_STACK_TOO_DEEP);
    else
        stack_walk_cut_short(walk, frame.unnamed ? GAP_RUNTIME_CHANGED : GAP_RUNTIME_DATA);
    return RUNTIME_FINISHED;
}

static void release(void *state) {
    jvm_free(((struct hotspot_state *)state)->jvm);
}

const struct language_runtime hotspot_runtime = {
    .state_size = sizeof(struct hotspot_state),
    .generates_code = true,
    .detect = detect,
    .step = step,
    .release = release,
};
