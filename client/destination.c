#include "client/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"

struct destination destination_of(const char *path) {
    if (!path || strcmp(path, "-") == 0)
        return (struct destination){.fd = STDOUT_FILENO};
    return (struct destination){.path = path, .fd = -1};
}

void destination_deinit(struct destination *destination) {
    if (destination->path)
        closep(&destination->fd);
}

static int explain_failure(const struct destination *destination, struct error *error) {
    return error_set(error, -EIO, "cannot write %s: %s; name another file with --output",
                     destination->path, strerror(errno));
}

int destination_open(struct destination *destination, struct error *error) {
    signal(SIGXFSZ, SIG_IGN); /* so that passing ulimit -f is a write error like any other */
    if (!destination->path)
        return 0;
    destination->fd = open(destination->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
    return destination->fd < 0 ? explain_failure(destination, error) : 0;
}

int destination_empty(const struct destination *destination, struct error *error) {
    struct stat status;

    if (!destination->path)
        return 0;
    if (fstat(destination->fd, &status) < 0 ||
        (S_ISREG(status.st_mode) && status.st_size > 0 && ftruncate(destination->fd, 0) < 0))
        return explain_failure(destination, error);
    return 0;
}

int destination_write(const struct destination *destination, const void *bytes, size_t size,
                      struct error *error) {
    if (!destination->path)
        return output_write(bytes, size, error);
    return output_write_to(destination->fd, destination->path, bytes, size, error);
}

int destination_write_page(const struct destination *destination, struct page *page,
                           struct error *error) {
    const int r = page_flush(page, error);
    return r < 0 ? r : destination_write(destination, page->text, page->size, error);
}

int destination_close(struct destination *destination, struct error *error) {
    if (destination->path && close(MOVE_FD(destination->fd)) < 0)
        return explain_failure(destination, error);
    return 0;
}
