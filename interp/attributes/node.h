// A tree of text values with their places in a file: what a case says, and what an op's attributes are.
#pragma once

#include "interp/base/text.h"
#include "interp/numbers/dtype.h"

typedef enum { CF_SCALAR, CF_LIST, CF_MAP } cf_node_kind;

typedef struct cf_node {
    cf_location where;
    union {
        const char *text;
        const struct cf_node *items; // A map holds key, value, key, value...
    };
    union {
        uint32_t count;  // Of a list's items or a map's pairs.
        uint32_t quotes; // 1 if a quotation mark stands between `where` and a scalar's text.
    };
    cf_node_kind kind;
} cf_node;

static inline const cf_node *cf_node_key(const cf_node *map, size_t pair) { return &map->items[2 * pair]; }
static inline const cf_node *cf_node_value(const cf_node *map, size_t pair) { return &map->items[2 * pair + 1]; }

// NULL if the map is NULL or lacks the key.
const cf_node *cf_node_get(const cf_node *map, const char *key);

// In YAML's flow style, without quotes.
cf_text cf_node_flow_text(const cf_node *node);

// In all that follow, `what` names the value in messages, and a NULL node succeeds and leaves the output as it is.
bool cf_node_expect(const cf_node *node, cf_node_kind kind, const char *what, cf_error *error);
// A map with no key outside `known`, which ends with NULL.
bool cf_node_check_keys(const cf_node *node, const char *const known[], const char *what, cf_error *error);

bool cf_node_text(const cf_node *node, const char *what, const char **out, cf_error *error);
bool cf_node_number(const cf_node *node, const char *what, cf_dtype dtype, uint64_t *out_bits, cf_error *error);
bool cf_node_double(const cf_node *node, const char *what, double *out, cf_error *error);
bool cf_node_bool(const cf_node *node, const char *what, bool *out, cf_error *error);
bool cf_node_int(const cf_node *node, const char *what, int64_t low, int64_t high, int64_t *out, cf_error *error);
bool cf_node_dtype(const cf_node *node, const char *what, cf_dtype *out, cf_error *error);
// `choices` ends with NULL; each entry is a list of spellings.
bool cf_node_choice(const cf_node *node, const char *what, const char *const choices[], int *out, cf_error *error);
