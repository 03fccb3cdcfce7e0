#include "daemon/symbols/worker/answers.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/hash.h"

#define ENTRY_WAYS 4

static void append(struct answers *answers, const void *bytes, size_t size) {
    memcpy(answers->output + answers->output_size, bytes, size);
    answers->output_size += size;
}

void answers_open(struct answers *answers, uint64_t serial) {
    answers->open = (struct answer){.serial = serial};
    answers->open_start = answers->output_size;
    answers->output_size += sizeof(struct answer);
}

/* The entry with this digest, or else the one to replace: never one that the open answer uses. */
static uint32_t choose_entry(const struct answers *answers, uint64_t digest) {
    uint32_t oldest = (uint32_t)(digest % GLOSSARY_ENTRIES);

    for (uint32_t way = 0;
         way < ENTRY_WAYS || answers->entries[oldest].used_serial == answers->open.serial; way++) {
        const uint32_t entry = (uint32_t)((digest + way) % GLOSSARY_ENTRIES);
        if (answers->entries[entry].digest == digest)
            return entry;
        if (answers->entries[entry].used_serial < answers->entries[oldest].used_serial)
            oldest = entry;
    }
    return oldest;
}

static uint32_t entry_for(struct answers *answers, const struct found_frame *frame) {
    const char *name = frame->name ? frame->name : "";
    const char *build_id = frame->build_id ? frame->build_id : "";
    const size_t name_length = strnlen(name, STACK_NAME_MAX - 1);
    const size_t build_id_length = strlen(build_id);
    const uint64_t parts[] = {
        frame->place < MAPPINGS_MAX ? frame->file_id : frame->place,
        frame->offset,
        XXH3_64bits(name, name_length),
        XXH3_64bits(build_id, build_id_length),
    };
    const uint64_t digest = XXH3_64bits(parts, sizeof(parts));
    const uint32_t entry = choose_entry(answers, digest);

    if (answers->entries[entry].digest != digest) {
        const struct definition definition = {frame->offset, entry, (uint16_t)(name_length + 1),
                                              (uint16_t)(build_id_length + 1)};
        append(answers, &definition, sizeof(definition));
        append(answers, name, name_length);
        append(answers, "", 1);
        append(answers, build_id, build_id_length + 1);
        answers->entries[entry].digest = digest;
    }
    answers->entries[entry].used_serial = answers->open.serial;
    return entry;
}

bool answers_add_frame(struct answers *answers, const struct found_frame *frame) {
    if (answers->open.frame_count == STACK_FRAMES_MAX) {
        answers->open.cut_short = true;
        return false;
    }
    answers->frames[answers->open.frame_count++] =
        (struct answer_frame){frame->address, frame->place, entry_for(answers, frame)};
    return true;
}

void answers_close(struct answers *answers, bool cut_short, uint64_t stack_end) {
    append(answers, answers->frames, answers->open.frame_count * sizeof(*answers->frames));
    answers->open.cut_short |= cut_short;
    answers->open.stack_end = stack_end;
    answers->open.size = (uint32_t)(answers->output_size - answers->open_start);
    memcpy(answers->output + answers->open_start, &answers->open, sizeof(answers->open));
    if (answers->output_size >= ANSWERS_BATCH_BYTES)
        answers_send(answers);
}

void answers_send(struct answers *answers) {
    for (size_t sent = 0; sent < answers->output_size;) {
        const ssize_t size =
            write(WORKER_FD_QUERIES, answers->output + sent, answers->output_size - sent);
        if (size < 0)
            _exit(EXIT_SUCCESS);
        sent += (size_t)size;
    }
    answers->output_size = 0;
}
