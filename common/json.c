#include "common/json.h"

#include <errno.h>
#include <math.h>

#include "common/clock.h"
#include "common/number.h"

static bool spoiled;

json_object *json_document_new(void) {
    spoiled = false;
    return json_object_new_object();
}

const char *json_text(json_object *document) {
    if (!document || spoiled)
        return NULL;

    /* json-c leaves out what it has no memory for, and reports success. */
    errno = 0;
    const char *text = json_object_to_json_string_ext(document, JSON_C_TO_STRING_PLAIN |
                                                                    JSON_C_TO_STRING_NOSLASHESCAPE);
    return errno == ENOMEM ? NULL : text;
}

static json_object *attach(json_object *parent, const char *key, json_object *value) {
    if (parent && (key ? json_object_object_add(parent, key, value)
                       : json_object_array_add(parent, value)) == 0)
        return value;
    json_object_put(value);
    spoiled = true;
    return NULL;
}

static json_object *attach_new(json_object *parent, const char *key, json_object *value) {
    spoiled |= !value;
    return attach(parent, key, value);
}

json_object *json_set_object(json_object *parent, const char *key) {
    return attach_new(parent, key, json_object_new_object());
}

json_object *json_set_array(json_object *parent, const char *key) {
    return attach_new(parent, key, json_object_new_array());
}

void json_set_null(json_object *parent, const char *key) {
    attach(parent, key, NULL);
}

void json_set_bool(json_object *parent, const char *key, bool value) {
    attach_new(parent, key, json_object_new_boolean(value));
}

void json_set_uint(json_object *parent, const char *key, uint64_t value) {
    attach_new(parent, key, json_object_new_uint64(value));
}

void json_set_string(json_object *parent, const char *key, const char *value) {
    if (value)
        attach_new(parent, key, json_object_new_string(value));
    else
        json_set_null(parent, key);
}

void json_set_double(json_object *parent, const char *key, double value) {
    char text[32];

    if (!isfinite(value)) {
        json_set_null(parent, key);
        return;
    }
    snprintf(text, sizeof(text), "%.6g", value);
    attach_new(parent, key, json_object_new_double_s(value, text));
}

void json_set_seconds(json_object *parent, const char *key, uint64_t ns) {
    char text[NUMBER_TEXT_MAX];

    *number_put_seconds(text, ns) = '\0';
    attach_new(parent, key, json_object_new_double_s(ns_to_seconds(ns), text));
}

json_object *json_get(const json_object *object, const char *key) {
    return json_object_object_get(object, key);
}

const char *json_get_string(const json_object *object, const char *key) {
    json_object *member = json_get(object, key);
    return json_object_is_type(member, json_type_string) ? json_object_get_string(member) : NULL;
}

const char *json_get_shown(const json_object *object, const char *key) {
    const char *text = json_get_string(object, key);
    return text ? text : "-";
}

double json_get_number(const json_object *object, const char *key) {
    const json_object *member = json_get(object, key);
    const bool is_number =
        json_object_is_type(member, json_type_double) || json_object_is_type(member, json_type_int);
    return is_number ? json_object_get_double(member) : NAN;
}

size_t json_length(const json_object *array) {
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}
