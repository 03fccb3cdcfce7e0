/* --help, written from the verbs' and the flags' own declarations. */
#pragma once

#include "client/options.h"

/* Describes `verb`, or the whole program if that is NULL. */
int help_print(const struct verb *const *verbs, const struct verb *verb, struct error *error);
