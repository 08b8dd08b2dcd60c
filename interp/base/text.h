// Short strings for messages, and names with several spellings.
#pragma once

#include "interp/base/error.h"

// Returned by value, so that `cf_shape_text(shape).text` can stand in an argument list.
typedef struct {
    char text[256];
} cf_text;

// Both cut off what does not fit.
cf_text cf_format(const char *format, ...) CF_PRINTF(1);
void cf_append(cf_text *text, const char *format, ...) CF_PRINTF(2);

// Control characters become '?', so that a user's text cannot drive the terminal.
void cf_make_printable(char *text);
void cf_print_text(const char *text, FILE *out);

// `spellings` is a list of words separated by spaces, the preferred one first. Letter case is ignored.
bool cf_spelled(const char *spellings, const char *word);
cf_text cf_first_spelling(const char *spellings);

// Finds the known name nearest to a misspelt one: set `typed`, offer every known name, then ask for the hint.
typedef struct {
    const char *typed;
    size_t distance, known_length;
    cf_text nearest, known;
} cf_suggestion;

void cf_suggestion_offer(cf_suggestion *suggestion, const char *spellings);
void cf_suggestion_hint(const cf_suggestion *suggestion, cf_error *error);
