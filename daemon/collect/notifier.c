#include "daemon/collect/notifier.h"

#include <errno.h>
#include <sys/inotify.h>

#include "common/log.h"

struct watch {
    int descriptor;
    uint64_t serial;
    uint64_t kernel_id;
    UT_hash_handle hh;
};

struct notifier {
    const struct site *site;
    int fd;
    struct event *wakeup;
    struct watch *watches;
    bool incomplete;
};

DEFINE_CLEANUP(struct notifier *, notifier_free)

static const struct cgroup *watched_cgroup(const struct notifier *notifier,
                                           const struct watch *watch) {
    return tree_find_living(&notifier->site->store->tree, watch->serial, watch->kernel_id);
}

static void handle(const struct notifier *notifier, const struct inotify_event *event) {
    const struct site *site = notifier->site;
    const struct watch *watch;

    if (event->mask & IN_Q_OVERFLOW)
        tracker_request_scan(site->tracker);
    HASH_FIND_INT(notifier->watches, &event->wd, watch);
    const struct cgroup *parent = watch ? watched_cgroup(notifier, watch) : NULL;
    if (!parent || !(event->mask & IN_ISDIR))
        return;

    if (event->mask & (IN_CREATE | IN_MOVED_TO)) {
        tracker_discover(site->tracker, parent->kernel_id, event->name);
        return;
    }
    const struct cgroup *child = tree_find_child(&site->store->tree, parent, event->name);
    if (child && (event->mask & IN_MOVED_FROM))
        tracker_rename(site->tracker, child->kernel_id);
    else if (child)
        tracker_recheck(site->tracker, child->kernel_id);
}

void notifier_drain(struct notifier *notifier) {
    /* One read is the budget: each new cgroup costs the engine a system call for each event. */
    _Alignas(struct inotify_event) char buffer[4096];
    const ssize_t length = read(notifier->fd, buffer, sizeof(buffer));

    for (ssize_t offset = 0; offset < length;) {
        const struct inotify_event *event = (const void *)(buffer + offset);
        handle(notifier, event);
        offset += (ssize_t)(sizeof(*event) + event->len);
    }
}

static void on_wakeup(evutil_socket_t fd, short what, void *context) {
    notifier_drain(context);
}

static int add_watch(struct notifier *notifier, const struct cgroup *cgroup, int directory_fd) {
    char path[32];
    struct watch *watch;

    snprintf(path, sizeof(path), "/proc/self/fd/%d", directory_fd);
    const int descriptor = inotify_add_watch(notifier->fd, path, IN_CREATE | IN_DELETE | IN_MOVE);
    if (descriptor < 0)
        return -errno;

    HASH_FIND_INT(notifier->watches, &descriptor, watch);
    if (!watch && (watch = calloc(1, sizeof(*watch)))) {
        watch->descriptor = descriptor;
        HASH_ADD_INT(notifier->watches, descriptor, watch);
        if (!HASH_ADDED(watch->hh))
            free(MOVE(watch));
    }
    if (!watch) {
        inotify_rm_watch(notifier->fd, descriptor);
        return -ENOMEM;
    }
    watch->serial = cgroup->serial;
    watch->kernel_id = cgroup->kernel_id;
    return 0;
}

void notifier_watch(struct notifier *notifier, const struct cgroup *cgroup, int directory_fd) {
    const int r = directory_fd < 0 ? directory_fd : add_watch(notifier, cgroup, directory_fd);

    if (r < 0 && r != -ENOENT && !notifier->incomplete) {
        log_warn_errno(r,
                       "Cannot watch %s (see fs.inotify.max_user_watches), so new cgroups may "
                       "take seconds to be found",
                       cgroup->path);
        notifier->incomplete = true;
    }
}

void notifier_tick(struct notifier *notifier) {
    struct watch *watch;
    struct watch *next;

    HASH_ITER(hh, notifier->watches, watch, next) {
        if (watched_cgroup(notifier, watch))
            continue;
        inotify_rm_watch(notifier->fd, watch->descriptor);
        HASH_DEL(notifier->watches, watch);
        free(watch);
    }
    if (notifier->incomplete)
        tracker_request_scan(notifier->site->tracker);
}

int notifier_new(struct notifier **ret, const struct site *site) {
    CLEANUP(notifier_freep) struct notifier *notifier = calloc(1, sizeof(*notifier));
    if (!notifier)
        return -ENOMEM;

    notifier->site = site;
    notifier->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (notifier->fd < 0)
        return -errno;
    notifier->wakeup =
        event_new(site->base, notifier->fd, EV_READ | EV_PERSIST, on_wakeup, notifier);
    if (!notifier->wakeup || event_add(notifier->wakeup, NULL) < 0)
        return -ENOMEM;
    *ret = MOVE(notifier);
    return 0;
}

void notifier_free(struct notifier *notifier) {
    if (!notifier)
        return;
    if (notifier->wakeup)
        event_free(notifier->wakeup);
    closep(&notifier->fd);
    HASH_RELEASE_ALL(notifier->watches, free);
    free(notifier);
}
