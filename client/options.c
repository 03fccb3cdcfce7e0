#include "client/options.h"

#include <errno.h>
#include <string.h>

#include "common/array.h"
#include "common/cleanup.h"
#include "common/interface.h"
#include "common/parse.h"
#include "common/suggest.h"
#include "common/text.h"

/* An argument that starts with a dash, taken apart. */
struct flag_word {
    const char *typed;
    char name[64];
    char letter;       /* set for the short form only */
    const char *value; /* what was attached, or NULL */
};

static struct flag_word split_flag(const char *typed) {
    struct flag_word word = {.typed = typed};
    const char *name = typed + (typed[1] == '-' ? 2 : 1);
    const char *end = strchrnul(name, '=');

    snprintf(word.name, sizeof(word.name), "%.*s", (int)(end - name), name);
    if (typed[1] == '-') {
        word.value = *end ? end + 1 : NULL;
    } else {
        word.letter = *name;
        word.value = name[1] ? name + 1 : NULL;
    }
    return word;
}

static bool names_flag(const struct flag_word *word, const struct flag *flag) {
    if (word->letter)
        return word->letter == flag->letter && (!word->value || flag->value_name);
    return words_equal(word->name, flag->name) ||
           (flag->alias && words_equal(word->name, flag->alias));
}

static const struct flag *find_flag(const struct flag *const *flags, const struct flag_word *word) {
    for (; flags && *flags; flags++)
        if (names_flag(word, *flags))
            return *flags;
    return NULL;
}

static void offer_flags(struct suggestion *suggestion, const struct flag *const *flags) {
    for (; flags && *flags; flags++)
        suggestion_offer(suggestion, (*flags)->name);
}

static int refuse_flag(const struct verb *verb, const struct verb *const *verbs,
                       const struct flag_word *word, struct error *error) {
    /* "-cgroup" is a slip for "--cgroup", not another verb's -c. */
    for (; *verbs && !(word->letter && word->value); verbs++) {
        if (!find_flag((*verbs)->flags, word))
            continue;
        if (verb)
            return error_set(error, -EINVAL,
                             "'%.64s' is a flag of %s, not of %s; see perfwatchctl %s --help",
                             word->typed, (*verbs)->name, verb->name, verb->name);
        return error_set(error, -EINVAL, "'%.64s' belongs after its verb: perfwatchctl %s %.64s",
                         word->typed, (*verbs)->name, word->typed);
    }

    struct suggestion suggestion = {.typed = word->name};
    offer_flags(&suggestion, verb ? verb->flags : NULL);
    offer_flags(&suggestion, global_flags);
    if (suggestion.best)
        return error_set(error, -EINVAL, "unknown flag '%.64s'; did you mean --%s?", word->typed,
                         suggestion.best);
    return error_set(error, -EINVAL, "unknown flag '%.64s'; see perfwatchctl %s%s--help",
                     word->typed, verb ? verb->name : "", verb ? " " : "");
}

static struct option_value *find_value(const struct options *options, const struct flag *flag) {
    for (size_t i = 0; i < options->count; i++)
        if (options->values[i].flag == flag)
            return &options->values[i];
    return NULL;
}

static int set_value(struct options *options, const struct flag *flag, const char *typed,
                     struct error *error) {
    CLEANUP(freep) char *text = NULL;

    const int r = flag->prepare ? flag->prepare(typed, &text, error) : 0;
    if (r < 0)
        return error_prefix(error, r, "--%s", flag->name);
    if (!text)
        text = strdup(typed);
    if (!text || ARRAY_RESERVE(options->values, options->capacity, options->count + 1) < 0)
        return error_set_oom(error);

    struct option_value *value = find_value(options, flag);
    if (value && flag->is_list) {
        CLEANUP(freep) char *item = MOVE(text);
        char *list;
        if (asprintf(&list, "%s,%s", value->text, item) < 0)
            return error_set_oom(error);
        text = list;
    }
    if (value)
        free(value->text);
    else
        value = &options->values[options->count++];
    *value = (struct option_value){.flag = flag, .text = MOVE(text)};
    return 0;
}

/* Returns how many arguments it took. */
static int take_flag(struct options *options, const struct verb *const *verbs,
                     char *const *arguments, struct error *error) {
    const struct flag_word word = split_flag(arguments[0]);
    const struct flag *flag = find_flag(global_flags, &word);

    if (!flag && options->verb)
        flag = find_flag(options->verb->flags, &word);
    if (!flag)
        return refuse_flag(options->verb, verbs, &word, error);
    if (!flag->value_name && word.value)
        return error_set(error, -EINVAL, "--%s takes no value; leave out '=%.64s'", flag->name,
                         word.value);

    const char *value = word.value;
    const bool detached = flag->value_name && !value;
    if (detached && arguments[1] && !text_after_prefix(arguments[1], "--"))
        value = arguments[1];
    if (flag->value_name && (!value || !*value))
        return error_set(error, -EINVAL, "--%s needs a value; write --%s %s", flag->name,
                         flag->name, flag->value_name);

    const int r = set_value(options, flag, value ? value : "", error);
    return r < 0 ? r : 1 + detached;
}

/* Takes an argument that is no flag. Returns how many arguments it took. */
static int take_word(struct options *options, const struct verb *const *verbs, const char *word,
                     struct error *error) {
    const struct verb *verb = options->verb;

    if (verb && verb->operand && !options->operand) {
        options->operand = word;
        return 1;
    }
    if (verb && verb->takes_command)
        return error_set(error, -EINVAL,
                         "unexpected argument '%.64s'; put -- before a command, and quote a value "
                         "that has spaces or braces",
                         word);
    if (verb && find_flag(verb->flags, &(struct flag_word){.name = "cgroup"}))
        return error_set(error, -EINVAL,
                         "unexpected argument '%.64s'; name a cgroup with --cgroup, and quote a "
                         "value that has spaces",
                         word);
    if (verb)
        return error_set(error, -EINVAL, "unexpected argument '%.64s'; see perfwatchctl %s --help",
                         word, verb->name);
    if (words_equal(word, "help")) {
        const int r = set_value(options, &flag_help, "", error);
        return r < 0 ? r : 1;
    }

    struct suggestion suggestion = {.typed = word};
    for (; *verbs; verbs++) {
        if (words_equal(word, (*verbs)->name)) {
            options->verb = *verbs;
            return 1;
        }
        suggestion_offer(&suggestion, (*verbs)->name);
    }
    if (suggestion.best)
        return error_set(error, -EINVAL, "unknown verb '%.64s'; did you mean %s?", word,
                         suggestion.best);
    return error_set(error, -EINVAL, "unknown verb '%.64s'; see perfwatchctl --help", word);
}

static int take_command(struct options *options, char *const *command, struct error *error) {
    if (!options->verb || !options->verb->takes_command)
        return error_set(error, -EINVAL, "only stat and record take a command after '--'");
    if (!*command)
        return error_set(error, -EINVAL, "no command follows '--'; write -- COMMAND [ARGUMENT]...");
    options->command = command;
    return 0;
}

int options_parse(struct options *options, const struct verb *const *verbs, char *const *arguments,
                  struct error *error) {
    while (*arguments && strcmp(*arguments, "--") != 0) {
        const char *word = *arguments;
        const int taken = word[0] == '-' && word[1] ? take_flag(options, verbs, arguments, error)
                                                    : take_word(options, verbs, word, error);
        if (taken < 0)
            return taken;
        arguments += taken;
    }

    const int r = *arguments ? take_command(options, arguments + 1, error) : 0;
    if (r < 0)
        return r;
    if (!options->verb && !options_get(options, &flag_help) && !options_get(options, &flag_version))
        return error_set(error, -EINVAL,
                         "no verb given; try perfwatchctl top, or see perfwatchctl --help");
    if (options_get(options, &flag_cgroup) && options_get(options, &flag_cgroup_of))
        return error_set(error, -EINVAL, "--cgroup and --cgroup-of both name a cgroup; give one");
    return 0;
}

void options_deinit(struct options *options) {
    for (size_t i = 0; i < options->count; i++)
        free(options->values[i].text);
    free(options->values);
}

const char *options_get(const struct options *options, const struct flag *flag) {
    const struct option_value *value = find_value(options, flag);
    return value ? value->text : NULL;
}

const char *options_socket_path(const struct options *options) {
    const char *path = options_get(options, &flag_socket);

    if (!path)
        path = getenv("PERFWATCH_SOCKET");
    return path && *path ? path : DEFAULT_SOCKET_PATH;
}
