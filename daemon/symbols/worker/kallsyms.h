/* The kernel's functions, with those of its modules and BPF programs. */
#pragma once

#include "daemon/symbols/protocol.h"

struct kernel_symbol;

/* Zero it to start. */
struct kallsyms {
    struct kernel_symbol *symbols;
    size_t count;
    char *names;
    uint64_t text_start; /* of the kernel proper, which never changes */
    uint64_t text_end;
    uint64_t read_ns;
    unsigned refusals;
};

void kallsyms_deinit(struct kallsyms *kallsyms);

/* Replaces the symbols by those of a file in the format of /proc/kallsyms. */
void kallsyms_read(struct kallsyms *kallsyms, int fd);

/* Asks the daemon for the file, if this address needs that and it was not just read. */
void kallsyms_refresh(struct kallsyms *kallsyms, const struct query *query, uint64_t address,
                      uint64_t now_ns);

/* The name, or NULL. The offset is the function's from the start of the kernel's text, and 0
 * outside it: anyone may read a profile, and where the kernel lies is a secret. */
const char *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address,
                          uint64_t kernel_changed_ns, uint64_t *ret_offset);
