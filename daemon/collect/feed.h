/* One CPU's perf event with its ring, which wakes the loop when it is half full, or at the attr's
 * watermark. */
#pragma once

#include "daemon/collect/site.h"
#include "daemon/perf/ring.h"

#define FEED_RING_BYTES_MIN ((size_t)64 << 10)

/* Zero it to start. */
struct feed {
    struct ring *ring; /* NULL while it is closed */
    int fd;
    struct event *wakeup;
    struct ring_stats reported;
};

/* With too little lockable memory it settles for a smaller ring. */
int feed_open(struct feed *feed, const struct site *site, struct perf_event_attr *attr,
              unsigned cpu, size_t ring_bytes, event_callback_fn on_wakeup, void *context,
              struct error *error);
void feed_close(struct feed *feed);

/* Passes on what the ring has lost, and how often it was throttled, since the last call. */
void feed_report(struct feed *feed, struct site *site);
