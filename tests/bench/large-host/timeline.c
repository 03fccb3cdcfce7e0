#include "tests/bench/large-host/timeline.h"

#include <err.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "daemon/host/detached-thread.h"
#include "daemon/host/job-thread.h"
#include "daemon/symbols/symbolizer.h"
#include "daemon/symbols/worker-process.h"
#include "tests/bench/large-host/host.h"
#include "tests/bench/large-host/replace.h"

#define IDLE_STEP_NS (250 * NS_PER_US)
#define REAL_STEP_NS (100 * NS_PER_US)

REPLACE(job_thread_submit);
REPLACE(worker_process_start);
/* Not by REPLACE(), since the C library declares that poll() only writes to its array. */
int fake_poll(struct pollfd *fds, nfds_t count, int timeout_ms) __asm__("__wrap_poll");
int real_poll(struct pollfd *fds, nfds_t count, int timeout_ms) __asm__("__real_poll");

static struct shared {
    _Atomic uint64_t now_ns; /* CLOCK_MONOTONIC, as of the last pause */
    uint64_t wall_offset_ns;
    atomic_size_t idle_workers;
} * shared;

static _Thread_local uint64_t resumed_cpu_ns; /* 0 but on the loop's thread while time runs */
static uint64_t turn_start_ns;
static uint64_t timer_due_ns;
static struct timeline_costs costs;

static struct worker {
    const struct worker_process *process;
    uint64_t cpu_ns;
    uint64_t done_ns;
} workers[WORKERS_MAX];
static size_t worker_count;

static uint64_t real_ns(clockid_t clock) {
    struct timespec now = {0};

    syscall(SYS_clock_gettime, clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static void map_clock(void) {
    CLEANUP(closep) int fd = open("clock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    if (ftruncate(fd, sizeof(*shared)) < 0 ||
        (shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) ==
            MAP_FAILED)
        err(EXIT_FAILURE, "cannot share the clock");
}

/* A run starts with an hour, so that its steps of history are whole. */
void timeline_start(void) {
    map_clock();
    shared->now_ns = real_ns(CLOCK_MONOTONIC);
    shared->wall_offset_ns = roundup(real_ns(CLOCK_REALTIME), NS_PER_HOUR) - shared->now_ns;
}

void timeline_join_as_worker(void) {
    map_clock();
}

uint64_t timeline_now_ns(void) {
    return shared->now_ns +
           (resumed_cpu_ns > 0 ? real_ns(CLOCK_THREAD_CPUTIME_ID) - resumed_cpu_ns : 0);
}

void timeline_pause(void) {
    const uint64_t now_ns = timeline_now_ns();

    costs.loop_ns += now_ns - shared->now_ns;
    shared->now_ns = now_ns;
    resumed_cpu_ns = 0;
}

void timeline_resume(void) {
    resumed_cpu_ns = real_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void occupy(struct worker *worker, uint64_t ns) {
    if (ns > 0)
        worker->done_ns = MAX(worker->done_ns, timeline_now_ns()) + ns;
}

void timeline_stall_worker(uint64_t ns) {
    occupy(workers, ns);
}

struct timeline_costs timeline_take_costs(void) {
    static uint64_t last_threads_ns;
    const uint64_t loop_ns = real_ns(CLOCK_THREAD_CPUTIME_ID);
    const uint64_t threads_ns = MAX(real_ns(CLOCK_PROCESS_CPUTIME_ID) - loop_ns, last_threads_ns);
    struct timeline_costs taken = costs;

    taken.threads_ns = threads_ns - last_threads_ns;
    last_threads_ns = threads_ns;
    costs = (struct timeline_costs){0};
    return taken;
}

/* These four take the place of the C library's for libevent too. */

int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    const bool is_wall = clock_id == CLOCK_REALTIME || clock_id == CLOCK_REALTIME_COARSE;

    if (!shared || (!is_wall && clock_id != CLOCK_MONOTONIC && clock_id != CLOCK_BOOTTIME))
        return (int)syscall(SYS_clock_gettime, clock_id, tp);
    const uint64_t ns = timeline_now_ns() + (is_wall ? shared->wall_offset_ns : 0);
    *tp = (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
    return 0;
}

int timerfd_settime(int ufd, int flags, const struct itimerspec *utmr, struct itimerspec *otmr) {
    const uint64_t ns =
        (uint64_t)utmr->it_value.tv_sec * NS_PER_SECOND + (uint64_t)utmr->it_value.tv_nsec;

    timer_due_ns = ns > 0 ? timeline_now_ns() + ns : UINT64_MAX;
    return 0;
}

int epoll_ctl(int epfd, int op, int fd, struct epoll_event *event) {
    return host_has_ring(fd) ? 0 : (int)syscall(SYS_epoll_ctl, epfd, op, fd, event);
}

static bool others_are_working(void) {
    int unread = 0;

    for (size_t i = 0; i < worker_count && unread == 0; i++)
        ioctl(workers[i].process->queries_fd, SIOCOUTQ, &unread);
    return detached_thread_count() > 0 || unread > 0 || shared->idle_workers < worker_count;
}

/* Time stands still until the others have done what they can, unless the loop has work of its own,
 * for which they may be waiting. */
static int take_real_events(int epfd, struct epoll_event *events, int capacity, bool can_wait) {
    int count = 0;

    for (bool working = true; working && count <= 0;) {
        working = can_wait && others_are_working();
        if (working)
            ppoll(&(struct pollfd){.fd = epfd, .events = POLLIN}, 1,
                  &(struct timespec){.tv_nsec = REAL_STEP_NS}, NULL);
        count = epoll_pwait(epfd, events, capacity, 0, NULL);
    }

    for (struct worker *worker = workers; worker < workers + worker_count; worker++) {
        const uint64_t cpu_ns = MAX(worker_process_cpu_ns(worker->process), worker->cpu_ns);
        occupy(worker, cpu_ns - worker->cpu_ns);
        costs.worker_ns += cpu_ns - worker->cpu_ns;
        worker->cpu_ns = cpu_ns;
    }
    return MAX(count, 0);
}

/* 0 for a descriptor that is no worker's. */
static uint64_t answers_due_ns(int fd) {
    for (size_t i = 0; i < worker_count; i++)
        if (workers[i].process->queries_fd == fd)
            return workers[i].done_ns;
    return 0;
}

/* Returns how many are left, and lowers *due_ns to when the first of the others is due. */
static int hold_back_workers(struct epoll_event *events, int count, uint64_t *due_ns) {
    int kept = 0;

    for (int i = 0; i < count; i++) {
        const uint64_t done_ns = answers_due_ns(events[i].data.fd);
        if (shared->now_ns >= done_ns)
            events[kept++] = events[i];
        else
            *due_ns = MIN(*due_ns, done_ns);
    }
    return kept;
}

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout) {
    epoll_pwait(epfd, events, maxevents, 0, NULL); /* for its cost */
    timeline_pause();
    if (turn_start_ns > 0)
        costs.longest_turn_ns = MAX(costs.longest_turn_ns, shared->now_ns - turn_start_ns);

    int count = take_real_events(epfd, events, maxevents, timeout != 0);
    uint64_t due_ns = timer_due_ns;
    const int ready = hold_back_workers(events, count, &due_ns);
    for (;; shared->now_ns = MIN(shared->now_ns + IDLE_STEP_NS, due_ns)) {
        count = ready + host_run(events + ready, maxevents - ready);
        if (count > 0 || timeout == 0 || shared->now_ns >= due_ns)
            break;
    }
    turn_start_ns = shared->now_ns;
    timeline_resume();
    return count;
}

/* In a worker. */
int fake_poll(struct pollfd *fds, nfds_t count, int timeout_ms) {
    if (fds->fd != WORKER_FD_QUERIES)
        return real_poll(fds, count, timeout_ms);

    shared->idle_workers++;
    const int r = real_poll(fds, count, timeout_ms);
    shared->idle_workers--;
    return r;
}

int fake_worker_process_start(struct worker_process *process, int stack_buffer_fd) {
    for (size_t i = 0; i < worker_count; i++)
        if (workers[i].process == process)
            errx(EXIT_FAILURE, "a worker has ended");
    workers[worker_count++].process = process;
    return real_worker_process_start(process, stack_buffer_fd);
}

static void (*job_run)(struct job *job);
static sem_t job_ran;

static void run_job(struct job *job) {
    job->run = job_run;
    job->run(job);
    sem_post(&job_ran);
}

void fake_job_thread_submit(struct job_thread *thread, struct job *job) {
    sem_init(&job_ran, 0, 0);
    job_run = job->run;
    job->run = run_job;
    real_job_thread_submit(thread, job);
    while (sem_wait(&job_ran) < 0)
        continue;
}
