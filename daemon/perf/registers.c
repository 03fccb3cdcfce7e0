#include "daemon/perf/registers.h"

#include <stddef.h>

/* The gap is DS, ES, FS and GS, which a 64-bit kernel does not save. */
const struct register_names registers_x86_64 = {{
    "ax", "bx", "cx", "dx", "si", "di", "bp",  "sp",  "ip",  "flags", "cs",  "ss",
    NULL, NULL, NULL, NULL, "r8", "r9", "r10", "r11", "r12", "r13",   "r14", "r15",
}};

const struct register_names registers_arm64 = {{
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
    "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
    "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "lr",  "sp",  "pc",
}};

const struct register_names *registers_native(void) {
#if defined(__x86_64__)
    return &registers_x86_64;
#elif defined(__aarch64__)
    return &registers_arm64;
#else
    return NULL;
#endif
}

uint64_t registers_all(const struct register_names *names) {
    uint64_t mask = 0;

    for (unsigned bit = 0; bit < REGISTER_BITS; bit++)
        mask |= (uint64_t)(names->by_bit[bit] != NULL) << bit;
    return mask;
}

struct sample_regs registers_select(const struct sample_regs *sampled, uint64_t mask,
                                    uint64_t wanted, uint64_t values[static REGISTER_BITS]) {
    struct sample_regs selected = {.abi = sampled->abi, .values = values};

    for (size_t i = 0; i < sampled->count; i++, mask &= mask - 1)
        if (wanted & mask & -mask)
            values[selected.count++] = sampled->values[i];
    return selected;
}
