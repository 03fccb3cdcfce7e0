#include "client/profile/report.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>

#include "client/figure.h"
#include "client/layout.h"
#include "client/profile/caption.h"
#include "client/table.h"
#include "common/array.h"

#define NAME_WIDTH 24
#define OBJECT_WIDTH 12
#define NOISE_MARK "~"
#define NOISE_DEVIATIONS 2

/* One pass over a profile. */
struct rendering {
    const struct report *report;
    const struct profile *profile;
    FILE *out;
    bool marked_noise;
};

/* One table: which functions it has, in what order, and what it says of them. */
struct listing {
    const char *title;
    bool processes;
    const char *figures[3]; /* the titles of the columns of numbers; NULL after the last */
    /* Largest first. What weighs nothing, or less, is left out. */
    double (*weigh)(const struct rendering *rendering, const struct profile_function *function);
    void (*add_figures)(struct rendering *rendering, const struct profile_function *function,
                        struct table *table);
};

struct row {
    const struct profile_function *function;
    double weight;
};

static const uint64_t *measured(const struct rendering *rendering,
                                const struct profile_function *function) {
    return function->is_process || rendering->report->measure == MEASURE_TOTAL ? function->total
                                                                               : function->self;
}

static void add_share(const struct rendering *rendering, uint64_t samples, struct table *table) {
    const uint64_t all = rendering->profile->spans[SIDE_CURRENT].samples;
    table_add_cell(table, figure_percent((double)samples / (double)all).text);
}

/* One more, so that a function which only calls others is listed too. */
static double weigh_heat(const struct rendering *rendering,
                         const struct profile_function *function) {
    return (double)measured(rendering, function)[SIDE_CURRENT] + 1;
}

static void add_function_heat(struct rendering *rendering, const struct profile_function *function,
                              struct table *table) {
    add_share(rendering, function->self[SIDE_CURRENT], table);
    add_share(rendering, function->total[SIDE_CURRENT], table);
    table_add_cell(table, figure_whole((double)measured(rendering, function)[SIDE_CURRENT]).text);
}

static void add_process_heat(struct rendering *rendering, const struct profile_function *function,
                             struct table *table) {
    add_share(rendering, function->total[SIDE_CURRENT], table);
    table_add_cell(table, figure_whole((double)function->total[SIDE_CURRENT]).text);
}

/* In samples a second. */
static double weigh_growth(const struct rendering *rendering,
                           const struct profile_function *function) {
    const struct profile_span *spans = rendering->profile->spans;
    const uint64_t *samples = measured(rendering, function);

    return profile_span_rate(&spans[SIDE_CURRENT], samples[SIDE_CURRENT]) -
           profile_span_rate(&spans[SIDE_BASELINE], samples[SIDE_BASELINE]);
}

static double weigh_shrinkage(const struct rendering *rendering,
                              const struct profile_function *function) {
    return -weigh_growth(rendering, function);
}

/* Had nothing changed, the samples would fall into the two spans by their lengths, binomially. */
static bool is_noise(const struct profile_span *spans, const uint64_t *samples) {
    const double seconds = spans[SIDE_CURRENT].to - spans[SIDE_CURRENT].from;
    const double part = seconds / (seconds + spans[SIDE_BASELINE].to - spans[SIDE_BASELINE].from);
    const double both = (double)(samples[SIDE_CURRENT] + samples[SIDE_BASELINE]);

    return fabs((double)samples[SIDE_CURRENT] - both * part) <=
           NOISE_DEVIATIONS * sqrt(both * part * (1 - part)) + 0.5;
}

static void add_change(struct rendering *rendering, const struct profile_function *function,
                       struct table *table) {
    const struct profile_span *spans = rendering->profile->spans;
    const uint64_t *samples = measured(rendering, function);
    const double before = profile_span_cpus(&spans[SIDE_BASELINE], samples[SIDE_BASELINE]);
    const double after = profile_span_cpus(&spans[SIDE_CURRENT], samples[SIDE_CURRENT]);
    const bool noise = is_noise(spans, samples);
    const char *sign = after > before ? "+" : after < before ? "-" : "";
    char prefix[sizeof(NOISE_MARK "+")];

    snprintf(prefix, sizeof(prefix), "%s%s", noise ? NOISE_MARK : "", sign);
    table_add_marked_cell(table, prefix, figure_percent(fabs(after - before)).text, "");
    table_add_cell(table, figure_percent(before).text);
    table_add_cell(table, figure_percent(after).text);
    rendering->marked_noise |= noise;
}

static int compare_rows(const void *left, const void *right) {
    const struct row *a = left, *b = right;

    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    if (a->function->total[SIDE_CURRENT] != b->function->total[SIDE_CURRENT])
        return COMPARE(b->function->total[SIDE_CURRENT], a->function->total[SIDE_CURRENT]);
    return COMPARE(a->function, b->function);
}

/* `rows` has room for every function. Returns how many it filled. */
static size_t choose_rows(const struct rendering *rendering, const struct listing *listing,
                          struct row *rows) {
    size_t count = 0;

    for (size_t i = 0; i < rendering->profile->function_count; i++) {
        const struct profile_function *function = &rendering->profile->functions[i];
        const double weight = listing->weigh(rendering, function);
        if (function->is_process == listing->processes && weight > 0)
            rows[count++] = (struct row){function, weight};
    }
    array_sort(rows, count, sizeof(*rows), compare_rows);
    return count;
}

static int print_listing(struct rendering *rendering, const struct listing *listing) {
    const struct report *report = rendering->report;
    CLEANUP(freep) struct row *rows = calloc(rendering->profile->function_count + 1, sizeof(*rows));
    CLEANUP(table_deinit) struct table table = {0};

    if (!rows)
        return -ENOMEM;
    const size_t count = choose_rows(rendering, listing, rows);
    const size_t shown = report->limit > 0 ? MIN(count, report->limit) : count;
    if (count == 0)
        return 0;

    for (size_t i = 0; i < ARRAY_SIZE(listing->figures) && listing->figures[i]; i++)
        table_add_column(&table, listing->figures[i], (struct table_style){TABLE_NUMBER, 0, 0});
    if (!listing->processes)
        table_add_column(&table, "OBJECT", (struct table_style){TABLE_NAME, OBJECT_WIDTH, 1});
    /* Last, so that in a pipe one long name does not pad every row. */
    table_add_column(&table, listing->title, (struct table_style){TABLE_NAME, NAME_WIDTH, 0});
    for (size_t i = 0; i < shown; i++) {
        const struct profile_function *function = rows[i].function;
        listing->add_figures(rendering, function, &table);
        if (!listing->processes)
            table_add_cell(&table, *function->object ? function->object : NULL);
        table_add_cell(&table, function->name);
    }

    fputc('\n', rendering->out);
    const int r = table_print(&table, rendering->out, report->width);
    if (shown < count)
        layout_paragraph(rendering->out, report->width, "and %s more; see them with --limit",
                         figure_count(count - shown).text);
    return r;
}

static int print_hottest(struct rendering *rendering) {
    static const struct listing processes = {
        "PROCESS", true, {"SHARE%", "SAMPLES"}, weigh_heat, add_process_heat};
    static const struct listing functions = {
        "FUNCTION", false, {"SELF%", "TOTAL%", "SAMPLES"}, weigh_heat, add_function_heat};

    const int r = print_listing(rendering, &functions);
    return r < 0 ? r : print_listing(rendering, &processes);
}

static int print_changes(struct rendering *rendering) {
    static const struct listing grew = {
        "GREW", false, {"CHANGE", "BASELINE", "CURRENT"}, weigh_growth, add_change};
    static const struct listing shrank = {
        "SHRANK", false, {"CHANGE", "BASELINE", "CURRENT"}, weigh_shrinkage, add_change};
    const size_t width = rendering->report->width;

    if (print_listing(rendering, &grew) < 0 || print_listing(rendering, &shrank) < 0)
        return -ENOMEM;
    fputc('\n', rendering->out);
    layout_paragraph(rendering->out, width, "Figures are CPU%% in a function %s; 100 is one CPU.",
                     rendering->report->measure == MEASURE_TOTAL ? "and all that it calls"
                                                                 : "itself");
    if (rendering->marked_noise)
        layout_paragraph(rendering->out, width,
                         NOISE_MARK " may be chance: there are too few samples to tell.");
    return 0;
}

int report_render(const struct report *report, const struct profile *profile, struct page *page,
                  struct error *error) {
    struct rendering rendering = {.report = report, .profile = profile, .out = page->stream};

    layout_paragraph(page->stream, report->width, "Profile of %s",
                     profile->spans[SIDE_CURRENT].cgroup);
    caption_print_spans(profile, page->stream, report->width);
    caption_print_caveats(profile, page->stream, report->width);
    if (profile->stack_count > 0 &&
        (profile->has_baseline ? print_changes(&rendering) : print_hottest(&rendering)) < 0)
        return error_set_oom(error);
    return page_flush(page, error);
}
