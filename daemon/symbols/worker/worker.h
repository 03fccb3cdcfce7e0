/* The worker: the daemon's binary, run again to parse what any user can write. */
#pragma once

#include <stdbool.h>

/* Whether this process was started as the worker. */
bool worker_is_wanted(int argc, char **argv);

/* Answers queries until the daemon goes away. */
_Noreturn void worker_run(void);
