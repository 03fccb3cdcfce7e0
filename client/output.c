#include "client/output.h"

#include <errno.h>
#include <langinfo.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct output_size output_size(void) {
    return output_size_of(STDOUT_FILENO);
}

struct output_size output_size_of(int fd) {
    struct winsize window;

    if (ioctl(fd, TIOCGWINSZ, &window) < 0)
        return (struct output_size){0};
    /* A serial console does not know its size. */
    return (struct output_size){
        .columns = window.ws_col > 0 ? window.ws_col : 80,
        .lines = window.ws_row > 0 ? window.ws_row : 24,
    };
}

bool output_is_utf8(void) {
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

int output_write(const void *bytes, size_t size, struct error *error) {
    return output_write_to(STDOUT_FILENO, "the output", bytes, size, error);
}

int output_write_to(int fd, const char *name, const void *bytes, size_t size, struct error *error) {
    for (size_t done = 0; done < size;) {
        const ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return error_set(error, errno == EPIPE ? -EPIPE : -EIO, "cannot write %s: %s", name,
                             strerror(errno));
    }
    return 0;
}

int page_init(struct page *page, struct error *error) {
    *page = (struct page){0};
    page->stream = open_memstream(&page->text, &page->size);
    return page->stream ? 0 : error_set_oom(error);
}

void page_deinit(struct page *page) {
    if (page->stream)
        fclose(page->stream);
    free(page->text);
}

int page_flush(struct page *page, struct error *error) {
    return fflush(page->stream) != 0 || ferror(page->stream) ? error_set_oom(error) : 0;
}

int page_print(struct page *page, struct error *error) {
    const int r = page_flush(page, error);
    return r < 0 ? r : output_write(page->text, page->size, error);
}
