// What the terms of attention share with its knobs.
#pragma once

#include "conformance/explain/terms.h"
#include "ops/attention/attention.h"

typedef struct {
    size_t query, flavour, key_batch, first_page, first_key, count, depth;
} cf_products_label;

typedef struct {
    size_t row; // From 1.
    size_t flavour;
    const cf_knob *knob;
    double setting;
} cf_weights_label;

typedef struct {
    // The products of the latest rows with their keys. No depth is 0, so a zeroed label matches no row.
    cf_products_label *labels;
    double *products;
    size_t room, next;

    // The row in hand. Shares are relative to its largest.
    cf_weights_label weighed;

    size_t count, length; // The keys in memory, and those of the sequence.
    double *scores, *shares;
    double *value_shares; // What the values are weighed by, which is the same unless a knob is turned.
    bool *hidden;
    double max, zero_share, sink_share;

    // Groups of columns of the values, each as [columns, keys], since a column alone is slow to fetch.
    cf_products_label *group_labels;
    float *groups;
    size_t group_room;

    size_t hidden_series; // 0 if no key can be hidden.
    float *biases, *query, *key;
} cf_attention_terms;

typedef struct {
    cf_batch batch;
    size_t row;
} cf_query_row;

// What a row reads. A faulty kernel may read any of these as another row would.
enum {
    CF_OF_QUERY,
    CF_OF_KEYS,
    CF_OF_VALUES,
    CF_OF_MASKS,
    CF_OF_SINK,
    CF_OF_SCORE_SCALES,
    CF_OF_VALUE_SCALE,
    CF_OF_FORWARD,
    CF_READ_PARTS
};

// How a kernel reads the problem, with the model's knob turned.
typedef struct cf_reading {
    double scale, softcap, bias_factor;
    size_t depth;  // How much of the head counts toward a score.
    size_t length; // Of the sequence.
    cf_query_row from[CF_READ_PARTS];
    bool strays;                  // That other row lies outside the operands.
    bool lacks_derivative;        // Of the softcap, in the backward pass.
    cf_slip key_slip, value_slip; // Where key j is read, and its value.
                                  // Optional. Changes the shares of the row in hand.
    void (*distort)(cf_attention_terms *row, const struct cf_reading *how);
    size_t way; // For that function.
} cf_reading;

extern const cf_knob cf_attention_knobs[];
cf_reading cf_reading_of(const cf_model *model, const cf_query_row *own);

// The batch of an element of the model's result, and its row there; for dK and dV, its key.
size_t cf_find_line(const cf_model *model, size_t element, cf_batch *batch);
cf_position cf_locate_query(const cf_model *model, size_t element);
// Whether a key can be hidden from a query at all.
bool cf_may_hide_keys(const cf_call *call);
// Kernels hide a key with -1e4, -1e9 or the lowest number as often as with -Inf.
#define CF_HIDING_BIAS (-1e4f)
// Whether the model's row, its flavour or its knob is another than the label's. It then updates the label.
bool cf_is_new_row(const cf_model *model, size_t row, cf_weights_label *label);

bool cf_open_gradients(cf_model *model);
void cf_list_gradients(const cf_model *model, size_t element, cf_term_list terms);

bool cf_open_keys(cf_model *model);
void cf_list_keys(const cf_model *model, size_t element, cf_term_list terms);

static inline double cf_dot_in_f64(const float *a, const float *b, size_t count) {
    double sums[4] = {0};
    size_t i = 0;
    for (; i + CF_COUNT(sums) <= count; i += CF_COUNT(sums))
        for (size_t lane = 0; lane < CF_COUNT(sums); lane++) sums[lane] += (double)a[i + lane] * b[i + lane];
    for (; i < count; i++) sums[0] += (double)a[i] * b[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}
