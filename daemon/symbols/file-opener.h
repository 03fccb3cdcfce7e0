/* Finds and opens files for the worker, with the daemon's privileges and off the loop.
 *
 * Every path here is a user's to choose. So a file is first looked at without being opened, and is
 * handed over only if it is a regular one and is what it should be. */
#pragma once

#include "daemon/symbols/process-table.h"

/* Sends a `struct file_reply` on `fd`, sooner or later. `region` is the request's mapping, for the
 * kinds that have one. `sampled_ns` is CLOCK_MONOTONIC, and `workers` how many may ask. */
void file_opener_serve(int fd, const struct file_request *request, const struct process_ids *ids,
                       const struct region *region, uint64_t sampled_ns, size_t workers);

void file_opener_refuse(int fd, const struct file_request *request);
