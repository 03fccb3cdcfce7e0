/* GET /v1/events */
#include <errno.h>

#include "common/parse.h"
#include "daemon/api/parameters.h"
#include "daemon/api/routes.h"
#include "daemon/api/stream.h"
#include "daemon/perf/catalog.h"

/* The catalog cannot be walked in pieces, so each reply is held whole until it has been read. */
#define LISTINGS_MAX 8

static unsigned listing_count;

struct listing {
    struct evbuffer *text;
    size_t entries;
    int failure;
};

static void listing_free(void *state) {
    struct listing *listing = state;

    if (listing->text)
        evbuffer_free(listing->text);
    free(listing);
    listing_count--;
}

static bool add_entry(const struct catalog_entry *entry, void *context) {
    CLEANUP(json_object_putp) json_object *row = json_document_new();
    struct listing *listing = context;

    json_set_string(row, "name", entry->name);
    json_set_string(row, "alias", entry->alias);
    json_set_string(row, "kind", entry->kind);
    json_set_string(row, "description", entry->description);
    listing->failure = stream_add_element(listing->text, row, listing->entries++ == 0);
    return listing->failure == 0;
}

static int fill(struct listing *listing, const char *match) {
    listing->text = evbuffer_new();
    if (!listing->text || stream_add_text(listing->text, "{\"events\":[") < 0)
        return -ENOMEM;

    const int r = catalog_each(match && *skip_spaces(match) ? match : NULL, add_entry, listing);
    if (r < 0 || listing->failure < 0)
        return r < 0 ? r : listing->failure;
    return stream_add_text(listing->text, "]}\n");
}

static int produce(void *state, struct evbuffer *out) {
    const struct listing *listing = state;

    if (evbuffer_remove_buffer(listing->text, out, STREAM_PIECE_BYTES) < 0)
        return -ENOMEM;
    return evbuffer_get_length(listing->text) > 0 ? STREAM_MORE : STREAM_DONE;
}

static int serve(struct request *request) {
    static const struct producer producer = {
        .produce = produce, .free = listing_free, .content_type = "application/json"};

    if (listing_count >= LISTINGS_MAX)
        return request_fail(request, API_TOO_MANY,
                            "%d lists of events are still being read; try again", LISTINGS_MAX);
    struct listing *listing = calloc(1, sizeof(*listing));
    if (!listing)
        return request_fail_oom(request);
    listing_count++;

    const int r = fill(listing, parameter_get(request, "match"));
    if (r >= 0)
        return stream_start(request, &producer, listing, NULL);
    listing_free(listing);
    return r == -ENOMEM ? request_fail_oom(request)
                        : request_fail(request, API_CANNOT_CAPTURE, "cannot list the events: %s",
                                       strerror(-r));
}

const struct route route_events = {
    .path = "/v1/events",
    .method = EVHTTP_REQ_GET,
    .parameters = (const char *const[]){"match", NULL},
    .serve = serve,
};
