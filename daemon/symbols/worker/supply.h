/* How the worker comes by files: it asks the daemon. */
#pragma once

#include <sys/stat.h>

#include "daemon/symbols/protocol.h"

/* Sets the ticket, and moves `first_candidate` on. Returns a descriptor, -ETIMEDOUT or -ENOENT. */
int supply_ask(struct file_request *request);

/* When to ask again after that error. */
uint64_t supply_retry_ns(int error, uint64_t now_ns);

/* fstat(), by the one system call for it that takes no path. Returns 0 or -errno. */
int supply_stat(int fd, struct stat *ret);
