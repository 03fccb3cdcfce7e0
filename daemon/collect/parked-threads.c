#include "daemon/collect/parked-threads.h"

#include "common/array.h"
#include "common/text.h"

/* Enough to get through the kernel, the C library and the JVM to the code that asked. */
#define FRAMES_SEARCHED 48

static bool is_in_hotspot(const struct stack_frame *frame) {
    return text_equal(stack_frame_object_name(frame), "libjvm.so");
}

/* The VM starts every thread, so it is among the outermost frames. */
bool parking_runtime_in(const struct stack *stack) {
    const size_t outermost = 8;

    for (size_t i = stack->count; i > 0 && stack->count - i < outermost; i--)
        if (is_in_hotspot(&stack->frames[i - 1]))
            return true;
    return false;
}

/* How names begin. Object.wait(), a Condition, a queue, a latch and a semaphore match none. */
static const char *const lock_functions[] = {
    "ObjectMonitor::enter",
    "ObjectMonitor::EnterI",
    "ObjectMonitor::ReenterI",
    "ObjectMonitor::reenter_internal",
    /* The stubs through which compiled code gets there, for a JVM without symbols. */
    "[monitorenter",
    "[C1 Runtime monitorenter",
    "[_complete_monitor_locking",
    "[C2 Runtime complete_monitor_locking",
    "java.util.concurrent.locks.ReentrantLock.",
    "java.util.concurrent.locks.ReentrantReadWriteLock$ReadLock.",
    "java.util.concurrent.locks.ReentrantReadWriteLock$WriteLock.",
    "java.util.concurrent.locks.StampedLock.",
};

/* Threads that share a socket wait for work on its lock. */
static const char *const idle_functions[] = {
    "java.net.ServerSocket.accept",
    "java.net.DatagramSocket.receive",
    "sun.nio.ch.ServerSocketChannelImpl.accept",
    "sun.nio.ch.ServerSocketChannelImpl.blockingAccept",
    "sun.nio.ch.DatagramChannelImpl.receive",
    "sun.nio.ch.DatagramChannelImpl.blockingReceive",
};

static bool has_any(const struct stack *stack, const char *const *functions, size_t count) {
    for (size_t i = 0; i < stack->count && i < FRAMES_SEARCHED; i++)
        if (text_starts_with_any(stack->frames[i].function, functions, count))
            return true;
    return false;
}

/* Every thread that runs Java has generated code on its stack, named or not. */
static bool is_of_runtime(const struct stack *stack) {
    for (size_t i = 0; i < stack->count; i++)
        if (text_equal(stack->frames[i].object, "[jit]"))
            return false;
    return !stack->cut_short && parking_runtime_in(stack);
}

enum parking parking_of(const struct stack *stack) {
    if (has_any(stack, lock_functions, ARRAY_SIZE(lock_functions)) &&
        !has_any(stack, idle_functions, ARRAY_SIZE(idle_functions)))
        return PARKED_ON_LOCK;
    return is_of_runtime(stack) ? PARKED_IN_RUNTIME : PARKED_IDLE;
}
