#include "daemon/config.h"

#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/parse.h"
#include "common/suggest.h"
#include "common/text.h"
#include "daemon/budgets.h"
#include "daemon/config-keys.h"

#define FILE_BYTES_MAX (1 << 20)
#define LINE_BYTES_MAX 4096
#define COMMENT_PREFIXES ";#"
#define UTF8_BOM "\xef\xbb\xbf"

struct parser {
    struct config *config;
    FILE *file;
    long bytes;
    int line;
    int set_on_line[CONFIG_KEYS_MAX];
    int failed_line;
    struct error *error;
};

static int find_key(const char *section, const char *name, struct error *error) {
    struct suggestion suggestion = {.typed = name};
    const char *other_section = NULL;
    bool section_known = false;

    section = *skip_spaces(section) ? section : MAIN_SECTION;
    for (size_t i = 0; i < config_key_count; i++) {
        const struct config_key *key = &config_keys[i];
        const bool in_section = words_equal(section, key->section);
        if (words_equal(name, key->name) && in_section)
            return (int)i;
        if (words_equal(name, key->name))
            other_section = key->section;
        section_known |= in_section;
        suggestion_offer(&suggestion, key->name);
    }

    if (other_section)
        return error_set(error, -EINVAL, "%s belongs in the section [%s], not in [%.64s]", name,
                         other_section, section);
    if (suggestion.best)
        return error_set(error, -EINVAL, "unknown key '%.64s'; did you mean %s?", name,
                         suggestion.best);
    return error_set(error, -EINVAL,
                     "unknown key '%.64s' in the %ssection [%.64s]; see man "
                     "perfwatchd.conf",
                     name, section_known ? "" : "unknown ", section);
}

static int set_key(struct config *config, const struct config_key *key, const char *value,
                   struct error *error) {
    CLEANUP(freep) char *copy = strdup(value);
    if (!copy)
        return error_set_oom(error);

    char *text = text_trim(copy);
    const size_t length = strlen(text);
    if (*text == '"' || *text == '\'') {
        if (length < 2 || text[length - 1] != *text)
            return error_set(error, -EINVAL,
                             "%.64s lacks its closing quote; note that # or ; after a space starts "
                             "a comment, even in quotes",
                             text);
        text[length - 1] = '\0';
        text = text_trim(text + 1);
    }
    return key->set(config, text, error);
}

static int take_setting(struct parser *parser, const char *section, const char *name,
                        const char *value) {
    const int index = find_key(section, name, parser->error);
    if (index < 0)
        return index;

    const struct config_key *key = &config_keys[index];
    if (parser->set_on_line[index] > 0)
        return error_set(parser->error, -EINVAL,
                         "%s is already set on line %d; keep one of the two", key->name,
                         parser->set_on_line[index]);
    parser->set_on_line[index] = parser->line;

    const int r = set_key(parser->config, key, value, parser->error);
    return r < 0 ? error_prefix(parser->error, r, "%s", key->name) : 0;
}

static int on_setting(void *context, const char *section, const char *name, const char *value) {
    struct parser *parser = context;

    if (take_setting(parser, section, name, value) < 0)
        parser->failed_line = parser->line;
    return parser->failed_line == 0;
}

/* Any of the three line ends reads as a newline. */
static int read_byte(FILE *file) {
    const int byte = getc(file);
    if (byte != '\r')
        return byte;

    const int next = getc(file);
    if (next != '\n')
        ungetc(next, file);
    return '\n';
}

static bool has_text_after_section(const char *line) {
    const char *start = skip_spaces(text_after_prefix(line, UTF8_BOM) ?: line);
    const char *end = *start == '[' ? strchr(start, ']') : NULL;

    return end && *skip_spaces(end + 1) && !strchr(COMMENT_PREFIXES, *skip_spaces(end + 1));
}

static char *refuse_line(struct parser *parser, const char *problem) {
    error_set(parser->error, -EINVAL, "%s", problem);
    parser->failed_line = parser->line;
    return NULL;
}

/* As fgets(), but counts lines, and refuses what inih would silently cut or misread. */
static char *read_line(char *line, int size, void *context) {
    struct parser *parser = context;
    int length = 0;

    parser->line++;
    for (int byte = 0; byte != '\n' && (byte = read_byte(parser->file)) != EOF;) {
        const char *problem = byte == '\0' ? "this is not UTF-8 text; save the file as UTF-8"
                              : length + 2 >= size ? "the line is too long; shorten it"
                              : ++parser->bytes > FILE_BYTES_MAX ? "the file is larger than 1 MiB"
                                                                 : NULL;
        if (problem)
            return refuse_line(parser, problem);
        /* A line that was copied from a web page may have no-break spaces. */
        const bool no_break = byte == 0xa0 && length > 0 && line[length - 1] == '\xc2';
        length -= no_break;
        line[length++] = (char)(no_break ? ' ' : byte);
    }
    line[length] = '\0';
    if (has_text_after_section(line))
        return refuse_line(parser, "text follows the section's name; put it on a line of its own");
    return length > 0 ? line : NULL;
}

static int read_file(struct config *config, const char *path, bool optional, struct error *error) {
    /* Not blocking, lest a reload hang on a FIFO. */
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT && optional)
        return 0;
    CLEANUP(fclosep) FILE *file = fd >= 0 ? fdopen(fd, "r") : NULL;
    if (!file)
        return error_set(error, -EINVAL, "cannot read the config file %s: %s; check --config", path,
                         strerror(errno));

    /* Debian's inih takes its options at run time. An indented line is a line like any other. */
    static char comment_prefixes[] = COMMENT_PREFIXES;
    ini_allow_multiline = false;
    ini_stop_on_first_error = true;
    ini_inline_comment_prefixes = comment_prefixes;
    ini_max_line = LINE_BYTES_MAX;

    struct parser parser = {.config = config, .file = file, .error = error};
    const int bad_line = ini_parse_stream(read_line, &parser, on_setting, &parser);
    if (parser.failed_line > 0)
        return error_prefix(error, -EINVAL, "%s:%d", path, parser.failed_line);
    if (ferror(file))
        return error_set(error, -EINVAL, "cannot read the config file %s: %s", path,
                         strerror(errno));
    if (bad_line != 0)
        return error_set(error, -EINVAL,
                         "%s:%d: expected 'key = value', '[section]' or a comment after '#'", path,
                         bad_line);
    return 0;
}

static void fill_in_budgets(struct config *config) {
    const struct budgets budgets = budgets_of_this_machine();
    size_t *history_bytes = &config->store.history.memory_limit_bytes;
    size_t *profiles_bytes = &config->store.profiles.memory_limit_bytes;

    *history_bytes = *history_bytes ?: budgets.history_bytes;
    *profiles_bytes = *profiles_bytes ?: budgets.profiles_bytes;
    config->symbolizer = budgets.symbolizer;
    config->symbolizer.workers = config->workers ?: budgets.symbolizer.workers;
}

int config_load(struct config *config, const struct config_source *source, struct error *error) {
    *config = (struct config){0};

    int r = 0;
    for (size_t i = 0; r >= 0 && i < config_key_count; i++)
        r = config_keys[i].set(config, config_keys[i].default_value, error);
    if (r >= 0)
        r = read_file(config, source->path ? source->path : DEFAULT_CONFIG_PATH, !source->path,
                      error);

    for (size_t i = 0; r >= 0 && i < source->override_count; i++) {
        const struct override *flag = &source->overrides[i];
        r = find_key(MAIN_SECTION, flag->key, error);
        if (r >= 0)
            r = set_key(config, &config_keys[r], flag->value, error);
        if (r < 0)
            error_prefix(error, r, "--%s", flag->key);
    }
    fill_in_budgets(config);
    return r < 0 ? r : 0;
}
