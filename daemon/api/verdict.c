#include "daemon/api/verdict.h"

#include <errno.h>
#include <math.h>

#include "common/clock.h"
#include "common/duration.h"
#include "common/text.h"

/* What to look at next. */
struct advice {
    const char *verb;
    const struct cgroup *cgroup;
    const char *flags;
};

static const char *name_of(const struct cgroup *cgroup) {
    return cgroup->parent ? cgroup_title(cgroup) : "the root cgroup";
}

static void put_time(FILE *out, uint64_t ns) {
    const double seconds = ns_to_seconds(ns);

    if (seconds >= 600)
        fputs(duration_format(ns).text, out);
    else if (seconds >= 0.9995 || ns == 0)
        fprintf(out, "%.3g s", seconds);
    else
        fprintf(out, "%.3g ms", round(seconds * 1e5) / 100);
}

static uint64_t span_ns(const struct evidence *evidence) {
    return evidence->sum->extent.span.to_ns - evidence->sum->extent.span.from_ns;
}

/* "foo.service waited 12.4 s for a CPU in 60 s" */
static void put_wait(FILE *out, const struct evidence *evidence, const char *subject) {
    fprintf(out, "%s waited ", subject);
    put_time(out, evidence->sum->tally.values[METRIC_WAIT]);
    fputs(" for a CPU in ", out);
    put_time(out, span_ns(evidence));
}

static void put_limit(FILE *out, const struct evidence *evidence) {
    const char *limit = evidence->split->limit;

    if (limit && strcmp(limit, evidence->cgroup->path) == 0)
        fputs("throttled by its own CPU limit", out);
    else if (limit)
        fprintf(out, "throttled by the CPU limit of %s", limit);
    else
        fputs("throttled by a CPU limit", out);
}

static struct advice put_cause(FILE *out, const struct evidence *evidence) {
    const struct blame_split *split = evidence->split;
    const struct cell *main = split->causes.cells;
    struct advice advice = {"history", evidence->cgroup, " --metric wait"};

    /* Waking an idle CPU is nobody's doing, and something else mattered or we would not be here. */
    main += main->row == CAUSE_WAKEUP && split->causes.count > 1;
    const double share = (double)main->value / (double)split->total_ns;
    fputs(share >= 0.5 ? ", mostly " : ", in part ", out);

    if (main->row == CAUSE_NEIGHBOUR) {
        advice =
            (struct advice){"profile", tree_find_serial(&evidence->store->tree, main->column), ""};
        fprintf(out, "behind %s",
                strcmp(advice.cgroup->name, evidence->cgroup->name) == 0 ? advice.cgroup->path
                                                                         : name_of(advice.cgroup));
    } else if (main->row == CAUSE_SELF) {
        advice = (struct advice){"profile", evidence->cgroup, ""};
        fputs("behind its own threads", out);
    } else if (main->row == CAUSE_THROTTLED) {
        advice.flags = " --metric throttled";
        put_limit(out, evidence);
    } else {
        advice = (struct advice){"top", evidence->store->tree.root, ""};
        fputs("behind many small neighbours", out);
    }
    fprintf(out, " (%.0f%%)", 100 * share);
    return advice;
}

/* The resource other than the CPU that stalled it for a time that matters, or NULL. */
static const char *worst_stall(const struct evidence *evidence, uint64_t *ret_ns) {
    const uint64_t *pressure = evidence->sum->pressure;
    const bool memory = pressure[PRESSURE_MEMORY] >= pressure[PRESSURE_IO];

    *ret_ns = pressure[memory ? PRESSURE_MEMORY : PRESSURE_IO];
    if (pressure_unknown_reason(evidence->store, evidence->sum) ||
        *ret_ns < span_ns(evidence) / 20 ||
        !wait_matters(*ret_ns, evidence->sum->tally.values[METRIC_CPU], span_ns(evidence)))
        return NULL;
    return memory ? "memory" : "I/O";
}

static struct advice put_unknown(FILE *out, const struct evidence *evidence, const char *reason) {
    const uint64_t throttled_ns = evidence->sum->tally.values[METRIC_THROTTLED];
    const char *name = name_of(evidence->cgroup);

    if (throttled_ns == 0) {
        fprintf(out, "It is unknown whether %s waited for a CPU, or behind whom (%s)", name,
                reason);
        return (struct advice){.verb = "status"};
    }
    fprintf(out, "%s was ", name);
    put_limit(out, evidence);
    fputs(" for ", out);
    put_time(out, throttled_ns);
    fputs(" in ", out);
    put_time(out, span_ns(evidence));
    fprintf(out, ", and any other wait is unknown (%s)", reason);
    return (struct advice){"history", evidence->cgroup, " --metric throttled"};
}

static struct advice put_finding(FILE *out, const struct evidence *evidence, bool *held_back) {
    const uint64_t from_ns = evidence->sum->extent.span.from_ns;
    const uint64_t *values = evidence->sum->tally.values;
    const char *name = name_of(evidence->cgroup);
    const char *unknown =
        metric_unknown_reason(&evidence->store->metrics.metrics[METRIC_WAIT], from_ns);
    uint64_t stall_ns;

    if (unknown || (unknown = cgroup_unknown_reason(evidence->cgroup, from_ns)))
        return put_unknown(out, evidence, unknown);

    const double behind = 1 - blame_share(evidence->split, CAUSE_WAKEUP);
    const bool matters = wait_matters((uint64_t)(behind * (double)values[METRIC_WAIT]),
                                      values[METRIC_CPU], span_ns(evidence));
    const char *stall = worst_stall(evidence, &stall_ns);
    struct advice advice = {"profile", evidence->cgroup, ""};

    *held_back = matters && evidence->split->total_ns > 0;
    if (values[METRIC_CPU] == 0 && values[METRIC_WAIT] == 0) {
        /* A wait is counted when it ends, so a starved task looks like a sleeping one. */
        fprintf(out, "%s did not run in these ", name);
        put_time(out, span_ns(evidence));
        fputs(": it was idle, or in a wait that had not ended", out);
        return (struct advice){"history", evidence->cgroup, NULL};
    }

    put_wait(out, evidence, name);
    if (*held_back)
        advice = put_cause(out, evidence);
    else if (matters)
        fputs(", but the records that say behind whom are lost", out);
    else if (metric_unknown_reason(&evidence->store->metrics.metrics[METRIC_THROTTLED], from_ns) &&
             wait_matters(values[METRIC_WAIT], values[METRIC_CPU], span_ns(evidence)))
        fputs(" while the CPU was idle, and it is unknown whether a CPU limit did that", out);
    else if (!stall)
        fputs(", so nothing held it back", out);
    if (stall) {
        fprintf(out, ", %s stalled on %s for ", matters ? "and" : "but", stall);
        put_time(out, stall_ns);
    }
    return advice;
}

static int close_text(FILE *out) {
    const bool failed = ferror(out);
    return fclose(out) != 0 || failed ? -ENOMEM : 0;
}

int verdict_init(struct verdict *verdict, const struct evidence *evidence) {
    CLEANUP(freep) char *finding = NULL;
    size_t size;

    *verdict = (struct verdict){0};
    FILE *out = open_memstream(&finding, &size);
    if (!out)
        return -ENOMEM;
    const struct advice advice = put_finding(out, evidence, &verdict->held_back);
    if (close_text(out) < 0 || !(out = open_memstream(&verdict->next_command, &size)))
        return -ENOMEM;

    fprintf(out, "perfwatchctl %s", advice.verb);
    if (advice.cgroup) {
        fputs(" --cgroup ", out);
        text_put_shell_word(out, advice.cgroup->path);
    }
    if (advice.flags)
        fprintf(out, "%s %s", advice.flags, evidence->span_flags);
    if (close_text(out) < 0 || !finding || !verdict->next_command)
        return -ENOMEM;
    if (asprintf(&verdict->summary, "%s; next: %s", finding, verdict->next_command) < 0) {
        verdict->summary = NULL;
        return -ENOMEM;
    }
    return 0;
}

void verdict_deinit(struct verdict *verdict) {
    free(verdict->summary);
    free(verdict->next_command);
}
