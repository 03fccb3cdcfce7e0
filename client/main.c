/* perfwatchctl: reads the command line, runs one verb, and reports its failure once. */
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/help.h"
#include "client/options.h"
#include "client/output.h"
#include "client/verbs.h"
#include "common/cleanup.h"
#include "common/interface.h"

static int run(char **arguments, struct error *error) {
    static const char version[] = "perfwatchctl " PERFWATCH_VERSION "\n";
    CLEANUP(options_deinit) struct options options = {0};

    const int r = options_parse(&options, verbs, arguments, error);
    if (r < 0)
        return r;
    if (options_get(&options, &flag_help))
        return help_print(verbs, options.verb, error);
    if (options_get(&options, &flag_version))
        return output_write(version, sizeof(version) - 1, error);
    return options.verb->run(&options, error);
}

int main(int argc, char **argv) {
    struct error error = {""};

    setlocale(LC_CTYPE, "");
    signal(SIGPIPE, SIG_IGN);

    const int r = run(argv + (argc > 0), &error);
    if (r >= 0)
        return r;
    if (r == -EPIPE) /* the reader, head(1) say, has all that it wants */
        return EXIT_SUCCESS;
    fprintf(stderr, "perfwatchctl: %s\n", error.message);
    if (r == -EINVAL)
        return EXIT_USAGE;
    return r == -ENOTCONN ? EXIT_NO_DAEMON : EXIT_FAILURE;
}
