/* A call stack with its names, as the sampler hands it to the store. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STACK_FRAMES_MAX 256
#define STACK_NAME_MAX 1024

/* The strings are escaped (common/text.h), shorter than STACK_NAME_MAX, and never NULL. */
struct stack_frame {
    const char *function; /* demangled; "" if it has no name */
    const char *object;   /* the file's path, or "[kernel]", "[vdso]", "[jit]", "[unknown]" */
    const char *build_id; /* in hex, or "" */
    uint64_t offset;      /* in the file: of the function's start if that is known */
    uint64_t address;     /* in memory, within the instruction or the call; not stored */
    uint64_t alias;       /* frames that share one differ at most in their address; or 0 */
};

struct stack {
    const struct stack_frame *frames; /* innermost first */
    size_t count;
    bool cut_short; /* its outermost callers are missing */
};

/* Stands for the missing callers. */
#define STACK_CUT_SHORT "[cut short]"

#define STACK_LABEL_SIZE (STACK_NAME_MAX + 32)

/* The last component of the object's path. */
const char *stack_frame_object_name(const struct stack_frame *frame);

/* What a frame is called: its function, or else "object+0xoffset", which is written to `buffer`. */
const char *stack_frame_label(const struct stack_frame *frame,
                              char buffer[static STACK_LABEL_SIZE]);
