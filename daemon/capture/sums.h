/* Adds the readings of many counters up to one sum for each event. */
#pragma once

#include "daemon/capture/station.h"

struct event_sum {
    uint64_t value; /* each station's count, scaled up by itself */
    uint64_t enabled_ns;
    uint64_t running_ns;
    uint64_t unmeasured_ns; /* enabled where it never ran, so there was nothing to scale */
    uint64_t lost;
    bool opened;
    bool failed;
};

/* Returns false if the count is unknown. */
bool event_sum_estimate(const struct event_sum *sum, uint64_t *ret);

struct sums {
    struct event_sum totals[PLAN_EVENTS_MAX];
    struct event_sum *by_cpu; /* plan->count for each of `cpu_count`; NULL unless per_cpu */
    unsigned cpu_count;
};

void sums_deinit(struct sums *sums);

enum sums_span {
    SUMS_WHOLE,
    SUMS_INTERVAL, /* since the last such sum of this station */
};

void sums_add(struct sums *sums, const struct plan *plan, struct station *station,
              enum sums_span span);
