#include "common/duration.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/array.h"
#include "common/clock.h"
#include "common/parse.h"

#define DURATION_MAX_NS (3650 * NS_PER_DAY)

/* Largest first. The first spelling is the one that is printed. */
static const struct unit {
    uint64_t ns;
    const char *spellings[6];
} units[] = {
    {NS_PER_DAY, {"d", "day", "days"}},
    {NS_PER_HOUR, {"h", "hr", "hrs", "hour", "hours"}},
    {NS_PER_MINUTE, {"m", "min", "mins", "minute", "minutes"}},
    {NS_PER_SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {NS_PER_MS, {"ms", "msec", "millisecond", "milliseconds"}},
    {NS_PER_US, {"us", "usec", "microsecond", "microseconds"}},
    {1, {"ns", "nsec", "nanosecond", "nanoseconds"}},
};

static const struct unit *find_unit(const char *word, size_t length) {
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        for (const char *const *spelling = units[i].spellings; *spelling; spelling++)
            if (strlen(*spelling) == length && strncasecmp(word, *spelling, length) == 0)
                return &units[i];
    return NULL;
}

static int refuse(const char *text, struct error *error) {
    return error_set(error, -EINVAL, "'%.64s' is not a duration; write it like 90s, 10m or 1h30m",
                     text);
}

int duration_parse(const char *text, uint64_t *ret_ns, struct error *error) {
    const char *at = skip_spaces(text);
    long double total_ns = 0;
    bool first = true;

    do {
        long double amount;
        if (!parse_decimal_prefix(&at, &amount))
            return refuse(text, error);

        const char *word = at = skip_spaces(at);
        while (isalpha((unsigned char)*at))
            at++;
        const struct unit *unit = find_unit(word, (size_t)(at - word));
        if (!*word && !first)
            return error_set(error, -EINVAL,
                             "'%.64s' is ambiguous: its last number has no unit; add h, m or s",
                             text);
        if (!unit && *word)
            return refuse(text, error);
        total_ns += amount * (long double)(unit ? unit->ns : NS_PER_SECOND);
        at = skip_spaces(at);
        first = false;
    } while (*at);

    if (total_ns > (long double)DURATION_MAX_NS)
        return error_set(error, -EINVAL, "'%.64s' is longer than ten years", text);
    *ret_ns = (uint64_t)(total_ns + 0.5L);
    return 0;
}

static uint64_t round_to_three_digits(uint64_t value) {
    uint64_t step = 1;

    while (value / step >= 1000)
        step *= 10;
    return (value + step / 2) / step * step;
}

struct duration_text duration_format(uint64_t ns) {
    struct duration_text result = {"0s"};

    /* Before the unit is chosen, since rounding can carry into the next. */
    if (ns < NS_PER_MINUTE)
        ns = round_to_three_digits(ns);
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        const struct unit *unit = &units[i];
        if (ns < unit->ns)
            continue;
        const uint64_t rest = unit->ns > NS_PER_SECOND ? ns % unit->ns / unit[1].ns : 0;
        if (rest > 0)
            snprintf(result.text, sizeof(result.text), "%" PRIu64 "%s%" PRIu64 "%s", ns / unit->ns,
                     unit->spellings[0], rest, unit[1].spellings[0]);
        else
            snprintf(result.text, sizeof(result.text), "%g%s",
                     unit->ns > NS_PER_SECOND ? (double)(uint64_t)(ns / unit->ns)
                                              : (double)ns / (double)unit->ns,
                     unit->spellings[0]);
        break;
    }
    return result;
}
