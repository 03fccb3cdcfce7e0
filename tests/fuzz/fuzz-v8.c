/* A V8 heap, in which optimised code of `outer` has inlined a function named after its variable.
 * Whatever the heap holds, reading it ends, and gives valid text for functions that are still
 * there.
 *
 * The first byte chooses a layout. Each six more are a place in the sound heap and a value for it.
 */
#include <unistr.h>

#include "common/array.h"
#include "daemon/store/stack.h"
#include "daemon/symbols/worker/runtimes/v8/functions.h"
#include "daemon/symbols/worker/runtimes/v8/inlining.h"
#include "tests/fuzz/fuzz.h"

#define CHANGE_BYTES 6
#define SMI(number) ((uint64_t)(number) << 32)
#define PUT(type, ...) \
    put(type, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

enum type { STRING = 8, CONS = 9, SLICED = 11, ARRAY = 128, CODE, HEADER, SCOPE, SCRIPT, SHARED };

static const struct v8_version versions[] = {
    {12, 4, 16, 32, false, 32, 8, 52, 8, 16, false, 2, 0, 1},
    {14, 1, 16, 32, true, 32, 8, 52, 8, 16, true, 2, 0, 1},
};

/* An address is an offset in it. */
static struct {
    uint8_t bytes[4096];
    size_t used;
} image;

static bool read_image(void *context, uint64_t address, void *buffer, size_t size) {
    if (address > sizeof(image.bytes) || size > sizeof(image.bytes) - address)
        return false;
    memcpy(buffer, image.bytes + address, size);
    return true;
}

/* Adds a map, and an object that has these fields after its pointer to that. */
static uint64_t put(enum type type, const uint64_t *fields, size_t size) {
    const uint64_t map[] = {0, SMI(type), 0, 0, image.used + V8_TAG};
    const uint64_t object = image.used + sizeof(map) - sizeof(*map) + V8_TAG;

    memcpy(image.bytes + image.used, map, sizeof(map));
    memcpy(image.bytes + image.used + sizeof(map), fields, size);
    image.used = (image.used + sizeof(map) + size + 31) / 32 * 32;
    return object;
}

static uint64_t put_bytes(enum type type, const void *bytes, size_t size) {
    uint64_t fields[8] = {SMI(size)};

    memcpy(fields + 1, bytes, size);
    return put(type, fields, sizeof(*fields) + size);
}

static uint64_t put_string(const char *text) {
    return put_bytes(STRING, text, strlen(text));
}

static uint64_t put_function(const struct v8_version *version, uint64_t script, uint64_t name,
                             uint64_t inferred_name, uint32_t position) {
    const uint64_t scope = version->scope_starts_with_position
                               ? PUT(SCOPE, 0, 0, 0, SMI(position), 0, name, 0, inferred_name)
                               : PUT(SCOPE, 0, 0, 0, name, 0, inferred_name, SMI(position));
    return PUT(SHARED, 0, scope, 0, script, position);
}

/* Returns the address of an instruction of the inlined function. */
static uint64_t put_heap(const struct v8_version *version, uint64_t *ret_outer) {
    /* From offset 0 on the first inlining, whose number is at bit 31 of a position. */
    const uint8_t positions[] = {0, 0x80, 0x80, 0x80, 0x80, 0x10};
    const uint64_t inlinings[] = {0, 0};

    image.used = 0;
    memset(image.bytes, 0, sizeof(image.bytes));
    const uint64_t file = PUT(SLICED, SMI(7), put_string("file:///app.js"), SMI(7));
    const uint64_t script = PUT(SCRIPT, put_string("\nouter\ninner\n"), file, 0, SMI(77));
    const uint64_t variable = PUT(CONS, SMI(11), put_string("table."), put_string("inner"));
    const uint64_t inner = put_function(version, script, 0, variable, 7);
    *ret_outer = put_function(version, script, put_string("outer"), 0, 1);

    const uint64_t deoptimization =
        PUT(ARRAY, SMI(3), *ret_outer, put_bytes(ARRAY, inlinings, sizeof(inlinings)),
            PUT(ARRAY, SMI(1), inner));
    const uint64_t code =
        PUT(CODE, deoptimization, put_bytes(ARRAY, positions, sizeof(positions)), 0, 0, 0, SMI(64));
    return PUT(HEADER, code) - V8_TAG + version->header_size + 8;
}

static void apply(const uint8_t *change) {
    uint16_t place;
    uint32_t value;

    memcpy(&place, change, sizeof(place));
    memcpy(&value, change + sizeof(place), sizeof(value));
    memcpy(image.bytes + place % (image.used / sizeof(value)) * sizeof(value), &value,
           sizeof(value));
}

static bool is_text(const char *text) {
    return strlen(text) < STACK_NAME_MAX && !u8_check((const uint8_t *)text, strlen(text));
}

static const struct v8_function *find(struct v8_functions *cache, const struct v8_heap *heap,
                                      const struct v8_identity *identity) {
    v8_functions_clear(cache);
    const struct v8_function *function = v8_functions_find(cache, heap, 1, identity);
    struct v8_identity now;

    if (!function)
        return NULL;
    REQUIRE(*function->name && is_text(function->name));
    REQUIRE(!function->file || is_text(function->file));
    REQUIRE(v8_identify(heap, identity->shared, &now) && memcmp(&now, identity, sizeof(now)) == 0);
    return function;
}

static bool is(const struct v8_function *function, const char *name, uint32_t line) {
    return function && strcmp(function->name, name) == 0 && function->line == line &&
           strcmp(function->file, "/app.js") == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;

    const struct v8_version *version = &versions[data[0] % ARRAY_SIZE(versions)];
    const struct v8_layout layout = {
        .version = version,
        .process = {.shared_type = SHARED,
                    .shared_name = 16,
                    .shared_script = 32,
                    .shared_literal_id = 40,
                    .script_id = 32,
                    .scope_variables = v8_scope_variables(version)},
        .header_type = HEADER,
        .scope_type = SCOPE,
        .script_type = SCRIPT,
    };
    const struct v8_heap heap = {&layout, read_image, NULL};
    CLEANUP(v8_functions_clear) struct v8_functions functions = {0};
    CLEANUP(v8_inlining_deinit) struct v8_inlining inlining = {0};
    struct v8_identity outer, inlined[V8_INLINED_MAX];
    uint64_t shared;
    const uint64_t address = put_heap(layout.version, &shared);

    REQUIRE(v8_identify(&heap, shared, &outer));
    REQUIRE(is(find(&functions, &heap, &outer), "outer", 2));
    REQUIRE(v8_inlining_find(&inlining, &heap, &(struct v8_place){.address = address}, &outer,
                             inlined) == 1);
    REQUIRE(is(find(&functions, &heap, &inlined[0]), "table.inner", 3));

    for (size_t i = 1; i + CHANGE_BYTES <= size; i += CHANGE_BYTES)
        apply(data + i);
    find(&functions, &heap, &outer);
    /* One in the cache, one whose list there is out of date, and a new one. */
    const struct v8_place places[] = {{.address = address},
                                      {.address = address, .sample_ns = INT64_MAX},
                                      {.address = address + 1}};
    for (size_t next = 0; next < ARRAY_SIZE(places); next++) {
        const size_t count = v8_inlining_find(&inlining, &heap, &places[next], &outer, inlined);
        REQUIRE(count <= V8_INLINED_MAX);
        for (size_t i = 0; i < count; i++)
            find(&functions, &heap, &inlined[i]);
    }
    return 0;
}
