/* Finds the threads of a process or cgroup that need events opened: those that the kernel lists,
 * and those that fork records then tell of.
 *
 * Listing again until nothing changes would not do. Where events are inherited, a new thread may
 * already have them, and only its parent and its time of birth say so. */
#pragma once

#include "daemon/capture/cgroup-target.h"
#include "daemon/capture/station.h"

struct family;

struct family_settings {
    pid_t pid;                          /* or 0, and then... */
    const struct cgroup_target *cgroup; /* ...the tasks of this, and all that they start */
    bool children;                      /* the processes that it starts belong to it */
    bool inherited;                     /* a thread born to one with events has them too */
    void (*on_birth)(void *context);
    void *context;
};

int family_new(struct family **ret, struct event_base *base, struct pool *pool,
               const struct cpu_set *online, const struct family_settings *settings,
               struct error *error);
void family_free(struct family *family);

/* How many threads were listed. family_next() gives those first. */
size_t family_listed(const struct family *family);

/* The next thread that needs events, or 0 for none at present. */
pid_t family_next(struct family *family);

/* How many threads family_next() has yet to give, as of now. */
size_t family_waiting(struct family *family);

/* Notes that a thread has its events from now on. */
void family_cover(struct family *family, pid_t tid);

/* Whether births may have gone unseen. */
bool family_overflowed(const struct family *family);
