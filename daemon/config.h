/* The daemon's settings: defaults, then the config file, then the flags. */
#pragma once

#include <sys/un.h>

#include "daemon/api/export-filter.h"
#include "daemon/archive/archive.h"
#include "daemon/collect/settings.h"
#include "daemon/host/container-lookup.h"
#include "daemon/store/store.h"
#include "daemon/symbols/symbolizer.h"

#define DEFAULT_CONFIG_PATH "/etc/perfwatch/perfwatchd.conf"
#define OVERRIDES_MAX 32

struct config {
    char socket_path[sizeof(((struct sockaddr_un *)0)->sun_path)];
    char listen[64]; /* empty for none */
    bool listen_profiles;
    int log_level;
    struct collect_settings collect;
    struct store_settings store;
    uint64_t workers;                    /* 0 for auto */
    struct symbolizer_limits symbolizer; /* follows from that and the machine */
    struct archive_settings archive;
    struct container_settings containers;
    struct export_filter exported;
};

/* Where the settings come from, kept for reloads. The strings are borrowed. */
struct config_source {
    const char *path; /* NULL for the default file, which need not exist */
    struct override {
        const char *key; /* of the [daemon] section, which is also the flag's name */
        const char *value;
    } overrides[OVERRIDES_MAX];
    size_t override_count;
};

/* The error names the file and line, or the flag. */
int config_load(struct config *config, const struct config_source *source, struct error *error);
