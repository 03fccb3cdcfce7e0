#include "daemon/symbols/worker/runtimes/v8/inlining.h"

#include <sys/param.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/hash.h"
#include "daemon/perf/byte-cursor.h"

#define SITES 2048
#define INSTRUCTIONS_ALIGNMENT 32
#define CODE_BYTES_MAX ((uint64_t)256 << 10)
#define POSITION_BYTES_MAX ((uint32_t)64 << 10)
#define SEARCH_BYTES 4096
/* The collector may move the functions, or put code that has some where there were none. */
#define LIST_KEEP_NS (10 * NS_PER_SECOND)

/* In a source position: 1 + an index into the inlinings, or 0 for the outer function. */
#define INLINING_SHIFT 31
#define INLINING_MASK 0xffff

/* What was found at an address, which holds while the code there has the same tables. */
struct inlining_site {
    uint64_t address;
    struct v8_identity function;
    uint64_t header; /* or 0 */
    uint64_t deoptimization;
    uint32_t inlining;

    uint32_t count;
    struct v8_identity *inlined;
    uint64_t listed_until_ns;
};

struct inlining_entry {
    uint64_t position; /* of the call */
    int32_t literal;   /* the index of the function, or -1 for the outer one */
    uint32_t padding;
};

static uint64_t code_of(const struct v8_heap *heap, uint64_t header) {
    const uint8_t offset = heap->layout->version->header_code;
    return offset > 0 ? v8_field(heap, header, offset) : header;
}

/* Searches downwards for the nearest. Returns 0 if there is none. */
static uint64_t find_header(const struct v8_heap *heap, uint64_t address, uint64_t lowest) {
    uint64_t words[SEARCH_BYTES / sizeof(uint64_t)];
    const uint64_t phase = heap->layout->version->header_size % INSTRUCTIONS_ALIGNMENT;

    for (uint64_t end = address - address % INSTRUCTIONS_ALIGNMENT; end > lowest;) {
        const uint64_t start = (end - 1) - (end - 1) % SEARCH_BYTES;
        if (!v8_read(heap, start, words, (uint32_t)(end - start)))
            return 0;
        for (; end > start; end -= INSTRUCTIONS_ALIGNMENT) {
            const uint64_t header = end - (phase ?: INSTRUCTIONS_ALIGNMENT);
            if (v8_is_object(words[(header - start) / sizeof(uint64_t)]) &&
                v8_type_of(heap, header + V8_TAG) == heap->layout->header_type)
                return header + V8_TAG;
        }
    }
    return 0;
}

static uint32_t inlining_in(uint64_t position) {
    return position >> INLINING_SHIFT & INLINING_MASK;
}

/* The table has differences: of the offset in the code, and of the position, in zigzag form. */
static uint32_t find_inlining(const struct v8_heap *heap, uint64_t table, uint64_t wanted) {
    static uint8_t bytes[POSITION_BYTES_MAX];
    const uint32_t size = v8_array_length(heap, table);
    const unsigned flag_bits = heap->layout->version->positions_have_flag_bits ? 2 : 1;
    uint64_t offset = 0, position = 0;

    if (size > sizeof(bytes) || !v8_read(heap, table - V8_TAG + V8_ARRAY_DATA, bytes, size))
        return 0;
    for (struct cursor cursor = cursor_over(bytes, size); cursor.left > 0;) {
        offset += cursor_varint(&cursor) >> flag_bits;
        if (offset > wanted)
            break;
        const uint64_t zigzag = cursor_varint(&cursor);
        position += zigzag >> 1 ^ -(zigzag & 1);
    }
    return inlining_in(position);
}

static uint64_t deoptimization_of(const struct v8_heap *heap, uint64_t header) {
    return v8_field(heap, code_of(heap, header), heap->layout->version->code_deoptimization);
}

/* From V8 13 on a wrapper stands between the two. */
static bool belongs_to(const struct v8_heap *heap, uint64_t deoptimization, uint64_t shared) {
    const uint64_t owner = v8_array_item(heap, deoptimization, heap->layout->version->shared_index);
    return owner == shared || v8_field(heap, owner, sizeof(uint64_t)) == shared;
}

static void look_up(struct inlining_site *site, const struct v8_heap *heap, uint64_t lowest) {
    const struct v8_version *version = heap->layout->version;
    uint32_t size = 0;

    site->header = find_header(heap, site->address, lowest);
    site->deoptimization = deoptimization_of(heap, site->header);
    site->inlining = 0;

    const uint64_t code = code_of(heap, site->header);
    const uint64_t offset = site->address - (site->header - V8_TAG + version->header_size);
    if (belongs_to(heap, site->deoptimization, site->function.shared) &&
        v8_read(heap, code - V8_TAG + version->code_size, &size, sizeof(size)) && offset < size)
        site->inlining = find_inlining(heap, v8_field(heap, code, version->code_positions), offset);
}

static size_t list_inlined(const struct v8_heap *heap, const struct inlining_site *site,
                           struct v8_identity ret[static V8_INLINED_MAX]) {
    const struct v8_version *version = heap->layout->version;
    const uint64_t entries = v8_array_item(heap, site->deoptimization, version->inlinings_index);
    const uint64_t literals = v8_array_item(heap, site->deoptimization, version->literals_index);
    const size_t entry_count = v8_array_length(heap, entries) / sizeof(struct inlining_entry);
    size_t count = 0;

    for (uint32_t inlining = site->inlining; inlining > 0; count++) {
        struct inlining_entry entry;
        if (count == V8_INLINED_MAX || inlining > entry_count ||
            !v8_read(heap, entries - V8_TAG + V8_ARRAY_DATA + (inlining - 1) * sizeof(entry),
                     &entry, sizeof(entry)))
            return 0;

        const uint64_t shared = entry.literal < 0
                                    ? site->function.shared
                                    : v8_array_item(heap, literals, (uint32_t)entry.literal);
        if (!v8_identify(heap, shared, &ret[count]))
            return 0;
        inlining = inlining_in(entry.position);
    }
    return count;
}

/* A later function may have both the address of the site's and that of its code. */
static bool is_still_there(const struct v8_heap *heap, const struct v8_identity *function) {
    struct v8_identity now = {0};

    return v8_identify(heap, function->shared, &now) && now.script_id == function->script_id &&
           now.literal_id == function->literal_id && now.name_hash == function->name_hash;
}

/* Returns whether the site now has a list, which may be empty. */
static bool make_list(struct inlining_site *site, const struct v8_heap *heap) {
    struct v8_identity inlined[V8_INLINED_MAX];

    free(MOVE(site->inlined));
    site->count = 0;
    if (site->inlining == 0)
        return site->header != 0;
    if (!belongs_to(heap, site->deoptimization, site->function.shared))
        return false;

    const size_t count = list_inlined(heap, site, inlined);
    if (count == 0 || !is_still_there(heap, &site->function) ||
        !(site->inlined = malloc(count * sizeof(*inlined))))
        return false;
    memcpy(site->inlined, inlined, count * sizeof(*inlined));
    site->count = (uint32_t)count;
    return true;
}

size_t v8_inlining_find(struct v8_inlining *cache, const struct v8_heap *heap,
                        const struct v8_place *place, const struct v8_identity *function,
                        struct v8_identity ret[static V8_INLINED_MAX]) {
    const uint64_t address = place->address;

    if (!cache->sites && !(cache->sites = calloc(SITES, sizeof(*cache->sites))))
        return 0;

    struct inlining_site *site = &cache->sites[hash_number(address) % SITES];
    const bool known = site->address == address && site->header != 0 &&
                       memcmp(&site->function, function, sizeof(*function)) == 0;
    /* To leave frames out is no wrong name, so that takes no look at the process. */
    if (known && site->count == 0 && place->sample_ns < site->listed_until_ns)
        return 0;
    if (!known || deoptimization_of(heap, site->header) != site->deoptimization) {
        free(site->inlined);
        *site = (struct inlining_site){.address = address, .function = *function};
        look_up(site, heap, MAX(place->mapping_start, address - MIN(address, CODE_BYTES_MAX)));
    }
    if (place->sample_ns >= site->listed_until_ns && make_list(site, heap))
        site->listed_until_ns = place->sample_ns + LIST_KEEP_NS;
    for (size_t i = 0; i < site->count; i++)
        ret[i] = site->inlined[i];
    return site->count;
}

void v8_inlining_deinit(struct v8_inlining *cache) {
    for (size_t i = 0; cache->sites && i < SITES; i++)
        free(cache->sites[i].inlined);
    free(MOVE(cache->sites));
}
