/* The table of client sockets. Those with recent traffic are active and are read in full; the idle
 * ones are only checked for a new send. */
#pragma once

#include "daemon/bpf/socket-probe.h"
#include "daemon/collect/peers/endpoints.h"

#define QUICK_READ_PAUSE_NS (60 * NS_PER_MS)

struct connection {
    struct socket_id id;
    struct socket_owner owner;
    struct endpoint *endpoint;
    struct exchange exchange;
    uint32_t blocked_tid; /* at this reading or the one before, or 0 */
    bool unread;          /* it was found by a scan, and its exchange has yet to be set up */
    bool is_quick;
    uint64_t stalled_until_ns;
    uint64_t active_ns; /* when it last had traffic or an open request */
    size_t index;       /* in `checks` and `by_index` */
    UT_hash_handle hh;
};

struct connections {
    struct socket_probe *probe; /* borrowed */
    struct endpoints endpoints;
    void (*on_wait)(const struct connection *connection, struct exchange_result result,
                    void *context);
    void *context;

    /* Unix connections may have had traffic that the hook did not see, and no scan knows of. */
    bool unix_incomplete;
    uint64_t dropped; /* connections for which there was no room */

    struct connection *by_id;
    /* The active ones come first. The checks are apart, so that a pass reads little memory. */
    struct connection **by_index;
    struct socket_check *checks;
    size_t count, active_count;
    size_t index_capacity, check_capacity;
    size_t next_to_expire;
};

void connections_deinit(struct connections *connections);

/* Takes a SOCKET_OPENED, SOCKET_FOUND or SOCKET_CHANGED. */
void connections_take_event(struct connections *connections, const struct socket_event *event);

/* Makes active the idle ones that have sent something. */
void connections_check_idle(struct connections *connections);
/* Leaves out quick ones that were read within QUICK_READ_PAUSE_NS. Returns whether all are quick.
 */
bool connections_read_active(struct connections *connections, uint64_t now_ns);

/* The hook for Unix sockets has just been attached or detached. */
void connections_resume_unix(struct connections *connections, uint64_t now_ns);
