#include "daemon/host/tasks.h"

#include <stdbool.h>
#include <utlist.h>

#include "daemon/host/process.h"

static struct task *find(const struct task_table *table, uint32_t pid) {
    struct task *task;
    HASH_FIND(hh, table->by_pid, &pid, sizeof(pid), task);
    return task;
}

static void forget(struct task_table *table, struct task *task) {
    if (task->exit_tick > 0)
        DL_DELETE(table->exited, task);
    HASH_DEL(table->by_pid, task);
    free(task);
}

static struct task *insert(struct task_table *table, uint32_t pid) {
    if (HASH_COUNT(table->by_pid) >= TASKS_MAX)
        forget(table, table->exited ? table->exited : table->by_pid);

    struct task *task = calloc(1, sizeof(*task));
    if (!task)
        return NULL;
    task->pid = pid;
    HASH_ADD(hh, table->by_pid, pid, sizeof(task->pid), task);
    if (HASH_ADDED(task->hh))
        return task;
    free(task);
    return NULL;
}

static void set_comm(struct task *task, const char *comm) {
    memset(task->comm, 0, sizeof(task->comm));
    memcpy(task->comm, comm, strnlen(comm, sizeof(task->comm) - 1));
}

void task_table_clear(struct task_table *table) {
    HASH_RELEASE_ALL(table->by_pid, free);
    table->exited = NULL;
}

struct task *task_table_get(struct task_table *table, uint32_t pid) {
    struct task *task = find(table, pid);

    if (!task && (task = insert(table, pid)) &&
        process_read_comm((pid_t)pid, task->comm, sizeof(task->comm)) < 0) {
        set_comm(task, "[unknown]");
        task_table_exit(table, pid);
    }
    return task;
}

void task_table_fork(struct task_table *table, uint32_t pid, uint32_t parent_pid) {
    struct task *namesake = find(table, pid);
    if (namesake)
        forget(table, namesake);

    const struct task *found = task_table_get(table, parent_pid);
    if (!found || pid == parent_pid)
        return;
    const struct task parent = *found;
    struct task *task = insert(table, pid);
    if (task) {
        set_comm(task, parent.comm);
        task->cgroup_serial = parent.cgroup_serial;
    }
}

void task_table_rename(struct task_table *table, uint32_t pid, const char *comm) {
    struct task *task = find(table, pid);

    if (task || (task = insert(table, pid)))
        set_comm(task, comm);
}

void task_table_exit(struct task_table *table, uint32_t pid) {
    struct task *task = find(table, pid);

    if (task && task->exit_tick == 0) {
        task->exit_tick = table->tick + 1;
        DL_APPEND(table->exited, task);
    }
}

void task_table_tick(struct task_table *table) {
    while (table->exited && table->exited->exit_tick <= table->tick)
        forget(table, table->exited);
    table->tick++;
}
