/* The container or pod that a cgroup stands for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/container.h"

/* Each text is escaped, or NULL where it is unknown. */
struct container_facts {
    bool is_pod;
    enum runtime runtime;
    const char *id;
    const char *name;
    const char *pod;
    const char *namespace;
    const char *image;
};

/* One allocation, for free(). */
struct container {
    struct container_facts facts;
    const char *title; /* "name", "pod/name", "namespace/pod", or the short id */
    size_t bytes;
    char text[];
};

/* Copies the facts, of which `id` is required. NULL without memory. */
struct container *container_new(const struct container_facts *facts);

/* Whether runtimes give such a name to the cgroup of a container or pod. If so, *ret has what the
 * name tells, with its id in `id`. */
bool container_recognize(const char *cgroup_name, char id[static CONTAINER_ID_LENGTH + 1],
                         struct container_facts *ret);
