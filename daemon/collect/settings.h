/* What the configuration decides about the always-on sources. */
#pragma once

#include "daemon/host/cpus.h"

enum engine_choice { ENGINE_AUTO, ENGINE_BPF, ENGINE_PERF };

struct collect_settings {
    enum engine_choice engine;
    char hierarchy[16]; /* "auto", HIERARCHY_UNIFIED or a v1 controller */
    char events[1024];
    bool hardware_counters;
    uint64_t max_descriptors; /* for the perf engine's events */
    uint64_t sample_hz;       /* 0 is off */
    struct cpu_set isolated_cpus;
};
