// Attention in f64 for a block of rows, with what a correct kernel's rounding can do to each element.
#pragma once

#include "ops/attention/attention.h"
#include "ops/judging/tally.h"
#include "ops/mma/sums.h"

// One way to read the problem. Many kernels scale the query first, and round it to its dtype. That moves the answer
// more than noise does.
typedef struct {
    const char *text;
    double factor;     // What the query is multiplied by; 0 to leave it alone.
    double nominal;    // What that factor stands for.
    bool lifts_mask;   // A row's float mask counts from its largest entry, so that no score is lost beside a huge one.
    bool rounds_cache; // The keys and values are multiplied by their scales and rounded to the query's dtype.
    bool keeps_subnormals; // Of the inputs, although the matrix unit would flush them.
    bool must_be_nearer;   // It is no excuse for an output that is nearer to exact attention than to it.
} cf_query_scaling;

enum { CF_MAX_READINGS = 16 };
// Those that make sense for this call, the exact one first. Returns how many.
size_t cf_list_readings(const cf_call *call, cf_query_scaling out[CF_MAX_READINGS]);

typedef struct {
    size_t keys;                          // Visible ones.
    double max, sum;                      // The largest score, in base 2, and the sum of the weights below it.
    double initial_distance;              // Of online attention's initial maximum from that score.
    double score_magnitude, score_height; // The largest A and H of a raw score.
    double usual_error;                   // Of a weight, relative.
    double typical_error;                 // The part of that which rounding usually leaves,
    double typical_score_error;           // and the part of this which comes from the score.
    double score_error;                   // At worst, in natural units.
    double worst_output_error;            // What the weights can cost, per unit of A + |o|.
    double underflow, noise;              // Per unit of |v|, and the variance per unit of o^2.
    double typical_share;                 // Of that deviation, what is usually left: few keys round alike.
    double concentration;                 // The root sum of the normalised weights' squares.
    cf_sum_rates sums;                    // Of its weighted values.
    cf_tolerance of_weights;              // Of their sum, relative.
} cf_judged_row;

typedef struct {
    const cf_call *call;
    cf_sum_model model;
    cf_dtype score_dtype;
    cf_query_scaling scaling;
    // Each running sum's range, and each score's magnitude, counts as no more than the sum itself. That is much faster,
    // and can only narrow the allowance.
    bool is_brief;
    bool is_quick; // A brief block that takes its sums from quick_sums.h.

    cf_batch batch;
    size_t first_row, row_count;
    cf_range keys; // Those that any of the rows may see.
    cf_judged_row rows[CF_SUM_LANES];

    size_t stride;          // Of the next two, which have a line for each row.
    float *weights, *noise; // At first, the scores and the mask.
    double *bins, *lowest_values, *highest_values;
    float *quick_room;
    void *staging;
    cf_lane_factors *queries, lanes[CF_SUM_DEPTH];
    cf_shared_factors shared;
    cf_sums scores[CF_SUM_COUNT], *outputs;
} cf_reference;

size_t cf_reference_bytes(const cf_call *call);
// In zeroed memory of that size.
cf_reference *cf_reference_place(const cf_call *call, void *memory);

size_t cf_reference_blocks(const cf_call *call);
// For a parallel loop over so many blocks. Few, large pieces leave the other threads' scratch memory untouched.
size_t cf_reference_grain(const cf_call *call, size_t blocks);
// Turns to the block of that number. False if there is none, or the call's sample leaves it out.
bool cf_reference_select(cf_reference *block, size_t number);

// For a selected block with its model and scaling. This leaves in `weights` how far each score lies below its row's
// largest.
void cf_reference_score(cf_reference *block);
// Turns those distances into weights.
void cf_reference_weigh(cf_reference *block);
// The same, and it sums the values.
void cf_reference_sum(cf_reference *block);

typedef struct {
    cf_tolerance tolerance;
    double sigma, drift; // The noise is drift + 6 sigma.
} cf_reference_element;

// `y` is the kernel's value: the range of the values can bound one side more tightly than the other.
cf_reference_element cf_reference_at(const cf_reference *block, size_t lane, size_t column, double y);

// A row's largest score and the logarithm of its sum of weights, in natural units, and how far their total may be off.
typedef struct cf_row_statistics {
    double max, log_sum;
    float noise, typical; // Zeroed, the row has not been judged.
    float typical_of_max;
} cf_row_statistics;
// For a block that has been weighed.
cf_row_statistics cf_reference_statistics(const cf_reference *block, size_t lane);

// Of online attention's initial state, or of the state that a sink amounts to. The column counts only for the output.
double cf_reference_initial(const cf_reference *block, cf_attention_tensor tensor, size_t lane, size_t column);
