/* The formats that the daemon writes itself, fetched whole. Neither has room for what a person must
 * know, such as that there were no samples, so that is asked for first and goes to stderr. */
#pragma once

#include "client/options.h"
#include "client/output.h"

#define PROFILE_ROUTE "/v1/profile"

int export_folded(const struct options *options, struct page *page, struct error *error);
int export_pprof(const struct options *options, struct page *page, struct error *error);
