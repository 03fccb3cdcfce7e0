/* The daemon's end of one worker. It sends its samples, reads the answers, serves the files that
 * the worker asks for, and replaces a worker that has died or hangs. */
#pragma once

#include "daemon/symbols/blocklist.h"
#include "daemon/symbols/named-stack.h"

struct worker_link;

struct worker_link_settings {
    struct event_base *base;
    struct blocklist *blocklist; /* shared by all links */
    int stack_buffer_fd;
    size_t frames; /* the size of its frame table */
    size_t number; /* below `count` */
    size_t count;  /* of all links */

    struct event *paused; /* the link makes it active */
    /* The oldest sample may now have its answer. */
    void (*on_progress)(void *context);
    probe_request_fn on_probe_request;
    void *context;
};

/* NULL without memory. A worker that does not start is tried again. */
struct worker_link *worker_link_new(const struct worker_link_settings *settings);
/* The samples stay the caller's. */
void worker_link_free(struct worker_link *link);

/* Borrows a sample, until it is the oldest and one of the next two gives it back. */
void worker_link_add(struct worker_link *link, struct pending_sample *pending);
/* Returns false if there is no answer yet. Until it is taken, no later one is read. */
bool worker_link_take_oldest(struct worker_link *link, struct named_stack *ret);
/* Only while it has no answer. */
void worker_link_drop_oldest(struct worker_link *link);

/* Sends the samples that were added, as far as their mappings are known. */
void worker_link_send(struct worker_link *link);

/* Whether workers have kept dying, so that there will be none for a while. */
bool worker_link_is_paused(const struct worker_link *link);

/* 0 between two workers. */
pid_t worker_link_pid(const struct worker_link *link);
uint64_t worker_link_restarts(const struct worker_link *link);
/* The CPU time of the workers that it has replaced. */
uint64_t worker_link_ended_cpu_ns(const struct worker_link *link);
