/* A message for a person, carried up beside a negative errno where the errno cannot say enough.
 * It names the cause and the fix, starts in lower case and has no final full stop. Outside text in
 * it is escaped when it is set, so it is safe to print. */
#pragma once

#include <errno.h>

struct error {
    char message[1024];
};

/* Both return `code`, for `return error_set(error, -EINVAL, ...)`. */
__attribute__((format(printf, 3, 4))) int error_set(struct error *error, int code,
                                                    const char *format, ...);
/* Puts "CONTEXT: " before the message that is there. */
__attribute__((format(printf, 3, 4))) int error_prefix(struct error *error, int code,
                                                       const char *format, ...);

static inline int error_set_oom(struct error *error) {
    error_set(error, -ENOMEM, "out of memory");
    return -ENOMEM;
}
