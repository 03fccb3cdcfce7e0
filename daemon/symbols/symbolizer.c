#include "daemon/symbols/symbolizer.h"

#include <errno.h>
#include <utlist.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "daemon/host/detached-thread.h"
#include "daemon/symbols/kernel-modules.h"
#include "daemon/symbols/perf-sample.h"
#include "daemon/symbols/worker-link.h"

/* How much may wait for a mark. */
#define HELD_BYTES_MAX ((size_t)2 << 20)
/* A process that mapped code this recently may soon be gone, and its files with it. */
#define YOUNG_SPACE_NS NS_PER_SECOND
/* At a time, which takes a millisecond or two. */
#define FINISHED_SAMPLES_MAX 256
#define MODULES_CHECK_NS (10 * NS_PER_SECOND)

struct symbolizer {
    struct address_space_registry registry;
    struct stack_buffer stack_buffer;
    struct worker_link *links[WORKERS_MAX];
    size_t link_count;
    struct blocklist blocklist;
    struct event *send; /* these two are made active by hand */
    struct event *finish;

    probe_request_fn on_probe_request; /* or NULL */
    void *probe_context;

    struct pending_sample *queue; /* oldest first */
    size_t queue_bytes;
    size_t held_bytes; /* submitted since the last sending was set off */
    uint64_t last_serial;
    uint64_t dropped_stacks;
    uint64_t modules_checked_ns;
    uint64_t modules_digest;
    struct named_stack named;
};

DEFINE_CLEANUP(struct symbolizer *, symbolizer_free)

/* By thread, since one process may have all of a host's CPUs. */
static struct worker_link *link_of(const struct symbolizer *symbolizer,
                                   const struct pending_sample *pending) {
    return symbolizer->links[hash_number(pending->query->tid) % symbolizer->link_count];
}

static void finish_oldest(struct symbolizer *symbolizer, const struct stack *stack) {
    struct pending_sample *pending = symbolizer->queue;

    DL_DELETE(symbolizer->queue, pending);
    symbolizer->queue_bytes -= pending->size_bytes;
    if (pending->function && pending->waiting_bytes)
        *pending->waiting_bytes -= pending->size_bytes;
    if (pending->function)
        pending->function(pending->context, pending->note, stack);
    pending_sample_free(pending, &symbolizer->stack_buffer);
}

/* The queue's size includes the stacks. */
static bool is_overfull(const struct symbolizer *symbolizer) {
    return symbolizer->queue_bytes > symbolizer->stack_buffer.size / 4 * 5;
}

/* Finishes samples in their order, as far as they have answers. Those of a paused worker get no
 * names, and nor do the oldest while the queue is overfull. */
static void finish_samples(void *context) {
    struct symbolizer *symbolizer = context;

    for (size_t count = 0; symbolizer->queue; count++) {
        const struct pending_sample *pending = symbolizer->queue;
        struct worker_link *link = pending->query ? link_of(symbolizer, pending) : NULL;

        if (count >= FINISHED_SAMPLES_MAX && !is_overfull(symbolizer)) {
            event_active(symbolizer->finish, 0, 0);
            return;
        }
        if (link && !worker_link_take_oldest(link, &symbolizer->named)) {
            if (!is_overfull(symbolizer) && !worker_link_is_paused(link))
                return;
            worker_link_drop_oldest(link);
            symbolizer->dropped_stacks += !pending->stack_dropped;
            named_stack_without_worker(pending, &symbolizer->named);
        }
        finish_oldest(symbolizer, link ? &symbolizer->named.stack : NULL);
    }
}

static void on_finish(evutil_socket_t fd, short what, void *context) {
    finish_samples(context);
}

static void send_soon(struct symbolizer *symbolizer) {
    symbolizer->held_bytes = 0;
    event_active(symbolizer->send, 0, 0);
}

static void on_send(evutil_socket_t fd, short what, void *context) {
    const struct symbolizer *symbolizer = context;

    for (size_t i = 0; i < symbolizer->link_count; i++)
        worker_link_send(symbolizer->links[i]);
}

static void on_probe_request(void *context, const struct probe_request *request) {
    const struct symbolizer *symbolizer = context;

    if (symbolizer->on_probe_request)
        symbolizer->on_probe_request(symbolizer->probe_context, request);
}

int symbolizer_new(struct symbolizer **ret, struct event_base *base,
                   struct symbolizer_limits limits, struct error *error) {
    CLEANUP(symbolizer_freep) struct symbolizer *symbolizer = calloc(1, sizeof(*symbolizer));
    if (!symbolizer)
        return error_set_oom(error);

    symbolizer->send = event_new(base, -1, 0, on_send, symbolizer);
    symbolizer->finish = event_new(base, -1, 0, on_finish, symbolizer);
    if (!symbolizer->send || !symbolizer->finish)
        return error_set_oom(error);
    const int r = stack_buffer_init(&symbolizer->stack_buffer, limits.stacks_bytes);
    if (r < 0)
        return error_set(error, r,
                         "cannot share %zu MiB with the symbol worker: %s; check ulimit -f and -v",
                         limits.stacks_bytes >> 20, strerror(-r));
    symbolizer->registry = (struct address_space_registry){
        .base = base, .settled = symbolizer->send, .memory_limit_bytes = limits.spaces_bytes};
    symbolizer->modules_digest = kernel_modules_digest();

    for (; symbolizer->link_count < limits.workers; symbolizer->link_count++) {
        const struct worker_link_settings settings = {
            .base = base,
            .blocklist = &symbolizer->blocklist,
            .stack_buffer_fd = symbolizer->stack_buffer.fd,
            .frames = limits.frames,
            .number = symbolizer->link_count,
            .count = limits.workers,
            .paused = symbolizer->finish,
            .on_progress = finish_samples,
            .on_probe_request = on_probe_request,
            .context = symbolizer,
        };
        if (!(symbolizer->links[symbolizer->link_count] = worker_link_new(&settings)))
            return error_set_oom(error);
    }
    *ret = MOVE(symbolizer);
    return 0;
}

void symbolizer_free(struct symbolizer *symbolizer) {
    if (!symbolizer)
        return;
    for (size_t i = 0; i < symbolizer->link_count; i++)
        worker_link_free(symbolizer->links[i]);
    while (symbolizer->queue) {
        symbolizer->queue->function = NULL;
        finish_oldest(symbolizer, NULL);
    }
    stack_buffer_deinit(&symbolizer->stack_buffer);
    if (symbolizer->send)
        event_free(symbolizer->send);
    if (symbolizer->finish)
        event_free(symbolizer->finish);
    free(symbolizer);
}

struct address_space_registry *symbolizer_registry(struct symbolizer *symbolizer) {
    return &symbolizer->registry;
}

struct symbolizer_status symbolizer_status(const struct symbolizer *symbolizer) {
    struct symbolizer_status status = {.worker_count = symbolizer->link_count,
                                       .dropped_stacks = symbolizer->dropped_stacks};

    for (size_t i = 0; i < symbolizer->link_count; i++) {
        status.worker_pids[i] = worker_link_pid(symbolizer->links[i]);
        status.ended_cpu_ns += worker_link_ended_cpu_ns(symbolizer->links[i]);
        status.restarts += worker_link_restarts(symbolizer->links[i]);
    }
    return status;
}

double symbolizer_backlog(const struct symbolizer *symbolizer) {
    return (double)symbolizer->queue_bytes / (double)symbolizer->stack_buffer.size;
}

void symbolizer_set_probe(struct symbolizer *symbolizer, probe_request_fn function, void *context) {
    symbolizer->on_probe_request = function;
    symbolizer->probe_context = context;
}

void symbolizer_want_sideband(struct perf_event_attr *attr) {
    attr->sample_id_all = 1;
    attr->task = 1;
    attr->comm = 1;
    attr->comm_exec = 1;
    attr->mmap = 1;
    attr->mmap2 = 1;
    attr->ksymbol = 1;
}

void symbolizer_want_stacks(struct perf_event_attr *attr) {
    const struct arch *arch = arch_native();

    attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN;
    if (!arch)
        return;
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->exclude_callchain_user = 1;
    attr->sample_regs_user = arch->perf_mask;
    attr->sample_stack_user = SYMBOLIZER_STACK_BYTES;
}

/* perf has no side-band record for modules, so they are polled. */
static void check_modules(struct symbolizer *symbolizer, uint64_t time_ns) {
    if (time_ns < symbolizer->modules_checked_ns + MODULES_CHECK_NS)
        return;

    const uint64_t digest = kernel_modules_digest();
    if (digest != symbolizer->modules_digest)
        symbolizer->registry.kernel_changed_ns = clock_now_ns(CLOCK_MONOTONIC);
    symbolizer->modules_digest = digest;
    symbolizer->modules_checked_ns = time_ns;
}

static void enqueue(struct symbolizer *symbolizer, struct pending_sample *pending) {
    DL_APPEND(symbolizer->queue, pending);
    symbolizer->queue_bytes += pending->size_bytes;
    if (pending->waiting_bytes)
        *pending->waiting_bytes += pending->size_bytes;
    symbolizer->held_bytes += pending->size_bytes;
    if (pending->query)
        worker_link_add(link_of(symbolizer, pending), pending);
}

int symbolizer_submit_thread(struct symbolizer *symbolizer, struct process_table *processes,
                             const struct thread_sample *sample,
                             const struct symbolizer_callback *callback) {
    check_modules(symbolizer, sample->time_ns);
    struct pending_sample *pending =
        pending_sample_new(processes, &symbolizer->stack_buffer, sample, callback);
    if (!pending)
        return -ENOMEM;
    /* Read its maps now, while it is likely alive, but leave half the threads for files. */
    if (pending->space && detached_thread_count() < DETACHED_THREADS_MAX / 2)
        address_space_load(pending->space);
    pending->query->serial = ++symbolizer->last_serial;
    symbolizer->dropped_stacks += pending->stack_dropped;
    enqueue(symbolizer, pending);
    if (!callback->can_wait || symbolizer->held_bytes >= HELD_BYTES_MAX ||
        (pending->space && sample->time_ns < pending->space->grew_ns + YOUNG_SPACE_NS))
        send_soon(symbolizer);
    if (is_overfull(symbolizer) || worker_link_is_paused(link_of(symbolizer, pending)))
        finish_samples(symbolizer);
    return 0;
}

int symbolizer_submit(struct symbolizer *symbolizer, struct process_table *processes,
                      const struct sample *sample, const struct symbolizer_callback *callback) {
    struct perf_sample converted;

    perf_sample_convert(sample, &converted);
    return symbolizer_submit_thread(symbolizer, processes, &converted.thread, callback);
}

int symbolizer_mark(struct symbolizer *symbolizer, const struct symbolizer_callback *callback) {
    stack_buffer_trim(&symbolizer->stack_buffer, clock_now_ns(CLOCK_MONOTONIC));
    if (!symbolizer->queue) {
        callback->function(callback->context, callback->note, NULL);
        return 0;
    }

    struct pending_sample *pending = pending_sample_new_mark(callback);
    if (!pending)
        return -ENOMEM;
    enqueue(symbolizer, pending);
    send_soon(symbolizer);
    return 0;
}

void symbolizer_cancel(struct symbolizer *symbolizer, const void *context) {
    for (struct pending_sample *pending = symbolizer->queue; pending; pending = pending->next)
        if (pending->context == context)
            pending->function = NULL;
}
