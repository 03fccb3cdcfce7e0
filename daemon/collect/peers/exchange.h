/* Follows the requests and answers on one connection, from readings of its socket.
 *
 * A request is data sent to a peer that then has the turn, and its wait ends with the first data
 * that comes back. With at most one request between two readings, the wait follows from the
 * socket's timestamps. With more, the earlier reading stands as a sample for the time up to the
 * last request. docs/peers.md says which sends are not requests. No system calls. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/bpf/sockets-shared.h"

/* What became of the sends to one server, on all connections. Older ones count for less. */
struct server_habits {
    uint32_t answered;
    uint32_t unanswered;
};

enum exchange_phase {
    EXCHANGE_IDLE,
    EXCHANGE_WAITING,
    EXCHANGE_STREAMING, /* it has sent, and expects no answer */
    EXCHANGE_PUSHED,    /* the peer sends of its own accord, and the client replies at most */
};

struct exchange {
    struct socket_state last;
    enum exchange_phase phase;
    int credit;   /* answers in a row; below 0 while it makes up for a send that got none */
    bool resumed; /* traffic may have gone unseen before the next reading */

    /* The open request. */
    uint64_t sent_ns;
    uint64_t unconfirmed_ns; /* wait that is held back until there is a sign that it is one */
    bool watched;
    bool confirmed;
    bool is_slow; /* and has been counted as that */
};

struct exchange_result {
    uint64_t wait_ns;
    uint64_t latency_ns; /* the mean of the answers, or the age of the open request if more */
    uint32_t requests;   /* those that were answered */
    /* The part that is slow answers. It can include wait that an earlier result had. */
    uint64_t slow_wait_ns;
    uint32_t slow_requests;
    bool active; /* it is worth reading again soon */
};

/* For a connection that is first seen in mid-life, with counts that go back to its start. */
void exchange_init_found(struct exchange *exchange, const struct socket_state *state,
                         struct server_habits *habits);

/* Nothing was seen of it up to `now_ns`. */
void exchange_resume(struct exchange *exchange, uint64_t now_ns);

struct exchange_result exchange_update(struct exchange *exchange, const struct socket_state *state,
                                       struct server_habits *habits);
