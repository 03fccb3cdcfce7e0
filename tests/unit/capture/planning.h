/* Plans from request bodies, on a made-up machine. */
#pragma once

#include <ftw.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/capture/plan.h"
#include "tests/unit/unit.h"

static char machine_directory[] = "/tmp/perfwatch-machine-XXXXXX";

static inline void add_file(const char *folder, const char *name, const char *text) {
    char path[128];

    snprintf(path, sizeof(path), "%s/%s", machine_directory, folder);
    mkdir(path, 0700);
    snprintf(path, sizeof(path), "%s/%s/%s", machine_directory, folder, name);
    CLEANUP(fclosep) FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
}

/* It has two kinds of core, and IBS. */
static inline int make_machine(void **state) {
    assert_non_null(mkdtemp(machine_directory));
    add_file("cpu_core", "type", "4\n");
    add_file("cpu_core", "cpus", "0-1\n");
    add_file("cpu_atom", "type", "8\n");
    add_file("cpu_atom", "cpus", "2-3\n");
    add_file("ibs_fetch", "type", "10\n");
    add_file("ibs_op", "type", "11\n");
    return 0;
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *walk) {
    return remove(path);
}

static inline int remove_machine(void **state) {
    return nftw(machine_directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* In `body`, an apostrophe stands for a double quote. */
static inline int try_plan(struct plan **ret, const char *body, struct error *error) {
    CLEANUP(freep) char *json = strdup(body);
    struct spec spec;

    for (char *at = json; (at = strchr(at, '\''));)
        *at = '"';
    const int r = spec_parse(&spec, json, strlen(json), error);
    return r < 0 ? r : plan_new(ret, &spec, machine_directory, error);
}

static inline struct plan *plan_of(const char *body) {
    struct plan *plan = NULL;
    struct error error;

    if (try_plan(&plan, body, &error) < 0) {
        fail_msg("%s: %s", body, error.message);
        abort();
    }
    return plan;
}
