/* Numbers into text, for the outputs that write millions of them: printf() takes several times as
 * long. Each function writes at `at`, with no NUL, and returns the end. */
#pragma once

#include <stdint.h>

#define NUMBER_TEXT_MAX 24

char *number_put_decimal(char *at, uint64_t value);

/* With "0x" before it. */
char *number_put_hex(char *at, uint64_t value);

/* Nanoseconds as seconds, exactly, with at least one decimal. */
char *number_put_seconds(char *at, uint64_t ns);
