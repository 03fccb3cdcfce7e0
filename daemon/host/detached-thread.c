#include "daemon/host/detached-thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "common/cleanup.h"
#include "daemon/host/thread.h"

#define SPARE_SECONDS 10

struct thread_call {
    detached_thread_fn run;
    int answer_fd;
    max_align_t argument[];
};

/* Not in any object, since a thread may outlive them all. */
static atomic_uint under_way;

unsigned detached_thread_count(void) {
    return under_way;
}

/* One thread stays for a while after its call, since to start another costs more than most calls.
 */
static struct {
    pthread_mutex_t mutex;
    pthread_cond_t has_call;
    bool is_waiting;
    struct thread_call *call; /* handed to it, and not yet taken */
} spare = {.mutex = PTHREAD_MUTEX_INITIALIZER, .has_call = PTHREAD_COND_INITIALIZER};

/* NULL if none came, or another thread is the spare one. */
static struct thread_call *wait_for_call(void) {
    struct thread_call *call = NULL;
    struct timespec until;

    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += SPARE_SECONDS;
    pthread_mutex_lock(&spare.mutex);
    if (!spare.is_waiting) {
        spare.is_waiting = true;
        while (!spare.call &&
               pthread_cond_clockwait(&spare.has_call, &spare.mutex, CLOCK_MONOTONIC, &until) == 0)
            continue;
        spare.is_waiting = false;
        call = MOVE(spare.call);
    }
    pthread_mutex_unlock(&spare.mutex);
    return call;
}

static bool hand_to_spare(struct thread_call *call) {
    pthread_mutex_lock(&spare.mutex);
    const bool is_free = spare.is_waiting && !spare.call;
    if (is_free)
        spare.call = call;
    pthread_mutex_unlock(&spare.mutex);
    if (is_free)
        pthread_cond_signal(&spare.has_call);
    return is_free;
}

static void *run_calls(void *context) {
    for (struct thread_call *call = context; call; call = wait_for_call()) {
        call->run(call->argument, call->answer_fd);
        close(call->answer_fd);
        free(call);
        under_way--;
    }
    return NULL;
}

static int start_call(struct thread_call *call) {
    pthread_t thread;

    if (hand_to_spare(call))
        return 0;
    const int r = thread_start(&thread, run_calls, call);
    if (r == 0)
        pthread_detach(thread);
    return r;
}

int detached_thread_start(detached_thread_fn run, const void *argument, size_t size,
                          int answer_fd) {
    if (under_way >= DETACHED_THREADS_MAX)
        return -EBUSY;
    struct thread_call *call = malloc(sizeof(*call) + size);
    if (!call)
        return -ENOMEM;

    call->run = run;
    call->answer_fd = fcntl(answer_fd, F_DUPFD_CLOEXEC, 0);
    memcpy(call->argument, argument, size);
    under_way++;
    const int r = call->answer_fd < 0 ? -errno : start_call(call);
    if (r < 0) {
        under_way--;
        closep(&call->answer_fd);
        free(call);
    }
    return r;
}
