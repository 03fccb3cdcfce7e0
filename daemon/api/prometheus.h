/* Prometheus's text format. Each function returns 0 or -ENOMEM. */
#pragma once

#include <event2/buffer.h>
#include <stdbool.h>
#include <stdint.h>

/* `value` is valid UTF-8 without control characters, as all escaped names are. */
struct label {
    const char *name;
    const char *value;
};

/* The HELP and TYPE lines. A name that ends in _total is a counter, and any other a gauge. */
int prometheus_describe(struct evbuffer *out, const char *name, const char *help);

/* `labels` ends at one without a name, and may be NULL; one without a value is left out. A time is
 * given in nanoseconds and written in seconds. */
int prometheus_sample(struct evbuffer *out, const char *name, const struct label *labels,
                      uint64_t value, bool is_time);
