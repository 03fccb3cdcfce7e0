/* A client that gives a server on its own CPU the same work again and again.
 *
 *     rounds PORT SERVER_PID REQUEST
 *
 * A round is one request on each connection, and then a short reference: system calls that touch no
 * socket and cause no switch, and so show only how fast the machine is just now. For each line of
 * input it does some rounds, and prints the server's CPU time for a request and the median time of
 * the reference, in nanoseconds. All replies must have one length. */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/array.h"
#include "common/clock.h"

#define CONNECTIONS 32
#define ROUNDS 9
#define REFERENCE_CALLS 50
#define FIRST_REPLY_US 300000

static char buffer[1 << 16];

static int connect_to(uint16_t port) {
    const struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int fd = socket(AF_INET, SOCK_STREAM, 0);

    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
        err(EXIT_FAILURE, "cannot connect");
    return fd;
}

static void send_text(int fd, const char *text) {
    if (write(fd, text, strlen(text)) < 0)
        err(EXIT_FAILURE, "cannot send");
}

static size_t receive(int fd, size_t size, int flags) {
    const ssize_t length = recv(fd, buffer, size, flags);

    if (length <= 0)
        errx(EXIT_FAILURE, "the server did not answer");
    return (size_t)length;
}

static uint64_t time_reference(const int ends[static 2]) {
    const uint64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);

    for (int i = 0; i < REFERENCE_CALLS; i++)
        if (write(ends[1], buffer, 512) < 0 || read(ends[0], buffer, 512) < 0)
            err(EXIT_FAILURE, "cannot use a pipe");
    return clock_now_ns(CLOCK_MONOTONIC) - start_ns;
}

static int compare_times(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int main(int argc, char **argv) {
    int fds[CONNECTIONS];
    int ends[2];
    clockid_t server;

    if (argc != 4 || clock_getcpuclockid((pid_t)strtol(argv[2], NULL, 10), &server) != 0 ||
        pipe(ends) < 0)
        errx(EXIT_FAILURE, "usage: rounds PORT SERVER_PID REQUEST");
    for (size_t i = 0; i < CONNECTIONS; i++)
        fds[i] = connect_to((uint16_t)strtol(argv[1], NULL, 10));
    send_text(fds[0], argv[3]);
    usleep(FIRST_REPLY_US);
    const size_t reply_size = receive(fds[0], sizeof(buffer), 0);

    while (getchar() != EOF) {
        uint64_t reference_ns[ROUNDS];
        const uint64_t start_ns = clock_now_ns(server);

        for (size_t round = 0; round < ROUNDS; round++) {
            for (size_t i = 0; i < CONNECTIONS; i++)
                send_text(fds[i], argv[3]);
            for (size_t i = 0; i < CONNECTIONS; i++)
                receive(fds[i], reply_size, MSG_WAITALL);
            reference_ns[round] = time_reference(ends);
        }
        const uint64_t used_ns = clock_now_ns(server) - start_ns;
        qsort(reference_ns, ROUNDS, sizeof(*reference_ns), compare_times);
        const uint64_t median_ns = reference_ns[ROUNDS / 2];
        printf("%f %f\n", (double)used_ns / (ROUNDS * CONNECTIONS), (double)median_ns);
        fflush(stdout);
    }
    return EXIT_SUCCESS;
}
