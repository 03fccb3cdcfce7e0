#include "daemon/collect/peers/unix-hook.h"

#include <sys/param.h>

#include "common/clock.h"

#define TRIAL_NS (100 * NS_PER_MS)
#define PAUSE_NS ((UNIX_HOOK_SAMPLING - 1) * TRIAL_NS)
#define REVIEW_NS (500 * NS_PER_MS)
#define SLOW_ANSWER_NS (20 * NS_PER_MS)
/* A slow answer keeps the hook for this many times its length, so one now and then does not keep it
 * for good. */
#define NEEDED_FACTOR 100
#define NEEDED_FOR_MAX_NS (10 * NS_PER_SECOND)

void unix_hook_note_wait(struct unix_hook *hook, uint64_t wait_ns, uint64_t now_ns) {
    if (wait_ns < SLOW_ANSWER_NS)
        return;
    hook->needed_until_ns =
        MAX(hook->needed_until_ns, now_ns + MIN(NEEDED_FACTOR * wait_ns, NEEDED_FOR_MAX_NS));
    hook->sampling = false;
}

void unix_hook_decide(struct unix_hook *hook, uint64_t calls, uint32_t random, uint64_t now_ns) {
    const double allowed =
        (double)hook->cheap_calls_per_second * ns_to_seconds(now_ns - hook->since_ns);

    hook->sampling = !hook->attached;
    hook->attached = hook->sampling || now_ns < hook->needed_until_ns ||
                     (double)(calls - hook->calls) <= allowed;
    hook->since_ns = now_ns;
    hook->calls = calls;
    /* A pause of random length keeps the trials out of step with periodic work. */
    hook->due_ns = now_ns + (hook->sampling   ? TRIAL_NS
                             : hook->attached ? REVIEW_NS
                                              : PAUSE_NS / 2 + random % PAUSE_NS);
}
