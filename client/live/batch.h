/* A few requests, sent in turn by a thread of their own, so that keys work while the daemon is slow
 * or stopped. The thread touches nothing but its batch. */
#pragma once

#include <stdatomic.h>

#include "client/request.h"

#define BATCH_QUESTIONS_MAX 32

struct question {
    struct request request;
    /* These are set once the batch is done. Questions after one that found no daemon fail too. */
    int result;
    json_object *reply;
    struct error error;
    uint64_t took_ns;
};

struct batch {
    struct question questions[BATCH_QUESTIONS_MAX];
    size_t count;
    char *socket_path; /* a copy for the requests: the thread may outlast the options */
    int fd;            /* readable once it is done */
    atomic_bool done;
    atomic_uint owners;
};

int batch_new(struct batch **ret, const char *socket_path, struct error *error);

/* Never waits: a batch that is under way is freed by its thread. */
void batch_release(struct batch *batch);
DEFINE_CLEANUP(struct batch *, batch_release)

/* From here until `done` is set, the questions are the thread's. */
int batch_start(struct batch *batch, struct error *error);
