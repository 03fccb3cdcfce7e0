/* Gathers what is missing from a reply by its reason, so that a shared reason is given once. */
#pragma once

#include <stddef.h>
#include <stdio.h>

/* Further reasons are only counted; --json has them all. */
#define REASONS_MAX 16

/* Starts zeroed. */
struct reasons {
    struct reason {
        const char *text; /* borrowed */
        char subjects[256];
        size_t unlisted; /* subjects that did not fit */
    } items[REASONS_MAX];
    size_t count;
    size_t unlisted;
};

void reasons_add(struct reasons *reasons, const char *subject, const char *text);

/* Writes "SUBJECT, SUBJECT: REASON" for each reason, as layout_item() does. */
void reasons_print(const struct reasons *reasons, FILE *out, size_t width, size_t indent,
                   const char *label);
