/* Draws one whole screen: the header, the body that is open, notes, and the bar of keys. */
#pragma once

#include "client/live/state.h"

/* The state must be settled. Returns 0 or -ENOMEM. */
int frame_draw(struct state *state);
