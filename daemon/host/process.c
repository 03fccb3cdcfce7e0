#include "daemon/host/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/kernel-file.h"

int process_read_comm(pid_t pid, char *comm, size_t size) {
    char path[32];
    char text[80];

    snprintf(path, sizeof(path), "/proc/%d/comm", pid);
    const ssize_t length = file_read_at(AT_FDCWD, path, text, sizeof(text));
    if (length <= 0)
        return length < 0 ? (int)length : -ENODATA;
    text[length - 1] = '\0';
    memset(comm, 0, size);
    memcpy(comm, text, strnlen(text, size - 1));
    return 0;
}

static uint64_t count_descriptors(pid_t pid) {
    char path[32];
    uint64_t count = 0;

    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    CLEANUP(closedirp) DIR *directory = opendir(path);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    /* Reading our own takes one. */
    return count - (count > 0 && pid == getpid());
}

int process_read_usage(pid_t pid, struct usage *ret) {
    char path[32];
    char text[128];
    clockid_t clock;

    snprintf(path, sizeof(path), "/proc/%d/statm", pid);
    const ssize_t length = file_read_at(AT_FDCWD, path, text, sizeof(text));
    if (length < 0)
        return (int)length;
    const int r = clock_getcpuclockid(pid, &clock);
    if (r != 0)
        return -r;

    const uint64_t resident_pages = strtoull(strchrnul(text, ' '), NULL, 10);
    *ret = (struct usage){
        .cpu_ns = clock_now_ns(clock),
        .memory_bytes = resident_pages * (uint64_t)sysconf(_SC_PAGESIZE),
        .descriptors = count_descriptors(pid),
    };
    return 0;
}

int processes_read_usage(const pid_t *pids, size_t count, struct usage *ret) {
    *ret = (struct usage){0};
    for (size_t i = 0; i < count; i++) {
        struct usage usage = {0};
        const int r = pids[i] != 0 ? process_read_usage(pids[i], &usage) : -ESRCH;
        if (r < 0)
            return r;
        ret->cpu_ns += usage.cpu_ns;
        ret->memory_bytes += usage.memory_bytes;
        ret->descriptors += usage.descriptors;
    }
    return 0;
}

uint64_t process_raise_descriptor_limit(void) {
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    const struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    if (limit.rlim_cur < limit.rlim_max && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        return raised.rlim_cur;
    return limit.rlim_cur;
}

bool process_has_capability(int capability) {
    cap_flag_value_t value = CAP_CLEAR;
    cap_t capabilities = cap_get_proc();

    cap_get_flag(capabilities, capability, CAP_EFFECTIVE, &value);
    cap_free(capabilities);
    return value == CAP_SET;
}

bool process_may_lock(size_t bytes) {
    struct rlimit limit = {0};

    getrlimit(RLIMIT_MEMLOCK, &limit);
    return process_has_capability(CAP_IPC_LOCK) || limit.rlim_cur >= bytes;
}

bool process_is_in_pid_namespace(void) {
    const ino_t initial_namespace = 0xeffffffc; /* fixed by the kernel */
    struct stat status;

    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != initial_namespace;
}
