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
#include "daemon/symbols/worker/answers.h"
#include "daemon/symbols/worker/jits.h"
#include "daemon/symbols/worker/kallsyms.h"
#include "daemon/symbols/worker/objects.h"
#include "daemon/symbols/worker/sandbox.h"
#include "daemon/symbols/worker/unwind.h"

#define HOLD_ANSWERS_NS (100 * NS_PER_MS)
#define TIDY_NS (5 * NS_PER_SECOND)
#define CLOSE_IDLE_NS (10 * NS_PER_SECOND)
#define HEAP_BYTES_MAX ((size_t)128 << 20)

struct worker {
    struct objects objects;
    struct jits jits;
    struct kallsyms kallsyms;
    const uint8_t *stash;
    uint64_t now_ns;
    uint64_t tidied_ns;
    bool holds_files;

    /* The query at hand. */
    const struct query *query;
    const struct mapping *mappings;
    bool past_first_user_frame;

    size_t input_size;
    uint64_t input[(QUERIES_BATCH_BYTES + QUERY_SIZE_MAX) / sizeof(uint64_t)];
    struct answers answers;
    struct mapping spaces[SPACE_SLOTS][MAPPINGS_MAX]; /* most pages are never touched */
};

static void add_kernel_frame(struct worker *worker, uint64_t address) {
    struct found_frame frame = {.address = address, .place = PLACE_KERNEL};

    kallsyms_refresh(&worker->kallsyms, worker->query, address, worker->now_ns);
    frame.name =
        kallsyms_find(&worker->kallsyms, address, worker->query->kernel_changed_ns, &frame.offset);
    answers_add_frame(&worker->answers, &frame);
}

static int compare_to_mapping(const void *key, const void *item) {
    const uint64_t address = *(const uint64_t *)key;
    const struct mapping *mapping = item;

    return address < mapping->start ? -1 : address >= mapping->end;
}

/* An address is never given as an offset: profiles would give away the process's layout. */
static bool add_user_frame(void *context, uint64_t address, struct rule *ret) {
    struct worker *worker = context;
    const struct query *query = worker->query;
    const struct mapping *mapping = bsearch(&address, worker->mappings, query->mapping_count,
                                            sizeof(*mapping), compare_to_mapping);
    const bool is_first = !worker->past_first_user_frame;

    worker->past_first_user_frame = true;
    *ret = (struct rule){0};
    if (!mapping) { /* Further out, this is no return address: the walk went astray. */
        if (is_first)
            answers_add_frame(&worker->answers,
                              &(struct found_frame){.address = address, .place = PLACE_UNKNOWN});
        return false;
    }

    const uint32_t index = (uint32_t)(mapping - worker->mappings);
    const struct location *location = mapping->kind == MAPPING_ANONYMOUS
                                          ? NULL
                                          : objects_find(&worker->objects, query, worker->mappings,
                                                         index, address, worker->now_ns);
    if (location)
        *ret = location->rule;

    /* Some compilers write their code to a memfd, and V8 names parts of its own binary. */
    const char *jit_name = location && (*location->name || location->rule.count > 0)
                               ? NULL
                               : jits_find(&worker->jits, query, address, worker->now_ns);
    struct found_frame frame = {.address = address, .place = index, .file_id = mapping->file_id};
    if (jit_name || mapping->kind == MAPPING_ANONYMOUS) {
        frame.place = PLACE_JIT;
        frame.name = jit_name;
    } else if (location) {
        frame.offset = location->function_offset;
        frame.name = location->name;
        frame.build_id = location->build_id;
    } else {
        frame.offset = address - mapping->start + mapping->offset;
    }
    return answers_add_frame(&worker->answers, &frame);
}

static void answer(struct worker *worker, const struct query *query) {
    const uint64_t *kernel = (const uint64_t *)(query + 1);
    const uint64_t *user = kernel + query->kernel_count;
    struct rule unused;

    worker->query = query;
    worker->mappings = memcpy(worker->spaces[query->space_slot], user + query->user_count,
                              query->new_mapping_count * sizeof(struct mapping));
    worker->past_first_user_frame = false;
    answers_open(&worker->answers, query->serial);

    /* All but the first of a chain are return addresses, which may be past their function's end. */
    for (size_t i = 0; i < query->kernel_count; i++)
        add_kernel_frame(worker, kernel[i] - (i > 0));
    for (size_t i = 0; i < query->user_count; i++)
        if (!add_user_frame(worker, user[i] - (i > 0), &unused))
            break;
    const struct unwound unwound =
        query->has_registers
            ? unwind(machine_native(), query->registers, worker->stash + query->stack_offset,
                     query->stack_size, add_user_frame, worker)
            : (struct unwound){.whole = true};
    answers_close(&worker->answers, query->cut_short || !unwound.whole, unwound.stack_end);
}

static void tidy(struct worker *worker) {
    const struct mallinfo2 heap = mallinfo2();
    const bool too_large = heap.uordblks + heap.hblkhd > HEAP_BYTES_MAX;
    const uint64_t now_ns = worker->now_ns;
    const uint64_t idle_ns = too_large ? UINT64_MAX : now_ns - MIN(now_ns, CLOSE_IDLE_NS);

    if (too_large)
        jits_clear(&worker->jits);
    worker->holds_files = objects_tidy(&worker->objects, idle_ns, now_ns);
    worker->holds_files |= jits_tidy(&worker->jits, idle_ns, now_ns);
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

        /* Or a run of slow files would look like a hang. */
        const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (now_ns - flushed_ns > HOLD_ANSWERS_NS) {
            answers_send(&worker->answers);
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
            answers_send(&worker->answers);
            worker->holds_files = true;
        }
        if (worker->now_ns - worker->tidied_ns >= TIDY_NS)
            tidy(worker);
    }
}

bool worker_is_wanted(int argc, char **argv) {
    return argc == 1 && strcmp(argv[0], WORKER_NAME) == 0;
}

/* Exit handlers would only trip over the sandbox. */
void worker_run(void) {
    static struct worker worker;
    struct error error;

    prctl(PR_SET_NAME, "perfwatchd-work");
    struct at_hand *at_hand =
        mmap(NULL, sizeof(*at_hand), PROT_READ | PROT_WRITE, MAP_SHARED, WORKER_FD_AT_HAND, 0);
    worker.stash = mmap(NULL, STASH_BYTES, PROT_READ, MAP_SHARED, WORKER_FD_STASH, 0);
    if (at_hand == MAP_FAILED || worker.stash == MAP_FAILED) {
        log_error("Only perfwatchd can start " WORKER_NAME);
        _exit(EXIT_FAILURE);
    }
    close(WORKER_FD_AT_HAND);
    close(WORKER_FD_STASH);
    if (sandbox_enter(&error) < 0) {
        log_error("The symbol worker %s", error.message);
        _exit(EXIT_FAILURE);
    }
    worker.objects.at_hand = worker.jits.at_hand = at_hand;
    serve(&worker);
}
