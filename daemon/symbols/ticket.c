#include "daemon/symbols/ticket.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

/* The rules of a frame may read a little above it. */
#define STACK_END_MARGIN_BYTES 128

/* A sample's addresses, sorted into the two sides. */
struct chains {
    uint64_t addresses[STACK_FRAMES_MAX];
    uint32_t kernel_count;
    uint32_t user_count;
    bool cut_short;
};

static bool can_unwind(const struct sample *sample) {
    const struct machine *machine = machine_native();

    return machine && sample->user_regs.abi == PERF_SAMPLE_REGS_ABI_64 &&
           sample->user_regs.count == (size_t)__builtin_popcountll(machine->perf_mask);
}

static void add_address(struct chains *chains, uint64_t context, uint64_t address) {
    const uint32_t count = chains->kernel_count + chains->user_count;

    if (count == STACK_FRAMES_MAX || (context != PERF_CONTEXT_USER && chains->user_count > 0) ||
        (context != PERF_CONTEXT_USER && context != PERF_CONTEXT_KERNEL)) {
        chains->cut_short = true;
        return;
    }
    chains->addresses[count] = address;
    chains->user_count += context == PERF_CONTEXT_USER;
    chains->kernel_count += context == PERF_CONTEXT_KERNEL;
}

static void sort_addresses(const struct sample *sample, bool unwind, struct chains *chains) {
    const struct sample_regs *registers = &sample->user_regs;
    const struct machine *machine = machine_native();
    const unsigned mode = sample->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    uint64_t context = 0;

    chains->kernel_count = chains->user_count = 0;
    chains->cut_short = false;
    for (size_t i = 0; i < sample->callchain_count; i++) {
        if (sample->callchain[i] >= PERF_CONTEXT_MAX)
            context = sample->callchain[i];
        else if (context != PERF_CONTEXT_USER || !unwind)
            add_address(chains, context, sample->callchain[i]);
    }
    chains->cut_short |= chains->kernel_count >= PERF_MAX_STACK_DEPTH;
    if (chains->kernel_count == 0 && mode == PERF_RECORD_MISC_KERNEL) {
        add_address(chains, PERF_CONTEXT_KERNEL, sample->ip);
        chains->cut_short = true;
    }
    if (unwind)
        return;

    if (chains->user_count == 0 && machine && registers->count > machine->perf_pc)
        add_address(chains, PERF_CONTEXT_USER, registers->values[machine->perf_pc]);
    else if (chains->user_count == 0 && mode == PERF_RECORD_MISC_USER)
        add_address(chains, PERF_CONTEXT_USER, sample->ip);
    /* The kernel does not say why its walk of the frame pointers ended. */
    chains->cut_short |= chains->user_count > 0 || chains->kernel_count == 0;
}

/* The note comes first in the storage, and `*rest` follows it. */
static struct ticket *allocate(const struct symbolizer_callback *callback, size_t rest_size,
                               void **rest) {
    const size_t note_words = howmany(callback->note_size, sizeof(uint64_t));
    const size_t size = sizeof(struct ticket) + note_words * sizeof(uint64_t) + rest_size;
    struct ticket *ticket = malloc(size);
    if (!ticket)
        return NULL;

    *ticket = (struct ticket){
        .size_bytes = size,
        .function = callback->function,
        .context = callback->context,
        .note = ticket->storage,
    };
    if (callback->note_size > 0)
        memcpy(ticket->storage, callback->note, callback->note_size);
    *rest = ticket->storage + note_words;
    return ticket;
}

static void take_registers(const struct sample *sample, struct registers *ret) {
    const struct machine *machine = machine_native();

    ret->pc = sample->user_regs.values[machine->perf_pc];
    for (size_t i = 0; i < machine->register_count; i++)
        ret->values[i] = sample->user_regs.values[machine->perf_indices[i]];
}

/* Above a main thread's outermost frame lie kilobytes of arguments and environment. */
static uint32_t useful_stack_size(const struct sample *sample, const struct space *space,
                                  const struct registers *registers) {
    const uint64_t depth = space->main_stack_end - registers->values[machine_native()->sp];
    const uint64_t size = MIN(sample->stack_size, QUERY_STACK_MAX);

    return (uint32_t)(depth > 0 && depth < size ? MIN(depth + STACK_END_MARGIN_BYTES, size)
                                                : size) &
           ~7U;
}

/* Returns whether there was room. */
static bool stash_stack(struct stash *stash, const struct sample *sample, const struct space *space,
                        struct query *query) {
    take_registers(sample, &query->registers);
    const uint32_t size = useful_stack_size(sample, space, &query->registers);
    const ssize_t offset = stash_put(stash, sample->stack, size);
    if (offset < 0)
        return false;

    query->has_registers = true;
    query->stack_offset = (uint64_t)offset;
    query->stack_size = size;
    return true;
}

static void unstash(struct stash *stash, const struct query *query) {
    if (query && query->has_registers)
        stash_release(stash, query->stack_offset);
}

struct ticket *ticket_new(struct process_table *processes, struct stash *stash,
                          const struct sample *sample, const struct symbolizer_callback *callback) {
    const bool unwind = can_unwind(sample);
    const struct process *process = NULL;
    struct chains chains;

    sort_addresses(sample, unwind, &chains);
    if ((unwind || chains.user_count > 0) &&
        !(process = process_table_get(processes, sample->pid, sample->tid, sample->time_ns)))
        return NULL;

    struct query query = {
        .time_ns = sample->time_ns,
        .process_serial = process ? process->serial : 0,
        .kernel_changed_ns = processes->pool->kernel_changed_ns,
    };
    const bool dropped = unwind && !stash_stack(stash, sample, process->space, &query);
    if (dropped)
        sort_addresses(sample, false, &chains);
    query.kernel_count = chains.kernel_count;
    query.user_count = chains.user_count;
    query.cut_short = chains.cut_short;

    void *rest;
    struct ticket *ticket = allocate(callback, query_size(&query), &rest);
    if (!ticket) {
        unstash(stash, &query);
        return NULL;
    }
    ticket->size_bytes += query.stack_size;
    ticket->counts_as_dropped = dropped;
    ticket->query = rest;
    memcpy(mempcpy(rest, &query, sizeof(query)), chains.addresses,
           sizeof(uint64_t) * (chains.kernel_count + chains.user_count));
    if (process) {
        ticket->space = space_ref(process->space);
        ticket->witnesses =
            (struct witnesses){sample->tid, sample->pid, process->parent, process->grandparent};
    }
    return ticket;
}

struct ticket *ticket_new_mark(const struct symbolizer_callback *callback) {
    void *rest;
    return allocate(callback, 0, &rest);
}

void ticket_free(struct ticket *ticket, struct stash *stash) {
    unstash(stash, ticket->query);
    space_unref(ticket->space);
    free(ticket);
}

/* Only a known space stays as it is until the answer comes. */
static size_t region_count(const struct ticket *ticket) {
    return ticket->space && ticket->space->state == SPACE_KNOWN ? ticket->space->count : 0;
}

size_t ticket_write_query(const struct ticket *ticket, uint64_t sent_versions[static SPACE_SLOTS],
                          void *buffer) {
    struct query *query = buffer;
    struct mapping *mappings = mempcpy(buffer, ticket->query, query_size(ticket->query));

    query->mapping_count = (uint32_t)region_count(ticket);
    if (query->mapping_count == 0)
        return query_size(query);

    const struct space *space = ticket->space;
    query->space_slot = space->version % SPACE_SLOTS;
    if (sent_versions[query->space_slot] != space->version)
        query->new_mapping_count = query->mapping_count;
    sent_versions[query->space_slot] = space->version;
    for (size_t i = 0; i < query->new_mapping_count; i++)
        mappings[i] = space->regions[i].mapping;
    return query_size(query);
}

static const char *region_name(const struct region *region) {
    if (region->file)
        return region->file->name;
    return region->mapping.kind == MAPPING_VDSO ? "[vdso]" : "[jit]";
}

static const char *place_name(const struct ticket *ticket, uint32_t place) {
    if (place < region_count(ticket))
        return region_name(&ticket->space->regions[place]);
    if (place == PLACE_KERNEL)
        return "[kernel]";
    return place == PLACE_JIT ? "[jit]" : "[unknown]";
}

int ticket_read_answer(const struct ticket *ticket, const struct glossary *glossary,
                       const struct answer *answer, const char *frames, struct stack_buffer *ret) {
    for (size_t i = 0; i < answer->frame_count; i++) {
        struct answer_frame frame;
        memcpy(&frame, frames + i * sizeof(frame), sizeof(frame));
        const struct glossary_entry *entry =
            frame.entry < GLOSSARY_ENTRIES ? glossary->entries[frame.entry] : NULL;
        if (!entry)
            return -EBADMSG;
        ret->frames[i] = (struct stack_frame){
            .function = entry->function,
            .object = place_name(ticket, frame.place),
            .build_id = entry->build_id,
            .offset = entry->offset,
            .address = frame.address,
            .alias = entry->serial,
        };
    }
    if (ticket->query->has_registers && ticket->witnesses.tid == ticket->witnesses.pid)
        ticket->space->main_stack_end = answer->stack_end;
    ret->stack = (struct stack){ret->frames, answer->frame_count, answer->cut_short != 0};
    return 0;
}

void ticket_give_up(const struct ticket *ticket, struct stack_buffer *ret) {
    const struct query *query = ticket->query;
    const uint64_t *addresses = (const uint64_t *)(query + 1);
    size_t count = 0;

    if (query->kernel_count > 0)
        ret->frames[count++] = (struct stack_frame){
            .function = "", .object = "[kernel]", .build_id = "", .address = addresses[0]};
    if (ticket->space) {
        const uint64_t pc =
            query->has_registers ? query->registers.pc : addresses[query->kernel_count];
        const struct region *region = space_find(ticket->space, pc);
        ret->frames[count++] = (struct stack_frame){
            .function = "",
            .object = region ? region_name(region) : "[unknown]",
            .build_id = "",
            .offset =
                region && region->file ? pc - region->mapping.start + region->mapping.offset : 0,
            .address = pc,
        };
    }
    ret->stack = (struct stack){ret->frames, count, true};
}
