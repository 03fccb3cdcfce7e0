#include "daemon/collect/peers/unix-hook.h"

#include <sys/param.h>

#include "common/clock.h"

#define TRIAL_NS (100 * NS_PER_MS)
#define PAUSE_NS ((UNIX_HOOK_SAMPLING - 1) * TRIAL_NS)
/* Each trial interrupts every CPU, to attach the hook and to detach it. So they are this many times
 * rarer once no Unix request has been seen for a while. Such a trial weighs no more than others,
 * because a client that it finds has most likely just begun. */
#define UNUSED_PAUSE_FACTOR 5
#define UNUSED_AFTER_NS (30 * NS_PER_SECOND)
#define REVIEW_NS (500 * NS_PER_MS)
#define SLOW_ANSWER_NS (20 * NS_PER_MS)
/* A slow answer keeps the hook for this many times its length, so one now and then does not keep it
 * for good. */
#define NEEDED_FACTOR 100
#define NEEDED_FOR_MAX_NS (10 * NS_PER_SECOND)

void unix_hook_note_wait(struct unix_hook *hook, uint64_t wait_ns, uint64_t now_ns) {
    hook->request_ns = MAX(hook->request_ns, now_ns);
    if (wait_ns < SLOW_ANSWER_NS)
        return;
    hook->needed_until_ns =
        MAX(hook->needed_until_ns, now_ns + MIN(NEEDED_FACTOR * wait_ns, NEEDED_FOR_MAX_NS));
    hook->sampling = false;
    if (!hook->attached) /* a request that lies unread shows without the hook */
        hook->due_ns = MIN(hook->due_ns, now_ns);
}

/* Its random length keeps the trials out of step with periodic work. */
static uint64_t pause_ns(const struct unix_hook *hook, uint32_t random, uint64_t now_ns) {
    const uint64_t usual_ns = PAUSE_NS / 2 + random % PAUSE_NS;

    return now_ns > hook->request_ns + UNUSED_AFTER_NS ? UNUSED_PAUSE_FACTOR * usual_ns : usual_ns;
}

void unix_hook_decide(struct unix_hook *hook, uint64_t calls, uint32_t random, uint64_t now_ns) {
    const double allowed =
        (double)hook->cheap_calls_per_second * ns_to_seconds(now_ns - hook->since_ns);
    const bool is_needed = now_ns < hook->needed_until_ns;

    hook->sampling = !hook->attached && !is_needed;
    hook->attached = hook->sampling || is_needed || (double)(calls - hook->calls) <= allowed;
    hook->since_ns = now_ns;
    hook->calls = calls;
    hook->due_ns = now_ns + (hook->sampling   ? TRIAL_NS
                             : hook->attached ? REVIEW_NS
                                              : pause_ns(hook, random, now_ns));
}
