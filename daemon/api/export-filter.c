#include "daemon/api/export-filter.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>

#include "common/text.h"

int pattern_list_parse(struct pattern_list *list, const char *text, struct error *error) {
    char copy[EXPORT_PATTERNS_BYTES];
    char *end = list->text;

    if (snprintf(copy, sizeof(copy), "%s", text) >= (int)sizeof(copy))
        return error_set(error, -EINVAL, "the list is longer than %zu bytes; shorten it",
                         sizeof(copy) - 1);
    list->count = 0;
    for (char *rest = copy; rest;) {
        char *pattern = text_trim(strsep(&rest, ","));
        if (!*pattern)
            continue;
        if (++list->count > EXPORT_PATTERNS_MAX)
            return error_set(error, -EINVAL, "there are more than %d patterns; join some with *",
                             EXPORT_PATTERNS_MAX);
        for (size_t length = strlen(pattern); length > 1 && pattern[length - 1] == '/';)
            pattern[--length] = '\0';
        end = stpcpy(end, pattern) + 1;
    }
    return 0;
}

static bool matches(const struct pattern_list *list, const struct cgroup *cgroup) {
    const char *pattern = list->text;

    for (size_t i = 0; i < list->count; i++, pattern += strlen(pattern) + 1) {
        const char *subject = !strchr(pattern, '/') ? cgroup->name
                              : *pattern == '/'     ? cgroup->path
                                                    : cgroup->path + 1;
        /* A backslash is part of many a unit's name. */
        if (fnmatch(pattern, subject, FNM_PATHNAME | FNM_NOESCAPE) == 0 &&
            (cgroup->parent || strcmp(pattern, "/") == 0))
            return true;
    }
    return false;
}

/* As cgroup_next(), but passes over what is below `cgroup`. */
static const struct cgroup *next_beside(const struct cgroup *cgroup) {
    while (cgroup && !cgroup->next_sibling)
        cgroup = cgroup->parent;
    return cgroup ? cgroup->next_sibling : NULL;
}

size_t export_filter_apply(const struct export_filter *filter, const struct tree *tree,
                           uint64_t removed_since_ns, uint64_t *serials) {
    const struct cgroup *included = NULL; /* the walk is at or below this one */
    size_t count = 0;

    for (const struct cgroup *cgroup = tree->root; cgroup;) {
        if (included && cgroup->depth <= included->depth)
            included = NULL;
        if (!included && (filter->include.count == 0 || matches(&filter->include, cgroup)))
            included = cgroup;

        const bool excluded = cgroup->depth > filter->depth || matches(&filter->exclude, cgroup);
        const bool recent = cgroup->removed_ns == 0 || cgroup->removed_ns >= removed_since_ns;
        if (!cgroup->parent || (included && !excluded && recent))
            serials[count++] = cgroup->serial;
        cgroup = excluded ? next_beside(cgroup) : cgroup_next(cgroup, tree->root);
    }
    return count;
}
