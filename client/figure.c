#include "client/figure.h"

#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>

#include "common/array.h"
#include "common/clock.h"
#include "common/duration.h"
#include "common/number.h"

static const struct figure unknown = {"-"};

__attribute__((format(printf, 1, 2))) static struct figure figure_of(const char *format, ...) {
    struct figure figure;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(figure.text, sizeof(figure.text), format, arguments);
    va_end(arguments);
    return figure;
}

static bool fits_ns(double seconds) {
    return seconds >= 0 && seconds < ns_to_seconds(INT64_MAX);
}

struct figure figure_percent(double fraction) {
    const double percent = 100 * fraction;
    return isfinite(percent) ? figure_of("%.*f", percent < 999.95, percent) : unknown;
}

struct figure figure_scaled(double value) {
    static const char *const suffixes[] = {"", "k", "M", "G", "T", "P", "E"};
    size_t power = 0;

    if (!isfinite(value))
        return unknown;
    if (value == 0)
        return figure_of("0");
    if (value < 0.05)
        return figure_of("<0.1");
    for (; value >= 999.5 && power + 1 < ARRAY_SIZE(suffixes); power++)
        value /= 1000;
    return figure_of("%.*f%s", value < (power > 0 ? 99.95 : 9.95), value, suffixes[power]);
}

struct figure figure_whole(double value) {
    return isfinite(value) ? figure_of("%.0f", value) : unknown;
}

struct figure figure_count(uint64_t value) {
    char digits[NUMBER_TEXT_MAX];
    const char *end = number_put_decimal(digits, value);
    struct figure figure = {""};
    char *at = figure.text;

    for (const char *digit = digits; digit < end; digit++) {
        if (digit > digits && (end - digit) % 3 == 0)
            *at++ = ',';
        *at++ = *digit;
    }
    return figure;
}

struct figure figure_ratio(double value) {
    return isfinite(value) ? figure_of("%.2f", value) : unknown;
}

struct figure figure_bytes(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t power = 0;

    if (!isfinite(bytes))
        return unknown;
    for (; bytes >= 1024 && power + 1 < ARRAY_SIZE(units); power++)
        bytes /= 1024;
    return figure_of("%.*f %s", bytes != floor(bytes), bytes, units[power]);
}

struct figure figure_duration(double seconds) {
    if (!fits_ns(seconds))
        return unknown;
    /* Ticks jitter: five of them should read "5s", not "4.99s". */
    const double rounded = seconds >= 0.95 ? round(seconds * 10) / 10 : seconds;
    return figure_of("%s", duration_format((uint64_t)(rounded * 1e9 + 0.5)).text);
}

struct figure figure_time(double unix_seconds) {
    const time_t now = time(NULL);
    struct figure figure;
    struct tm today, then;

    if (!fits_ns(unix_seconds) || !localtime_r(&now, &today) ||
        !localtime_r(&(time_t){(time_t)unix_seconds}, &then))
        return unknown;
    const bool same_day = then.tm_year == today.tm_year && then.tm_yday == today.tm_yday;
    strftime(figure.text, sizeof(figure.text), same_day ? "%T" : "%F %T", &then);
    return figure;
}
