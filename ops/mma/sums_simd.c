#include "interp/simd.h"
#include "ops/mma/sums.h"

#include <math.h>

enum { VECTORS = VECTOR_REGISTERS / 8 };

#define LANES_AT(array) ((vf64 *)((array) + lane))

// Each vector has a chain of its own: further lanes of one sum, or with `across` the same lanes of further sums.
CF_INLINE void add_terms(const cf_lane_factors *own, const cf_shared_factors *shared, size_t first_sum,
                         size_t first_lane, bool across, bool squares, cf_sums *all) {
    const size_t sum_step = across ? 1 : 0, lane_step = across ? 0 : WIDE_LANES;
    vf64 total[VECTORS], magnitude[VECTORS], highest[VECTORS], lowest[VECTORS], square_sum[VECTORS];
    UNROLLED for (size_t v = 0; v < VECTORS; v++) {
        const cf_sums *sums = all + first_sum + v * sum_step;
        const size_t lane = first_lane + v * lane_step;
        total[v] = *LANES_AT(sums->total);
        magnitude[v] = *LANES_AT(sums->magnitude);
        highest[v] = *LANES_AT(sums->highest);
        lowest[v] = *LANES_AT(sums->lowest);
        square_sum[v] = *LANES_AT(sums->squares);
    }
    for (size_t k = 0; k < shared->depth; k++) {
        UNROLLED for (size_t v = 0; v < VECTORS; v++) {
            const size_t at = (first_sum + v * sum_step) * shared->sum_stride + k * shared->k_stride;
            const size_t lane = first_lane + v * lane_step;
            const vf64 y = v_f64(shared->value[at]), size = v_f64(shared->magnitude[at]);
            total[v] = v_fma_f64(*LANES_AT(own[k].value), y, total[v]);
            magnitude[v] = v_fma_f64(*LANES_AT(own[k].magnitude), size, magnitude[v]);
            highest[v] = v_max_f64(total[v], highest[v]);
            lowest[v] = v_min_f64(total[v], lowest[v]);
            if (squares) square_sum[v] = v_fma_f64(*LANES_AT(own[k].weight), y * y, square_sum[v]);
        }
    }
    UNROLLED for (size_t v = 0; v < VECTORS; v++) {
        cf_sums *sums = all + first_sum + v * sum_step;
        const size_t lane = first_lane + v * lane_step;
        *LANES_AT(sums->total) = total[v];
        *LANES_AT(sums->magnitude) = magnitude[v];
        *LANES_AT(sums->highest) = highest[v];
        *LANES_AT(sums->lowest) = lowest[v];
        *LANES_AT(sums->squares) = square_sum[v];
    }
}

CF_INLINE void add_to_all(const cf_lane_factors *own, size_t lanes, const cf_shared_factors *shared, bool squares,
                          cf_sums *sums) {
    const size_t width = VECTORS * WIDE_LANES;
    const size_t grouped = lanes % width ? shared->count / VECTORS * VECTORS : 0;
    for (size_t lane = 0; lane < lanes; lane += WIDE_LANES)
        for (size_t i = 0; i < grouped; i += VECTORS) add_terms(own, shared, i, lane, true, squares, sums);
    for (size_t lane = 0; lane < lanes; lane += width)
        for (size_t i = grouped; i < shared->count; i++) add_terms(own, shared, i, lane, false, squares, sums);
}

void CF_OF_THIS_ISA(cf_add_terms)(const cf_lane_factors *own, size_t lanes, const cf_shared_factors *shared,
                                  bool squares, cf_sums *sums) {
    if (squares)
        add_to_all(own, lanes, shared, true, sums);
    else
        add_to_all(own, lanes, shared, false, sums);
}

// Four vectors of lanes and up to three sums fill twelve registers, so that few FMAs wait for a load.
CF_INLINE void add_to_sums(const double *own, const double *shared, const cf_shared_factors *layout, size_t count,
                           double *sums) {
    enum { WIDTH = 4 };
    const size_t sum_stride = layout->sum_stride, k_stride = layout->k_stride;
    for (size_t lane = 0; lane < CF_SUM_LANES; lane += WIDTH * WIDE_LANES) {
        vf64 totals[3][WIDTH];
        UNROLLED for (size_t i = 0; i < count; i++) {
            UNROLLED for (size_t v = 0; v < WIDTH; v++) totals[i][v] = LANES_AT(sums + i * CF_SUMS_STRIDE)[v];
        }
        for (size_t k = 0; k < layout->depth; k++) {
            UNROLLED for (size_t v = 0; v < WIDTH; v++) {
                const vf64 x = LANES_AT(own + k * CF_FACTORS_STRIDE)[v];
                UNROLLED for (size_t i = 0; i < count; i++) totals[i][v] =
                    v_fma_f64(x, v_f64(shared[i * sum_stride + k * k_stride]), totals[i][v]);
            }
        }
        UNROLLED for (size_t i = 0; i < count; i++) {
            UNROLLED for (size_t v = 0; v < WIDTH; v++) LANES_AT(sums + i * CF_SUMS_STRIDE)[v] = totals[i][v];
        }
    }
}

void CF_OF_THIS_ISA(cf_add_one_sum)(const double *own, const double *shared, const cf_shared_factors *layout,
                                    double *sums) {
    size_t i = 0;
    for (; i + 3 <= layout->count; i += 3)
        add_to_sums(own, shared + i * layout->sum_stride, layout, 3, sums + i * CF_SUMS_STRIDE);
    for (; i < layout->count; i++)
        add_to_sums(own, shared + i * layout->sum_stride, layout, 1, sums + i * CF_SUMS_STRIDE);
}

CF_INLINE void load_lines(cf_dtype dtype, cf_matrix lines, size_t count, size_t length, double smallest,
                          cf_shared_factors *out) {
    const size_t size = cf_size(dtype);
    vi32 largest = {0};
    for (size_t i = 0, at = 0; i < count; i++) {
        const char *line = (const char *)lines.data + i * lines.row_stride * size;
        for (size_t j = 0; j < length; j += LANES) {
            const vf32 floats = v_load_float(dtype, line + j * size);
            largest = v_max_i32(largest, (vi32)v_abs_f32(floats));
            UNROLLED for (size_t half = 0; half < 2; half++, at += WIDE_LANES) {
                const vf64 x = v_load_f32_as_f64((const float *)&floats + half * WIDE_LANES);
                *(vf64 *)(out->value + at) = x;
                *(vf64 *)(out->magnitude + at) = v_max_f64((vf64)((vi64)v_f64(smallest) & (x != 0)), v_abs_f64(x));
            }
        }
    }
    out->is_surely_finite = !v_any(largest >= (vi32)v_f32(INFINITY));
}

bool CF_OF_THIS_ISA(cf_load_lines)(cf_matrix lines, size_t count, size_t length, double smallest,
                                   cf_shared_factors *out) {
    if (lines.column_stride != 1 || length % LANES) return false;
    switch (lines.dtype) {
    case CF_F16: load_lines(CF_F16, lines, count, length, smallest, out); return true;
    case CF_BF16: load_lines(CF_BF16, lines, count, length, smallest, out); return true;
    case CF_F32: load_lines(CF_F32, lines, count, length, smallest, out); return true;
    default: return false;
    }
}
