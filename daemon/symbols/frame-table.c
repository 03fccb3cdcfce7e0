#include "daemon/symbols/frame-table.h"

#include <errno.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"

void frame_table_clear(struct frame_table *table) {
    for (size_t i = 0; i < table->size; i++)
        free(MOVE(table->entries[i]));
}

static const char *take_string(const char **next, const char *end, size_t size, size_t size_max) {
    const char *string = *next;

    if (size == 0 || size > size_max || size > (size_t)(end - string) || string[size - 1] != '\0')
        return NULL;
    *next += size;
    return string;
}

static int define(struct frame_table *table, const struct definition *definition,
                  const char *raw_name, const char *raw_file, const char *build_id) {
    char name[STACK_NAME_MAX];
    char file[STACK_NAME_MAX];
    const size_t name_size = strlen(text_escape_into(name, sizeof(name), raw_name)) + 1;
    const size_t file_size = strlen(text_escape_into(file, sizeof(file), raw_file)) + 1;
    struct frame_table_entry *entry =
        malloc(sizeof(*entry) + name_size + file_size + definition->build_id_size);
    if (!entry)
        return -ENOMEM;

    entry->serial = table->last_serial += table->serial_step;
    entry->offset = definition->offset;
    entry->line = definition->line;
    char *after_name = mempcpy(entry->function, name, name_size);
    entry->file = *file ? after_name : NULL;
    entry->build_id =
        memcpy(mempcpy(after_name, file, file_size), build_id, definition->build_id_size);
    free(table->entries[definition->entry]);
    table->entries[definition->entry] = entry;
    return 0;
}

int frame_table_define(struct frame_table *table, const char *definitions, size_t size) {
    const char *const end = definitions + size;

    for (const char *next = definitions; next < end;) {
        struct definition definition;
        if ((size_t)(end - next) < sizeof(definition))
            return -EBADMSG;
        memcpy(&definition, next, sizeof(definition));
        next += sizeof(definition);

        const char *name = take_string(&next, end, definition.name_size, STACK_NAME_MAX);
        const char *file = take_string(&next, end, definition.file_size, STACK_NAME_MAX);
        const char *build_id =
            take_string(&next, end, definition.build_id_size, BUILD_ID_TEXT_SIZE);
        if (!name || !file || !build_id || build_id[strspn(build_id, "0123456789abcdef")] != '\0' ||
            definition.entry >= table->size)
            return -EBADMSG;
        if (define(table, &definition, name, file, build_id) < 0)
            return -ENOMEM;
    }
    return 0;
}
