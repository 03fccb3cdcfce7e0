#include "daemon/symbols/worker/worker.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/log.h"
#include "daemon/symbols/worker/kallsyms.h"
#include "daemon/symbols/worker/moved-text.h"
#include "daemon/symbols/worker/sandbox.h"
#include "daemon/symbols/worker/stack-walk.h"

#define HOLD_ANSWERS_NS (100 * NS_PER_MS)
#define TIDY_NS (5 * NS_PER_SECOND)
#define CLOSE_IDLE_NS (10 * NS_PER_SECOND)
#define HEAP_BYTES_MAX ((size_t)128 << 20)
/* A stack was copied long ago or on another CPU, and a walk would wait for each frame in turn. */
#define PREFETCH_BYTES 2048
#define CACHE_LINE_BYTES 64

struct worker {
    struct walk_caches caches;
    struct kallsyms kallsyms;
    const uint8_t *stack_buffer;
    uint64_t now_ns;
    uint64_t tidied_ns;
    bool holds_files;

    size_t input_size;
    uint64_t input[(QUERIES_BATCH_BYTES + QUERY_SIZE_MAX) / sizeof(uint64_t)];
    struct answer_writer answers;
    struct mapping spaces[ADDRESS_SPACE_SLOTS][MAPPINGS_MAX]; /* most pages are never touched */
};

static void add_kernel_frame(struct worker *worker, const struct query *query, uint64_t address) {
    struct found_frame frame = {.address = address, .place = PLACE_KERNEL};

    kallsyms_refresh(&worker->kallsyms, query, address, worker->now_ns);
    frame.name = kallsyms_find(&worker->kallsyms, address, query->kernel_changed_ns, &frame.offset);
    if (!frame.name)
        answer_writer_lacks_names(&worker->answers, GAP_NO_KERNEL_SYMBOLS, PLACE_KERNEL);
    answer_writer_add_frame(&worker->answers, &frame);
}

static const struct mapping *take_mappings(struct worker *worker, const struct query *query,
                                           const void *sent) {
    struct mapping *mappings = memcpy(worker->spaces[query->space_slot], sent,
                                      query->new_mapping_count * sizeof(*mappings));

    for (uint32_t i = 0; i < query->new_mapping_count; i++) {
        const struct object_key key = {query, &mappings[i], i, worker->now_ns};
        if (mappings[i].kind == MAPPING_MOVED)
            moved_text_resolve(&mappings[i], object_cache_open(&worker->caches.objects, &key));
    }
    return mappings;
}

static void answer(struct worker *worker, const struct query *query) {
    const uint64_t *addresses = (const uint64_t *)(query + 1);
    const uint8_t *stack = worker->stack_buffer + query->stack_offset;
    struct stack_walk walk = {
        .query = query,
        .mappings =
            take_mappings(worker, query, addresses + query->kernel_count + query->user_count),
        .runtime_data = stack + query->stack_size,
        .now_ns = worker->now_ns,
        .caches = &worker->caches,
        .answer = &worker->answers,
    };

    for (size_t at = 0; at < MIN(query->stack_size, PREFETCH_BYTES); at += CACHE_LINE_BYTES)
        __builtin_prefetch(stack + at);
    worker->answers.entry_count = query->frame_table_entries;
    answer_writer_open(&worker->answers, query->serial);
    /* All but the first of a chain are return addresses, which may be past their function's end. */
    for (size_t i = 0; i < query->kernel_count; i++)
        add_kernel_frame(worker, query, addresses[i] - (i > 0));
    stack_walk_run(&walk, stack);
    answer_writer_close(&worker->answers, walk.cursor.stack_end);
}

static void tidy(struct worker *worker) {
    const struct mallinfo2 heap = mallinfo2();
    const bool too_large = heap.uordblks + heap.hblkhd > HEAP_BYTES_MAX;
    const uint64_t now_ns = worker->now_ns;
    const uint64_t idle_ns = too_large ? UINT64_MAX : now_ns - MIN(now_ns, CLOSE_IDLE_NS);

    if (too_large) {
        perf_map_cache_clear(&worker->caches.perf_maps);
        runtime_processes_clear(&worker->caches.processes);
    }
    worker->holds_files = object_cache_tidy(&worker->caches.objects, idle_ns, now_ns);
    worker->holds_files |= perf_map_cache_tidy(&worker->caches.perf_maps, idle_ns, now_ns);
    worker->holds_files |= runtime_processes_tidy(&worker->caches.processes, now_ns);
    malloc_trim(0);
    worker->tidied_ns = now_ns;
}

static void answer_all(struct worker *worker) {
    const uint64_t *next = worker->input;
    uint64_t flushed_ns = clock_now_ns(CLOCK_MONOTONIC);

    while (worker->input_size >= sizeof(struct query)) {
        const struct query *query = (const struct query *)next;
        const size_t size = query_size(query);
        if (size > worker->input_size)
            break;

        worker->now_ns = MAX(worker->now_ns, query->time_ns);
        answer(worker, query);
        next += size / sizeof(*next);
        worker->input_size -= size;

        /* Answer now and then, or the daemon would take a run of slow files for a hang. */
        const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (now_ns - flushed_ns > HOLD_ANSWERS_NS) {
            answer_writer_send(&worker->answers);
            flushed_ns = now_ns;
        }
    }
    memmove(worker->input, next, worker->input_size);
}

static bool wait_for_queries(int timeout_ms) {
    return poll(&(struct pollfd){.fd = WORKER_FD_QUERIES, .events = POLLIN}, 1, timeout_ms) > 0;
}

static _Noreturn void serve(struct worker *worker) {
    for (;;) {
        const bool ready = wait_for_queries(worker->holds_files ? (int)(TIDY_NS / NS_PER_MS) : -1);

        worker->now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (ready) {
            const size_t room = sizeof(worker->input) - worker->input_size;
            const ssize_t size =
                read(WORKER_FD_QUERIES, (char *)worker->input + worker->input_size, room);
            if (size <= 0)
                _exit(EXIT_SUCCESS);
            worker->input_size += (size_t)size;
            answer_all(worker);
            answer_writer_send(&worker->answers);
            worker->holds_files = true;
        }
        if (worker->now_ns - worker->tidied_ns >= TIDY_NS)
            tidy(worker);
    }
}

bool worker_is_wanted(int argc, char **argv) {
    return argc == 1 && strcmp(argv[0], WORKER_NAME) == 0;
}

void worker_run(void) {
    worker_run_with(runtimes);
}

/* It ends with _exit(), since exit handlers would fail in the sandbox. */
void worker_run_with(const struct language_runtime *const *known_runtimes) {
    static struct worker worker;
    struct error error;

    prctl(PR_SET_NAME, "perfwatchd-work");
    struct current_input *current_input = mmap(NULL, sizeof(*current_input), PROT_READ | PROT_WRITE,
                                               MAP_SHARED, WORKER_FD_CURRENT_INPUT, 0);
    const off_t stack_buffer_size = lseek(WORKER_FD_STACK_BUFFER, 0, SEEK_END);
    worker.stack_buffer =
        mmap(NULL, (size_t)stack_buffer_size, PROT_READ, MAP_SHARED, WORKER_FD_STACK_BUFFER, 0);
    if (current_input == MAP_FAILED || worker.stack_buffer == MAP_FAILED) {
        log_error("Only perfwatchd can start " WORKER_NAME);
        _exit(EXIT_FAILURE);
    }
    close(WORKER_FD_CURRENT_INPUT);
    close(WORKER_FD_STACK_BUFFER);
    if (sandbox_enter(&error) < 0) {
        log_error("The symbol worker %s", error.message);
        _exit(EXIT_FAILURE);
    }
    struct walk_caches *caches = &worker.caches;
    caches->current_input = caches->objects.current_input = current_input;
    caches->perf_maps.current_input = caches->processes.current_input = current_input;
    caches->objects.runtimes = known_runtimes;
    serve(&worker);
}
