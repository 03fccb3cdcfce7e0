/* What the symbol worker tells the BPF program about a V8 process, and the record that it sends
 * back with each sample.
 *
 * A frame points at a closure, which the collector may move or free within milliseconds. So the
 * function behind it is identified at the sample. Its name is read later, if it is still there. */
#pragma once

#include <linux/types.h>

#define V8_RECORD_MAGIC 0x76386672
#define V8_FRAMES_MAX 256
/* The fields of a SharedFunctionInfo that are read lie within this. */
#define V8_SHARED_BYTES_MAX 64

/* A ScopeInfo is a row of words: its map, flags, two counts, the names and the flags of its context
 * variables, and then these. */
enum { V8_SCOPE_NAME, V8_SCOPE_NAME_SLOT, V8_SCOPE_INFERRED_NAME, V8_SCOPE_START };
#define V8_SCOPE_VARIABLE_COUNT 3
#define V8_SCOPE_FIXED_WORDS 4
#define V8_SCOPE_POSITION_WORDS 2
/* With this many variables, one hash table has their names. */
#define V8_SCOPE_NAME_TABLE_MIN 75

/* Offsets are from the start of an object. */
struct v8_process {
    __u64 serial; /* the process table's */
    __u16 shared_type;
    __u8 closure_shared;
    __u8 shared_name;
    __u8 shared_script;
    __u8 shared_literal_id;
    __u8 script_id;
    __u8 scope_variables; /* the word of a ScopeInfo at which they start */
};

/* No two functions of one isolate have the same, even one after the other. */
struct v8_identity {
    __u64 shared; /* the SharedFunctionInfo */
    __u64 name_or_scope;
    __u64 name_hash; /* with its length; a dead function may point at another's name */
    __u32 script_id;
    __u32 literal_id; /* 0 for a script's top level */
};

struct v8_frame {
    __u64 fp;
    struct v8_identity function;
};

/* A record is the rest of a deep stack, the frames from the innermost, this, and a `struct
 * deep_stack_trailer`. */
struct v8_footer {
    __u64 serial; /* of the process */
    __u32 frame_count;
    __u32 magic;
};
