#include "client/live/frame.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "client/layout.h"
#include "client/live/detail.h"
#include "client/live/keys.h"
#include "client/live/list.h"
#include "client/live/terminal.h"
#include "client/top-view.h"
#include "common/array.h"

#define METER_WIDTH 14
#define COMM_WIDTH_MAX 16

struct hint {
    const char *key, *action;
};

static size_t room_after(const struct state *state, const struct pen *pen) {
    return MAX(state->size.columns, pen->x) - pen->x;
}

static void draw_title(const struct state *state) {
    const json_object *top = state_shown_top(state);
    const double from = json_get_number(top, "from");
    const double to = json_get_number(top, "to");
    struct pen pen = {0, 0};

    pen_write(&pen, STYLE_STRONG, "perfwatch ");
    if (state->offline)
        pen_write(&pen, STYLE_OFFLINE, " NO DAEMON ");
    else if (isnan(state->until))
        pen_write(&pen, STYLE_LIVE, " LIVE ");
    else
        pen_write(&pen, STYLE_PAUSED, " PAUSED ");
    if (top)
        pen_print(&pen, STYLE_PLAIN, " %s to %s (%s)  ", figure_time(from).text,
                  figure_time(to).text, figure_duration(to - from).text);
    if (state->opened) {
        pen_write_shortened(&pen, STYLE_STRONG, state->opened, room_after(state, &pen));
    } else if (*state->filter) {
        pen_write(&pen, STYLE_ACCENT, "filter ");
        pen_write_shortened(&pen, STYLE_STRONG, state->filter, room_after(state, &pen));
    }
}

/* The row of the cgroup that a reply is about. */
static const json_object *own_row(const json_object *top) {
    const json_object *rows = json_get(top, "cgroups");
    const char *cgroup = json_get_string(top, "cgroup");

    for (size_t i = 0; cgroup && i < json_length(rows); i++) {
        const char *path = json_get_string(json_object_array_get_idx(rows, i), "path");
        if (path && strcmp(path, cgroup) == 0)
            return json_object_array_get_idx(rows, i);
    }
    return NULL;
}

/* How much of the machine the cgroup at the top uses, and its hottest processes. */
static void draw_load(const struct state *state) {
    const json_object *top = state_shown_top(state);
    const json_object *processes = json_get(top, "processes");
    const struct top_column cpu = top_column_of("cpu_seconds");
    const double seconds = json_get_number(top, "to") - json_get_number(top, "from");
    const double used = top_column_value(&cpu, own_row(top), seconds);
    struct pen pen = {1, 0};

    pen_write(&pen, STYLE_ACCENT, "CPU ");
    pen_write(&pen, STYLE_STRONG, "[");
    for (int i = 0; i < METER_WIDTH; i++)
        pen_write(&pen, STYLE_GOOD, used / state->cpus * METER_WIDTH > i + 0.5 ? "|" : " ");
    pen_write(&pen, STYLE_STRONG, "]");
    pen_print(&pen, STYLE_PLAIN, " %s of %s ", figure_ratio(used).text,
              figure_whole(state->cpus).text);

    for (size_t i = 0; i < json_length(processes); i++) {
        const json_object *process = json_object_array_get_idx(processes, i);
        const char *comm = json_get_string(process, "comm");
        const double share = json_get_number(process, "samples") / json_get_number(top, "samples");
        const char *lead = i == 0 ? " Hottest " : "  ";

        if (!comm || strlen(lead) + MIN(layout_width(comm), COMM_WIDTH_MAX) + sizeof("100%") >
                         room_after(state, &pen))
            break;
        pen_write(&pen, STYLE_ACCENT, lead);
        pen_write_shortened(&pen, STYLE_PLAIN, comm, COMM_WIDTH_MAX);
        pen_print(&pen, STYLE_FAINT, " %s%%", figure_whole(100 * share).text);
    }
}

static void draw_tabs(const struct state *state) {
    struct pen pen = {HEADER_LINES - 1, 0};

    if (state->helping)
        pen_write(&pen, STYLE_TITLES, "KEYS AND COLUMNS");
    for (enum tab tab = 0; !state->helping && tab < TAB_COUNT; tab++)
        pen_print(&pen, tab == state->tab ? STYLE_SORTED : STYLE_TITLES, " %u %s ", tab + 1,
                  detail_tab_name(tab));
    pen_pad_to(&pen, STYLE_TITLES, state->size.columns);
}

static size_t count_lines(const char *text) {
    size_t count = 0;

    for (; *text; text++)
        count += *text == '\n';
    return count;
}

/* Draws the help or the details. Returns how many lines are below the screen, or -ENOMEM. */
static ssize_t draw_text(struct state *state) {
    CLEANUP(page_deinit) struct page page = {0};
    const size_t room = state_body_lines(state);
    struct error error;

    if (page_init(&page, &error) < 0)
        return -ENOMEM;
    if (state->helping)
        keys_print_help(page.stream, state->size.columns);
    else if (detail_print(page.stream, state) < 0)
        return -ENOMEM;
    if (page_flush(&page, &error) < 0)
        return -ENOMEM;

    const size_t count = count_lines(page.text);
    const size_t hidden = MAX(count, room) - room;
    char *rest = page.text;
    state->text_scroll = MIN(state->text_scroll, hidden);
    draw_tabs(state);
    for (size_t i = 0; i < MIN(count, state->text_scroll + room); i++) {
        const char *line = strsep(&rest, "\n");
        const bool titles = *line == DETAIL_TITLES_MARK;
        if (i >= state->text_scroll)
            pen_write(&(struct pen){HEADER_LINES + i - state->text_scroll, 0},
                      titles ? STYLE_ACCENT : STYLE_PLAIN, line + titles);
    }
    return (ssize_t)(hidden - state->text_scroll);
}

static void draw_position(const struct state *state, size_t lines_below) {
    const struct outline_line *line = state_current_line(state);
    struct pen pen = {state->size.lines - FOOTER_LINES, 0};

    if (lines_below > 0)
        pen_print(&pen, STYLE_FAINT, "%zu more below", lines_below);
    if (state->opened || state->helping || !line)
        return;
    const char *reason = json_get_string(line->row, "unavailable");
    pen_print(&pen, STYLE_FAINT, "%zu/%zu%s  ", state->cursor + 1, state->outline.count,
              state_is_truncated(state) ? "+" : "");
    pen_write_shortened(&pen, reason ? STYLE_WARNING : STYLE_PLAIN, reason ? reason : line->path,
                        room_after(state, &pen));
}

/* What is wrong takes the place of the position, and grows upwards over the body. */
static int draw_notes(const struct state *state, size_t lines_below) {
    const char *trouble = *state->notice.message ? state->notice.message : state->problem.message;
    CLEANUP(page_deinit) struct page page = {0};
    struct error error;

    if (page_init(&page, &error) < 0)
        return -ENOMEM;
    if (*trouble)
        layout_paragraph(page.stream, state->size.columns, "%s%s", trouble,
                         state->offline ? ". Trying again." : "");
    else if (state_shown_top(state))
        top_view_print_losses(page.stream, state->size.columns, state_shown_top(state));
    if (page_flush(&page, &error) < 0)
        return -ENOMEM;

    const size_t count = MIN(count_lines(page.text), state_body_lines(state));
    char *rest = page.text;
    for (size_t i = 0; i < count; i++) {
        struct pen pen = {state->size.lines - 1 - count + i, 0};
        pen_write(&pen, *trouble ? STYLE_ALARM : STYLE_WARNING, strsep(&rest, "\n"));
        pen_pad_to(&pen, STYLE_PLAIN, state->size.columns);
    }
    if (count == 0)
        draw_position(state, lines_below);
    return 0;
}

static void draw_hints(const struct state *state) {
    static const struct hint in_list[] = {
        {"?", "Help"},   {"q", "Quit"},  {"Enter", "Open"}, {"Space", "Fold"}, {"s", "Sort"},
        {"/", "Filter"}, {"p", "Pause"}, {"[ ]", "Time"},   {"- +", "Span"},   {"g", "Go to"},
        {"n", "Now"},    {"f", "Flat"},  {NULL, NULL},
    };
    static const struct hint in_details[] = {
        {"?", "Help"},  {"q", "Quit"},   {"Esc", "Back"}, {"Tab", "Page"},
        {"p", "Pause"}, {"[ ]", "Time"}, {"- +", "Span"}, {"s", "Metric"},
        {"g", "Go to"}, {"n", "Now"},    {NULL, NULL},
    };
    static const struct hint in_help[] = {{"Esc", "Back"}, {"q", "Quit"}, {NULL, NULL}};
    const struct hint *hint = state->helping ? in_help : state->opened ? in_details : in_list;
    struct pen pen = {state->size.lines - 1, 0};

    for (; hint->key && strlen(hint->key) + strlen(hint->action) < room_after(state, &pen);
         hint++) {
        pen_write(&pen, STYLE_STRONG, hint->key);
        pen_print(&pen, STYLE_ACCENT, " %s  ", hint->action);
    }
}

static void draw_prompt(const struct state *state) {
    const bool filtering = state->prompt == PROMPT_FILTER;
    struct pen pen = {state->size.lines - 1, 0};

    pen_write(&pen, STYLE_ACCENT, filtering ? "Filter: " : "Go to (14:05, 20m, now): ");
    pen_write(&pen, STYLE_STRONG, filtering ? state->filter : state->typed_time);
    pen_write(&pen, STYLE_SELECTED, " ");
}

int frame_draw(struct state *state) {
    terminal_erase();
    draw_title(state);
    draw_load(state);

    const ssize_t lines_below =
        state->helping || state->opened ? draw_text(state) : list_draw(state);
    if (lines_below < 0)
        return -ENOMEM;
    if (state->size.lines > HEADER_LINES + FOOTER_LINES) {
        if (draw_notes(state, (size_t)lines_below) < 0)
            return -ENOMEM;
        if (state->prompt == PROMPT_NONE)
            draw_hints(state);
        else
            draw_prompt(state);
    }
    terminal_show();
    return 0;
}
