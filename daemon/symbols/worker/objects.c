#include "daemon/symbols/worker/objects.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/hash.h"
#include "daemon/symbols/worker/binary.h"
#include "daemon/symbols/worker/supply.h"

#define OBJECTS_MAX 4096
#define OPEN_MAX_COUNT 256
#define LOCATION_BYTES_MAX ((size_t)8 << 20)
#define KEEP_NS (10 * NS_PER_MINUTE)
#define VDSO_ID 0

struct cached {
    uint64_t offset;
    struct location location;
    UT_hash_handle hh;
    struct step steps[]; /* and then the name */
};

/* What changes when a file is written over, or its inode goes to another. */
struct stamp {
    int64_t size;
    struct timespec modified;
    struct timespec changed;
};

struct object {
    uint64_t id;
    uint64_t used_ns;
    struct binary *binary; /* NULL while it is closed */
    int fd;
    bool not_elf;
    struct stamp stamp;
    uint64_t verified_ns; /* the stamp is right for whatever was mapped before */

    int refusal;                /* why the daemon last had no file... */
    uint64_t refused_mapped_ns; /* ...for this mapping of it */
    uint64_t retry_ns;

    char build_id[BUILD_ID_TEXT_SIZE];
    struct cached *locations;
    size_t location_bytes;
    UT_hash_handle hh;
};

static void close_file(struct objects *objects, struct object *object) {
    objects->open_count -= object->binary != NULL;
    binary_free(MOVE(object->binary));
    closep(&object->fd);
}

static void forget_locations(struct objects *objects, struct object *object) {
    HASH_RELEASE_ALL(object->locations, free);
    objects->location_bytes -= object->location_bytes;
    object->location_bytes = 0;
}

static void forget(struct objects *objects, struct object *object) {
    close_file(objects, object);
    forget_locations(objects, object);
    HASH_DEL(objects->by_id, object);
    free(object);
}

static struct object *least_used(const struct objects *objects, bool only_open) {
    struct object *found = NULL;

    for (struct object *object = objects->by_id; object; object = object->hh.next)
        if ((!only_open || object->binary) && (!found || object->used_ns < found->used_ns))
            found = object;
    return found;
}

static struct object *get(struct objects *objects, uint64_t id) {
    struct object *object;

    HASH_FIND(hh, objects->by_id, &id, sizeof(id), object);
    if (object)
        return object;
    if (HASH_COUNT(objects->by_id) >= OBJECTS_MAX)
        forget(objects, least_used(objects, false));
    object = calloc(1, sizeof(*object));
    if (!object)
        return NULL;
    object->id = id;
    object->fd = -1;
    HASH_ADD(hh, objects->by_id, id, sizeof(object->id), object);
    if (HASH_ADDED(object->hh))
        return object;
    free(object);
    return NULL;
}

/* Forgets what was looked up in other contents. Returns whether they are the same. */
static bool verify(struct objects *objects, struct object *object, int fd) {
    struct stat status;

    supply_stat(fd, &status);
    const struct stamp stamp = {status.st_size, status.st_mtim, status.st_ctim};
    /* Deleting a file changes its ctime, and ours may be the last descriptor for it. */
    const size_t compared =
        object->binary && status.st_nlink == 0 ? offsetof(struct stamp, changed) : sizeof(stamp);
    const bool same = memcmp(&stamp, &object->stamp, compared) == 0;

    if (!same) {
        forget_locations(objects, object);
        object->not_elf = false;
    }
    object->stamp = stamp;
    object->verified_ns = clock_now_ns(CLOCK_MONOTONIC);
    return same;
}

/* Every 64-bit process has the same one as we do. Its section headers are at its end. */
static struct image *borrow_vdso(void) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

    return header ? image_borrow(header,
                                 header->e_shoff + (size_t)header->e_shnum * header->e_shentsize)
                  : NULL;
}

static void seek_debug_file(struct binary *binary, struct file_request request) {
    const struct image *image = binary_image(binary);
    uint32_t crc;
    const char *link = image_debuglink(image, &crc);

    request.kind = FILE_DEBUG;
    request.first_candidate = 0;
    memcpy(request.build_id, image->build_id, sizeof(request.build_id));
    snprintf(request.debuglink, sizeof(request.debuglink), "%s", link ? link : "");
    while (binary_wants_debug(binary) && (link || *image->build_id)) {
        CLEANUP(closep) int fd = supply_ask(&request);
        if (fd < 0)
            return;
        binary_offer_debug(binary, image_map(fd));
    }
}

static void adopt(struct objects *objects, struct object *object, struct image *image) {
    if (objects->open_count >= OPEN_MAX_COUNT)
        close_file(objects, least_used(objects, true));
    object->binary = binary_new(image, machine_native());
    object->not_elf = !image || !object->binary;
    if (object->not_elf)
        return;
    objects->open_count++;
    memcpy(object->build_id, image->build_id, sizeof(object->build_id));
}

static void open_file(struct objects *objects, struct object *object, const struct query *query,
                      const struct mapping *mapping, uint32_t index, uint64_t now_ns) {
    struct file_request request = {
        .query_serial = query->serial, .kind = FILE_MAPPED, .mapping = index};

    if (mapping->kind == MAPPING_VDSO) {
        adopt(objects, object, borrow_vdso());
        object->verified_ns = UINT64_MAX;
        return;
    }
    /* Another process may still be there to lead to it. */
    if (now_ns < object->retry_ns &&
        (object->refusal == -ETIMEDOUT || object->refused_mapped_ns == mapping->mapped_ns))
        return;

    CLEANUP(closep) int fd = supply_ask(&request);
    if (fd < 0) {
        object->refusal = fd;
        object->refused_mapped_ns = mapping->mapped_ns;
        object->retry_ns = supply_retry_ns(fd, now_ns);
        return;
    }
    verify(objects, object, fd);
    adopt(objects, object, image_map(fd));
    if (!object->binary)
        return;
    object->fd = MOVE_FD(fd);
    seek_debug_file(object->binary, request);
    binary_shed(object->binary);
}

static const struct location *describe(struct objects *objects, struct object *object,
                                       uint64_t offset) {
    struct description description;

    if (objects->location_bytes > LOCATION_BYTES_MAX)
        for (struct object *other = objects->by_id; other; other = other->hh.next)
            forget_locations(objects, other);

    binary_describe(object->binary, offset, &description);
    const size_t steps_size = description.rule.count * sizeof(struct step);
    const size_t name_size = strlen(description.name) + 1;
    const size_t size = sizeof(struct cached) + steps_size + name_size;
    struct cached *cached = malloc(size);
    if (!cached)
        return NULL;

    char *name = mempcpy(cached->steps, description.steps, steps_size);
    cached->offset = offset;
    cached->location = (struct location){
        .name = memcpy(name, description.name, name_size),
        .build_id = object->build_id,
        .function_offset = description.function_offset,
        .rule = description.rule,
    };
    cached->location.rule.steps = cached->steps;
    HASH_ADD(hh, object->locations, offset, sizeof(cached->offset), cached);
    if (!HASH_ADDED(cached->hh)) {
        free(cached);
        return NULL;
    }
    object->location_bytes += size;
    objects->location_bytes += size;
    return &cached->location;
}

static const struct location *find_cached(const struct object *object,
                                          const struct mapping *mapping, uint64_t offset) {
    const struct cached *cached = NULL;

    if (mapping->mapped_ns <= object->verified_ns)
        HASH_FIND(hh, object->locations, &offset, sizeof(offset), cached);
    return cached ? &cached->location : NULL;
}

const struct location *objects_find(struct objects *objects, const struct query *query,
                                    const struct mapping *mappings, uint32_t index,
                                    uint64_t address, uint64_t now_ns) {
    const struct mapping *mapping = &mappings[index];
    const uint64_t offset = address - mapping->start + mapping->offset;
    const bool is_vdso = mapping->kind == MAPPING_VDSO;

    if (is_vdso && mapping->end <= UINT32_MAX) /* a 32-bit process has another */
        return NULL;
    struct object *object = get(objects, is_vdso ? VDSO_ID : mapping->file_id);
    if (!object)
        return NULL;
    object->used_ns = now_ns;
    const struct location *location = find_cached(object, mapping, offset);
    if (location || (object->not_elf && mapping->mapped_ns <= object->verified_ns))
        return location;

    objects->at_hand->id = object->id;
    if (object->fd >= 0 && object->verified_ns < MAX(now_ns, mapping->mapped_ns) &&
        !verify(objects, object, object->fd))
        close_file(objects, object);
    if (!object->binary)
        open_file(objects, object, query, mapping, index, now_ns);
    if (object->binary && !(location = find_cached(object, mapping, offset)))
        location = describe(objects, object, offset);
    objects->at_hand->id = 0;
    return location;
}

bool objects_tidy(struct objects *objects, uint64_t idle_ns, uint64_t now_ns) {
    for (struct object *object = objects->by_id, *next; object; object = next) {
        next = object->hh.next;
        objects->at_hand->id = object->id;
        if (object->used_ns + KEEP_NS < now_ns)
            forget(objects, object);
        else if (object->used_ns < idle_ns)
            close_file(objects, object);
        else if (object->binary)
            binary_shed(object->binary);
    }
    objects->at_hand->id = 0;
    return objects->open_count > 0;
}
