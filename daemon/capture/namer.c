#include "daemon/capture/namer.h"

#include "common/clock.h"
#include "daemon/perf/registers.h"

#define WAITING_BYTES_MAX ((size_t)1 << 20)

/* What waits with the symbolizer: this, then `words`, which are the deltas and then the record. */
struct note {
    const struct planned_event *event;
    uint64_t period;
    uint64_t read_mask;
    size_t delta_count;
    uint64_t words[EVENT_LIST_MAX + (UINT16_MAX + 1) / sizeof(uint64_t)];
};

static size_t note_size(size_t delta_count, const struct perf_event_header *record) {
    return offsetof(struct note, words) + delta_count * sizeof(uint64_t) + record->size;
}

static void on_answer(void *context, const void *bytes, const struct stack *stack) {
    struct namer *namer = context;
    const struct note *note = bytes;
    const struct perf_event_header *record = (const void *)(note->words + note->delta_count);
    struct credited_sample credited;
    struct sideband sideband;

    if (record->type == PERF_RECORD_SAMPLE) {
        credited.event = note->event;
        credited.period = note->period;
        credited.read_mask = note->read_mask;
        credited.stack = stack;
        memcpy(credited.deltas, note->words, note->delta_count * sizeof(uint64_t));
        record_decode_sample(&note->event->layout, record, &credited.sample);
        render_sample(namer->renderer, &credited);
    } else {
        record_decode_sideband(&namer->renderer->plan->events[0].layout, record, &sideband);
        render_sideband(namer->renderer, &sideband, note->event);
    }
    namer->waiting_bytes -= note_size(note->delta_count, record);
    namer->on_lines(namer->context);
}

/* Without a sample, it only keeps the record's place in the order. */
static bool submit(struct namer *namer, struct note *note, const struct perf_event_header *record,
                   const struct sample *sample) {
    const struct symbolizer_callback callback = {
        on_answer, namer, note, note_size(note->delta_count, record), .can_wait = false};

    memcpy(note->words + note->delta_count, record, record->size);
    namer->waiting_bytes += callback.note_size;
    if ((sample ? symbolizer_submit(namer->symbolizer, &namer->processes, sample, &callback)
                : symbolizer_mark(namer->symbolizer, &callback)) == 0)
        return true;
    namer->waiting_bytes -= callback.note_size;
    return false;
}

/* By the records' own time, since a slow reader may be far behind the clock. */
static void age_processes(struct namer *namer, uint64_t time_ns) {
    if (time_ns < namer->ticked_ns + NS_PER_SECOND)
        return;
    process_table_tick(&namer->processes);
    namer->ticked_ns = time_ns;
}

bool namer_add_sample(struct namer *namer, const struct perf_event_header *record,
                      const struct credited_sample *credited) {
    const struct plan *plan = namer->renderer->plan;
    struct sample sample = credited->sample;
    uint64_t registers[REGISTER_BITS];
    struct note note;

    note.event = credited->event;
    note.period = credited->period;
    note.read_mask = credited->read_mask;
    note.delta_count = credited->read_mask ? plan->list.count : 0;
    memcpy(note.words, credited->deltas, note.delta_count * sizeof(uint64_t));

    sample.user_regs = registers_select(&sample.user_regs, credited->event->layout.user_regs_mask,
                                        plan->unwinding_registers, registers);
    age_processes(namer, sample.time_ns);
    return submit(namer, &note, record, &sample);
}

bool namer_add_sideband(struct namer *namer, const struct perf_event_header *record,
                        const struct sideband *sideband, const struct planned_event *event) {
    const struct plan *plan = namer->renderer->plan;
    struct note note;

    age_processes(namer, sideband->time_ns);
    /* A child that is picked up late may have exec'd unseen, so /proc has to describe it. */
    if (!plan->per_thread || sideband->type != PERF_RECORD_FORK)
        process_table_observe(&namer->processes, sideband);
    if (!plan->spec.records ||
        (cpu_set_end(&plan->spec.cpus) > 0 && !cpu_set_has(&plan->spec.cpus, sideband->cpu)))
        return true;
    memset(&note, 0, offsetof(struct note, words));
    note.event = event;
    return submit(namer, &note, record, NULL);
}

bool namer_is_full(const struct namer *namer) {
    return namer->waiting_bytes >= WAITING_BYTES_MAX;
}

void namer_deinit(struct namer *namer) {
    if (namer->symbolizer)
        symbolizer_cancel(namer->symbolizer, namer);
    process_table_clear(&namer->processes);
}
