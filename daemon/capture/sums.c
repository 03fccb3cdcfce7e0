#include "daemon/capture/sums.h"

#include <sys/param.h>

bool event_sum_estimate(const struct event_sum *sum, uint64_t *ret) {
    if (!sum->opened || sum->failed || (sum->enabled_ns > 0 && sum->running_ns == 0))
        return false;
    *ret = sum->unmeasured_ns == 0
               ? sum->value
               : reading_scale((struct reading){sum->value, sum->enabled_ns,
                                                sum->enabled_ns - sum->unmeasured_ns});
    return true;
}

void sums_deinit(struct sums *sums) {
    free(sums->by_cpu);
}

static struct reading reading_of(const struct counter *counter, enum sums_span span) {
    return span == SUMS_WHOLE ? counter->reading
                              : reading_since(counter->reading, counter->reported);
}

static void add_times(struct event_sum *sum, struct reading times) {
    sum->enabled_ns += times.enabled_ns;
    sum->running_ns += times.running_ns;
    sum->unmeasured_ns += times.running_ns == 0 ? times.enabled_ns : 0;
}

static void add_count(struct event_sum *sum, const struct counter *counter, uint64_t value) {
    sum->value += value;
    sum->lost += counter->lost;
    sum->opened = true;
    sum->failed |= counter->failed;
}

/* A thread's counters for one event, one for each CPU or kind of core, take turns: each is enabled
 * all along, and runs while the thread is there. So only their sum can show multiplexing. */
static void find_times(const struct plan *plan, const struct station *station, enum sums_span span,
                       struct reading times[static PLAN_EVENTS_MAX]) {
    for (size_t i = 0; i < station->count; i++) {
        const struct reading reading = reading_of(&station->counters[i], span);
        struct reading *sum = &times[station->counters[i].event];
        sum->enabled_ns = MAX(sum->enabled_ns, reading.enabled_ns);
        sum->running_ns += reading.running_ns;
    }
    for (size_t i = 0; i < plan->count; i++) {
        /* An event of one kind of core does not happen while the thread is on another. */
        const struct event_spec *leader = &plan->events[plan->events[i].event.leader].event;
        const bool confined = station->tid && (plan->events[i].event.placement_count == 1 ||
                                               leader->placement_count == 1);
        if (!plan->events[i].multiplexed || confined || times[i].running_ns > times[i].enabled_ns)
            times[i].enabled_ns = times[i].running_ns;
    }
}

void sums_add(struct sums *sums, const struct plan *plan, struct station *station,
              enum sums_span span) {
    struct reading times[PLAN_EVENTS_MAX] = {0};

    find_times(plan, station, span, times);
    for (size_t i = 0; i < plan->count; i++)
        add_times(&sums->totals[i], times[i]);

    for (struct counter *counter = station->counters; counter < station->counters + station->count;
         counter++) {
        struct reading reading = times[counter->event];
        reading.value = reading_of(counter, span).value;
        const uint64_t value = reading.enabled_ns == 0 ? reading.value : reading_scale(reading);

        add_count(&sums->totals[counter->event], counter, value);
        if (counter->cpu >= 0 && (unsigned)counter->cpu < sums->cpu_count) {
            struct event_sum *own =
                &sums->by_cpu[(size_t)counter->cpu * plan->count + counter->event];
            add_count(own, counter, value);
            add_times(own, reading);
        }
        if (span == SUMS_INTERVAL)
            counter->reported = counter->reading;
    }
}
