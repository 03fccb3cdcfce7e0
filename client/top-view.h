/* A reply of /v1/top as text: the span, the cgroups, notes on them, and what ran hottest. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "client/output.h"
#include "common/json.h"

struct top_view {
    size_t width;     /* columns for a tree of names; 0 for a flat list of whole paths */
    size_t height;    /* lines; 0 is unbounded. The cgroups that sort last give way. */
    bool utf8;        /* whether the tree may use line-drawing characters */
    const char *sort; /* as typed, or NULL */
};

/* Fills an empty page, and flushes it. */
int top_view_render(const struct top_view *view, const json_object *reply, struct page *page,
                    struct error *error);
