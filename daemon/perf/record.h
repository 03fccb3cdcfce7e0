/* Decodes what the kernel writes: samples, side-band records and read() buffers.
 *
 * Input is 8-aligned, and a record is as long as its header says; nothing else is trusted. Results
 * point into the input. A field that the layout lacks is 0 or NULL. Each decoder returns 0, or
 * -EBADMSG if the bytes do not fit the layout exactly, and *ret is then meaningless. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The parts of an attr that shape its records. */
struct record_layout {
    uint64_t sample_type;
    uint64_t read_format;
    uint64_t user_regs_mask;
    uint64_t intr_regs_mask;
    bool branch_hw_index;
    bool branch_counters; /* set it for every member of a group in which one asks for them */
    bool sample_id_all;
    bool build_id;
};

struct record_layout record_layout_of(const struct perf_event_attr *attr);

/* The counts of one event or of a group, leader first. */
struct read_values {
    size_t count;
    uint64_t enabled_ns;
    uint64_t running_ns;

    /* For read_values_get(). Positions are in words; an offset of 0 means absent. */
    const uint64_t *words;
    uint8_t stride;
    uint8_t id_offset;
    uint8_t lost_offset;
};

struct read_value {
    uint64_t value;
    uint64_t id;
    uint64_t lost;
};

struct read_value read_values_get(const struct read_values *values, size_t index);

int record_decode_read(uint64_t read_format, const void *buffer, size_t size,
                       struct read_values *ret);

struct sample_regs {
    uint64_t abi;           /* PERF_SAMPLE_REGS_ABI_*; NONE, as in a kernel thread, has no values */
    const uint64_t *values; /* one for each bit of the mask, lowest first */
    size_t count;
};

struct sample {
    uint16_t misc; /* PERF_RECORD_MISC_*: the CPU mode, and whether the ip is exact */
    uint32_t pid;
    uint32_t tid;
    uint32_t cpu;
    uint64_t id; /* from IDENTIFIER or ID, which are the same number */
    uint64_t stream_id;
    uint64_t ip;
    uint64_t time_ns;
    uint64_t addr;
    uint64_t period;
    struct read_values read;

    const uint64_t *callchain; /* innermost first; values from PERF_CONTEXT_MAX up are markers */
    size_t callchain_count;
    const void *raw; /* only 4-aligned */
    size_t raw_size; /* with its padding */
    const struct perf_branch_entry *branches;
    size_t branch_count;
    uint64_t branch_hw_index;
    const uint64_t *branch_counters; /* one for each branch */

    struct sample_regs user_regs;
    const void *stack; /* the user stack, from the stack pointer up */
    size_t stack_size; /* the valid part */

    uint64_t weight; /* with WEIGHT_STRUCT, the first of its three parts */
    uint16_t weight2;
    uint16_t weight3;
    uint64_t data_src;
    uint64_t transaction;
    struct sample_regs intr_regs;
    uint64_t phys_addr;
    uint64_t cgroup_id;
    uint64_t data_page_size;
    uint64_t code_page_size;
    const void *aux;
    size_t aux_size;
};

int record_decode_sample(const struct record_layout *layout, const struct perf_event_header *record,
                         struct sample *ret);

struct sideband_mmap {
    uint64_t start;
    uint64_t length;
    uint64_t offset; /* bytes into the file */
    uint32_t major;  /* the device and inode are 0 where there is a build id */
    uint32_t minor;
    uint64_t inode;
    uint64_t inode_generation;
    const uint8_t *build_id;
    size_t build_id_size;
    uint32_t prot;
    uint32_t flags;
    const char *path;
};

/* Any record but a sample. Strings are the kernel's raw bytes. */
struct sideband {
    uint32_t type; /* PERF_RECORD_*; for a type not named below, only the trailer is decoded */
    uint16_t misc;
    uint32_t pid; /* the record's subject if it has one, or else the task that was running */
    uint32_t tid;
    uint32_t cpu;
    uint64_t time_ns;
    uint64_t id;
    uint64_t stream_id;
    union {
        struct sideband_mmap mmap; /* MMAP2 */
        struct {
            const char *name;
            bool exec;
        } comm; /* COMM */
        struct {
            uint32_t ppid;
            uint32_t ptid;
        } task; /* FORK, EXIT */
        struct {
            uint64_t id;
            const char *path;
        } cgroup; /* CGROUP */
        struct {
            bool out;
            bool preempted;
            uint32_t other_pid; /* CPU_WIDE only: the next task if `out`, or else the previous */
            uint32_t other_tid;
        } context_switch; /* SWITCH, SWITCH_CPU_WIDE */
        struct {
            uint64_t count;
        } lost; /* LOST, LOST_SAMPLES */
        /* THROTTLE and UNTHROTTLE have only time_ns, id and stream_id. */
    };
};

int record_decode_sideband(const struct record_layout *layout,
                           const struct perf_event_header *record, struct sideband *ret);

/* The event id of any record, to pick its layout on a shared ring. Every event there needs
 * PERF_SAMPLE_IDENTIFIER and sample_id_all. */
int record_identifier(const struct perf_event_header *record, uint64_t *ret);

/* The time of any record without decoding the rest, to merge rings by. 0 if it has none. */
uint64_t record_time_ns(const struct record_layout *layout, const struct perf_event_header *record);
