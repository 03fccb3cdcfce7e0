/* Writes answers, and remembers which frames the daemon's glossary has. */
#pragma once

#include "daemon/symbols/protocol.h"

#define ANSWERS_BATCH_BYTES ((size_t)64 << 10)

struct found_frame {
    uint64_t address;
    uint32_t place;
    uint64_t file_id; /* of a place that is a mapping */
    uint64_t offset;
    const char *name;     /* raw, or NULL */
    const char *build_id; /* or NULL */
};

/* Zero it to start. */
struct answers {
    struct answer open;
    size_t open_start;
    struct answer_frame frames[STACK_FRAMES_MAX];

    struct {
        uint64_t digest;
        uint64_t used_serial;
    } entries[GLOSSARY_ENTRIES];

    size_t output_size;
    char output[ANSWERS_BATCH_BYTES + ANSWER_SIZE_MAX];
};

void answers_open(struct answers *answers, uint64_t serial);
/* Innermost first. Returns false if the stack is full. */
bool answers_add_frame(struct answers *answers, const struct found_frame *frame);
/* Sends the batch if that is full. */
void answers_close(struct answers *answers, bool cut_short, uint64_t stack_end);

/* Exits if the daemon is gone. */
void answers_send(struct answers *answers);
