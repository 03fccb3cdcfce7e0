/* What the two programs agree on besides the routes. */
#pragma once

#define DEFAULT_SOCKET_PATH "/run/perfwatch/perfwatchd.sock"
#define SOCKET_GROUP "perfwatch"

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
enum {
    EXIT_USAGE = 2,
    EXIT_NO_DAEMON = 3,
};
