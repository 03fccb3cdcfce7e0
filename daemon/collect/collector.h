/* Runs the always-on sources, and closes a tick in the store at each second. */
#pragma once

#include "daemon/collect/environment.h"
#include "daemon/collect/settings.h"

/* The state of the sources, for status and metrics. The strings last until the next reload. */
struct collector_status {
    const char *engine;
    const char *engine_note; /* why `auto` fell back, or NULL */
    const struct hierarchy *hierarchy;
    unsigned online_cpus;
    size_t folded_cgroups;
    uint64_t throttled_records;
    uint64_t missed_switches; /* at which the kernel did not run the hook */
    uint64_t tick_delay_ns;
    struct symbolizer_status symbolizer;
    uint64_t sample_hz;
    unsigned rate_divisor;           /* above 1 while overload has lowered that rate */
    const char *sample_event;        /* NULL while nothing samples */
    const char *sampler_unavailable; /* why, or what the sampler leaves out; or NULL */
};

struct collector;

struct collector_hooks {
    void (*on_tick)(void *context);
    void *context;
};

/* Borrows `base`, `store`, `symbolizer` and `clock`. The first tick follows within a fraction of a
 * second. */
int collector_new(struct collector **ret, struct event_base *base, struct store *store,
                  struct symbolizer *symbolizer, const struct history_clock *clock,
                  const struct collect_settings *settings, struct collector_hooks hooks,
                  struct error *error);
void collector_free(struct collector *collector);

/* After a failure the old settings are still in force. Totals and history are kept either way. */
int collector_reconfigure(struct collector *collector, const struct collect_settings *settings,
                          struct error *error);

/* Ends the open tick now instead of at the next second, with all the samples that wait. */
void collector_tick_early(struct collector *collector);

struct collector_status collector_status(const struct collector *collector);
