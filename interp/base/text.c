#include "interp/base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <strings.h>

cf_text cf_format(const char *format, ...) {
    cf_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

void cf_append(cf_text *text, const char *format, ...) {
    const size_t used = strlen(text->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text->text + used, sizeof text->text - used, format, arguments);
    va_end(arguments);
}

static char printable(char c) { return (char)((unsigned char)c < ' ' || c == 0x7f ? '?' : c); }

void cf_make_printable(char *text) {
    for (; *text; text++) *text = printable(*text);
}

void cf_print_text(const char *text, FILE *out) {
    for (; *text; text++) fputc(printable(*text), out);
}

bool cf_spelled(const char *spellings, const char *word) {
    const size_t length = strlen(word);
    while (*spellings) {
        const size_t span = strcspn(spellings, " ");
        if (span == length && strncasecmp(spellings, word, length) == 0) return true;
        spellings += span + (spellings[span] == ' ');
    }
    return false;
}

cf_text cf_first_spelling(const char *spellings) { return cf_format("%.*s", (int)strcspn(spellings, " "), spellings); }

// Levenshtein distance between the first characters of two words.
static size_t edit_distance(const char *a, const char *b) {
    enum { LONGEST = 96 };
    const size_t a_length = strnlen(a, LONGEST), b_length = strnlen(b, LONGEST);
    size_t row[LONGEST + 1] = {0};
    for (size_t j = 0; j <= b_length; j++) row[j] = j;
    for (size_t i = 0; i < a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            const size_t replace = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            diagonal = row[j + 1];
            row[j + 1] = CF_MIN(replace, CF_MIN(row[j], row[j + 1]) + 1);
        }
    }
    return row[b_length];
}

void cf_suggestion_offer(cf_suggestion *suggestion, const char *spellings) {
    const cf_text name = cf_first_spelling(spellings);
    const size_t distance = edit_distance(suggestion->typed, name.text);
    if (!suggestion->known_length || distance < suggestion->distance) {
        suggestion->distance = distance;
        suggestion->nearest = name;
    }
    cf_append(&suggestion->known, "%s%s", suggestion->known_length ? ", " : "", name.text);
    suggestion->known_length += strlen(name.text) + 2;
}

void cf_suggestion_hint(const cf_suggestion *suggestion, cf_error *error) {
    const bool close = suggestion->distance <= CF_MAX(2U, strlen(suggestion->typed) / 3);
    if (!suggestion->known_length) return;
    if (close || suggestion->known_length >= sizeof suggestion->known.text)
        cf_error_hint(error, "did you mean '%s'?", suggestion->nearest.text);
    else
        cf_error_hint(error, "the nearest is '%s'; the choices are %s", suggestion->nearest.text,
                      suggestion->known.text);
}
