#include "daemon/capture/pool.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "common/cleanup.h"

struct pool {
    size_t descriptors_max;
    size_t ring_bytes_max;
    atomic_size_t descriptors; /* only the loop adds to these */
    atomic_size_t ring_bytes;

    bool started; /* a daemon that never captures has no thread */
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct lease *returned; /* these two are under the mutex */
    bool ending;
};

static void destroy_lease(struct pool *pool, struct lease *lease) {
    const struct lease taken = *lease;

    lease->destroy(lease);
    pool->descriptors -= taken.descriptors;
    pool->ring_bytes -= taken.ring_bytes;
}

static struct lease *wait_for_lease(struct pool *pool) {
    pthread_mutex_lock(&pool->mutex);
    while (!pool->returned && !pool->ending)
        pthread_cond_wait(&pool->changed, &pool->mutex);
    struct lease *lease = pool->returned;
    if (lease)
        pool->returned = lease->next;
    pthread_mutex_unlock(&pool->mutex);
    return lease;
}

static void *run_closer(void *context) {
    for (struct lease *lease; (lease = wait_for_lease(context));)
        destroy_lease(context, lease);
    return NULL;
}

static bool start_closer(struct pool *pool) {
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pool->started = pthread_create(&pool->thread, NULL, run_closer, pool) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pool->started;
}

int pool_new(struct pool **ret, size_t descriptors_max, size_t ring_bytes_max) {
    struct pool *pool = malloc(sizeof(*pool));
    if (!pool)
        return -ENOMEM;
    *pool = (struct pool){
        .descriptors_max = descriptors_max,
        .ring_bytes_max = ring_bytes_max,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    *ret = pool;
    return 0;
}

void pool_free(struct pool *pool) {
    if (pool && pool->started) {
        pthread_mutex_lock(&pool->mutex);
        pool->ending = true;
        pthread_cond_signal(&pool->changed);
        pthread_mutex_unlock(&pool->mutex);
        pthread_join(pool->thread, NULL);
    }
    free(pool);
}

int pool_take(struct pool *pool, struct lease *lease, size_t descriptors, size_t ring_bytes,
              struct error *error) {
    if (descriptors > pool->descriptors_max - pool->descriptors)
        return error_set(error, -EDQUOT,
                         "captures may hold %zu descriptors in all, one for each event, thread and "
                         "CPU; ask for fewer events, sample per thread, take the cgroup instead "
                         "of the process, or end another capture",
                         pool->descriptors_max);
    if (ring_bytes > pool_ring_bytes_left(pool))
        return error_set(error, -EDQUOT,
                         "captures may hold %zu MiB of ring buffers in all; ask for a smaller ring "
                         "size, or end another capture",
                         pool->ring_bytes_max >> 20);
    pool->descriptors += descriptors;
    pool->ring_bytes += ring_bytes;
    lease->descriptors += descriptors;
    lease->ring_bytes += ring_bytes;
    return 0;
}

void pool_return(struct pool *pool, struct lease *lease) {
    if (!pool->started && !start_closer(pool)) {
        destroy_lease(pool, lease);
        return;
    }
    pthread_mutex_lock(&pool->mutex);
    lease->next = pool->returned;
    pool->returned = lease;
    pthread_cond_signal(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
}

size_t pool_ring_bytes_left(const struct pool *pool) {
    return pool->ring_bytes_max - pool->ring_bytes;
}
