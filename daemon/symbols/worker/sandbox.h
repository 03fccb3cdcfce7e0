/* Takes from the worker all that it does not need in order to parse what it is handed. */
#pragma once

#include "common/error.h"

#define SANDBOX_MEMORY_BYTES ((size_t)512 << 20)
#define SANDBOX_DESCRIPTORS 512

/* After a failure the process is half confined, and must exit. */
int sandbox_enter(struct error *error);
