/* The table of findings, and what several of them share. */

#include "common/text.h"
#include "daemon/query/findings/finding.h"

#define KIND(name) (1U << FINDING_##name)
#define STOPS_A_THREAD (KIND(CPU_LIMIT) | KIND(FROZEN) | KIND(MEMORY))

const struct finding_type finding_types[FINDING_KINDS] = {
    [FINDING_CPU_NEIGHBOUR] = {"cpu_neighbour", find_cpu_neighbour, METRIC_WAIT,
                               KIND(CPU_LIMIT) | KIND(MEMORY)},
    [FINDING_CPU_SELF] = {"cpu_self", find_cpu_self, METRIC_WAIT, KIND(CPU_LIMIT) | KIND(MEMORY)},
    [FINDING_CPU_LIMIT] = {"cpu_limit", find_cpu_limit, METRIC_THROTTLED, 0},
    [FINDING_CPU_STEAL] = {"cpu_steal", find_cpu_steal, METRIC_CPU, 0},
    [FINDING_DISK] = {"disk", find_disk, METRIC_DISK_WAIT, KIND(MEMORY)},
    [FINDING_MEMORY] = {"memory", find_memory, METRIC_MEMORY_WAIT, 0},
    [FINDING_OOM_KILL] = {"oom_kill", find_oom_kill, METRIC_OOM_KILLS, 0},
    [FINDING_LOCK] = {"lock", find_lock, METRIC_LOCK_WAIT,
                      STOPS_A_THREAD | KIND(DISK) | KIND(PEER)},
    [FINDING_PEER] = {"peer", find_peer, METRIC_PEER_WAIT, STOPS_A_THREAD},
    [FINDING_FROZEN] = {"frozen", find_frozen, METRIC_FROZEN, 0},
    [FINDING_MORE_CPU] = {"more_cpu", find_more_cpu, METRIC_CPU, KIND(MEMORY)},
};

struct culprit culprit_among(const struct parties *parties, double share_min) {
    const struct party leader = parties_leader(parties);
    const double share = leader.amount > 0 ? (double)leader.amount / (double)parties->total : 0;

    if (share < share_min)
        return (struct culprit){0};
    return (struct culprit){leader.detail.cgroup, leader.detail.comm, leader.detail.resource,
                            share};
}

/* A controller's own hierarchy may have the same cgroups below a prefix, as in a container. */
static const struct cgroup *watched_counterpart(const struct evidence *evidence, const char *path) {
    const struct cgroup *same = tree_find_path(&evidence->store->tree, path);

    for (const struct cgroup *above = evidence->cgroup; !same && above->parent;
         above = above->parent)
        if (text_ends_with(path, above->path))
            same = above;
    return same;
}

const struct cgroup *finding_set_limit(struct finding *finding, const struct evidence *evidence,
                                       enum breakdown breakdown) {
    struct parties limits;

    evidence_parties(evidence, breakdown, finding->episode.active, &limits);
    const struct detail limit = parties_leader(&limits).detail;
    const struct cgroup *cgroup = limit.cgroup ? watched_counterpart(evidence, limit.cgroup) : NULL;
    finding->limit_cgroup = cgroup ? cgroup->path : limit.cgroup;
    finding->limit = limit.number;
    finding->limit_key = limit.resource;
    return cgroup;
}
