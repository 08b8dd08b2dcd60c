// Sets of terms that have another weight than is due.
#pragma once

#include "conformance/explain/inference/inference.h"

// The terms of the first series that count for one element lie from `first` up to, but without, `end`.
typedef struct {
    size_t first, end;
    size_t length; // Of its sequence, of which it may see only a part.
} cf_span;

typedef enum {
    CF_RANGE,    // From `low` up to, but without, `high`.
    CF_PERIODIC, // The same in every period.
    // The rest follow each element's span. They lie within it for a series that counts, and beyond it for a hidden one.
    CF_AT_START,      // `low` terms at its start.
    CF_AT_END,        // `low` terms at its end.
    CF_TILE_AT_START, // As far as the next multiple of `low`.
    CF_TILE_AT_END,
    CF_ALL_BUT_LAST, // All but `low` terms at its end.
    // These follow the length of its sequence.
    CF_LAST_TILE,    // The last tile of `low`, whole or not.
    CF_PARTIAL_TILE, // What is left after the whole tiles.
} cf_set_shape;

typedef struct {
    size_t series;
    bool values_only; // In a mean, the divisor stays as it is due.
    cf_set_shape shape;
    size_t low, high, period;
    double change; // What is added to the weight that is due.
} cf_term_set;

enum { CF_MAX_TERM_SETS = 3 };

typedef struct {
    cf_term_set sets[CF_MAX_TERM_SETS];
    size_t count;
} cf_reweighing;

// For the terms that the model has listed last.
cf_span cf_span_of(const cf_model *model);
// The terms of a set that is not periodic.
cf_span cf_set_bounds(const cf_model *model, const cf_term_set *set, cf_span due);

// For one series, the sums of its leading terms for each fitted element.
typedef struct {
    size_t series;
    bool values_only;
    size_t count; // Of terms.
    // [count + 1, elements]. What the terms add to the element's error if their weight grows by 1, relative to its
    // size; and to its divisor, relative to that. Without a divisor to change, `shares` is NULL.
    double *effects, *shares;
} cf_term_table;

typedef struct {
    const cf_model *model;
    size_t elements;
    cf_span *spans;
    bool spans_vary, lengths_vary;
    double *errors; // Relative to each element's size.
    cf_term_table tables[CF_MAX_SERIES + 1];
    size_t table_count;
    double *scratch;
    bool only_periods; // No other sets are sought.
} cf_term_fit;

bool cf_term_fit_open(cf_term_fit *fit, cf_inference *inference);
// Adds the set that accounts best for what the others leave, and fits all their weights anew. Returns the squared error
// that is left, or Inf if there is no such set.
double cf_add_term_set(const cf_term_fit *fit, cf_reweighing *found);
// Fits the weights of the sets. Returns the squared error that is left.
double cf_fit_changes(const cf_term_fit *fit, cf_reweighing *found);
// The same for the weights that they have.
double cf_error_left(const cf_term_fit *fit, const cf_reweighing *found);

// The sentence for one set. It also gives the id of the fault.
cf_text cf_term_set_text(const cf_term_fit *fit, const cf_term_set *set, const char **out_id);
