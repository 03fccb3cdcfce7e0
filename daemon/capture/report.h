/* The control lines of a capture, which are JSON in every format. Each returns 0 or -ENOMEM. */
#pragma once

#include "daemon/capture/cgroup-target.h"
#include "daemon/capture/drain.h"

/* In Unix time. */
struct report_span {
    uint64_t from_ns;
    uint64_t to_ns;
};

int report_ready(struct evbuffer *out, const struct rig *rig, const struct cgroup_target *cgroup,
                 uint64_t id, uint64_t time_ns);
int report_counts(struct evbuffer *out, struct rig *rig, struct report_span span);
int report_progress(struct evbuffer *out, const struct drain *drain, uint64_t elapsed_ns);
int report_error(struct evbuffer *out, int code, const struct error *error);
int report_summary(struct evbuffer *out, const struct drain *drain, struct report_span span,
                   const char *reason);
