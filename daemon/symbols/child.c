#include "daemon/symbols/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/clock.h"

#define SOCKET_BUFFER_BYTES (512 << 10)
#define DEATHS_TO_SHUN 2
#define EXIT_WAIT_MS 500

/* Moves a descriptor above the numbers that the worker expects, so that none is overwritten. */
static int lift(int fd) {
    const int lifted = fcntl(fd, F_DUPFD_CLOEXEC, WORKER_FD_END);
    close(fd);
    return lifted;
}

static int make_channel(int type, int *ours, int *theirs) {
    int ends[2];

    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    *ours = ends[0];
    *theirs = lift(ends[1]);
    return *theirs < 0 || fcntl(*ours, F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
}

/* Sealed, or the worker could shrink it under our mapping. */
static int make_at_hand(int *fd) {
    const int made = memfd_create("at_hand", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    return made < 0 || (*fd = lift(made)) < 0 || ftruncate(*fd, sizeof(struct at_hand)) < 0 ||
                   fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0
               ? -errno
               : 0;
}

/* /proc/self/exe is this very version, even after an upgrade has replaced the file. */
static int spawn(pid_t *ret, int queries_fd, int files_fd, int at_hand_fd, int stash_fd) {
    char name[] = WORKER_NAME;
    char *const arguments[] = {name, NULL};
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);
    int r = ENOMEM;
    if (posix_spawn_file_actions_adddup2(&actions, queries_fd, WORKER_FD_QUERIES) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, files_fd, WORKER_FD_FILES) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, at_hand_fd, WORKER_FD_AT_HAND) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, stash_fd, WORKER_FD_STASH) == 0 &&
        posix_spawn_file_actions_addclosefrom_np(&actions, WORKER_FD_END) == 0)
        r = posix_spawn(ret, "/proc/self/exe", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return -r;
}

static pid_t *find_unreaped(struct child *child, pid_t pid) {
    for (size_t i = 0; i < CHILD_UNREAPED_MAX; i++)
        if (child->unreaped[i] == pid)
            return &child->unreaped[i];
    return NULL;
}

int child_start(struct child *child, int stash_fd) {
    CLEANUP(closep) int queries_fd = -1;
    CLEANUP(closep) int files_fd = -1;
    CLEANUP(closep) int their_queries_fd = -1;
    CLEANUP(closep) int their_files_fd = -1;
    CLEANUP(closep) int at_hand_fd = -1;
    CLEANUP(closep) int their_stash_fd = fcntl(stash_fd, F_DUPFD_CLOEXEC, WORKER_FD_END);
    if (their_stash_fd < 0)
        return -errno;

    child_reap(child);
    int r = find_unreaped(child, 0) ? 0 : -EAGAIN;
    if (r >= 0)
        r = make_channel(SOCK_STREAM, &queries_fd, &their_queries_fd);
    if (r >= 0)
        r = make_channel(SOCK_SEQPACKET, &files_fd, &their_files_fd);
    if (r >= 0)
        r = make_at_hand(&at_hand_fd);
    if (r < 0)
        return r;
    setsockopt(queries_fd, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER_BYTES}, sizeof(int));

    void *at_hand = mmap(NULL, sizeof(struct at_hand), PROT_READ, MAP_SHARED, at_hand_fd, 0);
    if (at_hand == MAP_FAILED)
        return -errno;
    pid_t pid = 0;
    r = spawn(&pid, their_queries_fd, their_files_fd, at_hand_fd, their_stash_fd);
    if (r < 0) {
        munmap(at_hand, sizeof(struct at_hand));
        return r;
    }
    child->pid = pid;
    child->queries_fd = MOVE_FD(queries_fd);
    child->files_fd = MOVE_FD(files_fd);
    child->at_hand = at_hand;
    return 0;
}

static size_t find_suspect(const struct child *child, uint64_t id) {
    size_t index = 0;

    while (index < CHILD_SUSPECTS_MAX && child->suspects[index].id != id)
        index++;
    return index;
}

bool child_kill(struct child *child) {
    if (child->pid == 0)
        return false;

    const uint64_t id = child->at_hand->id;
    kill(child->pid, SIGKILL);
    *find_unreaped(child, 0) = child->pid;
    child->pid = 0;
    close(child->queries_fd);
    close(child->files_fd);
    munmap((void *)child->at_hand, sizeof(struct at_hand));
    if (id == 0)
        return false;

    size_t index = find_suspect(child, id);
    if (index == CHILD_SUSPECTS_MAX) {
        index = child->suspect_count++ % CHILD_SUSPECTS_MAX;
        child->suspects[index] = (struct suspect){.id = id};
    }
    return ++child->suspects[index].deaths <= DEATHS_TO_SHUN;
}

uint64_t child_cpu_ns(const struct child *child) {
    clockid_t clock;
    return clock_getcpuclockid(child->pid, &clock) == 0 ? clock_now_ns(clock) : 0;
}

bool child_reap(struct child *child) {
    bool left = false;

    for (size_t i = 0; i < CHILD_UNREAPED_MAX; i++) {
        if (child->unreaped[i] != 0 && waitpid(child->unreaped[i], NULL, WNOHANG) != 0)
            child->unreaped[i] = 0;
        left |= child->unreaped[i] != 0;
    }
    return left;
}

void child_deinit(struct child *child) {
    child_kill(child);
    for (unsigned waited_ms = 0; child_reap(child) && waited_ms < EXIT_WAIT_MS; waited_ms++)
        usleep(1000);
}

bool child_shuns(const struct child *child, uint64_t id) {
    const size_t index = find_suspect(child, id);
    return index < CHILD_SUSPECTS_MAX && child->suspects[index].deaths >= DEATHS_TO_SHUN;
}
