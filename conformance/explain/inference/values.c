// Guesses in which each wrong value follows from the one that is due: a constant, a limit, a factor or an offset.
#include "conformance/explain/inference/inference.h"
#include "conformance/verdict/verdict.h"

#include <float.h>

cf_text cf_constant_text(double value) {
    static const struct {
        double magnitude;
        const char *name;
    } known[] = {{FLT_MIN, "the smallest normal f32"}, {FLT_TRUE_MIN, "the smallest f32"},
                 {0x1p-14, "the smallest normal f16"}, {FLT_MAX, "the largest f32"},
                 {65504, "the largest f16"},           {448, "the largest f8e4m3fn"},
                 {57344, "the largest f8e5m2"},        {INT32_MAX, "the largest i32"}};
    if (isnan(value)) return cf_format("NaN");
    if (isinf(value)) return cf_format(value < 0 ? "-Inf" : "+Inf");
    cf_text text = cf_format(value == trunc(value) && fabs(value) < 0x1p32 ? "%.0f" : "%.6g", value);
    for (size_t i = 0; i < CF_COUNT(known); i++)
        if (fabs(value) == known[i].magnitude) cf_append(&text, " (%s%s)", value < 0 ? "minus " : "", known[i].name);
    return text;
}

// The numbers are the lowest value and the highest.
static cf_prediction clamp(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const double own = cf_number_at(inference->own, witness->index);
    if (isnan(own) || (own > guess->numbers[0] && own < guess->numbers[1])) return (cf_prediction){witness->due};
    return (cf_prediction){own <= guess->numbers[0] ? guess->numbers[0] : guess->numbers[1]};
}

static cf_text constant_cause(const cf_inference *inference, const cf_witness *witness) {
    const char *name = inference->own->name;
    if (cf_get(inference->theirs, witness->index) == cf_poison(inference->own->dtype))
        return cf_format("'%s' was never written: it still holds the runner's poison", name);
    if (witness->theirs == 0) return cf_format("'%s' is zero: it was never written, or it was cleared", name);
    cf_text text = cf_format("'%s' holds the constant %s", name, cf_constant_text(witness->theirs).text);
    if (isinf(witness->due)) cf_append(&text, " in place of %s", cf_constant_text(witness->due).text);
    return text;
}

static cf_text limit_cause(const cf_inference *inference, double limit, bool is_floor) {
    const cf_model *model = inference->model;
    const cf_text number = cf_constant_text(limit);
    if (!model || model->kind != CF_BEST)
        return cf_format("'%s' is clamped: no value is %s %s", inference->own->name, is_floor ? "below" : "above",
                         number.text);
    cf_text text = cf_format("the value %s takes part, and wins wherever all the %s are %s: it is the initial value",
                             number.text, model->series[0].name, is_floor ? "lower" : "higher");
    for (size_t i = 0; i < model->series_count; i++)
        if (model->series[i].hidden) cf_append(&text, ", or it is read from the %s", model->series[i].name);
    return text;
}

// A limit differs from a constant only if some elements lie within it, or if the op takes an extreme anyway.
static void guess_limits(cf_inference *inference, double constant) {
    const cf_witness *first = inference->fitted.items;
    const bool is_floor = first->due < constant, seeks_best = inference->model && inference->model->kind == CF_BEST;
    // A search's index is not what it compares.
    if (seeks_best && (inference->model->direction == 0 || inference->value->result)) return;
    if (!isfinite(constant) || !isfinite(first->due) ||
        (!seeks_best && inference->inside.count + inference->outside.count < CF_SCREENED))
        return;
    const cf_guess limit = {"limit",
                            limit_cause(inference, constant, is_floor),
                            clamp,
                            1,
                            .numbers = {is_floor ? constant : -INFINITY, is_floor ? INFINITY : constant},
                            .is_global = true};
    cf_propose(inference, &limit);
    if (constant == 0 || seeks_best) return;
    cf_propose(inference, &(cf_guess){"limit",
                                      cf_format("'%s' saturates: no magnitude is above %s", inference->own->name,
                                                cf_constant_text(fabs(constant)).text),
                                      clamp, 1, .numbers = {-fabs(constant), fabs(constant)}, .is_global = true});
}

static cf_prediction constant(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    return (cf_prediction){guess->numbers[0]};
}

static cf_prediction operand(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    return (cf_prediction){cf_number_at(guess->data, witness->index)};
}

static cf_prediction without_terms(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const cf_model *model = inference->model;
    cf_model_list(model, witness->index);
    double rest = 0;
    for (size_t i = 1; i < model->series_count; i++)
        if (!model->series[i].hidden)
            rest += cf_sum_terms(model, cf_series_start(model, i), cf_series_start(model, i + 1)).values;
    return (cf_prediction){cf_number(inference->own->dtype, cf_from_double(inference->own->dtype, rest))};
}

// A sum that is shorter than a tile is all tail.
static void guess_no_terms(cf_inference *inference) {
    enum { LARGEST_TILE = 64 };
    const cf_model *model = inference->model;
    if (!model || model->kind != CF_SUM || model->series->count >= LARGEST_TILE) return;
    const cf_text text =
        cf_format("a dropped tail: the %s do not fill a tile, and all are left out", model->series->name);
    cf_propose(inference, &(cf_guess){"dropped_tail", text, without_terms, 1});
}

void cf_guess_constants(cf_inference *inference) {
    const cf_witness *first = inference->fitted.items;
    const cf_call *call = inference->value->producer;
    const bool is_blank =
        first->theirs == 0 || cf_get(inference->theirs, first->index) == cf_poison(inference->own->dtype);
    guess_limits(inference, first->theirs);
    // Values that only lie close together are no constant.
    size_t equal = 0;
    for (const cf_witness *at = first; at < first + inference->fitted.count; at++)
        equal += cf_misfit(at, first->theirs) == 0;
    if (is_blank || equal == inference->fitted.count)
        cf_propose(inference, &(cf_guess){is_blank ? "unwritten" : "constant", constant_cause(inference, first),
                                          constant, 1, .numbers = {first->theirs}});
    guess_no_terms(inference);
    for (size_t i = 0; call->op->operands[i]; i++) {
        if (!call->in[i] || !cf_shape_equal(&call->in[i]->shape, &inference->own->shape)) continue;
        const cf_text text = cf_format("'%s' is left as '%s' was: nothing was written over it", inference->own->name,
                                       call->op->operands[i]);
        cf_propose(inference, &(cf_guess){"unwritten", text, operand, 1, .data = call->in[i]});
    }
}

// The kernel may have rounded the value before it changed it.
static cf_prediction affine(const cf_inference *inference, const cf_witness *witness, double factor, double offset) {
    const double scaled = factor * witness->due;
    return (cf_prediction){scaled + offset, fabs(factor) * witness->spread, cf_rounding_slack(inference, scaled)};
}

static cf_prediction scale_and_shift(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    return affine(inference, witness, guess->numbers[0], guess->numbers[1]);
}

// The sums from which least squares takes a factor alone, or an offset alone.
typedef struct {
    double due_squares, products, weights, excess;
} moments;

static void add_moments(moments *sums, double due, double theirs, double size) {
    if (!isfinite(due) || !isfinite(theirs)) return;
    const double weight = 1 / (size * size);
    sums->due_squares += weight * due * due;
    sums->products += weight * due * theirs;
    sums->weights += weight;
    sums->excess += weight * (theirs - due);
}

static cf_text factor_cause(const char *name, double factor) {
    static const struct {
        double factor;
        const char *meaning;
    } known[] = {{-1, "its sign is wrong"},
                 {M_LOG2E, "that is log2 e, as for a logarithm in base 2"},
                 {M_LN2, "that is ln 2, as for a natural logarithm where base 2 is due"}};
    cf_text text = cf_format("'%s' is multiplied by %.4g", name, factor);
    for (size_t i = 0; i < CF_COUNT(known); i++)
        if (fabs(factor / known[i].factor - 1) < CF_ROUNDED_CONSTANT) cf_append(&text, "; %s", known[i].meaning);
    return text;
}

// The numbers are the modulus and the lowest value.
static cf_prediction wrap(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const double modulus = guess->numbers[0];
    return (cf_prediction){witness->due - modulus * floor((witness->due - guess->numbers[1]) / modulus)};
}

// The modulus is the largest power of two that divides every error.
static void guess_wrap(cf_inference *inference) {
    uint64_t errors = 0;
    bool is_signed = false;
    for (size_t i = 0; i < inference->fitted.count; i++) {
        const cf_witness *witness = &inference->fitted.items[i];
        errors |= cf_get(inference->own, witness->index) - cf_get(inference->theirs, witness->index);
        is_signed |= witness->theirs < 0;
    }
    const int bits = errors ? __builtin_ctzll(errors) : 0;
    const double modulus = cf_pow2(bits);
    if (bits < 2) return;
    const cf_text text = cf_format("'%s' wraps round: only its low %d bits are kept, so it counts modulo %.0f",
                                   inference->own->name, bits, modulus);
    cf_propose(inference, &(cf_guess){"wrapped", text, wrap, 1, .numbers = {modulus, is_signed ? -modulus / 2 : 0}});
}

void cf_guess_factors(cf_inference *inference) {
    const char *name = inference->own->name;
    moments sums = {0};
    for (const cf_witness *at = inference->fitted.items; at < inference->fitted.items + inference->fitted.count; at++)
        add_moments(&sums, at->due, at->theirs, at->size);
    const double factor = sums.products / sums.due_squares, offset = sums.excess / sums.weights;
    if (isnormal(factor))
        cf_propose(inference, &(cf_guess){"factor", factor_cause(name, factor), scale_and_shift, 1, {factor, 0}});
    if (isnormal(offset))
        cf_propose(
            inference,
            &(cf_guess){
                "offset", cf_format("'%s' has %.4g added to it", name, offset), scale_and_shift, 1, {1, offset}});
    if (!cf_is_float(inference->own->dtype)) guess_wrap(inference);
}

typedef struct {
    size_t stride, extent; // Of the axis that a line runs along.
    bool scales;           // Otherwise a line has an offset.
} line_fit;

// A line's factor or offset, from its elements other than this one. The interpreter's values stand for those due.
static double fit_line(const cf_inference *inference, const line_fit *line, size_t index) {
    enum { NEIGHBOURS = 64 };
    const size_t place = index / line->stride % line->extent, first = index - place * line->stride;
    moments sums = {0};
    for (size_t step = 1; step < CF_MIN(line->extent, (size_t)NEIGHBOURS); step++) {
        const size_t other = first + (place + step) % line->extent * line->stride;
        add_moments(&sums, cf_number_at(inference->own, other), cf_number_at(inference->theirs, other), 1);
    }
    return line->scales ? sums.products / sums.due_squares : sums.excess / sums.weights;
}

static cf_prediction by_line(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const line_fit *line = guess->data;
    const double fitted = fit_line(inference, line, witness->index);
    cf_prediction predicted = affine(inference, witness, line->scales ? fitted : 1, line->scales ? 0 : fitted);
    predicted.slack += cf_rounding_slack(inference, witness->size); // The neighbours were rounded too.
    return predicted;
}

static void guess_line(cf_inference *inference, size_t axis, bool scales) {
    enum { PRICE_IN_PARAMETERS = 8 };
    const cf_shape *shape = &inference->own->shape;
    const line_fit line = {cf_axis_stride(shape, axis), shape->extent[axis], scales};
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < inference->fitted.count; i++) {
        const double fitted = fit_line(inference, &line, inference->fitted.items[i].index);
        low = fmin(low, fitted);
        high = fmax(high, fitted);
    }
    const cf_text text = cf_format(
        "'%s' is right but for %s that all the %s of a line share; it ranges from %.4g to %.4g", inference->own->name,
        scales ? "a factor" : "an offset", cf_axis_name(inference->value, axis).text, low, high);
    const void *data = cf_keep(inference, &line, sizeof line);
    if (data)
        cf_propose(inference, &(cf_guess){scales ? "line_factor" : "line_offset", text, by_line, PRICE_IN_PARAMETERS,
                                          .data = data});
}

void cf_guess_lines(cf_inference *inference) {
    enum { SHORTEST_LINE = 8 };
    const cf_shape *shape = &inference->own->shape;
    for (size_t axis = shape->rank; axis-- > 0 && axis + 2 >= shape->rank;) {
        if (shape->extent[axis] < SHORTEST_LINE || shape->extent[axis] == inference->own->count) continue;
        guess_line(inference, axis, true);
        guess_line(inference, axis, false);
    }
}
