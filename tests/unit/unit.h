/* cmocka with the headers that it needs first, and seeded randomness for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <xxhash.h>

/* The next number of the sequence that the first value of *seed names. */
static inline uint64_t random_next(uint64_t *seed) {
    ++*seed;
    return XXH3_64bits(seed, sizeof(*seed));
}

static inline uint64_t random_below(uint64_t *seed, uint64_t bound) {
    return bound > 0 ? random_next(seed) % bound : 0;
}
