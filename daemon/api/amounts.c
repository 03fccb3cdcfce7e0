#include "daemon/api/amounts.h"

#include "common/text.h"

void json_set_amount(json_object *parent, const char *key, const struct metric *metric,
                     struct amount amount) {
    if (!amount.known)
        json_set_null(parent, key);
    else if (metric->is_time)
        json_set_seconds(parent, key, amount.value);
    else
        json_set_uint(parent, key, amount.value);
}

bool process_is_named(const struct store *store, const struct cell *cell) {
    return intern_find(&store->processes, cell->column, NULL);
}

void json_describe_process(json_object *object, const struct store *store,
                           const struct cell *cell) {
    const struct process_name *process = intern_find(&store->processes, cell->column, NULL);
    const struct cgroup *cgroup = tree_find_serial(&store->tree, cell->row);
    char comm[TEXT_ESCAPED_SIZE(COMM_SIZE)];

    json_set_uint(object, "pid", process->pid);
    json_set_string(object, "comm", text_escape_into(comm, sizeof(comm), process->comm));
    json_set_string(object, "cgroup", cgroup ? cgroup->path : NULL);
    json_set_uint(object, "samples", cell->value);
}
