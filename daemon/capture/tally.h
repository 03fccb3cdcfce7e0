/* Adds the readings of many counters up to one amount for each event. */
#pragma once

#include "daemon/capture/site.h"

struct amount {
    uint64_t value; /* each site's count, scaled up by itself */
    uint64_t enabled_ns;
    uint64_t running_ns;
    uint64_t unmeasured_ns; /* enabled where it never ran, so there was nothing to scale */
    uint64_t lost;
    bool opened;
    bool failed;
};

/* Returns false if the count is unknown. */
bool amount_estimate(const struct amount *amount, uint64_t *ret);

struct tally {
    struct amount totals[PLAN_EVENTS_MAX];
    struct amount *by_cpu; /* plan->count amounts for each of `cpu_count`; NULL unless per_cpu */
    unsigned cpu_count;
};

void tally_deinit(struct tally *tally);

enum tally_span {
    TALLY_WHOLE,
    TALLY_INTERVAL, /* since the last such tally of this site */
};

void tally_add(struct tally *tally, const struct plan *plan, struct site *site,
               enum tally_span span);
