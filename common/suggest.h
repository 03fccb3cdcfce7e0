/* Finds what a person probably meant to type. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Set `typed`, zero the rest, then offer each valid word. */
struct suggestion {
    const char *typed;
    const char *best; /* borrowed from the offer; NULL while nothing was close */
    size_t distance;
};

/* Returns whether `candidate` became the best. */
bool suggestion_offer(struct suggestion *suggestion, const char *candidate);

/* Insertions, deletions, changes and swaps that turn `a` into `b`, ignoring case. Only the first
 * 64 bytes of each count. */
size_t edit_distance(const char *a, const char *b);
