/* Values as people type them. Letter case and surrounding white space never matter. Each function
 * returns 0, or -EINVAL with a message that quotes the text; the caller adds whose value it was. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

/* A whole decimal number in [min, max]. */
int parse_unsigned(const char *text, uint64_t min, uint64_t max, uint64_t *ret,
                   struct error *error);

/* yes/no, true/false, on/off or 1/0. */
int parse_boolean(const char *text, bool *ret, struct error *error);

/* Bytes in [min, max]: "4096", "64M", "64 MiB", "1.5GB". Every unit is a power of 1024. */
int parse_size(const char *text, uint64_t min, uint64_t max, uint64_t *ret, struct error *error);

/* The index of the word in `choices`. */
int parse_choice(const char *text, const char *const *choices, size_t count, size_t *ret,
                 struct error *error);

/* Whether two words are the same but for case, surrounding space, and '-', '_' or ' ' inside. */
bool words_equal(const char *a, const char *b);

/* Reads digits with an optional fraction ("1.5") at *text, and advances it. */
bool parse_decimal_prefix(const char **text, long double *ret);

const char *skip_spaces(const char *text);
