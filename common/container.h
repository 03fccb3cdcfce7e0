/* The terms shared by those who read the names of containers and those who keep them. */
#pragma once

#include <stddef.h>

#define CONTAINER_ID_LENGTH 64

enum runtime { RUNTIME_UNKNOWN, RUNTIME_DOCKER, RUNTIME_CONTAINERD, RUNTIME_CRIO, RUNTIME_PODMAN };

/* NULL for RUNTIME_UNKNOWN. */
static inline const char *runtime_name(enum runtime runtime) {
    static const char *const names[] = {
        [RUNTIME_UNKNOWN] = NULL, [RUNTIME_DOCKER] = "docker", [RUNTIME_CONTAINERD] = "containerd",
        [RUNTIME_CRIO] = "cri-o", [RUNTIME_PODMAN] = "podman",
    };
    return names[runtime];
}
