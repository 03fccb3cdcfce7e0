/* What each key does. */
#pragma once

#include <stdio.h>

#include "client/live/state.h"
#include "client/live/terminal.h"

/* The state must be settled. Returns 0 or -ENOMEM. */
int keys_press(struct state *state, struct key key);

void keys_print_help(FILE *out, size_t width);
