/* Which columns of numbers `top` shows for a reply of /v1/top, and what goes in them. */
#pragma once

#include <stddef.h>

#include "client/figure.h"
#include "common/json.h"

struct top_column {
    char title[64];
    const char *metric;
    const char *divisor; /* another metric; NULL for a rate per second */
    struct figure (*format)(double value);
    unsigned drop_rank; /* see struct table_style */
};

/* Sets *ret to a malloc'd array that borrows from `reply`. The column of `sort`, which may be NULL,
 * is never dropped. Returns 0 or -ENOMEM. */
int top_columns_choose(const json_object *reply, const char *sort, struct top_column **ret,
                       size_t *ret_count);

/* NaN if unknown. `seconds` is how long the row was counted. */
double top_column_value(const struct top_column *column, const json_object *row, double seconds);

/* The part of the span that the value was scaled up from; NaN if it was not scaled. */
double top_column_coverage(const struct top_column *column, const json_object *row);
