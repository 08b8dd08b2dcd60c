#include "ops/attention/quick_sums.h"

#include "interp/numbers/conversion.h"

enum { KEYS = CF_SUM_COUNT, LANES = CF_SUM_LANES };

static const size_t *sizes_of(const cf_call *call) { return ((const cf_geometry *)call->plan)->size; }

bool cf_suits_quick_sums(const cf_call *call) {
    const cf_attention_plan *plan = call->plan;
    const double far_from_overflow = 0x1p30; // Squares of such numbers, times any count of keys, still fit f32.
    if (!cf_is_narrow_float(plan->coarsest) || plan->online || cf_input(call, CF_KEY_SCALE) ||
        cf_input(call, CF_VALUE_SCALE) || cf_sum_model_of(call, &plan->unit).flushes)
        return false;
    return cf_largest_magnitude(call->in[CF_QUERY]) < far_from_overflow &&
           cf_largest_cached(call, CF_KEY) < far_from_overflow && cf_largest_cached(call, CF_VALUE) < far_from_overflow;
}

// Both functions take their matrices from this room.
size_t cf_quick_sums_bytes(const cf_call *call) {
    const size_t widest = cf_round_up(CF_MAX(sizes_of(call)[CF_HEAD], sizes_of(call)[CF_VALUE_HEAD]), CF_QUICK_WIDTH);
    return ((KEYS + 3 * LANES + 2) * widest + (size_t)2 * KEYS * LANES) * sizeof(float);
}

void cf_define_quick_product(const float *a, const float *b, size_t rows, size_t depth, size_t width, float *out) {
    for (size_t row = 0; row < rows; row++)
        for (size_t k = 0; k < depth; k++)
            for (size_t n = 0; n < width; n++)
                out[row * width + n] = fmaf(a[row * depth + k], b[k * width + n], out[row * width + n]);
}

static cf_quick_kernel *kernel_for(const cf_reference *block) {
    cf_quick_kernel *const tuned = CF_SIMD_PICK(block->call->isa, cf_quick_product);
    return tuned ? tuned : cf_define_quick_product;
}

// Keys or values, as lines that lie `stride` apart.
static void read_lines(const cf_reference *block, cf_attention_tensor tensor, cf_range keys, size_t stride,
                       float *out) {
    const cf_matrix cached = cf_cached(block->call, &block->batch, tensor, keys, block->staging);
    const size_t width = sizes_of(block->call)[tensor == CF_KEY ? CF_HEAD : CF_VALUE_HEAD],
                 count = keys.end - keys.first;
    if (cached.column_stride == 1 && cached.row_stride == width && stride == width) {
        cf_cast_run(block->call->isa, cached.dtype, cached.data, CF_F32, out, count * width);
        return;
    }
    for (size_t i = 0; i < count; i++, out += stride) {
        if (cached.column_stride == 1)
            cf_cast_run(block->call->isa, cached.dtype, cf_matrix_at(cached, i, 0).data, CF_F32, out, width);
        for (size_t n = 0; cached.column_stride != 1 && n < width; n++)
            out[n] = (float)cf_to_double(cached.dtype, cf_matrix_get(cached, i, n));
    }
}

void cf_quick_products(cf_reference *block, double unit) {
    const size_t head = sizes_of(block->call)[CF_HEAD];
    float *queries = block->quick_room, *keys = queries + head * LANES, *products = keys + KEYS * head;
    for (size_t i = 0; i < head * LANES; i++) queries[i] = (float)block->queries[i / LANES].value[i % LANES];
    for (size_t first = block->keys.first; first < block->keys.end; first += KEYS) {
        const size_t count = CF_MIN(block->keys.end - first, (size_t)KEYS);
        read_lines(block, CF_KEY, (cf_range){first, first + count}, head, keys);
        memset(products, 0, sizeof(float) * KEYS * LANES);
        kernel_for(block)(keys, queries, cf_round_up(count, CF_QUICK_ROWS), head, LANES, products);
        for (size_t lane = 0; lane < block->row_count; lane++)
            for (size_t j = 0; j < count; j++)
                block->weights[lane * block->stride + first + j] = products[j * LANES + lane];
    }
    for (size_t lane = 0; lane < block->row_count; lane++) {
        float *scores = block->weights + lane * block->stride, largest = 0;
        const float *added = block->noise + lane * block->stride;
#pragma omp simd reduction(max : largest)
        for (size_t key = block->keys.first; key < block->keys.end; key++) {
            const float size = added[key] == -INFINITY ? 0 : fabsf(scores[key]);
            largest = CF_MAX(size, largest);
            scores[key] = (float)(scores[key] * unit);
        }
        block->rows[lane].score_magnitude = block->rows[lane].score_height = largest;
    }
}

// A lane without a row has zeros.
static void gather_weights(const cf_reference *block, size_t first, size_t count, float *weights, float *noise) {
    for (size_t lane = 0; lane < cf_round_up(block->row_count, CF_QUICK_ROWS); lane++) {
        const size_t start = lane * block->stride + first;
        const bool has_row = lane < block->row_count;
        for (size_t j = 0; j < count; j++)
            weights[lane * count + j] = has_row ? CF_MAX(block->weights[start + j], 0) : 0;
        for (size_t j = 0; j < count; j++) noise[lane * count + j] = has_row ? block->noise[start + j] : 0;
    }
}

void cf_quick_outputs(cf_reference *block) {
    const size_t columns = sizes_of(block->call)[CF_VALUE_HEAD], width = cf_round_up(columns, CF_QUICK_WIDTH);
    const size_t rows = cf_round_up(block->row_count, CF_QUICK_ROWS);
    float *totals = block->quick_room, *magnitudes = totals + LANES * width, *squares = magnitudes + LANES * width;
    float *values = squares + LANES * width, *weights = values + KEYS * width, *noise = weights + (size_t)KEYS * LANES;
    float *lowest = noise + (size_t)KEYS * LANES, *highest = lowest + width;
    cf_quick_kernel *const kernel = kernel_for(block);
    memset(totals, 0, (size_t)(weights - totals) * sizeof(float));
    for (size_t n = 0; n < columns; n++) highest[n] = -(lowest[n] = INFINITY);
    for (size_t first = block->keys.first; first < block->keys.end; first += KEYS) {
        const size_t count = CF_MIN(block->keys.end - first, (size_t)KEYS);
        read_lines(block, CF_VALUE, (cf_range){first, first + count}, width, values);
        gather_weights(block, first, count, weights, noise);
        kernel(weights, values, rows, count, width, totals);
        for (float *line = values; line < values + count * width; line += width) {
#pragma omp simd
            for (size_t n = 0; n < columns; n++) {
                lowest[n] = CF_MIN(line[n], lowest[n]);
                highest[n] = CF_MAX(line[n], highest[n]);
                line[n] = fabsf(line[n]);
            }
        }
        kernel(weights, values, rows, count, width, magnitudes);
        for (size_t i = 0; i < count * width; i++) values[i] *= values[i];
        kernel(noise, values, rows, count, width, squares);
    }
    for (size_t n = 0; n < columns; n++) {
        block->lowest_values[n] = CF_MIN(lowest[n], block->lowest_values[n]);
        block->highest_values[n] = CF_MAX(highest[n], block->highest_values[n]);
        for (size_t lane = 0; lane < block->row_count; lane++) {
            block->outputs[n].total[lane] += totals[lane * width + n];
            block->outputs[n].magnitude[lane] += magnitudes[lane * width + n];
            block->outputs[n].squares[lane] += squares[lane * width + n];
        }
    }
}
