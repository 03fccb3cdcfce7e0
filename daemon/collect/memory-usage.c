#include "daemon/collect/memory-usage.h"

#include <fcntl.h>
#include <sys/param.h>

#include "common/array.h"
#include "common/clock.h"
#include "common/kernel-file.h"
#include "common/text.h"
#include "daemon/collect/cgroup-files.h"
#include "daemon/host/process.h"

#define TURNS_PER_TICK 32
#define CHANGING_MAX 256
#define IDLE_PER_TICK 8
#define IDLE_PER_TICK_AT_START 256

/* Less in a tick than these changes a cgroup's use too little to read it out of turn. */
#define CHANGING_FAULTS 64
#define CHANGING_BYTES (256 << 10)

#define GAIN_MIN_BYTES (UINT64_C(1) << 20)
#define PEAK_KEEP_NS NS_PER_MINUTE
#define LOOKUP_KEEP_NS (10 * NS_PER_SECOND)
#define LOOKUP_PAUSE_MAX_NS NS_PER_MINUTE
#define PROCESSES_COMPARED_MAX 32
/* To list a v1 cgroup, the kernel sorts all its threads. That takes one part in so many of a CPU.
 */
#define LISTING_PAUSE_FACTOR 10000

struct memory_account {
    struct cgroup_entry entry;
    uint64_t lookup_due_ns; /* of its cgroup in another hierarchy */
    bool was_empty;         /* at the last such look-up, and it has not run since */
    uint64_t peak_bytes;    /* only use beyond this is a gain */
    uint64_t peak_ns;       /* 0 before the first reading */
    uint64_t named_ns;
    char comm[COMM_SIZE]; /* its largest process at that time */
};

void memory_usage_init(struct memory_usage *usage, const struct environment *env,
                       const struct hierarchy *memory) {
    *usage = (struct memory_usage){
        .env = env,
        .memory = memory,
        .host_fd = -1,
        .started_ns = history_clock_now_ns(env->clock),
        .table.entry_size = sizeof(struct memory_account),
    };
}

void memory_usage_deinit(struct memory_usage *usage) {
    cgroup_table_deinit(&usage->table);
    free(usage->shared_path);
    closep(&usage->host_fd);
}

/* The root has no file of its own on v2, and on v1 one that leaves out the kernel. */
static void read_host(struct memory_usage *usage) {
    struct store *store = usage->env->store;
    uint64_t total_kib;
    uint64_t free_kib;
    uint64_t anonymous_kib = 0;
    uint64_t shared_kib = 0;
    char text[2048];

    if (file_read_again(&usage->host_fd, "/proc/meminfo", text, sizeof(text)) < 0 ||
        text_find_value(text, "MemTotal:", &total_kib) < 0 ||
        text_find_value(text, "MemFree:", &free_kib) < 0)
        return;
    store_set_gauge(store, store->tree.root, METRIC_MEMORY, (total_kib - free_kib) << 10);

    text_find_value(text, "AnonPages:", &anonymous_kib);
    text_find_value(text, "Shmem:", &shared_kib);
    const uint64_t bytes = (anonymous_kib + shared_kib) << 10;
    if (usage->anonymous_bytes > 0 && bytes > usage->anonymous_bytes)
        usage->anonymous_growth = bytes - usage->anonymous_bytes;
    usage->anonymous_bytes = bytes;
}

static void enqueue(struct memory_usage *usage, const struct cgroup *cgroup, bool urgent) {
    struct memory_account *account =
        cgroup->parent && cgroup->removed_ns == 0 ? cgroup_table_get(&usage->table, cgroup) : NULL;

    if (account) {
        account->was_empty &= !cgroup->pending;
        cgroup_table_enqueue(&usage->table, &account->entry, urgent);
        usage->reads_left += urgent;
    }
}

static void enqueue_idle(struct memory_usage *usage) {
    const struct tree *tree = &usage->env->store->tree;
    const struct cgroup *cgroup = tree_find_serial(tree, usage->idle_serial);

    /* If it has been forgotten, its successor takes a search. */
    for (const struct cgroup *at = tree->by_serial; !cgroup && at; at = at->hh.next)
        if (!at->hh.next || ((const struct cgroup *)at->hh.next)->serial > usage->idle_serial)
            cgroup = at;
    for (int left = usage->has_read_all ? IDLE_PER_TICK : IDLE_PER_TICK_AT_START;
         cgroup && left > 0 && (cgroup = cgroup->hh.next);) {
        enqueue(usage, cgroup, true);
        left -= cgroup->removed_ns == 0;
    }
    usage->idle_serial = cgroup ? cgroup->serial : 0;
    usage->has_read_all |= !cgroup;
}

void memory_usage_begin_tick(struct memory_usage *usage) {
    const struct store *store = usage->env->store;
    size_t changing = 0;

    usage->anonymous_growth = usage->explained_bytes = 0;
    if (usage->memory->fd < 0)
        return;
    read_host(usage);
    usage->reads_left = TURNS_PER_TICK;
    enqueue_idle(usage);
    for (size_t i = 0; i < store->active_count; i++) {
        const struct cgroup *cgroup = store->active[i];
        const uint64_t *values = cgroup->pending->values;
        const bool urgent =
            changing < CHANGING_MAX && cgroup->removed_ns == 0 &&
            (values[METRIC_FAULTS] >= CHANGING_FAULTS ||
             values[METRIC_READ_BYTES] + values[METRIC_WRITE_BYTES] >= CHANGING_BYTES ||
             values[METRIC_MEMORY_WAIT] > 0 ||
             cgroup->created_ns + NS_PER_SECOND > store->tick_from_ns);
        changing += urgent;
        enqueue(usage, cgroup, urgent);
    }
}

/* Whether a memory cgroup holds processes, and none but those of a watched cgroup. */
static bool holds_only(struct memory_usage *usage, const char *memory_path, const char *path) {
    const uint64_t now_ns = usage->env->store->tick_from_ns;
    pid_t pids[PROCESSES_COMPARED_MAX];
    char found[PATH_MAX];

    if (now_ns < usage->shared_until_ns && text_equal(memory_path, usage->shared_path))
        return false;
    const uint64_t cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
    const size_t count = cgroup_read_pids(usage->memory, memory_path, pids, ARRAY_SIZE(pids));
    const uint64_t cost_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    for (size_t i = 0; i < count; i++)
        if (hierarchy_path_of(&usage->env->hierarchy, pids[i], found) == 0 &&
            strcmp(found, path) != 0) {
            free(usage->shared_path);
            usage->shared_path = strdup(memory_path);
            usage->shared_until_ns =
                now_ns + MIN(LISTING_PAUSE_FACTOR * cost_ns, LOOKUP_PAUSE_MAX_NS);
            return false;
        }
    return count > 0;
}

/* For a cgroup without a memory cgroup of the same path: one elsewhere that it has to itself. */
static void look_elsewhere(struct memory_usage *usage, struct memory_account *account,
                           const struct cgroup *cgroup, const char *path) {
    const uint64_t now_ns = usage->env->store->tick_from_ns;
    const uint64_t age_ns = cgroup->created_ns > usage->started_ns
                                ? now_ns - MIN(now_ns, cgroup->created_ns)
                                : UINT64_MAX;

    /* One that was empty has no processes to go by until it runs. */
    if (account->was_empty)
        return;
    CLEANUP(freep) char *found = cgroup_find_under(usage->memory, &usage->env->hierarchy, path, 0);
    account->was_empty = !found;
    if (!found)
        return;

    /* One above it is that of its slice. */
    const char *rest = text_after_prefix(path, found);
    const bool is_own = found[1] && !(rest && *rest == '/') && holds_only(usage, found, path);
    free(account->entry.controller_path);
    account->entry.controller_path = is_own ? MOVE(found) : NULL;
    /* A new cgroup's processes may have yet to be moved. */
    account->lookup_due_ns =
        now_ns + (is_own ? LOOKUP_KEEP_NS : MIN(age_ns / 4, LOOKUP_PAUSE_MAX_NS));
}

static int read_bytes(struct memory_usage *usage, struct memory_account *account,
                      const struct cgroup *cgroup, const char *path, uint64_t *ret) {
    const char *file = usage->memory->id == 0 ? "memory.current" : "memory.usage_in_bytes";

    if (usage->env->store->tick_from_ns >= account->lookup_due_ns) {
        const int r = cgroup_read_number(usage->memory, path, file, ret);
        if (r != -ENOENT || usage->memory->id == usage->env->hierarchy.id)
            return r;
        look_elsewhere(usage, account, cgroup, path);
    }
    return account->entry.controller_path
               ? cgroup_read_number(usage->memory, account->entry.controller_path, file, ret)
               : -ENOENT;
}

static void find_largest_process(const struct memory_usage *usage, const char *path,
                                 char comm[static COMM_SIZE]) {
    pid_t pids[PROCESSES_COMPARED_MAX];
    uint64_t most_pages = 0;
    pid_t largest = 0;

    const size_t count = cgroup_read_pids(&usage->env->hierarchy, path, pids, ARRAY_SIZE(pids));
    for (size_t i = 0; i < count; i++) {
        char name[32];
        char text[128];
        snprintf(name, sizeof(name), "/proc/%d/statm", pids[i]);
        const char *resident =
            file_read_at(AT_FDCWD, name, text, sizeof(text)) > 0 ? strchr(text, ' ') : NULL;
        const uint64_t pages = resident ? strtoull(resident, NULL, 10) : 0;
        if (pages > most_pages) {
            most_pages = pages;
            largest = pids[i];
        }
    }
    /* With more processes than were compared, the largest may be another. */
    if (count == ARRAY_SIZE(pids) || process_read_comm(largest, comm, COMM_SIZE) < 0)
        comm[0] = '\0';
}

/* Whether its descendants' own readings will speak for its growth. */
static bool has_read_child(const struct cgroup *cgroup) {
    for (const struct cgroup *child = cgroup->children; child; child = child->next_sibling)
        if (child->removed_ns == 0 && child->totals && child->totals->gauges_read_ns > 0)
            return true;
    return false;
}

static void note_gain(struct memory_usage *usage, struct memory_account *account,
                      const struct cgroup *cgroup, const char *path, uint64_t bytes) {
    const uint64_t now_ns = usage->env->store->tick_from_ns;
    const bool is_first = account->peak_ns == 0;
    const uint64_t gain = bytes - MIN(bytes, account->peak_bytes);

    if (gain < GAIN_MIN_BYTES && !is_first && account->peak_ns + PEAK_KEEP_NS > now_ns)
        return;
    account->peak_bytes = bytes;
    account->peak_ns = now_ns;
    if (gain < GAIN_MIN_BYTES || (is_first && cgroup->created_ns <= usage->started_ns) ||
        has_read_child(cgroup))
        return;
    pid_t pid;
    if (cgroup->children && cgroup_read_pids(&usage->env->hierarchy, path, &pid, 1) == 0)
        return;

    if (account->named_ns + LOOKUP_KEEP_NS < now_ns || gain > bytes / 4) {
        find_largest_process(usage, path, account->comm);
        account->named_ns = now_ns;
    }
    char comm[TEXT_ESCAPED_SIZE(COMM_SIZE)];
    const struct detail detail = {
        .cgroup = cgroup->path,
        .comm = *account->comm ? text_escape_into(comm, sizeof(comm), account->comm) : NULL,
    };
    store_add_detail(usage->env->store, NULL, BREAKDOWN_MEMORY_GAIN, &detail, gain);
    usage->explained_bytes += gain;
}

bool memory_usage_read_next(struct memory_usage *usage) {
    struct store *store = usage->env->store;
    struct memory_account *account =
        usage->reads_left > 0 ? cgroup_table_dequeue(&usage->table) : NULL;
    if (!account)
        return false;

    struct cgroup *cgroup = cgroup_entry_living(&account->entry, &store->tree);
    CLEANUP(freep) char *path = cgroup ? text_unescape(cgroup->path) : NULL;
    uint64_t bytes;
    if (!path)
        return true;
    usage->reads_left--;
    if (read_bytes(usage, account, cgroup, path, &bytes) == 0) {
        store_set_gauge(store, cgroup, METRIC_MEMORY, bytes);
        note_gain(usage, account, cgroup, path, bytes);
    }
    return true;
}

void memory_usage_end_tick(struct memory_usage *usage) {
    /* Or the cgroups that can be read would get the blame for those that cannot. */
    if (usage->anonymous_growth >= usage->explained_bytes + GAIN_MIN_BYTES)
        store_add_detail(usage->env->store, NULL, BREAKDOWN_MEMORY_GAIN, &(struct detail){0},
                         usage->anonymous_growth - usage->explained_bytes);
    cgroup_table_tick(&usage->table, &usage->env->store->tree);
}
