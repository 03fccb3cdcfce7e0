#include "daemon/store/intern.h"

#include <utlist.h>

#include "common/cleanup.h"
#include "common/hash.h"

/* The allocator's header, and this entry's share of two bucket arrays. */
#define ENTRY_OVERHEAD_BYTES 32

struct intern_entry {
    uint64_t serial;
    uint64_t used_ns;
    struct intern_entry *prev, *next;
    UT_hash_handle hh; /* by serial */
    UT_hash_handle by_content;
    uint64_t bytes[];
};

static size_t entry_memory_bytes(const struct intern_entry *entry) {
    return sizeof(*entry) + entry->by_content.keylen + ENTRY_OVERHEAD_BYTES;
}

void intern_table_deinit(struct intern_table *table) {
    HASH_CLEAR(by_content, table->by_content);
    HASH_RELEASE_ALL(table->by_serial, free);
}

static struct intern_entry *insert(struct intern_table *table, const void *bytes, size_t size) {
    CLEANUP(freep) struct intern_entry *entry = calloc(1, sizeof(*entry) + size);
    if (!entry)
        return NULL;

    memcpy(entry->bytes, bytes, size);
    entry->serial = ++table->last_serial;
    HASH_ADD(hh, table->by_serial, serial, sizeof(entry->serial), entry);
    if (!HASH_ADDED(entry->hh))
        return NULL;
    HASH_ADD_KEYPTR(by_content, table->by_content, entry->bytes, (unsigned)size, entry);
    if (!HASH_ADDED(entry->by_content)) {
        HASH_DELETE(hh, table->by_serial, entry);
        return NULL;
    }
    table->memory_bytes += entry_memory_bytes(entry);
    return MOVE(entry);
}

uint64_t intern_add(struct intern_table *table, const void *bytes, size_t size, uint64_t now_ns) {
    struct intern_entry *entry;

    HASH_FIND(by_content, table->by_content, bytes, (unsigned)size, entry);
    if (entry) {
        DL_DELETE(table->by_use, entry);
    } else {
        intern_forget(table, 0);
        entry = insert(table, bytes, size);
        if (!entry)
            return 0;
    }
    entry->used_ns = now_ns;
    DL_APPEND(table->by_use, entry);
    return entry->serial;
}

const void *intern_find(const struct intern_table *table, uint64_t serial, size_t *ret_size) {
    const struct intern_entry *entry;

    HASH_FIND(hh, table->by_serial, &serial, sizeof(serial), entry);
    if (entry && ret_size)
        *ret_size = entry->by_content.keylen;
    return entry ? entry->bytes : NULL;
}

void intern_forget(struct intern_table *table, uint64_t before_ns) {
    while (
        table->by_use && table->by_serial && table->by_content &&
        (table->by_use->used_ns < before_ns || table->memory_bytes > table->memory_limit_bytes)) {
        struct intern_entry *entry = table->by_use;
        table->forgotten_ns = entry->used_ns;
        table->memory_bytes -= entry_memory_bytes(entry);
        DL_DELETE(table->by_use, entry);
        HASH_DELETE(hh, table->by_serial, entry);
        HASH_DELETE(by_content, table->by_content, entry);
        free(entry);
    }
}
