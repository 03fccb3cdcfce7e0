#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/text.h"

int error_set(struct error *error, int code, const char *format, ...) {
    char raw[sizeof(error->message)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof(raw), format, arguments);
    va_end(arguments);
    text_make_printable(error->message, sizeof(error->message), raw);
    return code;
}

int error_prefix(struct error *error, int code, const char *format, ...) {
    char context[sizeof(error->message)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(context, sizeof(context), format, arguments);
    va_end(arguments);
    return error_set(error, code, "%s: %s", context, error->message);
}
