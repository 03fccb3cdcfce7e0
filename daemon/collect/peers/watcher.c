#include "daemon/collect/peers/watcher.h"

#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "daemon/collect/peers/connections.h"
#include "daemon/collect/peers/unix-hook.h"

/* The periods grow with the number of sockets, which keeps the cost level. More connections also
 * give more samples. */
#define READ_PERIOD_MIN_NS (20 * NS_PER_MS)
#define READ_PERIOD_PER_SOCKET_NS (500 * NS_PER_US)
#define CHECK_PERIOD_MIN_NS (250 * NS_PER_MS)
#define CHECK_PERIOD_PER_SOCKET_NS (100 * NS_PER_US)
#define PERIOD_MAX_NS NS_PER_SECOND

/* Scans run while somebody waits, and take one part in so many of a CPU. The second figure holds
 * for a server on this host that no scan has looked for yet, and the third for quick answers. */
#define SCAN_PAUSE_FACTOR 2000
#define FIRST_SCAN_PAUSE_FACTOR 100
#define QUICK_SCAN_PAUSE_FACTOR 20000
#define SCAN_WORTHY_WAIT_NS (5 * NS_PER_MS)

/* At about 0.1 us a call, under 0.1% of each CPU. */
#define CHEAP_HOOK_CALLS_PER_CPU 5000

struct socket_watcher {
    pthread_t thread;
    bool started;
    int stop_fd;
    int epoll_fd;

    pthread_mutex_t lock; /* held for one addition at a time */
    struct peer_waits waits;

    /* The rest is the thread's own. */
    struct connections connections;
    struct unix_hook unix_hook;
    unsigned random_state;
    uint64_t check_due_ns;
    uint64_t busy_until_ns; /* connections come and go, which may all fall between two readings */
    bool all_quick;         /* of the active connections */
    uint64_t scan_ns;
    uint64_t scan_cost_ns;
    uint64_t scan_due_ns; /* UINT64_MAX while none is wanted */
    uint64_t lost_records;
};

DEFINE_CLEANUP(struct socket_watcher *, socket_watcher_free)

void peer_waits_deinit(struct peer_waits *waits) {
    HASH_RELEASE_ALL(waits->accounts, free);
    HASH_RELEASE_ALL(waits->threads, free);
}

static struct peer_account *find_account(struct peer_waits *waits, struct peer_account_key key) {
    struct peer_account *account;

    HASH_FIND(hh, waits->accounts, &key, sizeof(key), account);
    if (!account && HASH_COUNT(waits->accounts) >= PEER_ACCOUNTS_MAX) {
        key.endpoint = (struct endpoint_key){0};
        HASH_FIND(hh, waits->accounts, &key, sizeof(key), account);
    }
    if (account || !(account = calloc(1, sizeof(*account))))
        return account;
    account->key = key;
    HASH_ADD(hh, waits->accounts, key, sizeof(key), account);
    if (!HASH_ADDED(account->hh))
        free(MOVE(account));
    return account;
}

static void charge_thread(struct peer_waits *waits, pid_t tid, uint64_t wait_ns) {
    struct peer_thread_account *thread;

    HASH_FIND(hh, waits->threads, &tid, sizeof(tid), thread);
    if (thread) {
        thread->wait_ns += wait_ns;
        return;
    }
    if (HASH_COUNT(waits->threads) >= PEER_THREADS_MAX || !(thread = malloc(sizeof(*thread))))
        return;
    *thread = (struct peer_thread_account){.tid = tid, .wait_ns = wait_ns};
    HASH_ADD(hh, waits->threads, tid, sizeof(tid), thread);
    if (!HASH_ADDED(thread->hh))
        free(thread);
}

static void want_scan(struct socket_watcher *watcher, uint64_t pause_factor) {
    watcher->scan_due_ns =
        MIN(watcher->scan_due_ns, watcher->scan_ns + pause_factor * watcher->scan_cost_ns);
}

static uint64_t scan_pause_factor(const struct connection *connection) {
    if (connection->endpoint->key.scope != 0 && !connection->endpoint->looked_for)
        return FIRST_SCAN_PAUSE_FACTOR;
    return connection->is_quick ? QUICK_SCAN_PAUSE_FACTOR : SCAN_PAUSE_FACTOR;
}

static void on_wait(const struct connection *connection, struct exchange_result result,
                    void *context) {
    struct socket_watcher *watcher = context;
    const struct endpoint *endpoint = connection->endpoint;
    const struct server server = endpoints_find_server(&watcher->connections.endpoints, endpoint);
    uint64_t weight = 1;

    if (connection->id.kind == ENDPOINT_UNIX) {
        unix_hook_note_wait(&watcher->unix_hook, result.latency_ns,
                            connection->exchange.last.time_ns);
        weight = watcher->unix_hook.sampling ? UNIX_HOOK_SAMPLING : 1;
    }

    pthread_mutex_lock(&watcher->lock);
    struct peer_account *account = find_account(
        &watcher->waits, (struct peer_account_key){connection->owner.cgroup_id, endpoint->key});
    if (account) {
        account->server = server;
        account->wait_ns += weight * result.wait_ns;
        account->requests += weight * result.requests;
        account->slow_wait_ns += result.slow_wait_ns;
        account->slow_requests += result.slow_requests;
    } else {
        watcher->waits.lost_records++;
    }
    const bool worth_a_scan = account && account->wait_ns >= SCAN_WORTHY_WAIT_NS;
    if (connection->blocked_tid != 0)
        charge_thread(&watcher->waits, (pid_t)connection->blocked_tid, weight * result.wait_ns);
    pthread_mutex_unlock(&watcher->lock);

    if (worth_a_scan)
        want_scan(watcher, scan_pause_factor(connection));
}

static void on_event(const struct socket_event *event, void *context) {
    struct socket_watcher *watcher = context;

    if (event->kind == SOCKET_LISTENING || event->kind == SOCKET_ACCEPTED)
        endpoints_note_server(&watcher->connections.endpoints, event, watcher->scan_ns);
    else
        connections_take_event(&watcher->connections, event);
    if (event->kind == SOCKET_OPENED)
        watcher->busy_until_ns = event->reading.state.time_ns + PERIOD_MAX_NS;
}

static void scan(struct socket_watcher *watcher, uint64_t now_ns) {
    const uint64_t cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);

    watcher->scan_ns = now_ns;
    watcher->scan_due_ns = UINT64_MAX;
    const int r = socket_probe_scan(watcher->connections.probe);
    watcher->scan_cost_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    if (r < 0) {
        watcher->scan_due_ns = now_ns + NS_PER_SECOND;
        return;
    }
    endpoints_finish_scan(&watcher->connections.endpoints, now_ns);
    watcher->connections.unix_incomplete = !watcher->unix_hook.attached;
}

static void steer_unix_hook(struct socket_watcher *watcher, uint64_t now_ns) {
    struct socket_probe *probe = watcher->connections.probe;
    struct unix_hook *hook = &watcher->unix_hook;
    const bool was_attached = hook->attached;

    unix_hook_decide(hook, socket_probe_unix_hook_calls(probe),
                     (uint32_t)rand_r(&watcher->random_state), now_ns);
    if (hook->attached == was_attached)
        return;
    if (socket_probe_set_unix_hook(probe, hook->attached) < 0)
        hook->attached = hook->sampling = false;
    connections_resume_unix(&watcher->connections, clock_now_ns(CLOCK_MONOTONIC));
}

static void report_losses(struct socket_watcher *watcher) {
    const uint64_t lost =
        socket_probe_lost_events(watcher->connections.probe) + watcher->connections.dropped;

    if (lost == watcher->lost_records)
        return;
    pthread_mutex_lock(&watcher->lock);
    watcher->waits.lost_records += lost - watcher->lost_records;
    pthread_mutex_unlock(&watcher->lock);
    watcher->lost_records = lost;
    want_scan(watcher, SCAN_PAUSE_FACTOR);
}

static uint64_t period_ns(size_t sockets, uint64_t per_socket_ns, uint64_t min_ns) {
    return MIN(MAX(sockets * per_socket_ns, min_ns), PERIOD_MAX_NS);
}

static void work(struct socket_watcher *watcher, uint64_t now_ns) {
    struct connections *connections = &watcher->connections;
    const bool hook_due = now_ns >= watcher->unix_hook.due_ns;

    socket_probe_drain(connections->probe);
    /* What a trial of the hook has seen is read before it ends. */
    if (now_ns >= watcher->check_due_ns || (hook_due && watcher->unix_hook.sampling)) {
        connections_check_idle(connections);
        watcher->check_due_ns =
            now_ns + period_ns(connections->count, CHECK_PERIOD_PER_SOCKET_NS, CHECK_PERIOD_MIN_NS);
    }
    watcher->all_quick = connections_read_active(connections, now_ns);
    if (now_ns >= watcher->scan_due_ns)
        scan(watcher, now_ns);
    if (hook_due)
        steer_unix_hook(watcher, now_ns);
    report_losses(watcher);
}

/* Returns false when it is time to stop. */
static bool rest(struct socket_watcher *watcher, bool wake_at_event, uint64_t wait_ns) {
    struct socket_probe *probe = watcher->connections.probe;
    struct epoll_event event;

    socket_probe_wake_at_next_event(probe, wake_at_event);
    return epoll_wait(watcher->epoll_fd, &event, 1, (int)howmany(wait_ns, NS_PER_MS)) <= 0 ||
           event.data.fd != watcher->stop_fd;
}

static void *run(void *context) {
    struct socket_watcher *watcher = context;
    const struct connections *connections = &watcher->connections;

    pthread_setname_np(pthread_self(), "sockets");
    for (;;) {
        work(watcher, clock_now_ns(CLOCK_MONOTONIC));

        const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        const bool busy = connections->active_count > 0 || now_ns < watcher->busy_until_ns;
        uint64_t due_ns = watcher->check_due_ns;
        if (busy) {
            /* Its length varies, to stay out of step with periodic requests. */
            const bool can_pause = watcher->all_quick && now_ns >= watcher->busy_until_ns;
            const uint64_t period =
                period_ns(connections->active_count, READ_PERIOD_PER_SOCKET_NS,
                          can_pause ? QUICK_READ_PAUSE_NS * 4 / 3 : READ_PERIOD_MIN_NS);
            due_ns = now_ns + period - (uint64_t)rand_r(&watcher->random_state) % (period / 4);
        }
        if (watcher->unix_hook.sampling || !watcher->unix_hook.attached)
            due_ns = MIN(due_ns, watcher->unix_hook.due_ns);
        if (!rest(watcher, !busy, due_ns - MIN(due_ns, now_ns)))
            return NULL;
    }
}

/* The ring is readable whenever it holds anything, so only its wake-ups are listened to. */
static int start(struct socket_watcher *watcher) {
    const int ring_fd = socket_probe_fd(watcher->connections.probe);
    struct epoll_event ring = {.events = EPOLLIN | EPOLLET, .data.fd = ring_fd};

    watcher->stop_fd = eventfd(0, EFD_CLOEXEC);
    watcher->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event stop = {.events = EPOLLIN, .data.fd = watcher->stop_fd};
    if (watcher->stop_fd < 0 || watcher->epoll_fd < 0 ||
        epoll_ctl(watcher->epoll_fd, EPOLL_CTL_ADD, ring_fd, &ring) < 0 ||
        epoll_ctl(watcher->epoll_fd, EPOLL_CTL_ADD, watcher->stop_fd, &stop) < 0)
        return -errno;

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int r = pthread_create(&watcher->thread, NULL, run, watcher);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    watcher->started = r == 0;
    return -r;
}

int socket_watcher_new(struct socket_watcher **ret, const struct socket_watcher_settings *settings,
                       struct error *error) {
    CLEANUP(socket_watcher_freep) struct socket_watcher *watcher = malloc(sizeof(*watcher));
    if (!watcher)
        return error_set_oom(error);
    const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    *watcher = (struct socket_watcher){
        .stop_fd = -1,
        .epoll_fd = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .connections = {.on_wait = on_wait, .context = watcher, .unix_incomplete = true},
        .unix_hook =
            {
                .cheap_calls_per_second = (uint64_t)CHEAP_HOOK_CALLS_PER_CPU * settings->cpu_count,
                .attached = true,
                .since_ns = now_ns,
                .request_ns = now_ns,
                .due_ns = settings->has_isolated_cpus ? UINT64_MAX : now_ns + CHECK_PERIOD_MIN_NS,
            },
        .random_state = (unsigned)now_ns,
    };

    const struct socket_probe_settings probe_settings = {
        .hierarchy_id = settings->hierarchy->id,
        .controller = settings->hierarchy->name,
        .on_event = on_event,
        .context = watcher,
    };
    int r = socket_probe_new(&watcher->connections.probe, &probe_settings, error);
    if (r < 0)
        return r;
    r = start(watcher);
    if (r < 0)
        return error_set(error, r, "cannot start a thread to watch sockets: %s", strerror(-r));
    *ret = MOVE(watcher);
    return 0;
}

void socket_watcher_free(struct socket_watcher *watcher) {
    if (!watcher)
        return;
    if (watcher->started) {
        eventfd_write(watcher->stop_fd, 1);
        pthread_join(watcher->thread, NULL);
    }
    closep(&watcher->stop_fd);
    closep(&watcher->epoll_fd);
    connections_deinit(&watcher->connections);
    socket_probe_free(watcher->connections.probe);
    peer_waits_deinit(&watcher->waits);
    free(watcher);
}

struct peer_waits socket_watcher_take(struct socket_watcher *watcher) {
    pthread_mutex_lock(&watcher->lock);
    const struct peer_waits waits = watcher->waits;
    watcher->waits = (struct peer_waits){0};
    pthread_mutex_unlock(&watcher->lock);
    return waits;
}
