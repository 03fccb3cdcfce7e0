#include "daemon/config-keys.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/array.h"
#include "common/cleanup.h"
#include "common/clock.h"
#include "common/duration.h"
#include "common/interface.h"
#include "common/log.h"
#include "common/parse.h"
#include "common/text.h"
#include "daemon/collect/counters.h"
#include "daemon/host/hierarchy.h"
#include "daemon/listener.h"
#include "daemon/store/tiers.h"

#define SAMPLE_HZ_MAX 1000
#define MEMORY_BYTES_MIN (UINT64_C(64) << 10)
#define MEMORY_BYTES_MAX (UINT64_C(4) << 30)
#define ARCHIVE_BYTES_MIN (UINT64_C(2) << 20)
#define ARCHIVE_BYTES_MAX (UINT64_C(1) << 40)

static int copy_text(char *field, size_t size, const char *value, struct error *error) {
    if (strlen(value) >= size)
        return error_set(error, -EINVAL, "'%.40s...' is longer than %zu bytes; shorten it", value,
                         size - 1);
    snprintf(field, size, "%s", value);
    return 0;
}

static bool says_none(const char *value) {
    return words_equal(value, "") || words_equal(value, "off") || words_equal(value, "none") ||
           words_equal(value, "no");
}

static int set_socket(struct config *config, const char *value, struct error *error) {
    if (!*value)
        return error_set(error, -EINVAL, "it is empty; give a path such as " DEFAULT_SOCKET_PATH);
    return copy_text(config->socket_path, sizeof(config->socket_path), value, error);
}

static int set_listen(struct config *config, const char *value, struct error *error) {
    if (says_none(value))
        value = "";
    else if (listener_check_address(value, error) < 0)
        return -EINVAL;
    return copy_text(config->listen, sizeof(config->listen), value, error);
}

static int set_log_level(struct config *config, const char *value, struct error *error) {
    static const char *const names[] = {"error", "warning", "notice", "info", "debug"};
    size_t index;

    value = words_equal(value, "warn") ? "warning" : words_equal(value, "err") ? "error" : value;
    const int r = parse_choice(value, names, ARRAY_SIZE(names), &index, error);
    if (r >= 0)
        config->log_level = LOG_ERR + (int)index;
    return r;
}

static int set_engine(struct config *config, const char *value, struct error *error) {
    static const char *const names[] = {
        [ENGINE_AUTO] = "auto", [ENGINE_BPF] = "bpf", [ENGINE_PERF] = "perf"};
    size_t index;

    const int r = parse_choice(value, names, ARRAY_SIZE(names), &index, error);
    if (r >= 0)
        config->collect.engine = (enum engine_choice)index;
    return r;
}

static int set_hierarchy(struct config *config, const char *value, struct error *error) {
    static const char *const names[] = {"auto",  HIERARCHY_UNIFIED, "perf_event", "pids",
                                        "cpu",   "cpuacct",         "cpuset",     "memory",
                                        "blkio", "devices",         "freezer"};
    size_t index;

    const int r = parse_choice(value, names, ARRAY_SIZE(names), &index, error);
    return r < 0 ? r
                 : copy_text(config->collect.hierarchy, sizeof(config->collect.hierarchy),
                             names[index], error);
}

static int set_events(struct config *config, const char *value, struct error *error) {
    value = says_none(value) ? "" : value;
    const int r = counter_events_check(value, error);
    return r < 0 ? r
                 : copy_text(config->collect.events, sizeof(config->collect.events), value, error);
}

static int set_hardware_counters(struct config *config, const char *value, struct error *error) {
    return parse_boolean(value, &config->collect.hardware_counters, error);
}

static int set_sample_hz(struct config *config, const char *value, struct error *error) {
    const size_t length = strlen(value);
    char number[32];

    const bool has_unit = length > 2 && strcasecmp(value + length - 2, "hz") == 0;
    snprintf(number, sizeof(number), "%.*s", (int)(has_unit ? length - 2 : length), value);
    return parse_unsigned(*value && says_none(value) ? "0" : number, 0, SAMPLE_HZ_MAX,
                          &config->collect.sample_hz, error);
}

static int set_isolated_cpus(struct config *config, const char *value, struct error *error) {
    config->collect.isolated_cpus = (struct cpu_set){0};
    return says_none(value) ? 0 : cpu_set_parse(&config->collect.isolated_cpus, value, error);
}

static int set_max_descriptors(struct config *config, const char *value, struct error *error) {
    return parse_unsigned(value, 1, 1 << 20, &config->collect.max_descriptors, error);
}

static int set_listen_profiles(struct config *config, const char *value, struct error *error) {
    return parse_boolean(value, &config->listen_profiles, error);
}

static int set_profile_keep(struct config *config, const char *value, struct error *error) {
    uint64_t *keep_ns = &config->store.profiles.keep_ns;

    const int r = duration_parse(value, keep_ns, error);
    if (r >= 0 && (*keep_ns < NS_PER_MINUTE || *keep_ns > NS_PER_DAY))
        return error_set(error, -EINVAL, "'%.64s' is not between 1m and 24h", value);
    return r;
}

/* "auto" leaves a 0, for config_load() to replace. */
static int set_memory(size_t *field, const char *value, struct error *error) {
    uint64_t bytes = 0;

    const int r = words_equal(value, "auto")
                      ? 0
                      : parse_size(value, MEMORY_BYTES_MIN, MEMORY_BYTES_MAX, &bytes, error);
    if (r >= 0)
        *field = bytes;
    return r;
}

static int set_profile_memory(struct config *config, const char *value, struct error *error) {
    return set_memory(&config->store.profiles.memory_limit_bytes, value, error);
}

static int set_workers(struct config *config, const char *value, struct error *error) {
    config->workers = 0;
    return words_equal(value, "auto")
               ? 0
               : parse_unsigned(value, 1, WORKERS_MAX, &config->workers, error);
}

static int set_history_tiers(struct config *config, const char *value, struct error *error) {
    return tiers_parse(&config->store.history, value, error);
}

static int set_history_memory(struct config *config, const char *value, struct error *error) {
    return set_memory(&config->store.history.memory_limit_bytes, value, error);
}

/* The service manager may name several folders. */
static int set_state_dir(struct config *config, const char *value, struct error *error) {
    const char *managed = *value ? "" : getenv("STATE_DIRECTORY") ?: "";
    CLEANUP(freep) char *here = get_current_dir_name();
    char path[PATH_MAX];

    if (*managed)
        snprintf(path, sizeof(path), "%.*s", (int)strcspn(managed, ":"), managed);
    else if (says_none(value) || *value == '/')
        snprintf(path, sizeof(path), "%s", *value == '/' ? value : "");
    else
        snprintf(path, sizeof(path), "%s/%s", here ?: ".", value);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    return copy_text(config->archive.folder, sizeof(config->archive.folder), path, error);
}

static int set_archive_size(struct config *config, const char *value, struct error *error) {
    return parse_size(value, ARCHIVE_BYTES_MIN, ARCHIVE_BYTES_MAX,
                      &config->archive.limits.size_bytes, error);
}

static int set_archive_keep(struct config *config, const char *value, struct error *error) {
    const int r = duration_parse(value, &config->archive.limits.keep_ns, error);

    if (r >= 0 && config->archive.limits.keep_ns < NS_PER_MINUTE)
        return error_set(
            error, -EINVAL,
            "'%.64s' is less than a minute; give a unit, as in 31d, or set state-dir = off", value);
    return r;
}

static int set_container_names(struct config *config, const char *value, struct error *error) {
    return parse_boolean(value, &config->containers.names, error);
}

/* Leaves out a final slash, so the root folder is empty. */
static int set_folder(char field[static CONTAINER_FOLDER_SIZE], const char *value,
                      struct error *error) {
    if (*value != '/')
        return error_set(error, -EINVAL, "'%.64s' is not a full path; start it with /", value);
    const int r = copy_text(field, CONTAINER_FOLDER_SIZE, value, error);
    if (r >= 0 && field[strlen(field) - 1] == '/')
        field[strlen(field) - 1] = '\0';
    return r;
}

static int set_folders(struct state_folders *folders, const char *value, struct error *error) {
    CLEANUP(freep) char *copy = strdup(says_none(value) ? "" : value);
    size_t count = 0;
    int r = copy ? 0 : error_set_oom(error);

    *folders = (struct state_folders){0};
    for (char *rest = copy; rest && r >= 0;) {
        const char *path = text_trim(strsep(&rest, ","));
        if (*path && count == CONTAINER_FOLDERS_MAX)
            r = error_set(error, -EINVAL, "give at most %d folders", CONTAINER_FOLDERS_MAX);
        else if (*path)
            r = set_folder(folders->paths[count++], path, error);
    }
    return r;
}

static int set_container_root(struct config *config, const char *value, struct error *error) {
    return set_folder(config->containers.root, value, error);
}

static int set_docker_folders(struct config *config, const char *value, struct error *error) {
    return set_folders(&config->containers.docker, value, error);
}

static int set_containerd_folders(struct config *config, const char *value, struct error *error) {
    return set_folders(&config->containers.containerd, value, error);
}

static int set_storage_folders(struct config *config, const char *value, struct error *error) {
    return set_folders(&config->containers.storage, value, error);
}

static int set_export_depth(struct config *config, const char *value, struct error *error) {
    config->exported.depth = UINT32_MAX;
    if (words_equal(value, "all") || words_equal(value, ""))
        return 0;
    return parse_unsigned(value, 0, UINT32_MAX, &config->exported.depth, error);
}

static int set_export_include(struct config *config, const char *value, struct error *error) {
    return pattern_list_parse(&config->exported.include, value, error);
}

static int set_export_exclude(struct config *config, const char *value, struct error *error) {
    return pattern_list_parse(&config->exported.exclude, value, error);
}

const struct config_key config_keys[] = {
    {MAIN_SECTION, "socket", DEFAULT_SOCKET_PATH, set_socket},
    {MAIN_SECTION, "listen", "", set_listen},
    {MAIN_SECTION, "listen-profiles", "no", set_listen_profiles},
    {MAIN_SECTION, "log-level", "info", set_log_level},
    {MAIN_SECTION, "engine", "auto", set_engine},
    {MAIN_SECTION, "hierarchy", "auto", set_hierarchy},
    {MAIN_SECTION, "events", "", set_events},
    {MAIN_SECTION, "hardware-counters", "yes", set_hardware_counters},
    {MAIN_SECTION, "sample-hz", "49", set_sample_hz},
    {MAIN_SECTION, "isolated-cpus", "", set_isolated_cpus},
    {MAIN_SECTION, "max-descriptors", "16384", set_max_descriptors},
    {MAIN_SECTION, "state-dir", "", set_state_dir},
    {"archive", "size", "1G", set_archive_size},
    {"archive", "keep", "31d", set_archive_keep},
    {"history", "tiers", "1s for 10m, 10s for 2h, 1m for 24h", set_history_tiers},
    {"history", "memory", "auto", set_history_memory},
    {"profiles", "keep", "1h", set_profile_keep},
    {"profiles", "memory", "auto", set_profile_memory},
    {"profiles", "workers", "auto", set_workers},
    {"containers", "names", "yes", set_container_names},
    {"containers", "root", "/", set_container_root},
    {"containers", "docker", "/var/lib/docker, /var/snap/docker/common/var-lib-docker",
     set_docker_folders},
    {"containers", "containerd",
     "/run/containerd, /run/k3s/containerd, /run/k0s/containerd, "
     "/var/snap/microk8s/common/run/containerd",
     set_containerd_folders},
    {"containers", "storage", "/var/lib/containers/storage, /run/containers/storage",
     set_storage_folders},
    {"metrics", "depth", "all", set_export_depth},
    {"metrics", "include", "", set_export_include},
    {"metrics", "exclude", "", set_export_exclude},
};
const size_t config_key_count = ARRAY_SIZE(config_keys);

_Static_assert(ARRAY_SIZE(config_keys) <= CONFIG_KEYS_MAX, "config.c has room for every key");
