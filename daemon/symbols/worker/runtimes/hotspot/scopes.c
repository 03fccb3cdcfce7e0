#include "daemon/symbols/worker/runtimes/hotspot/scopes.h"

#include <sys/param.h>

#include "common/array.h"
#include "common/cleanup.h"
#include "daemon/symbols/worker/runtimes/hotspot/stream.h"

#define POINTS_BYTES_MAX ((uint64_t)512 << 10)
/* Stands for the compiled method alone, at no particular line. */
#define NO_SCOPE 0

struct jvm_point {
    uint32_t offset;
    uint32_t scope;
};

/* A method at one of its lines. An id is an offset in the JVM's stream of scopes. */
struct jvm_scope {
    uint32_t id;
    uint32_t caller; /* less than `id`; or NO_SCOPE */
    uint32_t line;
    struct jvm_method *method;
};

static uint32_t field_of(const uint8_t *point, uint64_t offset) {
    uint32_t value;
    memcpy(&value, point + offset, sizeof(value));
    return value;
}

bool jvm_scopes_read_points(struct jvm_scopes *scopes, const struct jvm_layout *layout,
                            const struct jvm_memory *memory) {
    const uint64_t size = scopes->addresses.points_end - scopes->addresses.points;
    const uint64_t stride = layout->point.size;

    if (size == 0)
        return true;
    if (size > POINTS_BYTES_MAX || stride < sizeof(struct jvm_point) || stride > size ||
        MAX(layout->point.pc_offset, layout->point.scope) > stride - sizeof(uint32_t))
        return false;
    CLEANUP(freep) uint8_t *bytes = malloc(size);
    if (!bytes || !jvm_read(memory, scopes->addresses.points, bytes, size) ||
        !(scopes->points = malloc(size / stride * sizeof(*scopes->points))))
        return false;

    /* Those at both ends only mark the ends, and have no scope. */
    for (uint64_t at = 0, previous = 0; at + stride <= size; at += stride) {
        const struct jvm_point point = {field_of(bytes + at, layout->point.pc_offset),
                                        field_of(bytes + at, layout->point.scope)};
        if (point.scope != NO_SCOPE && point.offset > previous) {
            scopes->points[scopes->point_count++] = point;
            previous = point.offset;
        }
    }
    return true;
}

static const struct jvm_point *next_point(const struct jvm_scopes *scopes, uint64_t offset) {
    const size_t next =
        ARRAY_FIRST_WHERE(i, scopes->point_count, scopes->points[i].offset >= offset);
    return next < scopes->point_count ? &scopes->points[next] : NULL;
}

bool jvm_scopes_has_point(const struct jvm_scopes *scopes, uint64_t offset) {
    const struct jvm_point *point = next_point(scopes, offset);
    return point && point->offset == offset;
}

/* A scope starts with its caller, its method's place in the metadata and its bytecode's index. The
 * last two count from 1, and more numbers follow. */
static bool read_scope(const struct jvm_debug_addresses *addresses, struct jvm_methods *methods,
                       const struct jvm_memory *memory, struct jvm_scope *scope) {
    uint8_t bytes[3 * JVM_NUMBER_BYTES_MAX];
    struct jvm_stream stream = {bytes, sizeof(bytes), methods->layout->version, false};

    if (scope->id == NO_SCOPE)
        return (scope->method = jvm_methods_find(methods, memory, addresses->method)) != NULL;
    if (!jvm_read(memory, addresses->scopes + scope->id, bytes, sizeof(bytes)))
        return false;
    scope->caller = jvm_stream_number(&stream);
    const uint64_t place = jvm_stream_number(&stream);
    const uint32_t index = jvm_stream_number(&stream);
    if (stream.failed || place == 0 || scope->caller >= scope->id)
        return false;

    const uint64_t address =
        jvm_read_word(memory, addresses->metadata + (place - 1) * JVM_WORD_BYTES);
    if (!(scope->method = jvm_methods_find(methods, memory, address)))
        return false;
    scope->line = jvm_method_line(methods, scope->method, MAX(index, 1) - 1);
    return true;
}

static const struct jvm_scope *find_scope(struct jvm_scopes *scopes, struct jvm_methods *methods,
                                          const struct jvm_memory *memory, uint32_t id) {
    const size_t at = ARRAY_FIRST_WHERE(i, scopes->known_count, scopes->known[i].id >= id);
    struct jvm_scope scope = {.id = id};

    if (at < scopes->known_count && scopes->known[at].id == id)
        return &scopes->known[at];
    if (!read_scope(&scopes->addresses, methods, memory, &scope) ||
        ARRAY_RESERVE(scopes->known, scopes->known_capacity, scopes->known_count + 1) < 0)
        return NULL;
    jvm_method_ref(scope.method);
    memmove(scopes->known + at + 1, scopes->known + at,
            (scopes->known_count++ - at) * sizeof(scope));
    scopes->known[at] = scope;
    return &scopes->known[at];
}

size_t jvm_scopes_calls(struct jvm_scopes *scopes, struct jvm_methods *methods,
                        const struct jvm_memory *memory, uint64_t offset,
                        struct jvm_call ret[static JVM_INLINED_MAX]) {
    const struct jvm_point *point = next_point(scopes, offset);
    uint32_t id = point ? point->scope : NO_SCOPE;

    for (size_t count = 0; count < JVM_INLINED_MAX;) {
        const struct jvm_scope *scope = find_scope(scopes, methods, memory, id);
        /* The code of an unloaded class may outlast it, and point at its successor's methods. */
        if (!scope || !jvm_method_was_there(methods, scope->method, memory->sample_ns))
            return 0;
        ret[count++] = (struct jvm_call){scope->method->name, scope->method->file, scope->line,
                                         scope->method->names_digest};
        if ((id = scope->caller) == NO_SCOPE)
            return count;
    }
    return 0;
}

size_t jvm_scopes_bytes(const struct jvm_scopes *scopes) {
    return scopes->point_count * sizeof(*scopes->points) +
           scopes->known_count * sizeof(*scopes->known);
}

void jvm_scopes_deinit(struct jvm_scopes *scopes, struct jvm_methods *methods) {
    for (size_t i = 0; i < scopes->known_count; i++)
        jvm_method_unref(methods, scopes->known[i].method);
    free(scopes->known);
    free(scopes->points);
}
