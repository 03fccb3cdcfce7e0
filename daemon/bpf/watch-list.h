/* Finds the few entries of the watch list that are in use. The BPF programs write it meanwhile. */
#pragma once

#include <stdint.h>

#include "daemon/bpf/shared.h"

/* The index of the first from `index` on, or TASK_NOTES. */
uint32_t watch_list_next(const volatile struct watch_list *list, uint32_t index);

/* Takes the mark off blocks that have become empty. An entry that is written at that very moment
 * may be missed, until its task sleeps again or the iterator comes by. */
void watch_list_tidy(volatile struct watch_list *list);
