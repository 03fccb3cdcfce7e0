#include "client/live/batch.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

#include "common/clock.h"

int batch_new(struct batch **ret, const char *socket_path, struct error *error) {
    CLEANUP(freep) struct batch *batch = calloc(1, sizeof(*batch));
    CLEANUP(freep) char *path = strdup(socket_path);

    if (!batch || !path)
        return error_set_oom(error);
    batch->fd = eventfd(0, EFD_CLOEXEC);
    if (batch->fd < 0)
        return error_set(error, -EIO, "cannot prepare a request: %s", strerror(errno));
    batch->socket_path = MOVE(path);
    batch->owners = 1;
    *ret = MOVE(batch);
    return 0;
}

void batch_release(struct batch *batch) {
    if (atomic_fetch_sub(&batch->owners, 1) > 1)
        return;
    for (size_t i = 0; i < batch->count; i++) {
        request_deinit(&batch->questions[i].request);
        json_object_put(batch->questions[i].reply);
    }
    close(batch->fd);
    free(batch->socket_path);
    free(batch);
}

static void *ask_all(void *context) {
    struct batch *batch = context;

    for (size_t i = 0; i < batch->count; i++) {
        struct question *question = &batch->questions[i];
        const uint64_t started_ns = clock_now_ns(CLOCK_MONOTONIC);

        if (i > 0 && question[-1].result == -ENOTCONN) {
            question->result = -ENOTCONN;
            question->error = question[-1].error;
            continue;
        }
        question->request.socket_path = batch->socket_path;
        question->result =
            request_fetch_json(&question->request, &question->reply, &question->error);
        question->took_ns = clock_now_ns(CLOCK_MONOTONIC) - started_ns;
    }
    batch->done = true;
    eventfd_write(batch->fd, 1);
    batch_release(batch);
    return NULL;
}

int batch_start(struct batch *batch, struct error *error) {
    sigset_t all, before;
    pthread_t thread;

    /* The thread inherits the mask. ncurses' signal handlers must run on the one that draws. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    batch->owners++;
    const int cause = pthread_create(&thread, NULL, ask_all, batch);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause != 0) {
        batch->owners--;
        return error_set(error, -EIO, "cannot start a thread: %s", strerror(cause));
    }
    pthread_detach(thread);
    return 0;
}
