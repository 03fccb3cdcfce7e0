/* What a count comes to: instructions per cycle, a miss rate, CPUs in use, or else a rate. */
#pragma once

#include "client/figure.h"
#include "common/json.h"

struct meaning {
    struct figure figure; /* "-" if unknown */
    const char *unit;     /* starts with its own space, if it needs one */
};

/* `counts` maps events to their amounts in `seconds`. Two events make a ratio only if they have the
 * same modifiers: instructions:u over cycles:k means nothing. */
struct meaning counts_meaning(json_object *counts, const char *event, double seconds);
