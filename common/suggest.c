#include "common/suggest.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#define COMPARED_MAX 64

#define SAME_LETTER(a, b) (tolower((unsigned char)(a)) == tolower((unsigned char)(b)))

/* Its comparisons teach a fuzzer nothing, and would take most of its time. */
#ifdef __clang__
__attribute__((no_sanitize("coverage")))
#endif
size_t
edit_distance(const char *a, const char *b) {
    const size_t a_length = strnlen(a, COMPARED_MAX);
    const size_t b_length = strnlen(b, COMPARED_MAX);
    uint8_t cost[COMPARED_MAX + 1][COMPARED_MAX + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + !SAME_LETTER(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && SAME_LETTER(a[i - 1], b[j - 2]) &&
                SAME_LETTER(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_length][b_length];
}

bool suggestion_offer(struct suggestion *suggestion, const char *candidate) {
    const size_t typed_length = strnlen(suggestion->typed, COMPARED_MAX);
    const size_t length = strnlen(candidate, COMPARED_MAX);
    const size_t tolerated = 1 + typed_length / 3;

    /* Most of thousands of names are ruled out by their length alone. */
    if (MAX(length, typed_length) - MIN(length, typed_length) > tolerated)
        return false;
    const size_t distance = edit_distance(suggestion->typed, candidate);
    if (distance > tolerated || (suggestion->best && distance >= suggestion->distance))
        return false;
    suggestion->best = candidate;
    suggestion->distance = distance;
    return true;
}
