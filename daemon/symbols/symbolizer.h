/* Turns samples into named stacks, through worker processes that hold no privilege.
 *
 * A sample goes one way. symbolizer.c keeps the queue and calls each stage once:
 *
 *   perf-sample     a perf record becomes a thread sample; other sources make one themselves
 *   pending-sample  it is copied: its stack to the stack buffer, its address space by reference
 *   worker-link     it is sent to a worker, which unwinds and names it (worker/stack-walk.h)
 *   named-stack     the answer becomes a `struct stack` for the callback
 *
 * Every sample gets exactly one callback, in the order of submission. If the worker cannot serve
 * it, the stack is cut short and holds what the daemon knows by itself. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "daemon/symbols/process-table.h"
#include "daemon/symbols/thread-sample.h"

struct symbolizer;

#define WORKERS_MAX 8

struct symbolizer_status {
    pid_t worker_pids[WORKERS_MAX]; /* 0 for one that is being replaced */
    size_t worker_count;
    uint64_t restarts;
    uint64_t ended_cpu_ns;   /* of the workers that were replaced */
    uint64_t dropped_stacks; /* cut short because the worker was down or behind */
};

/* `note` is the submitter's, aligned for any integer. Both it and the stack last for the call,
 * which may come from within a later submission, and must not itself call the symbolizer. */
typedef void (*symbolizer_fn)(void *context, const void *note, const struct stack *stack);

struct symbolizer_callback {
    symbolizer_fn function;
    void *context;
    const void *note; /* copied */
    size_t note_size;
    bool can_wait;         /* for the next mark: the worker is far cheaper in large batches */
    size_t *waiting_bytes; /* optional: includes all that the sample holds, while it waits */
};

struct symbolizer_limits {
    size_t stacks_bytes; /* for copies that wait for the worker: see stack_buffer_init() */
    size_t spaces_bytes; /* for the mappings of all processes */
    size_t frames; /* named ones that are remembered: a power of two, see FRAME_TABLE_ENTRIES_MAX */
    size_t workers; /* 1 to WORKERS_MAX */
};

#define SYMBOLIZER_LIMITS_MIN                                              \
    ((struct symbolizer_limits){STACK_BUFFER_BYTES_MIN, SPACES_MEMORY_MIN, \
                                FRAME_TABLE_ENTRIES_MIN, 1})

int symbolizer_new(struct symbolizer **ret, struct event_base *base,
                   struct symbolizer_limits limits, struct error *error);
/* Calls nobody back. Every process table must have been cleared. */
void symbolizer_free(struct symbolizer *symbolizer);

struct address_space_registry *symbolizer_registry(struct symbolizer *symbolizer);
struct symbolizer_status symbolizer_status(const struct symbolizer *symbolizer);
/* What waits for the worker, as a share of what can before stacks are dropped. */
double symbolizer_backlog(const struct symbolizer *symbolizer);

/* Who takes the worker's probe requests, or with NULL nobody. A request is not to be trusted. */
typedef void (*probe_request_fn)(void *context, const struct probe_request *request);
void symbolizer_set_probe(struct symbolizer *symbolizer, probe_request_fn function, void *context);

/* Adds the side-band records that a process table needs. The clock must be CLOCK_MONOTONIC. */
void symbolizer_want_sideband(struct perf_event_attr *attr);
/* Adds what a whole stack takes. A sample without it is named by its call chain, or by its ip. */
void symbolizer_want_stacks(struct perf_event_attr *attr);

/* `processes` must have seen the side-band records up to the sample's time: that is what keeps a
 * sample from being read against the files and memory of a later program with its PID.
 * Returns 0, or -ENOMEM and never calls back. */
int symbolizer_submit_thread(struct symbolizer *symbolizer, struct process_table *processes,
                             const struct thread_sample *sample,
                             const struct symbolizer_callback *callback);
/* The same for a perf sample, which needs PERF_SAMPLE_TID and _TIME. */
int symbolizer_submit(struct symbolizer *symbolizer, struct process_table *processes,
                      const struct sample *sample, const struct symbolizer_callback *callback);

/* Calls back, with a NULL stack, after all that was submitted before: at once, if nothing waits.
 * Returns 0 or -ENOMEM. */
int symbolizer_mark(struct symbolizer *symbolizer, const struct symbolizer_callback *callback);

/* Nothing submitted so far with this context is called back. */
void symbolizer_cancel(struct symbolizer *symbolizer, const void *context);
