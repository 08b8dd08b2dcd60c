// The definition of a product in all its forms: sparse, scaled, promoted and split. docs/scaled-products.md states it.
#pragma once

#include "interp/units/matrix/scales.h"

// An operand that is absent has no data. With metadata, `a` has only the stored values.
typedef struct {
    cf_matrix a, b, c, d;
    cf_scales a_scale, b_scale;
    cf_matrix metadata, alpha;
} cf_product;

// The product of the rows from this one on.
cf_product cf_product_from_row(cf_product product, size_t row);

static inline float cf_alpha_of(const cf_product *product) {
    return product->alpha.data ? (float)cf_to_double(product->alpha.dtype, cf_matrix_get(product->alpha, 0, 0)) : 1;
}

typedef enum { CF_SCALES_TOGETHER, CF_A_SCALE_FIRST, CF_B_SCALE_FIRST } cf_scale_order;

// What a kernel does in f32 around its matrix unit. K is cut into runs and those into pieces, each of which the unit
// sums from zero. Zeroed, there are no such stages: the unit runs once, from c.
typedef struct {
    bool any;
    size_t run;        // The length of a run, or 0 for all of K.
    cf_dtype partial;  // What a run's sum is rounded to, if anything.
    size_t promotion;  // The longest piece, or 0.
    size_t block;      // If not 0, pieces end at its multiples, and are scaled as they are added.
    bool scales_total; // The scales do not vary with k, and come after the last run.
    cf_scale_order order;
} cf_stages;

static inline size_t cf_run_end(const cf_stages *stages, size_t first, size_t depth) {
    return stages->run ? CF_MIN(first + stages->run, depth) : depth;
}
static inline size_t cf_piece_end(const cf_stages *stages, size_t first, size_t run_end) {
    if (stages->block) run_end = CF_MIN(run_end, cf_round_up(first + 1, stages->block));
    return stages->promotion ? CF_MIN(run_end, first + stages->promotion) : run_end;
}

static inline float cf_apply_scales(cf_scale_order order, float sum, float a_scale, float b_scale) {
    if (order == CF_SCALES_TOGETHER) return sum * (a_scale * b_scale);
    return order == CF_A_SCALE_FIRST ? sum * a_scale * b_scale : sum * b_scale * a_scale;
}

// The unit alone, over the stored k from `first` up to `end`. c and the result have the accumulator's dtype.
uint64_t cf_chain_element(const cf_mma_unit *unit, const cf_product *product, size_t row, size_t column, size_t first,
                          size_t end, uint64_t c);
// One element of d, in d's dtype, in which a NaN is `nan`.
uint64_t cf_product_element(const cf_mma_unit *unit, const cf_stages *stages, const cf_product *product, size_t row,
                            size_t column, size_t depth, uint64_t nan);
