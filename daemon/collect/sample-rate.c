#include "daemon/collect/sample-rate.h"

#include <string.h>
#include <sys/param.h>

#include "common/clock.h"

/* So few samples take some percent of one CPU. They are not why a daemon is behind, and fewer would
 * not help it. Two CPUs therefore keep any rate. */
#define HOST_HZ_MIN 1024

/* A ring wakes its reader when it is a quarter full. Only hosts below that rate have long rings,
 * which fill further. */
#define BACKLOG_CALM 0.4
#define BACKLOG_FIRST_THRESHOLD 0.5
/* A backlog takes time to shrink, so the rate is halved again only if it has grown by this much. */
#define BACKLOG_STEP 0.125
#define BACKLOG_LAST_THRESHOLD 0.875

#define LOWERING_PAUSE_NS (50 * NS_PER_MS)
#define CALM_TICKS_TO_RAISE 5

void sample_rate_init(struct sample_rate *rate, uint64_t hz, unsigned cpus) {
    *rate =
        (struct sample_rate){.divisor = 1, .divisor_max = 1, .threshold = BACKLOG_FIRST_THRESHOLD};
    for (unsigned next = 2; next <= hz && hz * cpus / next >= HOST_HZ_MIN; next *= 2)
        rate->divisor_max = next;
}

static void change(struct sample_rate *rate, unsigned divisor, uint64_t now_ns) {
    memmove(rate->changes + 1, rate->changes, sizeof(rate->changes) - sizeof(*rate->changes));
    rate->changes[0] = (struct rate_change){now_ns, rate->divisor};
    rate->divisor = divisor;
    rate->calm_ticks = 0;
}

bool sample_rate_observe(struct sample_rate *rate, double backlog, uint64_t now_ns) {
    if (backlog < BACKLOG_CALM) {
        rate->threshold = BACKLOG_FIRST_THRESHOLD;
        return false;
    }
    rate->calm_ticks = 0;
    if (backlog < rate->threshold || rate->divisor == rate->divisor_max ||
        now_ns < rate->changes[0].time_ns + LOWERING_PAUSE_NS)
        return false;
    rate->threshold = MIN(rate->threshold + BACKLOG_STEP, BACKLOG_LAST_THRESHOLD);
    change(rate, 2 * rate->divisor, now_ns);
    return true;
}

bool sample_rate_tick(struct sample_rate *rate, uint64_t now_ns) {
    if (rate->divisor == 1 || ++rate->calm_ticks < CALM_TICKS_TO_RAISE)
        return false;
    change(rate, rate->divisor / 2, now_ns);
    return true;
}

unsigned sample_rate_weight(const struct sample_rate *rate, uint64_t time_ns) {
    unsigned divisor = rate->divisor;

    for (size_t i = 0; i < SAMPLE_RATE_CHANGES_KEPT && time_ns < rate->changes[i].time_ns; i++)
        divisor = rate->changes[i].divisor_before;
    return divisor;
}
