/* Scope-bound ownership: a variable marked CLEANUP() is released on every way out of its block. */
#pragma once

#include <dirent.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines `function##p`, the form of a destructor that CLEANUP() takes. */
#define DEFINE_CLEANUP(type, function)                                   \
    static inline void function##p(__typeof__(type) *pointer_to_owner) { \
        if (*pointer_to_owner)                                           \
            function(*pointer_to_owner);                                 \
    }

/* Hands ownership on: yields the value and leaves the variable empty. */
#define MOVE(pointer)                           \
    ({                                          \
        __typeof__(pointer) moved_ = (pointer); \
        (pointer) = NULL;                       \
        moved_;                                 \
    })
#define MOVE_FD(fd)           \
    ({                        \
        int moved_fd_ = (fd); \
        (fd) = -1;            \
        moved_fd_;            \
    })

static inline void freep(void *pointer) {
    free(*(void **)pointer);
}

static inline void closep(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(FILE *, endmntent)
DEFINE_CLEANUP(DIR *, closedir)
