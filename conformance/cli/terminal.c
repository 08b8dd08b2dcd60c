#include "conformance/cli/terminal.h"

#include "conformance/case/sweep.h"

#include <omp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool is_terminal(int descriptor) {
    const char *type = getenv("TERM");
    return !(type && strcmp(type, "dumb") == 0) && isatty(descriptor);
}

bool cf_prints_to_terminal(void) { return is_terminal(STDOUT_FILENO); }

static size_t width_of(int descriptor) {
    enum { USUAL_WIDTH = 80 };
    struct winsize size;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WIDTH;
}

size_t cf_terminal_width(void) { return width_of(STDOUT_FILENO); }

cf_text cf_coloured(cf_colour colour, const char *text) {
    const char *no_colour = getenv("NO_COLOR");
    if ((no_colour && *no_colour) || !cf_prints_to_terminal()) return cf_format("%s", text);
    return cf_format("\033[%dm%s\033[0m", (int)colour, text);
}

void cf_print_shell_word(const char *word, FILE *out) {
    if (*word && !word[strspn(word, CF_NAME_CHARACTERS "/+,:@")]) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (; *word; word++) cf_print_text(*word == '\'' ? "'\\''" : (const char[]){*word, '\0'}, out);
    fputc('\'', out);
}

cf_progress_line cf_progress_line_start(size_t total) {
    return (cf_progress_line){
        .enabled = is_terminal(STDERR_FILENO), .next_update = omp_get_wtime() + 0.5, .total = total};
}

// A line that reached the last column would wrap.
static int line_width(void) { return (int)width_of(STDERR_FILENO) - 1; }

void cf_progress_line_update(void *line, double fraction) {
    cf_progress_line *progress = line;
    if (!progress->enabled || omp_get_wtime() < progress->next_update) return;
    progress->next_update = omp_get_wtime() + 0.1;
    progress->shown = true;
    cf_text text = cf_format("%zu of %zu cases done", progress->done, progress->total);
    if (progress->name) cf_append(&text, "; %.0f%% of %s", 100 * fraction, progress->name);
    fprintf(stderr, "\r%-*.*s", line_width(), line_width(), text.text);
}

void cf_progress_line_clear(cf_progress_line *line) {
    if (line->shown) fprintf(stderr, "\r%*s\r", line_width(), "");
    line->shown = false;
}
