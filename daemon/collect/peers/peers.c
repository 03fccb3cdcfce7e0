#include "daemon/collect/peers/peers.h"

#include <sys/param.h>

#include "daemon/collect/peers/watcher.h"

struct peers {
    const struct environment *env;
    struct socket_watcher *watcher;
    size_t thread_count;
    struct peer_thread threads[PEER_THREADS_MAX];
};

int peers_new(struct peers **ret, const struct environment *env, struct error *error) {
    CLEANUP(freep) struct peers *peers = calloc(1, sizeof(*peers));
    if (!peers)
        return error_set_oom(error);
    peers->env = env;

    const struct socket_watcher_settings settings = {
        .hierarchy = &env->hierarchy,
        .cpu_count = cpu_set_count(&env->online),
        .has_isolated_cpus = cpu_set_count(&env->isolated) > 0,
    };
    const int r = socket_watcher_new(&peers->watcher, &settings, error);
    if (r < 0)
        return r;
    *ret = MOVE(peers);
    return 0;
}

void peers_free(struct peers *peers) {
    if (peers)
        socket_watcher_free(peers->watcher);
    free(peers);
}

static void charge(const struct environment *env, const struct peer_account *account) {
    struct cgroup *client = tracker_resolve(env->tracker, account->key.cgroup_id);
    char address[ENDPOINT_TEXT_SIZE];
    char comm[TEXT_ESCAPED_SIZE(sizeof(account->server.comm))];
    const uint64_t slow_wait_ns = MIN(account->slow_wait_ns, account->wait_ns);
    struct detail peer = {0};

    if (account->requests > 0)
        store_add_own(env->store, client, OWN_PEER_REQUESTS, account->requests);
    if (account->slow_requests > 0)
        store_add_own(env->store, client, OWN_PEER_SLOW_REQUESTS, account->slow_requests);
    if (account->wait_ns == 0)
        return;
    if (account->key.endpoint.kind == ENDPOINT_UNIX || account->key.endpoint.port != 0) {
        peer.resource = endpoint_format(&account->key.endpoint, address);
        if (account->server.cgroup_id != 0) {
            peer.cgroup = tracker_resolve(env->tracker, account->server.cgroup_id)->path;
            peer.comm = text_escape_into(comm, sizeof(comm), account->server.comm);
        }
    }
    store_charge(env->store, client, &(union tally){.values[METRIC_PEER_WAIT] = account->wait_ns});
    if (account->wait_ns > slow_wait_ns)
        store_add_detail(env->store, client, BREAKDOWN_PEER, &peer,
                         account->wait_ns - slow_wait_ns);
    if (slow_wait_ns == 0)
        return;
    peer.number = 1;
    store_add_detail(env->store, client, BREAKDOWN_PEER, &peer, slow_wait_ns);
    store_add_own(env->store, client, OWN_PEER_SLOW_NS, slow_wait_ns);
}

void peers_collect(struct peers *peers) {
    CLEANUP(peer_waits_deinit) struct peer_waits waits = socket_watcher_take(peers->watcher);

    for (const struct peer_account *account = waits.accounts; account; account = account->hh.next)
        charge(peers->env, account);
    if (waits.lost_records > 0)
        store_add_lost(peers->env->store, waits.lost_records);

    peers->thread_count = 0;
    for (const struct peer_thread_account *thread = waits.threads; thread; thread = thread->hh.next)
        peers->threads[peers->thread_count++] = (struct peer_thread){thread->tid, thread->wait_ns};
}

size_t peers_blocked_threads(const struct peers *peers, const struct peer_thread **ret) {
    *ret = peers->threads;
    return peers->thread_count;
}
