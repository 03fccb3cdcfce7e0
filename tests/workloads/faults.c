/* Preloaded into one process, it makes each allocation and system call fail in turn: the first time
 * that it is reached by a new chain of callers.
 *
 * FAULTS_FILE names a file that the test and the process both map, as a struct control. The chains
 * are remembered there, so a process that is started again, at the same addresses, gets further. */
#undef _FILE_OFFSET_BITS /* it would rename the functions that are replaced here */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define CHAIN_DEPTH 6
#define CHAINS_MAX 65536

enum kind { ALLOCATIONS = 1, SYSTEM_CALLS = 2 };

static struct control {
    uint32_t kinds;    /* set by the test: what may fail */
    uint32_t failures; /* so far */
    uint64_t chains[CHAINS_MAX];
} * control;

static pid_t victim;
__attribute__((tls_model("initial-exec"))) static _Thread_local bool inside, just_failed;

static void *last_chain[CHAIN_DEPTH];

static void on_crash(int signal_number) {
    static const char heading[] = "crashed after this call failed:\n";

    if (write(STDERR_FILENO, heading, sizeof(heading) - 1) > 0)
        backtrace_symbols_fd(last_chain, CHAIN_DEPTH, STDERR_FILENO);
}

__attribute__((constructor)) static void start(void) {
    const char *path = getenv("FAULTS_FILE");
    const int fd = path ? open(path, O_RDWR) : -1;
    void *frame;

    if (fd < 0 || ftruncate(fd, sizeof(*control)) < 0)
        return;
    backtrace(&frame, 1); /* its first call loads a library */
    void *mapped = mmap(NULL, sizeof(*control), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    unsetenv("FAULTS_FILE");
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_crash, .sa_flags = (int)SA_RESETHAND},
              NULL);
    victim = getpid();
    control = mapped != MAP_FAILED ? mapped : NULL;
}

/* json-c 0.16 does not check the copy that it makes of a key, and has no hook for allocation. */
static bool is_json_key(void *const *frames) {
    bool in_strdup = false;
    Dl_info place;

    for (size_t i = 0; i < CHAIN_DEPTH; i++) {
        const char *name = dladdr(frames[i], &place) && place.dli_sname ? place.dli_sname : "";
        if (in_strdup && strcmp(name, "json_tokener_parse_ex") == 0)
            return true;
        in_strdup = strstr(name, "strdup");
    }
    return false;
}

static bool must_fail(enum kind kind, int error) {
    void *frames[CHAIN_DEPTH] = {0};
    uint64_t chain = 1;

    /* One failure at a time: the next call, which may be a retry, succeeds. */
    if (just_failed) {
        just_failed = false;
        return false;
    }
    if (!control || !(control->kinds & kind) || inside || getpid() != victim)
        return false;
    inside = true;
    backtrace(frames, CHAIN_DEPTH);
    inside = false;
    for (size_t i = 0; i < CHAIN_DEPTH; i++)
        chain = (chain ^ (uintptr_t)frames[i]) * UINT64_C(0x100000001b3);

    size_t index = chain % CHAINS_MAX;
    while (control->chains[index] != 0 && control->chains[index] != chain)
        index = (index + 1) % CHAINS_MAX;
    if (control->chains[index] == chain || control->failures >= CHAINS_MAX / 2)
        return false;
    control->chains[index] = chain;
    if (is_json_key(frames))
        return false;
    control->failures++;
    memcpy(last_chain, frames, sizeof(frames));
    just_failed = true;
    errno = error;
    return true;
}

#define REAL(name)                          \
    ({                                      \
        static __typeof__(name) *real;      \
        if (!real)                          \
            real = dlsym(RTLD_NEXT, #name); \
        real;                               \
    })

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
#define FAILING(kind, error, type, failure, name, parameters, arguments) \
    type name parameters {                                               \
        return must_fail(kind, error) ? failure : REAL(name) arguments;  \
    }
#define ALLOCATION(...) FAILING(ALLOCATIONS, ENOMEM, void *, NULL, __VA_ARGS__)
#define CALL(error, type, ...) FAILING(SYSTEM_CALLS, error, type, -1, __VA_ARGS__)

ALLOCATION(malloc, (size_t size), (size))
ALLOCATION(calloc, (size_t count, size_t size), (count, size))
ALLOCATION(realloc, (void *old, size_t size), (old, size))

CALL(EIO, ssize_t, read, (int fd, void *buffer, size_t size), (fd, buffer, size))
CALL(EIO, ssize_t, readv, (int fd, const struct iovec *parts, int count), (fd, parts, count))
CALL(ENOBUFS, ssize_t, writev, (int fd, const struct iovec *parts, int count), (fd, parts, count))
CALL(ENOBUFS, ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags),
     (fd, message, flags))
CALL(ENOMEM, ssize_t, recvmsg, (int fd, struct msghdr *message, int flags), (fd, message, flags))
CALL(EMFILE, int, socket, (int domain, int type, int protocol), (domain, type, protocol))
CALL(EMFILE, int, accept4, (int fd, __SOCKADDR_ARG address, socklen_t *size, int flags),
     (fd, address, size, flags))
CALL(ENOMEM, int, getsockopt, (int fd, int level, int name, void *value, socklen_t *size),
     (fd, level, name, value, size))
CALL(ENOMEM, int, fstat64, (int fd, struct stat64 *status), (fd, status))
CALL(ENOMEM, int, stat64, (const char *path, struct stat64 *status), (path, status))
FAILING(SYSTEM_CALLS, EMFILE, DIR *, NULL, opendir, (const char *path), (path))
FAILING(SYSTEM_CALLS, ENOMEM, void *, MAP_FAILED, mmap64,
        (void *address, size_t size, int access, int flags, int fd, off64_t offset),
        (address, size, access, flags, fd, offset))

/* Only adding a descriptor can fail in a kernel that is short of memory. */
int epoll_ctl(int epoll, int operation, int fd, struct epoll_event *event) {
    return operation == EPOLL_CTL_ADD && must_fail(SYSTEM_CALLS, ENOMEM)
               ? -1
               : REAL(epoll_ctl)(epoll, operation, fd, event);
}

/* The daemon creates no files, so there is no mode to pass on. */
int open64(const char *path, int flags, ...) {
    return must_fail(SYSTEM_CALLS, EMFILE) ? -1 : REAL(open64)(path, flags, 0);
}

int openat64(int directory, const char *path, int flags, ...) {
    return must_fail(SYSTEM_CALLS, EMFILE) ? -1 : REAL(openat64)(directory, path, flags, 0);
}

/* perf_event_open, bpf and pidfd_open come through here. */
long syscall(long number, ...) {
    long a[6];
    va_list arguments;

    va_start(arguments, number);
    for (size_t i = 0; i < 6; i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);
    return must_fail(SYSTEM_CALLS, ENOMEM)
               ? -1
               : REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
