/* Walks a copy of a user stack: by call frame information, or else by frame pointers. */
#pragma once

#include "daemon/symbols/worker/rule.h"

/* Called for each frame, innermost first, with an address inside its current instruction. Sets the
 * rule for that address, which may be an empty one. Returns false to end the walk there. */
typedef bool (*unwind_fn)(void *context, uint64_t address, struct rule *ret);

struct unwound {
    bool whole;         /* it reached the outermost frame */
    uint64_t stack_end; /* that frame's address, if its rule says that it is the outermost; or 0 */
};

struct unwound unwind(const struct machine *machine, struct registers registers,
                      const void *stack_bytes, size_t stack_size, unwind_fn visit, void *context);
