#include "daemon/symbols/file-opener.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "common/array.h"
#include "common/cleanup.h"
#include "common/clock.h"
#include "common/kernel-file.h"
#include "daemon/host/detached-thread.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/* File times and start times are only as fine as the kernel's tick. */
#define COARSE_CLOCK_NS (20 * NS_PER_MS)

/* A look-up on a dead mount never ends, and those must not use up all threads. Each worker may
 * ask for the same file at once. */
#define DEVICE_BUCKET_BITS 6
#define JOBS_PER_DEVICE_AND_WORKER 4

static atomic_uint jobs_by_device[1 << DEVICE_BUCKET_BITS];

struct job {
    struct file_request request;
    struct process_ids ids;
    uint64_t sampled_ns;
    struct mapping mapping;
    uint64_t device;
    uint64_t inode;
    char path[PATH_MAX];
};

/* A regular file that has been found but not opened. */
struct found {
    int fd;
    struct stat status;
};

struct identity {
    uid_t uid;
    uint32_t inner_pid;  /* in its own PID namespace */
    uint64_t started_ns; /* CLOCK_BOOTTIME */
};

static void found_deinit(struct found *found) {
    closep(&found->fd);
}

static struct found examine(int path_fd) {
    struct found found = {.fd = path_fd};

    if (path_fd >= 0 && (fstat(path_fd, &found.status) < 0 || !S_ISREG(found.status.st_mode)))
        found_deinit(&found);
    return found;
}

/* O_NONBLOCK refuses to wait for the holder of a lease. */
static int open_found(const struct found *found) {
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", found->fd);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

/* Looks under the root of a process, or for pid 0 under ours. No link leads out of it. */
static struct found find_under(uint32_t pid, const char *path, unsigned flags) {
    const struct open_how how = {
        .flags = O_PATH | O_CLOEXEC | flags,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    char root[32] = "/";

    if (pid != 0)
        snprintf(root, sizeof(root), "/proc/%u/root", pid);
    CLEANUP(closep) int root_fd = open(root, O_PATH | O_CLOEXEC | O_DIRECTORY);
    if (root_fd < 0)
        return examine(-1);

    int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
    if (fd < 0 && errno == ENOSYS) /* before Linux 5.6 */
        fd = openat(root_fd, path + strspn(path, "/"), O_PATH | O_CLOEXEC | O_NOFOLLOW);
    return examine(fd);
}

static uint64_t timespec_ns(struct timespec time) {
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static uint64_t convert_time(uint64_t ns, clockid_t from, clockid_t to) {
    const uint64_t from_now_ns = clock_now_ns(from);
    return ns + clock_now_ns(to) - from_now_ns;
}

static bool is_mapped_file(const struct job *job, const struct found *found) {
    struct statfs file_system;

    if (found->fd < 0 || found->status.st_ino != job->inode)
        return false;
    /* These two give stat() another device than they give a mapping. */
    return found->status.st_dev == job->device ||
           (fstatfs(found->fd, &file_system) == 0 && (file_system.f_type == OVERLAYFS_SUPER_MAGIC ||
                                                      file_system.f_type == BTRFS_SUPER_MAGIC));
}

/* These links hold even if the file is deleted. The first needs CAP_CHECKPOINT_RESTORE. */
static int open_through_process(const struct job *job, uint32_t pid) {
    char links[2][96];

    snprintf(links[0], sizeof(links[0]), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid,
             job->mapping.start, job->mapping.end);
    snprintf(links[1], sizeof(links[1]), "/proc/%u/exe", pid);
    for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
        CLEANUP(found_deinit) struct found found = examine(open(links[i], O_PATH | O_CLOEXEC));
        if (is_mapped_file(job, &found))
            return open_found(&found);
    }
    return -1;
}

/* With its process gone, the file may have been written over, or its inode given to another. */
static int open_by_path(const struct job *job, uint32_t pid) {
    CLEANUP(found_deinit) struct found found = find_under(pid, job->path, 0);
    const uint64_t mapped_ns =
        convert_time(job->mapping.mapped_ns, CLOCK_MONOTONIC, CLOCK_REALTIME);

    return is_mapped_file(job, &found) && timespec_ns(found.status.st_ctim) <= mapped_ns
               ? open_found(&found)
               : -1;
}

static int open_mapped(const struct job *job) {
    const struct process_ids *ids = &job->ids;
    const uint32_t roots[] = {ids->pid, 0, ids->parent, ids->grandparent};

    int fd = open_through_process(job, ids->pid);
    if (fd < 0 && ids->tid != ids->pid)
        fd = open_through_process(job, ids->tid);
    for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(roots); i++)
        fd = open_by_path(job, roots[i]);
    return fd;
}

static int read_identity(uint32_t pid, struct identity *ret) {
    char path[32];
    char text[8192];

    snprintf(path, sizeof(path), "/proc/%u/status", pid);
    if (file_read_at(AT_FDCWD, path, text, sizeof(text)) < 0)
        return -ESRCH;
    char *field = strstr(text, "\nUid:\t");
    if (!field || !(field = strchr(field + strlen("\nUid:\t"), '\t')))
        return -EBADMSG;
    ret->uid = (uid_t)strtoul(field, NULL, 10); /* the effective one */
    ret->inner_pid = pid;
    if ((field = strstr(text, "\nNStgid:\t"))) {
        *strchrnul(++field, '\n') = '\0';
        ret->inner_pid = (uint32_t)strtoul(strrchr(field, '\t'), NULL, 10);
    }

    snprintf(path, sizeof(path), "/proc/%u/stat", pid);
    if (file_read_at(AT_FDCWD, path, text, sizeof(text)) < 0)
        return -ESRCH;
    field = strrchr(text, ')');
    for (int number = 2; field && number < 22; number++)
        field = strchr(field + 1, ' ');
    if (!field)
        return -EBADMSG;
    ret->started_ns = strtoull(field, NULL, 10) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    return 0;
}

/* Fails if the PID has been reused since the sample. */
static bool identify_sampled(const struct job *job, struct identity *ret) {
    return read_identity(job->ids.pid, ret) == 0 &&
           ret->started_ns <= convert_time(job->sampled_ns, CLOCK_MONOTONIC, CLOCK_BOOTTIME);
}

/* Anyone can write to /tmp, and an earlier process with the same PID may have left its map. */
static int open_perf_map(const struct job *job) {
    struct identity process;
    char path[32];

    if (!identify_sampled(job, &process))
        return -1;
    snprintf(path, sizeof(path), "/tmp/perf-%u.map", process.inner_pid);
    CLEANUP(found_deinit) struct found found = find_under(job->ids.pid, path, O_NOFOLLOW);
    const struct stat *status = &found.status;

    if (found.fd < 0 || timespec_ns(status->st_mtim) + COARSE_CLOCK_NS <
                            convert_time(process.started_ns, CLOCK_BOOTTIME, CLOCK_REALTIME))
        return -1;
    return status->st_uid == process.uid || (status->st_uid == 0 && (status->st_mode & S_IROTH))
               ? open_found(&found)
               : -1;
}

/* The descriptor stays with the program that ran when it was opened. That may already be a later
 * one than the sample's, which worker/process-memory.c rules out before it reads. */
static int open_memory(const struct job *job) {
    struct identity process;
    char path[48];

    /* The leader may have exited before its threads, or the thread before its leader. */
    snprintf(path, sizeof(path), "/proc/%u/task/%u/mem", job->ids.pid, job->ids.tid);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        snprintf(path, sizeof(path), "/proc/%u/mem", job->ids.pid);
        fd = open(path, O_RDONLY | O_CLOEXEC);
    }
    return fd >= 0 && identify_sampled(job, &process) ? MOVE_FD(fd) : -1;
}

enum debug_place { BY_BUILD_ID, BESIDE, IN_DOT_DEBUG, IN_DEBUG_FOLDER, DEBUG_PLACE_COUNT };

static bool make_debug_path(const struct job *job, enum debug_place place, char path[PATH_MAX]) {
    const char *id = job->request.build_id;
    const char *link = job->request.debuglink;
    const int folder_length = (int)(strrchr(job->path, '/') - job->path);

    if (place == BY_BUILD_ID)
        return strlen(id) > 2 && id[strspn(id, "0123456789abcdef")] == '\0' &&
               snprintf(path, PATH_MAX, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2) > 0;
    return *link && !strchr(link, '/') &&
           snprintf(path, PATH_MAX, "%s%.*s/%s%s", place == IN_DEBUG_FOLDER ? DEBUG_FOLDER : "",
                    folder_length, job->path, place == IN_DOT_DEBUG ? ".debug/" : "",
                    link) < PATH_MAX;
}

/* The worker checks that it fits the binary. Here it only must not be somebody else's secret. */
static int open_debug(const struct job *job, uint64_t *next_candidate) {
    const uint32_t roots[] = {job->ids.pid, 0};
    struct identity process;
    char path[PATH_MAX];

    for (size_t i = job->request.first_candidate; i < ARRAY_SIZE(roots) * DEBUG_PLACE_COUNT; i++) {
        if (!make_debug_path(job, (enum debug_place)(i / ARRAY_SIZE(roots)), path))
            continue;
        CLEANUP(found_deinit)
        struct found found = find_under(roots[i % ARRAY_SIZE(roots)], path, 0);
        if (found.fd < 0 || found.status.st_size == 0)
            continue;
        if ((found.status.st_mode & S_IROTH) ||
            (read_identity(job->ids.pid, &process) == 0 && process.uid == found.status.st_uid)) {
            *next_candidate = i + 1;
            return open_found(&found);
        }
    }
    return -1;
}

static void send_reply(int socket_fd, struct file_reply reply, int fd) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {.bytes = {0}};
    struct iovec data = {&reply, sizeof(reply)};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};

    if (fd >= 0) {
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(sizeof(int));
        memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    }
    /* If this fails, the worker is gone or gives up waiting. */
    sendmsg(socket_fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static atomic_uint *jobs_on(uint64_t device) {
    return &jobs_by_device[device * UINT64_C(0x9e3779b97f4a7c15) >> (64 - DEVICE_BUCKET_BITS)];
}

static void run_job(const void *argument, int answer_fd) {
    const struct job *job = argument;
    struct file_reply reply = {.id = job->request.id};
    CLEANUP(closep) int fd = -1;

    if (job->request.kind == FILE_MAPPED)
        fd = open_mapped(job);
    else if (job->request.kind == FILE_DEBUG)
        fd = open_debug(job, &reply.next_candidate);
    else if (job->request.kind == FILE_PERF_MAP)
        fd = open_perf_map(job);
    else if (job->request.kind == FILE_MEMORY)
        fd = open_memory(job);
    --*jobs_on(job->device);
    send_reply(answer_fd, reply, fd);
}

void file_opener_refuse(int fd, const struct file_request *request) {
    send_reply(fd, (struct file_reply){.id = request->id}, -1);
}

void file_opener_serve(int fd, const struct file_request *request, const struct process_ids *ids,
                       const struct region *region, uint64_t sampled_ns, size_t workers) {
    if (request->kind == FILE_KALLSYMS) {
        /* It shows addresses or not by the rights of whoever opened it. */
        CLEANUP(closep) int kallsyms_fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
        send_reply(fd, (struct file_reply){.id = request->id}, kallsyms_fd);
        return;
    }

    struct job job = {.request = *request, .ids = *ids, .sampled_ns = sampled_ns};
    job.request.build_id[sizeof(job.request.build_id) - 1] = '\0';
    job.request.debuglink[sizeof(job.request.debuglink) - 1] = '\0';
    const bool has_file = region && region->file;
    if (has_file) {
        job.mapping = region->mapping;
        job.device = region->file->device;
        job.inode = region->file->inode;
        snprintf(job.path, sizeof(job.path), "%s", region->file->path);
    }
    if (++*jobs_on(job.device) > JOBS_PER_DEVICE_AND_WORKER * workers ||
        (!has_file && request->kind != FILE_PERF_MAP && request->kind != FILE_MEMORY) ||
        detached_thread_start(run_job, &job, sizeof(job), fd) < 0) {
        --*jobs_on(job.device);
        file_opener_refuse(fd, request);
    }
}
