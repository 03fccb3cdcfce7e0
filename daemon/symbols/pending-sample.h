/* A sample that waits in the symbolizer's queue, with all that it takes to name it later. */
#pragma once

#include "daemon/symbols/stack-buffer.h"
#include "daemon/symbols/symbolizer.h"

struct pending_sample {
    struct pending_sample *prev, *next;
    struct pending_sample *link_prev, *link_next; /* among those of its worker */
    size_t size_bytes;                            /* with its stack */
    symbolizer_fn function;                       /* NULL once cancelled */
    void *context;
    const void *note;
    size_t *waiting_bytes; /* the submitter's, or NULL */
    bool stack_dropped;    /* the stack buffer was full, so only the user pc was kept */
    struct process_ids ids;
    struct address_space *space; /* NULL without a user part */
    struct query *query;         /* up to its mappings; NULL for a mark */
    uint64_t storage[];
};

/* Both return NULL without memory. */
struct pending_sample *pending_sample_new(struct process_table *processes,
                                          struct stack_buffer *stacks,
                                          const struct thread_sample *sample,
                                          const struct symbolizer_callback *callback);
struct pending_sample *pending_sample_new_mark(const struct symbolizer_callback *callback);
void pending_sample_free(struct pending_sample *pending, struct stack_buffer *stacks);

/* How many mappings the worker is told of: none, unless they are known and so cannot change. */
size_t pending_sample_mapping_count(const struct pending_sample *pending);
