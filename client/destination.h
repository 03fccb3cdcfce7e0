/* Where a verb's results go: stdout, or the file that --output names. Opening and emptying the file
 * are two steps, so that it keeps its contents until there is something to put in their place. */
#pragma once

#include <stddef.h>

#include "client/output.h"
#include "common/error.h"

struct destination {
    const char *path; /* borrowed; NULL for stdout */
    int fd;
};

/* A `path` of NULL or "-" is stdout. Nothing is opened yet. */
struct destination destination_of(const char *path);
void destination_deinit(struct destination *destination);

/* These return 0 or -EIO; a write also -EPIPE. */
int destination_open(struct destination *destination, struct error *error);
int destination_empty(const struct destination *destination, struct error *error);
int destination_write(const struct destination *destination, const void *bytes, size_t size,
                      struct error *error);
int destination_write_page(const struct destination *destination, struct page *page,
                           struct error *error);
/* Some file systems report a failed write only now. */
int destination_close(struct destination *destination, struct error *error);
