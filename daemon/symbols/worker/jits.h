/* The worker's cache of JIT maps, which follows each file as it grows. */
#pragma once

#include "daemon/symbols/protocol.h"

#define JITS_MAX 64

struct jit;

/* Zero it and set `at_hand` to start. */
struct jits {
    struct at_hand *at_hand;
    struct jit *slots[JITS_MAX];
};

/* The raw name, valid until the next call of any of these functions, or NULL. */
const char *jits_find(struct jits *jits, const struct query *query, uint64_t address,
                      uint64_t now_ns);

/* Closes what was last used before `idle_ns`. Returns whether any file is still open. */
bool jits_tidy(struct jits *jits, uint64_t idle_ns, uint64_t now_ns);
void jits_clear(struct jits *jits);
