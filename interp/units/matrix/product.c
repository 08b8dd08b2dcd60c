#include "interp/units/matrix/product.h"

#include "interp/numbers/conversion.h"
#include "interp/units/matrix/sparsity.h"

#include <math.h>

cf_product cf_product_from_row(cf_product product, size_t row) {
    cf_matrix *const by_rows[] = {&product.a, &product.c, &product.d, &product.metadata};
    for (size_t i = 0; i < CF_COUNT(by_rows); i++)
        if (by_rows[i]->data) *by_rows[i] = cf_matrix_at(*by_rows[i], row, 0);
    product.a_scale.first_line += row;
    return product;
}

static size_t k_at(const cf_mma_unit *unit, size_t place) {
    if (!unit->k_order) return place;
    size_t k = 0;
    for (size_t bit = 0; unit->k_order[bit]; bit++) k |= (place >> bit & 1) << (unit->k_order[bit] - '0');
    return k;
}

// The second half of the order starts from zero.
static uint64_t two_sums(const cf_mma_unit *unit, cf_matrix a, cf_matrix b, uint64_t c) {
    const size_t half = unit->k / 2;
    const uint64_t first = cf_dot(unit, a, b, half, c);
    const uint64_t second = cf_dot(unit, cf_matrix_at(a, 0, half), cf_matrix_at(b, half, 0), half, 0);
    if (unit->accumulator == CF_I32) return (first + second) & cf_all_bits(CF_I32);
    const float sum = cf_f32_from_bits((uint32_t)first) + cf_f32_from_bits((uint32_t)second);
    return isnan(sum) ? unit->nan : cf_f32_bits(sum);
}

// Gathers one instruction's factors in its order, and runs the dense rule on them.
static uint64_t one_instruction(const cf_mma_unit *unit, const cf_product *product, size_t row, size_t column,
                                size_t first, size_t count, uint64_t c) {
    uint64_t a_bits[CF_MAX_K], b_bits[CF_MAX_K];
    const cf_matrix a = {product->a.dtype, a_bits, 0, 1}, b = {product->b.dtype, b_bits, 1, 0};
    const size_t places = unit->k_order ? unit->k : count;
    for (size_t place = 0; place < places; place++) {
        const size_t k = first + k_at(unit, place);
        const bool is_padding = k >= first + count;
        const size_t b_row = product->metadata.data ? cf_sparse_k(unit, product->metadata, row, k) : k;
        cf_store(cf_size(a.dtype), a_bits, place, is_padding ? 0 : cf_matrix_get(product->a, row, k));
        cf_store(cf_size(b.dtype), b_bits, place, is_padding ? 0 : cf_matrix_get(product->b, b_row, column));
    }
    if (!unit->scale) return unit->flags & CF_TWO_SUMS ? two_sums(unit, a, b, c) : cf_dot(unit, a, b, places, c);
    double a_scales[CF_MAX_K / CF_SCALE_GROUP], b_scales[CF_MAX_K / CF_SCALE_GROUP];
    for (size_t k = 0; k < count; k += CF_SCALE_GROUP) {
        a_scales[k / CF_SCALE_GROUP] = cf_scale_at(&product->a_scale, row, first + k);
        b_scales[k / CF_SCALE_GROUP] = cf_scale_at(&product->b_scale, column, first + k);
    }
    return cf_scaled_dot(unit, a, b, count, a_scales, b_scales, c);
}

uint64_t cf_chain_element(const cf_mma_unit *unit, const cf_product *product, size_t row, size_t column, size_t first,
                          size_t end, uint64_t c) {
    if (cf_is_plain_unit(unit))
        return cf_dot(unit, cf_matrix_at(product->a, row, first), cf_matrix_at(product->b, first, column), end - first,
                      c);
    for (size_t k = first; k < end; k += unit->k)
        c = one_instruction(unit, product, row, column, k, CF_MIN(unit->k, end - k), c);
    return c;
}

// The last multiplication is fused with the addition.
static float add_scaled(cf_scale_order order, float total, float piece, float a_scale, float b_scale) {
    if (order == CF_SCALES_TOGETHER) return fmaf(piece, a_scale * b_scale, total);
    return order == CF_A_SCALE_FIRST ? fmaf(piece * a_scale, b_scale, total) : fmaf(piece * b_scale, a_scale, total);
}

static float sum_of_run(const cf_mma_unit *unit, const cf_stages *stages, const cf_product *product, size_t row,
                        size_t column, size_t first, size_t run_end) {
    float total = 0;
    for (size_t end; first < run_end; first = end) {
        end = cf_piece_end(stages, first, run_end);
        const float piece =
            (float)cf_to_double(unit->accumulator, cf_chain_element(unit, product, row, column, first, end, 0));
        if (stages->block)
            total = add_scaled(stages->order, total, piece, (float)cf_scale_at(&product->a_scale, row, first),
                               (float)cf_scale_at(&product->b_scale, column, first));
        else
            total += piece;
    }
    return stages->partial ? (float)cf_to_double(stages->partial, cf_from_double(stages->partial, total)) : total;
}

static float staged_element(const cf_mma_unit *unit, const cf_stages *stages, const cf_product *product, size_t row,
                            size_t column, size_t depth) {
    float total = 0;
    for (size_t first = 0; first < depth; first = cf_run_end(stages, first, depth))
        total += sum_of_run(unit, stages, product, row, column, first, cf_run_end(stages, first, depth));
    if (stages->scales_total)
        total = cf_apply_scales(stages->order, total, (float)cf_scale_at(&product->a_scale, row, 0),
                                (float)cf_scale_at(&product->b_scale, column, 0));
    total *= cf_alpha_of(product);
    return product->c.data ? total + (float)cf_to_double(product->c.dtype, cf_matrix_get(product->c, row, column))
                           : total;
}

uint64_t cf_product_element(const cf_mma_unit *unit, const cf_stages *stages, const cf_product *product, size_t row,
                            size_t column, size_t depth, uint64_t nan) {
    const cf_dtype result = product->d.dtype;
    if (stages->any) {
        const float total = staged_element(unit, stages, product, row, column, depth);
        return isnan(total) ? nan : cf_from_double(result, total);
    }
    const uint64_t c = product->c.data ? cf_matrix_get(product->c, row, column) : 0;
    const uint64_t sum =
        cf_chain_element(unit, product, row, column, 0, depth,
                         cf_convert_one(&(cf_conversion){.from = unit->c, .to = unit->accumulator}, c));
    const uint64_t d = cf_convert_one(
        &(cf_conversion){.from = unit->accumulator, .to = unit->d, .nan = result == unit->d ? nan : 0}, sum);
    return cf_convert_one(&(cf_conversion){.from = unit->d, .to = result, .nan = nan}, d);
}
