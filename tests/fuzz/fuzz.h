/* What the libFuzzer targets share. Each checks a property besides not crashing. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                                          \
    do {                                                                            \
        if (!(condition)) {                                                         \
            fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                                \
        }                                                                           \
    } while (0)

/* The input up to its first NUL, malloc'd. */
static inline char *fuzz_text(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    return text;
}

/* A message says something, and is safe to print. */
static inline void require_message(const char *message) {
    char printable[TEXT_ESCAPED_SIZE(1024)];
    REQUIRE(*message &&
            strcmp(text_make_printable(printable, sizeof(printable), message), message) == 0);
}
