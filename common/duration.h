/* Lengths of time, from and to text. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* Reads "90s", "1h30m", "10 min", "1.5 Hours", up to ten years. A bare number is seconds.
 * Returns 0 or -EINVAL. */
int duration_parse(const char *text, uint64_t *ret_ns, struct error *error);

struct duration_text {
    char text[32];
};

/* The two largest units, in a form that duration_parse() reads: "250ms", "45s", "1h30m". */
struct duration_text duration_format(uint64_t ns);
