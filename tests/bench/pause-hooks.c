/* Preloaded into the daemon or a peer, it takes its hooks out of the kernel and puts them back,
 * which is a hundred times quicker than a restart.
 *
 * At each byte on the socket that PAUSE_HOOKS_FD names, it detaches all BPF programs from their
 * tracepoints and disables all perf events, or undoes that. It answers with how many there were. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define FDS_MAX 1024

/* Keeps the daemon from attaching or detaching anything while its hooks are out. */
static pthread_mutex_t links_mutex = PTHREAD_MUTEX_INITIALIZER;

static int order_fd;
static struct hook {
    int fd;
    int program_fd; /* -1 for a perf event */
    char tracepoint[64];
} hooks[FDS_MAX];
static unsigned hook_count;

struct bpf_link *bpf_program__attach(const struct bpf_program *prog) {
    __typeof__(bpf_program__attach) *real = dlsym(RTLD_NEXT, __func__);

    pthread_mutex_lock(&links_mutex);
    struct bpf_link *link = real(prog);
    pthread_mutex_unlock(&links_mutex);
    return link;
}

int bpf_link__destroy(struct bpf_link *link) {
    __typeof__(bpf_link__destroy) *real = dlsym(RTLD_NEXT, __func__);

    pthread_mutex_lock(&links_mutex);
    const int r = real(link);
    pthread_mutex_unlock(&links_mutex);
    return r;
}

static bool is_of_kind(int fd, const char *kind) {
    char path[32];
    char target[64] = "";

    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return readlink(path, target, sizeof(target) - 1) > 0 && strstr(target, kind);
}

/* Leaves `program_fd` at -1 unless it is a link to a tracepoint. */
static void describe(struct hook *hook, int fd) {
    struct bpf_link_info link;
    uint32_t size = sizeof(link);

    memset(&link, 0, sizeof(link));
    *hook = (struct hook){.fd = fd, .program_fd = -1};
    if (!is_of_kind(fd, "link") || bpf_obj_get_info_by_fd(fd, &link, &size) < 0 ||
        link.type != BPF_LINK_TYPE_RAW_TRACEPOINT)
        return;
    link.raw_tracepoint.tp_name = (uintptr_t)hook->tracepoint;
    link.raw_tracepoint.tp_name_len = sizeof(hook->tracepoint);
    if (bpf_obj_get_info_by_fd(fd, &link, &size) == 0)
        hook->program_fd = bpf_prog_get_fd_by_id(link.prog_id);
}

static void take_out(void) {
    pthread_mutex_lock(&links_mutex);
    hook_count = 0;
    for (int fd = 0; fd < FDS_MAX; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            continue;
        struct hook *hook = &hooks[hook_count];
        describe(hook, fd);
        if (hook->program_fd >= 0)
            hook_count += dup3(hook->program_fd, fd, O_CLOEXEC) == fd; /* which closes the link */
        else if (is_of_kind(fd, "perf_event"))
            hook_count += ioctl(fd, PERF_EVENT_IOC_DISABLE, 0) == 0;
    }
}

static void put_back(void) {
    for (const struct hook *hook = hooks; hook < hooks + hook_count; hook++) {
        if (hook->program_fd < 0) {
            ioctl(hook->fd, PERF_EVENT_IOC_ENABLE, 0);
            continue;
        }
        /* A program with types knows its tracepoint, and refuses a name. */
        int link_fd = bpf_raw_tracepoint_open(NULL, hook->program_fd);
        if (link_fd < 0)
            link_fd = bpf_raw_tracepoint_open(hook->tracepoint, hook->program_fd);
        if (link_fd < 0 || dup3(link_fd, hook->fd, O_CLOEXEC) < 0)
            err(EXIT_FAILURE, "cannot attach a program again");
        close(link_fd);
        close(hook->program_fd);
    }
    pthread_mutex_unlock(&links_mutex);
}

static void *obey(void *unused) {
    char order;

    for (bool are_in = true; read(order_fd, &order, 1) == 1; are_in = !are_in) {
        (are_in ? take_out : put_back)();
        if (write(order_fd, &hook_count, sizeof(hook_count)) < 0)
            break;
    }
    return NULL;
}

__attribute__((constructor)) static void start(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;

    order_fd = (int)strtol(getenv("PAUSE_HOOKS_FD") ?: "-1", NULL, 10);
    unsetenv("LD_PRELOAD"); /* for the worker */
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    if (pthread_create(&thread, &attributes, obey, NULL) != 0)
        errx(EXIT_FAILURE, "cannot start a thread");
}
