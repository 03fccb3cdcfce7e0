/* The clock of history. It equals the wall clock when the daemon starts, keeps running while the
 * machine sleeps, and ignores later steps of the wall clock. Replies convert with today's offset,
 * so "ten minutes ago" stays ten minutes ago across a step. */
#pragma once

#include <stdint.h>

struct steady_clock {
    uint64_t boot_ns; /* the wall time of boot, as it was believed at the start */
};

struct steady_clock steady_clock_start(void);
uint64_t steady_now_ns(const struct steady_clock *clock);

/* Wall time minus steady time, to the millisecond. */
int64_t steady_offset_ns(const struct steady_clock *clock);
