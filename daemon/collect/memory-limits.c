#include "daemon/collect/memory-limits.h"

#include <sys/param.h>
#include <unistd.h>

#include "common/array.h"
#include "common/clock.h"
#include "common/kernel-file.h"
#include "common/text.h"
#include "daemon/collect/cgroup-files.h"

#define CGROUPS_PER_TICK 128
#define LIMIT_KEEP_NS (10 * NS_PER_MINUTE)

/* Pages that were taken away are missed for a while after. */
#define SHORTAGE_LINGERS_NS (5 * NS_PER_SECOND)

/* A cgroup that refills its memory reads its pages again long before it stalls at its limit. */
#define REFAULTS_DISK_WAIT_MIN_NS (100 * NS_PER_MS)

/* v1 shows "no limit" as a number just below 2^63. */
#define UNLIMITED_BYTES (UINT64_C(1) << 62)

/* The two limits that a memory cgroup may have, the one that is met first before the other. */
#define LIMIT_KINDS 2

struct limit_files {
    const char *size;
    const char *usage;
    const char *hits;
    const char *hits_key; /* NULL if that file is one number */
};

static const struct limit_files v2_files[LIMIT_KINDS] = {
    {"memory.high", "memory.current", "memory.events.local", "high"},
    {"memory.max", "memory.current", "memory.events.local", "max"},
};

static const struct limit_files v1_files[LIMIT_KINDS] = {
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "memory.failcnt", NULL},
    {"memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes", "memory.memsw.failcnt", NULL},
};

struct memory_limit {
    struct path_entry entry;
    uint64_t hits[LIMIT_KINDS];
    uint64_t reached_ns; /* the last tick in which it was hit... */
    uint64_t bytes;      /* ...at this size */
};

struct sufferer {
    struct cgroup_entry entry;
    bool has_refaults;
    uint64_t refaults; /* its memory cgroup's total, in pages */
};

void memory_limits_init(struct memory_limits *limits, const struct environment *env,
                        const struct hierarchy *memory) {
    *limits = (struct memory_limits){
        .env = env,
        .memory = memory,
        .started_ns = history_clock_now_ns(env->clock),
        .table.entry_size = sizeof(struct sufferer),
    };
}

void memory_limits_deinit(struct memory_limits *limits) {
    cgroup_table_deinit(&limits->table);
    HASH_RELEASE_ALL(limits->limits, free);
}

/* These two counters leave out reclaim for a cgroup's limit. */
static void read_host(struct memory_limits *limits) {
    CLEANUP(fclosep) FILE *file = fopen("/proc/vmstat", "re");
    uint64_t scanned = 1; /* 0 stands for no reading */
    char line[128];

    if (!file)
        return;
    for (int found = 0; found < 2 && fgets(line, sizeof(line), file);) {
        uint64_t pages;
        if (text_find_value(line, "pgscan_kswapd", &pages) == 0 ||
            text_find_value(line, "pgscan_direct", &pages) == 0) {
            scanned += pages;
            found++;
        }
    }
    if (limits->host_scanned_pages > 0 && scanned > limits->host_scanned_pages)
        limits->host_short_ns = limits->env->store->tick_from_ns;
    limits->host_scanned_pages = scanned;
}

static bool may_be_short(const struct cgroup *cgroup) {
    return cgroup_own_pending(cgroup, METRIC_MEMORY_WAIT) > 0 ||
           (cgroup->parent && cgroup_own_pending(cgroup, METRIC_READ_BYTES) > 0 &&
            cgroup_own_pending(cgroup, METRIC_DISK_WAIT) >= REFAULTS_DISK_WAIT_MIN_NS);
}

void memory_limits_begin_tick(struct memory_limits *limits) {
    const struct store *store = limits->env->store;

    path_table_forget(&limits->limits, store->tick_from_ns - LIMIT_KEEP_NS);
    cgroup_table_tick(&limits->table, &store->tree);
    read_host(limits);
    limits->reads_left = CGROUPS_PER_TICK;
    for (size_t i = 0; i < store->active_count; i++) {
        struct cgroup_entry *entry = may_be_short(store->active[i])
                                         ? cgroup_table_get(&limits->table, store->active[i])
                                         : NULL;
        if (entry)
            cgroup_table_enqueue(&limits->table, entry, false);
    }
}

static int read_hits(const struct memory_limits *limits, const char *path,
                     const struct limit_files *files, uint64_t *ret) {
    char text[256];

    if (!files->hits_key)
        return cgroup_read_number(limits->memory, path, files->hits, ret);
    const ssize_t length = hierarchy_read(limits->memory, path, files->hits, text, sizeof(text));
    return length < 0 ? (int)length : text_find_value(text, files->hits_key, ret);
}

/* `is_new`: whatever hits it has had were in this run of the daemon. */
static void read_limit(const struct memory_limits *limits, struct memory_limit *limit,
                       bool is_new) {
    const uint64_t now_ns = limits->env->store->tick_from_ns;
    const bool has_baseline = is_new || limit->entry.used_ns > 0;

    limit->entry.used_ns = now_ns;
    for (size_t kind = 0; kind < LIMIT_KINDS; kind++) {
        const struct limit_files *files = &(limits->memory->id == 0 ? v2_files : v1_files)[kind];
        uint64_t size;
        uint64_t hits;
        uint64_t used;

        if (cgroup_read_number(limits->memory, limit->entry.path, files->size, &size) < 0 ||
            size >= UNLIMITED_BYTES || read_hits(limits, limit->entry.path, files, &hits) < 0)
            continue;
        const bool changed = hits > 0 && hits != limit->hits[kind];
        limit->hits[kind] = hits;
        if (changed && limit->reached_ns != now_ns &&
            (has_baseline ||
             (cgroup_read_number(limits->memory, limit->entry.path, files->usage, &used) == 0 &&
              used >= size - size / 8))) {
            limit->reached_ns = now_ns;
            limit->bytes = size;
        }
    }
}

/* The one above a memory cgroup that was reached last, and of those the nearest. */
static const struct memory_limit *find_reached(struct memory_limits *limits, const char *path,
                                               bool is_new) {
    const uint64_t now_ns = limits->env->store->tick_from_ns;
    const struct memory_limit *reached = NULL;

    for (const char *end = path; end[0] == '/' && end[1];) {
        end = strchrnul(end + 1, '/');
        struct memory_limit *limit =
            path_table_get(&limits->limits, sizeof(*limit), path, (size_t)(end - path));
        if (!limit)
            break;
        if (limit->entry.used_ns != now_ns)
            read_limit(limits, limit, is_new && !*end);
        if (limit->reached_ns + SHORTAGE_LINGERS_NS >= now_ns &&
            (!reached || limit->reached_ns >= reached->reached_ns))
            reached = limit;
    }
    return reached;
}

/* The kernel counts the wait for a page as a memory stall only if the page was in active use, which
 * in thrashing few get to be. The rest is disk wait, and only the refaults show what it is for. A
 * memory cgroup may hold other tasks too, so it is no more than these tasks read. */
static void add_refaults(const struct memory_limits *limits, struct sufferer *sufferer,
                         const struct cgroup *cgroup, const char *place) {
    const uint64_t read_bytes = cgroup_own_pending(cgroup, METRIC_READ_BYTES);
    char text[8192];
    uint64_t pages;

    if (read_bytes == 0 ||
        hierarchy_read(limits->memory, place, "memory.stat", text, sizeof(text)) < 0 ||
        text_find_value(text, "workingset_refault_file", &pages) < 0)
        return;
    if (sufferer->has_refaults && pages > sufferer->refaults)
        store_add_own(limits->env->store, cgroup, OWN_REFAULT_BYTES,
                      MIN((pages - sufferer->refaults) * (uint64_t)getpagesize(), read_bytes));
    sufferer->refaults = pages;
    sufferer->has_refaults = true;
}

static void explain(struct memory_limits *limits, struct sufferer *sufferer,
                    const struct cgroup *cgroup, uint64_t wait_ns) {
    struct cgroup_entry *entry = &sufferer->entry;
    struct store *store = limits->env->store;
    CLEANUP(freep) char *path = text_unescape(cgroup->path);
    const struct memory_limit *limit = NULL;
    char escaped[TREE_PATH_MAX];

    if (path && limits->memory->fd >= 0) {
        char *found = cgroup_find_under(limits->memory, &limits->env->hierarchy, path, 0);
        if (found) {
            free(entry->controller_path);
            entry->controller_path = found;
        }
        const char *place = entry->controller_path ? entry->controller_path : path;
        limit = find_reached(limits, place,
                             cgroup->created_ns > limits->started_ns && strcmp(place, path) == 0);
        /* Without a stall, nothing says that a shared memory cgroup's refaults are its own. Its own
         * has its path, perhaps below a prefix. */
        if (wait_ns > 0 || text_ends_with(place, path))
            add_refaults(limits, sufferer, cgroup, place);
    }

    if (wait_ns == 0)
        return;
    if (limit && limit->reached_ns >= limits->host_short_ns)
        store_add_detail(
            store, cgroup, BREAKDOWN_MEMORY_LIMIT,
            &(struct detail){
                .cgroup = text_escape_into(escaped, sizeof(escaped), limit->entry.path),
                .number = limit->bytes,
            },
            wait_ns);
    else if (limits->host_short_ns + SHORTAGE_LINGERS_NS >= store->tick_from_ns)
        store_add_detail(store, cgroup, BREAKDOWN_MEMORY_LIMIT, &(struct detail){.cgroup = "/"},
                         wait_ns);
}

bool memory_limits_read_next(struct memory_limits *limits) {
    struct sufferer *sufferer =
        limits->reads_left > 0 ? cgroup_table_dequeue(&limits->table) : NULL;
    if (!sufferer)
        return false;

    const struct cgroup *cgroup =
        tree_find_serial(&limits->env->store->tree, sufferer->entry.serial);
    if (cgroup && may_be_short(cgroup)) {
        explain(limits, sufferer, cgroup, cgroup_own_pending(cgroup, METRIC_MEMORY_WAIT));
        limits->reads_left--;
    }
    return true;
}
