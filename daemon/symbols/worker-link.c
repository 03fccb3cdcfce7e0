#include "daemon/symbols/worker-link.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <utlist.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/log.h"
#include "daemon/symbols/file-opener.h"
#include "daemon/symbols/query-writer.h"
#include "daemon/symbols/worker-process.h"

#define SILENCE_MAX_NS (3500 * NS_PER_MS)
#define BUSY_SILENCE_MAX_NS (30 * NS_PER_SECOND)
#define RESTART_PAUSE_NS NS_PER_SECOND
#define RESTART_PAUSE_MAX_NS NS_PER_MINUTE

struct worker_link {
    struct worker_link_settings settings;
    struct worker_process worker;
    struct event *writable; /* these three exist while the worker does */
    struct event *answers;
    struct event *file_requests;
    struct event *supervise; /* pending while the worker owes answers or is down */

    struct pending_sample *samples; /* oldest first */
    struct pending_sample *unsent;

    uint64_t unanswered;  /* of the queries that this worker was sent */
    uint64_t abandoned;   /* the first of those, whose samples were dropped meanwhile */
    uint64_t answered_ns; /* when it last answered, or got work while idle */
    uint64_t cpu_ns;      /* the worker's, as last seen */
    uint64_t ran_ns;      /* when that had last changed */
    unsigned failed_starts;
    uint64_t restart_ns;
    uint64_t restarts;
    uint64_t ended_cpu_ns; /* of the earlier workers */

    struct query_writer queries;
    bool holds_answer; /* that has not been taken, so reading has stopped */
    size_t input_start;
    size_t input_end;
    char input[ANSWER_SIZE_MAX]; /* most pages are never touched */
    struct frame_table frame_table;
};

DEFINE_CLEANUP(struct worker_link *, worker_link_free)

static void arm_supervision(struct worker_link *link) {
    if (!evtimer_pending(link->supervise, NULL))
        evtimer_add(link->supervise, &(struct timeval){.tv_sec = 1});
}

static void free_event(struct event **event) {
    if (*event)
        event_free(MOVE(*event));
}

static void disconnect(struct worker_link *link) {
    free_event(&link->writable);
    free_event(&link->answers);
    free_event(&link->file_requests);
    query_writer_reset(&link->queries);
    link->holds_answer = false;
    link->input_start = link->input_end = 0;
    frame_table_clear(&link->frame_table);
    link->unanswered = link->abandoned = 0;
    link->unsent = link->samples;
}

static void pause_restarts(struct worker_link *link) {
    const uint64_t pause_ns = RESTART_PAUSE_NS << MIN(link->failed_starts, 8);

    link->restart_ns = clock_now_ns(CLOCK_MONOTONIC) + MIN(pause_ns / 2, RESTART_PAUSE_MAX_NS);
    event_active(link->settings.paused, 0, 0);
}

/* The next worker gets the same queries. After repeated deaths with no input to blame, restarts
 * back off. They are a second apart at least, so that bad files cannot keep a CPU busy. */
static void restart_worker(struct worker_link *link, const char *what_happened) {
    const pid_t pid = link->worker.pid;

    disconnect(link);
    link->ended_cpu_ns += worker_process_cpu_ns(&link->worker);
    const bool blamed =
        blocklist_add_death(link->settings.blocklist, worker_process_kill(&link->worker));
    log_warn("The symbol worker (PID %d) %s%s; starting another", pid, what_happened,
             blamed ? " while reading a file or a process" : "");
    if (!blamed && ++link->failed_starts > 1)
        pause_restarts(link);
    arm_supervision(link);
}

static void write_queries(struct worker_link *link) {
    for (struct pending_sample *pending;
         (pending = link->unsent) && link->queries.size < QUERIES_BATCH_BYTES;
         link->unsent = pending->link_next) {
        if (pending->space) {
            address_space_load(pending->space);
            if (pending->space->state == ADDRESS_SPACE_LOADING)
                return;
        }
        if (link->unanswered++ == 0) {
            link->answered_ns = clock_now_ns(CLOCK_MONOTONIC);
            arm_supervision(link);
        }
        pending->query->frame_table_entries = link->frame_table.size;
        pending->query->skip_runtimes =
            blocklist_has(link->settings.blocklist, pending->query->process_serial);
        query_writer_add(&link->queries, pending);
    }
}

static void on_writable(evutil_socket_t fd, short what, void *context) {
    struct worker_link *link = context;

    if (link->queries.size == 0)
        write_queries(link);
    if (link->queries.size == 0)
        return;

    if (query_writer_send(&link->queries, link->worker.queries_fd) < 0) {
        restart_worker(link, "died");
    } else if (link->queries.size > 0) {
        event_add(link->writable, NULL);
    } else {
        worker_link_send(link);
    }
}

static void remove_oldest(struct worker_link *link) {
    struct pending_sample *pending = link->samples;

    if (link->unsent == pending)
        link->unsent = pending->link_next;
    DL_DELETE2(link->samples, pending, link_prev, link_next);
}

/* Returns 1 if the input begins with a whole answer, 0 if more must come, or -EBADMSG. */
static int peek_answer(const struct worker_link *link, struct answer *ret) {
    const size_t size = link->input_end - link->input_start;

    if (size < sizeof(*ret))
        return 0;
    memcpy(ret, link->input + link->input_start, sizeof(*ret));
    if (ret->size < sizeof(*ret) || ret->size > ANSWER_SIZE_MAX)
        return -EBADMSG;
    return ret->size <= size;
}

/* Moves past the first answer, and takes its definitions. The frames last until the next read. */
static int pass_answer(struct worker_link *link, const struct answer *answer,
                       const char **ret_frames) {
    const char *body = link->input + link->input_start + sizeof(*answer);
    const size_t body_size = answer->size - sizeof(*answer);
    const size_t frames_size = answer->frame_count * sizeof(struct answer_frame);

    if (answer->frame_count > STACK_FRAMES_MAX || frames_size > body_size)
        return -EBADMSG;
    *ret_frames = body + body_size - frames_size;
    link->input_start += answer->size;
    if (--link->unanswered == 0 && !worker_process_reap(&link->worker))
        evtimer_del(link->supervise);
    return frame_table_define(&link->frame_table, body, body_size - frames_size);
}

static void reject_answers(struct worker_link *link, int error) {
    restart_worker(link,
                   error == -ENOMEM ? "sent names for which there is no memory" : "sent nonsense");
}

/* Passes the answers that nobody wants any more. Returns like peek_answer(). */
static int find_answer(struct worker_link *link, struct answer *ret) {
    const char *frames;
    int r;

    while ((r = peek_answer(link, ret)) > 0 && link->abandoned > 0) {
        if ((r = pass_answer(link, ret, &frames)) < 0)
            return r;
        link->abandoned--;
    }
    return r > 0 && link->unanswered == 0 ? -EBADMSG : r;
}

/* If reading cannot start again, the worker counts as hung. */
static void hold_answer(struct worker_link *link, bool holds) {
    link->holds_answer = holds;
    link->answered_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (holds)
        event_del(link->answers);
    else
        event_add(link->answers, NULL);
}

static int name_oldest(struct worker_link *link, const struct answer *answer,
                       struct named_stack *ret) {
    const struct pending_sample *pending = link->samples;
    const char *frames;

    const int r = pass_answer(link, answer, &frames);
    if (r < 0)
        return r;
    if (answer->serial != pending->query->serial ||
        named_stack_from_answer(pending, &link->frame_table, answer, frames, ret) < 0)
        return -EBADMSG;
    if (pending->query->has_registers && pending->ids.tid == pending->ids.pid)
        pending->space->main_stack_end = answer->stack_end;
    link->failed_starts = 0;
    return 0;
}

bool worker_link_take_oldest(struct worker_link *link, struct named_stack *ret) {
    struct answer answer;

    int r = find_answer(link, &answer);
    if (r == 0)
        return false;
    if (r > 0)
        r = name_oldest(link, &answer, ret);
    if (r < 0) {
        reject_answers(link, r);
        return false;
    }
    remove_oldest(link);
    if (link->holds_answer && peek_answer(link, &answer) <= 0)
        hold_answer(link, false);
    return true;
}

static void read_answers(struct worker_link *link) {
    struct answer answer;

    link->input_end -= link->input_start;
    memmove(link->input, link->input + link->input_start, link->input_end);
    link->input_start = 0;
    const ssize_t size = read(link->worker.queries_fd, link->input + link->input_end,
                              sizeof(link->input) - link->input_end);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size <= 0) {
        restart_worker(link, "died");
        return;
    }
    link->input_end += (size_t)size;
    if (peek_answer(link, &answer) > 0)
        link->answered_ns = clock_now_ns(CLOCK_MONOTONIC);
}

static void on_answers(evutil_socket_t fd, short what, void *context) {
    struct worker_link *link = context;
    struct answer answer;

    read_answers(link);
    link->settings.on_progress(link->settings.context);

    /* One that is left waits for a later turn, or for an older sample of another worker. */
    const int r = find_answer(link, &answer);
    if (r < 0)
        reject_answers(link, r);
    else if (r > 0)
        hold_answer(link, true);
}

static void serve_file(struct worker_link *link, int fd, const struct file_request *request) {
    const struct pending_sample *pending = link->samples;

    while (pending && pending->query->serial < request->query_serial)
        pending = pending->link_next;
    if (!pending || pending->query->serial != request->query_serial) {
        file_opener_refuse(fd, request);
        return;
    }

    const bool of_mapping = request->kind == FILE_MAPPED || request->kind == FILE_DEBUG;
    const struct region *region =
        of_mapping && pending->space && request->mapping < pending->space->count
            ? &pending->space->regions[request->mapping]
            : NULL;
    if (request->kind != FILE_KALLSYMS &&
        blocklist_has(link->settings.blocklist,
                      region ? region->mapping.file_id : pending->query->process_serial))
        file_opener_refuse(fd, request);
    else
        file_opener_serve(fd, request, &pending->ids, region, pending->query->time_ns,
                          link->settings.count);
}

static void on_file_request(evutil_socket_t fd, short what, void *context) {
    const struct worker_link *link = context;
    union {
        struct file_request file;
        struct probe_request probe;
    } request;
    const ssize_t size = recv(fd, &request, sizeof(request), 0);

    if (size == sizeof(request.probe)) {
        link->settings.on_probe_request(link->settings.context, &request.probe);
        return;
    }
    if (size == sizeof(request.file) && request.file.kind < FILE_KIND_COUNT)
        serve_file(context, fd, &request.file);
    else if (size >= 0 || (errno != EAGAIN && errno != EINTR))
        restart_worker(context, size > 0 ? "sent nonsense" : "died");
}

static int start_worker(struct worker_link *link) {
    struct event_base *base = link->settings.base;
    struct worker_process *worker = &link->worker;

    const int r = worker_process_start(worker, link->settings.stack_buffer_fd);
    if (r < 0)
        return r;
    link->writable = event_new(base, worker->queries_fd, EV_WRITE, on_writable, link);
    link->answers = event_new(base, worker->queries_fd, EV_READ | EV_PERSIST, on_answers, link);
    link->file_requests =
        event_new(base, worker->files_fd, EV_READ | EV_PERSIST, on_file_request, link);
    if (!link->writable || !link->answers || !link->file_requests ||
        event_add(link->answers, NULL) < 0 || event_add(link->file_requests, NULL) < 0) {
        disconnect(link);
        worker_process_kill(worker);
        return -ENOMEM;
    }
    worker_link_send(link);
    return 0;
}

static bool try_worker(struct worker_link *link) {
    const int r = start_worker(link);

    if (r < 0) {
        log_warn_errno(r, "Cannot start the symbol worker, so stacks have no names for now");
        link->failed_starts++;
        pause_restarts(link);
        arm_supervision(link);
    }
    return r >= 0;
}

/* One that still gets CPU time may only be slow: on a huge file, or on an overloaded host. */
static bool is_hung(struct worker_link *link, uint64_t now_ns) {
    if (link->unanswered == 0 || link->holds_answer)
        return false;

    const uint64_t cpu_ns = worker_process_cpu_ns(&link->worker);
    if (cpu_ns != link->cpu_ns)
        link->ran_ns = now_ns;
    link->cpu_ns = cpu_ns;
    return now_ns - MAX(link->answered_ns, link->ran_ns) > SILENCE_MAX_NS ||
           now_ns - link->answered_ns > BUSY_SILENCE_MAX_NS;
}

static void on_supervise(evutil_socket_t fd, short what, void *context) {
    struct worker_link *link = context;
    const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

    if (is_hung(link, now_ns))
        restart_worker(link, "hung");
    if (link->worker.pid == 0 && now_ns >= link->restart_ns && try_worker(link))
        link->restarts++;
    if (worker_process_reap(&link->worker) || link->worker.pid == 0 || link->unanswered > 0)
        arm_supervision(link);
}

struct worker_link *worker_link_new(const struct worker_link_settings *settings) {
    CLEANUP(worker_link_freep) struct worker_link *link = calloc(1, sizeof(*link));

    if (!link || !(link->supervise = evtimer_new(settings->base, on_supervise, link)))
        return NULL;
    link->settings = *settings;
    link->frame_table.size = settings->frames;
    link->frame_table.last_serial = settings->number;
    link->frame_table.serial_step = settings->count;
    try_worker(link);
    return MOVE(link);
}

void worker_link_free(struct worker_link *link) {
    if (!link)
        return;
    disconnect(link);
    worker_process_deinit(&link->worker);
    free_event(&link->supervise);
    free(link);
}

void worker_link_add(struct worker_link *link, struct pending_sample *pending) {
    DL_APPEND2(link->samples, pending, link_prev, link_next);
    if (!link->unsent)
        link->unsent = pending;
}

void worker_link_drop_oldest(struct worker_link *link) {
    link->abandoned += link->samples != link->unsent;
    remove_oldest(link);
}

void worker_link_send(struct worker_link *link) {
    if (link->writable && link->unsent)
        event_active(link->writable, 0, 0);
}

bool worker_link_is_paused(const struct worker_link *link) {
    return link->worker.pid == 0 && clock_now_ns(CLOCK_MONOTONIC) < link->restart_ns;
}

pid_t worker_link_pid(const struct worker_link *link) {
    return link->worker.pid;
}

uint64_t worker_link_restarts(const struct worker_link *link) {
    return link->restarts;
}

uint64_t worker_link_ended_cpu_ns(const struct worker_link *link) {
    return link->ended_cpu_ns;
}
