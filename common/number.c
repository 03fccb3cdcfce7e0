#include "common/number.h"

#include <string.h>

#include "common/clock.h"

static inline char *put_digits(char *at, uint64_t value, unsigned base) {
    char digits[NUMBER_TEXT_MAX];
    char *const end = digits + sizeof(digits);
    char *first = end;

    do
        *--first = "0123456789abcdef"[value % base];
    while ((value /= base) > 0);
    return mempcpy(at, first, (size_t)(end - first));
}

char *number_put_decimal(char *at, uint64_t value) {
    return put_digits(at, value, 10);
}

char *number_put_hex(char *at, uint64_t value) {
    return put_digits(mempcpy(at, "0x", 2), value, 16);
}

char *number_put_seconds(char *at, uint64_t ns) {
    char *const point = number_put_decimal(at, ns / NS_PER_SECOND);

    /* The added second keeps the leading zeros, and its digit gives way to the point. */
    at = number_put_decimal(point, NS_PER_SECOND + ns % NS_PER_SECOND);
    *point = '.';
    while (at[-1] == '0' && at - 2 > point)
        at--;
    return at;
}
