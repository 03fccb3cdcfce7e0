#include "daemon/collect/feed.h"

#include <errno.h>

#include "daemon/perf/open.h"

int feed_open(struct feed *feed, const struct site *site, struct perf_event_attr *attr,
              unsigned cpu, size_t ring_bytes, event_callback_fn on_wakeup, void *context,
              struct error *error) {
    CLEANUP(ring_freep) struct ring *ring = NULL;
    CLEANUP(closep) int fd = perf_open(attr, -1, (int)cpu, -1, 0);
    if (fd < 0)
        return perf_explain(error, fd, attr);

    int r = ring_new(&ring, fd, ring_bytes);
    if (r == -EPERM && ring_bytes / 2 >= FEED_RING_BYTES_MIN) {
        attr->wakeup_watermark /= 2;
        return feed_open(feed, site, attr, cpu, ring_bytes / 2, on_wakeup, context, error);
    }
    if (r < 0)
        return perf_explain_mmap(error, r);

    struct event *wakeup = event_new(site->base, fd, EV_READ | EV_PERSIST, on_wakeup, context);
    if (!wakeup)
        return error_set_oom(error);
    *feed = (struct feed){.ring = MOVE(ring), .fd = MOVE_FD(fd), .wakeup = wakeup};
    if (event_add(wakeup, NULL) < 0) {
        feed_close(feed);
        return error_set_oom(error);
    }
    return 0;
}

void feed_close(struct feed *feed) {
    if (!feed->ring)
        return;
    event_free(feed->wakeup);
    ring_free(feed->ring);
    close(feed->fd);
    *feed = (struct feed){0};
}

void feed_report(struct feed *feed, struct site *site) {
    if (!feed->ring)
        return;

    const struct ring_stats *stats = ring_stats(feed->ring);
    store_add_lost(site->store,
                   stats->lost - feed->reported.lost + stats->corrupt - feed->reported.corrupt);
    site->throttled_records += stats->throttled - feed->reported.throttled;
    feed->reported = *stats;
}
