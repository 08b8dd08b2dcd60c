// The gradients in f64 for a block of rows or keys, with what a correct kernel's rounding can do to each element.
// docs/attention-backward.md gives the method.
#pragma once

#include "interp/units/matrix/multiplier.h"
#include "ops/attention/backward/backward.h"
#include "ops/mma/sums.h"

enum { CF_GRADIENT_BLOCK = 128 };

// One way to read the problem.
typedef struct {
    const char *text;
    bool recomputes;            // It takes no notice of the given output and lse.
    cf_attention_tensor scaled; // For the scores, the query or the key is multiplied by `factor` and rounded,
    double factor;              // unless that is 0.
    bool rounds_partials;       // The running sums are rounded to the inputs' dtype after each 32 terms or more.
    bool keeps_subnormals;      // Of the inputs, although the matrix unit would flush them.
} cf_gradient_reading;

// P is exp(score - shift) * share, and dS is P * (dP - sum).
typedef struct {
    double shift, share, sum;
    double shift_error, sum_error;
    double rare_error; // The part of sum_error that few kernels have, as from a D in 16 bits.
} cf_gradient_row;

// What all blocks share.
typedef struct {
    const cf_call *call;
    size_t result;
    cf_sum_model model;
    cf_dtype score_dtype;
    cf_gradient_reading reading;
    cf_gradient_row *rows; // Of all batches.
    // How many lines of its batch equal each key, for dQ, or else each query. Their terms may all round alike.
    uint32_t *copies;
} cf_gradient_problem;

// Where a line's entry of `copies` is.
static inline size_t cf_copies_index(const cf_call *call, cf_attention_tensor input, const cf_batch *batch,
                                     size_t line) {
    return cf_line_offset(call, input, batch, line) / cf_line_width(call, input);
}

typedef struct cf_gradient_block cf_gradient_block;
cf_gradient_block *cf_gradient_block_new(const cf_call *call, cf_arena *arena);

// Fills in the problem's entries for these rows.
void cf_gradient_describe_rows(cf_gradient_block *block, const cf_gradient_problem *problem, const cf_batch *batch,
                               cf_range rows);
// Sums the problem's result for these rows or keys.
void cf_gradient_sum(cf_gradient_block *block, const cf_gradient_problem *problem, const cf_batch *batch,
                     cf_range range);
// The line is counted from the first of those.
cf_tolerance cf_gradient_at(const cf_gradient_block *block, size_t line, size_t column);
