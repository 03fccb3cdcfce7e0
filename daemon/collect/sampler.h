/* Looks at what each CPU is running, some dozens of times a second. */
#pragma once

#include "daemon/collect/environment.h"

struct sampler;

/* Samples on cycles if `use_cycles` and each CPU has a counter for them, and else on cpu-clock. */
int sampler_new(struct sampler **ret, struct environment *env, uint64_t hz, bool use_cycles,
                struct error *error);
void sampler_free(struct sampler *sampler);

/* It is enabled from the start. Before Linux 6.0 this also stops the side-band records. */
void sampler_set_enabled(const struct sampler *sampler, bool enabled);

const char *sampler_event_name(const struct sampler *sampler);
/* 1, or by how much it has lowered its rate under overload. */
unsigned sampler_rate_divisor(const struct sampler *sampler);

/* What it knows of processes, brought up to now. */
struct process_table *sampler_processes(struct sampler *sampler);

/* See runtime_probe_targets_fd(). */
int sampler_probe_targets_fd(const struct sampler *sampler);

/* Checks the next CPU in turn. If so, it takes a new sampler to sample there again. */
bool sampler_lost_counter(struct sampler *sampler);

/* Adds the samples up to now to the open tick. It leaves a large backlog to later turns. */
void sampler_collect(struct sampler *sampler);
/* Adds them all, for when rings are about to close. Only the rings' size bounds the time. */
void sampler_flush(struct sampler *sampler);
void sampler_cpu_changed(struct sampler *sampler, unsigned cpu);
