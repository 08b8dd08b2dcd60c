#include "ops/attention/backward/gradient_judge.h"

#include "interp/numbers/real.h"

enum { SIDE = CF_GRADIENT_BLOCK };
// Sums in f32, and exp, usually err by this share of their worst.
static const double USUAL_SHARE = 1.0 / 16;

// Some lines of an operand.
typedef struct {
    cf_range range;
    size_t width;
    double *values;     // As the first two products take them.
    double norms[SIDE]; // Each over the root of the width, for the query and the gradient.
} lines;

struct cf_gradient_block {
    const cf_gradient_problem *problem;
    const cf_batch *batch;
    cf_multiplier multiplier;
    lines query, key, value, grad_output;
    float *line, *other_line;
    double *factors, *factor_squares;                       // What the terms are multiplied by, with 0 for Inf and NaN.
    double products[SIDE * SIDE], derivatives[SIDE * SIDE]; // S and dP.
    double terms[SIDE * SIDE], errors[SIDE * SIDE];         // dS or P, and the squares of their largest errors.
    double weights[SIDE * SIDE];                            // The change of dS for a change of -1 in D.
    // The sums over those three, and for a key, the sum over the earlier heads of its group.
    double *totals, *variances, *leverage, *earlier;
    double *roundings; // The squares of the largest errors from rounding partial sums.
    // For each line of the result, sums of squares: of the terms' errors, and of the sizes that the terms could have.
    double line_errors[SIDE], line_sizes[SIDE];
    cf_range lines;
    size_t term_count;
    cf_sum_rates rates;
};

cf_gradient_block *cf_gradient_block_new(const cf_call *call, cf_arena *arena) {
    const size_t widest = CF_MAX(cf_line_width(call, CF_KEY), cf_line_width(call, CF_VALUE));
    const cf_mma_unit unit = cf_f64_unit();
    cf_gradient_block *block = cf_alloc_buffer(arena, sizeof *block, call->where, call->error);
    if (!block) return NULL;
    double **const matrices[] = {
        &block->query.values, &block->key.values,     &block->value.values, &block->grad_output.values,
        &block->factors,      &block->factor_squares, &block->totals,       &block->variances,
        &block->leverage,     &block->earlier,        &block->roundings};
    for (size_t i = 0; i < CF_COUNT(matrices); i++) {
        *matrices[i] = cf_alloc_buffer(arena, SIDE * widest * sizeof(double), call->where, call->error);
        if (!*matrices[i]) return NULL;
    }
    block->line = cf_alloc(arena, 2 * widest, sizeof(float), call->error);
    if (!block->line || !cf_multiplier_init(&block->multiplier, &unit, call->isa, arena, call->error)) return NULL;
    block->other_line = block->line + widest;
    return block;
}

static const cf_attention_plan *plan_of(const cf_gradient_block *block) { return block->problem->call->plan; }
static size_t length_of(cf_range range) { return range.end - range.first; }
static cf_matrix matrix_of(double *values, size_t width) { return (cf_matrix){CF_F64, values, width, 1}; }

// The operand that the result's terms are multiplied by.
static cf_attention_tensor factor_of(size_t result) {
    static const cf_attention_tensor factors[] = {CF_KEY, CF_QUERY, CF_GRAD_OUTPUT};
    return factors[result];
}

static void load(cf_gradient_block *block, cf_attention_tensor input, cf_range range, lines *out) {
    const cf_gradient_problem *problem = block->problem;
    const size_t width = out->width = cf_line_width(problem->call, input);
    const double factor = problem->reading.scaled == input ? problem->reading.factor : 0;
    const cf_dtype dtype = plan_of(block)->coarsest;
    const float *line = block->line;
    out->range = range;
    for (size_t i = 0; i < length_of(range); i++) {
        double *values = out->values + i * width, squares = 0;
        cf_read_line(problem->call, input, block->batch, range.first + i, block->line);
        for (size_t n = 0; n < width; n++) values[n] = line[n];
        for (size_t n = 0; problem->model.flushes && !problem->reading.keeps_subnormals && n < width; n++)
            values[n] = cf_factor_value(&problem->model, line[n]);
#pragma omp simd reduction(+ : squares)
        for (size_t n = 0; n < width; n++) squares += values[n] * values[n];
        out->norms[i] = sqrt(input == CF_KEY || input == CF_VALUE ? squares : squares / (double)width);
        if (input == factor_of(problem->result)) {
            double *factors = block->factors + i * width;
            memcpy(factors, values, width * sizeof *values);
            for (size_t n = 0; !isfinite(squares) && n < width; n++) factors[n] = isfinite(values[n]) ? values[n] : 0;
            for (size_t n = 0; n < width; n++) block->factor_squares[i * width + n] = factors[n] * factors[n];
        }
        for (size_t n = 0; factor != 0 && n < width; n++)
            values[n] = cf_to_double(dtype, cf_from_double(dtype, values[n] * factor)) / factor;
    }
}

static void load_rows(cf_gradient_block *block, cf_range rows) {
    load(block, CF_QUERY, rows, &block->query);
    load(block, CF_GRAD_OUTPUT, rows, &block->grad_output);
}

static void load_keys(cf_gradient_block *block, cf_range keys) {
    load(block, CF_KEY, keys, &block->key);
    load(block, CF_VALUE, keys, &block->value);
}

static void multiply_lines(cf_gradient_block *block, const lines *a, const lines *b, double *out) {
    cf_set_product(&block->multiplier, matrix_of(a->values, a->width), cf_transposed(matrix_of(b->values, b->width)),
                   (cf_product_size){length_of(a->range), length_of(b->range), a->width}, out);
}

// The relative error that any weight may have: its rounding, and a fast exp.
static double least_error(const cf_gradient_block *block) {
    const cf_dtype dtype = plan_of(block)->coarsest;
    return cf_roundoff(dtype) + block->problem->model.factor_error + (dtype == CF_F32 ? 0x1p-18 : 0x1p-13);
}

// One row against the keys in hand. A hidden key has the score -Inf, and zeros for the rest.
typedef struct {
    double scores[SIDE], score_errors[SIDE]; // In natural units.
    double derivatives[SIDE], derivative_errors[SIDE];
    float slopes[SIDE];
} scored_row;

static void score_row(const cf_gradient_block *block, size_t i, bool differentiates, scored_row *out) {
    const cf_gradient_problem *problem = block->problem;
    const cf_attention_plan *plan = plan_of(block);
    const size_t count = length_of(block->key.range), row = block->query.range.first + i;
    const double *products = block->products + i * count, *derivatives = block->derivatives + i * count;
    const double narrow = problem->score_dtype ? cf_roundoff(problem->score_dtype) : 0;
    const double of_score =
        (cf_sum_error(&problem->model, block->key.width) + problem->model.factor_error) * fabs(plan->scale);
    const double of_derivative = cf_sum_error(&problem->model, block->value.width) + problem->model.factor_error;
    const double unit = plan->region_count ? 1 : plan->scale,
                 of_alibi = cf_alibi_error(problem->call, block->batch, row);
    float scores[SIDE];
    for (size_t j = 0; j < count; j++) scores[j] = (float)products[j];
    for (size_t j = 0; j < count; j++) out->slopes[j] = 1;
    cf_backward_scores(problem->call, block->batch, row, block->key.range, scores, out->slopes);
    // A sum errs in proportion to its terms' root sum of squares, which the norms stand for, and to its own size.
    for (size_t j = 0; j < count; j++) {
        out->scores[j] = scores[j] * unit;
        out->score_errors[j] = of_score * (block->query.norms[i] * block->key.norms[j] + fabs(products[j])) + of_alibi +
                               (0x1p-22 + 2 * narrow) * fabs(out->scores[j]);
    }
    for (size_t j = 0; differentiates && j < count; j++) {
        out->derivatives[j] = derivatives[j];
        out->derivative_errors[j] = of_derivative * block->grad_output.norms[i] * block->value.norms[j] +
                                    (of_derivative + narrow) * fabs(derivatives[j]);
    }
    for (size_t j = 0; j < count; j++)
        if (scores[j] == -INFINITY)
            out->score_errors[j] = out->derivatives[j] = out->derivative_errors[j] = out->slopes[j] = 0;
}

static void exponentiate(const cf_gradient_block *block, const scored_row *row, double shift, float *out) {
    const size_t count = length_of(block->key.range);
    const double finite_shift = shift == -INFINITY ? 0 : shift;
    for (size_t j = 0; j < count; j++) out[j] = (float)((row->scores[j] - finite_shift) * M_LOG2E);
    cf_exp2_run(block->problem->call->isa, CF_EXP2_PORTABLE, out, count);
}

// The keys that any of the rows may see, which may be several heads'.
static cf_range keys_of_rows(const cf_gradient_block *block, cf_range rows) {
    const size_t queries = block->batch->queries;
    const bool is_one_head = rows.first / queries == (rows.end - 1) / queries;
    return cf_keys_seen(block->problem->call, block->batch, is_one_head ? rows : (cf_range){0, queries});
}

static cf_range block_from(size_t first, size_t end) { return (cf_range){first, CF_MIN(first + SIDE, end)}; }

// A softmax that is taken as the keys come. The squares are those of the errors in its two sums.
typedef struct {
    double max, weights, derivatives, weight_squares, derivative_squares;
} running_row;

static void add_to_row(const cf_gradient_block *block, size_t i, running_row *sums) {
    const size_t count = length_of(block->key.range);
    const double narrow = block->problem->score_dtype ? cf_roundoff(block->problem->score_dtype) : 0;
    scored_row row;
    float weights[SIDE];
    double max = sums->max;
    score_row(block, i, true, &row);
    for (size_t j = 0; j < count; j++) max = CF_MAX(row.scores[j], max);
    if (max == -INFINITY) return;
    const double rescale = exp(sums->max - max);
    *sums = (running_row){max, sums->weights * rescale, sums->derivatives * rescale,
                          sums->weight_squares * rescale * rescale, sums->derivative_squares * rescale * rescale};
    exponentiate(block, &row, max, weights);
    for (size_t j = 0; j < count; j++) {
        const double error = weights[j] * (row.score_errors[j] + narrow);
        const double other = error * fabs(row.derivatives[j]) + weights[j] * row.derivative_errors[j];
        sums->weights += weights[j];
        sums->derivatives += weights[j] * row.derivatives[j];
        sums->weight_squares += error * error;
        sums->derivative_squares += other * other;
    }
}

static void recompute_rows(cf_gradient_block *block, cf_range rows, cf_gradient_row *out) {
    const cf_call *call = block->problem->call;
    const cf_range keys = keys_of_rows(block, rows);
    running_row sums[SIDE];
    for (size_t i = 0; i < length_of(rows); i++) {
        const double sink =
            cf_input(call, CF_SINKS) ? cf_head_value(call, CF_SINKS, block->batch, rows.first + i) : -INFINITY;
        sums[i] = (running_row){sink, sink > -INFINITY};
    }
    load_rows(block, rows);
    for (size_t first = keys.first; first < keys.end; first += SIDE) {
        load_keys(block, block_from(first, keys.end));
        multiply_lines(block, &block->query, &block->key, block->products);
        multiply_lines(block, &block->grad_output, &block->value, block->derivatives);
        for (size_t i = 0; i < length_of(rows); i++) add_to_row(block, i, &sums[i]);
    }
    for (size_t i = 0; i < length_of(rows); i++) {
        const double share = sums[i].weights != 0 ? 1 / sums[i].weights : 0, sum = sums[i].derivatives * share;
        const double shift_error =
            sqrt(sums[i].weight_squares) * share + (share != 0 ? 0x1p-22 * fabs(sums[i].max) : 0);
        const double anew = shift_error * fabs(sum) + sqrt(sums[i].derivative_squares) * share;
        // Without scores in 16 bits, that is from f32 sums at their worst.
        const bool is_in_f32 = !block->problem->score_dtype && !block->problem->model.is_fused;
        const double rare_error = out[i].rare_error + (is_in_f32 ? anew * (1 - USUAL_SHARE) : 0);
        out[i] = (cf_gradient_row){sums[i].max, share, sum, shift_error, out[i].sum_error + anew, rare_error};
    }
}

void cf_gradient_describe_rows(cf_gradient_block *block, const cf_gradient_problem *problem, const cf_batch *batch,
                               cf_range rows) {
    const cf_call *call = problem->call;
    const size_t width = cf_line_width(call, CF_VALUE);
    cf_gradient_row *out = problem->rows + batch->first_row + rows.first;
    block->problem = problem;
    block->batch = batch;
    // A kernel may round each product of D, and D itself, to the inputs' dtype.
    const cf_dtype dtype = plan_of(block)->coarsest;
    const double roundoff = cf_roundoff(dtype) + cf_sum_error(&problem->model, width);
    const double rare_share = cf_is_16_bit_float(dtype) && !problem->score_dtype ? cf_roundoff(dtype) / roundoff : 0;
    for (size_t i = 0; i < length_of(rows); i++) {
        const double lse = cf_forward_lse(call, batch, rows.first + i);
        double sum = 0, squares = 0;
        cf_read_line(call, CF_GRAD_OUTPUT, batch, rows.first + i, block->line);
        cf_read_line(call, CF_FORWARD_OUTPUT, batch, rows.first + i, block->other_line);
        for (size_t n = 0; n < width; n++) {
            const double product = (double)block->line[n] * block->other_line[n];
            sum += product;
            squares += product * product;
        }
        const double error = roundoff * (sqrt(squares) + fabs(sum));
        out[i] = (cf_gradient_row){lse, 1, sum, isfinite(lse) ? 0x1p-22 * fabs(lse) : 0, isfinite(error) ? error : 0};
        out[i].rare_error = out[i].sum_error * rare_share;
    }
    if (problem->reading.recomputes) recompute_rows(block, rows, out);
}

static size_t copies_of(const cf_gradient_block *block, cf_attention_tensor input, size_t line) {
    return block->problem->copies[cf_copies_index(block->problem->call, input, block->batch, line)];
}

// Fills in the row's terms, errors and weights. `copies` is for each key.
static void find_terms(cf_gradient_block *block, size_t i, const double *copies) {
    const cf_gradient_problem *problem = block->problem;
    const cf_attention_plan *plan = plan_of(block);
    const size_t count = length_of(block->key.range), number = block->query.range.first + i;
    const cf_gradient_row facts = problem->rows[block->batch->first_row + number];
    const bool of_values = problem->result == CF_GRAD_VALUE;
    // As in attention, a term can lose half the smallest subnormal, or all of a subnormal where those are flushed.
    // dS may be rounded with the scale or without.
    const double normal = cf_pow2(cf_dtypes[plan->coarsest].min_exponent), scale = of_values ? 1 : plan->scale;
    const double tiny = (normal < 0x1p-100 || problem->model.flushes ? normal : normal * cf_roundoff(plan->coarsest)) *
                        fmax(fabs(scale), 1);
    // Kernels that keep their scores in 16 bits round dS three times: from P, by itself, and with the scale.
    const double fixed = least_error(block) * (problem->score_dtype ? 3 : 1) + facts.shift_error;
    // For dQ the error of D is one for the whole row, and is dealt with afterwards.
    const double sum_error = problem->result == CF_GRAD_KEY ? facts.sum_error : 0;
    const double own_copies = problem->result == CF_GRAD_QUERY ? 1 : (double)copies_of(block, CF_QUERY, number);
    // Terms that underflow may all be lost, which adds up as errors do when they round alike. 12 is (6 / sqrt(3))^2.
    const double lost_copies = fmax((double)block->term_count / 12, own_copies);
    double *terms = block->terms + i * count, *errors = block->errors + i * count, *levers = block->weights + i * count;
    // Where one key has all the weight, dP - D is nothing but rounding. So it counts as at least a sixteenth of dP's
    // own spread, whose loss is then a few roundings to bf16. That shrinks with the weight, or a mean of the values
    // would hide lost keys. A weight that the dtype cannot hold counts as one that it can.
    const double spread_of_gradient = block->grad_output.norms[i] / 16, least_weight = CF_MAX(normal, 0x1p-100);
    scored_row row;
    float weights[SIDE];
    double sizes[SIDE];
    score_row(block, i, !of_values, &row);
    exponentiate(block, &row, facts.shift, weights);
    for (size_t j = 0; j < count; j++) {
        const double weight = weights[j] * facts.share, lever = weight * row.slopes[j] * scale;
        const double difference = row.derivatives[j] - facts.sum;
        // A softcap's derivative is 1 - t^2, and a fast tanh gets t to 2^-10.
        const double of_slope = plan->softcap != 0 ? 0x1p-9 * fabs(weight * difference * scale) : 0;
        const double term = of_values ? weight : lever * difference;
        const double other = of_values ? 0 : fabs(lever) * (row.derivative_errors[j] + sum_error) + of_slope;
        const double error = fabs(term) * (fixed + row.score_errors[j]) + other + CF_MIN(fabs(term), tiny);
        const bool hidden = row.scores[j] == -INFINITY;
        terms[j] = hidden ? 0 : term;
        levers[j] = hidden ? 0 : lever;
        errors[j] = hidden ? 0 : error * error * copies[j] * (fabs(term) <= tiny ? lost_copies : own_copies);
        const double of_dp = spread_of_gradient * block->value.norms[j] * CF_MIN(weight, 1);
        const double held = CF_MAX(weight, least_weight);
        const double size =
            of_values ? 1 : (difference * difference + of_dp * of_dp) * scale * scale * row.slopes[j] * row.slopes[j];
        sizes[j] = hidden ? 0 : held * held * size;
    }
    if (problem->result != CF_GRAD_QUERY) {
        for (size_t j = 0; j < count; j++) block->line_errors[j] += errors[j];
        for (size_t j = 0; j < count; j++) block->line_sizes[j] += sizes[j];
        return;
    }
    double error_sum = 0, size_sum = 0;
#pragma omp simd reduction(+ : error_sum, size_sum)
    for (size_t j = 0; j < count; j++) {
        error_sum += errors[j];
        size_sum += sizes[j];
    }
    block->line_errors[i] += error_sum;
    block->line_sizes[i] += size_sum;
}

// Below the smallest normal number, the step shrinks no further.
static double rounding_square(const cf_gradient_block *block, double sum) {
    const cf_dtype dtype = plan_of(block)->coarsest;
    const double error = sum == 0 ? 0 : cf_roundoff(dtype) * CF_MAX(fabs(sum), cf_pow2(cf_dtypes[dtype].min_exponent));
    return error * error;
}

static void add_tile(cf_gradient_block *block) {
    const size_t result = block->problem->result, rows = length_of(block->query.range),
                 keys = length_of(block->key.range);
    const size_t width = cf_line_width(block->problem->call, result);
    double copies[SIDE] = {0};
    for (size_t j = 0; j < keys; j++)
        copies[j] = result == CF_GRAD_QUERY ? (double)copies_of(block, CF_KEY, block->key.range.first + j) : 1;
    multiply_lines(block, &block->query, &block->key, block->products);
    if (result != CF_GRAD_VALUE) multiply_lines(block, &block->grad_output, &block->value, block->derivatives);
    for (size_t i = 0; i < rows; i++) find_terms(block, i, copies);
    double *const steps[][3] = {{block->terms, block->factors, block->totals},
                                {block->errors, block->factor_squares, block->variances},
                                {block->weights, block->factors, block->leverage}};
    for (size_t i = 0; i < (result == CF_GRAD_QUERY ? 3 : 2); i++) {
        const cf_matrix first = matrix_of(steps[i][0], keys), second = matrix_of(steps[i][1], width);
        if (result == CF_GRAD_QUERY)
            cf_add_product(&block->multiplier, first, second, (cf_product_size){rows, width, keys}, steps[i][2]);
        else
            cf_add_product(&block->multiplier, cf_transposed(first), second, (cf_product_size){keys, width, rows},
                           steps[i][2]);
    }
    const size_t roundings = cf_ceil_div(result == CF_GRAD_QUERY ? keys : rows, 32);
    for (size_t i = 0; block->problem->reading.rounds_partials && i < length_of(block->lines) * width; i++)
        block->roundings[i] += (double)roundings * rounding_square(block, block->totals[i]);
}

static void sum_over_keys(cf_gradient_block *block, cf_range rows) {
    const cf_range keys = keys_of_rows(block, rows);
    block->term_count = length_of(keys);
    load_rows(block, rows);
    for (size_t first = keys.first; first < keys.end; first += SIDE) {
        load_keys(block, block_from(first, keys.end));
        add_tile(block);
    }
}

static void sum_over_rows(cf_gradient_block *block, cf_range keys, size_t size) {
    const cf_attention_plan *plan = plan_of(block);
    const size_t queries = block->batch->queries;
    block->term_count = block->batch->rows;
    load_keys(block, keys);
    for (size_t head = 0; head < plan->geometry.group; head++) {
        memcpy(block->earlier, block->totals, size * sizeof(double));
        for (size_t first = head * queries; first < (head + 1) * queries; first += SIDE) {
            const cf_range rows = block_from(first, (head + 1) * queries), seen = keys_of_rows(block, rows);
            if (seen.first >= keys.end || seen.end <= keys.first) continue;
            load_rows(block, rows);
            add_tile(block);
        }
        // Each head's part may be rounded, and so may the sum so far.
        for (size_t i = 0; plan->geometry.group > 1 && i < size; i++)
            block->roundings[i] += rounding_square(block, block->totals[i] - block->earlier[i]) +
                                   rounding_square(block, block->earlier[i]);
    }
}

void cf_gradient_sum(cf_gradient_block *block, const cf_gradient_problem *problem, const cf_batch *batch,
                     cf_range range) {
    const size_t size = length_of(range) * cf_line_width(problem->call, problem->result);
    block->problem = problem;
    block->batch = batch;
    block->lines = range;
    memset(block->totals, 0, size * sizeof(double));
    memset(block->variances, 0, size * sizeof(double));
    memset(block->roundings, 0, size * sizeof(double));
    memset(block->leverage, 0, size * sizeof(double));
    memset(block->line_errors, 0, sizeof block->line_errors);
    memset(block->line_sizes, 0, sizeof block->line_sizes);
    if (problem->result == CF_GRAD_QUERY)
        sum_over_keys(block, range);
    else
        sum_over_rows(block, range, size);
    block->rates = cf_sum_rates_of(&problem->model, block->term_count);
}

cf_tolerance cf_gradient_at(const cf_gradient_block *block, size_t line, size_t column) {
    const size_t index = line * cf_line_width(block->problem->call, block->problem->result) + column;
    const cf_gradient_problem *problem = block->problem;
    const double exact = block->totals[index], size = fabs(exact);
    const double of_terms = sqrt(block->variances[index]),
                 root = sqrt(block->variances[index] + block->roundings[index]);
    const double count = (double)(block->term_count + 2 * plan_of(block)->geometry.group);
    // Every term may be off by the least error, so this is at least their root sum of squares.
    const double terms = of_terms / least_error(block);
    const cf_tolerance sums = cf_tolerance_at(&block->rates, CF_MAX(size, sqrt(count) * terms), size + 3 * terms);
    // What moves all terms alike: one rounding of equal weights, one of the sum before it is scaled, and D and lse.
    double shared = 2 * least_error(block) * size, rare = 0;
    if (problem->result == CF_GRAD_QUERY) {
        const size_t row = block->lines.first + line;
        const cf_gradient_row *facts = &problem->rows[block->batch->first_row + row];
        shared += 3 * (facts->sum_error * fabs(block->leverage[index]) + facts->shift_error * size);
        rare = 3 * facts->rare_error * fabs(block->leverage[index]);
    }
    // An error that is uniform in [-a, a] has the variance a^2 / 3. By Cauchy and Schwarz, n errors add up to at most
    // sqrt(n) times their root sum of squares.
    const double sigma = root / sqrt(3);
    // The variance over the line's errors is a weighted mean of the squares of this column's factors.
    const double line_errors = block->line_errors[line];
    const double spread = line_errors > 0 ? of_terms * sqrt(block->line_sizes[line] / line_errors) : 0;
    const cf_tolerance usual = cf_tolerance_at(&block->rates, size, size + spread);
    // In f32 the model's errors are those of sums and of exp at their worst.
    const double usual_share = problem->model.is_fused ? USUAL_SHARE : 1;
    return (cf_tolerance){.exact = exact,
                          .bound = sqrt(count) * root + shared + sums.bound,
                          .noise = 6 * sigma + shared + sums.noise,
                          .drift = usual.drift,
                          .typical = (sigma + (shared - rare) / 4) * usual_share + usual.typical,
                          .spread = spread,
                          .loss = cf_loss_of(exact, spread)};
}
