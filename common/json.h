/* Building and reading JSON with json-c, without a check after every call.
 *
 * The json_set_*() functions add a member to an object, or with a NULL key an element to an array.
 * Keys are copied. A NULL parent is accepted. Running out of memory anywhere spoils the document
 * being built, which json_text() then reports, so no reply goes out with a part missing. */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/cleanup.h"

DEFINE_CLEANUP(json_object *, json_object_put)

/* Starts a document. Finish it with json_text() before starting the next. */
json_object *json_document_new(void);

/* The document on one line, owned by `document`; NULL if building it ran out of memory. */
const char *json_text(json_object *document);

/* Both return the new child, which its parent owns. */
json_object *json_set_object(json_object *parent, const char *key);
json_object *json_set_array(json_object *parent, const char *key);

void json_set_null(json_object *parent, const char *key);
void json_set_bool(json_object *parent, const char *key, bool value);
void json_set_uint(json_object *parent, const char *key, uint64_t value);
/* A NULL string is written as null. */
void json_set_string(json_object *parent, const char *key, const char *value);
/* Six significant digits; NaN is written as null. */
void json_set_double(json_object *parent, const char *key, double value);
/* Nanoseconds, written exactly as seconds. */
void json_set_seconds(json_object *parent, const char *key, uint64_t ns);

/* A member that is missing, null or of another type reads as NULL, NaN or 0 elements. */
json_object *json_get(const json_object *object, const char *key);
const char *json_get_string(const json_object *object, const char *key);
/* The same, but "-" where it is unknown. */
const char *json_get_shown(const json_object *object, const char *key);
double json_get_number(const json_object *object, const char *key);
size_t json_length(const json_object *array);
