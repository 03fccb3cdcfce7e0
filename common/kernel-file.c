#include "common/kernel-file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"

#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK)

static ssize_t end_text(char *buffer, ssize_t length) {
    if (length < 0)
        return -errno;
    buffer[length] = '\0';
    return length;
}

ssize_t file_read_at(int directory_fd, const char *path, char *buffer, size_t size) {
    CLEANUP(closep) int fd = openat(directory_fd, path, OPEN_FLAGS);

    return end_text(buffer, fd < 0 ? -1 : read(fd, buffer, size - 1));
}

ssize_t file_read_again(int *fd, const char *path, char *buffer, size_t size) {
    if (*fd < 0)
        *fd = openat(AT_FDCWD, path, OPEN_FLAGS);
    return end_text(buffer, *fd < 0 ? -1 : pread(*fd, buffer, size - 1, 0));
}

int text_find_value(const char *text, const char *key, uint64_t *ret) {
    for (const char *line = text; *line; line += *line == '\n') {
        const char *value = text_after_prefix(line, key);
        if (value && (*value == ' ' || *value == '\t')) {
            *ret = strtoull(value, NULL, 10);
            return 0;
        }
        line = strchrnul(line, '\n');
    }
    return -ENODATA;
}
