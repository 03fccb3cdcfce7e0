#include "daemon/symbols/worker/stack-walk.h"

#include "common/clock.h"
#include "daemon/symbols/worker/deep-stack.h"
#include "daemon/symbols/worker/signal-stack.h"

/* A runtime may step without adding a frame, so the frames alone do not bound a walk. */
#define STEPS_MAX (4 * STACK_FRAMES_MAX)
/* A search for runtimes that takes longer goes on at the next sample. */
#define SCAN_NS (100 * NS_PER_MS)
#define SIGNAL_REQUEST_PAUSE_NS (10 * NS_PER_MS)

static int compare_to_mapping(const void *key, const void *item) {
    const uint64_t address = *(const uint64_t *)key;
    const struct mapping *mapping = item;

    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *stack_walk_find_mapping(const struct stack_walk *walk, uint64_t address) {
    if (walk->mapping && compare_to_mapping(&address, walk->mapping) == 0)
        return walk->mapping;
    return bsearch(&address, walk->mappings, walk->query->mapping_count, sizeof(*walk->mappings),
                   compare_to_mapping);
}

static struct object_key key_of(const struct stack_walk *walk, const struct mapping *mapping) {
    return (struct object_key){walk->query, mapping, (uint32_t)(mapping - walk->mappings),
                               walk->now_ns};
}

static uint32_t place_of(const struct stack_walk *walk, const struct mapping *mapping) {
    return mapping->kind == MAPPING_ANONYMOUS ? PLACE_JIT : (uint32_t)(mapping - walk->mappings);
}

static const struct location *look_up(struct stack_walk *walk, const struct mapping *mapping,
                                      uint64_t address, enum lookup lookup) {
    const struct object_key key = key_of(walk, mapping);
    return object_cache_find(&walk->caches->objects, &key, address, lookup);
}

const struct location *stack_walk_location(struct stack_walk *walk) {
    return look_up(walk, walk->mapping, walk->address, LOOKUP_TABLES);
}

const struct elf_file *stack_walk_file(struct stack_walk *walk) {
    const struct object_key key = key_of(walk, walk->mapping);
    return object_cache_open(&walk->caches->objects, &key);
}

bool stack_walk_add_frame(struct stack_walk *walk, const struct source_frame *frame) {
    struct found_frame found = {
        .address = walk->address,
        .place = frame->origin == FRAME_JIT ? PLACE_JIT : PLACE_SCRIPT,
        .name = frame->function,
        .file = frame->file,
        .line = frame->line,
    };

    if (frame->origin == FRAME_IN_FILE) {
        found.place = place_of(walk, walk->mapping);
        found.file_id = walk->mapping->file_id;
        found.offset = frame->offset;
        found.build_id = frame->build_id;
    } else if (frame->names_digest != 0) {
        found.digest = frame->names_digest + frame->line;
    }
    return answer_writer_add_frame(walk->answer, &found);
}

void stack_walk_cut_short(struct stack_walk *walk, enum gap_reason reason) {
    answer_writer_cut_short(walk->answer, reason, walk->place);
}

void stack_walk_lacks_names(struct stack_walk *walk, enum gap_reason reason) {
    answer_writer_lacks_names(walk->answer, reason, walk->place);
}

void stack_walk_explain_names(struct stack_walk *walk, enum gap_reason vague,
                              enum gap_reason reason) {
    if (walk->answer->open.missing_names.reason == vague)
        stack_walk_lacks_names(walk, reason);
}

bool stack_walk_open_memory(struct stack_walk *walk) {
    return process_memory_open(&walk->process->memory, walk->query);
}

bool stack_walk_can_read(struct stack_walk *walk) {
    const bool readable = stack_walk_open_memory(walk);

    if (!readable)
        stack_walk_lacks_names(walk, GAP_UNREADABLE_MEMORY);
    return readable;
}

bool stack_walk_read(struct stack_walk *walk, uint64_t address, void *buffer, size_t size) {
    return stack_walk_can_read(walk) &&
           process_memory_read(&walk->process->memory, &walk->caches->pages, walk->query, address,
                               buffer, size);
}

bool stack_walk_read_now(struct stack_walk *walk, uint64_t address, void *buffer, size_t size) {
    return stack_walk_can_read(walk) &&
           process_memory_read_now(&walk->process->memory, &walk->caches->pages, walk->query,
                                   address, buffer, size);
}

static bool ensure_process(struct stack_walk *walk) {
    if (!walk->process && !walk->query->skip_runtimes)
        walk->process = runtime_processes_add(&walk->caches->processes, walk->query->process_serial,
                                              walk->now_ns);
    return walk->process != NULL;
}

static void attach_runtime(struct stack_walk *walk, const struct mapping *mapping) {
    const struct object_key key = key_of(walk, mapping);

    if (ensure_process(walk))
        runtime_process_attach(walk->process, &walk->caches->objects, &key);
}

/* Generated code does not tell who made it, so every mapped file is looked at. */
static void attach_code_generators(struct stack_walk *walk) {
    const struct language_runtime *const *runtime = walk->caches->objects.runtimes;

    while (*runtime && !(*runtime)->generates_code)
        runtime++;
    if (!*runtime || !ensure_process(walk) ||
        walk->process->scanned_version == walk->query->space_version)
        return;

    const uint64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + SCAN_NS;
    for (size_t i = 0; i < walk->query->mapping_count; i++) {
        if (clock_now_ns(CLOCK_MONOTONIC) > deadline_ns)
            return;
        if (walk->mappings[i].kind == MAPPING_FILE)
            attach_runtime(walk, &walk->mappings[i]);
    }
    walk->process->scanned_version = walk->query->space_version;
}

/* Until the next frame, gaps are blamed on the runtime's file, and a crash on the process. */
static void enter_runtime(struct stack_walk *walk, struct runtime_instance *instance) {
    const uint32_t count = walk->query->mapping_count;

    atomic_store_explicit(&walk->caches->current_input->id, walk->process->serial,
                          memory_order_relaxed);
    for (uint32_t i = 0; i < count; i++, instance->place++) {
        if (instance->place >= count)
            instance->place = 0;
        if (walk->mappings[instance->place].file_id == instance->file_id) {
            walk->place = instance->place;
            return;
        }
    }
}

static enum runtime_step offer_to_runtimes(struct stack_walk *walk) {
    enum runtime_step step = RUNTIME_PASS;

    for (size_t i = 0; step == RUNTIME_PASS && i < walk->process->instance_count; i++) {
        struct runtime_instance *instance = &walk->process->instances[i];
        enter_runtime(walk, instance);
        step = instance->runtime->step(instance, walk);
    }
    atomic_store_explicit(&walk->caches->current_input->id, 0, memory_order_relaxed);
    walk->place = place_of(walk, walk->mapping);
    return step;
}

static void finish_runtimes(struct stack_walk *walk) {
    for (size_t i = 0; i < walk->process->instance_count; i++) {
        struct runtime_instance *instance = &walk->process->instances[i];
        if (!instance->runtime->finish)
            continue;
        enter_runtime(walk, instance);
        instance->runtime->finish(instance, walk);
    }
    walk->caches->current_input->id = 0;
}

/* An address is never given as an offset: profiles would give away the process's layout. */
static void add_native_frame(struct stack_walk *walk, const struct location *location) {
    const struct mapping *mapping = walk->mapping;
    struct found_frame frame = {
        .address = walk->address, .place = walk->place, .file_id = mapping->file_id};

    /* Some compilers write their code to a memfd, and V8 names parts of its own binary. */
    if (!location || (!*location->name && (location->rule.count == 0 || location->rule.inferred)))
        frame.name =
            perf_map_cache_find(&walk->caches->perf_maps, walk->query, walk->address, walk->now_ns);
    if (frame.name) {
        frame.place = PLACE_JIT;
        walk->answer->open.used_perf_map = true;
    } else if (mapping->kind == MAPPING_ANONYMOUS) {
        stack_walk_lacks_names(walk, GAP_NO_PERF_MAP);
    } else if (location) {
        frame.offset = location->function_offset;
        frame.name = location->name;
        frame.build_id = location->build_id;
        frame.digest = location->digest;
        /* Nobody can install symbols for the vDSO, and its callers tell what it does. */
        if (!*location->name && mapping->kind != MAPPING_VDSO)
            stack_walk_lacks_names(walk, location->too_many_symbols ? GAP_TOO_MANY_SYMBOLS
                                                                    : GAP_NO_SYMBOLS);
    } else {
        frame.offset = walk->address - mapping->start + mapping->offset;
        stack_walk_lacks_names(walk, GAP_UNREADABLE_FILE);
    }
    answer_writer_add_frame(walk->answer, &frame);
}

/* Returns whether the walk can go on at this address. */
static bool enter_frame(struct stack_walk *walk, uint64_t address) {
    const struct mapping *mapping = stack_walk_find_mapping(walk, address);

    if (walk->answer->open.frame_count == STACK_FRAMES_MAX) {
        stack_walk_cut_short(walk, GAP_STACK_TOO_DEEP);
        return false;
    }
    if (mapping) {
        walk->address = address;
        walk->mapping = mapping;
        walk->place = place_of(walk, mapping);
    } else if (walk->mapping) { /* no return address, so the last step went wrong */
        stack_walk_cut_short(walk, GAP_NO_UNWIND_RULES);
    } else {
        answer_writer_add_frame(walk->answer,
                                &(struct found_frame){.address = address, .place = PLACE_UNKNOWN});
        stack_walk_lacks_names(walk, GAP_UNKNOWN_MAPPING);
        stack_walk_cut_short(walk, GAP_UNKNOWN_MAPPING);
    }
    return mapping != NULL;
}

/* The tables' location, or a better one if they have no rule. */
static const struct location *look_closer(struct stack_walk *walk,
                                          const struct location *location) {
    if (!location || location->rule.count > 0 || location->rule.outermost)
        return location;
    return look_up(walk, walk->mapping, walk->address,
                   walk->cursor.interrupted ? LOOKUP_INSTRUCTION : LOOKUP_RETURN);
}

/* Only a rule is trusted to find such a return address: to a guess it looks like any pointer to a
 * function. */
static bool is_start_of_context(const struct stack_walk *walk, const struct location *location) {
    return location && location->return_kind == RETURN_TO_ENTRY && !walk->cursor.interrupted &&
           !walk->cursor.came_by_fp && walk->query->has_registers;
}

/* Adds the current frame, or what a runtime puts in its place. */
static enum runtime_step name_frame(struct stack_walk *walk, const struct location **ret_location) {
    const bool is_generated = walk->mapping->kind == MAPPING_ANONYMOUS;
    const struct location *location = is_generated ? NULL : stack_walk_location(walk);
    enum runtime_step step = RUNTIME_PASS;

    if (is_generated)
        attach_code_generators(walk);
    else if (location && location->in_runtime)
        attach_runtime(walk, walk->mapping);
    if (walk->process) {
        step = offer_to_runtimes(walk);
        /* The cache has been used since. */
        location = step == RUNTIME_PASS || step == RUNTIME_NAMED ? stack_walk_location(walk) : NULL;
    }
    if (step == RUNTIME_PASS && is_start_of_context(walk, location)) {
        walk->address++;
        add_native_frame(walk, stack_walk_location(walk));
        return RUNTIME_FINISHED;
    }
    location = look_closer(walk, location);
    if (step == RUNTIME_PASS)
        add_native_frame(walk, location);
    *ret_location = location;
    return step;
}

/* Generated code cannot be read, so there it is enough that the address is executable. */
static bool is_return_address(struct stack_walk *walk, uint64_t address) {
    const struct mapping *mapping = stack_walk_find_mapping(walk, address - 1);
    if (!mapping || mapping->kind == MAPPING_ANONYMOUS)
        return mapping != NULL;

    const struct location *location = look_up(walk, mapping, address - 1, LOOKUP_RETURN);
    return location && (location->return_kind == RETURN_FROM_CALL || location->rule.signal_frame);
}

/* A rule that was inferred and leads to no return address counts as none. */
static enum unwind_result follow_location(struct stack_walk *walk,
                                          const struct location *location) {
    static const struct unwind_rule no_rule;

    if (!location || !location->rule.inferred)
        return unwind_step(&walk->cursor, location ? &location->rule : &no_rule);

    struct unwind_cursor caller = walk->cursor;
    const enum unwind_result result = unwind_step(&caller, &location->rule);
    if (result == UNWIND_PAST_COPY)
        return result;
    if (result != UNWIND_CALLER || !is_return_address(walk, caller.registers.pc))
        return unwind_step(&walk->cursor, &no_rule);
    walk->cursor = caller;
    return UNWIND_CALLER;
}

static void miss_interrupted_stack(struct stack_walk *walk) {
    stack_walk_cut_short(walk, GAP_SIGNAL_STACK);
    if (walk->now_ns < walk->caches->next_signal_request_ns)
        return;
    walk->caches->next_signal_request_ns = walk->now_ns + SIGNAL_REQUEST_PAUSE_NS;
    signal_stack_request(walk->query);
}

/* Returns whether the cursor has moved to the caller. */
static bool unwind_natively(struct stack_walk *walk, const struct location *location) {
    const uint64_t sp = walk->cursor.registers.values[walk->cursor.arch->sp];
    const enum unwind_result result = follow_location(walk, location);

    if (result == UNWIND_CALLER && signal_stack_was_left(&walk->cursor, sp))
        walk->lacks_interrupted_stack =
            !signal_stack_switch(&walk->cursor, walk->query, walk->runtime_data);
    else if (result == UNWIND_PAST_COPY && walk->lacks_interrupted_stack)
        miss_interrupted_stack(walk);
    else if (result == UNWIND_PAST_COPY)
        stack_walk_cut_short(walk, GAP_STACK_TOO_DEEP);
    else if (result == UNWIND_LOST)
        stack_walk_cut_short(walk, location || walk->mapping->kind == MAPPING_ANONYMOUS
                                       ? GAP_NO_UNWIND_RULES
                                       : GAP_UNREADABLE_FILE);
    return result == UNWIND_CALLER;
}

static void walk_stack(struct stack_walk *walk, const uint8_t *stack) {
    unwind_init(&walk->cursor, arch_native(), &walk->query->registers, stack,
                walk->query->stack_size + deep_stack_size(walk->query, walk->runtime_data));
    for (unsigned steps = 0; steps < STEPS_MAX; steps++) {
        const struct location *location;
        if (!enter_frame(walk, unwind_address(&walk->cursor)))
            return;
        const enum runtime_step step = name_frame(walk, &location);
        if (step == RUNTIME_FINISHED ||
            (step != RUNTIME_UNWOUND && !unwind_natively(walk, location)))
            return;
    }
    stack_walk_cut_short(walk, GAP_STACK_TOO_DEEP);
}

static void walk_call_chain(struct stack_walk *walk) {
    const uint64_t *chain = (const uint64_t *)(walk->query + 1) + walk->query->kernel_count;

    for (size_t i = 0; i < walk->query->user_count; i++) {
        const struct location *location;
        unwind_init(&walk->cursor, arch_native(), &(struct registers){.pc = chain[i]}, NULL, 0);
        walk->cursor.interrupted = i == 0;
        if (!enter_frame(walk, unwind_address(&walk->cursor)))
            return;
        name_frame(walk, &location);
    }
}

/* On arm64 a copy that faults leaves out what it had loaded and not yet stored. */
#define COPY_SHORTFALL_BYTES_MAX 128

/* The kernel's copy ends at a page that is not mapped yet, such as one in the middle of a large
 * buffer. Once that has been read, later samples go past it. */
static void mend_short_copy(struct stack_walk *walk) {
    const struct query *query = walk->query;
    const uint64_t sp = query->registers.values[walk->cursor.arch->sp];
    const uint64_t to_page = -(sp + query->stack_size) % MEMORY_PAGE_BYTES;
    const uint64_t end = sp + query->stack_size + to_page;

    if (walk->answer->open.missing_callers.reason != GAP_STACK_TOO_DEEP ||
        walk->answer->open.frame_count == STACK_FRAMES_MAX ||
        query->stack_size >= SYMBOLIZER_STACK_BYTES || to_page > COPY_SHORTFALL_BYTES_MAX)
        return;
    stack_walk_cut_short(walk, GAP_STACK_NOT_IN_MEMORY);
    if (!ensure_process(walk))
        return;
    walk->caches->current_input->id = walk->process->serial;
    process_memory_fault_in(&walk->process->memory, query, end, sp + SYMBOLIZER_STACK_BYTES);
    walk->caches->current_input->id = 0;
}

void stack_walk_run(struct stack_walk *walk, const uint8_t *stack) {
    const struct query *query = walk->query;

    walk->place = PLACE_UNKNOWN;
    if (!query->skip_runtimes)
        walk->process =
            runtime_processes_find(&walk->caches->processes, query->process_serial, walk->now_ns);
    if (query->has_registers) {
        walk_stack(walk, stack);
        mend_short_copy(walk);
    } else {
        walk_call_chain(walk);
    }
    if (query->cut_short)
        stack_walk_cut_short(walk, query->user_count > 0 ? GAP_NO_STACK_COPY : GAP_STACK_TOO_DEEP);
    if (query->skip_runtimes)
        stack_walk_lacks_names(walk, GAP_UNREADABLE_MEMORY);
    if (walk->process && walk->mapping)
        finish_runtimes(walk);
    if (walk->process && query->has_registers)
        deep_stack_request(walk->process, query,
                           walk->answer->open.missing_callers.reason == GAP_STACK_TOO_DEEP,
                           walk->now_ns);
}
