/* Decides when the hook for Unix sockets is attached. The kernel runs it for TCP and UDP too, so on
 * a host with much traffic it is attached for a tenth of the time: for longer if a Unix client is
 * kept waiting, and for less if none asks for anything. No system calls. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define UNIX_HOOK_SAMPLING 10

struct unix_hook {
    uint64_t cheap_calls_per_second;
    bool attached;
    bool sampling; /* it is attached for a trial, which stands for the time without it too */
    uint64_t since_ns;
    uint64_t calls; /* at that time */
    uint64_t due_ns;
    uint64_t needed_until_ns;
    uint64_t request_ns; /* when one was last seen, or else the start */
};

/* A request on a Unix socket has been waiting, or had waited, for so long. */
void unix_hook_note_wait(struct unix_hook *hook, uint64_t wait_ns, uint64_t now_ns);

/* Call it from `due_ns` on, with the count of the hook's calls. Sets `attached`. */
void unix_hook_decide(struct unix_hook *hook, uint64_t calls, uint32_t random, uint64_t now_ns);
