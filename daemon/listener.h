/* The listening sockets: made here, or handed over by systemd. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

struct inherited_sockets {
    int local_fd; /* -1 for none */
    int network_fd;
};

struct inherited_sockets listener_inherit(void);

/* Each returns a non-blocking socket that listens, or -errno. */

/* Replaces a socket file that no daemon answers on. */
int listener_open_local(const char *path, struct error *error);
int listener_open_network(const char *address, struct error *error);

/* "IPV4:PORT", "[IPV6]:PORT", "localhost:PORT", or ":PORT" for every IPv4 address. */
int listener_check_address(const char *address, struct error *error);
