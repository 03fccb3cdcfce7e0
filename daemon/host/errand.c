#include "daemon/host/errand.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "common/cleanup.h"

#define THREAD_STACK_BYTES ((size_t)256 << 10)

struct errand {
    errand_fn run;
    int answer_fd;
    max_align_t argument[];
};

/* Not in any object, since a thread may outlive them all. */
static atomic_uint under_way;

unsigned errands_under_way(void) {
    return under_way;
}

static void *run_errand(void *context) {
    struct errand *errand = context;

    errand->run(errand->argument, errand->answer_fd);
    close(errand->answer_fd);
    free(errand);
    under_way--;
    return NULL;
}

static int start_thread(struct errand *errand) {
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;

    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    int r = pthread_attr_setsigmask_np(&attributes, &all);
    if (r == 0)
        r = pthread_create(&thread, &attributes, run_errand, errand);
    pthread_attr_destroy(&attributes);
    return -r;
}

int errand_start(errand_fn run, const void *argument, size_t size, int answer_fd) {
    if (under_way >= ERRANDS_MAX)
        return -EBUSY;
    struct errand *errand = malloc(sizeof(*errand) + size);
    if (!errand)
        return -ENOMEM;

    errand->run = run;
    errand->answer_fd = fcntl(answer_fd, F_DUPFD_CLOEXEC, 0);
    memcpy(errand->argument, argument, size);
    under_way++;
    const int r = errand->answer_fd < 0 ? -errno : start_thread(errand);
    if (r < 0) {
        under_way--;
        closep(&errand->answer_fd);
        free(errand);
    }
    return r;
}
