#include "client/live/list.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "client/history-points.h"
#include "client/layout.h"
#include "client/live/terminal.h"

#define NAME_WIDTH_MIN 26
#define NAME_WIDTH_KEPT 8 /* branches give way before a name gets less */
#define NUMBER_WIDTH 5
#define TITLE_WIDTH_MAX 24
#define GAP 1
#define TREND_DROP_RANK 1
#define TALLEST_BAR 0.875 /* a full one would merge with the row above */
#define REMOVED_MARK " (removed)"

/* Waiting or throttled for this part of one CPU's time. */
#define WARNING_FRACTION 0.1
#define ALARM_FRACTION 0.5

/* A column right of the names. */
struct slot {
    const struct top_column *column; /* NULL for the sparkline */
    size_t width;                    /* with the gap before it; 0 if there is no room for it */
    unsigned drop_rank;
};

struct grid {
    const struct state *state;
    double seconds;
    size_t end; /* of the outline's lines on the screen */
    struct slot *slots;
    size_t slot_count;
    size_t name_width;
};

struct number {
    struct figure figure;
    bool scaled;
    enum style style;
};

static struct number number_of(const struct grid *grid, const struct top_column *column,
                               const json_object *row) {
    const double value = top_column_value(column, row, grid->seconds);
    const bool is_delay =
        column->unit == TOP_UNIT_PERCENT && strcmp(column->metric, "cpu_seconds") != 0;
    const double least_shown = column->unit == TOP_UNIT_PERCENT ? 0.0005 : 0;

    return (struct number){
        .figure = top_column_format(column, value),
        .scaled = !isnan(value) && top_column_coverage(column, row) < 1,
        .style = !(value > least_shown)                  ? STYLE_FAINT
                 : is_delay && value >= ALARM_FRACTION   ? STYLE_ALARM
                 : is_delay && value >= WARNING_FRACTION ? STYLE_WARNING
                                                         : STYLE_PLAIN,
    };
}

static size_t column_width(const struct grid *grid, const struct top_column *column) {
    /* The title has room for the mark of the sorted column. */
    size_t width = MAX(MIN(layout_width(column->title), TITLE_WIDTH_MAX), NUMBER_WIDTH) + 1;

    for (size_t i = grid->state->scroll; i < grid->end; i++) {
        const struct number number = number_of(grid, column, grid->state->outline.lines[i].row);
        width = MAX(width, GAP + number.scaled + strlen(number.figure.text));
    }
    return width;
}

static void lay_out(struct grid *grid) {
    const struct state *state = grid->state;
    const char *trend_metric = state_trend_column(state).metric;
    size_t used = 0;

    for (size_t i = 0; i < state->column_count; i++) {
        const struct top_column *column = &state->columns[i];
        grid->slots[grid->slot_count++] =
            (struct slot){column, column_width(grid, column), column->drop_rank};
        if (!column->divisor && strcmp(column->metric, trend_metric) == 0)
            grid->slots[grid->slot_count++] =
                (struct slot){NULL, GAP + state_trend_length(state), TREND_DROP_RANK};
    }
    for (size_t i = 0; i < grid->slot_count; i++)
        used += grid->slots[i].width;

    while (used + MAX(NAME_WIDTH_MIN, state->size.columns / 4) > state->size.columns) {
        struct slot *victim = NULL;
        for (size_t i = 0; i < grid->slot_count; i++)
            if (grid->slots[i].width > 0 &&
                grid->slots[i].drop_rank >= (victim ? victim->drop_rank : 1))
                victim = &grid->slots[i];
        if (!victim)
            break;
        used -= victim->width;
        victim->width = 0;
    }
    grid->name_width = MAX(state->size.columns, used + NAME_WIDTH_KEPT) - used;
}

static void draw_titles(const struct grid *grid) {
    const struct state *state = grid->state;
    struct pen pen = {HEADER_LINES - 1, 0};
    bool by_path = true;

    for (size_t i = 0; i < state->column_count; i++)
        by_path &= !state->columns[i].sorted;
    pen_print(&pen, by_path ? STYLE_SORTED : STYLE_TITLES, "CGROUP%s",
              !by_path      ? ""
              : state->utf8 ? "▲"
                            : "^");
    pen_pad_to(&pen, STYLE_TITLES, grid->name_width);

    for (const struct slot *slot = grid->slots; slot < grid->slots + grid->slot_count; slot++) {
        const size_t end = pen.x + slot->width;
        if (slot->width == 0)
            continue;
        if (!slot->column) {
            pen_print(
                &pen, STYLE_TITLES, " TREND %s",
                figure_duration(state->span_seconds * (double)state_trend_length(state)).text);
            pen.x = MIN(pen.x, end);
            pen_pad_to(&pen, STYLE_TITLES, end);
            continue;
        }
        const enum style style = slot->column->sorted ? STYLE_SORTED : STYLE_TITLES;
        const size_t width = MIN(layout_width(slot->column->title), TITLE_WIDTH_MAX);
        pen_pad_to(&pen, style, end - width - 1);
        pen_write(&pen, style, !slot->column->sorted ? " " : state->utf8 ? "▼" : "v");
        pen_write_shortened(&pen, style, slot->column->title, width);
        pen_pad_to(&pen, style, end);
    }
}

/* Below this, a row's own scale would make mountains of noise. */
static double least_trend_scale(enum top_unit unit) {
    return unit == TOP_UNIT_PERCENT ? 0.1 : unit == TOP_UNIT_LATENCY ? 0.001 : 10;
}

/* Keeps its colours under the cursor: in reverse video the bars would seem to hang. */
static void draw_trend(const struct state *state, struct pen *pen, const char *path) {
    const json_object *trend = json_get(state->trends, path);
    const struct top_column column = state_trend_column(state);
    const char *metric = json_get_string(trend, "metric");
    const size_t length = state_trend_length(state);
    struct history_slice slices[TREND_LENGTH_MAX];
    double scale = least_trend_scale(column.unit);

    if (!metric || strcmp(metric, column.metric) != 0)
        return;
    const double to = json_get_number(trend, "to");
    history_slice_up(trend, to - state->span_seconds * (double)length, to, slices, length);
    for (size_t i = 0; i < length; i++)
        scale = fmax(scale, slices[i].value);

    for (size_t i = 0; i < length; i++) {
        const bool known = !isnan(slices[i].value);
        pen_write(pen, known ? STYLE_GOOD : STYLE_FAINT,
                  known         ? history_bar(slices[i].value / scale * TALLEST_BAR, state->utf8)
                  : state->utf8 ? "·"
                                : "?");
    }
}

static void draw_name(const struct grid *grid, struct pen *pen, const struct outline_line *line,
                      bool selected) {
    const bool removed = json_object_get_boolean(json_get(line->row, "removed"));
    const char *suffix = removed ? REMOVED_MARK : "";
    const size_t width = grid->name_width;

    if (layout_width(line->branches) + NAME_WIDTH_KEPT <= width)
        pen_write(pen, selected ? STYLE_SELECTED : STYLE_FAINT, line->branches);
    if (line->folded)
        pen_write(pen, selected ? STYLE_SELECTED : STYLE_ACCENT, "+");
    if (pen->x + strlen(suffix) + NAME_WIDTH_KEPT > width)
        suffix = "";
    pen_write_shortened(pen,
                        selected             ? STYLE_SELECTED
                        : removed            ? STYLE_FAINT
                        : line->has_children ? STYLE_STRONG
                                             : STYLE_PLAIN,
                        line->label, width - pen->x - strlen(suffix));
    pen_write(pen, selected ? STYLE_SELECTED : STYLE_FAINT, suffix);
}

static void draw_line(const struct grid *grid, size_t index) {
    const struct outline_line *line = &grid->state->outline.lines[index];
    const bool selected = index == grid->state->cursor;
    const enum style background = selected ? STYLE_SELECTED : STYLE_PLAIN;
    struct pen pen = {HEADER_LINES + index - grid->state->scroll, 0};

    draw_name(grid, &pen, line, selected);
    pen_pad_to(&pen, background, grid->name_width);
    for (const struct slot *slot = grid->slots; slot < grid->slots + grid->slot_count; slot++) {
        const size_t end = pen.x + slot->width;
        if (slot->width > 0 && slot->column) {
            const struct number number = number_of(grid, slot->column, line->row);
            pen_pad_to(&pen, background, end - number.scaled - strlen(number.figure.text));
            pen_print(&pen, selected ? STYLE_SELECTED : number.style, "%s%s",
                      number.scaled ? "~" : "", number.figure.text);
        } else if (slot->width > 0) {
            pen_pad_to(&pen, background, pen.x + GAP);
            draw_trend(grid->state, &pen, line->path);
            pen_pad_to(&pen, STYLE_PLAIN, end);
        }
        pen_pad_to(&pen, background, end);
    }
}

int list_draw(const struct state *state) {
    CLEANUP(freep) struct slot *slots = calloc(state->column_count + 1, sizeof(*slots));
    struct grid grid = {
        .state = state,
        .seconds = json_get_number(state->top, "to") - json_get_number(state->top, "from"),
        .end = MIN(state->outline.count, state->scroll + state_body_lines(state)),
        .slots = slots,
    };

    if (!slots)
        return -ENOMEM;
    lay_out(&grid);
    draw_titles(&grid);
    for (size_t i = state->scroll; i < grid.end; i++)
        draw_line(&grid, i);
    if (state->top && state->outline.count == 0)
        pen_write(&(struct pen){HEADER_LINES, 0}, STYLE_FAINT,
                  state->answered != state->asked ? "Searching..."
                                                  : "No cgroup matches; Esc clears the filter.");
    return 0;
}
