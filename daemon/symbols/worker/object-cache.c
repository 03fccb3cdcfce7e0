#include "daemon/symbols/worker/object-cache.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/hash.h"
#include "common/number-map.h"
#include "daemon/symbols/worker/answer-writer.h"
#include "daemon/symbols/worker/file-request.h"
#include "daemon/symbols/worker/sandbox.h"

#define OBJECTS_MAX 4096
#define OPEN_MAX_COUNT 256
#define LOCATION_BYTES_MAX ((size_t)8 << 20)
#define KEEP_NS (10 * NS_PER_MINUTE)
#define VDSO_ID 0

struct cached_location {
    struct location location;
    struct rule_step steps[]; /* and then the name */
};

/* What changes when a file is written over, or its inode goes to another. */
struct version {
    int64_t size;
    struct timespec modified;
    struct timespec changed;
};

struct object {
    uint64_t id;
    uint64_t used_ns;
    uint64_t verified_ns;        /* the version is right for whatever was mapped before */
    struct number_map locations; /* by location_key(); it owns them */
    size_t location_bytes;
    struct binary *binary; /* NULL while it is closed */
    int fd;
    bool was_read; /* since its pages were last dropped */
    bool not_elf;
    bool inspected; /* for runtimes */
    struct detected_runtime *detected;
    struct version version;

    int refusal;                /* why the daemon last had no file... */
    uint64_t refused_mapped_ns; /* ...for this mapping of it */
    uint64_t retry_ns;

    char build_id[BUILD_ID_TEXT_SIZE];
    UT_hash_handle hh;
};

static void close_file(struct object_cache *cache, struct object *object) {
    cache->open_count -= object->binary != NULL;
    binary_free(MOVE(object->binary));
    closep(&object->fd);
}

static void forget_locations(struct object_cache *cache, struct object *object) {
    for (size_t i = 0; i < object->locations.slot_count; i++)
        free(object->locations.slots[i].pointer);
    number_map_clear(&object->locations);
    cache->location_bytes -= object->location_bytes;
    object->location_bytes = 0;
}

static void forget(struct object_cache *cache, struct object *object) {
    HASH_DEL(cache->by_id, object);
    cache->last_used = NULL;
    close_file(cache, object);
    forget_locations(cache, object);
    free(object->detected);
    free(object);
}

static struct object *least_used(const struct object_cache *cache, bool only_open) {
    struct object *found = NULL;

    for (struct object *object = cache->by_id; object; object = object->hh.next)
        if ((!only_open || object->binary) && (!found || object->used_ns < found->used_ns))
            found = object;
    return found;
}

static struct object *get(struct object_cache *cache, uint64_t id) {
    struct object *object = cache->last_used;

    if (!object || object->id != id)
        HASH_FIND(hh, cache->by_id, &id, sizeof(id), object);
    if (object)
        return object;
    if (HASH_COUNT(cache->by_id) >= OBJECTS_MAX)
        forget(cache, least_used(cache, false));
    object = calloc(1, sizeof(*object));
    if (!object)
        return NULL;
    object->id = id;
    object->fd = -1;
    HASH_ADD(hh, cache->by_id, id, sizeof(object->id), object);
    if (HASH_ADDED(object->hh))
        return object;
    free(object);
    return NULL;
}

/* Forgets what was looked up in other contents. Returns whether they are the same. */
static bool verify(struct object_cache *cache, struct object *object, int fd) {
    struct stat status;

    sandbox_fstat(fd, &status);
    const struct version version = {status.st_size, status.st_mtim, status.st_ctim};
    /* Deleting a file changes its ctime, and ours may be the last descriptor for it. */
    const size_t compared = object->binary && status.st_nlink == 0
                                ? offsetof(struct version, changed)
                                : sizeof(version);
    const bool same = memcmp(&version, &object->version, compared) == 0;

    if (!same) {
        forget_locations(cache, object);
        object->not_elf = object->inspected = false;
        free(MOVE(object->detected));
    }
    object->version = version;
    object->verified_ns = clock_now_ns(CLOCK_MONOTONIC);
    return same;
}

/* Every 64-bit process has the same one as we do. Its section headers are at its end. */
static struct elf_file *borrow_vdso(void) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

    return header ? elf_file_borrow(header,
                                    header->e_shoff + (size_t)header->e_shnum * header->e_shentsize)
                  : NULL;
}

static void find_debug_file(struct binary *binary, struct file_request request) {
    const struct elf_file *file = binary_file(binary);
    uint32_t crc;
    const char *link = elf_file_debuglink(file, &crc);

    request.kind = FILE_DEBUG;
    request.first_candidate = 0;
    memcpy(request.build_id, file->build_id, sizeof(request.build_id));
    snprintf(request.debuglink, sizeof(request.debuglink), "%s", link ? link : "");
    while (binary_wants_debug(binary) && (link || *file->build_id)) {
        CLEANUP(closep) int fd = file_request_send(&request);
        if (fd < 0)
            return;
        binary_offer_debug(binary, elf_file_map(fd));
    }
}

static struct detected_runtime *detect_runtime(const struct object_cache *cache,
                                               const struct elf_file *file) {
    const struct arch *arch = arch_native();

    if (!arch || file->header.e_machine != arch->elf_machine ||
        file->header.e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    for (const struct language_runtime *const *runtime = cache->runtimes; *runtime; runtime++) {
        struct detected_runtime *detected = calloc(1, sizeof(*detected) + (*runtime)->state_size);
        if (detected && (*runtime)->detect(file, detected->state)) {
            detected->runtime = *runtime;
            return detected;
        }
        free(detected);
    }
    return NULL;
}

static void adopt(struct object_cache *cache, struct object *object, struct elf_file *file) {
    if (cache->open_count >= OPEN_MAX_COUNT)
        close_file(cache, least_used(cache, true));
    object->binary = binary_new(file, arch_native());
    object->not_elf = !file || !object->binary;
    if (object->not_elf)
        return;
    cache->open_count++;
    memcpy(object->build_id, file->build_id, sizeof(object->build_id));
    if (!object->inspected)
        object->detected = detect_runtime(cache, file);
    object->inspected = true;
}

static void open_file(struct object_cache *cache, struct object *object,
                      const struct object_key *key) {
    const struct mapping *mapping = key->mapping;
    const uint64_t now_ns = key->now_ns;
    struct file_request request = {
        .query_serial = key->query->serial, .kind = FILE_MAPPED, .mapping = key->index};

    if (mapping->kind == MAPPING_VDSO) {
        adopt(cache, object, borrow_vdso());
        object->verified_ns = UINT64_MAX;
        return;
    }
    /* After a refusal, another process that maps the file is worth a try at once. */
    if (now_ns < object->retry_ns &&
        (object->refusal == -ETIMEDOUT || object->refused_mapped_ns == mapping->mapped_ns))
        return;

    CLEANUP(closep) int fd = file_request_send(&request);
    if (fd < 0) {
        object->refusal = fd;
        object->refused_mapped_ns = mapping->mapped_ns;
        object->retry_ns = file_request_retry_ns(fd, now_ns);
        return;
    }
    verify(cache, object, fd);
    adopt(cache, object, elf_file_map(fd));
    if (!object->binary)
        return;
    object->fd = MOVE_FD(fd);
    find_debug_file(object->binary, request);
    binary_drop_pages(object->binary);
}

static uint64_t location_key(uint64_t offset, enum lookup lookup) {
    return offset << 2 | lookup;
}

static const struct location *describe(struct object_cache *cache, struct object *object,
                                       uint64_t offset, enum lookup lookup) {
    struct description description;

    if (cache->location_bytes > LOCATION_BYTES_MAX)
        for (struct object *other = cache->by_id; other; other = other->hh.next)
            forget_locations(cache, other);

    binary_describe(object->binary, offset, lookup, &description);
    const size_t steps_size = description.rule.count * sizeof(struct rule_step);
    const size_t name_size = strlen(description.name) + 1;
    const size_t size = sizeof(struct cached_location) + steps_size + name_size;
    struct cached_location *cached = malloc(size);
    if (!cached)
        return NULL;

    char *name = mempcpy(cached->steps, description.steps, steps_size);
    cached->location = (struct location){
        .name = memcpy(name, description.name, name_size),
        .build_id = object->build_id,
        .function_offset = description.function_offset,
        .digest = found_frame_digest(&(struct found_frame){.file_id = object->id,
                                                           .offset = description.function_offset,
                                                           .name = description.name,
                                                           .build_id = object->build_id}),
        .rule = description.rule,
        .return_kind = description.return_kind,
        .too_many_symbols = binary_has_too_many_symbols(object->binary),
        .in_runtime = object->detected != NULL,
    };
    cached->location.rule.steps = cached->steps;
    const struct number_slot slot = {location_key(offset, lookup), .pointer = &cached->location};
    if (number_map_add(&object->locations, slot) < 0) {
        free(cached);
        return NULL;
    }
    const size_t bytes = size + NUMBER_MAP_ENTRY_BYTES_MAX;
    object->location_bytes += bytes;
    cache->location_bytes += bytes;
    return &cached->location;
}

static const struct location *find_cached(const struct object *object,
                                          const struct mapping *mapping, uint64_t key) {
    const struct number_slot *slot = number_map_find(&object->locations, key);

    return slot && mapping->mapped_ns <= object->verified_ns ? slot->pointer : NULL;
}

static struct object *use(struct object_cache *cache, const struct object_key *key) {
    const struct mapping *mapping = key->mapping;
    const bool is_vdso = mapping->kind == MAPPING_VDSO;

    /* A 32-bit process has another vDSO than ours. */
    if (mapping->kind == MAPPING_ANONYMOUS || (is_vdso && mapping->end <= UINT32_MAX))
        return NULL;
    struct object *object = get(cache, is_vdso ? VDSO_ID : mapping->file_id);
    if (!object)
        return NULL;
    cache->last_used = object;
    object->used_ns = key->now_ns;
    return object->not_elf && mapping->mapped_ns <= object->verified_ns ? NULL : object;
}

static bool ensure_open(struct object_cache *cache, struct object *object,
                        const struct object_key *key) {
    const uint64_t outer_input = atomic_exchange(&cache->current_input->id, object->id);

    if (object->fd >= 0 && object->verified_ns < MAX(key->now_ns, key->mapping->mapped_ns) &&
        !verify(cache, object, object->fd))
        close_file(cache, object);
    if (!object->binary)
        open_file(cache, object, key);
    cache->current_input->id = outer_input;
    object->was_read = true;
    return object->binary != NULL;
}

const struct location *object_cache_find(struct object_cache *cache, const struct object_key *key,
                                         uint64_t address, enum lookup lookup) {
    const struct mapping *mapping = key->mapping;
    const uint64_t offset = address - mapping->start + mapping->offset;
    struct object *object = use(cache, key);
    if (!object)
        return NULL;

    const struct location *location = find_cached(object, mapping, location_key(offset, lookup));
    if (location || !ensure_open(cache, object, key) ||
        (location = find_cached(object, mapping, location_key(offset, lookup))))
        return location;
    const uint64_t outer_input = atomic_exchange(&cache->current_input->id, object->id);
    location = describe(cache, object, offset, lookup);
    cache->current_input->id = outer_input;
    return location;
}

const struct elf_file *object_cache_open(struct object_cache *cache, const struct object_key *key) {
    struct object *object = use(cache, key);
    return object && ensure_open(cache, object, key) ? binary_file(object->binary) : NULL;
}

const struct detected_runtime *object_cache_runtime(struct object_cache *cache,
                                                    const struct object_key *key) {
    struct object *object = use(cache, key);
    if (!object)
        return NULL;

    const bool known = object->inspected && key->mapping->mapped_ns <= object->verified_ns;
    return known || ensure_open(cache, object, key) ? object->detected : NULL;
}

bool object_cache_tidy(struct object_cache *cache, uint64_t idle_ns, uint64_t now_ns) {
    for (struct object *object = cache->by_id, *next; object; object = next) {
        next = object->hh.next;
        cache->current_input->id = object->id;
        const bool was_read = object->was_read;
        object->was_read = false;
        if (object->used_ns + KEEP_NS < now_ns)
            forget(cache, object);
        else if (object->used_ns < idle_ns)
            close_file(cache, object);
        else if (object->binary && was_read)
            binary_drop_pages(object->binary);
    }
    cache->current_input->id = 0;
    return cache->open_count > 0;
}
