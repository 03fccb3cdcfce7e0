/* Draws the cgroup list, with its titles on the header's last line. */
#pragma once

#include "client/live/state.h"

/* Returns 0 or -ENOMEM. */
int list_draw(const struct state *state);
