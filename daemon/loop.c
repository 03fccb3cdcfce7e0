#include "daemon/loop.h"

#include "common/cleanup.h"
#include "common/log.h"

#define PRIORITIES 3

/* libevent does not survive every failed allocation, so it gets a reserve that the rest of the
 * daemon, which does, cannot use up. It is address space only: nothing touches its pages. */
#define RESERVE_BYTES ((size_t)4 << 20)
#define ALLOCATION_ATTEMPTS 3

static void *reserve;

void loop_refill_reserve(void) {
    if (!reserve)
        reserve = malloc(RESERVE_BYTES);
}

static void *reallocate(void *old, size_t size) {
    for (int attempt = 0; attempt < ALLOCATION_ATTEMPTS; attempt++) {
        void *memory = realloc(old, size > 0 ? size : 1);
        if (memory)
            return memory;
        free(MOVE(reserve));
    }
    log_error("Out of memory, even with the reserve");
    _exit(EXIT_FAILURE);
}

static void *allocate(size_t size) {
    return reallocate(NULL, size);
}

static void log_libevent(int severity, const char *message) {
    log_full(severity >= EVENT_LOG_WARN ? LOG_WARNING : LOG_DEBUG, 0, "libevent: %s", message);
}

struct event_base *loop_new(void) {
    /* After this long the loop looks for a due tick, however much else is ready. */
    static const struct timeval turn_max = {.tv_usec = 2000};

    event_set_mem_functions(allocate, reallocate, free);
    loop_refill_reserve();
    struct event_config *settings = event_config_new();
    if (!settings)
        return NULL;

    event_set_log_callback(log_libevent);
    event_config_set_flag(settings, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NOLOCK |
                                        EVENT_BASE_FLAG_IGNORE_ENV);
    event_config_set_max_dispatch_interval(settings, &turn_max, -1, 1);
    struct event_base *base = event_base_new_with_config(settings);
    event_config_free(settings);
    if (base && event_base_priority_init(base, PRIORITIES) < 0) {
        event_base_free(base);
        return NULL;
    }
    return base;
}
