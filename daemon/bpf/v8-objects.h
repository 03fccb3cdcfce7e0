/* Reads V8's objects, in the same way in BPF programs and in the symbol worker. Pointers are not
 * compressed, as in every build of Node.js by default. */
#pragma once

#include <stdbool.h>

#include "daemon/bpf/v8-shared.h"

#define V8_TAG 1
#define V8_MAP_TYPE 12
#define V8_NO_TYPE 0xffff
#define V8_STRING_HASH 8 /* the lower half of that word; the upper is the length */

/* The file that includes this defines it. Returns whether all was read. */
static __always_inline bool v8_read(const void *memory, __u64 address, void *buffer, __u32 size);

static __always_inline bool v8_is_object(__u64 word) {
    return (word & 7) == V8_TAG && word >> 48 == 0;
}

/* 0 if it cannot be read. */
static __always_inline __u64 v8_field(const void *memory, __u64 object, __u32 offset) {
    __u64 word = 0;
    return v8_is_object(object) && v8_read(memory, object - V8_TAG + offset, &word, sizeof(word))
               ? word
               : 0;
}

/* Of the objects that have this map. */
static __always_inline __u16 v8_type_in(const void *memory, __u64 map) {
    __u16 type = 0;

    return v8_is_object(map) && v8_read(memory, map - V8_TAG + V8_MAP_TYPE, &type, sizeof(type))
               ? type
               : V8_NO_TYPE;
}

/* A small integer is the upper half of its word. */
static __always_inline __u32 v8_smi(__u64 word) {
    return (__u32)(word >> 32);
}

static __always_inline __u64 v8_scope_word(const void *memory, __u64 scope, __u32 index) {
    return v8_field(memory, scope, index * (__u32)sizeof(__u64));
}

/* The index of the word after a scope's variables, or 0. */
static __always_inline __u32 v8_scope_rest(const void *memory, const struct v8_process *process,
                                           __u64 scope) {
    const __u32 count = v8_smi(v8_scope_word(memory, scope, V8_SCOPE_VARIABLE_COUNT));

    return count > 0xffff
               ? 0
               : process->scope_variables + (count < V8_SCOPE_NAME_TABLE_MIN ? count : 1) + count;
}

static __always_inline __u64 v8_name_hash(const void *memory, const struct v8_process *process,
                                          __u64 scope) {
    const __u32 rest = v8_scope_rest(memory, process, scope);
    const __u64 hash =
        v8_field(memory, v8_scope_word(memory, scope, rest + V8_SCOPE_NAME), V8_STRING_HASH);

    return hash >> 32 > 0
               ? hash
               : v8_field(memory, v8_scope_word(memory, scope, rest + V8_SCOPE_INFERRED_NAME),
                          V8_STRING_HASH);
}

/* What saves reads among the functions of one moment. Zero the first two to start. */
struct v8_reader {
    __u64 shared_map;
    __u64 script;
    __u32 script_id;
    __u64 words[V8_SHARED_BYTES_MAX / sizeof(__u64)]; /* the start of the last function */
};

static __always_inline __u64 v8_word_at(const struct v8_reader *reader, __u32 offset) {
    return reader->words[offset % V8_SHARED_BYTES_MAX / sizeof(__u64)];
}

/* Returns whether `shared` is a function. */
static __always_inline bool v8_identify_with(struct v8_reader *reader, const void *memory,
                                             const struct v8_process *process, __u64 shared,
                                             struct v8_identity *ret) {
    /* The id is the last field that is wanted, and one half of its word. */
    const __u32 id_offset = process->shared_literal_id % V8_SHARED_BYTES_MAX;

    if (!v8_is_object(shared) ||
        !v8_read(memory, shared - V8_TAG, reader->words, (id_offset & ~7U) + sizeof(__u64)))
        return false;
    const __u64 map = reader->words[0];
    if ((map == 0 || map != reader->shared_map) && v8_type_in(memory, map) != process->shared_type)
        return false;
    reader->shared_map = map;

    const __u64 script = v8_word_at(reader, process->shared_script);
    if (script == 0 || script != reader->script)
        reader->script_id = v8_smi(v8_field(memory, script, process->script_id));
    reader->script = script;

    ret->shared = shared;
    ret->name_or_scope = v8_word_at(reader, process->shared_name);
    ret->script_id = reader->script_id;
    ret->literal_id = (__u32)(v8_word_at(reader, id_offset) >> 8 * (id_offset & 4));
    /* A builtin has a negative id, and no scope. */
    ret->name_hash =
        (__s32)ret->literal_id > 0 ? v8_name_hash(memory, process, ret->name_or_scope) : 0;
    return true;
}
