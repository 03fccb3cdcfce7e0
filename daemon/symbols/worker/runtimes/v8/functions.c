#include "daemon/symbols/worker/runtimes/v8/functions.h"

#include <errno.h>
#include <stdio.h>

#include "common/hash.h"
#include "daemon/symbols/worker/runtimes/v8/line-index.h"

#define SCRIPT_SOURCE 8
#define SCRIPT_NAME 16
#define SCRIPT_LINE_OFFSET 24

#define ANONYMOUS_FILE_MAX 128

struct function_key {
    struct v8_identity identity;
    uint64_t tid;
};

struct cached_function {
    struct function_key key;
    struct v8_function function;
    UT_hash_handle hh;
    char strings[];
};

struct cached_script {
    struct script_key {
        uint64_t object;
        uint32_t id;
        uint32_t tid;
    } key;
    struct v8_line_index lines;
    UT_hash_handle hh;
};

struct reading {
    char name[STACK_NAME_MAX];
    char file[STACK_NAME_MAX];
    uint64_t script; /* 0 for a builtin */
    uint64_t position;
};

static bool read_scope(const struct v8_heap *heap, uint64_t scope, struct reading *ret) {
    const bool position_first = heap->layout->version->scope_starts_with_position;
    const uint32_t rest = v8_scope_rest(heap, &heap->layout->process, scope);
    if (rest == 0)
        return false;

    const uint64_t name = v8_scope_word(heap, scope, rest + V8_SCOPE_NAME);
    const uint64_t start =
        v8_scope_word(heap, scope, position_first ? V8_SCOPE_FIXED_WORDS : rest + V8_SCOPE_START);
    if ((name != 0 && !v8_string_read(heap, name, ret->name)) || v8_is_object(start))
        return false;
    if (!*ret->name)
        v8_string_read(heap, v8_scope_word(heap, scope, rest + V8_SCOPE_INFERRED_NAME), ret->name);
    ret->position = v8_smi(start);
    return true;
}

static bool read_function(const struct v8_heap *heap, const struct v8_identity *identity,
                          struct reading *ret) {
    const struct v8_layout *layout = heap->layout;
    const uint64_t script = v8_field(heap, identity->shared, layout->process.shared_script);
    struct v8_identity now;
    bool named;

    *ret = (struct reading){0};
    if (v8_type_of(heap, script) == layout->script_type) {
        ret->script = script;
        v8_string_read(heap, v8_field(heap, script, SCRIPT_NAME), ret->file);
    }
    if (ret->script && identity->literal_id == 0) {
        named = true;
    } else if (v8_type_of(heap, identity->name_or_scope) == layout->scope_type) {
        named = read_scope(heap, identity->name_or_scope, ret);
    } else {
        ret->position = UINT32_MAX;
        named = identity->name_or_scope == 0 ||
                v8_string_read(heap, identity->name_or_scope, ret->name);
    }
    return named && v8_identify(heap, identity->shared, &now) &&
           memcmp(&now, identity, sizeof(now)) == 0;
}

static struct cached_script *get_script(struct v8_functions *cache, struct script_key key) {
    struct cached_script *script;

    HASH_FIND(hh, cache->scripts, &key, sizeof(key), script);
    if (script || !(script = calloc(1, sizeof(*script))))
        return script;
    script->key = key;
    HASH_ADD(hh, cache->scripts, key, sizeof(key), script);
    if (!HASH_ADDED(script->hh)) {
        free(script);
        return NULL;
    }
    cache->size_bytes += sizeof(*script);
    return script;
}

static bool locate_source(const struct v8_heap *heap, uint64_t script, struct v8_characters *ret) {
    return v8_string_locate(heap, v8_field(heap, script, SCRIPT_SOURCE), ret);
}

/* Returns the line, 0 if it cannot be told, or -EAGAIN. */
static int find_line(struct v8_functions *cache, const struct v8_heap *heap,
                     const struct function_key *key, const struct reading *reading) {
    struct v8_characters source;

    if (!locate_source(heap, reading->script, &source))
        return 0;
    struct cached_script *script = get_script(
        cache, (struct script_key){reading->script, key->identity.script_id, (uint32_t)key->tid});
    if (!script)
        return 0;

    const size_t capacity = script->lines.capacity;
    const int line = v8_line_index_find(&script->lines, heap, &source, (uint32_t)reading->position);
    cache->size_bytes += (script->lines.capacity - capacity) * sizeof(uint32_t);
    if (line <= 0)
        return line;

    /* If the collector has moved the text meanwhile, something else may have been counted. */
    struct v8_characters now;
    if (locate_source(heap, reading->script, &now) && now.address != source.address) {
        script->lines.count = 0;
        return -EAGAIN;
    }

    const int64_t shifted =
        (int64_t)line + (int32_t)v8_smi(v8_field(heap, reading->script, SCRIPT_LINE_OFFSET));
    return shifted > 0 && shifted <= INT32_MAX ? (int)shifted : 0;
}

/* Folded stacks have only names, in which anonymous functions would all be one. */
static void name_anonymous(struct reading *reading, int line) {
    const char *slash = strrchr(reading->file, '/');
    const char *file = slash ? slash + 1 : reading->file;

    if (*file && line > 0)
        snprintf(reading->name, sizeof(reading->name), "(anonymous %.*s:%d)", ANONYMOUS_FILE_MAX,
                 file, line);
    else
        snprintf(reading->name, sizeof(reading->name), "(anonymous)");
}

static struct cached_function *add(struct v8_functions *cache, const struct v8_heap *heap,
                                   const struct function_key *key) {
    struct reading reading, again;

    if (!read_function(heap, &key->identity, &reading))
        return NULL;
    const int line = find_line(cache, heap, key, &reading);
    if (line < 0 || !read_function(heap, &key->identity, &again) ||
        memcmp(&reading, &again, sizeof(again)) != 0)
        return NULL;
    if (!*reading.name)
        name_anonymous(&reading, line);

    const size_t name_size = strlen(reading.name) + 1;
    const size_t file_size = strlen(reading.file) + 1;
    struct cached_function *cached = malloc(sizeof(*cached) + name_size + file_size);
    if (!cached)
        return NULL;
    *cached = (struct cached_function){.key = *key};
    cached->function = (struct v8_function){
        .name = memcpy(cached->strings, reading.name, name_size),
        .file =
            reading.script ? memcpy(cached->strings + name_size, reading.file, file_size) : NULL,
        .line = (uint32_t)line,
    };
    cached->function.names_digest =
        XXH3_64bits(cached->strings, name_size + (reading.script ? file_size : 0));
    HASH_ADD(hh, cache->functions, key, sizeof(*key), cached);
    if (!HASH_ADDED(cached->hh)) {
        free(cached);
        return NULL;
    }
    cache->size_bytes += sizeof(*cached) + name_size + file_size;
    return cached;
}

const struct v8_function *v8_functions_find(struct v8_functions *cache, const struct v8_heap *heap,
                                            uint32_t tid, const struct v8_identity *identity) {
    const struct function_key key = {*identity, tid};
    struct cached_function *cached;

    HASH_FIND(hh, cache->functions, &key, sizeof(key), cached);
    if (!cached && cache->size_bytes > V8_FUNCTIONS_BYTES_MAX)
        v8_functions_clear(cache);
    if (!cached)
        cached = add(cache, heap, &key);
    return cached ? &cached->function : NULL;
}

static void script_free(struct cached_script *script) {
    v8_line_index_deinit(&script->lines);
    free(script);
}

void v8_functions_clear(struct v8_functions *cache) {
    HASH_RELEASE_ALL(cache->functions, free);
    HASH_RELEASE_ALL(cache->scripts, script_free);
    cache->size_bytes = 0;
}
