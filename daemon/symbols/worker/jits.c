#include "daemon/symbols/worker/jits.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/hash.h"
#include "daemon/symbols/worker/jitmap.h"
#include "daemon/symbols/worker/supply.h"

#define KEEP_NS (5 * NS_PER_MINUTE)
#define QUICK_RETRIES 3
/* Of a longer backlog only the end is read. */
#define BACKLOG_BYTES_MAX ((off_t)32 << 20)

struct jit {
    uint64_t process_serial;
    uint64_t used_ns;
    uint64_t read_ns;
    uint64_t retry_ns; /* earlier samples do not ask for the file again */
    unsigned refusals;
    int fd;
    ino_t inode;
    off_t position;
    uint64_t tail_hash; /* of what comes just before it */
    struct jitmap map;
};

static void release(struct jit **slot) {
    if (!*slot)
        return;
    closep(&(*slot)->fd);
    jitmap_deinit(&(*slot)->map);
    free(MOVE(*slot));
}

static struct jit *get(struct jits *jits, uint64_t process_serial) {
    struct jit **victim = jits->slots;

    for (struct jit **slot = jits->slots; slot < jits->slots + JITS_MAX; slot++) {
        if (*slot && (*slot)->process_serial == process_serial)
            return *slot;
        if (*victim && (!*slot || (*slot)->used_ns < (*victim)->used_ns))
            victim = slot;
    }
    release(victim);
    *victim = malloc(sizeof(**victim));
    if (*victim)
        **victim = (struct jit){.process_serial = process_serial, .fd = -1};
    return *victim;
}

static uint64_t hash_tail(const struct jit *jit) {
    char tail[256];
    const off_t wanted = MIN(jit->position, (off_t)sizeof(tail));
    const ssize_t size = pread(jit->fd, tail, (size_t)wanted, jit->position - wanted);

    return size > 0 ? XXH3_64bits(tail, (size_t)size) : 0;
}

static void read_on(struct jit *jit) {
    static char chunk[64 << 10];
    struct stat status;

    if (supply_stat(jit->fd, &status) < 0)
        return;
    /* A JVM writes each dump over the last, in the same inode. */
    if (status.st_ino != jit->inode || status.st_size < jit->position ||
        hash_tail(jit) != jit->tail_hash) {
        jitmap_deinit(&jit->map);
        jit->inode = status.st_ino;
        jit->position = 0;
    }
    if (status.st_size - jit->position > BACKLOG_BYTES_MAX) {
        jit->position = status.st_size - BACKLOG_BYTES_MAX;
        jitmap_deinit(&jit->map);
        jitmap_feed(&jit->map, "#", 1); /* spoils the line that was cut */
    }
    for (ssize_t size; jit->position < status.st_size &&
                       (size = pread(jit->fd, chunk, sizeof(chunk), jit->position)) > 0;
         jit->position += size)
        jitmap_feed(&jit->map, chunk, (size_t)size);
    jit->tail_hash = hash_tail(jit);
    /* The next look opens the file that has taken its place. */
    if (status.st_nlink == 0)
        closep(&jit->fd);
}

/* A process is often sampled just before it writes its map, so at first any later sample asks
 * again. */
static void open_map(struct jit *jit, const struct query *query, uint64_t now_ns) {
    jit->fd =
        supply_ask(&(struct file_request){.query_serial = query->serial, .kind = FILE_JIT_MAP});
    jit->refusals = jit->fd < 0 ? jit->refusals + 1 : 0;
    jit->retry_ns = jit->refusals > QUICK_RETRIES || jit->fd == -ETIMEDOUT
                        ? supply_retry_ns(jit->fd, now_ns)
                        : now_ns;
}

const char *jits_find(struct jits *jits, const struct query *query, uint64_t address,
                      uint64_t now_ns) {
    struct jit *jit = get(jits, query->process_serial);
    if (!jit)
        return NULL;

    jit->used_ns = now_ns;
    jits->at_hand->id = query->process_serial;
    if (jit->fd < 0 && query->time_ns >= jit->retry_ns)
        open_map(jit, query, now_ns);
    if (jit->fd >= 0 && jit->read_ns <= query->time_ns) {
        jit->read_ns = now_ns;
        read_on(jit);
    }
    jits->at_hand->id = 0;
    return jitmap_find(&jit->map, address);
}

bool jits_tidy(struct jits *jits, uint64_t idle_ns, uint64_t now_ns) {
    bool open = false;

    for (struct jit **slot = jits->slots; slot < jits->slots + JITS_MAX; slot++) {
        if (*slot && (*slot)->used_ns + KEEP_NS < now_ns)
            release(slot);
        else if (*slot && (*slot)->used_ns < idle_ns)
            closep(&(*slot)->fd);
        open |= *slot && (*slot)->fd >= 0;
    }
    return open;
}

void jits_clear(struct jits *jits) {
    for (size_t i = 0; i < JITS_MAX; i++)
        release(&jits->slots[i]);
}
