#include "daemon/bpf/watch-list.h"

#include <stdbool.h>

#define BLOCKS (TASK_NOTES / WATCH_BLOCK_ENTRIES)

/* The index of the first entry in use from `index` to the end of its block, or that end. */
static uint32_t next_in_block(const volatile struct watch_list *list, uint32_t index) {
    const uint32_t end = index - index % WATCH_BLOCK_ENTRIES + WATCH_BLOCK_ENTRIES;

    while (index < end && list->entries[index] == 0)
        index++;
    return index;
}

static bool is_empty(const volatile struct watch_list *list, uint32_t block) {
    return next_in_block(list, block * WATCH_BLOCK_ENTRIES) / WATCH_BLOCK_ENTRIES != block;
}

uint32_t watch_list_next(const volatile struct watch_list *list, uint32_t index) {
    for (uint32_t block = index / WATCH_BLOCK_ENTRIES; block < BLOCKS;
         index = ++block * WATCH_BLOCK_ENTRIES)
        if (list->used_blocks[block] &&
            (index = next_in_block(list, index)) / WATCH_BLOCK_ENTRIES == block)
            return index;
    return TASK_NOTES;
}

void watch_list_tidy(volatile struct watch_list *list) {
    for (uint32_t block = 0; block < BLOCKS; block++) {
        if (!list->used_blocks[block] || !is_empty(list, block))
            continue;
        __atomic_store_n(&list->used_blocks[block], false, __ATOMIC_SEQ_CST);
        if (!is_empty(list, block))
            list->used_blocks[block] = true;
    }
}
