/* The raw bytes are a 32-bit word of capabilities and then the registers. Their bits are those of
 * the kernel's arch/x86/include/asm/amd-ibs.h. */
#include "daemon/perf/ibs.h"

#include <assert.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#include "common/array.h"

#define CAPABILITY_BRANCH_TARGET (1U << 5)
#define CAPABILITY_FETCH_EXTENDED (1U << 9)
#define CAPABILITY_ZEN4 (1U << 11)

enum { FETCH_CTL, FETCH_LINEAR, FETCH_PHYSICAL, FETCH_EXTENDED };
enum { OP_CTL, OP_RIP, OP_DATA, OP_DATA2, OP_DATA3, OP_LINEAR, OP_PHYSICAL, OP_TARGET, WORDS_MAX };

/* Holds if any bit of `mask` is set in the word, or with `clear` if none is. */
struct condition {
    uint8_t word;
    uint64_t mask;
    bool clear;
};

struct part {
    const char *name;
    enum ibs_form form;
    uint8_t word;
    uint8_t shift;
    uint8_t width;
    const struct condition *valid; /* NULL for always */
    uint32_t capability;
};

#define BIT(number) (UINT64_C(1) << (number))

static const struct condition fetch_completed = {FETCH_CTL, BIT(50), false};
static const struct condition fetch_translated = {FETCH_CTL, BIT(52), false};
static const struct condition rip_valid = {OP_DATA, BIT(38), true};
static const struct condition is_branch = {OP_DATA, BIT(37), false};
static const struct condition is_load = {OP_DATA3, BIT(0), false};
static const struct condition is_access = {OP_DATA3, BIT(0) | BIT(1), false};
static const struct condition linear_valid = {OP_DATA3, BIT(17), false};
static const struct condition physical_valid = {OP_DATA3, BIT(18), false};

static const struct part fetch_parts[] = {
    {"address", IBS_ADDRESS, FETCH_LINEAR, 0, 64, NULL, 0},
    {"phys_address", IBS_ADDRESS, FETCH_PHYSICAL, 0, 64, &fetch_translated, 0},
    {"latency", IBS_NUMBER, FETCH_CTL, 32, 16, NULL, 0},
    {"completed", IBS_FLAG, FETCH_CTL, 50, 1, NULL, 0},
    {"icache_miss", IBS_FLAG, FETCH_CTL, 51, 1, NULL, 0},
    {"l1_tlb_page_size_code", IBS_NUMBER, FETCH_CTL, 53, 2, &fetch_translated, 0},
    {"l1_tlb_miss", IBS_FLAG, FETCH_CTL, 55, 1, NULL, 0},
    {"l2_tlb_miss", IBS_FLAG, FETCH_CTL, 56, 1, NULL, 0},
    {"l2_miss", IBS_FLAG, FETCH_CTL, 58, 1, &fetch_completed, 0},
    {"op_cache_miss", IBS_FLAG, FETCH_CTL, 60, 1, NULL, CAPABILITY_ZEN4},
    {"l3_miss", IBS_FLAG, FETCH_CTL, 61, 1, NULL, CAPABILITY_ZEN4},
    {"tlb_refill_latency", IBS_NUMBER, FETCH_EXTENDED, 0, 16, NULL, CAPABILITY_FETCH_EXTENDED},
};

static const struct part op_parts[] = {
    {"ip", IBS_ADDRESS, OP_RIP, 0, 64, &rip_valid, 0},
    {"completion_to_retire", IBS_NUMBER, OP_DATA, 0, 16, NULL, 0},
    {"tag_to_retire", IBS_NUMBER, OP_DATA, 16, 16, NULL, 0},
    {"microcode", IBS_FLAG, OP_DATA, 40, 1, NULL, 0},
    {"branch", IBS_FLAG, OP_DATA, 37, 1, NULL, 0},
    {"return", IBS_FLAG, OP_DATA, 34, 1, &is_branch, 0},
    {"taken", IBS_FLAG, OP_DATA, 35, 1, &is_branch, 0},
    {"mispredicted", IBS_FLAG, OP_DATA, 36, 1, &is_branch, 0},
    {"branch_target", IBS_ADDRESS, OP_TARGET, 0, 64, &is_branch, CAPABILITY_BRANCH_TARGET},
    {"load", IBS_FLAG, OP_DATA3, 0, 1, NULL, 0},
    {"store", IBS_FLAG, OP_DATA3, 1, 1, NULL, 0},
    {"address", IBS_ADDRESS, OP_LINEAR, 0, 64, &linear_valid, 0},
    {"phys_address", IBS_ADDRESS, OP_PHYSICAL, 0, 64, &physical_valid, 0},
    {"l1_tlb_miss", IBS_FLAG, OP_DATA3, 2, 1, &is_access, 0},
    {"l2_tlb_miss", IBS_FLAG, OP_DATA3, 3, 1, &is_access, 0},
    {"dcache_miss", IBS_FLAG, OP_DATA3, 7, 1, &is_access, 0},
    {"misaligned", IBS_FLAG, OP_DATA3, 8, 1, &is_access, 0},
    {"write_combining", IBS_FLAG, OP_DATA3, 13, 1, &is_access, 0},
    {"uncached", IBS_FLAG, OP_DATA3, 14, 1, &is_access, 0},
    {"locked", IBS_FLAG, OP_DATA3, 15, 1, &is_access, 0},
    {"l2_miss", IBS_FLAG, OP_DATA3, 20, 1, &is_access, 0},
    {"software_prefetch", IBS_FLAG, OP_DATA3, 21, 1, &is_access, 0},
    {"width_code", IBS_NUMBER, OP_DATA3, 22, 4, &is_access, 0},
    {"open_misses", IBS_NUMBER, OP_DATA3, 26, 6, &is_access, 0},
    {"miss_latency", IBS_NUMBER, OP_DATA3, 32, 16, &is_load, 0},
    {"tlb_refill_latency", IBS_NUMBER, OP_DATA3, 48, 16, &is_access, 0},
    {"source_code", IBS_NUMBER, OP_DATA2, 0, 3, &is_load, 0},
    {"source_code_high", IBS_NUMBER, OP_DATA2, 6, 2, &is_load, CAPABILITY_ZEN4},
    {"remote_node", IBS_FLAG, OP_DATA2, 4, 1, &is_load, 0},
};

static_assert(ARRAY_SIZE(op_parts) <= IBS_VALUES_MAX, "the caller's array holds every part");

size_t ibs_decode(enum ibs_unit unit, const void *raw, size_t size,
                  struct ibs_value ret[static IBS_VALUES_MAX]) {
    const struct part *parts = unit == IBS_OP ? op_parts : fetch_parts;
    const size_t part_count = unit == IBS_OP ? ARRAY_SIZE(op_parts) : ARRAY_SIZE(fetch_parts);
    const size_t words_min = unit == IBS_OP ? OP_TARGET : FETCH_EXTENDED;
    uint64_t words[WORDS_MAX] = {0};
    uint32_t capabilities;
    size_t count = 0;

    if (unit == IBS_NONE || size < sizeof(capabilities) + words_min * sizeof(*words))
        return 0;
    const size_t word_count = MIN((size - sizeof(capabilities)) / sizeof(*words), WORDS_MAX);
    memcpy(&capabilities, raw, sizeof(capabilities));
    memcpy(words, (const char *)raw + sizeof(capabilities), word_count * sizeof(*words));

    for (const struct part *part = parts; part < parts + part_count; part++) {
        const struct condition *valid = part->valid;
        if (part->word >= word_count || (capabilities & part->capability) != part->capability ||
            (valid && ((words[valid->word] & valid->mask) != 0) == valid->clear))
            continue;
        ret[count++] = (struct ibs_value){
            .name = part->name,
            .form = part->form,
            .value = words[part->word] >> part->shift & UINT64_MAX >> (64 - part->width),
        };
    }
    return count;
}
