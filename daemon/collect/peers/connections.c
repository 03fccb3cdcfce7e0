#include "daemon/collect/peers/connections.h"

#include <sys/param.h>

#include "common/array.h"
#include "common/cleanup.h"
#include "common/clock.h"

#define ACTIVE_LINGER_NS (2 * NS_PER_SECOND)

/* A connection is quick if it has an answer this often, and has had no stall for a while. Its wait
 * is sampled anyway, and is too short for a finding. */
#define QUICK_ANSWER_NS (5 * NS_PER_MS)
#define STALL_NS (25 * NS_PER_MS)
#define STALL_MEMORY_NS (10 * NS_PER_SECOND)

/* A check does not see every end of a connection, so each pass has so many read in full. */
#define FULL_READS_PER_PASS 16

void connections_deinit(struct connections *connections) {
    HASH_RELEASE_ALL(connections->by_id, free);
    free(connections->by_index);
    free(connections->checks);
    endpoints_deinit(&connections->endpoints);
}

static struct connection *find(const struct connections *connections, const struct socket_id *id) {
    struct connection *connection;

    HASH_FIND(hh, connections->by_id, id, sizeof(*id), connection);
    return connection;
}

static void place(struct connections *connections, struct connection *connection, size_t index) {
    connection->index = index;
    connections->by_index[index] = connection;
    connections->checks[index] =
        (struct socket_check){.id = connection->id, .sent = connection->exchange.last.sent};
}

static void swap_to(struct connections *connections, struct connection *connection, size_t index) {
    place(connections, connections->by_index[index], connection->index);
    place(connections, connection, index);
}

static void set_active(struct connections *connections, struct connection *connection,
                       bool active) {
    if (active && connection->index >= connections->active_count)
        swap_to(connections, connection, connections->active_count++);
    else if (!active && connection->index < connections->active_count)
        swap_to(connections, connection, --connections->active_count);
}

static void remove_connection(struct connections *connections, struct connection *connection) {
    set_active(connections, connection, false);
    swap_to(connections, connection, --connections->count);
    HASH_DEL(connections->by_id, connection);
    endpoints_release(&connections->endpoints, connection->endpoint);
    socket_probe_forget(connections->probe, &connection->id);
    free(connection);
}

static struct connection *add(struct connections *connections, const struct socket_event *event) {
    const size_t needed = connections->count + 1;

    if (needed > CLIENT_SOCKETS_MAX ||
        /* NOLINTNEXTLINE(bugprone-sizeof-expression): it is an array of pointers */
        ARRAY_RESERVE(connections->by_index, connections->index_capacity, needed) < 0 ||
        ARRAY_RESERVE(connections->checks, connections->check_capacity, needed) < 0)
        return NULL;
    struct connection *connection = malloc(sizeof(*connection));
    if (!connection)
        return NULL;
    *connection = (struct connection){
        .id = event->reading.id,
        .owner = event->reading.owner,
        .endpoint = endpoints_acquire(&connections->endpoints, &event->endpoint),
        .exchange.last = event->reading.state,
    };
    if (connection->endpoint)
        HASH_ADD(hh, connections->by_id, id, sizeof(connection->id), connection);
    if (!HASH_ADDED(connection->hh)) {
        if (connection->endpoint)
            endpoints_release(&connections->endpoints, connection->endpoint);
        free(connection);
        return NULL;
    }
    place(connections, connection, connections->count++);
    return connection;
}

static void update(struct connections *connections, struct connection *connection,
                   const struct socket_state *state) {
    struct server_habits *habits = &connection->endpoint->habits;

    if (connection->unread)
        exchange_init_found(&connection->exchange, state, habits);
    connection->unread = false;
    connection->blocked_tid = state->blocked_tid ?: connection->exchange.last.blocked_tid;
    const uint64_t elapsed_ns = state->time_ns - connection->exchange.last.time_ns;
    const struct exchange_result result = exchange_update(&connection->exchange, state, habits);

    if (result.latency_ns >= STALL_NS)
        connection->stalled_until_ns = state->time_ns + STALL_MEMORY_NS;
    connection->is_quick = result.requests > 1 && elapsed_ns / result.requests <= QUICK_ANSWER_NS &&
                           state->time_ns > connection->stalled_until_ns;

    if ((result.wait_ns > 0 || result.requests > 0) && connection->owner.cgroup_id != 0 &&
        !connection->owner.frozen)
        connections->on_wait(connection, result, connections->context);
    if (result.active)
        connection->active_ns = state->time_ns;
    if (state->closed)
        remove_connection(connections, connection);
    else
        set_active(connections, connection,
                   state->time_ns < connection->active_ns + ACTIVE_LINGER_NS);
}

void connections_take_event(struct connections *connections, const struct socket_event *event) {
    const struct socket_reading *reading = &event->reading;
    struct connection *connection = find(connections, &reading->id);
    const bool is_unix = reading->id.kind == ENDPOINT_UNIX;

    if (event->kind == SOCKET_CHANGED) {
        if (connection)
            update(connections, connection, &reading->state);
        return;
    }
    if (connection && event->kind == SOCKET_FOUND) {
        connection->owner = reading->owner; /* it may have been inherited or passed on */
        return;
    }
    if (connection && !is_unix) /* an earlier one, whose end was lost */
        remove_connection(connections, MOVE(connection));
    if (!connection) {
        connection = add(connections, event);
        if (!connection) {
            connections->dropped++;
            socket_probe_forget(connections->probe, &reading->id);
            return;
        }
        connection->unread = event->kind == SOCKET_FOUND && !is_unix;
        if (is_unix && connections->unix_incomplete)
            exchange_resume(&connection->exchange,
                            reading->state.time_ns ?: clock_now_ns(CLOCK_MONOTONIC));
    }
    connection->active_ns = reading->state.time_ns;
    set_active(connections, connection, true);
}

/* Making one active moves only those before it, which the pass has left behind. */
void connections_check_idle(struct connections *connections) {
    for (size_t first = connections->active_count; first < connections->count;
         first += SOCKET_BATCH) {
        const size_t count = MIN(SOCKET_BATCH, connections->count - first);
        if (socket_probe_find_changed(connections->probe, connections->checks + first, count) < 0)
            return;
        for (size_t i = first; i < first + count; i++)
            if (connections->checks[i].changed)
                set_active(connections, connections->by_index[i], true);
    }
    for (size_t i = 0; i < MIN(FULL_READS_PER_PASS, connections->count); i++)
        set_active(connections,
                   connections->by_index[connections->next_to_expire++ % connections->count], true);
}

/* By the time that a TCP socket is read it may be another's, but then the end of the first is in
 * the ring. So the ring is drained before a reading is believed. */
static void read_batch(struct connections *connections, struct socket_reading *readings,
                       size_t count) {
    if (socket_probe_read(connections->probe, readings, count) < 0)
        return;
    socket_probe_drain(connections->probe);

    for (size_t i = 0; i < count; i++) {
        const struct socket_reading *reading = &readings[i];
        struct connection *connection = find(connections, &reading->id);
        if (!connection || connection->exchange.last.time_ns > reading->state.time_ns)
            continue;
        connection->owner = reading->owner;
        if (reading->id.kind == ENDPOINT_TCP && reading->state.closed)
            remove_connection(connections, connection);
        else
            update(connections, connection, &reading->state);
    }
}

/* From the end, since one that leaves the active ones is replaced by the last of them. */
bool connections_read_active(struct connections *connections, uint64_t now_ns) {
    struct socket_reading readings[SOCKET_BATCH];

    for (size_t end = connections->active_count; end > 0;) {
        size_t count = 0;
        while (count < SOCKET_BATCH && end > 0) {
            const struct connection *connection = connections->by_index[--end];
            if (!connection->is_quick ||
                now_ns >= connection->exchange.last.time_ns + QUICK_READ_PAUSE_NS)
                readings[count++] =
                    (struct socket_reading){.id = connection->id, .owner = connection->owner};
        }
        if (count > 0)
            read_batch(connections, readings, count);
        end = MIN(end, connections->active_count);
    }

    size_t quick = 0;
    while (quick < connections->active_count && connections->by_index[quick]->is_quick)
        quick++;
    return quick > 0 && quick == connections->active_count;
}

void connections_resume_unix(struct connections *connections, uint64_t now_ns) {
    connections->unix_incomplete = true;
    for (size_t i = 0; i < connections->count; i++)
        if (connections->checks[i].id.kind == ENDPOINT_UNIX)
            exchange_resume(&connections->by_index[i]->exchange, now_ns);
}
