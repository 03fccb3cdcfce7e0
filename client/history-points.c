#include "client/history-points.h"

#include <math.h>

struct top_column history_column(const json_object *reply) {
    return top_column_of(json_get_shown(reply, "metric"));
}

size_t history_point_count(const json_object *reply) {
    return json_length(json_get(reply, "points"));
}

struct history_point history_point_at(const json_object *reply, const struct top_column *column,
                                      size_t index) {
    const json_object *point = json_object_array_get_idx(json_get(reply, "points"), index);
    const double from = json_get_number(point, "from");
    const double to = json_get_number(point, "to");
    const double gap_seconds = fmax(json_get_number(point, "gap_seconds"), 0);

    /* Unlike top's, a point's amount leaves out what was done in its gap. */
    return (struct history_point){
        .from = from,
        .to = to,
        .value = top_column_scale(column, json_get_number(point, "value"), to - from - gap_seconds),
        .has_gap = gap_seconds > 0,
        .scaled = json_get_number(point, "coverage") < 1,
    };
}

struct history_point history_peak(const json_object *reply) {
    const struct top_column column = history_column(reply);
    struct history_point peak = {.value = NAN};

    for (size_t i = 0; i < history_point_count(reply); i++) {
        const struct history_point point = history_point_at(reply, &column, i);
        if (isnan(peak.value) || point.value > peak.value)
            peak = point;
    }
    return peak;
}

void history_slice_up(const json_object *reply, double from, double to,
                      struct history_slice *slices, size_t count) {
    const struct top_column column = history_column(reply);
    const double slice_seconds = (to - from) / (double)count;

    for (size_t i = 0; i < count; i++)
        slices[i] = (struct history_slice){.value = NAN};
    for (size_t i = 0; i < history_point_count(reply); i++) {
        const struct history_point point = history_point_at(reply, &column, i);
        const double start = (point.from - from) / slice_seconds;
        const double end = (point.to - from) / slice_seconds;

        /* A point goes to the slices whose middles it covers, and to the one that holds its own. */
        const double own = floor((start + end) / 2);
        const double first = fmax(fmin(round(start), own), 0);
        const double last = fmin(fmax(round(end) - 1, own), (double)count - 1);
        if (!isfinite(own) || first > last)
            continue;
        for (size_t at = (size_t)first; at <= (size_t)last; at++) {
            slices[at].value = fmax(slices[at].value, point.value);
            slices[at].has_gap |= point.has_gap;
        }
    }
}

const char *history_bar(double fraction, bool utf8) {
    static const char *const bars[2][9] = {
        {" ", "_", "_", ".", ".", "=", "=", "#", "#"},
        {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
    };
    const double eighths = fraction > 0 ? fmin(fmax(round(8 * fraction), 1), 8) : 0;

    return bars[utf8][(size_t)eighths];
}
