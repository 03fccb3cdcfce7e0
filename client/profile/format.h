/* Which form a profile takes, from --format, --json or the name of the output file. */
#pragma once

#include "client/options.h"

enum format { FORMAT_TEXT, FORMAT_FOLDED, FORMAT_PPROF, FORMAT_HTML, FORMAT_JSON };

extern const struct flag flag_profile_format;

const char *format_name(enum format format);

/* `path` is the output file, or NULL. Returns 0, or -EINVAL if the flags disagree. */
int format_choose(const struct options *options, const char *path, enum format *ret,
                  struct error *error);
