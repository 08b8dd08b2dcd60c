// docs/checking.md gives the method. Scores are in base 2 here, and a hidden key's is -Inf.
#include "ops/attention/reference.h"

#include "interp/numbers/real.h"

#include <float.h>

// Keys more than FAR below the largest score, in natural units, share the last bin.
enum { FAR = 16, BINS = FAR << 12, PIECE = 256 };

static const cf_attention_plan *plan_of(const cf_reference *block) { return block->call->plan; }
static cf_dtype input_of(const cf_reference *block) { return block->call->in[CF_QUERY]->dtype; }
// An odd number of cache lines, so that the rows do not evict each other.
static size_t line_length(size_t keys) { return cf_round_up(keys, 32) + 16; }

size_t cf_reference_bytes(const cf_call *call) {
    const size_t *size = ((const cf_attention_plan *)call->plan)->geometry.size;
    return cf_round_up(sizeof(cf_reference) + size[CF_HEAD] * sizeof(cf_lane_factors) +
                           size[CF_VALUE_HEAD] * (sizeof(cf_sums) + sizeof(double)) + (BINS + 1) * sizeof(double) +
                           2 * line_length(size[CF_KEYS]) * CF_SUM_LANES * sizeof(float),
                       64);
}

cf_reference *cf_reference_place(const cf_call *call, void *memory) {
    const size_t *size = ((const cf_attention_plan *)call->plan)->geometry.size;
    cf_reference *block = memory;
    block->call = call;
    block->stride = line_length(size[CF_KEYS]);
    block->queries = (cf_lane_factors *)(block + 1);
    block->outputs = (cf_sums *)(block->queries + size[CF_HEAD]);
    block->weights = (float *)(block->outputs + size[CF_VALUE_HEAD]);
    block->noise = block->weights + CF_SUM_LANES * block->stride;
    block->bins = (double *)(block->noise + CF_SUM_LANES * block->stride);
    block->largest_values = block->bins + BINS + 1;
    return block;
}

size_t cf_reference_blocks(const cf_call *call) {
    const size_t *size = ((const cf_attention_plan *)call->plan)->geometry.size;
    return size[CF_BATCH] * cf_ceil_div(size[CF_ROWS], CF_SUM_LANES);
}

bool cf_reference_select(cf_reference *block, size_t number) {
    const size_t rows = plan_of(block)->geometry.size[CF_ROWS], per_batch = cf_ceil_div(rows, CF_SUM_LANES);
    block->first_row = number % per_batch * CF_SUM_LANES;
    block->row_count = CF_MIN(rows - block->first_row, (size_t)CF_SUM_LANES);
    block->batch = cf_batch_of(block->call, number / per_batch);
    return cf_is_sampled(block->call, block->batch.index * rows + block->first_row, block->row_count);
}

static double operand_at(const cf_reference *block, cf_attention_tensor tensor, size_t lane, cf_role role, size_t i) {
    const cf_attention_plan *plan = plan_of(block);
    const cf_tensor *operand = block->call->in[tensor];
    const size_t row = cf_row_offset(plan, tensor, block->batch.index, block->first_row + lane);
    return cf_to_double(operand->dtype, cf_get(operand, row + cf_offset(&plan->geometry, role, tensor, i)));
}

static void load_query(cf_reference *block, size_t lane) {
    const cf_dtype dtype = input_of(block);
    for (size_t i = 0; i < plan_of(block)->geometry.size[CF_HEAD]; i++) {
        double q = operand_at(block, CF_QUERY, lane, CF_HEAD, i);
        if (block->scaling.factor != 0) q = cf_to_double(dtype, cf_from_double(dtype, q * block->scaling.factor));
        q = block->queries[i].value[lane] = cf_factor_value(&block->model, q);
        block->queries[i].magnitude[lane] = cf_factor_magnitude(&block->model, q);
    }
}

// What the masks add to each score, in natural units.
static void load_mask(const cf_reference *block, size_t lane, cf_range keys) {
    const cf_attention_plan *plan = plan_of(block);
    const cf_range visible = cf_visible_keys(plan, &block->batch, block->first_row + lane);
    const cf_tensor *mask = block->call->in[CF_MASK];
    const size_t start = cf_row_offset(plan, CF_MASK, block->batch.index, block->first_row + lane);
    float *added = block->noise + lane * block->stride;
    for (size_t key = keys.first; key < keys.end; key++) added[key] = -INFINITY;
    for (size_t key = visible.first; !mask && key < visible.end; key++) added[key] = 0;
    for (size_t key = visible.first; mask && key < visible.end; key++) {
        const uint64_t bits = cf_get(mask, start + cf_offset(&plan->geometry, CF_KEYS, CF_MASK, key));
        added[key] = cf_is_float(mask->dtype) ? (float)cf_to_double(mask->dtype, bits) : bits & 1 ? 0 : -INFINITY;
    }
}

// From a product with this block's queries to the unit in which the plan's regions take it.
static double region_unit(const cf_reference *block) {
    const cf_attention_plan *plan = plan_of(block);
    const bool scaled = plan->traits & CF_SCALES_QUERY && cf_size(input_of(block)) > 1;
    return (scaled ? plan->scale * M_LOG2E : 1) / block->scaling.nominal;
}

static void compute_products(cf_reference *block, cf_range keys) {
    const size_t head = plan_of(block)->geometry.size[CF_HEAD];
    const double unit = region_unit(block), root = 1 / sqrt((double)head);
    for (size_t first = keys.first; first < keys.end; first += CF_SUM_COUNT) {
        const size_t count = CF_MIN(keys.end - first, (size_t)CF_SUM_COUNT);
        memset(block->scores, 0, count * sizeof(cf_sums));
        for (size_t k = 0; k < head; k += CF_SUM_DEPTH) {
            cf_load_shared_factors(block->call->isa, &block->model, cf_matrix_at(block->batch.key, first, k), count,
                                   CF_MIN(head - k, (size_t)CF_SUM_DEPTH), &block->shared);
            cf_add_terms(block->call->isa, block->queries + k, &block->shared, false, block->scores);
        }
        for (size_t lane = 0; lane < block->row_count; lane++) {
            cf_reference_row *row = &block->rows[lane];
            const size_t start = lane * block->stride + first;
            double magnitude = row->score_magnitude, height = row->score_height;
            for (size_t j = 0; j < count; j++) {
                const cf_sums *score = &block->scores[j];
                block->weights[start + j] = (float)(score->total[lane] * unit);
                if (block->noise[start + j] == -INFINITY || !isfinite(score->total[lane])) continue;
                magnitude = CF_MAX(score->magnitude[lane], magnitude);
                height = CF_MAX(cf_sum_height(score, lane, root), height);
            }
            row->score_magnitude = magnitude;
            row->score_height = height;
        }
    }
}

// Applies the regions. Returns how much they magnify an error of this size in a product, and at least 1.
static double apply_regions(const cf_reference *block, float *scores, const float *added, size_t count, double error) {
    const cf_attention_plan *plan = plan_of(block);
    const double unit = region_unit(block), expected = error * fabs(plan->scale * M_LOG2E / block->scaling.nominal);
    const bool probes = cf_attribute(block->call, "score") && expected > 0;
    double gain = 1;
    for (size_t first = 0; plan->region_count && first < count; first += PIECE) {
        const size_t length = CF_MIN(count - first, (size_t)PIECE);
        float moved[PIECE];
        for (size_t j = 0; probes && j < length; j++) moved[j] = (float)(scores[first + j] + error * unit);
        cf_apply_regions(block->call, scores + first, length);
        if (!probes) continue;
        cf_apply_regions(block->call, moved, length);
        for (size_t j = 0; j < length; j++) {
            const double change = fabs((double)moved[j] - scores[first + j]) * plan->exponent_scale;
            if (added[first + j] != -INFINITY && isfinite(change)) gain = CF_MAX(change / expected, gain);
        }
    }
    return gain;
}

static double initial(const cf_reference *block, cf_attention_tensor tensor, size_t lane, size_t column) {
    if (block->call->in[tensor]) return operand_at(block, tensor, lane, CF_VALUE_HEAD, column);
    return tensor == CF_ROW_MAX ? -INFINITY : 0;
}

// What online attention's initial state is multiplied by.
static double initial_weight(const cf_reference *block, size_t lane) {
    return cf_exp2(CF_EXP2_EXACT, (float)block->rows[lane].initial_distance);
}

static void estimate_errors(const cf_reference *block, cf_reference_row *row, double gain, double largest_product) {
    const cf_attention_plan *plan = plan_of(block);
    const cf_sum_model *model = &block->model;
    const cf_dtype dtype = input_of(block);
    const double per_product = gain * fabs(plan->scale / block->scaling.nominal);
    const double sums = cf_sum_error(model, plan->geometry.size[CF_HEAD]), largest = fabs(row->max) * M_LN2;
    // Rounding P, a fast exp, and f32 arithmetic on the scores.
    double fixed = cf_roundoff(dtype) + model->factor_error + (dtype == CF_F32 ? 0x1p-18 : 0x1p-13) + 0x1p-22 * largest;
    if (block->score_dtype) fixed += 2 * cf_roundoff(block->score_dtype) * CF_MAX(largest_product, largest);
    row->worst_error = fixed + (sums + model->factor_error) * per_product * row->score_magnitude;
    row->usual_error = fixed + (sums + model->factor_error) * per_product * row->score_height;
}

// Leaves each score's distance below the largest.
static void finish_scores(cf_reference *block, size_t lane, float *scores, const float *added, size_t count) {
    const cf_attention_plan *plan = plan_of(block);
    cf_reference_row *row = &block->rows[lane];
    const double gain = apply_regions(block, scores, added, count,
                                      cf_sum_error(&block->model, plan->geometry.size[CF_HEAD]) * row->score_height);
    const double unit = plan->exponent_scale, offset = plan->score_offset;
    double max = initial(block, CF_ROW_MAX, lane, 0), largest_product = 0;
    for (size_t j = 0; j < count; j++) {
        const double product = scores[j] * unit - offset, score = product + added[j] * M_LOG2E;
        if (added[j] == -INFINITY || score == -INFINITY) {
            scores[j] = -INFINITY;
            continue;
        }
        scores[j] = (float)CF_MAX(-FLT_MAX, score);
        max = CF_MAX(scores[j], max);
        largest_product = CF_MAX(fabs(product), largest_product);
        row->keys++;
    }
    const double initial_max = initial(block, CF_ROW_MAX, lane, 0);
    row->max = max;
    row->initial_distance = initial_max == -INFINITY ? -INFINITY : initial_max - max;
    for (size_t j = 0; row->keys && j < count; j++) scores[j] -= (float)max;
    estimate_errors(block, row, gain, largest_product * M_LN2);
}

static void powers_of_two(cf_isa isa, float *values, size_t count) {
    cf_exp2_kernel *const kernel = CF_SIMD_PICK(isa, cf_exp2_avx2, cf_exp2_avx512);
    const size_t whole = kernel ? count - count % 16 : 0;
    if (kernel) kernel(CF_EXP2_PORTABLE, values, whole);
    for (size_t j = whole; j < count; j++) values[j] = cf_exp2(CF_EXP2_PORTABLE, values[j]);
}

// Turns the distances into p, with -1 for a hidden key, and puts each key's a * B into `noise`.
static void weigh_row(cf_reference *block, size_t lane, float *weights, float *noise, size_t count) {
    const cf_dtype dtype = input_of(block);
    const double unit = cf_roundoff(dtype), normal = cf_pow2(cf_dtypes[dtype].min_exponent);
    const double tiny = normal < 0x1p-100 || block->model.flushes ? normal : normal * unit;
    const float bin_scale = (float)(-2 * M_LN2 / CF_MAX(unit, 0x1p-11)), last_bin = bin_scale * (float)(-FAR * M_LOG2E);
    cf_reference_row *row = &block->rows[lane];
    int32_t *bins = (int32_t *)noise;
    for (size_t j = 0; j < count; j++) {
        const float bin = weights[j] * bin_scale;
        bins[j] = weights[j] == -INFINITY ? -1 : CF_MIN((int32_t)CF_MIN(bin, last_bin), BINS);
    }
    powers_of_two(block->call->isa, weights, count);
    double sum = initial_weight(block, lane) * initial(block, CF_ROW_SUM, lane, 0), lost = 0;
    for (size_t j = 0; j < count; j++) {
        sum += weights[j];
        lost += weights[j] < normal && bins[j] >= 0 ? CF_MIN(weights[j], tiny) : 0;
    }
    const double share = 1 / sum, error = row->usual_error;
#define ERROR_OF(p) CF_MAX(error *(p)*share, CF_MIN((p)*share, tiny))
    int32_t top = 0;
    for (size_t j = 0; j < count; j++) {
        if (bins[j] >= 0) block->bins[bins[j]] += ERROR_OF(weights[j]);
        top = CF_MAX(bins[j], top);
    }
    double variance = 0;
    for (size_t j = 0; j < count; j++) {
        const int32_t bin = bins[j];
        noise[j] = bin < 0 ? 0 : (float)(ERROR_OF(weights[j]) * block->bins[bin]);
        weights[j] = bin < 0 ? -1 : weights[j];
        variance += noise[j];
    }
    memset(block->bins, 0, ((size_t)top + 1) * sizeof *block->bins);
    row->sum = sum;
    row->underflow = 2 * lost * share;
    row->noise = variance;
}

// An Inf or NaN counts only for the rows that see its key.
static void screen_values(cf_reference *block, size_t first_key, size_t first_column) {
    cf_shared_factors *values = &block->shared;
    for (size_t i = 0; i < values->count; i++) {
        double largest = block->largest_values[first_column + i];
        for (size_t k = 0, at = i * values->sum_stride; k < values->depth; k++, at += values->k_stride) {
            if (values->magnitude[at] <= largest) continue;
            if (isfinite(values->value[at])) {
                largest = values->magnitude[at];
                continue;
            }
            values->value[at] = values->magnitude[at] = 0;
            for (size_t lane = 0; lane < block->row_count; lane++)
                if (block->weights[lane * block->stride + first_key + k] >= 0)
                    block->outputs[first_column + i].total[lane] = NAN;
        }
        block->largest_values[first_column + i] = largest;
    }
}

static void compute_outputs(cf_reference *block, cf_range keys) {
    const size_t width = plan_of(block)->geometry.size[CF_VALUE_HEAD];
    memset(block->largest_values, 0, width * sizeof(double));
    for (size_t lane = 0; lane < block->row_count; lane++) {
        const double weight = initial_weight(block, lane);
        for (size_t n = 0; n < width; n++)
            cf_begin_sum(&block->outputs[n], lane, weight * initial(block, CF_OUTPUT, lane, n));
    }
    for (size_t first = keys.first; first < keys.end; first += CF_SUM_DEPTH) {
        const size_t depth = CF_MIN(keys.end - first, (size_t)CF_SUM_DEPTH);
        for (size_t lane = 0; lane < block->row_count; lane++) {
            for (size_t k = 0, at = lane * block->stride + first; k < depth; k++, at++) {
                block->lanes[k].value[lane] = block->lanes[k].magnitude[lane] = CF_MAX(0, block->weights[at]);
                block->lanes[k].weight[lane] = block->noise[at];
            }
        }
        for (size_t n = 0; n < width; n += CF_SUM_COUNT) {
            cf_load_shared_factors(block->call->isa, &block->model,
                                   cf_transposed(cf_matrix_at(block->batch.value, first, n)),
                                   CF_MIN(width - n, (size_t)CF_SUM_COUNT), depth, &block->shared);
            screen_values(block, first, n);
            cf_add_terms(block->call->isa, block->lanes, &block->shared, true, block->outputs + n);
        }
    }
}

void cf_reference_score(cf_reference *block) {
    cf_range keys = {SIZE_MAX, 0};
    for (size_t lane = 0; lane < block->row_count; lane++) {
        const cf_range visible = cf_visible_keys(plan_of(block), &block->batch, block->first_row + lane);
        keys = (cf_range){CF_MIN(keys.first, visible.first), CF_MAX(keys.end, visible.end)};
    }
    keys.first = CF_MIN(keys.first, keys.end);
    memset(block->rows, 0, sizeof block->rows);
    for (size_t lane = 0; lane < block->row_count; lane++) {
        load_query(block, lane);
        load_mask(block, lane, keys);
    }
    compute_products(block, keys);
    for (size_t lane = 0; lane < block->row_count; lane++) {
        const size_t start = lane * block->stride + keys.first;
        finish_scores(block, lane, block->weights + start, block->noise + start, keys.end - keys.first);
    }
    block->keys = keys;
}

void cf_reference_sum(cf_reference *block) {
    const cf_range keys = block->keys;
    for (size_t lane = 0; lane < block->row_count; lane++) {
        const size_t start = lane * block->stride + keys.first;
        weigh_row(block, lane, block->weights + start, block->noise + start, keys.end - keys.first);
    }
    compute_outputs(block, keys);
}

cf_reference_element cf_reference_at(const cf_reference *block, size_t lane, size_t column) {
    const cf_reference_row *row = &block->rows[lane];
    const cf_sums *sums = &block->outputs[column];
    const cf_sum_model *model = &block->model;
    const double keys = (double)CF_MAX(row->keys, 1U), growth = cf_sum_error(model, row->keys);
    const double exact = sums->total[lane] / row->sum, magnitude = sums->magnitude[lane] / row->sum;
    const double height = cf_sum_height(sums, lane, 1 / sqrt(keys)) / row->sum;
    const double lost = row->underflow * block->largest_values[column] + keys * 0x1p-126 +
                        cf_declared_error(model, row->keys, magnitude, height);
    const double drift = growth * height + lost;
    const double sigma = sqrt((sums->squares[lane] + row->noise * exact * exact) / 3);
    const double worst = expm1(row->worst_error + 2 * growth);
    const double bound = worst < 1 ? worst / (1 - worst) * (magnitude + fabs(exact)) + lost : INFINITY;
    // Where the weights are that uncertain, the model of their noise says nothing.
    return (cf_reference_element){{exact, bound, row->usual_error < 0.5 ? drift + 6 * sigma : INFINITY}, sigma, drift};
}
