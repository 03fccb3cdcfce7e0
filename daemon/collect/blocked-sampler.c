#include "daemon/collect/blocked-sampler.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "daemon/bpf/watch-list.h"
#include "daemon/host/thread.h"

/* Rounds are quick for a while after a new stack, and slow while nothing changes. */
#define QUICK_ROUND_NS (60 * NS_PER_MS)
#define SLOW_ROUND_NS (250 * NS_PER_MS)
#define QUICK_FOR_NS (2 * NS_PER_SECOND)
/* After a copy that hung, nothing is known of the time between. */
#define ELAPSED_MAX_NS (2 * SLOW_ROUND_NS)
#define PICKS_MAX 8
#define PARKED_PICKS_MAX 4
#define PEER_WAITS_MAX 64

/* A short wait ends before it is copied. The thread's next one may stand for it, if it comes soon.
 */
#define RETRY_NS (300 * NS_PER_US)

#define IDLE_KEEP_SECONDS 120
#define CONTENDING_KEEP_SECONDS 30
/* Parked threads get quick rounds, and more picks, while this share of them shows a lock. */
#define CONVOY_SHARE 0.06
#define SHARE_WEIGHT 0.025
#define CONVOY_KEEP_NS (3 * NS_PER_SECOND)
#define MARK_KEEP_MINUTES 10

/* What the stack of a parked thread showed. Times are on CLOCK_MONOTONIC. */
struct verdict {
    uint32_t idle_entry;
    uint32_t idle_until_seconds;
    bool is_of_runtime; /* so it is idle in its later sleeps too */
    uint32_t contending_until_seconds;
};

/* Some of the threads of one class, all as likely to be among them. */
struct picks {
    size_t places;
    size_t offered;
    struct watched_thread threads[PICKS_MAX];
};

struct peer_wait {
    uint32_t tid;
    uint64_t wait_ns;
};

struct blocked_sampler {
    /* The thread's own. */
    struct stack_probe *probe;
    uint64_t parked_sampled_ns;
    uint64_t marks_aged_ns;
    unsigned seed;

    /* Apart from the rest, because a verdict may come while the samples are lent. */
    _Atomic uint64_t quick_until_ns;
    pthread_mutex_t verdicts_mutex;
    double lock_share; /* of the latest verdicts */
    uint64_t convoy_until_ns;
    struct verdict *verdicts; /* TASK_NOTES of them, most never touched */

    pthread_mutex_t mutex; /* for the rest; never held across a copy */
    pthread_cond_t changed;
    bool stopped;
    struct peer_wait peer_waits[PEER_WAITS_MAX];
    size_t peer_wait_count; /* of those offered, which may be more */
    unsigned peer_seed;
    struct blocked_sample samples[BLOCKED_SAMPLES_MAX];
};

static void destroy(struct blocked_sampler *sampler) {
    for (size_t i = 0; i < BLOCKED_SAMPLES_MAX; i++)
        free(sampler->samples[i].copy);
    stack_probe_free(sampler->probe);
    free(sampler->verdicts);
    free(sampler);
}

/* Where the item with this number goes among `places`, so that all are as likely to stay. */
static size_t reservoir_place(size_t number, size_t places, unsigned *seed) {
    return number < places ? number : (size_t)rand_r(seed) % (number + 1);
}

static struct blocked_sample *latest_of(struct blocked_sampler *sampler, uint32_t tid,
                                        enum blocked_kind kind) {
    struct blocked_sample *latest = NULL;

    for (size_t i = 0; i < BLOCKED_SAMPLES_MAX; i++) {
        struct blocked_sample *sample = &sampler->samples[i];
        if (sample->copy && sample->kind == kind && sample->copy->tid == tid &&
            (!latest || sample->seen_ns > latest->seen_ns))
            latest = sample;
    }
    return latest;
}

/* In a free place, or else in that of the oldest. */
static struct blocked_sample *keep(struct blocked_sampler *sampler, const struct stack_copy *copy,
                                   enum blocked_kind kind) {
    const size_t size = offsetof(struct stack_copy, stack) + copy->stack_size;
    const size_t data_size = MIN(copy->runtime_data_size, sizeof(copy->runtime_data));
    struct blocked_sample *place = sampler->samples;

    for (size_t i = 1; i < BLOCKED_SAMPLES_MAX && place->copy; i++)
        if (!sampler->samples[i].copy || sampler->samples[i].seen_ns < place->seen_ns)
            place = &sampler->samples[i];
    free(place->copy);
    *place = (struct blocked_sample){.kind = kind, .copy = malloc(size + data_size)};
    if (!place->copy)
        return NULL;
    memcpy(mempcpy(place->copy, copy, size), copy->runtime_data, data_size);
    return place;
}

/* Returns false if the thread was not in that wait any more. */
static bool take_sample(struct blocked_sampler *sampler, uint32_t tid,
                        struct watched_thread watched, uint64_t weight_ns) {
    const enum blocked_kind kind = watched.entry != 0 ? WATCH_SLEEP(watched.entry) : BLOCKED_PEER;
    struct stack_request request = {.tid = tid, .watch_entry = watched.entry};
    const struct stack_copy *copy = NULL;

    blocked_sampler_lock(sampler);
    struct blocked_sample *sample = latest_of(sampler, tid, kind);
    request.known_runs = sample ? sample->copy->runs : 0;
    request.known_target_serial = sample ? sample->copy->target_serial : 0;
    blocked_sampler_unlock(sampler);

    const uint64_t before_ns = clock_now_ns(CLOCK_MONOTONIC);
    const enum copy_result result = stack_probe_copy(sampler->probe, &request, &copy);
    if (result == COPY_MISSED)
        return false;
    if (result == COPY_MADE && kind < BLOCKED_PARKED)
        blocked_sampler_hurry(sampler);

    blocked_sampler_lock(sampler);
    sample = result == COPY_MADE ? keep(sampler, copy, kind) : latest_of(sampler, tid, kind);
    if (sample) {
        sample->watched = watched;
        sample->seen_ns = before_ns;
        sample->weight_ns += weight_ns;
    }
    blocked_sampler_unlock(sampler);
    return true;
}

static void sample_pick(struct blocked_sampler *sampler, struct watched_thread pick,
                        uint64_t weight_ns, uint64_t deadline_ns) {
    const volatile __u32 *place = &stack_probe_watch_list(sampler->probe)->entries[pick.index];
    const uint32_t tid = WATCH_PID(pick.entry);
    uint32_t missed = 0;

    do {
        const uint32_t entry = *place;
        if (entry == missed || WATCH_PID(entry) != tid ||
            WATCH_SLEEP(entry) != WATCH_SLEEP(pick.entry))
            continue;
        if (take_sample(sampler, tid, (struct watched_thread){pick.index, entry}, weight_ns))
            return;
        missed = entry;
    } while (clock_now_ns(CLOCK_MONOTONIC) < deadline_ns);
    if (WATCH_SLEEP(missed) == WATCH_PARKED)
        blocked_sampler_judge(sampler, (struct watched_thread){pick.index, missed}, PARKED_UNSEEN);
}

static size_t count_picked(const struct picks *picks) {
    return MIN(picks->offered, picks->places);
}

/* Together they stand for `weight_ns`. */
static void sample_picks(struct blocked_sampler *sampler, const struct picks *picks,
                         uint64_t weight_ns, uint64_t deadline_ns) {
    const size_t picked = count_picked(picks);

    for (size_t i = 0; i < picked; i++)
        sample_pick(sampler, picks->threads[i], weight_ns / picked, deadline_ns);
}

static void offer(struct picks *picks, struct watched_thread thread, unsigned *seed) {
    const size_t place = reservoir_place(picks->offered++, picks->places, seed);

    if (place < picks->places)
        picks->threads[place] = thread;
}

static void sample_waiting(struct blocked_sampler *sampler, uint64_t elapsed_ns) {
    const volatile struct watch_list *list = stack_probe_watch_list(sampler->probe);
    struct picks waiting = {.places = PICKS_MAX};

    for (uint32_t index = 0; (index = watch_list_next(list, index)) < TASK_NOTES; index++) {
        const struct watched_thread thread = {index, list->entries[index]};
        if (WATCH_SLEEP(thread.entry) != SLEEP_IDLE && WATCH_SLEEP(thread.entry) != WATCH_PARKED)
            offer(&waiting, thread, &sampler->seed);
    }
    sample_picks(sampler, &waiting, elapsed_ns * waiting.offered,
                 clock_now_ns(CLOCK_MONOTONIC) + RETRY_NS);
}

struct parked_picks {
    struct picks contending; /* lately seen in a lock wait */
    struct picks working;    /* idle when last seen, so most likely idle again */
    struct picks unknown;
};

static void pick_parked(struct blocked_sampler *sampler, uint64_t seconds,
                        struct parked_picks *picks) {
    const volatile struct watch_list *list = stack_probe_watch_list(sampler->probe);

    for (uint32_t index = 0; (index = watch_list_next(list, index)) < TASK_NOTES; index++) {
        const struct watched_thread thread = {index, list->entries[index]};
        if (WATCH_SLEEP(thread.entry) != WATCH_PARKED)
            continue;

        const struct verdict *verdict = &sampler->verdicts[index];
        const bool was_idle = WATCH_PID(thread.entry) == WATCH_PID(verdict->idle_entry) &&
                              seconds <= verdict->idle_until_seconds;
        if (was_idle && (thread.entry == verdict->idle_entry || verdict->is_of_runtime))
            continue;
        if (seconds < verdict->contending_until_seconds)
            offer(&picks->contending, thread, &sampler->seed);
        else
            offer(was_idle ? &picks->working : &picks->unknown, thread, &sampler->seed);
    }
}

/* A parked thread's sample is all that measures its wait. One stray lock wait among many idle
 * threads must not stand for them all, so outside a convoy only those that were lately seen in one
 * stand for each other. */
static void sample_parked(struct blocked_sampler *sampler, uint64_t now_ns) {
    const uint64_t elapsed_ns = MIN(now_ns - sampler->parked_sampled_ns, ELAPSED_MAX_NS);

    pthread_mutex_lock(&sampler->verdicts_mutex);
    const bool in_convoy = now_ns < sampler->convoy_until_ns;
    if (!in_convoy && now_ns < sampler->quick_until_ns && elapsed_ns < SLOW_ROUND_NS) {
        pthread_mutex_unlock(&sampler->verdicts_mutex);
        return;
    }
    const size_t places = in_convoy ? PARKED_PICKS_MAX : 1;
    struct parked_picks picks = {
        .contending.places = places, .working.places = places, .unknown.places = PARKED_PICKS_MAX};
    pick_parked(sampler, now_ns / NS_PER_SECOND, &picks);
    pthread_mutex_unlock(&sampler->verdicts_mutex);

    sampler->parked_sampled_ns = now_ns;
    sample_picks(sampler, &picks.contending, elapsed_ns * picks.contending.offered, 0);
    sample_picks(sampler, &picks.working,
                 elapsed_ns * (in_convoy ? picks.working.offered : count_picked(&picks.working)),
                 0);
    sample_picks(sampler, &picks.unknown, elapsed_ns * count_picked(&picks.unknown), 0);
}

static void age_parking_marks(struct blocked_sampler *sampler, uint64_t now_ns) {
    volatile __u8 *marks = stack_probe_watch_list(sampler->probe)->parking_marks;

    if (now_ns - sampler->marks_aged_ns < NS_PER_MINUTE)
        return;
    sampler->marks_aged_ns = now_ns;
    for (size_t i = 0; i < PARKING_MARKS; i++)
        if (marks[i] > 0)
            marks[i]--;
}

static void sample_peer_waits(struct blocked_sampler *sampler) {
    struct peer_wait waits[PEER_WAITS_MAX];

    blocked_sampler_lock(sampler);
    const size_t offered = sampler->peer_wait_count;
    memcpy(waits, sampler->peer_waits, sizeof(waits));
    sampler->peer_wait_count = 0;
    blocked_sampler_unlock(sampler);

    const size_t picked = MIN(offered, PEER_WAITS_MAX);
    for (size_t i = 0; i < picked; i++)
        take_sample(sampler, waits[i].tid, (struct watched_thread){0},
                    waits[i].wait_ns * offered / picked);
}

/* Returns false once it is stopped. */
static bool wait_for_work(struct blocked_sampler *sampler, uint64_t until_ns) {
    const struct timespec until = {(time_t)(until_ns / NS_PER_SECOND),
                                   (long)(until_ns % NS_PER_SECOND)};

    blocked_sampler_lock(sampler);
    while (!sampler->stopped && sampler->peer_wait_count == 0 &&
           pthread_cond_clockwait(&sampler->changed, &sampler->mutex, CLOCK_MONOTONIC, &until) == 0)
        continue;
    const bool stopped = sampler->stopped;
    blocked_sampler_unlock(sampler);
    return !stopped;
}

static void *run(void *context) {
    struct blocked_sampler *sampler = context;
    uint64_t last_ns = clock_now_ns(CLOCK_MONOTONIC);
    uint64_t due_ns = sampler->parked_sampled_ns = last_ns;

    pthread_setname_np(pthread_self(), "blocked");
    while (wait_for_work(sampler, due_ns)) {
        sample_peer_waits(sampler);
        const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (now_ns < due_ns)
            continue;
        sample_waiting(sampler, MIN(now_ns - last_ns, ELAPSED_MAX_NS));
        sample_parked(sampler, now_ns);
        age_parking_marks(sampler, now_ns);
        last_ns = now_ns;

        /* At random, so that no periodic job is in step with it. */
        const uint64_t mean_ns = now_ns < sampler->quick_until_ns ? QUICK_ROUND_NS : SLOW_ROUND_NS;
        due_ns = now_ns + mean_ns / 2 + (uint64_t)rand_r(&sampler->seed) % mean_ns;
    }
    destroy(sampler);
    return NULL;
}

int blocked_sampler_new(struct blocked_sampler **ret, struct stack_probe *probe) {
    struct blocked_sampler *sampler = malloc(sizeof(*sampler));
    pthread_t thread;

    if (!sampler) {
        stack_probe_free(probe);
        return -ENOMEM;
    }
    *sampler = (struct blocked_sampler){
        .probe = probe,
        .verdicts_mutex = PTHREAD_MUTEX_INITIALIZER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .verdicts = calloc(TASK_NOTES, sizeof(struct verdict)),
    };
    const int r = sampler->verdicts ? thread_start(&thread, run, sampler) : -ENOMEM;
    if (r < 0) {
        destroy(sampler);
        return r;
    }
    pthread_detach(thread);
    *ret = sampler;
    return 0;
}

/* The thread frees it, when it can. */
void blocked_sampler_free(struct blocked_sampler *sampler) {
    if (!sampler)
        return;
    blocked_sampler_lock(sampler);
    sampler->stopped = true;
    pthread_cond_signal(&sampler->changed);
    blocked_sampler_unlock(sampler);
}

void blocked_sampler_add_peer_wait(struct blocked_sampler *sampler, uint32_t tid,
                                   uint64_t wait_ns) {
    blocked_sampler_lock(sampler);
    const size_t place =
        reservoir_place(sampler->peer_wait_count++, PEER_WAITS_MAX, &sampler->peer_seed);
    if (place < PEER_WAITS_MAX)
        sampler->peer_waits[place] = (struct peer_wait){tid, wait_ns};
    pthread_cond_signal(&sampler->changed);
    blocked_sampler_unlock(sampler);
}

void blocked_sampler_hurry(struct blocked_sampler *sampler) {
    sampler->quick_until_ns = clock_now_ns(CLOCK_MONOTONIC) + QUICK_FOR_NS;
}

void blocked_sampler_mark_parking(struct blocked_sampler *sampler, uint32_t pid) {
    stack_probe_watch_list(sampler->probe)->parking_marks[pid % PARKING_MARKS] = MARK_KEEP_MINUTES;
}

void blocked_sampler_judge(struct blocked_sampler *sampler, struct watched_thread thread,
                           enum parking parking) {
    const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    const uint32_t seconds = (uint32_t)(now_ns / NS_PER_SECOND);
    struct verdict *verdict = &sampler->verdicts[thread.index];

    pthread_mutex_lock(&sampler->verdicts_mutex);
    if (parking == PARKED_ON_LOCK) {
        verdict->contending_until_seconds = seconds + CONTENDING_KEEP_SECONDS;
    } else {
        verdict->idle_entry = thread.entry;
        verdict->idle_until_seconds = seconds + IDLE_KEEP_SECONDS;
    }
    verdict->is_of_runtime = parking == PARKED_IN_RUNTIME;
    if (parking == PARKED_ON_LOCK || parking == PARKED_IDLE)
        sampler->lock_share += SHARE_WEIGHT * ((parking == PARKED_ON_LOCK) - sampler->lock_share);
    if (parking == PARKED_ON_LOCK && sampler->lock_share > CONVOY_SHARE) {
        sampler->convoy_until_ns = now_ns + CONVOY_KEEP_NS;
        blocked_sampler_hurry(sampler);
    }
    pthread_mutex_unlock(&sampler->verdicts_mutex);
}

struct blocked_sample *blocked_sampler_lock(struct blocked_sampler *sampler) {
    pthread_mutex_lock(&sampler->mutex);
    return sampler->samples;
}

void blocked_sampler_unlock(struct blocked_sampler *sampler) {
    pthread_mutex_unlock(&sampler->mutex);
}
