/* Runs system calls that a user can make hang, such as a look-up on a FUSE mount, off the loop.
 *
 * An errand is a thread that shares nothing with the daemon but a descriptor to answer on, so
 * nobody ever has to wait for it. */
#pragma once

#include <stddef.h>

#define ERRANDS_MAX 64

unsigned errands_under_way(void);

typedef void (*errand_fn)(const void *argument, int answer_fd);

/* Copies the argument and the descriptor. Returns 0, -EBUSY if too many are under way, or -errno.
 */
int errand_start(errand_fn run, const void *argument, size_t size, int answer_fd);
