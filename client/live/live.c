#include "client/live/live.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "client/interrupt.h"
#include "client/live/feed.h"
#include "client/live/frame.h"
#include "client/live/keys.h"
#include "client/live/terminal.h"
#include "common/array.h"

static void on_quit(int signal_number) {
    raise(SIGINT);
}

static bool asked_to_end(void) {
    struct interrupt interrupt;

    while (interrupt_take(&interrupt))
        if (interrupt.signal_number != SIGCHLD)
            return true;
    return false;
}

static int run_loop(struct state *state, int interrupts, struct error *error) {
    CLEANUP(feed_deinit) struct feed feed = {0};

    for (;;) {
        struct key key;
        int r = feed_collect(&feed, state);

        /* Each key acts on the lines that the one before it left. */
        for (bool more = true; r == 0 && more;) {
            state_set_size(state, terminal_size());
            r = state_settle(state);
            more = r == 0 && terminal_read_key(&key);
            if (more)
                r = keys_press(state, key);
            if (state->quit)
                return 0;
        }
        if (r < 0 || frame_draw(state) < 0)
            return error_set_oom(error);
        r = feed_ask(&feed, state, error);
        if (r < 0)
            return r;

        struct pollfd sources[] = {
            {.fd = STDIN_FILENO, .events = POLLIN},
            {.fd = interrupts, .events = POLLIN},
            {.fd = feed_fd(&feed), .events = POLLIN},
        };
        /* A resize interrupts this, and then comes as a key. */
        if (poll(sources, ARRAY_SIZE(sources), feed_timeout_ms(&feed)) < 0 && errno != EINTR)
            return error_set(error, -EIO, "cannot wait for keys: %s", strerror(errno));
        if (asked_to_end() || sources[0].revents & (POLLHUP | POLLERR | POLLNVAL))
            return 0;
    }
}

int live_run(const struct live_settings *settings, struct error *error) {
    CLEANUP(state_deinit) struct state state = {0};

    int r = state_init(&state, settings, error);
    if (r < 0)
        return r;
    /* Before ncurses starts, or it would put in handlers that exit with 1. */
    const int interrupts = interrupt_watch(error);
    if (interrupts < 0)
        return interrupts;
    signal(SIGQUIT, on_quit);

    r = terminal_open(error);
    if (r < 0)
        return r;
    r = run_loop(&state, interrupts, error);
    terminal_close();
    return r;
}
