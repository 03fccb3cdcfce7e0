/* One sample on its way through the worker: what is asked, and how the answer becomes a stack. */
#pragma once

#include "daemon/symbols/glossary.h"
#include "daemon/symbols/stash.h"
#include "daemon/symbols/symbolizer.h"

struct ticket {
    struct ticket *prev, *next;
    size_t size_bytes;      /* with its stack */
    symbolizer_fn function; /* NULL once cancelled */
    void *context;
    const void *note;
    bool counts_as_dropped;
    struct witnesses witnesses;
    struct space *space; /* NULL without a user part */
    struct query *query; /* up to its mappings; NULL for a mark */
    uint64_t storage[];
};

/* Room for the stack that is being handed out. */
struct stack_buffer {
    struct stack stack;
    struct stack_frame frames[STACK_FRAMES_MAX];
};

/* Both return NULL without memory. With the stash full, the user stack is left behind, and the
 * ticket counts as dropped. */
struct ticket *ticket_new(struct process_table *processes, struct stash *stash,
                          const struct sample *sample, const struct symbolizer_callback *callback);
struct ticket *ticket_new_mark(const struct symbolizer_callback *callback);
void ticket_free(struct ticket *ticket, struct stash *stash);

/* Writes at most QUERY_SIZE_MAX bytes to an aligned buffer, and returns how many. `sent_versions`
 * has the space in each of the worker's slots. */
size_t ticket_write_query(const struct ticket *ticket, uint64_t sent_versions[static SPACE_SLOTS],
                          void *buffer);

/* The stack points into the glossary and the ticket. Returns 0 or -EBADMSG. */
int ticket_read_answer(const struct ticket *ticket, const struct glossary *glossary,
                       const struct answer *answer, const char *frames, struct stack_buffer *ret);

/* The stack as far as it is known without the worker. */
void ticket_give_up(const struct ticket *ticket, struct stack_buffer *ret);
