// What the terms of attention share with its knobs.
#pragma once

#include "conformance/explain/terms.h"
#include "ops/attention/attention.h"

typedef struct {
    size_t row, flavour, key_batch, depth;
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

    size_t hidden_series; // 0 if no key can be hidden.
    float *biases, *query, *key;
} cf_attention_terms;

// How a kernel reads the problem, with the model's knob turned.
typedef struct cf_reading {
    double scale, softcap, bias_factor;
    size_t depth;                    // How much of the head counts toward a score.
    size_t length;                   // Of the sequence.
    size_t key_batch, value_batch;   // Whose keys and values are read.
    size_t value_shift, value_flips; // Key j gets the value of (j + shift) xor flips.
    // Optional. Changes the shares of the row in hand.
    void (*distort)(cf_attention_terms *row, const struct cf_reading *how);
    size_t way; // For that function.
} cf_reading;

extern const cf_knob cf_attention_knobs[];
cf_reading cf_reading_of(const cf_model *model, const cf_batch *batch);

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
