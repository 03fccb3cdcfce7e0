#include "daemon/collect/pressure.h"

#include <sys/param.h>

#include "common/array.h"
#include "common/clock.h"
#include "common/kernel-file.h"
#include "common/text.h"

#define TURNS_PER_TICK 12

/* A cgroup that stalls for less of a tick than this can wait for its turn. */
#define STALLING_DIVISOR 50

/* Each has a line for "some" and one for "full". */
static const char *const resources[PRESSURE_RESOURCES] = {"cpu", "memory", "io"};
#define LINES 2

struct pressure_account {
    struct cgroup_entry entry;
    uint64_t queued_ns; /* 0 unless it has run since it was last read */
    uint64_t urgent_ns; /* the last tick in which it could not wait for its turn */
    bool has_baseline;
    uint64_t stalled_ns[PRESSURE_READINGS]; /* what the store has been told */

    /* As last read, and the host's just before. */
    bool has_totals;
    bool wanted_memory; /* since then, as far as is known */
    uint64_t totals_ns[PRESSURE_READINGS];
    uint64_t host_ns[PRESSURE_READINGS];
};

static void parse_totals(char *text, uint64_t totals_ns[static LINES]) {
    for (size_t line = 0; line < LINES; line++) {
        text = text ? strstr(text, "total=") : NULL;
        totals_ns[line] = text ? strtoull(text + strlen("total="), &text, 10) * NS_PER_US : 0;
    }
}

static bool read_host(struct pressure_reader *reader) {
    char name[32];
    char text[256];

    for (size_t i = 0; i < PRESSURE_RESOURCES; i++) {
        snprintf(name, sizeof(name), "/proc/pressure/%s", resources[i]);
        if (file_read_again(&reader->host_fds[i], name, text, sizeof(text)) <= 0)
            return false;
        parse_totals(text, reader->host_ns + LINES * i);
    }
    return true;
}

/* Where the host has not stalled, no cgroup has. The host's mean over its CPUs can hide some
 * milliseconds, which then come with a later reading. */
static bool is_unchanged(const struct pressure_reader *reader,
                         const struct pressure_account *account, size_t resource) {
    if (!account->has_totals || account->urgent_ns == reader->env->store->tick_from_ns)
        return false;
    return account->host_ns[LINES * resource] == reader->host_ns[LINES * resource] ||
           (LINES * resource == PRESSURE_MEMORY && !account->wanted_memory);
}

static bool read_cgroup(const struct pressure_reader *reader, const struct cgroup *cgroup,
                        struct pressure_account *account) {
    CLEANUP(freep) char *path = text_unescape(cgroup->path);
    char name[32];
    char text[256];

    for (size_t i = 0; i < PRESSURE_RESOURCES; i++) {
        if (is_unchanged(reader, account, i))
            continue;
        snprintf(name, sizeof(name), "%s.pressure", resources[i]);
        if (!path || hierarchy_read(&reader->env->hierarchy, path, name, text, sizeof(text)) <= 0)
            return false;
        parse_totals(text, account->totals_ns + LINES * i);
    }
    memcpy(account->host_ns, reader->host_ns, sizeof(account->host_ns));
    account->has_totals = true;
    account->wanted_memory = false;
    return true;
}

void pressure_reader_init(struct pressure_reader *reader, const struct environment *env) {
    *reader = (struct pressure_reader){
        .env = env,
        .started_ns = history_clock_now_ns(env->clock),
        .table.entry_size = sizeof(struct pressure_account),
        .host_fds = {-1, -1, -1},
    };
    if (!read_host(reader))
        env->store->pressure_unavailable =
            "this kernel does not track pressure; boot it with psi=1";
    else if (env->hierarchy.id != 0)
        env->store->pressure_unavailable = "the kernel tracks pressure only for cgroup v2";
}

void pressure_reader_deinit(struct pressure_reader *reader) {
    cgroup_table_deinit(&reader->table);
    for (size_t i = 0; i < PRESSURE_RESOURCES; i++)
        closep(&reader->host_fds[i]);
}

static bool may_want_memory(const struct store *store, const struct cgroup *cgroup) {
    static const unsigned signs[] = {METRIC_FAULTS, METRIC_DISK_WAIT, METRIC_MEMORY_WAIT,
                                     METRIC_READ_BYTES, METRIC_WRITE_BYTES};

    for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
        if (!cgroup->pending || cgroup->pending->values[signs[i]] > 0 ||
            store->metrics.metrics[signs[i]].unavailable)
            return true;
    return false;
}

static void enqueue(struct pressure_reader *reader, const struct cgroup *cgroup, bool urgent) {
    const uint64_t now_ns = reader->env->store->tick_from_ns;
    struct pressure_account *account =
        cgroup && cgroup->removed_ns == 0 ? cgroup_table_get(&reader->table, cgroup) : NULL;
    if (!account)
        return;

    account->wanted_memory |= may_want_memory(reader->env->store, cgroup);
    urgent &=
        account->urgent_ns != now_ns && reader->reads_left < TURNS_PER_TICK + PRESSURE_STALLING_MAX;
    if (urgent) {
        account->urgent_ns = now_ns;
        reader->reads_left++;
    }
    if (account->queued_ns == 0)
        account->queued_ns = now_ns;
    cgroup_table_enqueue(&reader->table, &account->entry, urgent);
}

void pressure_begin_tick(struct pressure_reader *reader, struct span tick) {
    const struct store *store = reader->env->store;

    reader->reads_left = 0;
    if (store->pressure_unavailable || !read_host(reader))
        return;
    cgroup_table_tick(&reader->table, &store->tree);
    reader->tick_ns = tick.to_ns - tick.from_ns;
    reader->reads_left = TURNS_PER_TICK;

    /* Also if they have not run: a task that is starved does not. */
    for (size_t i = 0; i < reader->stalling_count; i++)
        enqueue(reader, tree_find_serial(&store->tree, reader->stalling[i]), true);
    reader->stalling_count = 0;
    for (size_t i = 0; i < store->active_count; i++) {
        const uint64_t *values = store->active[i]->pending->values;
        const uint64_t waited_ns =
            values[METRIC_WAIT] + values[METRIC_DISK_WAIT] + values[METRIC_MEMORY_WAIT];
        enqueue(reader, store->active[i], waited_ns > reader->tick_ns / STALLING_DIVISOR);
    }
}

static void read_account(struct pressure_reader *reader, const struct cgroup *cgroup,
                         struct pressure_account *account) {
    struct store *store = reader->env->store;
    const uint64_t late_ns = store->tick_from_ns - MIN(account->queued_ns, store->tick_from_ns);
    const uint64_t *totals = cgroup->parent ? account->totals_ns : reader->host_ns;
    uint64_t fresh[PRESSURE_READINGS];
    uint64_t longest_ns = 0;

    account->queued_ns = 0;
    if (cgroup->parent && !read_cgroup(reader, cgroup, account))
        return;
    if (!account->has_baseline && cgroup->created_ns <= reader->started_ns) {
        memcpy(account->stalled_ns, totals, sizeof(account->stalled_ns));
        account->has_baseline = true;
        return;
    }

    for (size_t i = 0; i < PRESSURE_READINGS; i++) {
        fresh[i] = totals[i] - MIN(totals[i], account->stalled_ns[i]);
        /* Readings are not exactly a tick apart. So slight an excess belongs to the next. */
        if (fresh[i] < reader->tick_ns + reader->tick_ns / 8)
            fresh[i] = MIN(fresh[i], reader->tick_ns);
        account->stalled_ns[i] += fresh[i];
        longest_ns = MAX(longest_ns, fresh[i]);
    }
    store_add_pressure(store, cgroup, fresh, late_ns,
                       longest_ns - MIN(longest_ns, reader->tick_ns));
    if (longest_ns > (reader->tick_ns + late_ns) / STALLING_DIVISOR &&
        reader->stalling_count < PRESSURE_STALLING_MAX)
        reader->stalling[reader->stalling_count++] = cgroup->serial;
}

bool pressure_read_next(struct pressure_reader *reader) {
    struct pressure_account *account =
        reader->reads_left > 0 ? cgroup_table_dequeue(&reader->table) : NULL;
    if (!account)
        return false;

    const struct cgroup *cgroup = cgroup_entry_living(&account->entry, &reader->env->store->tree);
    if (cgroup) {
        read_account(reader, cgroup, account);
        reader->reads_left--;
    }
    return true;
}
