/* Units of time. Durations and instants are nanoseconds in a uint64_t throughout. */
#pragma once

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)
#define NS_PER_MINUTE (60 * NS_PER_SECOND)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)

static inline uint64_t clock_now_ns(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline double ns_to_seconds(uint64_t ns) {
    return (double)ns / (double)NS_PER_SECOND;
}

static inline struct timeval ns_to_timeval(uint64_t ns) {
    return (struct timeval){
        .tv_sec = (time_t)(ns / NS_PER_SECOND),
        .tv_usec = (suseconds_t)(ns % NS_PER_SECOND / NS_PER_US),
    };
}
