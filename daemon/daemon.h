/* Puts the parts together on one event loop, and speaks to the service manager. */
#pragma once

#include "daemon/config.h"

/* Serves until SIGTERM or SIGINT. `source` is read again at each SIGHUP. */
int daemon_run(const struct config *config, const struct config_source *source,
               struct error *error);
