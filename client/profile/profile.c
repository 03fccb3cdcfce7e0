/* perfwatchctl profile: where a cgroup's CPU time went. */
#include <errno.h>
#include <string.h>

#include "client/capture-flags.h"
#include "client/destination.h"
#include "client/profile/baseline.h"
#include "client/profile/caption.h"
#include "client/profile/export.h"
#include "client/profile/flame-graph.h"
#include "client/profile/format.h"
#include "client/profile/report.h"
#include "client/request.h"
#include "client/verbs.h"
#include "common/array.h"
#include "common/parse.h"

#define TERMINAL_ROWS 15

static const struct flag flag_sort = {
    .name = "sort",
    .value_name = "MEASURE",
    .help = "Rank functions by self (default) or total samples",
};
static const struct flag flag_limit = {
    .name = "limit",
    .value_name = "N",
    .help = "Show only the first N functions (default: 15 on a terminal, else all)",
    .prepare = flag_check_positive,
};

static int check_flags(const struct options *options, enum format format, struct error *error) {
    static const struct flag *const text_only[] = {&flag_sort, &flag_limit};

    if (options_get(options, &flag_baseline) && format != FORMAT_TEXT && format != FORMAT_HTML)
        return error_set(error, -EINVAL,
                         "%s holds one span, so it cannot show --baseline; use text or html, or "
                         "save each span by itself",
                         format_name(format));
    for (size_t i = 0; i < ARRAY_SIZE(text_only); i++)
        if (options_get(options, text_only[i]) && format != FORMAT_TEXT)
            return error_set(error, -EINVAL, "--%s is for text, and %s has every stack; drop it",
                             text_only[i]->name, format_name(format));
    return 0;
}

static int check_readable_on(int fd, enum format format, struct error *error) {
    if (format == FORMAT_PPROF && isatty(fd))
        return error_set(error, -EINVAL,
                         "pprof is binary and would garble the terminal; add -o cpu.pprof");
    return 0;
}

static int read_report_flags(const struct options *options, int fd, struct report *ret,
                             struct error *error) {
    static const char *const measures[] = {[MEASURE_SELF] = "self", [MEASURE_TOTAL] = "total"};
    const char *sort = options_get(options, &flag_sort);
    const char *limit = options_get(options, &flag_limit);
    const size_t width = output_size_of(fd).columns;
    uint64_t rows = width > 0 ? TERMINAL_ROWS : 0;
    size_t measure = MEASURE_SELF;

    if (sort && parse_choice(sort, measures, ARRAY_SIZE(measures), &measure, error) < 0)
        return error_prefix(error, -EINVAL, "--sort");
    *ret = (struct report){.width = width, .measure = (enum report_measure)measure};
    const int r = limit ? parse_unsigned(limit, 1, INT32_MAX, &rows, error) : 0;
    ret->limit = rows;
    return r;
}

static int compose_json(const struct options *options, struct page *page, struct error *error) {
    CLEANUP(json_object_putp) json_object *reply = NULL;

    const int r = request_get_json(options, PROFILE_ROUTE, &reply, error);
    if (r < 0)
        return r;
    const char *text = json_text(reply);
    return text && fprintf(page->stream, "%s\n", text) > 0 ? 0 : error_set_oom(error);
}

/* Text as `report` says, or without one the flame graph. */
static int compose_view(const struct options *options, const struct report *report,
                        struct page *page, struct error *error) {
    CLEANUP(json_object_putp) json_object *current = NULL;
    CLEANUP(json_object_putp) json_object *baseline = NULL;
    CLEANUP(profile_deinit) struct profile profile = {0};
    struct profile_span span;

    int r = request_get_json(options, PROFILE_ROUTE, &current, error);
    if (r == 0)
        r = profile_span_read(&span, current, error);
    if (r == 0 && options_get(options, &flag_baseline))
        r = baseline_fetch(options, span.cgroup, &baseline, error);
    if (r == 0)
        r = profile_init(&profile, current, baseline, error);
    if (r < 0)
        return r;
    if (report)
        return report_render(report, &profile, page, error);
    caption_print_caveats(&profile, stderr, output_size_of(STDERR_FILENO).columns);
    return flame_graph_render(&profile, page, error);
}

static int compose(const struct options *options, enum format format, const struct report *report,
                   struct page *page, struct error *error) {
    switch (format) {
    case FORMAT_FOLDED:
        return export_folded(options, page, error);
    case FORMAT_PPROF:
        return export_pprof(options, page, error);
    case FORMAT_JSON:
        return compose_json(options, page, error);
    case FORMAT_HTML:
        return compose_view(options, NULL, page, error);
    default:
        return compose_view(options, report, page, error);
    }
}

static int deliver(struct destination *destination, enum format format, struct page *page,
                   struct error *error) {
    int r = destination_open(destination, error);
    if (r == 0) /* the file may be /dev/tty */
        r = check_readable_on(destination->fd, format, error);
    if (r == 0)
        r = destination_empty(destination, error);
    if (r == 0)
        r = destination_write_page(destination, page, error);
    return r < 0 ? r : destination_close(destination, error);
}

static int run_profile(const struct options *options, struct error *error) {
    CLEANUP(destination_deinit)
    struct destination destination = destination_of(options_get(options, &flag_output));
    CLEANUP(page_deinit) struct page page = {0};
    struct report report;
    enum format format;

    int r = format_choose(options, destination.path, &format, error);
    if (r == 0)
        r = check_flags(options, format, error);
    if (r == 0)
        r = check_readable_on(destination.fd, format, error);
    if (r == 0)
        r = read_report_flags(options, destination.fd, &report, error);
    if (r == 0)
        r = page_init(&page, error);
    if (r == 0)
        r = compose(options, format, &report, &page, error);
    return r < 0 ? r : deliver(&destination, format, &page, error);
}

const struct verb verb_profile = {
    .name = "profile",
    .summary = "Show where CPU time went, as text, a flame graph or pprof",
    .description = "Shows the functions that the sampler found running in the last five minutes, "
                   "or since --since. SELF% is the share of samples taken in a function itself, "
                   "and TOTAL% includes all that it calls. Nothing has to be set up beforehand, "
                   "and the processes may have ended.",
    .examples = "  perfwatchctl profile --cgroup nginx                 # hottest functions\n"
                "  perfwatchctl profile --since 30m -o cpu.html        # a flame graph\n"
                "  perfwatchctl profile --baseline 20m..10m            # what grew and shrank?\n"
                "  perfwatchctl profile --cgroup nginx -o cpu.pprof    # for go tool pprof\n",
    .flags = (const struct flag *const[]){&flag_cgroup, &flag_cgroup_of, &flag_since, &flag_until,
                                          &flag_baseline, &flag_profile_format, &flag_output,
                                          &flag_sort, &flag_limit, NULL},
    .run = run_profile,
};
