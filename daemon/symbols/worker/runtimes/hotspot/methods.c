#include "daemon/symbols/worker/runtimes/hotspot/methods.h"

#include <assert.h>
#include <sys/param.h>

#include "common/clock.h"
#include "daemon/store/stack.h"
#include "daemon/symbols/worker/runtimes/hotspot/stream.h"

#define HAS_LINE_TABLE 1
#define LINES_BYTES_MAX 8192
#define SYMBOL_SIZE (STACK_NAME_MAX / 2)
/* The JVM ends the name of a hidden class, such as a lambda's, with this and an address. */
#define HIDDEN_CLASS_MARK "+0x"

struct method_texts {
    char name[STACK_NAME_MAX];
    char file[SYMBOL_SIZE];
};

struct jvm_method *jvm_method_ref(struct jvm_method *method) {
    method->references++;
    return method;
}

void jvm_method_unref(struct jvm_methods *methods, struct jvm_method *method) {
    if (--method->references > 0)
        return;
    methods->bytes -= sizeof(*method) + method->storage_size;
    free(method);
}

static void forget(struct jvm_methods *methods, struct jvm_method *method) {
    assert(methods->by_address);
    HASH_DEL(methods->by_address, method);
    jvm_method_unref(methods, method);
}

/* A longer one is cut. */
static bool read_symbol(const struct jvm_layout *layout, const struct jvm_memory *memory,
                        uint64_t address, char ret[static SYMBOL_SIZE]) {
    const size_t whole = jvm_read_number(memory, address + layout->symbol.length, sizeof(uint16_t));
    const size_t length = MIN(whole, SYMBOL_SIZE - 1);

    if (length == 0 || !jvm_read(memory, address + layout->symbol.body, ret, length))
        return false;
    ret[length] = '\0';
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)ret[i] < ' ')
            return false;
    return true;
}

static bool read_pool_symbol(const struct jvm_layout *layout, const struct jvm_memory *memory,
                             uint64_t pool, uint64_t index, char ret[static SYMBOL_SIZE]) {
    const uint64_t slot = pool + layout->pool.size + index * JVM_WORD_BYTES;
    return index > 0 && read_symbol(layout, memory, jvm_read_word(memory, slot), ret);
}

static void tidy_class_name(char *name) {
    char *mark = strstr(name, HIDDEN_CLASS_MARK);

    if (mark)
        *mark = '\0';
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
}

static bool read_texts(const struct jvm_layout *layout, const struct jvm_memory *memory,
                       const struct jvm_method_identity *identity, struct method_texts *ret) {
    struct jvm_object pool;

    if (!jvm_read_object(memory, identity->pool, layout->pool.size, &pool))
        return false;
    const uint64_t class = jvm_object_field(&pool, layout->pool.holder, JVM_WORD_BYTES);
    const uint64_t length = jvm_object_field(&pool, layout->pool.length, sizeof(uint32_t));
    const uint64_t file_index =
        layout->class.file_index != JVM_ABSENT
            ? jvm_read_number(memory, class + layout->class.file_index, sizeof(uint16_t))
            : jvm_object_field(&pool, layout->pool.file_index, sizeof(uint16_t));

    if (identity->name_index >= length || file_index >= length ||
        !read_symbol(layout, memory, jvm_read_word(memory, class + layout->class.name), ret->name))
        return false;
    tidy_class_name(ret->name);
    char *member = stpcpy(strchr(ret->name, '\0'), ".");
    *ret->file = '\0';
    return read_pool_symbol(layout, memory, identity->pool, identity->name_index, member) &&
           (file_index == 0 ||
            read_pool_symbol(layout, memory, identity->pool, file_index, ret->file));
}

/* The line table follows the bytecode. Its size is known only by reading it, so *ret_lines_size is
 * that of all that follows, or 0 if there is no table. */
static bool read_identity(const struct jvm_layout *layout, const struct jvm_memory *memory,
                          uint64_t address, struct jvm_method_identity *ret,
                          size_t *ret_lines_size) {
    const uint64_t part = jvm_read_word(memory, address + layout->method.constant_part);
    struct jvm_object header;

    if (part == 0 || !jvm_read_object(memory, part, layout->method.size, &header))
        return false;
    *ret = (struct jvm_method_identity){
        .bytecode = part + layout->method.size,
        .pool = jvm_object_field(&header, layout->method.pool, JVM_WORD_BYTES),
        .bytecode_size =
            (uint32_t)jvm_object_field(&header, layout->method.code_size, sizeof(uint16_t)),
        .name_index =
            (uint32_t)jvm_object_field(&header, layout->method.name_index, sizeof(uint16_t)),
    };

    const uint64_t used = layout->method.size + ret->bytecode_size;
    const uint64_t size =
        JVM_WORD_BYTES * jvm_object_field(&header, layout->method.words, sizeof(uint32_t));
    const bool has_lines = jvm_object_field(&header, layout->method.flags, 1) & HAS_LINE_TABLE;
    *ret_lines_size = has_lines ? MIN(size - used, LINES_BYTES_MAX) : 0;
    return size >= used;
}

static struct jvm_method *add(struct jvm_methods *methods, const struct jvm_memory *memory,
                              uint64_t address, const struct jvm_method_identity *identity,
                              const struct method_texts *texts, size_t lines_size) {
    uint8_t lines[LINES_BYTES_MAX];
    struct jvm_stream stream = {lines, lines_size, methods->layout->version, false};

    if (lines_size > 0 &&
        !jvm_read(memory, identity->bytecode + identity->bytecode_size, lines, lines_size))
        return NULL;
    jvm_stream_line(&stream, 0);
    lines_size = stream.failed ? 0 : lines_size - stream.size;

    const size_t storage_size = lines_size + strlen(texts->name) + strlen(texts->file) + 2;
    struct jvm_method *method = malloc(sizeof(*method) + storage_size);
    if (!method)
        return NULL;
    *method = (struct jvm_method){.address = address,
                                  .identity = *identity,
                                  .first_seen_ns = clock_now_ns(CLOCK_MONOTONIC),
                                  .references = 1,
                                  .lines_size = (uint32_t)lines_size,
                                  .storage_size = (uint32_t)storage_size};
    char *name = mempcpy(method->storage, lines, lines_size);
    char *file = stpcpy(name, texts->name) + 1;
    stpcpy(file, texts->file);
    method->name = name;
    method->file = *file ? file : NULL;
    method->names_digest = XXH3_64bits(name, storage_size - lines_size);

    methods->bytes += sizeof(*method) + storage_size;
    HASH_ADD(hh, methods->by_address, address, sizeof(method->address), method);
    if (HASH_ADDED(method->hh))
        return method;
    jvm_method_unref(methods, method);
    return NULL;
}

/* A class of the same shape may take the place of one that was unloaded, so then only the names
 * tell. A class that is redefined frees methods too, and the identity tells that. */
struct jvm_method *jvm_methods_find(struct jvm_methods *methods, const struct jvm_memory *memory,
                                    uint64_t address) {
    struct jvm_method *method;

    HASH_FIND(hh, methods->by_address, &address, sizeof(address), method);
    /* Freed memory keeps a name until it is used again, so only a sample shows that one lives. */
    const bool named = method && (method->named_ns > memory->sample_ns ||
                                  jvm_turnover_kept_classes(methods->turnover, method->ran_ns));
    if (named && method->checked_ns > memory->sample_ns)
        return method;

    const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    struct jvm_method_identity identity;
    struct method_texts texts;
    size_t lines_size;
    if (!read_identity(methods->layout, memory, address, &identity, &lines_size))
        return NULL;
    const bool same = method && memcmp(&method->identity, &identity, sizeof(identity)) == 0;
    if (same && named) {
        method->checked_ns = now_ns;
        return method;
    }

    if (!read_texts(methods->layout, memory, &identity, &texts))
        return NULL;
    if (!same || strcmp(method->name, texts.name) != 0) {
        if (method)
            forget(methods, method);
        method = add(methods, memory, address, &identity, &texts, lines_size);
        jvm_turnover_poll(methods->turnover, memory);
    }
    if (method) {
        method->named_ns = method->checked_ns = now_ns;
        method->ran_ns = memory->sample_ns;
    }
    return method;
}

bool jvm_method_was_there(const struct jvm_methods *methods, const struct jvm_method *method,
                          uint64_t sample_ns) {
    return method->first_seen_ns < sample_ns ||
           jvm_turnover_kept_classes(methods->turnover, sample_ns);
}

uint32_t jvm_method_line(const struct jvm_methods *methods, struct jvm_method *method,
                         uint32_t index) {
    struct jvm_stream stream = {method->storage, method->lines_size, methods->layout->version,
                                false};

    if (index != method->last_index || method->last_line == 0)
        method->last_line =
            index < method->identity.bytecode_size ? jvm_stream_line(&stream, index) : 0;
    method->last_index = index;
    return method->last_line;
}

void jvm_methods_forget(struct jvm_methods *methods, uint64_t before_ns) {
    for (struct jvm_method *method = methods->by_address, *next; method; method = next) {
        next = method->hh.next;
        if (method->checked_ns < before_ns)
            forget(methods, method);
    }
}
