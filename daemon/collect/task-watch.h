/* Calls back several times a second while tasks start or end, and never otherwise.
 *
 * A new process may soon be gone, and its files with it, so its samples must be read early. Those
 * of an old one can wait for the tick, which saves most of a small host's wake-ups. */
#pragma once

#include "daemon/collect/environment.h"

struct task_watch;

/* NULL without memory. */
struct task_watch *task_watch_new(struct environment *env, event_callback_fn callback,
                                  void *context);
void task_watch_free(struct task_watch *watch);

/* Both take NULL. Open a CPU again at every tick, in case it has failed. */
void task_watch_open_cpu(struct task_watch *watch, unsigned cpu);
void task_watch_close_cpu(struct task_watch *watch, unsigned cpu);
