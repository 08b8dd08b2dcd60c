// A rule for an index that was read off several rows, such as the last key that each query used.
#pragma once

#include "conformance/explain/inference/inference.h"

// What one row says about the index. Terms of little weight, or equal values, leave it several to choose from.
typedef struct {
    cf_position at;
    size_t due, best;
    bool *fits; // For each value that the index can have. If the due one fits, the row is right.
} cf_readout;

enum { CF_MAX_READOUTS = 128 };

typedef struct {
    size_t range;     // The index lies below this.
    bool is_boundary; // It is an end of a row's terms. Otherwise it picks an element.
    cf_readout items[CF_MAX_READOUTS];
    size_t count;
} cf_readouts;

typedef enum { CF_NO_PART, CF_TIMES, CF_OVER, CF_MODULO, CF_DOWN_TO, CF_UP_TO, CF_XOR, CF_PART_SHAPES } cf_part_shape;

// A function of one of the position's indices, or of the due value if the index is CF_DUE.
typedef struct {
    cf_part_shape shape;
    size_t index;
    int64_t number;
} cf_rule_part;

enum { CF_DUE = CF_MAX_INDICES };

// What becomes of a value that is out of range. The first two are for elements, and the rest for boundaries.
typedef enum { CF_WRAPS, CF_STRAYS, CF_STOPS_AT_LENGTH, CF_STOPS_AT_RANGE, CF_STOPS_AT_DUE } cf_overrun;

// The sum of its parts and its offset.
typedef struct {
    cf_rule_part parts[2];
    int64_t offset;
    cf_overrun overrun;
    size_t range;
    bool has_wrapped; // For one of the rows that it was read off.
    double profit;    // In bits. Of two rules, the one with more says more.
} cf_index_rule;

// Adds a readout for which nothing fits yet. NULL if there is no room.
cf_readout *cf_add_readout(cf_inference *inference, cf_readouts *all, cf_position at, size_t due, size_t best);
// The rule that says most in the fewest words. It fits every wrong row. False if there is none.
bool cf_find_rule(const cf_readouts *all, cf_index_rule *out);
// SIZE_MAX if the rule strays out of range, where a kernel may read anything.
size_t cf_follow_rule(const cf_index_rule *rule, const cf_position *at, size_t due);
// Whether it only adds its offset to what is due.
bool cf_is_shift(const cf_index_rule *rule);
// "query / 4 + 1". The position gives the names.
cf_text cf_formula_of(const cf_index_rule *rule, const cf_position *at, const char *due_name);
