/* The frames that the worker has defined, so that each is sent, checked and escaped once, and an
 * answer is a row of numbers. The worker chooses which entry a new frame replaces. */
#pragma once

#include "daemon/symbols/protocol.h"

struct glossary_entry {
    uint64_t serial; /* never 0, and never reused */
    uint64_t offset;
    const char *build_id;
    char function[]; /* escaped */
};

/* Zero it to start. */
struct glossary {
    uint64_t last_serial;
    struct glossary_entry *entries[GLOSSARY_ENTRIES];
};

void glossary_clear(struct glossary *glossary);

/* Takes the definitions of one answer. Returns 0, -EBADMSG or -ENOMEM. */
int glossary_learn(struct glossary *glossary, const char *definitions, size_t size);
