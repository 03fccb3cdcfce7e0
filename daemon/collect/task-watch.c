#include "daemon/collect/task-watch.h"

#include "common/clock.h"
#include "daemon/collect/cpu-ring.h"

#define PERIOD_NS (150 * NS_PER_MS)
/* The rings are emptied only after so many calls. A full one wakes nobody, which spares a host that
 * forks all the time an interrupt for each fork. */
#define CALLS_PER_ROUND 8

struct task_watch {
    struct environment *env;
    event_callback_fn callback;
    void *context;
    struct event *timer;
    unsigned calls;
    struct cpu_ring rings[]; /* by CPU */
};

static bool skip_record(const struct perf_event_header *record, void *context) {
    *(bool *)context = true;
    return true;
}

/* Returns whether any had a record. */
static bool empty_rings(struct task_watch *watch) {
    bool found = false;

    for (unsigned cpu = 0; cpu < watch->env->cpu_count; cpu++)
        if (watch->rings[cpu].ring)
            ring_drain(watch->rings[cpu].ring, SIZE_MAX, skip_record, &found);
    return found;
}

static void start_round(struct task_watch *watch) {
    const struct timeval period = ns_to_timeval(PERIOD_NS);

    for (unsigned cpu = 0; cpu < watch->env->cpu_count; cpu++)
        if (watch->rings[cpu].ring)
            event_del(watch->rings[cpu].wakeup);
    watch->calls = 0;
    evtimer_add(watch->timer, &period);
}

static void on_task(evutil_socket_t fd, short what, void *context) {
    if (empty_rings(context))
        start_round(context);
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    struct task_watch *watch = context;

    watch->callback(fd, what, watch->context);
    if (++watch->calls % CALLS_PER_ROUND != 0 || empty_rings(watch))
        return;
    for (unsigned cpu = 0; cpu < watch->env->cpu_count; cpu++)
        if (watch->rings[cpu].ring && event_add(watch->rings[cpu].wakeup, NULL) < 0)
            return;
    evtimer_del(watch->timer);
}

struct task_watch *task_watch_new(struct environment *env, event_callback_fn callback,
                                  void *context) {
    CLEANUP(freep)
    struct task_watch *watch = calloc(1, sizeof(*watch) + env->cpu_count * sizeof(*watch->rings));

    if (!watch || !(watch->timer = event_new(env->base, -1, EV_PERSIST, on_timer, watch)))
        return NULL;
    watch->env = env;
    watch->callback = callback;
    watch->context = context;
    return MOVE(watch);
}

void task_watch_free(struct task_watch *watch) {
    if (!watch)
        return;
    for (unsigned cpu = 0; cpu < watch->env->cpu_count; cpu++)
        task_watch_close_cpu(watch, cpu);
    event_free(watch->timer);
    free(watch);
}

/* It starts a round, since tasks there have gone unseen, and still do if it fails. */
void task_watch_open_cpu(struct task_watch *watch, unsigned cpu) {
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .task = 1,
        .comm = 1, /* for an exec */
        .watermark = 1,
        .wakeup_watermark = 1,
    };
    struct error error;

    if (!watch || watch->rings[cpu].ring)
        return;
    cpu_ring_open(&watch->rings[cpu], watch->env, &attr, cpu, (size_t)sysconf(_SC_PAGESIZE),
                  on_task, watch, &error);
    start_round(watch);
}

void task_watch_close_cpu(struct task_watch *watch, unsigned cpu) {
    if (watch)
        cpu_ring_close(&watch->rings[cpu]);
}
