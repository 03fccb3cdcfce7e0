/* Walks the user stack of one sample, frame by frame, and adds the named frames to its answer. Each
 * frame is offered to the process's runtimes (runtimes/runtime.h) and otherwise handled natively.
 */
#pragma once

#include "daemon/symbols/worker/answer-writer.h"
#include "daemon/symbols/worker/perf-map-cache.h"
#include "daemon/symbols/worker/runtime-processes.h"
#include "daemon/symbols/worker/unwind.h"

/* What walks keep from one sample to the next. */
struct walk_caches {
    struct current_input *current_input;
    struct object_cache objects;
    struct perf_map_cache perf_maps;
    struct runtime_processes processes;
    struct page_cache pages;
    uint64_t next_signal_request_ns;
};

struct stack_walk {
    /* The sample. Without `query->has_registers` it is a bare call chain: the cursor then has only
     * a pc and an empty stack, and a runtime can only name frames. */
    const struct query *query;
    const struct mapping *mappings; /* executable ones, sorted; `query->mapping_count` of them */
    const uint8_t *runtime_data;    /* 8-aligned; `query->runtime_data_size` bytes */
    uint64_t now_ns;

    /* The current frame. Read the stack with stack_copy_read(&cursor.stack, ...), and move on with
     * unwind_to() or unwind_step(). */
    struct unwind_cursor cursor;
    uint64_t address;              /* inside its current instruction */
    const struct mapping *mapping; /* that holds the address */

    /* Not for runtimes. */
    struct walk_caches *caches;
    struct answer_writer *answer;
    struct runtime_process *process; /* or NULL */
    uint32_t place;                  /* that a gap is blamed on */
    bool lacks_interrupted_stack;    /* it has come from a handler's own stack, and has no other */
};

/* Set the sample, `caches` and `answer`, and zero the rest. `stack` is the sample's copy. */
void stack_walk_run(struct stack_walk *walk, const uint8_t *stack);

/* The rest is for runtimes. */

/* Which object a frame is shown in. A function should always get the same, or it counts as two. */
enum frame_origin {
    FRAME_IN_FILE, /* the current mapping's file */
    FRAME_JIT,     /* "[jit]" */
    FRAME_SCRIPT,  /* "[script]" */
};

/* The strings are raw, may be NULL, and are copied up to STACK_NAME_MAX. */
struct source_frame {
    enum frame_origin origin;
    const char *function;
    const char *file;
    uint32_t line;
    uint64_t offset;      /* FRAME_IN_FILE: of the function in the file. Never an address. */
    const char *build_id; /* FRAME_IN_FILE: the `struct elf_file`'s */
    /* For the other origins, a hash of the function and the file, if the runtime keeps one. */
    uint64_t names_digest;
};

/* Innermost first. Returns false if the stack is full, which ends the walk after this step. */
bool stack_walk_add_frame(struct stack_walk *walk, const struct source_frame *frame);

/* Say why callers or names are missing, for the profile's notes. The runtime's file is blamed. */
void stack_walk_cut_short(struct stack_walk *walk, enum gap_reason reason);
void stack_walk_lacks_names(struct stack_walk *walk, enum gap_reason reason);
/* The same, but only if names are missing so far for the reason `vague`. */
void stack_walk_explain_names(struct stack_walk *walk, enum gap_reason vague,
                              enum gap_reason reason);

/* The current frame's file, or NULL. It is valid until the next call of this or the next function,
 * and at most until the end of the step. */
const struct elf_file *stack_walk_file(struct stack_walk *walk);
/* The current frame's native name and unwind rule, or NULL. Valid for as long. */
const struct location *stack_walk_location(struct stack_walk *walk);

/* The executable mapping that holds an address, or NULL. */
const struct mapping *stack_walk_find_mapping(const struct stack_walk *walk, uint64_t address);

/* Whether this sample can read the process's memory; if not, it reports GAP_UNREADABLE_MEMORY. A
 * process's first samples cannot (process-memory.h), so do not remember a failure. */
bool stack_walk_can_read(struct stack_walk *walk);
/* The same without the report, for what a frame can do without. */
bool stack_walk_open_memory(struct stack_walk *walk);
/* Returns whether all was read. It is cached, and bounded for each sample. */
bool stack_walk_read(struct stack_walk *walk, uint64_t address, void *buffer, size_t size);
/* The same without the cache, for a few bytes that may change while a batch is walked. */
bool stack_walk_read_now(struct stack_walk *walk, uint64_t address, void *buffer, size_t size);
