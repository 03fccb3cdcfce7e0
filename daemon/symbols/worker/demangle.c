#include "daemon/symbols/worker/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>
#include <sys/param.h>

#define SYMBOL_MAX 4096

struct sink {
    char *name;
    size_t length;
    jmp_buf full;
};

/* A short symbol can stand for gigabytes, so the demangler is left as soon as there is enough. */
static void append(const char *text, size_t length, void *context) {
    struct sink *sink = context;
    const size_t taken = MIN(length, STACK_NAME_MAX - 1 - sink->length);

    memcpy(sink->name + sink->length, text, taken);
    sink->length += taken;
    sink->name[sink->length] = '\0';
    if (taken < length)
        longjmp(sink->full, 1);
}

static bool run(int (*demangler)(const char *, int, demangle_callbackref, void *),
                const char *symbol, struct sink *sink) {
    sink->length = 0;
    if (setjmp(sink->full) != 0)
        return true;
    /* The limit would refuse C++ symbols of over 1,024 bytes; SYMBOL_MAX is the bound instead. */
    const int options =
        demangler == cplus_demangle_v3_callback ? DMGL_NO_RECURSE_LIMIT : DMGL_NO_OPTS;
    return demangler(symbol, options, append, sink) && sink->length > 0;
}

void demangle(const char *symbol, char name[STACK_NAME_MAX]) {
    struct sink sink = {.name = name};
    char bare[SYMBOL_MAX];
    size_t length = strnlen(symbol, sizeof(bare) - 1);

    const char *version = memmem(symbol, length, "@", 1);
    if (version && version > symbol && !memchr(symbol, '/', length)) /* Go has @ in paths */
        length = (size_t)(version - symbol);
    *(char *)mempcpy(bare, symbol, length) = '\0';

    /* Rust's older scheme is also valid C++, which would keep the hash. */
    if (*bare != '_' || (!run(rust_demangle_callback, bare, &sink) &&
                         !run(cplus_demangle_v3_callback, bare, &sink)))
        *(char *)mempcpy(name, bare, MIN(length, STACK_NAME_MAX - 1)) = '\0';
}
