#include "daemon/api/stream.h"

#include <errno.h>
#include <event2/bufferevent.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/clock.h"
#include "daemon/api/connection.h"

#define GZIP_WINDOW_BITS (15 + 16) /* the largest window, in a gzip wrapper */
#define GZIP_MEMORY_LEVEL 8

/* For a client to take one piece. */
static const struct timeval piece_time_max = {.tv_sec = 30};

struct stream {
    const struct producer *producer;
    void *state;
    struct connection *connection;
    struct evhttp_request *http;
    struct bufferevent *socket;
    struct event *timer; /* the next piece, or while one is being sent its time limit */
    bool sending;
    bool more;
    bool produced; /* all of it */
    struct evbuffer *piece;
    z_stream *gzip;
};

static void stream_free(struct stream *stream) {
    stream->producer->free(stream->state);
    if (stream->timer)
        event_free(stream->timer);
    if (stream->piece)
        evbuffer_free(stream->piece);
    if (stream->gzip)
        deflateEnd(stream->gzip);
    free(stream->gzip);
    free(stream);
}

DEFINE_CLEANUP(struct stream *, stream_free)

/* When a client fails, evhttp hands an unfinished request over to us; otherwise it frees it. */
static void on_close(void *context) {
    struct stream *stream = context;

    if (!evhttp_request_get_connection(stream->http))
        evhttp_request_free(stream->http);
    stream_free(stream);
}

/* Replaces the piece with its compressed form. */
static int compress_piece(struct stream *stream, bool last) {
    const size_t length = evbuffer_get_length(stream->piece);
    /* Even nothing would yield the header, and sending that would cancel a producer's sleep. */
    if (length == 0 && !last)
        return 0;

    CLEANUP(freep) uint8_t *plain = malloc(length + 1);
    if (!plain)
        return -ENOMEM;

    evbuffer_remove(stream->piece, plain, length);
    stream->gzip->next_in = plain;
    stream->gzip->avail_in = (uInt)length;
    do {
        uint8_t packed[16384];
        stream->gzip->next_out = packed;
        stream->gzip->avail_out = sizeof(packed);
        deflate(stream->gzip, last ? Z_FINISH : Z_NO_FLUSH);
        if (evbuffer_add(stream->piece, packed, sizeof(packed) - stream->gzip->avail_out) < 0)
            return -ENOMEM;
    } while (stream->gzip->avail_out == 0);
    return 0;
}

/* A timer, not a direct call, so that the loop does its other work between two pieces. */
void stream_wake(struct stream *stream) {
    stream->more = true;
    if (!stream->sending)
        evtimer_add(stream->timer, &(struct timeval){0});
}

int stream_sleep(struct stream *stream, uint64_t ns) {
    const struct timeval delay = ns_to_timeval(ns);
    return evtimer_add(stream->timer, &delay) < 0 ? -ENOMEM : STREAM_WAIT;
}

/* Clients such as socat close their sending side after the request, which evhttp would take for a
 * failure. Every write turns its reading on again. An endless reply needs that sign, though. */
static void ignore_end_of_input(const struct stream *stream) {
    if (!stream->producer->patient)
        bufferevent_disable(stream->socket, EV_READ);
}

static void on_sent(struct evhttp_connection *http, void *context) {
    struct stream *stream = context;

    stream->sending = false;
    evtimer_del(stream->timer);
    if (stream->more)
        stream_wake(stream);
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    struct stream *stream = context;

    stream->more = false;
    int progress = stream->sending    ? -ETIMEDOUT
                   : stream->produced ? STREAM_DONE
                                      : stream->producer->produce(stream->state, stream->piece);
    /* Ending a reply starts the connection's time limit, so the last piece has to go first. */
    if (progress == STREAM_DONE && stream->producer->patient && !stream->produced) {
        stream->produced = true;
        progress = STREAM_MORE;
    }
    if (progress < 0 || (stream->gzip && compress_piece(stream, progress == STREAM_DONE) < 0)) {
        connection_abort(stream->connection);
        return;
    }

    if (progress == STREAM_DONE) {
        connection_release(stream->connection);
        bufferevent_incref(stream->socket);
        evhttp_send_reply_chunk(stream->http, stream->piece);
        evhttp_send_reply_end(stream->http);
        if (evbuffer_get_length(bufferevent_get_output(stream->socket)) > 0)
            ignore_end_of_input(stream);
        bufferevent_decref(stream->socket);
        stream_free(stream);
        return;
    }
    if (evbuffer_get_length(stream->piece) > 0) {
        stream->sending = true;
        evtimer_del(stream->timer);
        if (!stream->producer->patient)
            evtimer_add(stream->timer, &piece_time_max);
        evhttp_send_reply_chunk_with_cb(stream->http, stream->piece, on_sent, stream);
        ignore_end_of_input(stream);
    }
    if (progress == STREAM_MORE)
        stream_wake(stream);
}

static bool accepts_gzip(struct evhttp_request *http) {
    const char *accepted =
        evhttp_find_header(evhttp_request_get_input_headers(http), "Accept-Encoding");
    const char *gzip = accepted ? strcasestr(accepted, "gzip") : NULL;
    if (!gzip)
        return false;

    const char *weight = gzip + strcspn(gzip, "=,");
    return *weight != '=' || strtod(weight + 1, NULL) > 0;
}

static int start_gzip(struct stream *stream) {
    CLEANUP(freep) z_stream *gzip = calloc(1, sizeof(*gzip));

    if (!gzip || deflateInit2(gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY) != Z_OK)
        return -ENOMEM;
    stream->gzip = MOVE(gzip);
    return 0;
}

int stream_start(struct request *request, const struct producer *producer, void *state,
                 struct stream **ret) {
    CLEANUP(stream_freep) struct stream *stream = malloc(sizeof(*stream));
    if (!stream) {
        producer->free(state);
        return request_fail_oom(request);
    }
    *stream = (struct stream){
        .producer = producer,
        .state = state,
        .connection = request->connection,
        .http = request->http,
        .socket = evhttp_connection_get_bufferevent(evhttp_request_get_connection(request->http)),
        .timer = evtimer_new(request->api->base, on_timer, stream),
        .piece = evbuffer_new(),
    };

    struct evkeyvalq *headers = evhttp_request_get_output_headers(request->http);
    const bool encode = producer->negotiate_gzip && accepts_gzip(request->http);
    if (!stream->timer || !stream->piece ||
        ((encode || producer->gzip) && start_gzip(stream) < 0) ||
        evhttp_add_header(headers, "Content-Type", producer->content_type) < 0 ||
        (encode && evhttp_add_header(headers, "Content-Encoding", "gzip") < 0))
        return request_fail_oom(request);

    /* Without this, evhttp would promise an HTTP/1.0 keep-alive client a body of no length. */
    struct evkeyvalq *asked = evhttp_request_get_input_headers(request->http);
    const char *persistence = evhttp_find_header(asked, "Connection");
    if (persistence && strcasecmp(persistence, "close") != 0)
        evhttp_remove_header(asked, "Connection");

    connection_hold(stream->connection, on_close, stream);
    evhttp_send_reply_start(request->http, HTTP_OK, "OK");
    /* After a request's body evhttp stops reading, and would not see a quiet stream's client go. */
    bufferevent_enable(stream->socket, EV_READ);
    bufferevent_set_max_single_write(stream->socket, 2 * STREAM_PIECE_BYTES);
    ignore_end_of_input(stream);
    stream_wake(stream);
    if (ret)
        *ret = stream;
    stream = NULL;
    return 0;
}

int stream_add_text(struct evbuffer *out, const char *text) {
    return text && evbuffer_add(out, text, strlen(text)) == 0 ? 0 : -ENOMEM;
}

int stream_add_json(struct evbuffer *out, json_object *document) {
    return stream_add_text(out, json_text(document));
}

int stream_open_json_array(struct evbuffer *out, json_object *document, const char *key) {
    const char *text = json_text(document);

    return text && evbuffer_add_printf(out, "%.*s,\"%s\":[", (int)strlen(text) - 1, text, key) >= 0
               ? 0
               : -ENOMEM;
}

int stream_add_element(struct evbuffer *out, json_object *document, bool first) {
    return !first && stream_add_text(out, ",") < 0 ? -ENOMEM : stream_add_json(out, document);
}
