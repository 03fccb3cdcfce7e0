/* Runtimes whose threads sleep on the same kind of futex whether they wait for a lock or for work.
 * The scheduler's hook cannot tell the two apart, but the names on a thread's stack can. */
#pragma once

#include "daemon/store/stack.h"

/* Whether a sample shows that its process has such a runtime. */
bool parking_runtime_in(const struct stack *stack);

enum parking {
    PARKED_IDLE,
    PARKED_ON_LOCK,
    PARKED_IN_RUNTIME, /* a collector's or a compiler's thread, which runs no code of the program */
    PARKED_UNSEEN,     /* it woke before its stack was copied */
};

/* For a thread of such a process, asleep on a futex. */
enum parking parking_of(const struct stack *stack);
