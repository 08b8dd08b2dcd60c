// Colour and a progress line, both only on a terminal, and its width.
#pragma once

#include "interp/base/text.h"

typedef enum { CF_RED = 31, CF_GREEN = 32, CF_YELLOW = 33 } cf_colour;

// These three are for the standard output.
bool cf_prints_to_terminal(void);
// In columns; 80 for anything but a terminal.
size_t cf_terminal_width(void);
cf_text cf_coloured(cf_colour colour, const char *text);

// Quoted for `sh` where it has to be.
void cf_print_shell_word(const char *word, FILE *out);

typedef struct {
    bool enabled, shown;
    double next_update;
    size_t done, total;
    const char *name; // Of the case that has all the threads, else NULL.
} cf_progress_line;

// It appears on the standard error, and only once the work has taken a while.
cf_progress_line cf_progress_line_start(size_t total);
// A cf_progress callback; `fraction` is of the named case's current loop.
void cf_progress_line_update(void *line, double fraction);
void cf_progress_line_clear(cf_progress_line *line);
