/* Hostile bytes into harmless text.
 *
 * A name from outside (cgroup, process, symbol) is escaped once, where it enters, and every output
 * carries that form. It is valid UTF-8 with no control or direction-changing character: each such
 * byte becomes \xNN. A backslash becomes \x5c only where it would read as one of those escapes, so
 * different names stay different while systemd's "a\x2db.service" stays as systemd spells it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* The buffer that the escaped form of `length` bytes always fits. */
#define TEXT_ESCAPED_SIZE(length) (4 * (length) + 1)

/* Writes the escaped form of `raw`, cut at a character if `size` is too small. Returns `out`. */
char *text_escape_into(char *out, size_t size, const char *raw);

/* Both return a malloc'd string, or NULL without memory. They are each other's inverse. */
char *text_escape(const char *raw);
char *text_unescape(const char *escaped);

/* As text_escape_into(), but leaves backslashes alone: for messages that may already hold escaped
 * names. */
char *text_make_printable(char *out, size_t size, const char *raw);

/* The length of the start of `text` that text_make_printable() would leave as it is. */
size_t text_printable_length(const char *text);

/* Cuts white space off both ends, in place. Returns the new start. */
char *text_trim(char *text);

/* Either may be NULL, which equals only NULL. */
bool text_equal(const char *a, const char *b);

/* What follows `prefix` in `text`, or NULL if it starts otherwise. */
const char *text_after_prefix(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* No prefix may be empty. */
bool text_starts_with_any(const char *text, const char *const *prefixes, size_t count);

/* Writes a word so that a shell reads it back as it is, for commands that are offered to paste. */
void text_put_shell_word(FILE *out, const char *word);
