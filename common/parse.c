#include "common/parse.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/array.h"

const char *skip_spaces(const char *text) {
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static int fold_letter(char letter) {
    return letter == '_' || letter == ' ' ? '-' : tolower((unsigned char)letter);
}

bool words_equal(const char *a, const char *b) {
    a = skip_spaces(a);
    b = skip_spaces(b);
    for (; *a && fold_letter(*a) == fold_letter(*b); a++)
        b++;
    return !*skip_spaces(a) && !*skip_spaces(b);
}

bool parse_decimal_prefix(const char **text, long double *ret) {
    const char *at = *text;
    long double digits = 0;
    long double divisor = 1;
    bool found = false;

    for (; isdigit((unsigned char)*at); at++, found = true)
        digits = digits * 10 + (*at - '0');
    if (*at == '.' && isdigit((unsigned char)at[1])) {
        for (at++; isdigit((unsigned char)*at); at++, found = true) {
            if (divisor < 1e12L) {
                digits = digits * 10 + (*at - '0');
                divisor *= 10;
            }
        }
    }
    *text = at;
    *ret = digits / divisor;
    return found;
}

int parse_unsigned(const char *text, uint64_t min, uint64_t max, uint64_t *ret,
                   struct error *error) {
    const char *start = skip_spaces(text);
    char *end;

    errno = 0;
    const uint64_t value = strtoull(start, &end, 10);
    if (!isdigit((unsigned char)*start) || errno != 0 || *skip_spaces(end) || value < min ||
        value > max)
        return error_set(error, -EINVAL,
                         "'%.64s' is not a whole number from %" PRIu64 " to %" PRIu64, text, min,
                         max);
    *ret = value;
    return 0;
}

int parse_boolean(const char *text, bool *ret, struct error *error) {
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    size_t index;

    if (parse_choice(text, words, ARRAY_SIZE(words), &index, error) < 0)
        return error_set(error, -EINVAL, "'%.64s' is neither yes nor no", text);
    *ret = index % 2 == 1;
    return 0;
}

int parse_size(const char *text, uint64_t min, uint64_t max, uint64_t *ret, struct error *error) {
    static const char *const units[][3] = {
        {"", "b", "bytes"}, {"k", "kb", "kib"}, {"m", "mb", "mib"}, {"g", "gb", "gib"}};
    const char *unit = skip_spaces(text);
    long double amount;

    if (parse_decimal_prefix(&unit, &amount)) {
        for (size_t power = 0; power < ARRAY_SIZE(units); power++) {
            size_t spelling;
            if (parse_choice(unit, units[power], ARRAY_SIZE(units[0]), &spelling, error) < 0)
                continue;
            const long double bytes = amount * (1 << (10 * power));
            if (bytes < (long double)min || bytes > (long double)max)
                return error_set(error, -EINVAL,
                                 "'%.64s' is outside %" PRIu64 "K to %" PRIu64
                                 "M (a number without a unit is bytes)",
                                 text, min >> 10, max >> 20);
            *ret = (uint64_t)bytes;
            return 0;
        }
    }
    return error_set(error, -EINVAL, "'%.64s' is not a size; write it like 512K, 64M or 1G", text);
}

int parse_choice(const char *text, const char *const *choices, size_t count, size_t *ret,
                 struct error *error) {
    for (size_t i = 0; i < count; i++) {
        if (words_equal(text, choices[i])) {
            *ret = i;
            return 0;
        }
    }

    char list[sizeof(error->message)] = "";
    for (size_t i = 0, used = 0; i < count && used < sizeof(list); i++)
        used += (size_t)snprintf(list + used, sizeof(list) - used, "%s%s", i > 0 ? ", " : "",
                                 choices[i]);
    return error_set(error, -EINVAL, "'%.64s' is not one of: %s", text, list);
}
