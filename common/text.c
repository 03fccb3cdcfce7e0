#include "common/text.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unictype.h>
#include <unistr.h>

#define ESCAPE_LENGTH 4 /* \xNN */

/* The byte that an escape of ours at `text` stands for, or -1 if there is none. */
static int escaped_byte(const char *text) {
    if (text[0] != '\\' || text[1] != 'x' || strspn(text + 2, "0123456789abcdef") < 2)
        return -1;
    const int byte = (int)strtol((const char[]){text[2], text[3], '\0'}, NULL, 16);
    return (byte > 0 && byte < ' ') || byte >= 0x7f || byte == '\\' ? byte : -1;
}

/* The length of the harmless character at `text`, or 0 if its first byte needs an escape. */
static size_t harmless_length(const char *text) {
    if (*text >= ' ' && *text <= '~')
        return 1;

    ucs4_t character;
    const int length = u8_strmbtouc(&character, (const uint8_t *)text);
    const uint32_t harmful =
        UC_CATEGORY_MASK_Cc | UC_CATEGORY_MASK_Cf | UC_CATEGORY_MASK_Zl | UC_CATEGORY_MASK_Zp;
    return length <= 0 || uc_is_general_category_withtable(character, harmful) ? 0 : (size_t)length;
}

static char *escape(char *out, size_t size, const char *raw, bool reversible) {
    size_t used = 0;

    while (*raw) {
        const size_t length = reversible && escaped_byte(raw) >= 0 ? 0 : harmless_length(raw);
        if (used + (length > 0 ? length : ESCAPE_LENGTH) >= size)
            break;
        if (length > 0) {
            memcpy(out + used, raw, length);
            used += length;
            raw += length;
        } else {
            snprintf(out + used, size - used, "\\x%02x", (unsigned char)*raw++);
            used += ESCAPE_LENGTH;
        }
    }
    out[used] = '\0';
    return out;
}

char *text_escape_into(char *out, size_t size, const char *raw) {
    return escape(out, size, raw, true);
}

char *text_make_printable(char *out, size_t size, const char *raw) {
    return escape(out, size, raw, false);
}

size_t text_printable_length(const char *text) {
    const char *end = text;

    for (size_t length; *end && (length = harmless_length(end)) > 0;)
        end += length;
    return (size_t)(end - text);
}

char *text_escape(const char *raw) {
    const size_t size = TEXT_ESCAPED_SIZE(strlen(raw));
    char *roomy = malloc(size);
    char *escaped = roomy ? strdup(text_escape_into(roomy, size, raw)) : NULL;
    free(roomy);
    return escaped;
}

char *text_unescape(const char *escaped) {
    char *raw = malloc(strlen(escaped) + 1);
    if (!raw)
        return NULL;

    char *end = raw;
    while (*escaped) {
        const int byte = escaped_byte(escaped);
        *end++ = byte >= 0 ? (char)byte : *escaped;
        escaped += byte >= 0 ? ESCAPE_LENGTH : 1;
    }
    *end = '\0';
    return raw;
}

char *text_trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    for (size_t length = strlen(text); length > 0 && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text;
}

bool text_equal(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *text_after_prefix(const char *text, const char *prefix) {
    const size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix) {
    const size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

bool text_starts_with_any(const char *text, const char *const *prefixes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (*text == *prefixes[i] && text_after_prefix(text, prefixes[i]))
            return true;
    return false;
}

void text_put_shell_word(FILE *out, const char *word) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-@:+";

    if (*word && !word[strspn(word, plain)]) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (; *word; word++)
        *word == '\'' ? fputs("'\\''", out) : fputc(*word, out);
    fputc('\'', out);
}
