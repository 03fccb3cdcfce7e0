#include "daemon/collect/blocked-profiler.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/hash.h"
#include "daemon/collect/parked-threads.h"
#include "daemon/collect/profiler.h"

/* For the sampler's thread to copy the stacks of the tick's peer waits. */
#define STEP_DELAY_NS (20 * NS_PER_MS)

/* A tick's wait that no sample caught goes to the cgroup's samples of this long before, or else to
 * those of the next few ticks. */
#define SAMPLE_KEEP_NS (10 * NS_PER_SECOND)
#define UNSAMPLED_STEPS_MAX 2
#define ACCOUNT_KEEP_STEPS 60
#define ACCOUNTS_MAX 16384

/* So much wait without a sample is worth quicker rounds. */
#define HURRY_WAIT_NS (10 * NS_PER_MS)

#define NOT_SAMPLED "[not sampled]"

_Static_assert(COPY_REGISTERS == REGISTERS_MAX && COPY_STACK_BYTES == SYMBOLIZER_STACK_BYTES,
               "a copy is what the symbolizer takes");

/* One cgroup's wait of one kind that is not in the profile yet. */
struct account {
    struct account_key {
        uint64_t cgroup_serial;
        uint64_t kind;
    } key;
    uint64_t wait_ns;
    unsigned steps; /* since it last had a sample */

    /* Of the samples that are left in this step. */
    uint64_t weight_ns;
    uint64_t old_samples;
    bool has_new_samples;

    UT_hash_handle hh;
};

struct blocked_profiler {
    const struct environment *env;
    struct sampler *sampler;
    struct blocked_sampler *threads;
    struct account *accounts;
    struct event *step_timer;
    uint64_t step_end_ns;
    bool has_peer_waits; /* in the open step */
};

struct share {
    struct account_key key;
    uint64_t milliseconds;
    char comm[COMM_SIZE];
    struct watched_thread watched;
};

DEFINE_CLEANUP(struct blocked_profiler *, blocked_profiler_free)

static struct account *account_of(struct blocked_profiler *profiler, const struct cgroup *cgroup,
                                  enum blocked_kind kind) {
    struct account_key key;
    struct account *account;

    memset(&key, 0, sizeof(key));
    key.cgroup_serial = cgroup->serial;
    key.kind = kind;
    HASH_FIND(hh, profiler->accounts, &key, sizeof(key), account);
    if (account || HASH_COUNT(profiler->accounts) >= ACCOUNTS_MAX ||
        !(account = calloc(1, sizeof(*account))))
        return account;
    account->key = key;
    HASH_ADD(hh, profiler->accounts, key, sizeof(key), account);
    if (HASH_ADDED(account->hh))
        return account;
    free(account);
    return NULL;
}

static struct stack_frame label(const char *text) {
    return (struct stack_frame){.function = text, .object = "[kernel]", .build_id = ""};
}

static void add_share(struct store *store, const struct share *share, const struct stack *stack) {
    static const char *const leaves[] = {[BLOCKED_DISK] = "[disk]",
                                         [BLOCKED_MEMORY] = "[memory]",
                                         [BLOCKED_LOCK] = "[lock]",
                                         [BLOCKED_PARKED] = "[lock]",
                                         [BLOCKED_PEER] = "[peer]"};
    struct stack_frame frames[STACK_FRAMES_MAX];
    struct stack whole = *stack;

    whole.frames = frames;
    whole.count = MIN(stack->count + 1, STACK_FRAMES_MAX);
    whole.cut_short |= whole.count == stack->count;
    frames[0] = label(leaves[share->key.kind]);
    for (size_t i = 1; i < whole.count; i++)
        frames[i] = stack->frames[i - 1];
    if (profiles_add_weighted(store->blocked, share->key.cgroup_serial, share->comm, &whole,
                              share->milliseconds) < 0)
        store_add_lost(store, 1);
}

/* Returns whether the thread waits for a lock. The time counts in the tick after its own. */
static bool charge_parked(const struct environment *env, const struct share *share,
                          const struct stack *stack) {
    struct cgroup *cgroup = tree_find_serial(&env->store->tree, share->key.cgroup_serial);
    const enum parking parking = parking_of(stack);
    const bool is_lock_wait = parking == PARKED_ON_LOCK;

    if (env->blocked)
        blocked_sampler_judge(env->blocked->threads, share->watched, parking);
    if (is_lock_wait && cgroup)
        store_charge(env->store, cgroup,
                     &(union tally){.values[METRIC_LOCK_WAIT] = share->milliseconds * NS_PER_MS});
    return is_lock_wait;
}

/* The profiler may be gone by now. */
static void on_stack(void *context, const void *note, const struct stack *stack) {
    const struct environment *env = context;
    const struct share *share = note;

    if (share->key.kind != BLOCKED_PARKED || charge_parked(env, share, stack))
        add_share(env->store, share, stack);
}

static void submit(const struct blocked_profiler *profiler, struct process_table *processes,
                   const struct blocked_sample *sample, struct share share) {
    const struct environment *env = profiler->env;
    const struct stack_copy *copy = sample->copy;
    struct registers registers = {.pc = copy->pc};
    uint64_t addresses[COPY_KERNEL_FRAMES];

    /* The table is ahead of the sample, and may by now describe another program. */
    const struct process *process = process_table_find(processes, copy->pid);
    const bool has_user_stack =
        copy->stack_size > 0 && !(process && process->started_ns > sample->seen_ns);

    share.watched = sample->watched;
    memcpy(share.comm, copy->comm, sizeof(share.comm));
    memcpy(registers.values, copy->registers, sizeof(registers.values));
    memcpy(addresses, copy->kernel_addresses, sizeof(addresses));
    const struct thread_sample thread = {
        .pid = copy->pid,
        .tid = copy->tid,
        .time_ns = sample->seen_ns,
        .addresses = addresses,
        .kernel_count = copy->kernel_count,
        .cut_short = !has_user_stack,
        .registers = has_user_stack ? &registers : NULL,
        .stack = copy->stack,
        .stack_size = copy->stack_size,
        .runtime_data = copy->stack + copy->stack_size,
        .runtime_data_size = MIN(copy->runtime_data_size, sizeof(copy->runtime_data)),
    };
    const struct symbolizer_callback callback = {.function = on_stack,
                                                 .context = (void *)env,
                                                 .note = &share,
                                                 .note_size = sizeof(share),
                                                 .can_wait = true};
    if (symbolizer_submit_thread(env->symbolizer, processes, &thread, &callback) < 0)
        store_add_lost(env->store, 1);
}

static struct account *enter_sample(struct blocked_profiler *profiler,
                                    const struct blocked_sample *sample) {
    struct account *account = account_of(
        profiler, tracker_resolve(profiler->env->tracker, sample->copy->cgroup_id), sample->kind);
    if (!account)
        return NULL;

    /* A peer wait is counted by connection, so a thread's part of it is known only here. */
    if (sample->kind == BLOCKED_PEER || sample->kind == BLOCKED_PARKED)
        account->wait_ns += sample->weight_ns;
    account->weight_ns += sample->weight_ns;
    account->has_new_samples |= sample->weight_ns > 0;
    account->old_samples += sample->weight_ns == 0;
    account->steps = 0;
    return account;
}

/* What rounding leaves goes to the next sample, or the next step. */
static uint64_t take_milliseconds(struct account *account, const struct blocked_sample *sample) {
    uint64_t share_ns = 0;

    if (!account->has_new_samples) {
        share_ns = account->wait_ns / account->old_samples--;
    } else if (sample->weight_ns > 0) {
        share_ns = (uint64_t)((unsigned __int128)account->wait_ns * sample->weight_ns /
                              account->weight_ns);
        account->weight_ns -= sample->weight_ns;
    }
    account->wait_ns -= share_ns / NS_PER_MS * NS_PER_MS;
    return share_ns / NS_PER_MS;
}

static void share_out(struct blocked_profiler *profiler) {
    struct process_table *processes = sampler_processes(profiler->sampler);
    struct blocked_sample *samples = blocked_sampler_lock(profiler->threads);
    const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    struct account *accounts[BLOCKED_SAMPLES_MAX];

    for (size_t i = 0; i < BLOCKED_SAMPLES_MAX; i++)
        accounts[i] = samples[i].copy ? enter_sample(profiler, &samples[i]) : NULL;
    for (size_t i = 0; i < BLOCKED_SAMPLES_MAX; i++) {
        struct blocked_sample *sample = &samples[i];
        const uint64_t milliseconds = accounts[i] ? take_milliseconds(accounts[i], sample) : 0;

        if (milliseconds > 0)
            submit(profiler, processes, sample,
                   (struct share){.key = accounts[i]->key, .milliseconds = milliseconds});
        if (!accounts[i] || (accounts[i]->has_new_samples && sample->weight_ns == 0) ||
            sample->seen_ns + SAMPLE_KEEP_NS < now_ns)
            free(MOVE(sample->copy));
        sample->weight_ns = 0;
    }
    blocked_sampler_unlock(profiler->threads);
}

static void add_unsampled(struct store *store, struct account *account) {
    const struct stack_frame frame = label(NOT_SAMPLED);
    const struct share share = {
        .key = account->key, .milliseconds = account->wait_ns / NS_PER_MS, .comm = "[unknown]"};

    if (share.milliseconds > 0)
        add_share(store, &share, &(struct stack){.frames = &frame, .count = 1});
    account->wait_ns %= NS_PER_MS;
}

static void on_step(evutil_socket_t fd, short what, void *context) {
    struct blocked_profiler *profiler = context;
    struct account *account;
    struct account *next;

    share_out(profiler);
    HASH_ITER(hh, profiler->accounts, account, next) {
        if (account->wait_ns >= HURRY_WAIT_NS)
            blocked_sampler_hurry(profiler->threads);
        account->old_samples = 0;
        account->has_new_samples = false;
        if (++account->steps > UNSAMPLED_STEPS_MAX)
            add_unsampled(profiler->env->store, account);
        if (account->steps > ACCOUNT_KEEP_STEPS) {
            assert(profiler->accounts);
            HASH_DEL(profiler->accounts, account);
            free(account);
        }
    }
    profiler_close_step(profiler->env, profiler->env->store->blocked, profiler->step_end_ns);
}

int blocked_profiler_new(struct blocked_profiler **ret, const struct environment *env,
                         struct sampler *sampler, const struct loader *loader) {
    CLEANUP(blocked_profiler_freep)
    struct blocked_profiler *profiler = calloc(1, sizeof(*profiler));
    struct stack_probe *probe = NULL;

    if (!profiler || !(profiler->step_timer = evtimer_new(env->base, on_step, profiler)))
        return -ENOMEM;
    profiler->env = env;
    profiler->sampler = sampler;
    int r = stack_probe_new(&probe, loader, sampler_probe_targets_fd(sampler));
    if (r >= 0)
        r = blocked_sampler_new(&profiler->threads, probe);
    if (r < 0)
        return r;
    *ret = MOVE(profiler);
    return 0;
}

void blocked_profiler_free(struct blocked_profiler *profiler) {
    if (!profiler)
        return;
    if (profiler->step_timer)
        event_free(profiler->step_timer);
    blocked_sampler_free(profiler->threads);
    HASH_RELEASE_ALL(profiler->accounts, free);
    free(profiler);
}

void blocked_profiler_add_wait(struct blocked_profiler *profiler, const struct cgroup *cgroup,
                               enum blocked_kind kind, uint64_t wait_ns) {
    struct account *account = account_of(profiler, cgroup, kind);

    if (!account) {
        store_add_lost(profiler->env->store, 1);
        return;
    }
    if (account->wait_ns < NS_PER_MS)
        account->steps = 0;
    account->wait_ns += wait_ns;
}

void blocked_profiler_add_peer_wait(struct blocked_profiler *profiler, pid_t tid,
                                    uint64_t wait_ns) {
    profiler->has_peer_waits = true;
    blocked_sampler_add_peer_wait(profiler->threads, (uint32_t)tid, wait_ns);
}

void blocked_profiler_observe(struct blocked_profiler *profiler, uint32_t pid,
                              const struct stack *stack) {
    if (parking_runtime_in(stack))
        blocked_sampler_mark_parking(profiler->threads, pid);
}

void blocked_profiler_close_step(struct blocked_profiler *profiler, uint64_t to_ns) {
    const struct timeval delay = ns_to_timeval(STEP_DELAY_NS);

    profiler->step_end_ns = to_ns;
    /* At once, its samples go to the worker with those of the CPU. */
    if (profiler->has_peer_waits || evtimer_pending(profiler->step_timer, NULL))
        evtimer_add(profiler->step_timer, &delay);
    else
        on_step(-1, 0, profiler);
    profiler->has_peer_waits = false;
}
