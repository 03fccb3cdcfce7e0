/* A process of many threads that all do the same known work on request. It reads lines, and answers
 * each with "done":
 *
 *     start N    starts N more threads
 *     spin N     each thread runs N rounds of a loop
 *     touch N    each thread takes N minor faults, moving to another CPU after each
 *
 * The main thread does none of the work. It dies with its parent. */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define THREADS_MAX 4096
#define STACK_SIZE ((size_t)256 << 10)

/* The semaphores order every use of these. */
static void (*task)(size_t amount);
static size_t task_amount;

static sem_t orders[THREADS_MAX], finished;
static size_t thread_count;
static cpu_set_t allowed;

static void spin(size_t rounds) {
    for (volatile size_t i = 0; i < rounds; i++)
        continue;
}

static void move_to_next_cpu(void) {
    size_t cpu = (size_t)sched_getcpu();
    cpu_set_t only;

    do
        cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, &allowed));
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof(only), &only) < 0)
        err(EXIT_FAILURE, "cannot move to CPU %zu", cpu);
}

static void touch(size_t pages) {
    const size_t page_size = (size_t)getpagesize();
    char *memory = mmap(NULL, pages * page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map %zu pages", pages);
    (void)madvise(memory, pages * page_size, MADV_NOHUGEPAGE);
    for (size_t page = 0; page < pages; page++) {
        (void)*(volatile const char *)(memory + page * page_size);
        move_to_next_cpu();
    }
    munmap(memory, pages * page_size);
}

static void *work(void *order) {
    while (true) {
        sem_post(&finished);
        TEMP_FAILURE_RETRY(sem_wait(order));
        task(task_amount);
    }
    return NULL;
}

static void start_threads(size_t count) {
    pthread_attr_t attributes;
    pthread_t thread;

    if (count > THREADS_MAX - thread_count)
        errx(EXIT_FAILURE, "there is room for only %d threads", THREADS_MAX);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    for (; count > 0; count--) {
        sem_t *order = &orders[thread_count++];
        sem_init(order, 0, 0);
        if (pthread_create(&thread, &attributes, work, order) != 0)
            errx(EXIT_FAILURE, "cannot start thread %zu", thread_count);
        TEMP_FAILURE_RETRY(sem_wait(&finished));
    }
    pthread_attr_destroy(&attributes);
}

static void run_everywhere(void (*function)(size_t amount), size_t amount) {
    task = function;
    task_amount = amount;
    for (size_t i = 0; i < thread_count; i++)
        sem_post(&orders[i]);
    for (size_t i = 0; i < thread_count; i++)
        TEMP_FAILURE_RETRY(sem_wait(&finished));
}

int main(void) {
    char line[64];

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sem_init(&finished, 0, 0);
    if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
        err(EXIT_FAILURE, "cannot list the CPUs");
    while (fgets(line, sizeof(line), stdin)) {
        char *rest = line;
        const char *order = strsep(&rest, " ");
        const size_t amount = rest ? strtoul(rest, NULL, 10) : 0;

        if (strcmp(order, "start") == 0)
            start_threads(amount);
        else if (strcmp(order, "spin") == 0)
            run_everywhere(spin, amount);
        else if (strcmp(order, "touch") == 0)
            run_everywhere(touch, amount);
        else
            errx(EXIT_FAILURE, "there is no order '%s'", order);
        puts("done");
        fflush(stdout);
    }
    return EXIT_SUCCESS;
}
