#include "daemon/store/selector.h"

#include <errno.h>
#include <stdio.h>

#include "common/array.h"
#include "common/cleanup.h"
#include "common/parse.h"
#include "common/suggest.h"
#include "common/text.h"

#define MATCHES_LISTED 8
#define CONTAINER_ID_LENGTH 64
#define ID_PREFIX_MIN 4

/* Better matches hide worse ones, as `systemctl status docker` ignores docker.socket. */
enum fit {
    FIT_NONE,
    FIT_ID_PREFIX,
    FIT_OTHER_UNIT_OTHER_CASE,
    FIT_NAME_OTHER_CASE,
    FIT_OTHER_UNIT,
    FIT_NAME,
};

struct matches {
    unsigned rank;
    size_t count;
    const struct cgroup *first[MATCHES_LISTED];
};

static const struct {
    const char *suffix;
    enum fit fit;
} suffixes[] = {
    {"", FIT_NAME},
    {".service", FIT_NAME},
    {".scope", FIT_NAME},
    {".slice", FIT_NAME},
    {".socket", FIT_OTHER_UNIT},
    {".mount", FIT_OTHER_UNIT},
    {".swap", FIT_OTHER_UNIT},
};

/* The last `count` components of a path, without a leading slash. */
static const char *path_tail(const char *path, size_t count) {
    const char *tail = path + strlen(path);

    while (tail > path && (tail[-1] != '/' || --count > 0))
        tail--;
    return tail;
}

/* Runtimes name a container's cgroup "ID" or "RUNTIME-ID.scope". */
static bool has_id_prefix(const char *name, const char *wanted, size_t length) {
    const char *dash = strrchr(name, '-');
    const char *id = dash ? dash + 1 : name;

    return length >= ID_PREFIX_MIN && strncasecmp(id, wanted, length) == 0 &&
           strspn(id, "0123456789abcdef") == CONTAINER_ID_LENGTH;
}

static enum fit fit_of(const char *candidate, const char *wanted) {
    const size_t length = strlen(wanted);
    const bool starts_alike = strncasecmp(candidate, wanted, length) == 0;

    for (size_t i = 0; starts_alike && i < ARRAY_SIZE(suffixes); i++)
        if (strcmp(candidate + length, suffixes[i].suffix) == 0)
            return strncmp(candidate, wanted, length) == 0 ? suffixes[i].fit
                   : suffixes[i].fit == FIT_NAME           ? FIT_NAME_OTHER_CASE
                                                           : FIT_OTHER_UNIT_OTHER_CASE;
    return has_id_prefix(candidate, wanted, length) ? FIT_ID_PREFIX : FIT_NONE;
}

static void consider(struct matches *matches, const struct cgroup *cgroup, enum fit fit) {
    const unsigned rank = 2 * fit + (cgroup->removed_ns == 0);

    if (fit == FIT_NONE || rank < matches->rank)
        return;
    if (rank > matches->rank)
        *matches = (struct matches){.rank = rank};
    if (matches->count < MATCHES_LISTED)
        matches->first[matches->count] = cgroup;
    matches->count++;
}

static struct matches search(const struct tree *tree, const char *wanted) {
    const bool absolute = wanted[0] == '/';
    struct matches matches = {0};
    size_t components = 1;
    char path[TREE_PATH_MAX];

    for (const char *slash = wanted; (slash = strchr(slash, '/')); slash++)
        components++;
    snprintf(path, sizeof(path), "%s%s", absolute ? "" : "/", wanted);
    const struct cgroup *exact = components > 1 ? tree_find_path(tree, path) : NULL;
    if (exact) {
        consider(&matches, exact, FIT_NAME);
        return matches;
    }

    for (const struct cgroup *cgroup = tree->by_serial; cgroup; cgroup = cgroup->hh.next)
        consider(&matches, cgroup,
                 fit_of(absolute ? cgroup->path : path_tail(cgroup->path, components), wanted));
    return matches;
}

static int refuse_several(const struct matches *matches, const char *text, struct error *error) {
    char list[sizeof(error->message)] = "";
    size_t used = 0;

    for (size_t i = 0; i < matches->count && i < MATCHES_LISTED && used < sizeof(list); i++)
        used += (size_t)snprintf(list + used, sizeof(list) - used, "%s%s", i > 0 ? ", " : "",
                                 matches->first[i]->path);
    return error_set(error, -ENOTUNIQ, "'%.100s' matches %zu cgroups; give one by its path: %s%s",
                     text, matches->count, list, matches->count > MATCHES_LISTED ? ", ..." : "");
}

static int refuse_unknown(const struct tree *tree, const char *wanted, struct error *error) {
    /* Edit distances are dear, so a large tree is searched in part. */
    size_t budget = 5000;
    struct suggestion suggestion = {.typed = path_tail(wanted, 1)};
    const struct cgroup *nearest = NULL;
    const struct cgroup *containing = NULL;

    for (const struct cgroup *cgroup = tree->root->hh.next; cgroup; cgroup = cgroup->hh.next) {
        if (!containing && strcasestr(cgroup->name, suggestion.typed))
            containing = cgroup;
        if (budget == 0)
            continue;
        budget--;

        char stem[64];
        snprintf(stem, sizeof(stem), "%.*s", (int)strcspn(cgroup->name, "."), cgroup->name);
        if (suggestion_offer(&suggestion, strchr(suggestion.typed, '.') ? cgroup->name : stem))
            nearest = cgroup;
    }
    if (containing && (!nearest || suggestion.distance > 1))
        nearest = containing;
    if (nearest)
        return error_set(error, -ENOENT, "no cgroup is called '%.200s'; the nearest is %s", wanted,
                         nearest->path);
    return error_set(error, -ENOENT,
                     "no cgroup is called '%.200s'; list them with: perfwatchctl top", wanted);
}

/* Drops the mount point and any doubled or final slash, in place. */
static const char *tidy_path(char *text, const char *mount) {
    char *end = text;

    for (const char *at = text; *at; at++)
        if (*at != '/' || (at[1] != '/' && (at[1] || end == text)))
            *end++ = *at;
    *end = '\0';

    const char *inside = text_after_prefix(text, mount);
    if (inside && (*inside == '/' || !*inside))
        return *inside ? inside : "/";
    return text;
}

int selector_find(const struct tree *tree, const char *mount, const char *text,
                  const struct cgroup **ret, struct error *error) {
    /* A printed name is tried first, then the same bytes taken literally, then without spaces. */
    CLEANUP(freep) char *raw = text_unescape(text);
    CLEANUP(freep) char *printed = raw ? text_escape(raw) : NULL;
    CLEANUP(freep) char *literal = text_escape(text);
    CLEANUP(freep) char *trimmed = raw ? text_escape(text_trim(raw)) : NULL;
    if (!printed || !literal || !trimmed)
        return error_set_oom(error);
    if (!*text)
        return error_set(error, -ENOENT, "the cgroup's name is empty; the root is called /");

    char *const readings[] = {printed, literal, trimmed};
    const char *wanted = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
        const char *previous = wanted;
        wanted = tidy_path(readings[i], mount);
        if (!*wanted || (previous && strcmp(previous, wanted) == 0))
            continue;
        const struct matches matches = search(tree, wanted);
        if (matches.count > 1)
            return refuse_several(&matches, wanted, error);
        if (matches.count == 1) {
            *ret = matches.first[0];
            return 0;
        }
    }
    return refuse_unknown(tree, wanted, error);
}
