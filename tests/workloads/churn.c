/* Storms of things that come and go.
 *
 *     churn cgroups N DIRECTORY    N times: makes a child of its own cgroup, which is DIRECTORY,
 *                                  works there for a moment, comes back and removes it
 *     churn processes N PROGRAM    runs the program N times, one after the other */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void join(const char *directory) {
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/cgroup.procs", directory);
    const int fd = open(path, O_WRONLY);
    if (fd < 0 || write(fd, "0", 1) < 0)
        err(EXIT_FAILURE, "cannot join %s", directory);
    close(fd);
}

static void use_cgroup(const char *home, unsigned long number) {
    char directory[PATH_MAX / 2];

    snprintf(directory, sizeof(directory), "%s/job-%d-%lu", home, getpid(), number);
    if (mkdir(directory, 0755) < 0)
        err(EXIT_FAILURE, "cannot make %s", directory);
    join(directory);
    clock(); /* has the scheduler account for the time so far */
    join(home);
    if (rmdir(directory) < 0)
        err(EXIT_FAILURE, "cannot remove %s", directory);
}

static void run(char *program) {
    pid_t pid;

    if (posix_spawn(&pid, program, NULL, NULL, (char *[]){program, NULL}, environ) != 0 ||
        waitpid(pid, NULL, 0) < 0)
        errx(EXIT_FAILURE, "cannot run %s", program);
}

int main(int argc, char **argv) {
    if (argc != 4)
        errx(EXIT_FAILURE, "usage: churn cgroups|processes N DIRECTORY|PROGRAM");
    for (unsigned long left = strtoul(argv[2], NULL, 10); left > 0; left--) {
        if (strcmp(argv[1], "cgroups") == 0)
            use_cgroup(argv[3], left);
        else
            run(argv[3]);
    }
    return EXIT_SUCCESS;
}
