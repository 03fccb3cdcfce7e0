/* Redraws the terminal in place. The last frame stays when the program ends. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

/* Whether stdout is a terminal that can be redrawn. */
bool screen_is_available(void);

/* Takes keys as they are pressed. Until screen_close(), a signal to end restores the terminal and
 * exits with 0. */
void screen_open(void);
void screen_close(void);

/* Shows as many lines of `text` as fit above the last line, where the cursor rests. */
int screen_draw(const char *text, struct error *error);

/* Waits until CLOCK_MONOTONIC reaches `deadline_ns`. Returns false if the user quit. */
bool screen_wait(uint64_t deadline_ns);
