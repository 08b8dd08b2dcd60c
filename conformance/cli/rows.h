// Printing a list of JSON objects that have the same keys, the first of which is `name`.
#pragma once

#include <jansson.h>

// As a table, or as paragraphs on a terminal that is too narrow for it.
void cf_print_rows(const json_t *rows);
void cf_print_paragraphs(const json_t *rows);
