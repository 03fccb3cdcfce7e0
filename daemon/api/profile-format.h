/* The formats of /v1/profile. Each is written a stack at a time, as its client reads. */
#pragma once

#include <event2/buffer.h>

#include "daemon/store/store.h"

struct profile_reply {
    const struct store *store;
    const char *cgroup_path;
    struct extent extent;
    int64_t clock_offset_ns;
    uint64_t sample_hz;
    const char *sampler_unavailable;
    struct cell_list samples; /* row: cgroup; column: stack */
    size_t written;           /* how many of them */
    uint64_t sample_count;    /* in all of them */
    uint64_t cut_short_count;
    uint64_t lost_records;

    /* For a format that refers to things by number. Serials are dense while nothing is forgotten.
     */
    struct intern_table frames;
    struct intern_table strings;
    struct intern_table objects;
    uint64_t frames_written;
};

struct profile_format {
    bool by_cgroup; /* else one stack in several cgroups comes once */
    /* Each returns 0 or -ENOMEM; end() returns 1 to be called again. Only stack() is required. */
    int (*begin)(struct profile_reply *reply, struct evbuffer *out);
    int (*stack)(struct profile_reply *reply, const struct cell *cell, struct evbuffer *out);
    int (*end)(struct profile_reply *reply, struct evbuffer *out);
};

extern const struct profile_format profile_format_folded;
extern const struct profile_format profile_format_json;
extern const struct profile_format profile_format_pprof;
