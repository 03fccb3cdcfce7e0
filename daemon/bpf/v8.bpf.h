/* Follows a thread's frame pointers, and identifies the function of each JavaScript frame. The
 * worker uses only those that its own walk reaches, so a wrong turn here costs names and no more.
 */
#pragma once

#include "daemon/bpf/deep-stack.bpf.h"
#include "daemon/bpf/v8-objects.h"

#define V8_STEPS_MAX 512
#define V8_FRAME_BYTES_MAX (1 << 20)
/* A library may use the frame pointer for something else. Until this many frames have been found,
 * the stack is searched for the next, for this many words in all. */
#define V8_SURE_LINKS 3
#define V8_SEARCH_WORDS 192

/* Closures that a walk remembers, since a deep stack has the same few again and again. */
#define V8_CLOSURES 8
/* A read costs the same for this much of the stack as for one frame. It divides a page. */
#define V8_PIECE_WORDS 64

/* With the rest of a walk, the most that a BPF program's per-CPU value may hold. */
#define V8_RECORD_BYTES_MAX (32768 - 1024)
#define V8_END_BYTES (sizeof(struct v8_footer) + sizeof(struct deep_stack_trailer))
#define V8_DEEP_STACK_BYTES_MAX \
    (V8_RECORD_BYTES_MAX - V8_END_BYTES - V8_FRAMES_MAX * sizeof(struct v8_frame))

struct v8_walk {
    struct v8_process process;
    struct deep_stack_trailer deep_stack;
    __u64 fp;
    __u32 size;
    __u32 frame_count;
    __u32 links;
    __u32 searched;
    struct v8_reader reader;
    struct v8_closure {
        __u64 address; /* or 0 */
        struct v8_identity function;
    } closures[V8_CLOSURES];
    __u64 piece_address; /* or 0 */
    __u64 piece[V8_PIECE_WORDS];
    __u8 bytes[V8_RECORD_BYTES_MAX];
};

/* The words around a frame pointer. */
struct v8_frame_words {
    __u64 closure;
    __u64 context; /* or a small integer that marks a frame of V8's own */
    __u64 caller_fp;
    __u64 return_address;
};

static __always_inline void v8_begin(struct v8_walk *walk, const struct v8_process *process,
                                     struct task_struct *task) {
    const __u64 sp = user_sp_of(task);
    const __u64 fp = user_fp_of(task);

    walk->process = *process;
    walk->deep_stack = (struct deep_stack_trailer){0};
    walk->fp = fp - sp < V8_FRAME_BYTES_MAX && fp % sizeof(fp) == 0 ? fp : sp;
    walk->size = walk->frame_count = walk->links = walk->searched = 0;
    walk->reader.shared_map = walk->reader.script = walk->piece_address = 0;
    for (int i = 0; i < V8_CLOSURES; i++)
        walk->closures[i].address = 0;
}

/* Room for `size` more bytes, or NULL. */
static __always_inline void *v8_append(struct v8_walk *walk, __u32 size) {
    __u64 offset = walk->size;

    /* The verifier has to see this very register checked. */
    __asm__ volatile("" : "+r"(offset));
    if (offset > V8_RECORD_BYTES_MAX - size)
        return NULL;
    walk->size += size;
    return walk->bytes + offset;
}

static __always_inline bool v8_read_frame(struct v8_walk *walk, const void *memory,
                                          struct v8_frame_words *ret) {
    const __u64 address = walk->fp - __builtin_offsetof(struct v8_frame_words, caller_fp);
    __u64 offset = address % sizeof(walk->piece) / sizeof(__u64) * sizeof(__u64);

    /* The verifier has to see this very register checked. */
    __asm__ volatile("" : "+r"(offset));
    if (offset > sizeof(walk->piece) - sizeof(*ret))
        return v8_read(memory, address, ret, sizeof(*ret));
    if (address - offset != walk->piece_address || walk->piece_address == 0) {
        walk->piece_address = address - offset;
        if (!v8_read(memory, walk->piece_address, walk->piece, sizeof(walk->piece)))
            return false;
    }
    *ret = *(const struct v8_frame_words *)((const __u8 *)walk->piece + offset);
    return true;
}

/* NULL if it is no closure. */
static __always_inline const struct v8_identity *v8_function_of(struct v8_walk *walk,
                                                                const void *memory, __u64 address) {
    struct v8_closure *closure = &walk->closures[(address >> 6 ^ address >> 9) % V8_CLOSURES];

    if (address != 0 && closure->address == address)
        return &closure->function;
    if (!v8_identify_with(&walk->reader, memory, &walk->process,
                          v8_field(memory, address, walk->process.closure_shared),
                          &closure->function))
        return NULL;
    closure->address = address;
    return &closure->function;
}

/* Returns whether there is more to do. */
static __always_inline bool v8_walk_step(struct v8_walk *walk, const void *memory) {
    struct v8_frame_words words = {0};
    struct v8_frame frame = {.fp = walk->fp};

    if (!v8_read_frame(walk, memory, &words))
        return false;
    if (words.caller_fp - frame.fp - 1 >= V8_FRAME_BYTES_MAX ||
        words.caller_fp % sizeof(__u64) != 0 ||
        words.return_address - frame.fp < V8_FRAME_BYTES_MAX ||
        words.return_address < V8_FRAME_BYTES_MAX) {
        walk->fp += sizeof(__u64);
        return walk->links < V8_SURE_LINKS && walk->searched++ < V8_SEARCH_WORDS;
    }
    walk->fp = words.caller_fp;
    walk->links++;
    const struct v8_identity *function =
        v8_is_object(words.context) ? v8_function_of(walk, memory, words.closure) : NULL;
    if (!function)
        return true;

    frame.function = *function;
    struct v8_frame *room = v8_append(walk, sizeof(frame));
    if (room)
        *room = frame;
    return room && ++walk->frame_count < V8_FRAMES_MAX;
}

/* Returns the size of the record. */
static __always_inline __u64 v8_finish(struct v8_walk *walk) {
    struct v8_footer *footer = v8_append(walk, V8_END_BYTES);
    if (!footer)
        return 0;

    *footer = (struct v8_footer){walk->process.serial, walk->frame_count, V8_RECORD_MAGIC};
    *(struct deep_stack_trailer *)(footer + 1) = walk->deep_stack;

    __u64 size = walk->size;
    __asm__ volatile("" : "+r"(size));
    return size < V8_RECORD_BYTES_MAX ? size : V8_RECORD_BYTES_MAX;
}
