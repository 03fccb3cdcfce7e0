#include "common/log.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"

#define BURST_LINES 10
#define BURST_WINDOW_NS NS_PER_MINUTE

static int max_level = LOG_INFO;

void log_set_level(int level) {
    max_level = level;
}

static bool stderr_is_journal(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char identity[48];

    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)status.st_dev,
             (uintmax_t)status.st_ino);
    return strcmp(stream, identity) == 0;
}

/* A log reader that has stopped must not stop the loop. */
static bool stderr_has_room(void) {
    struct pollfd stream = {.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&stream, 1, 0) != 0;
}

static bool site_may_write(struct log_site *site) {
    const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

    if (now_ns - site->window_start_ns >= BURST_WINDOW_NS) {
        site->window_start_ns = now_ns;
        site->written = 0;
    }
    if (site->written >= BURST_LINES || !stderr_has_room()) {
        site->suppressed++;
        return false;
    }
    site->written++;
    return true;
}

void log_write(struct log_site *site, int level, int error, const char *format, ...) {
    if (level > max_level || !site_may_write(site))
        return;

    char raw[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof(raw), format, arguments);
    va_end(arguments);

    char prefix[64];
    if (stderr_is_journal())
        snprintf(prefix, sizeof(prefix), "<%d>", level);
    else
        snprintf(prefix, sizeof(prefix), "%s: ", program_invocation_short_name);

    char suffix[64] = "";
    if (site->suppressed > 0)
        snprintf(suffix, sizeof(suffix), " (and %u more like it)", site->suppressed);
    site->suppressed = 0;

    char message[sizeof(raw)];
    fprintf(stderr, "%s%s%s%s%s\n", prefix, text_make_printable(message, sizeof(message), raw),
            error ? ": " : "", error ? strerror(abs(error)) : "", suffix);
}
