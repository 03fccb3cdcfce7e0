#include "daemon/bpf/loader.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "common/cleanup.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/bpf/kernel-features.h"
#include "daemon/bpf/watch-list.h"

/* The generated skeleton is not written to this project's warnings. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#include "daemon/bpf/counting.skel.h"
#pragma GCC diagnostic pop

/* In one go: a storm of cgroups can refill the ring as fast as it is read. */
#define LIFECYCLE_BUDGET 32768

/* In one tick. With these, the sweep takes some milliseconds however many threads there are. */
#define ITERATED_TASKS_MAX 512
#define SWEEPS_BETWEEN_ITERATIONS 3
#define SWEPT_TASKS_MAX 4096

struct loader {
    struct loader_settings settings;
    struct counting_bpf *programs;
    struct ring_buffer *lifecycle;
    unsigned lifecycle_budget;
    const uint8_t *slots;
    size_t slots_bytes;
    struct loader_kernel kernel;
    struct watch_list *watch_list;
    unsigned sweeps_at_rest; /* that found no iteration under way */
    int task_iterator;       /* -1 between two rounds */
    uint32_t next_swept;
};

DEFINE_CLEANUP(struct loader *, loader_free)

__attribute__((format(printf, 2, 0))) static int log_libbpf(enum libbpf_print_level level,
                                                            const char *format, va_list arguments) {
    CLEANUP(freep) char *text = NULL;

    if (level != LIBBPF_WARN || vasprintf(&text, format, arguments) < 0)
        return 0;
    /* The verifier's log is long, and its verdict is at the end. */
    const size_t length = strlen(text);
    log_debug("%s", text_trim(text + (length > 600 ? length - 600 : 0)));
    return 0;
}

/* Without one of these tracepoints, only what it adds is lost. */
static void drop_unsupported(const struct counting_bpf *programs, const struct btf *btf) {
    static const char prefix[] = "tp_btf/";
    struct bpf_program *program;

    bpf_object__for_each_program(program, programs->obj) {
        const char *section = bpf_program__section_name(program);
        if (strcmp(section, "tp_btf/sched_switch") != 0 &&
            strncmp(section, prefix, strlen(prefix)) == 0 &&
            !kernel_has_tracepoint(btf, section + strlen(prefix)))
            bpf_program__set_autoload(program, false);
    }
}

static int configure(struct loader *loader) {
    const struct loader_settings *settings = &loader->settings;
    struct counting_bpf *programs = loader->programs;
    CLEANUP(btf__freep) struct btf *btf = btf__load_vmlinux_btf();
    if (!btf)
        return -errno;
    const unsigned cpus = settings->cpu_count;
    const int index =
        settings->hierarchy_id > 0 ? kernel_controller_index(btf, settings->controller) : 0;
    if (index < 0)
        return index;

    loader->kernel = (struct loader_kernel){
        .hierarchy_id = settings->hierarchy_id,
        .controller_index = (unsigned)index,
        .sees_syscalls = kernel_has_helper(btf, "task_pt_regs"),
        .iterates_one_task = btf__find_by_name_kind(btf, "bpf_iter_task_type", BTF_KIND_ENUM) > 0,
    };
    drop_unsupported(programs, btf);
    const bool can_cast = kernel_can_cast(btf);
    bpf_program__set_autoload(programs->progs.on_switch, can_cast);
    bpf_program__set_autoload(programs->progs.on_switch_plain, !can_cast);
    kernel_class_syscalls(programs->rodata->syscall_classes);
    programs->rodata->sees_syscalls = loader->kernel.sees_syscalls;
    programs->rodata->cpu_count = cpus;
    programs->rodata->counter_count = settings->counter_count;
    programs->rodata->hierarchy_id = (__s32)settings->hierarchy_id;
    programs->rodata->controller_index = (__u32)index;
    programs->rodata->root_cgroup_id = settings->root_cgroup_id;
    programs->rodata->has_isolated_cpus = settings->has_isolated_cpus;
    bpf_map__set_max_entries(programs->maps.cpu_states, cpus);
    bpf_map__set_max_entries(programs->maps.rings, cpus);
    bpf_map__set_max_entries(programs->maps.counters, cpus * settings->counter_count + 1);
    bpf_map__set_max_entries(programs->maps.slots, cpus * SLOTS_PER_CPU);
    return bpf_map__set_value_size(programs->maps.slots, (__u32)SLOT_SIZE(settings->counter_count));
}

static int on_lifecycle(void *context, void *data, size_t size) {
    struct loader *loader = context;
    struct lifecycle_record record = {0};

    memcpy(&record, data, size < sizeof(record) ? size : sizeof(record) - 1);
    loader->settings.on_lifecycle(&record, loader->settings.context);
    return --loader->lifecycle_budget > 0 ? 0 : -EAGAIN;
}

static int load(struct loader *loader) {
    struct counting_bpf *programs = loader->programs = counting_bpf__open();
    if (!programs)
        return -errno;

    int r = configure(loader);
    if (r >= 0)
        r = counting_bpf__load(programs);
    if (r >= 0)
        r = counting_bpf__attach(programs);
    if (r < 0)
        return r;

    loader->slots_bytes = (size_t)bpf_map__max_entries(programs->maps.slots) *
                          bpf_map__value_size(programs->maps.slots);
    const void *slots = mmap(NULL, loader->slots_bytes, PROT_READ, MAP_SHARED,
                             bpf_map__fd(programs->maps.slots), 0);
    if (slots == MAP_FAILED)
        return -errno;
    loader->slots = slots;
    loader->watch_list = loader_map_watch_list(loader);
    if (!loader->watch_list)
        return -errno;
    loader->lifecycle =
        ring_buffer__new(bpf_map__fd(programs->maps.lifecycle), on_lifecycle, loader, NULL);
    return loader->lifecycle ? 0 : -errno;
}

void loader_capture_log(void) {
    libbpf_set_print(log_libbpf);
}

int loader_new(struct loader **ret, const struct loader_settings *settings, struct error *error) {
    if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
        return error_set(error, -EOPNOTSUPP,
                         "this kernel has no BTF; it needs CONFIG_DEBUG_INFO_BTF");

    CLEANUP(loader_freep) struct loader *loader = calloc(1, sizeof(*loader));
    if (!loader)
        return error_set_oom(error);
    loader->settings = *settings;
    loader->task_iterator = -1;

    loader_capture_log();
    const int r = load(loader);
    if (r == -EPERM)
        return error_set(error, r,
                         "no permission to load BPF programs; run as root, or with CAP_BPF and "
                         "CAP_PERFMON");
    if (r < 0)
        return error_set(error, r,
                         "the kernel refused the BPF programs (%s); they need Linux 5.10 with "
                         "CONFIG_FAIR_GROUP_SCHED and CONFIG_SCHED_INFO, and --log-level debug "
                         "shows more",
                         strerror(-r));
    *ret = MOVE(loader);
    return 0;
}

void loader_free(struct loader *loader) {
    if (!loader)
        return;
    closep(&loader->task_iterator);
    ring_buffer__free(loader->lifecycle);
    if (loader->slots)
        munmap((void *)loader->slots, loader->slots_bytes);
    if (loader->watch_list)
        munmap(loader->watch_list, sizeof(*loader->watch_list));
    counting_bpf__destroy(loader->programs);
    free(loader);
}

/* An entry keeps its event open, so closing the descriptor is not enough to be rid of it. */
static int set_event(const struct bpf_map *map, uint32_t key, int fd) {
    return fd >= 0 ? bpf_map_update_elem(bpf_map__fd(map), &key, &fd, BPF_ANY)
                   : bpf_map_delete_elem(bpf_map__fd(map), &key);
}

int loader_set_ring(const struct loader *loader, unsigned cpu, int fd) {
    return set_event(loader->programs->maps.rings, cpu, fd);
}

int loader_set_counter(const struct loader *loader, unsigned cpu, unsigned counter, int fd) {
    return set_event(loader->programs->maps.counters,
                     cpu * loader->settings.counter_count + counter, fd);
}

int loader_flush(const struct loader *loader, unsigned cpu) {
    struct bpf_test_run_opts run;

    /* libbpf checks that the padding is zero too. */
    memset(&run, 0, sizeof(run));
    run.sz = sizeof(run);
    run.flags = BPF_F_TEST_RUN_ON_CPU;
    run.cpu = cpu;
    const int r = bpf_prog_test_run_opts(bpf_program__fd(loader->programs->progs.flush), &run);
    return r < 0 ? r : (int)run.retval;
}

static int run_here(const struct bpf_program *program, uint64_t argument) {
    struct bpf_test_run_opts run;

    memset(&run, 0, sizeof(run));
    run.sz = sizeof(run);
    run.ctx_in = &argument;
    run.ctx_size_in = sizeof(argument);
    return bpf_prog_test_run_opts(bpf_program__fd(program), &run);
}

/* Slots first and the running slice last: what moves on meanwhile is missed, never seen twice. */
void loader_peek(const struct loader *loader, unsigned cpu, peek_fn visit, void *context) {
    const size_t slot_size = SLOT_SIZE(loader->settings.counter_count);

    for (size_t i = 0; i < SLOTS_PER_CPU; i++) {
        const struct slot *slot =
            (const void *)(loader->slots + ((size_t)cpu * SLOTS_PER_CPU + i) * slot_size);
        const __u64 cgroup_id = __atomic_load_n(&slot->cgroup_id, __ATOMIC_ACQUIRE);
        __u64 amounts[SLOT_AMOUNTS];

        for (size_t k = 0; k < SLOT_AMOUNTS; k++)
            amounts[k] = __atomic_load_n(&slot->amounts[k], __ATOMIC_ACQUIRE);
        if (cgroup_id != CGROUP_IDLE &&
            cgroup_id == __atomic_load_n(&slot->cgroup_id, __ATOMIC_ACQUIRE))
            visit(cgroup_id, amounts, context);
    }

    if (run_here(loader->programs->progs.peek, cpu) == 0 &&
        loader->programs->bss->peeked_cgroup_id != CGROUP_IDLE)
        visit(loader->programs->bss->peeked_cgroup_id, loader->programs->bss->peeked_amounts,
              context);
}

static void iterate_tasks(struct loader *loader) {
    char visited[ITERATED_TASKS_MAX];

    if (loader->task_iterator < 0 && loader->sweeps_at_rest++ % SWEEPS_BETWEEN_ITERATIONS == 0)
        loader->task_iterator = bpf_iter_create(bpf_link__fd(loader->programs->links.watch_task));
    if (loader->task_iterator >= 0 &&
        read(loader->task_iterator, visited, sizeof(visited)) < (ssize_t)sizeof(visited))
        closep(&loader->task_iterator);
}

/* Returns what is left of the budget. */
static unsigned sweep_entries(struct loader *loader, uint32_t index, uint32_t end, unsigned budget,
                              sweep_fn visit, void *context) {
    const struct counting_bpf *programs = loader->programs;

    for (; budget > 0 && (index = watch_list_next(loader->watch_list, index)) < end; index++) {
        if (WATCH_SLEEP(loader->watch_list->entries[index]) == WATCH_PARKED)
            continue;
        if (run_here(programs->progs.sweep, index) == 0 &&
            programs->bss->swept.cgroup_id != CGROUP_IDLE)
            visit(&programs->bss->swept, context);
        if (--budget == 0)
            loader->next_swept = index + 1;
    }
    return budget;
}

void loader_sweep(struct loader *loader, sweep_fn visit, void *context) {
    const struct counting_bpf *programs = loader->programs;
    const uint32_t first = loader->next_swept;

    for (unsigned cpu = 0; cpu < loader->settings.cpu_count; cpu++)
        run_here(programs->progs.watch_queue, cpu);
    iterate_tasks(loader);
    const unsigned left = sweep_entries(loader, first, TASK_NOTES, SWEPT_TASKS_MAX, visit, context);
    sweep_entries(loader, 0, first, left, visit, context);
    watch_list_tidy(loader->watch_list);
    programs->bss->last_sweep_ns = programs->bss->sweep_ns;
}

struct watch_list *loader_map_watch_list(const struct loader *loader) {
    void *list = mmap(NULL, sizeof(struct watch_list), PROT_READ | PROT_WRITE, MAP_SHARED,
                      bpf_map__fd(loader->programs->maps.watch_list), 0);
    return list != MAP_FAILED ? list : NULL;
}

const struct loader_kernel *loader_kernel(const struct loader *loader) {
    return &loader->kernel;
}

int loader_lifecycle_fd(const struct loader *loader) {
    return bpf_map__fd(loader->programs->maps.lifecycle);
}

void loader_drain_lifecycle(struct loader *loader) {
    loader->lifecycle_budget = LIFECYCLE_BUDGET;
    ring_buffer__consume(loader->lifecycle);
}

uint64_t loader_lifecycle_lost(const struct loader *loader) {
    return __atomic_load_n(&loader->programs->bss->lifecycle_lost, __ATOMIC_RELAXED);
}

uint64_t loader_missed_switches(const struct loader *loader) {
    return __atomic_load_n(&loader->programs->bss->missed_switches, __ATOMIC_RELAXED);
}
