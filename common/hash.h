/* uthash, set up so that running out of memory fails one insertion instead of the process. */
#pragma once

#include <xxhash.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)XXH3_64bits(key, length))
#include <uthash.h>

/* Whether the HASH_ADD() just made through this handle succeeded. */
#define HASH_ADDED(handle) ((handle).tbl != NULL)

/* Empties a table linked through `hh`, handing each item to `release`. */
#define HASH_RELEASE_ALL(head, release)              \
    do {                                             \
        __typeof__(head) item_ = (head);             \
        HASH_CLEAR(hh, head);                        \
        while (item_) {                              \
            __typeof__(head) next_ = item_->hh.next; \
            release(item_);                          \
            item_ = next_;                           \
        }                                            \
    } while (0)
