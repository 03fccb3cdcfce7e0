#include "daemon/capture/spec.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

#include "common/array.h"
#include "common/duration.h"
#include "common/json.h"
#include "common/parse.h"
#include "daemon/capture/limits.h"
#include "daemon/perf/registers.h"

#define BODY_DEPTH_MAX 2 /* the object and its values */
#define RANDOMIZE_PERCENT_MAX 90
#define LIST_WORDS_MAX 64
#define BRANCH_LEVELS (PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV)
#define EXAMPLE "{\"events\":\"page-faults\",\"all\":true}"

DEFINE_CLEANUP(struct json_tokener *, json_tokener_free)

/* By bit of branch_sample_type. */
static const char *const branch_names[] = {
    "u",        "k",     "hv",    "any",  "any_call",   "any_ret", "ind_call",
    "abort_tx", "in_tx", "no_tx", "cond", "call_stack", "ind_jmp", "call",
};

static const char *const format_names[] = {
    [FORMAT_JSON] = "json", [FORMAT_TEXT] = "text", [FORMAT_CSV] = "csv"};

static const enum field default_fields[] = {FIELD_EVENT, FIELD_TIME, FIELD_PID,   FIELD_TID,
                                            FIELD_CPU,   FIELD_IP,   FIELD_SYMBOL};

/* Each reads `text` into the member of a spec at `value`. */
typedef int (*value_parser)(const char *text, void *value, struct error *error);

static int read_text(const char *text, void *value, struct error *error) {
    if (!*skip_spaces(text))
        return error_set(error, -EINVAL, "it is blank; give a name");
    *(char **)value = strdup(text);
    return *(char **)value ? 0 : error_set_oom(error);
}

static int read_flag(const char *text, void *value, struct error *error) {
    return parse_boolean(text, value, error);
}

static int read_pid(const char *text, void *value, struct error *error) {
    uint64_t pid = 0;
    const int r = parse_unsigned(text, 1, INT32_MAX, &pid, error);

    *(pid_t *)value = (pid_t)pid;
    return r;
}

static int read_cpus(const char *text, void *value, struct error *error) {
    const int r = cpu_set_parse(value, text, error);

    if (r >= 0 && cpu_set_end(value) == 0)
        return error_set(error, -EINVAL, "the list is empty; write it like 0-3,8");
    return r;
}

static int read_duration(const char *text, void *value, struct error *error) {
    const int r = duration_parse(text, value, error);

    if (r >= 0 && *(uint64_t *)value == 0)
        return error_set(error, -EINVAL, "it is zero; give a longer time, or leave it out");
    return r;
}

static int read_interval(const char *text, void *value, struct error *error) {
    const int r = duration_parse(text, value, error);

    if (r >= 0 && *(uint64_t *)value < CAPTURE_INTERVAL_MIN_NS)
        return error_set(error, -EINVAL, "'%.64s' is too short; give at least %s", text,
                         duration_format(CAPTURE_INTERVAL_MIN_NS).text);
    return r;
}

static int read_count(const char *text, void *value, struct error *error) {
    /* Half of what the kernel takes, which leaves room to randomize a period. */
    return parse_unsigned(text, 1, INT64_MAX / 2, value, error);
}

static int read_frequency(const char *text, void *value, struct error *error) {
    return parse_unsigned(text, 1, CAPTURE_FREQUENCY_MAX_HZ, value, error);
}

static int read_percent(const char *text, void *value, struct error *error) {
    return parse_unsigned(text, 1, RANDOMIZE_PERCENT_MAX, value, error);
}

static int read_ring_size(const char *text, void *value, struct error *error) {
    uint64_t *bytes = value;
    const int r = parse_size(text, (uint64_t)getpagesize(), CAPTURE_RING_SIZE_MAX, bytes, error);

    if (r >= 0 && (*bytes & (*bytes - 1)) != 0)
        return error_set(error, -EINVAL, "'%.64s' is not a power of two; try 512K or 8M", text);
    return r;
}

static int read_format(const char *text, void *value, struct error *error) {
    size_t index = 0;
    const int r = parse_choice(text, format_names, ARRAY_SIZE(format_names), &index, error);

    *(enum line_format *)value = (enum line_format)index;
    return r;
}

/* The words of a list as indexes into `names`, which may have gaps. Each comes once. */
struct choices {
    size_t indexes[LIST_WORDS_MAX];
    size_t count;
    uint64_t mask;
};

static int read_choices(const char *text, const char *const *names, size_t name_count,
                        struct choices *ret, struct error *error) {
    CLEANUP(freep) char *copy = strdup(text);
    const char *offered[LIST_WORDS_MAX];
    size_t index_of[LIST_WORDS_MAX];
    size_t count = 0;

    *ret = (struct choices){0};
    if (!copy)
        return error_set_oom(error);
    for (size_t i = 0; i < name_count; i++)
        if (names[i]) {
            offered[count] = names[i];
            index_of[count++] = i;
        }
    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        size_t choice;
        if (!*skip_spaces(word))
            continue;
        const int r = parse_choice(word, offered, count, &choice, error);
        if (r < 0)
            return r;
        if (!(ret->mask >> index_of[choice] & 1))
            ret->indexes[ret->count++] = index_of[choice];
        ret->mask |= UINT64_C(1) << index_of[choice];
    }
    return ret->count > 0 ? 0 : error_set(error, -EINVAL, "the list is empty; name at least one");
}

static int read_mask(const char *text, const char *const *names, size_t name_count, uint64_t *mask,
                     struct error *error) {
    struct choices choices;
    const int r = read_choices(text, names, name_count, &choices, error);

    *mask = choices.mask;
    return r;
}

static int read_registers(const char *text, void *value, struct error *error) {
    const struct register_names *names = registers_native();

    if (!names)
        return error_set(error, -EINVAL, "registers are known only on x86-64 and arm64");
    if (!words_equal(text, "all"))
        return read_mask(text, names->by_bit, REGISTER_BITS, value, error);
    *(uint64_t *)value = registers_all(names);
    return 0;
}

static int read_records(const char *text, void *value, struct error *error) {
    if (!words_equal(text, "all"))
        return read_mask(text, record_kind_names, RECORD_KIND_COUNT, value, error);
    *(uint64_t *)value = (1U << RECORD_KIND_COUNT) - 1;
    return 0;
}

static int read_branch_filter(const char *text, void *value, struct error *error) {
    return read_mask(text, branch_names, ARRAY_SIZE(branch_names), value, error);
}

static void add_field(struct spec *spec, enum field field) {
    if (!spec_has_field(spec, field))
        spec->fields[spec->field_count++] = field;
}

/* Its value is the whole spec. */
static int read_fields(const char *text, void *value, struct error *error) {
    struct choices choices;
    const int r = read_choices(text, field_names, FIELD_COUNT, &choices, error);

    for (size_t i = 0; i < choices.count; i++)
        add_field(value, (enum field)choices.indexes[i]);
    return r;
}

#define AT(member) offsetof(struct spec, member)

static const struct key {
    const char *name;
    value_parser parse;
    size_t offset;
    enum { FOR_BOTH, FOR_COUNTING, FOR_SAMPLING, STARTS_SAMPLING } use;
} keys[] = {
    {"events", read_text, AT(events), FOR_BOTH},
    {"pid", read_pid, AT(pid), FOR_BOTH},
    {"cgroup", read_text, AT(cgroup), FOR_BOTH},
    {"cgroup_of", read_pid, AT(cgroup_of), FOR_BOTH},
    {"cpus", read_cpus, AT(cpus), FOR_BOTH},
    {"all", read_flag, AT(all), FOR_BOTH},
    {"on_exec", read_flag, AT(on_exec), FOR_BOTH},
    {"children", read_flag, AT(children), FOR_BOTH},
    {"duration", read_duration, AT(duration_ns), FOR_BOTH},
    {"interval", read_interval, AT(interval_ns), FOR_COUNTING},
    {"per_cpu", read_flag, AT(per_cpu), FOR_COUNTING},
    {"period", read_count, AT(period), STARTS_SAMPLING},
    {"frequency", read_frequency, AT(frequency_hz), STARTS_SAMPLING},
    {"randomize", read_percent, AT(randomize_percent), FOR_SAMPLING},
    {"per_thread", read_flag, AT(per_thread), FOR_SAMPLING},
    {"samples", read_count, AT(samples_max), FOR_SAMPLING},
    {"fields", read_fields, 0, STARTS_SAMPLING},
    {"user_registers", read_registers, AT(user_registers), FOR_SAMPLING},
    {"interrupt_registers", read_registers, AT(interrupt_registers), FOR_SAMPLING},
    {"branch_filter", read_branch_filter, AT(branch_filter), FOR_SAMPLING},
    {"records", read_records, AT(records), STARTS_SAMPLING},
    {"format", read_format, AT(format), STARTS_SAMPLING},
    {"progress", read_flag, AT(progress), FOR_SAMPLING},
    {"ring_size", read_ring_size, AT(ring_bytes), FOR_SAMPLING},
};

static int read_member(struct spec *spec, const char *name, json_object *value,
                       struct error *error) {
    const char *names[ARRAY_SIZE(keys)];
    size_t index;

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        names[i] = keys[i].name;
    int r = parse_choice(name, names, ARRAY_SIZE(names), &index, error);
    if (r < 0)
        return error_prefix(error, r, "unknown key");
    if (!value)
        return 0;

    const struct key *key = &keys[index];
    const char *text = json_object_get_string(value);
    if (!text)
        return error_set_oom(error);
    if (spec->given >> index & 1)
        return error_set(error, -EINVAL, "%s is given twice; drop one", key->name);
    if (json_object_is_type(value, json_type_array) || json_object_is_type(value, json_type_object))
        return error_set(error, -EINVAL, "%s: values do not nest; write a list as \"a,b\"",
                         key->name);
    if ((size_t)json_object_get_string_len(value) > strlen(text))
        return error_set(error, -EINVAL, "%s: it holds a NUL character; remove that", key->name);

    void *member = (char *)spec + key->offset;
    r = key->parse(text, member, error);
    if (r < 0)
        return error_prefix(error, r, "%s", key->name);
    /* A flag that is off asks for nothing, so it suits either mode. */
    if (key->parse != read_flag || *(bool *)member)
        spec->given |= 1U << index;
    spec->sampling |= key->use == STARTS_SAMPLING;
    return 0;
}

static int read_body(struct spec *spec, const char *body, size_t size, struct error *error) {
    CLEANUP(json_tokener_freep) struct json_tokener *tokener = json_tokener_new_ex(BODY_DEPTH_MAX);
    if (!tokener)
        return error_set_oom(error);
    if (size == 0 || size > INT32_MAX)
        return error_set(error, -EINVAL, "the body must be a JSON object such as " EXAMPLE);

    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    CLEANUP(json_object_putp) json_object *object = json_tokener_parse_ex(tokener, body, (int)size);
    const enum json_tokener_error problem = json_tokener_get_error(tokener);
    if (problem == json_tokener_error_depth)
        return error_set(error, -EINVAL, "values do not nest; write a list as \"a,b\"");
    if (!json_object_is_type(object, json_type_object) ||
        json_tokener_get_parse_end(tokener) < size)
        return error_set(error, -EINVAL,
                         "the body is not one JSON object (%s at byte %zu); write it like " EXAMPLE,
                         problem == json_tokener_continue  ? "it ends"
                         : problem == json_tokener_success ? "something else"
                                                           : json_tokener_error_desc(problem),
                         json_tokener_get_parse_end(tokener));

    json_object_object_foreach(object, name, value) {
        const int r = read_member(spec, name, value, error);
        if (r < 0)
            return r;
    }
    return 0;
}

static int check_combination(const struct spec *spec, struct error *error) {
    const int cgroups = (spec->cgroup != NULL) + (spec->cgroup_of != 0);
    const int targets =
        (spec->pid != 0) + cgroups + spec->all + (cgroups == 0 && cpu_set_end(&spec->cpus) > 0);

    if (!spec->events)
        return error_set(error, -EINVAL, "no events are given; name some, such as page-faults");
    if (targets != 1)
        return error_set(error, -EINVAL, "%s; give one of pid, cgroup, cgroup_of, cpus and all",
                         targets == 0 ? "there is no target" : "there are several targets");
    if (!spec->pid && (spec->on_exec || spec->per_thread || !spec->children))
        return error_set(error, -EINVAL, "%s is only for a process; give a pid, or leave it out",
                         spec->on_exec      ? "on_exec"
                         : spec->per_thread ? "per_thread"
                                            : "children");
    if (spec->period && spec->frequency_hz)
        return error_set(error, -EINVAL, "give a period or a frequency, not both");
    return 0;
}

/* Registers and a branch filter bring their field, and the field alone brings their default. */
static int pair_registers(struct spec *spec, enum field field, uint64_t *mask,
                          struct error *error) {
    if (*mask)
        add_field(spec, field);
    else if (spec_has_field(spec, field))
        return read_registers("all", mask, error);
    return 0;
}

static int complete_fields(struct spec *spec, struct error *error) {
    if (spec->field_count == 0)
        for (size_t i = 0; i < ARRAY_SIZE(default_fields); i++)
            add_field(spec, default_fields[i]);
    if (spec->branch_filter)
        add_field(spec, FIELD_BRANCHES);
    if (spec->format == FORMAT_JSON && spec_has_field(spec, FIELD_CALLCHAIN))
        add_field(spec, FIELD_STACK);
    if (spec_has_field(spec, FIELD_BRANCHES) && !(spec->branch_filter & ~(uint64_t)BRANCH_LEVELS))
        spec->branch_filter |= PERF_SAMPLE_BRANCH_ANY;

    const int r = pair_registers(spec, FIELD_USER_REGS, &spec->user_registers, error);
    return r < 0 ? r : pair_registers(spec, FIELD_INTR_REGS, &spec->interrupt_registers, error);
}

int spec_parse(struct spec *ret, const char *body, size_t size, struct error *error) {
    CLEANUP(spec_deinit) struct spec spec = {.children = true};

    int r = read_body(&spec, body, size, error);
    if (r >= 0)
        r = check_combination(&spec, error);
    if (r >= 0)
        r = complete_fields(&spec, error);
    if (r < 0)
        return r;
    *ret = spec;
    spec = (struct spec){0};
    return 0;
}

void spec_deinit(struct spec *spec) {
    free(spec->events);
    free(spec->cgroup);
    *spec = (struct spec){0};
}

int spec_check_mode(const struct spec *spec, bool sampling, struct error *error) {
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (!(spec->given >> i & 1))
            continue;
        if (sampling && keys[i].use == FOR_COUNTING)
            return error_set(error, -EINVAL,
                             "%s is for counting, and this capture samples; leave it out",
                             keys[i].name);
        if (!sampling && keys[i].use == FOR_SAMPLING)
            return error_set(error, -EINVAL,
                             "%s is for sampling; give a period or a frequency, or leave it out",
                             keys[i].name);
    }
    return 0;
}

bool spec_has_field(const struct spec *spec, enum field field) {
    for (size_t i = 0; i < spec->field_count; i++)
        if (spec->fields[i] == field)
            return true;
    return false;
}
