/* A reply that is made piece by piece, as fast as its client reads. However long it is, it holds
 * one piece of memory and takes the loop for one piece of time. */
#pragma once

#include "daemon/api/request.h"

/* A producer stops once it has added this much. */
#define STREAM_PIECE_BYTES ((size_t)64 << 10)

enum stream_progress {
    STREAM_DONE,
    STREAM_MORE,
    STREAM_WAIT, /* nothing more until stream_wake() */
};

struct producer {
    /* Adds the next piece. Returns the progress, or -errno to cut the reply off. */
    int (*produce)(void *state, struct evbuffer *out);
    /* Called once, when the reply is complete or its client has gone. */
    void (*free)(void *state);
    const char *content_type;
    bool negotiate_gzip; /* compress it for a client that accepts that */
    bool gzip;           /* the content is a gzip file */
    bool patient;        /* its client may stop reading for as long as it likes */
};

struct stream;

/* Sends the header, and takes `state` even if it fails the request. `ret` may be NULL. The first
 * piece is asked for later, from the loop. */
int stream_start(struct request *request, const struct producer *producer, void *state,
                 struct stream **ret);

/* Says that the producer has more. */
void stream_wake(struct stream *stream);
/* For a producer that has added nothing, to return: it is asked again after this long. */
int stream_sleep(struct stream *stream, uint64_t ns);

/* For producers: adds text, or a document built since json_document_new(). Returns 0 or -ENOMEM. */
int stream_add_text(struct evbuffer *out, const char *text);
int stream_add_json(struct evbuffer *out, json_object *document);
/* Adds a document that has members, left open for one more: `{...,"KEY":[`. */
int stream_open_json_array(struct evbuffer *out, json_object *document, const char *key);
/* Adds a document as an element of an array that is open. */
int stream_add_element(struct evbuffer *out, json_object *document, bool first);
