/* A process's V8 heap, as bpf/v8-objects.h reads it outside the kernel. */
#pragma once

#include "daemon/bpf/v8-objects.h"
#include "daemon/symbols/worker/runtimes/v8/layout.h"

/* Arrays of words and of bytes both have a map and a length first. */
#define V8_ARRAY_DATA 16

struct v8_heap {
    const struct v8_layout *layout;
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
};

static __always_inline bool v8_read(const void *memory, __u64 address, void *buffer, __u32 size) {
    const struct v8_heap *heap = memory;
    return heap->read(heap->context, address, buffer, size);
}

static inline uint16_t v8_type_of(const struct v8_heap *heap, uint64_t object) {
    return v8_type_in(heap, v8_field(heap, object, 0));
}

/* Returns whether `shared` is a function. */
static inline bool v8_identify(const struct v8_heap *heap, uint64_t shared,
                               struct v8_identity *ret) {
    return v8_identify_with(&(struct v8_reader){0}, heap, &heap->layout->process, shared, ret);
}

/* It is a small integer, or from V8 14 on in some arrays a plain one. */
static inline uint32_t v8_array_length(const struct v8_heap *heap, uint64_t array) {
    const uint64_t word = v8_field(heap, array, sizeof(word));
    return (uint32_t)word ?: v8_smi(word);
}

/* 0 if there is none. A weak reference comes back as a strong one. */
static inline uint64_t v8_array_item(const struct v8_heap *heap, uint64_t array, uint32_t index) {
    const uint64_t weak_bit = 2;

    if (index >= v8_array_length(heap, array) || index > UINT16_MAX)
        return 0;
    return v8_field(heap, array, V8_ARRAY_DATA + index * (uint32_t)sizeof(uint64_t)) & ~weak_bit;
}
