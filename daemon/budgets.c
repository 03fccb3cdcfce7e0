#include "daemon/budgets.h"

#include <sys/param.h>

#include "daemon/host/cpus.h"
#include "daemon/host/memory-limit.h"

#define KIB(count) ((size_t)(count) << 10)
#define MIB(count) ((size_t)(count) << 20)

#define HISTORY_BYTES_MIN MIB(64)
#define PROFILES_BYTES_MIN MIB(32)

#define HISTORY_BYTES_PER_CPU KIB(1024)
#define PROFILES_BYTES_PER_CPU KIB(1536) /* and a quarter as much for blocked time */
#define STACKS_BYTES_PER_CPU KIB(512)    /* 0.65 s of samples at 49 Hz */
#define SPACES_BYTES_PER_CPU KIB(256)
#define BYTES_PER_CPU                                                                \
    (HISTORY_BYTES_PER_CPU + PROFILES_BYTES_PER_CPU * 5 / 4 + STACKS_BYTES_PER_CPU + \
     SPACES_BYTES_PER_CPU)

#define FRAMES_PER_CPU 256
/* At 49 Hz, a worker then has 0.3 ms for a sample, which is several times what deep Java takes. */
#define CPUS_PER_WORKER 64

/* The rest is for the rings, the worker, the archive and captures. */
#define MEMORY_DIVISOR 3

struct budgets budgets_for(unsigned cpus, uint64_t memory_bytes) {
    const size_t shares = MIN(MIN(cpus, STACK_BUFFER_BYTES_MAX / STACKS_BYTES_PER_CPU),
                              memory_bytes / MEMORY_DIVISOR / BYTES_PER_CPU);
    size_t frames = FRAME_TABLE_ENTRIES_MIN;

    while (frames < FRAME_TABLE_ENTRIES_MAX && frames < shares * FRAMES_PER_CPU)
        frames *= 2;
    return (struct budgets){
        .history_bytes = MAX(HISTORY_BYTES_MIN, shares * HISTORY_BYTES_PER_CPU),
        .profiles_bytes = MAX(PROFILES_BYTES_MIN, shares * PROFILES_BYTES_PER_CPU),
        .symbolizer.stacks_bytes = MAX(STACK_BUFFER_BYTES_MIN, shares * STACKS_BYTES_PER_CPU),
        .symbolizer.spaces_bytes = MAX(SPACES_MEMORY_MIN, shares * SPACES_BYTES_PER_CPU),
        .symbolizer.frames = frames,
        .symbolizer.workers = MIN(MAX(shares / CPUS_PER_WORKER, 1), WORKERS_MAX),
    };
}

struct budgets budgets_of_this_machine(void) {
    struct cpu_set online = {0};

    cpu_set_read(&online, "online");
    return budgets_for(cpu_set_count(&online), memory_limit_of_self());
}
