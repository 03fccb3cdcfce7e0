/* The small text files of /proc, /sys and cgroupfs. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Reads as much of a file as fits, and ends it with a NUL. Returns its length or -errno. */
ssize_t file_read_at(int directory_fd, const char *path, char *buffer, size_t size);

/* The same for a file that is read at every tick, where opening it would be half of the cost. It
 * stays open in *fd, which starts as -1 and is the caller's to close. */
ssize_t file_read_again(int *fd, const char *path, char *buffer, size_t size);

/* The number after `key` in "key value" lines. Returns 0, or -ENODATA if no line has it. */
int text_find_value(const char *text, const char *key, uint64_t *ret);
