/* The daemon's log: one line a message on stderr, with a priority prefix where that is the journal.
 * Outside text is made printable, and each call site is limited to a burst a minute. */
#pragma once

#include <stdint.h>
#include <syslog.h>

struct log_site {
    uint64_t window_start_ns;
    unsigned written;
    unsigned suppressed;
};

/* `level` is the least urgent LOG_* priority that is still written. */
void log_set_level(int level);

__attribute__((format(printf, 4, 5))) void log_write(struct log_site *site, int level, int error,
                                                     const char *format, ...);

/* A non-zero `error`, of either sign, adds ": " and its text. */
#define log_full(level, error, ...)                   \
    do {                                              \
        static struct log_site site_;                 \
        log_write(&site_, level, error, __VA_ARGS__); \
    } while (0)

#define log_error(...) log_full(LOG_ERR, 0, __VA_ARGS__)
#define log_warn(...) log_full(LOG_WARNING, 0, __VA_ARGS__)
#define log_warn_errno(error, ...) log_full(LOG_WARNING, error, __VA_ARGS__)
#define log_info(...) log_full(LOG_INFO, 0, __VA_ARGS__)
#define log_debug(...) log_full(LOG_DEBUG, 0, __VA_ARGS__)
