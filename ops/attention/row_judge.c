// docs/allowances.md gives the method. Scores are in base 2 here, and a hidden key's is -Inf.
#include "ops/attention/row_judge.h"

#include "interp/numbers/real.h"
#include "ops/attention/quick_sums.h"

#include <float.h>

// Keys more than FAR below the largest score, in natural units, share the last bin. The finest bins are f16's, of which
// 2^12 make one natural unit.
enum { FAR = 16, BINS = FAR << 12, PIECE = 256, SCRATCH_BUDGET = 40 << 20 };

static const cf_attention_plan *plan_of(const cf_reference *block) { return block->call->plan; }
static cf_dtype input_of(const cf_reference *block) { return plan_of(block)->coarsest; }
// An odd number of cache lines, so that the rows do not evict each other.
static size_t line_length(size_t keys) { return cf_round_up(keys, 32) + 16; }

size_t cf_reference_bytes(const cf_call *call) {
    const cf_attention_plan *plan = call->plan;
    const size_t *size = plan->geometry.size;
    return cf_round_up(sizeof(cf_reference) + size[CF_HEAD] * sizeof(cf_lane_factors) +
                           size[CF_VALUE_HEAD] * (sizeof(cf_sums) + 2 * sizeof(double)) + (BINS + 1) * sizeof(double) +
                           2 * line_length(plan->most_keys) * CF_SUM_LANES * sizeof(float) + cf_quick_sums_bytes(call) +
                           cf_staging_bytes(call, CF_SUM_COUNT),
                       64);
}

cf_reference *cf_reference_place(const cf_call *call, void *memory) {
    const size_t *size = ((const cf_attention_plan *)call->plan)->geometry.size;
    cf_reference *block = memory;
    block->call = call;
    block->stride = line_length(plan_of(block)->most_keys);
    block->queries = (cf_lane_factors *)(block + 1);
    block->outputs = (cf_sums *)(block->queries + size[CF_HEAD]);
    block->weights = (float *)(block->outputs + size[CF_VALUE_HEAD]);
    block->noise = block->weights + CF_SUM_LANES * block->stride;
    block->quick_room = block->noise + CF_SUM_LANES * block->stride;
    block->bins = (double *)((char *)block->quick_room + cf_quick_sums_bytes(call));
    block->lowest_values = block->bins + BINS + 1;
    block->highest_values = block->lowest_values + size[CF_VALUE_HEAD];
    block->staging = block->highest_values + size[CF_VALUE_HEAD];
    return block;
}

size_t cf_reference_blocks(const cf_call *call) { return cf_block_count(call, CF_ROWS, CF_SUM_LANES); }

size_t cf_reference_grain(const cf_call *call, size_t blocks) {
    const size_t affordable = CF_MAX(SCRATCH_BUDGET / cf_reference_bytes(call), 2U);
    return affordable < cf_worker_count() ? cf_ceil_div(blocks, affordable) : 1;
}

bool cf_reference_select(cf_reference *block, size_t number) {
    cf_range rows;
    block->row_count = 0;
    if (!cf_find_block(block->call, CF_ROWS, CF_SUM_LANES, number, &block->batch, &rows)) return false;
    block->first_row = rows.first;
    block->row_count = rows.end - rows.first;
    return cf_is_sampled(block->call, block->batch.first_row + block->first_row, block->row_count);
}

static double operand_at(const cf_reference *block, cf_attention_tensor tensor, size_t lane, cf_role role, size_t i) {
    const cf_attention_plan *plan = plan_of(block);
    const cf_tensor *operand = cf_input(block->call, tensor);
    const size_t row = cf_row_offset(plan, tensor, &block->batch, block->first_row + lane);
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
    float *added = block->noise + lane * block->stride;
    for (size_t key = keys.first; key < keys.end; key++) added[key] = -INFINITY;
    for (size_t key = visible.first; key < visible.end; key++) added[key] = 0;
    if (visible.first < visible.end)
        cf_apply_masks(block->call, &block->batch, block->first_row + lane, visible, 1, added + visible.first);
    float largest = -INFINITY;
    for (size_t key = visible.first; block->scaling.lifts_mask && key < visible.end; key++)
        largest = fmaxf(largest, added[key]);
    for (size_t key = visible.first; isfinite(largest) && key < visible.end; key++) added[key] -= largest;
}

// From a product with this block's queries to the unit in which the plan's regions take it.
static double region_unit(const cf_reference *block) {
    const cf_attention_plan *plan = plan_of(block);
    const bool scaled = plan->traits & CF_SCALES_QUERY && !cf_is_fp8(input_of(block));
    return (scaled ? plan->scale * M_LOG2E : 1) * block->batch.scales[CF_QUERY] / block->scaling.nominal;
}

// And to a score in natural units, without its sign.
static double natural_unit(const cf_reference *block) {
    return fabs(plan_of(block)->scale * block->batch.scales[CF_QUERY] / block->scaling.nominal);
}

// Loads keys or values as what they stand for.
static void load_cached(cf_reference *block, cf_attention_tensor tensor, cf_matrix matrix, size_t count, size_t depth) {
    cf_shared_factors *shared = &block->shared;
    const double scale = block->batch.scales[tensor];
    const cf_dtype dtype = input_of(block);
    cf_load_shared_factors(block->call->isa, &block->model, matrix, count, depth, shared);
    shared->is_surely_finite &= scale == 1;
    for (size_t i = 0; scale != 1 && i < count * depth; i++) {
        shared->value[i] *= scale;
        shared->magnitude[i] *= fabs(scale);
        if (block->scaling.rounds_cache)
            shared->value[i] = cf_to_double(dtype, cf_from_double(dtype, shared->value[i]));
    }
}

static void compute_products(cf_reference *block, cf_range keys) {
    const size_t head = plan_of(block)->geometry.size[CF_HEAD];
    const double unit = region_unit(block), root = 1 / sqrt((double)head);
    for (size_t first = keys.first; first < keys.end; first += CF_SUM_COUNT) {
        const size_t count = CF_MIN(keys.end - first, (size_t)CF_SUM_COUNT);
        for (size_t j = 0; j < count; j++)
            memset(&block->scores[j], 0, block->is_brief ? sizeof(cf_sum_lanes) : sizeof(cf_sums));
        const cf_matrix cached =
            cf_cached(block->call, &block->batch, CF_KEY, (cf_range){first, first + count}, block->staging);
        for (size_t k = 0; k < head; k += CF_SUM_DEPTH) {
            load_cached(block, CF_KEY, cf_matrix_at(cached, 0, k), count, CF_MIN(head - k, (size_t)CF_SUM_DEPTH));
            if (block->is_brief)
                cf_add_one_sum(block->call->isa, block->queries[k].value, block->shared.value, &block->shared,
                               block->scores->total);
            else
                cf_add_terms(block->call->isa, block->queries + k, block->row_count, &block->shared, false,
                             block->scores);
        }
        for (size_t lane = 0; lane < block->row_count; lane++) {
            cf_judged_row *row = &block->rows[lane];
            const size_t start = lane * block->stride + first;
            double magnitude = row->score_magnitude, height = row->score_height;
            for (size_t j = 0; j < count; j++) {
                const cf_sums *score = &block->scores[j];
                block->weights[start + j] = (float)(score->total[lane] * unit);
                if (block->noise[start + j] == -INFINITY || !isfinite(score->total[lane])) continue;
                const double size = fabs(score->total[lane]);
                magnitude = CF_MAX(block->is_brief ? size : score->magnitude[lane], magnitude);
                height = CF_MAX(block->is_brief ? size : cf_sum_height(score, lane, root), height);
            }
            row->score_magnitude = magnitude;
            row->score_height = height;
        }
    }
}

// Applies the regions. Returns how much they magnify an error of this size in a product, and at least 1.
static double apply_regions(const cf_reference *block, size_t lane, float *scores, const float *added, size_t count,
                            double error) {
    const cf_attention_plan *plan = plan_of(block);
    const double unit = region_unit(block), expected = error * natural_unit(block) * M_LOG2E;
    const bool probes = plan->user_region && expected > 0;
    const size_t row = block->first_row + lane;
    double gain = 1;
    for (size_t first = 0; plan->region_count && first < count; first += PIECE) {
        const size_t length = CF_MIN(count - first, (size_t)PIECE);
        float moved[PIECE];
        for (size_t j = 0; probes && j < length; j++) moved[j] = (float)(scores[first + j] + error * unit);
        cf_apply_regions(block->call, &block->batch, row, block->keys.first + first, scores + first, length);
        if (!probes) continue;
        cf_apply_regions(block->call, &block->batch, row, block->keys.first + first, moved, length);
        for (size_t j = 0; j < length; j++) {
            const double change = fabs((double)moved[j] - scores[first + j]) * plan->exponent_scale;
            if (added[first + j] != -INFINITY && isfinite(change)) gain = CF_MAX(change / expected, gain);
        }
    }
    return gain;
}

double cf_reference_initial(const cf_reference *block, cf_attention_tensor tensor, size_t lane, size_t column) {
    if (cf_input(block->call, tensor)) return operand_at(block, tensor, lane, CF_VALUE_HEAD, column);
    if (cf_input(block->call, CF_SINKS) && tensor == CF_ROW_MAX)
        return (float)(cf_head_value(block->call, CF_SINKS, &block->batch, block->first_row + lane) * M_LOG2E);
    if (cf_input(block->call, CF_SINKS) && tensor == CF_ROW_SUM) return 1;
    return tensor == CF_ROW_MAX ? -INFINITY : 0;
}

// What online attention's initial state is multiplied by.
static double initial_weight(const cf_reference *block, size_t lane) {
    return cf_exp2(CF_EXP2_EXACT, (float)block->rows[lane].initial_distance);
}

// The largest product, in natural units, among the keys that hold nearly all of the weight. Those further below the
// largest score than 2^3 times the count of keys have at most an eighth of it together.
static double largest_weighty_product(const cf_judged_row *row, const float *distances, const float *added,
                                      size_t count) {
    const double furthest = -3 - log2((double)row->keys);
    double largest = 0;
    for (size_t j = 0; j < count; j++)
        if (distances[j] >= furthest) largest = CF_MAX(fabs((distances[j] + row->max) * M_LN2 - added[j]), largest);
    return largest;
}

static void estimate_errors(cf_reference *block, size_t lane, double gain, double largest_product,
                            double weighty_product) {
    cf_judged_row *row = &block->rows[lane];
    const cf_attention_plan *plan = plan_of(block);
    const cf_sum_model *model = &block->model;
    const cf_dtype dtype = input_of(block);
    const double per_product = gain * natural_unit(block);
    const double sums = cf_sum_error(model, plan->geometry.size[CF_HEAD]), largest = fabs(row->max) * M_LN2;
    // Four f32 roundings of a score, and any that are declared; then rounding P, and a fast exp, which 16-bit kernels
    // may take from a short polynomial.
    const double in_f32 = 0x1p-22 * largest + cf_alibi_error(block->call, &block->batch, block->first_row + lane);
    const double declared = block->score_dtype ? 2 * cf_roundoff(block->score_dtype) : 0;
    const double of_score = in_f32 + (declared > 0 ? declared * CF_MAX(largest_product, largest) : 0);
    const double of_weighty_score = in_f32 + (declared > 0 ? declared * CF_MAX(weighty_product, largest) : 0);
    const double fixed = of_score + cf_roundoff(dtype) + model->factor_error + (dtype == CF_F32 ? 0x1p-18 : 0x1p-13);
    // If each weight is off by at most r, their average is off by r / (1 - r). The sum of the weights rounds too.
    const double worst = expm1(fixed + (sums + model->factor_error) * per_product * row->score_magnitude +
                               cf_sum_error(model, row->keys));
    row->worst_output_error = worst < 1 ? worst / (1 - worst) : INFINITY;
    row->usual_error = fixed + (sums + model->factor_error) * per_product * row->score_height;
    row->sums = cf_sum_rates_of(model, row->keys);
    row->of_weights = cf_sum_tolerance(&(cf_sum_model){.unit = 0x1p-24, .block = 1}, row->keys, 1, 1);
    row->score_error = of_score + (sums + model->factor_error) * per_product * row->score_magnitude;
    // As a rule a score has half of those roundings, the errors of its sum are a random walk, and exp is within an
    // ULP or two of f32. A polynomial is within 2^-13 at worst, and a quarter of that as a rule.
    const cf_tolerance product = cf_sum_tolerance(model, plan->geometry.size[CF_HEAD], 0, row->score_height);
    row->typical_score_error = of_weighty_score / 2 + per_product * (2 * product.typical + product.drift / 2 +
                                                                     model->factor_error * row->score_height / 2);
    row->typical_error =
        row->typical_score_error + cf_roundoff(dtype) + model->factor_error / 2 + (dtype == CF_F32 ? 0x1p-22 : 0x1p-15);
}

// Leaves each score's distance below the largest.
static void finish_scores(cf_reference *block, size_t lane, float *scores, const float *added, size_t count) {
    const cf_attention_plan *plan = plan_of(block);
    cf_judged_row *row = &block->rows[lane];
    const double gain = apply_regions(block, lane, scores, added, count,
                                      cf_sum_error(&block->model, plan->geometry.size[CF_HEAD]) * row->score_height);
    const double unit = plan->exponent_scale, offset = plan->score_offset;
    const double initial_max = cf_reference_initial(block, CF_ROW_MAX, lane, 0);
    float max = (float)initial_max, largest_product = 0;
    uint32_t visible = 0;
#pragma omp simd reduction(max : max, largest_product) reduction(+ : visible)
    for (size_t j = 0; j < count; j++) {
        const double wide = scores[j] * unit - offset;
        const float product = (float)wide, score = (float)(wide + added[j] * M_LOG2E);
        const bool is_hidden = (added[j] == -INFINITY) | ((scores[j] == -INFINITY) & (added[j] < INFINITY));
        const float kept = is_hidden ? -INFINITY : CF_MAX(-FLT_MAX, score), size = is_hidden ? 0 : fabsf(product);
        scores[j] = kept;
        max = CF_MAX(kept, max);
        largest_product = CF_MAX(size, largest_product);
        visible += !is_hidden;
    }
    row->keys = visible;
    row->max = max;
    row->initial_distance = initial_max == -INFINITY ? -INFINITY : initial_max - max;
    for (size_t j = 0; row->keys && j < count; j++) scores[j] -= max;
    const double weighty_product = block->score_dtype ? largest_weighty_product(row, scores, added, count) : 0;
    estimate_errors(block, lane, gain, largest_product * M_LN2, weighty_product);
}

// For a normalised weight, which is how a kernel that normalises first would round it.
CF_INLINE float weight_error(float weight, float relative, float tiny) {
    return CF_MAX(relative * weight, CF_MIN(weight, tiny));
}

// Turns the distances into weights, with -1 for a hidden key. `noise` gets each key's error times that of its whole
// bin.
static void weigh_row(cf_reference *block, size_t lane, float *weights, float *noise, size_t count) {
    const cf_dtype dtype = input_of(block);
    const double unit = cf_roundoff(dtype), normal = cf_pow2(cf_dtypes[dtype].min_exponent);
    // What a weight can lose by underflow: half the smallest subnormal, or all of a subnormal where those are flushed,
    // as exp2 itself does for formats with the range of f32.
    const double tiny = normal < 0x1p-100 || block->model.flushes ? normal : normal * unit;
    // Scores within u / 2 of each other, in natural units, give weights that round alike. A distance is negative and in
    // base 2, so its bin is distance * -ln 2 / (u / 2). Formats finer than f16 take f16's bins, which only adds
    // caution.
    const float bin_scale = (float)(-2 * M_LN2 / CF_MAX(unit, 0x1p-11)), last_bin = bin_scale * (float)(-FAR * M_LOG2E);
    cf_judged_row *row = &block->rows[lane];
    int32_t *bins = (int32_t *)noise;
    for (size_t j = 0; j < count; j++) {
        const float bin = weights[j] * bin_scale;
        bins[j] = weights[j] == -INFINITY ? -1 : CF_MIN((int32_t)CF_MIN(bin, last_bin), BINS);
    }
    cf_exp2_run(block->call->isa, CF_EXP2_PORTABLE, weights, count);
    const double initial = initial_weight(block, lane) * cf_reference_initial(block, CF_ROW_SUM, lane, 0);
    double sum = initial;
    float lost = 0;
#pragma omp simd reduction(+ : sum, lost)
    for (size_t j = 0; j < count; j++) {
        sum += weights[j];
        lost += weights[j] < (float)normal ? CF_MIN(weights[j], (float)tiny) : 0;
    }
    // No kernel rounds normalised weights to fp8, where nearly all would underflow.
    const float share = (float)(1 / sum), typical_tiny = (float)tiny * (cf_is_fp8(dtype) ? share : 1);
    const float error = (float)row->usual_error, typical_error = (float)row->typical_error;
    float typical_variance = 0, squares = 0;
    int32_t top = 0;
#pragma omp simd reduction(+ : typical_variance, squares) reduction(max : top)
    for (size_t j = 0; j < count; j++) {
        const float typical = weight_error(weights[j] * share, typical_error, typical_tiny);
        typical_variance += typical * typical;
        squares += weights[j] * weights[j];
        top = CF_MAX(bins[j], top);
    }
    for (size_t j = 0; j < count; j++)
        if (bins[j] >= 0) block->bins[bins[j]] += weight_error(weights[j] * share, error, (float)tiny);
    double variance = 0;
    for (size_t j = 0; j < count; j++) {
        const int32_t bin = bins[j];
        noise[j] = bin < 0 ? 0 : (float)(weight_error(weights[j] * share, error, (float)tiny) * block->bins[bin]);
        weights[j] = bin < 0 ? -1 : weights[j];
        variance += noise[j];
    }
    memset(block->bins, 0, ((size_t)top + 1) * sizeof *block->bins);
    row->sum = sum;
    row->underflow = 2 * lost * share; // Once from the output, and once from the sum.
    row->noise = variance;
    row->typical_share = variance > 0 ? sqrt(typical_variance / variance) : 1;
    row->concentration = sqrt(squares + initial * initial) * share;
}

// Widens the ranges by whole lines, which is quick. False, with nothing changed, if any value is not finite.
static bool take_finite_values(const cf_shared_factors *values, double *restrict lowest, double *restrict highest) {
    const size_t doubtful = values->is_surely_finite ? 0 : values->count * values->depth;
    double nothing = 0;
#pragma omp simd reduction(+ : nothing)
    for (size_t i = 0; i < doubtful; i++) nothing += values->value[i] * 0;
    for (size_t k = 0; nothing == 0 && k < values->depth; k++) {
        const double *restrict line = values->value + k * values->k_stride;
        for (size_t i = 0; i < values->count; i++) {
            lowest[i] = CF_MIN(line[i], lowest[i]);
            highest[i] = CF_MAX(line[i], highest[i]);
        }
    }
    return nothing == 0;
}

// Finds the range of each column. An Inf or NaN counts only for the rows that see its key.
static void screen_values(cf_reference *block, size_t first_key, size_t first_column) {
    cf_shared_factors *values = &block->shared;
    if (values->sum_stride == 1 &&
        take_finite_values(values, block->lowest_values + first_column, block->highest_values + first_column))
        return;
    for (size_t i = 0; i < values->count; i++) {
        double lowest = block->lowest_values[first_column + i], highest = block->highest_values[first_column + i];
        for (size_t k = 0, at = i * values->sum_stride; k < values->depth; k++, at += values->k_stride) {
            const double value = values->value[at];
            if (value >= lowest && value <= highest) continue;
            if (isfinite(value)) {
                lowest = CF_MIN(value, lowest);
                highest = CF_MAX(value, highest);
                continue;
            }
            values->value[at] = values->magnitude[at] = 0;
            for (size_t lane = 0; lane < block->row_count; lane++)
                if (block->weights[lane * block->stride + first_key + k] >= 0)
                    block->outputs[first_column + i].total[lane] += value;
        }
        block->lowest_values[first_column + i] = lowest;
        block->highest_values[first_column + i] = highest;
    }
}

static void add_brief_terms(cf_reference *block, cf_sums *sums) {
    const cf_isa isa = block->call->isa;
    cf_shared_factors *values = &block->shared;
    cf_add_one_sum(isa, block->lanes->value, values->value, values, sums->total);
    cf_add_one_sum(isa, block->lanes->value, values->magnitude, values, sums->magnitude);
    for (size_t i = 0; i < values->count * values->depth; i++) values->value[i] *= values->value[i];
    cf_add_one_sum(isa, block->lanes->weight, values->value, values, sums->squares);
}

static void compute_outputs(cf_reference *block, cf_range keys) {
    const size_t width = plan_of(block)->geometry.size[CF_VALUE_HEAD];
    for (size_t n = 0; n < width; n++) {
        block->lowest_values[n] = cf_input(block->call, CF_SINKS) ? 0 : DBL_MAX; // A sink's value is 0.
        block->highest_values[n] = -block->lowest_values[n];
    }
    for (size_t lane = 0; lane < block->row_count; lane++) {
        const double weight = initial_weight(block, lane);
        for (size_t n = 0; n < width; n++)
            cf_begin_sum(&block->outputs[n], lane, weight * cf_reference_initial(block, CF_OUTPUT, lane, n));
    }
    if (block->is_quick) {
        cf_quick_outputs(block);
        return;
    }
    for (size_t first = keys.first; first < keys.end; first += CF_SUM_DEPTH) {
        const size_t depth = CF_MIN(keys.end - first, (size_t)CF_SUM_DEPTH);
        for (size_t lane = 0; lane < block->row_count; lane++) {
            for (size_t k = 0, at = lane * block->stride + first; k < depth; k++, at++) {
                block->lanes[k].value[lane] = block->lanes[k].magnitude[lane] = CF_MAX(0, block->weights[at]);
                block->lanes[k].weight[lane] = block->noise[at];
            }
        }
        const cf_matrix cached =
            cf_cached(block->call, &block->batch, CF_VALUE, (cf_range){first, first + depth}, block->staging);
        for (size_t n = 0; n < width; n += CF_SUM_COUNT) {
            load_cached(block, CF_VALUE, cf_transposed(cf_matrix_at(cached, 0, n)),
                        CF_MIN(width - n, (size_t)CF_SUM_COUNT), depth);
            screen_values(block, first, n);
            if (block->is_brief)
                add_brief_terms(block, block->outputs + n);
            else
                cf_add_terms(block->call->isa, block->lanes, block->row_count, &block->shared, true,
                             block->outputs + n);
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
    block->keys = keys;
    memset(block->rows, 0, sizeof block->rows);
    for (size_t lane = 0; lane < block->row_count; lane++) {
        load_query(block, lane);
        load_mask(block, lane, keys);
    }
    if (block->is_quick)
        cf_quick_products(block, region_unit(block));
    else
        compute_products(block, keys);
    for (size_t lane = 0; lane < block->row_count; lane++) {
        const size_t start = lane * block->stride + keys.first;
        finish_scores(block, lane, block->weights + start, block->noise + start, keys.end - keys.first);
    }
}

void cf_reference_weigh(cf_reference *block) {
    const cf_range keys = block->keys;
    for (size_t lane = 0; lane < block->row_count; lane++) {
        const size_t start = lane * block->stride + keys.first;
        weigh_row(block, lane, block->weights + start, block->noise + start, keys.end - keys.first);
    }
}

void cf_reference_sum(cf_reference *block) {
    cf_reference_weigh(block);
    compute_outputs(block, block->keys);
}

cf_row_statistics cf_reference_statistics(const cf_reference *block, size_t lane) {
    const cf_judged_row *row = &block->rows[lane];
    const cf_tolerance sum = row->of_weights;
    // A kernel may add up its weights after it has rounded them, and on the matrix unit. Few do.
    cf_sum_model on_unit = block->model;
    on_unit.partial_unit = on_unit.narrow_unit = 0;
    const double noise =
        row->score_error + cf_roundoff(input_of(block)) + 0x1p-13 + cf_sum_tolerance(&on_unit, row->keys, 1, 1).noise;
    const double of_exp = input_of(block) == CF_F32 ? 0x1p-22 : 0x1p-15;
    const double typical = (row->typical_score_error + of_exp) * row->concentration + sum.typical + 0x1p-22;
    return (cf_row_statistics){row->max * M_LN2, log(row->sum), (float)noise, row->sum > 0 ? (float)typical : 0x1p-22F,
                               (float)row->typical_score_error};
}

// Whatever the weights, their average lies among the values. How far from `exact` that lets `y` be.
static double room_in_range(const cf_reference *block, size_t lane, size_t column, double exact, double y) {
    const cf_judged_row *row = &block->rows[lane];
    double lowest = block->lowest_values[column], highest = block->highest_values[column];
    if (cf_input(block->call, CF_OUTPUT) || cf_input(block->call, CF_ROW_SUM) || lowest > highest) return INFINITY;
    // The weights are rounded for the product, but not for their sum. Where a huge score leaves even the largest weight
    // far from 1, it may underflow to nothing, or round up to double.
    const double rounding = cf_roundoff(input_of(block)) + block->model.factor_error + block->model.partial_unit +
                            2 * cf_sum_error(&block->model, row->keys);
    const double slack = row->usual_error < 0.5 ? 2 * rounding : 1;
    const double room = y > exact ? highest - exact : exact - lowest;
    return room + slack * CF_MAX(fabs(lowest), fabs(highest));
}

cf_reference_element cf_reference_at(const cf_reference *block, size_t lane, size_t column, double y) {
    const cf_judged_row *row = &block->rows[lane];
    const cf_sums *sums = &block->outputs[column];

    const double exact = sums->total[lane] / row->sum, size = fabs(exact), magnitude = sums->magnitude[lane] / row->sum;
    const double height = CF_MAX(size, cf_sum_height(sums, lane, row->sums.root) / row->sum);
    const double largest = CF_MAX(0, CF_MAX(-block->lowest_values[column], block->highest_values[column]));
    const double lost = row->underflow * CF_MAX(largest, block->model.smallest_input);
    // Two sums round: that of the weighted values, and that of the weights, whose terms are all positive.
    const cf_tolerance values = cf_tolerance_at(&row->sums, magnitude, height);
    const cf_tolerance weights = row->of_weights;
    const double drift = values.noise + weights.noise * size + lost;
    // An error that is uniform in [-a, a] has the variance a^2 / 3.
    const double sigma = sqrt((sums->squares[lane] + row->noise * size * size) / 3);
    const double worst = row->worst_output_error;
    const double by_weights = worst < INFINITY ? worst * (magnitude + size) + values.bound : INFINITY;
    const double by_range = room_in_range(block, lane, column, exact, y) + values.noise;
    // Where the weights are that uncertain, the model of their noise says nothing.
    const bool is_modelled = row->usual_error < 0.5;
    // Keys that do round alike move all of their part of the output, and so do weights that underflow.
    const double alike = CF_MIN(3 * sigma * row->typical_error / row->usual_error, row->typical_error * size / 2);
    const double spread = cf_spread_of(magnitude, 1) * row->concentration;
    const cf_tolerance tolerance = {.exact = exact,
                                    .bound = CF_MIN(by_weights, by_range) + lost,
                                    .noise = is_modelled ? drift + 6 * sigma : INFINITY,
                                    .drift = values.drift + alike + row->underflow * size / 2,
                                    .typical = sigma * row->typical_share + values.typical + weights.typical * size,
                                    .spread = spread,
                                    .loss = cf_loss_of(exact, spread)};
    return (cf_reference_element){tolerance, sigma, drift};
}
