#include "daemon/store/container.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/array.h"
#include "common/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define SHORT_ID_LENGTH 12
#define SHORT_POD_ID_LENGTH 8
#define UUID_LENGTH 36
#define STATIC_POD_ID_LENGTH 32

/* What stands before the id. The systemd driver adds ".scope" after it. The cgroups of the monitor,
 * "libpod-conmon-ID" and "crio-conmon-ID", hold no container. */
static const struct {
    const char *prefix;
    enum runtime runtime;
} prefixes[] = {
    {"", RUNTIME_UNKNOWN},
    {"docker-", RUNTIME_DOCKER},
    {"cri-containerd-", RUNTIME_CONTAINERD},
    {"nerdctl-", RUNTIME_CONTAINERD},
    {"crio-", RUNTIME_CRIO},
    {"libpod-", RUNTIME_PODMAN},
    {"libpod-payload-", RUNTIME_PODMAN},
};

/* Whether `text` is a whole id, with or without `suffix`. */
static bool take_id(const char *text, const char *suffix, char id[static CONTAINER_ID_LENGTH + 1]) {
    if (!text || strspn(text, HEX_DIGITS) != CONTAINER_ID_LENGTH ||
        (text[CONTAINER_ID_LENGTH] && strcmp(text + CONTAINER_ID_LENGTH, suffix) != 0))
        return false;
    *(char *)mempcpy(id, text, CONTAINER_ID_LENGTH) = '\0';
    return true;
}

static const char *after(const char *text, const char *part) {
    const char *found = strstr(text, part);
    return found ? found + strlen(part) : NULL;
}

/* The kubelet's "podUID", or "kubepods-QOS-podUID.slice" with '_' for each '-' of the UID. */
static bool take_pod_uid(const char *name, char id[static CONTAINER_ID_LENGTH + 1]) {
    const char *slice = after(name, "kubepods");
    const char *uid = slice ? after(slice, "-pod") : text_after_prefix(name, "pod");
    if (!uid)
        return false;

    const size_t length = strspn(uid, HEX_DIGITS "-_");
    if ((length != UUID_LENGTH && length != STATIC_POD_ID_LENGTH) ||
        strcmp(uid + length, slice ? ".slice" : "") != 0)
        return false;
    *(char *)mempcpy(id, uid, length) = '\0';
    for (char *underscore = id; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    return true;
}

bool container_recognize(const char *cgroup_name, char id[static CONTAINER_ID_LENGTH + 1],
                         struct container_facts *ret) {
    struct container_facts facts = {.id = id};
    size_t i = 0;

    while (i < ARRAY_SIZE(prefixes) &&
           !take_id(text_after_prefix(cgroup_name, prefixes[i].prefix), ".scope", id))
        i++;
    if (i < ARRAY_SIZE(prefixes)) {
        facts.runtime = prefixes[i].runtime;
    } else if (take_id(after(cgroup_name, ".slice:cri-containerd:"), "", id)) {
        /* The kubelet uses the systemd driver, and containerd does not. */
        facts.runtime = RUNTIME_CONTAINERD;
    } else if (take_id(after(cgroup_name, "-libpod_pod_"), ".slice", id)) {
        facts.runtime = RUNTIME_PODMAN;
        facts.is_pod = true;
    } else if (take_pod_uid(cgroup_name, id)) {
        facts.is_pod = true;
    } else {
        return false;
    }
    *ret = facts;
    return true;
}

static int write_title(char *out, size_t size, const struct container_facts *facts) {
    const char *outer = facts->is_pod ? facts->namespace : facts->pod;
    const char *inner = facts->is_pod ? facts->pod : facts->name;

    if (inner)
        return snprintf(out, size, "%s%s%s", outer ? outer : "", outer ? "/" : "", inner);
    return snprintf(out, size, "%s%.*s", facts->is_pod ? "pod " : "",
                    facts->is_pod ? SHORT_POD_ID_LENGTH : SHORT_ID_LENGTH, facts->id);
}

struct container *container_new(const struct container_facts *facts) {
    struct container_facts own = *facts;
    const char **const texts[] = {&own.id, &own.name, &own.pod, &own.namespace, &own.image};
    const size_t title_size = (size_t)write_title(NULL, 0, facts) + 1;
    size_t bytes = sizeof(struct container) + title_size;

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        bytes += *texts[i] ? strlen(*texts[i]) + 1 : 0;
    struct container *container = malloc(bytes);
    if (!container)
        return NULL;

    write_title(container->text, title_size, facts);
    char *next = container->text + title_size;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        const char *text = *texts[i];
        if (text) {
            *texts[i] = next;
            next = stpcpy(next, text) + 1;
        }
    }
    container->facts = own;
    container->title = container->text;
    container->bytes = bytes;
    return container;
}
