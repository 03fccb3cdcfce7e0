#include "daemon/daemon.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <sys/param.h>
#include <systemd/sd-daemon.h>

#include "common/array.h"
#include "common/clock.h"
#include "common/log.h"
#include "daemon/api/server.h"
#include "daemon/api/stream.h"
#include "daemon/archive/reader.h"
#include "daemon/capture/capture.h"
#include "daemon/collect/container-resolver.h"
#include "daemon/host/process.h"
#include "daemon/listener.h"
#include "daemon/loop.h"
#include "daemon/store/tiers.h"

#define TICKS_BETWEEN_TRIMS 10
#define STOP_PATIENCE_NS (2 * NS_PER_SECOND)
#define STOP_POLL_US 5000

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct daemon {
    struct config config;
    const struct config_source *source;
    struct history_clock clock;
    struct event_base *base;
    struct event *signals[ARRAY_SIZE(handled_signals)];
    struct event *watchdog;
    struct store *store;
    struct symbolizer *symbolizer;
    struct collector *collector;
    struct container_resolver *containers;
    struct archive *archive; /* or NULL */
    struct api api;
    struct connection_set connections;
    struct server *local;
    struct server *network;
    struct socket_file socket_file;
    bool network_inherited;
    uint64_t ticks;
    struct event *stopping;
    uint64_t stop_ns; /* when it was told to, or 0 */
};

static void daemon_deinit(struct daemon *daemon) {
    listener_remove_local(daemon->config.socket_path, daemon->socket_file);
    server_free(daemon->local);
    server_free(daemon->network);
    connection_set_deinit(&daemon->connections);
    stream_set_free(daemon->api.streams);
    reader_free(daemon->api.reader);
    archive_close(daemon->archive);
    capture_set_free(daemon->api.captures);
    container_resolver_free(daemon->containers);
    collector_free(daemon->collector);
    symbolizer_free(daemon->symbolizer);
    store_free(daemon->store);
    for (size_t i = 0; i < ARRAY_SIZE(daemon->signals); i++)
        if (daemon->signals[i])
            event_free(daemon->signals[i]);
    if (daemon->stopping)
        event_free(daemon->stopping);
    if (daemon->watchdog)
        event_free(daemon->watchdog);
    if (daemon->base)
        event_base_free(daemon->base);
}

static void announce_ready(const struct daemon *daemon) {
    sd_notifyf(false, "READY=1\nSTATUS=Counting with the %s engine",
               collector_status(daemon->collector).engine);
}

static void on_tick(void *context) {
    struct daemon *daemon = context;

    loop_refill_reserve();
    archive_tick(daemon->archive);
    server_tick(daemon->local);
    server_tick(daemon->network);
    container_resolver_tick(daemon->containers, collector_status(daemon->collector).hierarchy);
    if (daemon->ticks == 0) {
        const struct collector_status status = collector_status(daemon->collector);
        log_info("Counting the cgroups in %s with the %s engine", status.hierarchy->mount,
                 status.engine);
        announce_ready(daemon);
    }
    /* glibc keeps freed pages in the middle of its heap unless it is asked. */
    if (daemon->ticks++ % TICKS_BETWEEN_TRIMS == 0)
        malloc_trim(0);
}

/* `fd` may be the -errno of a failure that `error` already describes. */
static int serve_on(struct daemon *daemon, enum server_kind kind, int fd, struct server **ret,
                    struct error *error) {
    if (fd < 0)
        return fd;
    return server_new(ret, &daemon->api, &daemon->connections, kind, fd) < 0 ? error_set_oom(error)
                                                                             : 0;
}

static int listen_as_configured(struct daemon *daemon, const struct config *config,
                                struct error *error) {
    server_free(MOVE(daemon->network));
    return *config->listen
               ? serve_on(daemon, SERVER_NETWORK, listener_open_network(config->listen, error),
                          &daemon->network, error)
               : 0;
}

static int reload(struct daemon *daemon, struct error *error) {
    const struct config *old = &daemon->config;
    struct config config;

    int r = config_load(&config, daemon->source, error);
    if (r < 0)
        return r;
    if (strcmp(config.socket_path, old->socket_path) != 0)
        return error_set(error, -EINVAL, "changing the socket takes a restart");
    if (strcmp(config.archive.folder, old->archive.folder) != 0)
        return error_set(error, -EINVAL, "changing state-dir takes a restart");
    if (config.workers != old->workers)
        return error_set(error, -EINVAL, "changing the number of workers takes a restart");
    if (!tiers_have_same_steps(&config.store.history, &old->store.history))
        return error_set(error, -EINVAL, "changing the steps of history takes a restart");

    /* The old address must be let go first, since the new one may overlap it. */
    const bool relisten = !daemon->network_inherited && strcmp(config.listen, old->listen) != 0;
    if (relisten)
        r = listen_as_configured(daemon, &config, error);
    if (r >= 0)
        r = collector_reconfigure(daemon->collector, &config.collect, error);
    struct error restoring;
    if (r < 0 && relisten && listen_as_configured(daemon, old, &restoring) < 0)
        log_error("%s", restoring.message);
    server_tick(daemon->network);
    if (r < 0)
        return r;

    store_set_limits(daemon->store, &config.store);
    archive_set_limits(daemon->archive, config.archive.limits);
    container_resolver_reconfigure(daemon->containers, &config.containers);
    daemon->api.network_profiles = config.listen_profiles;
    log_set_level(config.log_level);
    daemon->config = config;
    return 0;
}

/* The archive is to lose nothing, so the open tick is closed and its stacks are named first. */
static void on_stopping(evutil_socket_t fd, short what, void *context) {
    const struct daemon *daemon = context;
    uint64_t reach_ns = UINT64_MAX;

    for (enum block_kind kind = 0; kind < BLOCK_KINDS; kind++)
        reach_ns = MIN(reach_ns, history_reach(block_history(daemon->store, kind)).to_ns);
    if (!daemon->archive || reach_ns >= daemon->stop_ns ||
        history_clock_now_ns(&daemon->clock) > daemon->stop_ns + STOP_PATIENCE_NS) {
        event_base_loopbreak(daemon->base);
        return;
    }
    if (daemon->store->tick_from_ns < daemon->stop_ns)
        collector_tick_early(daemon->collector);
    evtimer_add(daemon->stopping, &(struct timeval){.tv_usec = STOP_POLL_US});
}

static void on_signal(evutil_socket_t signal_number, short what, void *context) {
    struct daemon *daemon = context;
    struct error error;

    if (signal_number != SIGHUP) {
        sd_notify(false, "STOPPING=1");
        daemon->stop_ns = daemon->stop_ns ?: history_clock_now_ns(&daemon->clock);
        on_stopping(-1, 0, daemon);
        return;
    }
    sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
               clock_now_ns(CLOCK_MONOTONIC) / NS_PER_US);
    if (reload(daemon, &error) < 0)
        log_error("Keeping the old settings: %s", error.message);
    else
        log_info("Reloaded the settings");
    announce_ready(daemon);
}

static void on_watchdog(evutil_socket_t fd, short what, void *context) {
    sd_notify(false, "WATCHDOG=1");
}

static int make_loop(struct daemon *daemon) {
    daemon->base = loop_new();
    if (!daemon->base || !(daemon->stopping = evtimer_new(daemon->base, on_stopping, daemon)))
        return -ENOMEM;

    for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++) {
        daemon->signals[i] = evsignal_new(daemon->base, handled_signals[i], on_signal, daemon);
        if (!daemon->signals[i] || evsignal_add(daemon->signals[i], NULL) < 0)
            return -ENOMEM;
    }

    uint64_t watchdog_us;
    if (sd_watchdog_enabled(true, &watchdog_us) <= 0)
        return 0;
    const struct timeval interval = ns_to_timeval(watchdog_us * NS_PER_US / 2);
    daemon->watchdog = event_new(daemon->base, -1, EV_PERSIST, on_watchdog, NULL);
    return daemon->watchdog && event_add(daemon->watchdog, &interval) == 0 ? 0 : -ENOMEM;
}

static int open_servers(struct daemon *daemon, struct error *error) {
    struct inherited_sockets sockets = listener_inherit();

    if (sockets.local_fd < 0)
        sockets.local_fd =
            listener_open_local(daemon->config.socket_path, &daemon->socket_file, error);
    const int r = serve_on(daemon, SERVER_LOCAL, sockets.local_fd, &daemon->local, error);
    if (r < 0)
        return r;
    daemon->network_inherited = sockets.network_fd >= 0;
    return daemon->network_inherited
               ? serve_on(daemon, SERVER_NETWORK, sockets.network_fd, &daemon->network, error)
               : listen_as_configured(daemon, &daemon->config, error);
}

static int open_archive(struct daemon *daemon, struct error *error) {
    const struct archive_settings *settings = &daemon->config.archive;

    const int r = *settings->folder ? archive_new(&daemon->archive, daemon->base, daemon->store,
                                                  &daemon->clock, settings, error)
                                    : 0;
    if (r < 0)
        return r;
    daemon->api.archive = daemon->archive;
    daemon->api.reader = reader_new(daemon->base, daemon->store, &daemon->clock, daemon->archive);
    return daemon->api.reader ? 0 : error_set_oom(error);
}

int daemon_run(const struct config *config, const struct config_source *source,
               struct error *error) {
    CLEANUP(daemon_deinit)
    struct daemon daemon = {.config = *config, .source = source, .clock = history_clock_start()};
    const uint64_t now_ns = history_clock_now_ns(&daemon.clock);

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* ulimit -f holds for shared memory too */
    process_raise_descriptor_limit();
    if (make_loop(&daemon) < 0)
        return error_set(error, -ENOMEM,
                         "cannot make the event loop: out of memory or descriptors");
    if (store_new(&daemon.store, &config->store, now_ns) < 0)
        return error_set_oom(error);
    daemon.containers = container_resolver_new(daemon.base, &daemon.store->tree, &daemon.clock,
                                               &config->containers);
    if (!daemon.containers)
        return error_set_oom(error);
    daemon.api = (struct api){
        .base = daemon.base,
        .store = daemon.store,
        .clock = &daemon.clock,
        .exported = &daemon.config.exported,
        .streams = stream_set_new(daemon.base),
        .started_ns = now_ns,
        .network_profiles = config->listen_profiles,
    };
    if (!daemon.api.streams)
        return error_set_oom(error);
    connection_set_init(&daemon.connections, daemon.base);

    int r = open_servers(&daemon, error) ?: open_archive(&daemon, error);
    if (r < 0)
        return r;
    r = symbolizer_new(&daemon.symbolizer, daemon.base, config->symbolizer, error);
    if (r < 0)
        return r;
    if (capture_set_new(&daemon.api.captures, daemon.base, daemon.symbolizer) < 0)
        return error_set_oom(error);
    r = collector_new(&daemon.collector, daemon.base, daemon.store, daemon.symbolizer,
                      &daemon.clock, &config->collect, (struct collector_hooks){on_tick, &daemon},
                      error);
    if (r < 0)
        return error_prefix(error, r, "cannot count");
    daemon.api.collector = daemon.collector;

    if (event_base_dispatch(daemon.base) < 0)
        return error_set(error, -errno, "the event loop failed: %s", strerror(errno));
    return 0;
}
