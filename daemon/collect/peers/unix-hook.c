#include "daemon/collect/peers/unix-hook.h"

#include <sys/param.h>

#include "common/clock.h"

#define TRIAL_NS (100 * NS_PER_MS)
/* A trial takes one part in so many of the time. Each interrupts every CPU, to attach the hook and
 * to detach it, so they are rarer once no Unix request has been seen for a while. */
#define TRIAL_WEIGHT 10U
#define RARE_TRIAL_WEIGHT 50U
#define RARE_AFTER_NS (30 * NS_PER_SECOND)
#define REVIEW_NS (500 * NS_PER_MS)
#define SLOW_ANSWER_NS (20 * NS_PER_MS)
/* A slow answer keeps the hook for this many times its length, so one now and then does not keep it
 * for good. */
#define NEEDED_FACTOR 100
#define NEEDED_FOR_MAX_NS (10 * NS_PER_SECOND)

/* Only a rare trial's first wait has that weight: if more follow, their client is most likely new.
 */
unsigned unix_hook_note_wait(struct unix_hook *hook, uint64_t wait_ns, uint64_t now_ns) {
    const unsigned weight = hook->next_weight;

    hook->next_weight = TRIAL_WEIGHT;
    hook->request_ns = MAX(hook->request_ns, now_ns);
    if (wait_ns >= SLOW_ANSWER_NS) {
        hook->needed_until_ns =
            MAX(hook->needed_until_ns, now_ns + MIN(NEEDED_FACTOR * wait_ns, NEEDED_FOR_MAX_NS));
        hook->sampling = false;
    }
    return hook->sampling ? weight : 1;
}

void unix_hook_decide(struct unix_hook *hook, uint64_t calls, uint32_t random, uint64_t now_ns) {
    const double allowed =
        (double)hook->cheap_calls_per_second * ns_to_seconds(now_ns - hook->since_ns);

    hook->sampling = !hook->attached;
    hook->attached = hook->sampling || now_ns < hook->needed_until_ns ||
                     (double)(calls - hook->calls) <= allowed;
    hook->since_ns = now_ns;
    hook->calls = calls;
    if (hook->attached) {
        hook->due_ns = now_ns + (hook->sampling ? TRIAL_NS : REVIEW_NS);
        return;
    }

    hook->next_weight =
        now_ns > hook->request_ns + RARE_AFTER_NS ? RARE_TRIAL_WEIGHT : TRIAL_WEIGHT;
    /* A pause of random length keeps the trials out of step with periodic work. */
    hook->due_ns = now_ns + (hook->next_weight - 1) * (TRIAL_NS / 2 + random % TRIAL_NS);
}
