/* What captures may take from the host. perfwatch-captures(7) states the same numbers. */
#pragma once

#include <stddef.h>

#include "common/clock.h"

/* For all captures together. */
#define CAPTURES_MAX 16
#define CAPTURE_DESCRIPTORS_MAX 32768
#define CAPTURE_DESCRIPTOR_SHARES 4 /* they get one such part of the daemon's limit */
#define CAPTURE_RING_BYTES_MAX ((size_t)512 << 20)

/* For each. */
#define CAPTURE_FREQUENCY_MAX_HZ 25000
#define CAPTURE_CLOCK_PERIOD_MIN_NS (NS_PER_SECOND / CAPTURE_FREQUENCY_MAX_HZ)
#define CAPTURE_INTERVAL_MIN_NS (10 * NS_PER_MS)
#define CAPTURE_RING_SIZE_MAX ((size_t)64 << 20)
#define CAPTURE_STACK_RING_SIZE_MIN ((size_t)64 << 10)
#define CAPTURE_CGROUPS_MAX 1024 /* whose tasks are listed, in one turn of the loop */
