/* The keys of the config file, and what each accepts. */
#pragma once

#include "daemon/config.h"

#define MAIN_SECTION "daemon"
#define CONFIG_KEYS_MAX 64

struct config_key {
    const char *section;
    const char *name;
    const char *default_value;
    int (*set)(struct config *config, const char *value, struct error *error);
};

extern const struct config_key config_keys[];
extern const size_t config_key_count;
