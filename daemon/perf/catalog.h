/* The events that this machine can count, under names that event_list_parse() takes.
 *
 * Generic events are tried by opening them. The others are listed where their PMU or tracefs is
 * there: opening each of thousands would take seconds. */
#pragma once

#include <stdbool.h>

/* The strings are valid during the callback. */
struct catalog_entry {
    const char *name;
    const char *alias; /* or NULL */
    const char *kind;  /* "hardware", "software", "cache", "pmu", "model" or "tracepoint" */
    const char *description;
};

/* Returns false to stop. */
typedef bool (*catalog_fn)(const struct catalog_entry *entry, void *context);

/* `match` is a glob if it has *, ? or [, and else a substring. It is tried in any letter case on
 * the name and alias, and a kind's name selects that kind. NULL matches all. libpfm4's thousands of
 * uncore events are listed only if `match` holds "unc". Returns 0 or -errno. */
int catalog_each(const char *match, catalog_fn callback, void *context);
/* The same, with another directory in place of /sys/bus/event_source/devices. */
int catalog_each_at(const char *pmu_directory, const char *match, catalog_fn callback,
                    void *context);
