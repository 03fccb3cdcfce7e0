/* How a language runtime adds its frames to stacks. Each runtime is one file or folder here, one
 * `struct language_runtime`, and one row in runtimes.c. It runs in the sandboxed worker.
 *
 * 1. detect() looks at each file that the worker opens.
 * 2. A process gets an instance of the runtime when one of its stacks first reaches that file, or,
 *    with `generates_code`, when one reaches anonymous code while the file is mapped.
 * 3. From then on step() is offered every user frame of that process, innermost first, before the
 *    native unwinder. It works through ../stack-walk.h: registers, the copy of the stack, the
 *    process's memory, adding frames, and saying what is missing.
 * 4. The instance is released once the process is gone or has not been sampled for minutes, and
 *    when the worker is short of memory. So it may hold only what can be worked out again.
 *
 * Files and memory are hostile: bound every loop and length, and add no name without evidence.
 * Memory is read up to a second or more after the sample; only the registers, the stack copy and
 * the runtime data are from the sample's moment. */
#pragma once

#include "daemon/symbols/worker/elf-file.h"

struct stack_walk;

/* One runtime in one process. */
struct runtime_instance {
    const struct language_runtime *runtime;
    void *state;
    uint64_t file_id;   /* of the detected file, as in `struct mapping` */
    uint64_t load_bias; /* add it to an address in that file to get one in the process */
    uint32_t place;     /* the walk's: which of the mappings last was that file */
};

enum runtime_step {
    /* The native frame is named and unwound as usual. Frames that were added show as its callees.
     */
    RUNTIME_PASS,
    /* The frames that were added, if any, replace the native one, which is unwound as usual. */
    RUNTIME_NAMED,
    /* Likewise, and the runtime has moved the cursor to the caller. */
    RUNTIME_UNWOUND,
    /* Likewise, and the walk is over. The stack is whole, unless stack_walk_cut_short() was called.
     */
    RUNTIME_FINISHED,
};

struct language_runtime {
    size_t state_size;
    bool generates_code;

    /* Whether this file holds the runtime; it must be quick to say no. Fills in the zeroed state
     * with what the file tells, such as the version and offsets, but no pointer to the heap or into
     * the file: each instance starts as a byte-for-byte copy. For an unsupported version return
     * true, and have step() report GAP_RUNTIME_VERSION. */
    bool (*detect)(const struct elf_file *file, void *state);

    /* A change of `walk->query->serial` marks the start of a sample. */
    enum runtime_step (*step)(struct runtime_instance *instance, struct stack_walk *walk);

    /* Optional. Called after the last step of each sample, to add frames that are known although
     * the native stack was cut short. */
    void (*finish)(struct runtime_instance *instance, struct stack_walk *walk);

    /* Optional. Frees what step() has attached to the state, but not the state. */
    void (*release)(void *state);
};

/* Ends with NULL. A file belongs to the first that detects it. */
extern const struct language_runtime *const runtimes[];
