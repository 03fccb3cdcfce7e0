#include "daemon/store/call-tree.h"

#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/hash.h"

/* A serial is the index of the stack's innermost node, and above that the node's generation. */
#define INDEX_BITS 26
#define GENERATIONS (UINT32_C(1) << (48 - INDEX_BITS))

/* No node has this index. Its place in the array heads the circular list of stacks. */
#define NONE 0
#define NOT_A_STACK UINT32_MAX

struct call_node {
    uint64_t frame;
    uint32_t caller;
    uint32_t references; /* its callees, and itself if a stack ends here */
    uint32_t generation; /* rises when it is freed */
    uint32_t next;       /* in its bucket, or among the free */

    uint32_t older, newer; /* NOT_A_STACK, unless one ends here */
    uint32_t used;

    /* The first node in the bucket with this index. The hash table grows by one bucket with each
     * node (linear hashing), since rehashing millions at once would stall the loop. */
    uint32_t bucket;
};

static uint32_t highest_bit(uint32_t number) {
    return UINT32_C(1) << (31 - __builtin_clz(number));
}

static uint32_t *bucket_of(const struct call_tree *tree, uint32_t caller, uint64_t frame) {
    const uint32_t half = highest_bit(tree->count);
    const uint32_t index =
        hash_number(frame + ((uint64_t)hash_number(caller) << 32)) & (2 * half - 1);

    return &tree->nodes[index < tree->count ? index : index - half].bucket;
}

static void add_to_bucket(struct call_tree *tree, uint32_t index) {
    struct call_node *node = &tree->nodes[index];
    uint32_t *bucket = bucket_of(tree, node->caller, node->frame);

    node->next = *bucket;
    *bucket = index;
}

static void release(struct call_tree *tree, uint32_t index) {
    for (; index != NONE && --tree->nodes[index].references == 0;
         index = tree->nodes[index].caller) {
        struct call_node *node = &tree->nodes[index];
        uint32_t *link = bucket_of(tree, node->caller, node->frame);

        while (*link != index)
            link = &tree->nodes[*link].next;
        *link = node->next;
        node->generation++;
        node->next = tree->first_free;
        tree->first_free = index;
    }
}

static void unlist(struct call_tree *tree, uint32_t index) {
    struct call_node *node = &tree->nodes[index];

    tree->nodes[node->older].newer = node->newer;
    tree->nodes[node->newer].older = node->older;
    node->older = node->newer = NOT_A_STACK;
}

static uint32_t oldest_stack(const struct call_tree *tree) {
    return tree->count > 0 ? tree->nodes[NONE].newer : NONE;
}

static void forget_oldest(struct call_tree *tree) {
    const uint32_t index = oldest_stack(tree);

    unlist(tree, index);
    release(tree, index);
}

/* Adds a free node, or at first the head of the list. */
static bool grow(struct call_tree *tree) {
    if (tree->count == tree->capacity) {
        const uint32_t capacity = MIN(2 * tree->capacity + 256, tree->count_max);
        struct call_node *nodes = reallocarray(tree->nodes, capacity, sizeof(*nodes));
        if (!nodes)
            return false;
        tree->nodes = nodes;
        tree->capacity = capacity;
    }
    const uint32_t index = tree->count++;
    tree->nodes[index] =
        (struct call_node){.generation = tree->first_generation, .next = tree->first_free};
    tree->first_free = index;
    if (index == NONE)
        return true;

    uint32_t *split = &tree->nodes[index - highest_bit(index)].bucket;
    uint32_t moved = *split;
    *split = NONE;
    for (uint32_t next; moved != NONE; moved = next) {
        next = tree->nodes[moved].next;
        add_to_bucket(tree, moved);
    }
    return true;
}

static bool make_room(struct call_tree *tree) {
    while (tree->first_free == NONE) {
        if (tree->count < tree->count_max) {
            if (!grow(tree))
                return false;
        } else if (oldest_stack(tree) != NONE) {
            forget_oldest(tree);
        } else {
            return false;
        }
    }
    return true;
}

static bool is_callee(const struct call_node *node, uint32_t caller, uint64_t frame) {
    return node->frame == frame && node->caller == caller;
}

static uint32_t find_callee(const struct call_tree *tree, uint32_t caller, uint64_t frame) {
    if (tree->count == 0)
        return NONE;

    /* The nodes of a new stack are mostly made side by side, which saves a search for each. */
    uint32_t index = caller + 1;
    if (index < tree->count && is_callee(&tree->nodes[index], caller, frame) &&
        tree->nodes[index].references > 0)
        return index;
    index = *bucket_of(tree, caller, frame);
    while (index != NONE && !is_callee(&tree->nodes[index], caller, frame))
        index = tree->nodes[index].next;
    return index;
}

static uint32_t add_callee(struct call_tree *tree, uint32_t caller, uint64_t frame) {
    /* First, lest the caller be forgotten to make room. */
    if (caller != NONE)
        tree->nodes[caller].references++;
    if (!make_room(tree)) {
        release(tree, caller);
        return NONE;
    }

    const uint32_t index = tree->first_free;
    struct call_node *node = &tree->nodes[index];
    tree->first_free = node->next;
    node->frame = frame;
    node->caller = caller;
    node->older = node->newer = NOT_A_STACK;
    add_to_bucket(tree, index);
    return index;
}

static uint64_t serial_of(const struct call_tree *tree, uint32_t index) {
    return (uint64_t)(tree->nodes[index].generation % GENERATIONS) << INDEX_BITS | index;
}

uint64_t call_tree_add(struct call_tree *tree, const uint64_t *frames, size_t count, uint32_t now) {
    uint32_t index = NONE;

    while (count-- > 0) {
        index = find_callee(tree, index, frames[count]) ?: add_callee(tree, index, frames[count]);
        if (index == NONE)
            return 0;
    }

    struct call_node *node = &tree->nodes[index];
    if (node->older == NOT_A_STACK)
        node->references++;
    else
        unlist(tree, index);
    node->used = now;
    node->older = tree->nodes[NONE].older;
    node->newer = NONE;
    tree->nodes[node->older].newer = tree->nodes[NONE].older = index;
    return serial_of(tree, index);
}

size_t call_tree_find(const struct call_tree *tree, uint64_t serial, uint64_t *ret_frames) {
    uint32_t index = serial % (UINT32_C(1) << INDEX_BITS);
    size_t count = 0;

    if (index >= tree->count || serial_of(tree, index) != serial ||
        tree->nodes[index].references == 0)
        return 0;
    for (; index != NONE; index = tree->nodes[index].caller)
        ret_frames[count++] = tree->nodes[index].frame;
    return count;
}

void call_tree_forget(struct call_tree *tree, uint32_t before) {
    while (oldest_stack(tree) != NONE && tree->nodes[oldest_stack(tree)].used < before)
        forget_oldest(tree);
}

void call_tree_deinit(struct call_tree *tree) {
    free(MOVE(tree->nodes));
    tree->count = tree->capacity = 0;
    tree->first_free = NONE;
}

void call_tree_set_limit(struct call_tree *tree, size_t memory_bytes) {
    tree->count_max = (uint32_t)MIN(memory_bytes / sizeof(struct call_node), 1U << INDEX_BITS);
    if (tree->count <= tree->count_max)
        return;
    for (uint32_t i = 0; i < tree->count; i++)
        tree->first_generation = MAX(tree->first_generation, tree->nodes[i].generation + 1);
    call_tree_deinit(tree);
}

size_t call_tree_memory_bytes(const struct call_tree *tree) {
    return tree->count * sizeof(struct call_node);
}
