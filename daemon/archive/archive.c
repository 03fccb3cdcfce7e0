#include "daemon/archive/archive.h"

#include <errno.h>
#include <sys/param.h>

#include "common/duration.h"
#include "common/log.h"
#include "daemon/archive/salvage.h"
#include "daemon/archive/unwritten.h"
#include "daemon/host/identity.h"
#include "daemon/host/job-thread.h"

/* With the time that a write takes, a kill loses at most 5 s. */
#define WRITE_PERIOD_NS (4 * NS_PER_SECOND)
/* The stacks of a tick are named a little after it. */
#define NAMING_DELAY_NS (250 * NS_PER_MS)

#define STALLED_NS (5 * NS_PER_SECOND)
#define OPEN_PATIENCE_NS (2 * NS_PER_SECOND)
#define CLOSE_PATIENCE_NS (5 * NS_PER_SECOND)

struct archive {
    const struct store *store;
    const struct history_clock *clock;
    struct archive_status status;
    struct event *timer;
    struct job_thread *thread;
    uint64_t busy_since_ns; /* 0 while the thread has no job */
    bool behind;            /* more is left than the job has */
    bool overdue;           /* the time for the next came meanwhile */
    bool has_ticked;
    bool suspect;
    bool closing;

    /* The next job, while the loop packs it. */
    struct event *packing_turn; /* pending meanwhile */
    struct unwritten unwritten[BLOCK_KINDS];
    bool has_more[BLOCK_KINDS];
    enum block_kind packing_kind;

    /* The thread's while it has the job. */
    struct job job;
    struct writer writer;
    struct run run;
    struct archive_limits limits;
    struct block_list blocks;
    bool tend;
    int result;
};

static void run_open(struct job *job) {
    struct archive *archive = job->context;
    archive->result = writer_open(&archive->writer, &archive->run);
}

static void run_write_job(struct job *job) {
    struct archive *archive = job->context;
    archive->result = writer_write(&archive->writer, &archive->run, &archive->blocks,
                                   archive->limits, archive->tend);
}

static void run_close(struct job *job) {
    struct archive *archive = job->context;
    writer_deinit(&archive->writer);
}

static void set_error(struct archive *archive, const struct error *error) {
    const struct error *old = &archive->status.writer.error;

    if (*error->message && !*old->message)
        log_warn("History is kept in memory only for now: %s", error->message);
    else if (!*error->message && *old->message)
        log_info("The archive is being written again");
    archive->status.writer.error = *error;
}

static void take_status(struct archive *archive, bool quietly) {
    const struct writer_status *status = &archive->writer.status;

    if (status->damaged > archive->status.writer.damaged)
        log_warn("A damaged archive has been set aside as %s/" DAMAGED_PREFIX
                 "%u; what could be read of it was kept",
                 archive->writer.folder, status->damaged);
    if (!quietly)
        set_error(archive, &status->error);
    archive->status.writer = *status;
}

static bool is_refusal(int r) {
    return r == -EWOULDBLOCK || r == -EPROTONOSUPPORT;
}

static void schedule(struct archive *archive, uint64_t delay_ns) {
    const struct timeval delay = ns_to_timeval(delay_ns);

    if (!archive->closing && !evtimer_pending(archive->timer, NULL))
        evtimer_add(archive->timer, &delay);
}

static void end_job(struct archive *archive) {
    if (archive->behind || archive->overdue)
        schedule(archive, 0);
    archive->overdue = false;
}

static void on_done(struct job *job) {
    struct archive *archive = job->context;

    archive->busy_since_ns = 0;
    take_status(archive, job->run == run_open && is_refusal(archive->result));
    for (size_t i = 0; archive->result == 0 && i < archive->blocks.count; i++)
        archive->status.written_ns[archive->blocks.blocks[i].kind] =
            archive->blocks.blocks[i].span.to_ns;
    block_list_deinit(&archive->blocks);
    archive->behind &= archive->result == 0;
    end_job(archive);
}

static void submit(struct archive *archive, void (*run)(struct job *job)) {
    archive->job = (struct job){.run = run, .done = on_done, .context = archive};
    archive->busy_since_ns = clock_now_ns(CLOCK_MONOTONIC);
    job_thread_submit(archive->thread, &archive->job);
}

static void begin_packing(struct archive *archive) {
    archive->behind = false;
    archive->packing_kind = 0;
    for (enum block_kind kind = 0; kind < BLOCK_KINDS; kind++)
        archive->has_more[kind] =
            unwritten_add_piece(&archive->unwritten[kind], archive->status.written_ns[kind],
                                archive->closing, archive->store, kind);
}

/* What is too large would be tried again and again, and stop all that follows. */
static void pass_over(struct archive *archive, uint64_t to_ns) {
    const struct block_list *list = &archive->blocks;

    log_warn("Leaving an interval out of the archive, since it is too large for a block");
    if (list->count == 0 || list->blocks[list->count - 1].kind != archive->packing_kind)
        archive->status.written_ns[archive->packing_kind] = to_ns;
}

/* Returns whether there is more to do. What fails is packed again for the next job. */
static bool pack_some(struct archive *archive) {
    for (; archive->packing_kind < BLOCK_KINDS; archive->packing_kind++) {
        struct unwritten *unwritten = &archive->unwritten[archive->packing_kind];
        const int r =
            unwritten_pack(unwritten, archive->store, archive->packing_kind, &archive->blocks);
        if (r > 0)
            return true;
        archive->behind |= r == 0 && archive->has_more[archive->packing_kind];
        if (unwritten->skipped_ns > 0)
            pass_over(archive, unwritten->skipped_ns);
        unwritten_deinit(unwritten);
    }
    return false;
}

static void start_write(struct archive *archive) {
    if (archive->blocks.count == 0) {
        end_job(archive);
        return;
    }
    archive->run = archive->status.run;
    archive->run.offset_ns = history_clock_offset_ns(archive->clock);
    archive->run.span.to_ns = archive->store->tick_from_ns;
    archive->limits = archive->status.limits;
    archive->tend = !archive->closing;
    archive->writer.suspect |= archive->suspect && !archive->closing;
    archive->suspect = false;
    submit(archive, run_write_job);
}

static void on_packing_turn(evutil_socket_t fd, short what, void *context) {
    struct archive *archive = context;

    if (pack_some(archive))
        evtimer_add(archive->packing_turn, &(struct timeval){0});
    else
        start_write(archive);
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    struct archive *archive = context;

    if (archive->busy_since_ns > 0 || evtimer_pending(archive->packing_turn, NULL)) {
        archive->overdue = true;
        return;
    }
    begin_packing(archive);
    on_packing_turn(fd, what, archive);
}

void archive_tick(struct archive *archive) {
    if (!archive)
        return;
    struct run *run = &archive->status.run;
    const uint64_t last_ns = run->span.to_ns;
    const bool first = !archive->has_ticked;
    const uint64_t busy_ns =
        archive->busy_since_ns > 0 ? clock_now_ns(CLOCK_MONOTONIC) - archive->busy_since_ns : 0;
    struct error stalled;

    if (first)
        run->span.from_ns = history_reach(archive->store->history).from_ns;
    archive->has_ticked = true;
    run->span.to_ns = archive->store->tick_from_ns;
    if (first || run->span.to_ns / WRITE_PERIOD_NS != last_ns / WRITE_PERIOD_NS)
        schedule(archive, NAMING_DELAY_NS);
    if (busy_ns >= STALLED_NS) {
        error_set(&stalled, 0, "%.512s has been waiting for its disk for %s", archive->status.path,
                  duration_format(busy_ns - busy_ns % NS_PER_SECOND).text);
        set_error(archive, &stalled);
    }
}

void archive_set_limits(struct archive *archive, struct archive_limits limits) {
    if (archive)
        archive->status.limits = limits;
}

void archive_suspect(struct archive *archive) {
    archive->suspect = true;
}

const struct archive_status *archive_status(const struct archive *archive) {
    return &archive->status;
}

static void flush(struct archive *archive) {
    const uint64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + CLOSE_PATIENCE_NS;

    if (!job_thread_wait(archive->thread, deadline_ns))
        return;
    block_list_deinit(&archive->blocks);
    for (archive->behind = archive->has_ticked;
         archive->behind && clock_now_ns(CLOCK_MONOTONIC) < deadline_ns;) {
        begin_packing(archive);
        while (pack_some(archive))
            continue;
        start_write(archive);
        if (!job_thread_wait(archive->thread, deadline_ns))
            return;
    }
    archive->job = (struct job){.run = run_close, .context = archive};
    job_thread_submit(archive->thread, &archive->job);
    job_thread_wait(archive->thread, deadline_ns);
}

void archive_close(struct archive *archive) {
    if (!archive)
        return;
    archive->closing = true;
    if (archive->timer)
        event_free(archive->timer);
    if (archive->packing_turn)
        event_free(archive->packing_turn);
    for (enum block_kind kind = 0; kind < BLOCK_KINDS; kind++)
        unwritten_deinit(&archive->unwritten[kind]);
    if (archive->thread)
        flush(archive);
    if (job_thread_free(archive->thread))
        free(archive);
    else
        log_warn("Stopping without the last of history, which was not written in time; check the "
                 "load on the CPUs and on the archive's disk");
}

DEFINE_CLEANUP(struct archive *, archive_close)

int archive_new(struct archive **ret, struct event_base *base, const struct store *store,
                const struct history_clock *clock, const struct archive_settings *settings,
                struct error *error) {
    CLEANUP(archive_closep) struct archive *archive = calloc(1, sizeof(*archive));
    if (!archive)
        return error_set_oom(error);

    archive->store = store;
    archive->clock = clock;
    writer_init(&archive->writer, settings->folder);
    memcpy(archive->status.path, archive->writer.path, sizeof(archive->status.path));
    archive->status.limits = settings->limits;
    archive->run = (struct run){
        .boot_ns = clock->boot_ns,
        .span = {store->tick_from_ns, store->tick_from_ns},
        .offset_ns = history_clock_offset_ns(clock),
    };
    identity_read_boot_id(archive->run.boot_id, sizeof(archive->run.boot_id));
    archive->status.run = archive->run;
    archive->timer = evtimer_new(base, on_timer, archive);
    archive->packing_turn = evtimer_new(base, on_packing_turn, archive);
    const int r =
        archive->timer && archive->packing_turn ? job_thread_new(&archive->thread, base) : -ENOMEM;
    if (r < 0)
        return error_set(error, r, "cannot start the archive's thread: %s", strerror(-r));

    submit(archive, run_open);
    if (job_thread_wait(archive->thread, clock_now_ns(CLOCK_MONOTONIC) + OPEN_PATIENCE_NS) &&
        is_refusal(archive->result)) {
        *error = archive->status.writer.error;
        return archive->result;
    }
    *ret = MOVE(archive);
    return 0;
}
