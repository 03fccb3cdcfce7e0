/* A folder that stands in for a part of sysfs, for one group of tests. */
#pragma once

#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "tests/unit/unit.h"

static char machine_directory[] = "/tmp/perfwatch-machine-XXXXXX";

static inline void add_file(const char *name, const char *line) {
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", machine_directory, name);
    for (char *slash = path + sizeof(machine_directory); (slash = strchr(slash, '/'));
         *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    CLEANUP(fclosep) FILE *file = fopen(path, "we");
    assert_non_null(file);
    fprintf(file, "%s\n", line);
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *walk) {
    return remove(path);
}

static inline int remove_machine(void **state) {
    return nftw(machine_directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
