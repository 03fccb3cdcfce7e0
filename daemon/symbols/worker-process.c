#include "daemon/symbols/worker-process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "daemon/symbols/sealed-memfd.h"

#define SOCKET_BUFFER_BYTES (512 << 10)
#define EXIT_WAIT_MS 500

/* Moves a descriptor above the numbers that the worker expects, so that none is overwritten. */
static int move_above_worker_fds(int fd) {
    const int lifted = fcntl(fd, F_DUPFD_CLOEXEC, WORKER_FD_END);
    close(fd);
    return lifted;
}

static int make_channel(int type, int *ours, int *theirs) {
    int ends[2];

    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    *ours = ends[0];
    *theirs = move_above_worker_fds(ends[1]);
    return *theirs < 0 || fcntl(*ours, F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
}

static int make_current_input(int *fd) {
    const int made = sealed_memfd_create("current-input", sizeof(struct current_input));
    if (made < 0)
        return made;
    *fd = move_above_worker_fds(made);
    return *fd < 0 ? -errno : 0;
}

/* /proc/self/exe is this very version, even after an upgrade has replaced the file. */
static int spawn(pid_t *ret, int queries_fd, int files_fd, int current_input_fd,
                 int stack_buffer_fd) {
    char name[] = WORKER_NAME;
    char *const arguments[] = {name, NULL};
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);
    int r = ENOMEM;
    if (posix_spawn_file_actions_adddup2(&actions, queries_fd, WORKER_FD_QUERIES) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, files_fd, WORKER_FD_FILES) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, current_input_fd, WORKER_FD_CURRENT_INPUT) ==
            0 &&
        posix_spawn_file_actions_adddup2(&actions, stack_buffer_fd, WORKER_FD_STACK_BUFFER) == 0 &&
        posix_spawn_file_actions_addclosefrom_np(&actions, WORKER_FD_END) == 0)
        r = posix_spawn(ret, "/proc/self/exe", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return -r;
}

static pid_t *find_unreaped(struct worker_process *worker, pid_t pid) {
    for (size_t i = 0; i < WORKER_UNREAPED_MAX; i++)
        if (worker->unreaped[i] == pid)
            return &worker->unreaped[i];
    return NULL;
}

int worker_process_start(struct worker_process *worker, int stack_buffer_fd) {
    CLEANUP(closep) int queries_fd = -1;
    CLEANUP(closep) int files_fd = -1;
    CLEANUP(closep) int their_queries_fd = -1;
    CLEANUP(closep) int their_files_fd = -1;
    CLEANUP(closep) int current_input_fd = -1;
    CLEANUP(closep)
    int their_stack_buffer_fd = fcntl(stack_buffer_fd, F_DUPFD_CLOEXEC, WORKER_FD_END);
    if (their_stack_buffer_fd < 0)
        return -errno;

    worker_process_reap(worker);
    int r = find_unreaped(worker, 0) ? 0 : -EAGAIN;
    if (r >= 0)
        r = make_channel(SOCK_STREAM, &queries_fd, &their_queries_fd);
    if (r >= 0)
        r = make_channel(SOCK_SEQPACKET, &files_fd, &their_files_fd);
    if (r >= 0)
        r = make_current_input(&current_input_fd);
    if (r < 0)
        return r;
    setsockopt(queries_fd, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER_BYTES}, sizeof(int));

    void *current_input =
        mmap(NULL, sizeof(struct current_input), PROT_READ, MAP_SHARED, current_input_fd, 0);
    if (current_input == MAP_FAILED)
        return -errno;
    pid_t pid = 0;
    r = spawn(&pid, their_queries_fd, their_files_fd, current_input_fd, their_stack_buffer_fd);
    if (r < 0) {
        munmap(current_input, sizeof(struct current_input));
        return r;
    }
    worker->pid = pid;
    worker->queries_fd = MOVE_FD(queries_fd);
    worker->files_fd = MOVE_FD(files_fd);
    worker->current_input = current_input;
    return 0;
}

uint64_t worker_process_kill(struct worker_process *worker) {
    if (worker->pid == 0)
        return 0;

    const uint64_t id = worker->current_input->id;
    kill(worker->pid, SIGKILL);
    *find_unreaped(worker, 0) = worker->pid;
    worker->pid = 0;
    close(worker->queries_fd);
    close(worker->files_fd);
    munmap((void *)worker->current_input, sizeof(struct current_input));
    return id;
}

uint64_t worker_process_cpu_ns(const struct worker_process *worker) {
    clockid_t clock;
    return clock_getcpuclockid(worker->pid, &clock) == 0 ? clock_now_ns(clock) : 0;
}

bool worker_process_reap(struct worker_process *worker) {
    bool left = false;

    for (size_t i = 0; i < WORKER_UNREAPED_MAX; i++) {
        if (worker->unreaped[i] != 0 && waitpid(worker->unreaped[i], NULL, WNOHANG) != 0)
            worker->unreaped[i] = 0;
        left |= worker->unreaped[i] != 0;
    }
    return left;
}

void worker_process_deinit(struct worker_process *worker) {
    worker_process_kill(worker);
    for (unsigned waited_ms = 0; worker_process_reap(worker) && waited_ms < EXIT_WAIT_MS;
         waited_ms++)
        usleep(1000);
}
