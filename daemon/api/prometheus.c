#include "daemon/api/prometheus.h"

#include <errno.h>
#include <string.h>

#include "common/number.h"

int prometheus_describe(struct evbuffer *out, const char *name, const char *help) {
    const char *type = strcmp(strrchr(name, '_'), "_total") == 0 ? "counter" : "gauge";

    return evbuffer_add_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type) < 0
               ? -ENOMEM
               : 0;
}

static char *put_label(char *at, char separator, const struct label *label) {
    *at++ = separator;
    at = stpcpy(stpcpy(at, label->name), "=\"");
    for (const char *rest = label->value; *rest;) {
        const size_t plain = strcspn(rest, "\"\\");
        at = mempcpy(at, rest, plain);
        rest += plain;
        if (*rest) {
            *at++ = '\\';
            *at++ = *rest++;
        }
    }
    *at++ = '"';
    return at;
}

int prometheus_sample(struct evbuffer *out, const char *name, const struct label *labels,
                      uint64_t value, bool is_time) {
    size_t size_max = strlen(name) + NUMBER_TEXT_MAX + sizeof("} \n");
    struct evbuffer_iovec space;

    for (const struct label *label = labels; label && label->name; label++)
        size_max += label->value ? strlen(label->name) + 2 * strlen(label->value) + 4 : 0;
    if (evbuffer_reserve_space(out, (ev_ssize_t)size_max, &space, 1) < 1)
        return -ENOMEM;

    char *at = stpcpy(space.iov_base, name);
    char separator = '{';
    for (const struct label *label = labels; label && label->name; label++) {
        if (label->value) {
            at = put_label(at, separator, label);
            separator = ',';
        }
    }
    at = stpcpy(at, separator == ',' ? "} " : " ");
    at = is_time ? number_put_seconds(at, value) : number_put_decimal(at, value);
    *at++ = '\n';
    space.iov_len = (size_t)(at - (char *)space.iov_base);
    return evbuffer_commit_space(out, &space, 1) < 0 ? -ENOMEM : 0;
}
