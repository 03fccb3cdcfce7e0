/* A profile as text: its hottest functions, or with a baseline those that grew and shrank. */
#pragma once

#include "client/output.h"
#include "client/profile/model.h"

enum report_measure { MEASURE_SELF, MEASURE_TOTAL };

struct report {
    size_t width; /* 0 is unbounded */
    size_t limit; /* rows of each table; 0 is unbounded */
    enum report_measure measure;
};

int report_render(const struct report *report, const struct profile *profile, struct page *page,
                  struct error *error);
