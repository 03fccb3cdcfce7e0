/* One HTTP/1.0 exchange with the daemon on its Unix socket. A reply's body ends with the
 * connection, so a document, a stream of lines and binary data are all read the same way.
 *
 * Besides -ENOMEM, the functions fail with -ENOTCONN if no daemon answers, -EACCES if the socket
 * is closed to this user, -EINVAL if the daemon finds a parameter bad, or -EREMOTEIO. */
#pragma once

#include <stdio.h>

#include "client/options.h"
#include "common/error.h"
#include "common/json.h"

/* Time for a daemon that is starved of CPU, though not for one that is stopped. */
#define REQUEST_TIMEOUT_SECONDS 10

struct request {
    const char *socket_path;
    char *target;             /* the route and its query */
    const char *body;         /* JSON to POST, borrowed; NULL to GET */
    unsigned timeout_seconds; /* the longest silence; 0 waits for ever */
};

/* Starts a request for `route` with the socket and the query parameters that `options` hold. */
int request_init(struct request *request, const struct options *options, const char *route,
                 struct error *error);
/* The same without the parameters. */
int request_init_bare(struct request *request, const struct options *options, const char *route,
                      struct error *error);
void request_deinit(struct request *request);

int request_add_parameter(struct request *request, const char *name, const char *value,
                          struct error *error);

/* Sends the request. *ret is at the start of a successful reply's body; closing it hangs up. */
int request_open(const struct request *request, FILE **ret, struct error *error);

/* As request_open(), for a caller that polls. Returns the socket. */
int request_open_socket(const struct request *request, struct error *error);

/* Sends the request and reads a reply that is one JSON object. */
int request_fetch_json(const struct request *request, json_object **ret, struct error *error);

/* Prints a reply on one line. */
int request_print_reply(json_object *reply, struct error *error);

/* A plain GET: asks `route` with the parameters that the flags give. The caller owns the reply. */
int request_get_json(const struct options *options, const char *route, json_object **ret,
                     struct error *error);

/* All of --json for a plain GET: asks `route`, and prints the reply on one line. */
int request_print_json(const struct options *options, const char *route, struct error *error);
