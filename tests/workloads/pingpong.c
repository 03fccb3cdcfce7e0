/* Times context switches: two processes pass a byte back and forth through pipes.
 *
 * It prints its partner's pid, so that the caller can pin both to one CPU and put each in a cgroup.
 * For each line on stdin it then times one batch, and prints the nanoseconds that a switch took. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

/* About 2 ms: long against the clock's cost, short enough that many batches run undisturbed. */
#define ROUND_TRIPS 400

static void echo(int in, int out) {
    char byte = 0;
    while (read(in, &byte, 1) == 1 && write(out, &byte, 1) == 1)
        continue;
}

static double time_switch_ns(int in, int out) {
    char byte = 0;
    const uint64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
    for (unsigned i = 0; i < ROUND_TRIPS; i++)
        if (write(out, &byte, 1) != 1 || read(in, &byte, 1) != 1)
            errx(EXIT_FAILURE, "the partner is gone");
    return (double)(clock_now_ns(CLOCK_MONOTONIC) - start_ns) / (2.0 * ROUND_TRIPS);
}

int main(void) {
    int ping[2];
    int pong[2];

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (pipe(ping) < 0 || pipe(pong) < 0)
        err(EXIT_FAILURE, "cannot make a pipe");
    const pid_t partner = fork();
    if (partner < 0)
        err(EXIT_FAILURE, "cannot fork");
    if (partner == 0) {
        close(ping[1]);
        echo(ping[0], pong[1]);
        _exit(EXIT_SUCCESS);
    }
    close(pong[1]);

    setlinebuf(stdout);
    printf("%d\n", (int)partner);
    for (int c = getchar(); c != EOF; c = getchar())
        if (c == '\n')
            printf("%.2f\n", time_switch_ns(pong[0], ping[1]));

    close(ping[1]);
    waitpid(partner, NULL, 0);
    return EXIT_SUCCESS;
}
