/* Decides what to ask the daemon and when, and puts the replies into the state.
 *
 * One batch is under way at a time. Sparklines are fetched only for rows on the screen, once a
 * span. A view that is slow to answer is refreshed less often, and a paused one not at all. */
#pragma once

#include "client/live/batch.h"
#include "client/live/state.h"

enum topic {
    TOPIC_LIST,
    TOPIC_DETAILS,
    TOPIC_TRENDS,
};

/* Starts zeroed. */
struct feed {
    struct batch *batch; /* under way, or NULL */
    enum topic topic;    /* these five describe it */
    unsigned asked;
    size_t limit;
    char *paths[BATCH_QUESTIONS_MAX];
    uint64_t started_ns;
    uint64_t took_ns; /* the last refresh */
    uint64_t due_ns;  /* of the next refresh, on CLOCK_MONOTONIC; UINT64_MAX for never */
};

void feed_deinit(struct feed *feed);

/* Takes in a batch that is done, if there is one. Returns 0 or -ENOMEM. */
int feed_collect(struct feed *feed, struct state *state);

/* Starts a batch if one is called for. The state must be settled. */
int feed_ask(struct feed *feed, struct state *state, struct error *error);

/* For poll(). */
int feed_fd(const struct feed *feed);
int feed_timeout_ms(const struct feed *feed);
