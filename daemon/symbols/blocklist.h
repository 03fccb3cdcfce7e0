/* The inputs that crashed or hung workers: see `struct current_input`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BLOCKLIST_SUSPECTS_MAX 256

/* Zero it to start. */
struct blocklist {
    struct suspect {
        uint64_t id;
        unsigned deaths;
    } suspects[BLOCKLIST_SUSPECTS_MAX]; /* the oldest makes room */
    size_t count;                       /* ever */
};

/* Notes that a worker ended while it read this input, or 0 for none. Returns whether the input is
 * to blame, which it is not if it should have been kept from that worker. */
bool blocklist_add_death(struct blocklist *blocklist, uint64_t id);

/* Whether two workers ended on this input. One may have been killed from outside. */
bool blocklist_has(const struct blocklist *blocklist, uint64_t id);
