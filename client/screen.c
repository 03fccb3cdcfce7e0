#include "client/screen.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <termios.h>

#include "client/output.h"
#include "common/cleanup.h"
#include "common/clock.h"

#define CURSOR_HOME "\033[H"
#define ERASE_LINE "\033[2K"
#define ERASE_BELOW "\033[J"

/* Global for the signal handlers. */
static struct termios cooked_modes, key_modes;
static volatile sig_atomic_t reading_keys;

bool screen_is_available(void) {
    const char *type = getenv("TERM");
    return isatty(STDOUT_FILENO) && type && *type && strcmp(type, "dumb") != 0;
}

void screen_close(void) {
    if (reading_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &cooked_modes);
    reading_keys = false;
}

static void on_end(int signal_number) {
    screen_close();
    _exit(EXIT_SUCCESS);
}

/* The shell put its own modes in place while we were stopped. */
static void on_continue(int signal_number) {
    if (reading_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &key_modes);
}

void screen_open(void) {
    signal(SIGINT, on_end);
    signal(SIGQUIT, on_end);
    signal(SIGTERM, on_end);
    signal(SIGCONT, on_continue);

    /* Touching the terminal from the background, under timeout(1) say, would stop us. */
    if (tcgetpgrp(STDIN_FILENO) != getpgrp() || tcgetattr(STDIN_FILENO, &cooked_modes) < 0)
        return;
    key_modes = cooked_modes;
    key_modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    key_modes.c_cc[VMIN] = 1;
    key_modes.c_cc[VTIME] = 0;
    reading_keys = true;
    tcsetattr(STDIN_FILENO, TCSANOW, &key_modes);
}

int screen_draw(const char *text, struct error *error) {
    CLEANUP(page_deinit) struct page frame = {0};

    const int r = page_init(&frame, error);
    if (r < 0)
        return r;
    fputs(CURSOR_HOME, frame.stream);
    for (size_t room = output_size().lines; *text && room > 1; room--) {
        const size_t length = strcspn(text, "\n");
        /* Erasing after a line that fills the width would take its last character. */
        fprintf(frame.stream, ERASE_LINE "%.*s\n", (int)length, text);
        text += length + (text[length] != '\0');
    }
    fputs(ERASE_BELOW, frame.stream);
    return page_print(&frame, error);
}

bool screen_wait(uint64_t deadline_ns) {
    struct pollfd keyboard = {.fd = reading_keys ? STDIN_FILENO : -1, .events = POLLIN};

    for (uint64_t now_ns; (now_ns = clock_now_ns(CLOCK_MONOTONIC)) < deadline_ns;) {
        char key;
        if (poll(&keyboard, 1, (int)((deadline_ns - now_ns) / NS_PER_MS) + 1) > 0 &&
            (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q'))
            return false;
    }
    return true;
}
