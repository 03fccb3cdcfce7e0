#include "daemon/perf/data-source.h"

#include <linux/perf_event.h>
#include <stddef.h>

#include "common/array.h"

#define LEVELS_REMOTE \
    (PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2 | PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2)

struct meaning {
    unsigned bits;
    const char *word;
};

static const struct meaning ops[] = {
    {PERF_MEM_OP_LOAD, "load"},
    {PERF_MEM_OP_STORE, "store"},
    {PERF_MEM_OP_PFETCH, "prefetch"},
    {PERF_MEM_OP_EXEC, "execute"},
};

/* By number, because older headers lack the names of several. */
static const char *const numbered_levels[16] = {
    [0x1] = "L1",
    [0x2] = "L2",
    [0x3] = "L3",
    [0x4] = "L4",
    [0x5] = "L2-miss-buffer",
    [0x6] = "memory-side-cache",
    [0x7] = "L0",
    [0x8] = "uncached",
    [0x9] = "CXL",
    [0xa] = "IO",
    [0xb] = "cache",
    [0xc] = "fill-buffer",
    [0xd] = "RAM",
    [0xe] = "PMEM",
};

/* The older encoding, which is all that some CPUs' drivers fill in. */
static const struct meaning levels[] = {
    {PERF_MEM_LVL_L1, "L1"},          {PERF_MEM_LVL_LFB, "fill-buffer"},
    {PERF_MEM_LVL_L2, "L2"},          {PERF_MEM_LVL_L3, "L3"},
    {PERF_MEM_LVL_LOC_RAM, "RAM"},    {PERF_MEM_LVL_REM_RAM1, "RAM"},
    {PERF_MEM_LVL_REM_RAM2, "RAM"},   {PERF_MEM_LVL_REM_CCE1, "cache"},
    {PERF_MEM_LVL_REM_CCE2, "cache"}, {PERF_MEM_LVL_IO, "IO"},
    {PERF_MEM_LVL_UNC, "uncached"},
};

static const struct meaning results[] = {{PERF_MEM_LVL_HIT, "hit"}, {PERF_MEM_LVL_MISS, "miss"}};

static const struct meaning snoops[] = {
    {PERF_MEM_SNOOP_HITM, "hit-modified"},
    {PERF_MEM_SNOOP_HIT, "hit"},
    {PERF_MEM_SNOOP_MISS, "miss"},
    {PERF_MEM_SNOOP_NONE, "none"},
};

static const struct meaning extended_snoops[] = {{0x1, "forward"}, {0x2, "peer"}};

static const struct meaning tlbs[] = {
    {PERF_MEM_TLB_HIT | PERF_MEM_TLB_L1 | PERF_MEM_TLB_L2, "hit"},
    {PERF_MEM_TLB_HIT | PERF_MEM_TLB_L1, "L1-hit"},
    {PERF_MEM_TLB_HIT | PERF_MEM_TLB_L2, "L2-hit"},
    {PERF_MEM_TLB_MISS | PERF_MEM_TLB_L2, "L2-miss"},
    {PERF_MEM_TLB_MISS | PERF_MEM_TLB_L1, "L1-miss"},
    {PERF_MEM_TLB_OS, "fault"},
    {PERF_MEM_TLB_WK, "walk"},
    {PERF_MEM_TLB_HIT, "hit"},
    {PERF_MEM_TLB_MISS, "miss"},
};

static const char *first_match(const struct meaning *meanings, size_t count, unsigned bits) {
    for (size_t i = 0; i < count; i++)
        if ((bits & meanings[i].bits) == meanings[i].bits)
            return meanings[i].word;
    return NULL;
}

#define WORD_FOR(meanings, bits) first_match(meanings, ARRAY_SIZE(meanings), bits)

bool data_source_decode(uint64_t value, struct data_source *ret) {
    const union perf_mem_data_src source = {.val = value};
    const char *level = numbered_levels[source.mem_lvl_num];
    const char *snoop = WORD_FOR(extended_snoops, source.mem_snoopx);

    *ret = (struct data_source){
        .op = WORD_FOR(ops, source.mem_op),
        .level = level ? level : WORD_FOR(levels, source.mem_lvl),
        .result = WORD_FOR(results, source.mem_lvl),
        .snoop = snoop ? snoop : WORD_FOR(snoops, source.mem_snoop),
        .tlb = WORD_FOR(tlbs, source.mem_dtlb),
        .remote = source.mem_remote || (source.mem_lvl & LEVELS_REMOTE),
        .locked = source.mem_lock & PERF_MEM_LOCK_LOCKED,
    };
    return ret->op || ret->level || ret->result || ret->snoop || ret->tlb || ret->locked;
}
