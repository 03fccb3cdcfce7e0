/* uthash, set up so that running out of memory fails one insertion instead of the process. */
#pragma once

#include <stdint.h>
#include <string.h>
#include <xxhash.h>

/* Most keys are one number, for which a call into the library would be most of a look-up. */
static inline unsigned hash_number(uint64_t number) {
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    const uint64_t spread = number * golden_ratio;

    /* Twice, or consecutive numbers fill the buckets so evenly that uthash lets all grow long. */
    return (unsigned)((spread ^ spread >> 32) * golden_ratio >> 32);
}

static inline unsigned hash_key(const void *key, size_t length) {
    uint64_t number = 0;

    if (length > sizeof(number))
        return (unsigned)XXH3_64bits(key, length);
    memcpy(&number, key, length);
    return hash_number(number);
}

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, length, hash) ((hash) = hash_key(key, length))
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
