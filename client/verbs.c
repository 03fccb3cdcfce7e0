#include "client/verbs.h"

const struct verb *const verbs[] = {
    &verb_top,
    &verb_status,
    NULL,
};
