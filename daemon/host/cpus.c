#include "daemon/host/cpus.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/kernel-file.h"

#define CPU_DIRECTORY "/sys/devices/system/cpu"

int cpu_set_read(struct cpu_set *set, const char *list_name) {
    char path[64];
    char text[4096];
    struct error error;

    snprintf(path, sizeof(path), CPU_DIRECTORY "/%s", list_name);
    const ssize_t length = file_read_at(AT_FDCWD, path, text, sizeof(text));
    return length < 0 ? (int)length : cpu_set_parse(set, text, &error);
}

/* The kernel removes this directory with the CPU, and makes it anew under another inode. */
uint64_t cpu_incarnation(unsigned cpu) {
    char path[64];
    struct stat status;

    snprintf(path, sizeof(path), CPU_DIRECTORY "/cpu%u/topology", cpu);
    return stat(path, &status) == 0 ? status.st_ino : 1;
}

int cpus_read_times(int *fd, struct cpu_times *ret) {
    /* user, nice, system, idle, iowait, irq, softirq; steal follows */
    static const bool is_busy[] = {true, true, true, false, false, true, true};
    char text[256];
    uint64_t ticks = 0;

    const ssize_t length = file_read_again(fd, "/proc/stat", text, sizeof(text));
    if (length < (ssize_t)sizeof("cpu"))
        return length < 0 ? (int)length : -ENODATA;
    char *at = text + sizeof("cpu");
    for (size_t i = 0; i < sizeof(is_busy); i++) {
        const uint64_t value = strtoull(at, &at, 10);
        ticks += is_busy[i] ? value : 0;
    }
    const uint64_t tick_ns = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    *ret = (struct cpu_times){ticks * tick_ns, strtoull(at, NULL, 10) * tick_ns};
    return 0;
}
