#include "daemon/collect/sampler.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/log.h"
#include "daemon/collect/cpu-ring.h"
#include "daemon/collect/profiler.h"
#include "daemon/collect/runtime-probe.h"
#include "daemon/collect/sample-rate.h"
#include "daemon/collect/sideband-event.h"
#include "daemon/collect/task-watch.h"
#include "daemon/collect/thread-cgroups.h"
#include "daemon/host/process.h"
#include "daemon/perf/event.h"
#include "daemon/perf/open.h"
#include "daemon/perf/ring-merge.h"
#include "daemon/symbols/perf-sample.h"

/* A busy CPU takes this long at least to fill its ring, unless the ring is at its largest. */
#define RING_SPAN_MS 600
/* Half of a long ring holds all samples between two ticks. Many CPUs share each wake-up, and need
 * not lock as much memory to save it. */
#define LONG_RING_SPAN_MS 2400
#define LONG_RINGS_BYTES_MAX ((size_t)16 << 20)
#define RING_BYTES_MIN ((size_t)256 << 10)
#define RING_BYTES_MAX ((size_t)4 << 20)
#define SAMPLE_BYTES (SYMBOLIZER_STACK_BYTES + 512)

#define DRAIN_BUDGET_BYTES ((size_t)4 << 20)
/* Many rings wake in one turn of the loop, and with a budget each they would hold up a due tick. So
 * wake-ups this soon after a drain has spent its budget are left to the timer that resumes it. */
#define SPENT_BUDGET_NS NS_PER_MS

/* A clock of a whole number of hertz meets a job that wakes each second, the daemon's own tick for
 * one, always or never. So the clock is restarted at random moments, after one to two times this
 * many periods, or a second's worth if that is more. */
#define RESTART_PERIODS_MIN 8

struct sampler {
    struct environment *env;
    uint64_t hz; /* as configured */
    struct sample_rate rate;
    size_t ring_bytes;
    uint64_t unsampled_cycles;
    unsigned checked_cpu;
    struct event_list event;
    bool kernel_names_cgroup; /* else each sample's cgroup is looked up in /proc */
    struct thread_cgroups threads;
    struct perf_event_attr
        attr; /* of the CPU that was opened last; the fields are the same on all */
    struct record_layout layout;
    struct process_table processes;
    struct runtime_probe *runtimes; /* NULL without BPF */
    struct task_watch *tasks;       /* NULL unless the rings are long */
    struct event *resume;
    uint64_t budget_spent_ns; /* 0 unless `resume` is pending */
    struct event *restart;
    struct merge_input *inputs;
    struct sideband_event *sidebands; /* by CPU */
    struct cpu_ring rings[];          /* by CPU */
};

DEFINE_CLEANUP(struct sampler *, sampler_free)

/* On a CPU that is often idle the kernel shortens the period of cycles to keep up the rate. A
 * sample must stand for 1/hz of CPU time, so one is kept only for each such time's worth of cycles.
 */
static bool is_due(struct sampler *sampler, const struct sample *sample, unsigned weight) {
    const struct cgroup *root = sampler->env->store->tree.root;
    const uint64_t cpu_ns = cgroup_total(root, METRIC_CPU).value;
    const uint64_t cycles = cgroup_total(root, METRIC_CYCLES).value;

    if (sample->period == 0 || cpu_ns == 0 || cycles == 0)
        return true;
    const uint64_t worth =
        (uint64_t)((double)cycles / ns_to_seconds(cpu_ns) / (double)sampler->hz) * weight;
    sampler->unsampled_cycles += sample->period;
    if (sampler->unsampled_cycles < worth)
        return false;
    sampler->unsampled_cycles = MIN(sampler->unsampled_cycles - worth, worth);
    return true;
}

static void on_hidden_sample(const struct sampler *sampler, const struct sample *sample,
                             unsigned weight) {
    const struct environment *env = sampler->env;
    const struct process_name name = {.comm = "[hidden]"};
    const struct cgroup *cgroup = sampler->kernel_names_cgroup
                                      ? tracker_resolve(env->tracker, sample->cgroup_id)
                                      : env->store->tree.root;

    store_add_weighted_sample(env->store, cgroup, &name, weight);
    profiler_add_hidden(env, cgroup, name.comm, weight);
}

static void on_sample(struct sampler *sampler, const struct sample *sample) {
    const struct environment *env = sampler->env;

    if (runtime_probe_keep(sampler->runtimes, sample))
        return;
    const void *frames = NULL;
    const size_t frames_size = runtime_probe_take(sampler->runtimes, sample, &frames);
    const unsigned weight = sample_rate_weight(&sampler->rate, sample->time_ns);

    /* Hardware events ignore exclude_idle. The idle task is number 0, but so is every task outside
     * our PID namespace. */
    if ((sample->tid == 0 && sample->user_regs.count == 0) || !is_due(sampler, sample, weight))
        return;
    if (sample->tid == 0) {
        on_hidden_sample(sampler, sample, weight);
        return;
    }
    struct process *process =
        process_table_get(&sampler->processes, sample->pid, sample->tid, sample->time_ns);
    if (!process) {
        store_add_lost(env->store, 1);
        return;
    }

    struct process_name name = {.pid = process->pid};
    memcpy(name.comm, process->comm, sizeof(name.comm));
    const struct cgroup *cgroup =
        sampler->kernel_names_cgroup
            ? tracker_resolve(env->tracker, sample->cgroup_id)
            : thread_cgroups_find(&sampler->threads, env, process, sample->tid);
    store_add_weighted_sample(env->store, cgroup, &name, weight);

    struct perf_sample converted;
    perf_sample_convert(sample, &converted);
    converted.thread.runtime_data = frames;
    converted.thread.runtime_data_size = frames_size;
    profiler_add(env, &sampler->processes, &converted.thread, cgroup, name.comm, weight);
}

static void on_sideband(struct sampler *sampler, const struct sideband *sideband) {
    if (sideband->type == PERF_RECORD_LOST && sideband->cpu < sampler->env->cpu_count &&
        !sideband_event_was_lost(&sampler->sidebands[sideband->cpu], sideband->time_ns))
        return;
    process_table_observe(&sampler->processes, sideband);
    runtime_probe_observe(sampler->runtimes, sideband);
}

static bool on_record(const struct perf_event_header *record, void *context) {
    struct sampler *sampler = context;
    struct sideband sideband;
    struct sample sample;

    if (record->type == PERF_RECORD_SAMPLE &&
        record_decode_sample(&sampler->layout, record, &sample) == 0)
        on_sample(sampler, &sample);
    else if (record->type != PERF_RECORD_SAMPLE &&
             record_decode_sideband(&sampler->layout, record, &sideband) == 0)
        on_sideband(sampler, &sideband);
    else
        store_add_lost(sampler->env->store, 1);
    return true;
}

/* The present rate, rounded up. */
static uint64_t present_hz(const struct sampler *sampler) {
    return howmany(sampler->hz, sampler->rate.divisor);
}

static uint64_t restart_periods(const struct sampler *sampler) {
    return MAX(present_hz(sampler), RESTART_PERIODS_MIN);
}

/* A restart drops half a period on average, in one and a half times restart_periods(). The period
 * is shorter by as much, which keeps the mean rate. */
static uint64_t clock_period_ns(const struct sampler *sampler) {
    return (NS_PER_SECOND - NS_PER_SECOND / (3 * restart_periods(sampler))) *
           sampler->rate.divisor / sampler->hz;
}

static void schedule_restart(const struct sampler *sampler) {
    const uint64_t least_ns = restart_periods(sampler) * clock_period_ns(sampler);
    const double chance = (double)arc4random() / UINT32_MAX;
    const struct timeval delay = ns_to_timeval(least_ns + (uint64_t)(chance * (double)least_ns));

    evtimer_add(sampler->restart, &delay);
}

/* The request takes a period for a clock, and a frequency for cycles. */
static void apply_rate(const struct sampler *sampler) {
    const bool is_clock = !event_is_hardware(sampler->event.events);
    const uint64_t value = is_clock ? clock_period_ns(sampler) : present_hz(sampler);

    for (unsigned cpu = 0; cpu < sampler->env->cpu_count; cpu++)
        if (sampler->rings[cpu].ring)
            ioctl(sampler->rings[cpu].fd, PERF_EVENT_IOC_PERIOD, &value);
    if (is_clock)
        schedule_restart(sampler);
}

static void on_restart(evutil_socket_t fd, short what, void *context) {
    apply_rate(context);
}

static void drain_up_to(struct sampler *sampler, size_t budget_bytes) {
    const unsigned cpu_count = sampler->env->cpu_count;
    const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    double backlog = symbolizer_backlog(sampler->env->symbolizer);
    size_t count = 0;

    for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
        struct ring *ring = sampler->rings[cpu].ring;
        if (!ring)
            continue;
        const double fill = ring_fill(ring);
        backlog = MAX(backlog, fill);
        sampler->inputs[count++] = (struct merge_input){.ring = ring, .layout = &sampler->layout};
    }
    if (sample_rate_observe(&sampler->rate, backlog, now_ns)) {
        apply_rate(sampler);
        log_warn(
            "Samples come faster than they are handled, so sampling at 1/%u of sample-hz for now",
            sampler->rate.divisor);
    }
    const bool more = rings_merge(sampler->inputs, count, now_ns, budget_bytes, on_record, sampler);
    sampler->budget_spent_ns = more ? clock_now_ns(CLOCK_MONOTONIC) : 0;
    if (more)
        evtimer_add(sampler->resume, &(struct timeval){0});
    for (unsigned cpu = 0; cpu < cpu_count; cpu++)
        cpu_ring_report(&sampler->rings[cpu], sampler->env);
}

static void drain(struct sampler *sampler) {
    drain_up_to(sampler, sampler->tasks ? LONG_RINGS_BYTES_MAX : DRAIN_BUDGET_BYTES);
}

static void on_resume(evutil_socket_t fd, short what, void *context) {
    drain(context);
}

static void on_wakeup(evutil_socket_t fd, short what, void *context) {
    struct sampler *sampler = context;

    if (clock_now_ns(CLOCK_MONOTONIC) - sampler->budget_spent_ns >= SPENT_BUDGET_NS)
        drain(sampler);
}

static size_t ring_bytes_for(uint64_t hz, uint64_t span_ms) {
    size_t bytes = RING_BYTES_MIN;

    while (bytes < hz * SAMPLE_BYTES * span_ms / 1000)
        bytes *= 2;
    return bytes;
}

/* A cgroup that is looked up in /proc needs its thread alive, so then all samples are read early.
 */
static void choose_rings(struct sampler *sampler) {
    const size_t long_bytes = ring_bytes_for(sampler->hz, LONG_RING_SPAN_MS);
    const size_t all_bytes = long_bytes * sampler->env->cpu_count;

    if (sampler->kernel_names_cgroup && long_bytes <= RING_BYTES_MAX &&
        all_bytes <= LONG_RINGS_BYTES_MAX && process_may_lock(2 * all_bytes))
        sampler->tasks = task_watch_new(sampler->env, on_wakeup, sampler);
    sampler->ring_bytes = sampler->tasks
                              ? long_bytes
                              : MIN(ring_bytes_for(sampler->hz, RING_SPAN_MS), RING_BYTES_MAX);
}

/* Sampling goes on without these, and they are tried again at every tick. */
static void open_companions(struct sampler *sampler, unsigned cpu) {
    runtime_probe_open_cpu(sampler->runtimes, cpu, sampler->rings[cpu].fd, &sampler->attr);
    task_watch_open_cpu(sampler->tasks, cpu);
}

static int open_cpu(struct sampler *sampler, unsigned cpu, struct error *error) {
    struct environment *env = sampler->env;
    struct perf_event_attr attr;

    if (!cpu_set_has(&env->online, cpu) || cpu_set_has(&env->isolated, cpu))
        return 0;
    event_attr_for_cpu(sampler->event.events, (int)cpu, &attr);
    attr.freq = 1;
    attr.sample_freq = present_hz(sampler); /* for a clock, the kernel turns this into a period */
    attr.pinned = event_is_hardware(sampler->event.events); /* samples cannot be scaled */
    attr.exclude_idle = !event_is_hardware(sampler->event.events);
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
                       (sampler->kernel_names_cgroup ? PERF_SAMPLE_CGROUP : 0);
    if (event_is_hardware(sampler->event.events))
        attr.sample_type |= PERF_SAMPLE_PERIOD;
    attr.sample_id_all = 1;
    symbolizer_want_stacks(&attr);
    runtime_probe_want_fields(sampler->runtimes, &attr);
    CLEANUP(sideband_event_close) struct sideband_event sideband;
    const int opened = sideband_event_open(&sideband, &attr, cpu);
    if (opened == -EINVAL)
        symbolizer_want_sideband(&attr);
    else if (opened < 0)
        return perf_explain(error, opened, &attr);

    /* Early, which leaves room for a stall and finds a short-lived process still alive. */
    const size_t ring_bytes = sampler->ring_bytes;
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)(ring_bytes / (sampler->tasks ? 2 : 4));
    sampler->attr = attr;
    sampler->layout = record_layout_of(&attr);
    const int r =
        cpu_ring_open(&sampler->rings[cpu], env, &attr, cpu, ring_bytes, on_wakeup, sampler, error);
    if (r >= 0 && attr.exclude_guest) { /* a guest's time would have no samples */
        cpu_ring_close(&sampler->rings[cpu]);
        return error_set(error, -EOPNOTSUPP, "the PMU cannot sample guests");
    }
    if (r < 0)
        return r;
    const int joined = sideband_event_join(&sideband, sampler->rings[cpu].fd);
    if (joined < 0) {
        cpu_ring_close(&sampler->rings[cpu]);
        return error_set(error, joined, "cannot share a ring: %s", strerror(-joined));
    }
    sampler->sidebands[cpu] = sideband;
    sideband.open = false;
    open_companions(sampler, cpu);
    return 0;
}

static void close_cpu(struct sampler *sampler, unsigned cpu) {
    task_watch_close_cpu(sampler->tasks, cpu);
    runtime_probe_close_cpu(sampler->runtimes, cpu);
    if (sampler->rings[cpu].ring)
        sideband_event_close(&sampler->sidebands[cpu]);
    cpu_ring_close(&sampler->rings[cpu]);
}

static void close_all(struct sampler *sampler) {
    for (unsigned cpu = 0; cpu < sampler->env->cpu_count; cpu++)
        close_cpu(sampler, cpu);
    event_list_deinit(&sampler->event);
}

/* Other pinned events can leave it no counter, and a hypervisor may offer one that never counts. */
static bool lacks_counter(const struct sampler *sampler, unsigned cpu) {
    return event_is_hardware(sampler->event.events) && sampler->rings[cpu].ring &&
           !perf_is_counting(sampler->rings[cpu].fd);
}

static int try_all(struct sampler *sampler, const char *event_name, struct error *error) {
    int r = event_list_parse(&sampler->event, event_name, error);

    for (unsigned cpu = 0; r >= 0 && cpu < sampler->env->cpu_count; cpu++) {
        r = open_cpu(sampler, cpu, error);
        if (r >= 0 && lacks_counter(sampler, cpu))
            r = error_set(error, -EBUSY, "%s has no working counter on CPU %u", event_name, cpu);
    }
    if (r < 0)
        close_all(sampler);
    return r;
}

/* Short of lockable memory, the first CPUs must leave some for the last. */
static int open_all(struct sampler *sampler, const char *event_name, struct error *error) {
    int r = try_all(sampler, event_name, error);

    while (r == -EPERM && sampler->ring_bytes > CPU_RING_BYTES_MIN) {
        sampler->ring_bytes /= 2;
        r = try_all(sampler, event_name, error);
    }
    return r;
}

int sampler_new(struct sampler **ret, struct environment *env, uint64_t hz, bool use_cycles,
                struct error *error) {
    CLEANUP(sampler_freep)
    struct sampler *sampler =
        calloc(1, sizeof(*sampler) + env->cpu_count * sizeof(struct cpu_ring));
    if (!sampler)
        return error_set_oom(error);

    sampler->env = env;
    sampler->hz = hz;
    sample_rate_init(&sampler->rate, hz, cpu_set_count(&env->online));
    sampler->processes.registry = symbolizer_registry(env->symbolizer);
    sampler->kernel_names_cgroup = env->hierarchy.id == hierarchy_id_of("perf_event");
    choose_rings(sampler);
    sampler->inputs = calloc(env->cpu_count, sizeof(*sampler->inputs));
    sampler->sidebands = calloc(env->cpu_count, sizeof(*sampler->sidebands));
    sampler->resume = evtimer_new(env->base, on_resume, sampler);
    sampler->restart = evtimer_new(env->base, on_restart, sampler);
    if (!sampler->inputs || !sampler->sidebands || !sampler->resume || !sampler->restart)
        return error_set_oom(error);

    int r = runtime_probe_new(&sampler->runtimes, env, &sampler->processes);
    if (r < 0)
        log_info("Profiles will have no Python frames, and Go stacks will end at C code. Both need "
                 "BPF and Linux 5.10 with BTF: %s",
                 strerror(-r));

    if (process_is_in_pid_namespace())
        log_warn("Profiles will have no stacks of processes outside this PID namespace; %s",
                 gap_descriptions[GAP_PID_NAMESPACE].remedy);

    r = use_cycles ? open_all(sampler, "cycles", error) : -ENOENT;
    if (r < 0)
        r = open_all(sampler, "cpu-clock", error);
    if (r == -EINVAL && sampler->kernel_names_cgroup) { /* before Linux 5.7 */
        sampler->kernel_names_cgroup = false;
        task_watch_free(MOVE(sampler->tasks));
        choose_rings(sampler);
        r = open_all(sampler, "cpu-clock", error);
    }
    if (r < 0)
        return r;
    if (!event_is_hardware(sampler->event.events))
        schedule_restart(sampler);
    *ret = MOVE(sampler);
    return 0;
}

void sampler_free(struct sampler *sampler) {
    if (!sampler)
        return;
    close_all(sampler);
    task_watch_free(sampler->tasks);
    runtime_probe_free(sampler->runtimes);
    process_table_clear(&sampler->processes);
    if (sampler->resume)
        event_free(sampler->resume);
    if (sampler->restart)
        event_free(sampler->restart);
    free(sampler->inputs);
    free(sampler->sidebands);
    free(sampler);
}

void sampler_set_enabled(const struct sampler *sampler, bool enabled) {
    for (unsigned cpu = 0; cpu < sampler->env->cpu_count; cpu++)
        if (sampler->rings[cpu].ring)
            ioctl(sampler->rings[cpu].fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
                  0);
}

const char *sampler_event_name(const struct sampler *sampler) {
    return sampler->event.events->name;
}

unsigned sampler_rate_divisor(const struct sampler *sampler) {
    return sampler->rate.divisor;
}

struct process_table *sampler_processes(struct sampler *sampler) {
    drain(sampler);
    return &sampler->processes;
}

int sampler_probe_targets_fd(const struct sampler *sampler) {
    return runtime_probe_targets_fd(sampler->runtimes);
}

bool sampler_lost_counter(struct sampler *sampler) {
    return lacks_counter(sampler, sampler->checked_cpu++ % sampler->env->cpu_count);
}

void sampler_collect(struct sampler *sampler) {
    drain(sampler);
    if (sample_rate_tick(&sampler->rate, clock_now_ns(CLOCK_MONOTONIC))) {
        apply_rate(sampler);
        if (sampler->rate.divisor == 1)
            log_info("Sampling at the full rate again");
    }
    process_table_tick(&sampler->processes);
    runtime_probe_tick(sampler->runtimes);
    for (unsigned cpu = 0; cpu < sampler->env->cpu_count; cpu++) {
        struct error error;
        if (sampler->rings[cpu].ring)
            open_companions(sampler, cpu);
        else if (open_cpu(sampler, cpu, &error) < 0)
            log_warn("Cannot sample CPU %u, trying again: %s", cpu, error.message);
    }
}

void sampler_flush(struct sampler *sampler) {
    drain_up_to(sampler, SIZE_MAX);
}

/* If it is online, the next sampler_collect() opens it again. */
void sampler_cpu_changed(struct sampler *sampler, unsigned cpu) {
    sampler_flush(sampler);
    close_cpu(sampler, cpu);
}
