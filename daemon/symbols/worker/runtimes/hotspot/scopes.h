/* The debug information of one compiled method: which methods, inlined into one another, are
 * running at an address. Each scope is read when it is first needed, and kept.
 *
 * The compilers describe only some points of the code: calls, safepoints and traps. Code between
 * two points counts for the next, as it does in the JVM's own profiler. */
#pragma once

#include "daemon/symbols/worker/runtimes/hotspot/methods.h"

#define JVM_INLINED_MAX 64

/* Where it lies in the JVM. */
struct jvm_debug_addresses {
    uint64_t method; /* the one that was compiled */
    uint64_t points, points_end;
    uint64_t scopes;
    uint64_t metadata;
};

/* Zero it, set `addresses` and read the points to start. */
struct jvm_scopes {
    struct jvm_debug_addresses addresses;
    struct jvm_point *points; /* by offset */
    size_t point_count;
    struct jvm_scope *known; /* by id */
    size_t known_count;
    size_t known_capacity;
};

/* One method that a frame is running. The texts last until the next frame is read. */
struct jvm_call {
    const char *function;
    const char *file;
    uint32_t line;
    uint64_t names_digest; /* or 0 */
};

bool jvm_scopes_read_points(struct jvm_scopes *scopes, const struct jvm_layout *layout,
                            const struct jvm_memory *memory);
/* Takes an offset in the code. A call's point is at its return address. */
bool jvm_scopes_has_point(const struct jvm_scopes *scopes, uint64_t offset);

/* The methods at the first point from this offset on, innermost first; past the last point, the
 * compiled method alone. Returns how many, or 0 if they cannot be read. */
size_t jvm_scopes_calls(struct jvm_scopes *scopes, struct jvm_methods *methods,
                        const struct jvm_memory *memory, uint64_t offset,
                        struct jvm_call ret[static JVM_INLINED_MAX]);

/* Grows whenever something is read. */
size_t jvm_scopes_bytes(const struct jvm_scopes *scopes);
void jvm_scopes_deinit(struct jvm_scopes *scopes, struct jvm_methods *methods);
