/* perfwatchctl top: what each cgroup did, live on a terminal and once anywhere else. */
#include <errno.h>

#include "client/figure.h"
#include "client/layout.h"
#include "client/output.h"
#include "client/request.h"
#include "client/screen.h"
#include "client/top-view.h"
#include "client/verbs.h"
#include "common/clock.h"

#define ROUTE "/v1/top"
#define REFRESH_NS NS_PER_SECOND

static const struct flag flag_sort = {
    .name = "sort",
    .value_name = "METRIC",
    .help = "cpu (default), wait, switches, migrations, faults, path, or a metric or event as "
            "--json names it",
    .parameter = "sort",
};
static const struct flag flag_limit = {
    .name = "limit",
    .value_name = "N",
    .help = "Show only the first N cgroups",
    .parameter = "limit",
    .prepare = flag_check_positive,
};
static const struct flag flag_depth = {
    .name = "depth",
    .value_name = "N",
    .help = "Show only N levels of descendants",
    .parameter = "depth",
    .prepare = flag_check_whole,
};
static const struct flag flag_once = {
    .name = "once",
    .help = "Print one snapshot, even on a terminal",
};

/* Asks the daemon and fills `page`. A `height` of 0 is unbounded. */
static int compose(const struct options *options, size_t height, struct page *page,
                   struct error *error) {
    CLEANUP(request_deinit) struct request request = {0};
    CLEANUP(json_object_putp) json_object *reply = NULL;
    const struct top_view view = {
        .width = output_size().columns,
        .height = height,
        .utf8 = output_is_utf8(),
        .sort = options_get(options, &flag_sort),
    };

    int r = request_init(&request, options, ROUTE, error);
    /* Spare the daemon thousands of rows a second that would not be shown. */
    if (r == 0 && height > 0 && !options_get(options, &flag_limit))
        r = request_add_parameter(&request, "limit", figure_whole((double)height).text, error);
    if (r == 0)
        r = request_fetch_json(&request, &reply, error);
    return r < 0 ? r : top_view_render(&view, reply, page, error);
}

/* After the first frame a failure is shown and outlived: the daemon may only be restarting. */
static int draw_frame(const struct options *options, bool first, struct error *error) {
    CLEANUP(page_deinit) struct page page = {0};
    const struct output_size size = output_size();

    int r = page_init(&page, error);
    if (r < 0)
        return r;
    r = compose(options, size.lines > 1 ? size.lines - 1 : 1, &page, error);
    if (r < 0 && !first && r != -ENOMEM) {
        layout_paragraph(page.stream, size.columns, "%s", error->message);
        layout_paragraph(page.stream, size.columns, "Trying again each second; q quits.");
        r = page_flush(&page, error);
    }
    return r < 0 ? r : screen_draw(page.text, error);
}

static int run_live(const struct options *options, struct error *error) {
    int r;

    screen_open();
    for (bool first = true;; first = false) {
        r = draw_frame(options, first, error);
        if (r < 0 || !screen_wait(clock_now_ns(CLOCK_MONOTONIC) + REFRESH_NS))
            break;
    }
    screen_close();
    return r;
}

static int run_once(const struct options *options, struct error *error) {
    CLEANUP(page_deinit) struct page page = {0};

    int r = page_init(&page, error);
    if (r == 0)
        r = compose(options, 0, &page, error);
    return r < 0 ? r : page_print(&page, error);
}

static int run_top(const struct options *options, struct error *error) {
    if (options_get(options, &flag_json))
        return request_print_json(options, ROUTE, error);
    if (options_get(options, &flag_once) || !screen_is_available())
        return run_once(options, error);
    return run_live(options, error);
}

const struct verb verb_top = {
    .name = "top",
    .summary = "Show what each cgroup is doing, and the hottest processes",
    .description = "Shows each cgroup's rates over the last five seconds, or since --since. A "
                   "cgroup includes its descendants. CPU% is time on a CPU and WAIT% is time spent "
                   "waiting for one; 100 is one whole CPU. A terminal is refreshed each second "
                   "until you press q. A pipe gets one snapshot with whole paths.",
    .examples = "  perfwatchctl top                          # everything, live\n"
                "  perfwatchctl top --cgroup nginx           # one service and its processes\n"
                "  perfwatchctl top --since 5m --sort wait   # who was short of CPU?\n",
    .flags = (const struct flag *const[]){&flag_cgroup, &flag_cgroup_of, &flag_since, &flag_until,
                                          &flag_sort, &flag_limit, &flag_depth, &flag_once, NULL},
    .run = run_top,
};
