#include "daemon/symbols/glossary.h"

#include <errno.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"

void glossary_clear(struct glossary *glossary) {
    for (size_t i = 0; i < GLOSSARY_ENTRIES; i++)
        free(MOVE(glossary->entries[i]));
}

static const char *take_string(const char **next, const char *end, size_t size, size_t size_max) {
    const char *string = *next;

    if (size == 0 || size > size_max || size > (size_t)(end - string) || string[size - 1] != '\0')
        return NULL;
    *next += size;
    return string;
}

static int define(struct glossary *glossary, const struct definition *definition, const char *name,
                  const char *build_id) {
    char escaped[STACK_NAME_MAX];
    const size_t name_size = strlen(text_escape_into(escaped, sizeof(escaped), name)) + 1;
    struct glossary_entry *entry = malloc(sizeof(*entry) + name_size + definition->build_id_size);
    if (!entry)
        return -ENOMEM;

    entry->serial = ++glossary->last_serial;
    entry->offset = definition->offset;
    entry->build_id =
        memcpy(mempcpy(entry->function, escaped, name_size), build_id, definition->build_id_size);
    free(glossary->entries[definition->entry]);
    glossary->entries[definition->entry] = entry;
    return 0;
}

int glossary_learn(struct glossary *glossary, const char *definitions, size_t size) {
    const char *const end = definitions + size;

    for (const char *next = definitions; next < end;) {
        struct definition definition;
        if ((size_t)(end - next) < sizeof(definition))
            return -EBADMSG;
        memcpy(&definition, next, sizeof(definition));
        next += sizeof(definition);

        const char *name = take_string(&next, end, definition.name_size, STACK_NAME_MAX);
        const char *build_id =
            take_string(&next, end, definition.build_id_size, BUILD_ID_TEXT_SIZE);
        if (!name || !build_id || build_id[strspn(build_id, "0123456789abcdef")] != '\0' ||
            definition.entry >= GLOSSARY_ENTRIES)
            return -EBADMSG;
        if (define(glossary, &definition, name, build_id) < 0)
            return -ENOMEM;
    }
    return 0;
}
