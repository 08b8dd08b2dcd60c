// The conditions that hold for every wrong element, and together for no other.
#include "conformance/explain/inference/clues.h"

typedef enum {
    IS_NAN,
    IS_MINUS_INF,
    IS_PLUS_INF,
    IS_MINUS_ZERO,
    IS_ZERO,
    IS_SUBNORMAL,
    IS_NEGATIVE,
    CLASS_COUNT
} class;

static const char *const class_names[CLASS_COUNT] = {"NaN", "-Inf", "+Inf", "-0", "zero", "subnormal", "negative"};

// A bit for each class.
static unsigned classes_of(double x, cf_dtype dtype) {
    const bool is_subnormal = cf_is_float(dtype) && x != 0 && fabs(x) < cf_pow2(cf_dtypes[dtype].min_exponent);
    return (unsigned)(isnan(x) != 0) << IS_NAN | (unsigned)(x == -INFINITY) << IS_MINUS_INF |
           (unsigned)(x == INFINITY) << IS_PLUS_INF | (unsigned)(x == 0 && signbit(x)) << IS_MINUS_ZERO |
           (unsigned)(x == 0) << IS_ZERO | (unsigned)is_subnormal << IS_SUBNORMAL | (unsigned)(x < 0) << IS_NEGATIVE;
}

// What a condition is about. The earlier ones say more, and are kept where a later one would do as well.
enum {
    NO_TERM,
    HIDDEN_SPECIAL,
    SOME_TERM,
    ALL_NEGATIVE,
    FIRST_OPERAND,
    DUE = FIRST_OPERAND + CF_MAX_OPERANDS,
    SUBJECT_COUNT
};

typedef struct {
    unsigned classes[SUBJECT_COUNT];
} conditions;

// The element of an operand that goes with one of the result, if all the operand's axes are the result's too.
static bool find_counterpart(const cf_inference *inference, size_t operand, size_t index, size_t *out) {
    const cf_call *call = inference->value->producer;
    const cf_shape *shape = &call->in[operand]->shape, *whole = &inference->own->shape;
    *out = 0;
    for (size_t axis = 0; axis < shape->rank; axis++) {
        if (shape->extent[axis] == 1) continue;
        const cf_text name = cf_call_axis_name(call, operand, axis);
        size_t same = 0;
        while (same < whole->rank && strcmp(cf_axis_name(inference->value, same).text, name.text) != 0) same++;
        if (same == whole->rank || whole->extent[same] != shape->extent[axis]) return false;
        *out = *out * shape->extent[axis] + index / cf_axis_stride(whole, same) % whole->extent[same];
    }
    return true;
}

static void examine_terms(cf_model *model, size_t index, conditions *out) {
    const unsigned special = 1U << IS_NAN | 1U << IS_MINUS_INF | 1U << IS_PLUS_INF;
    bool has_term = false;
    model->wants_hidden = true;
    cf_model_list(model, index);
    model->wants_hidden = false;
    for (size_t series = 0, i = 0; series < model->series_count; series++) {
        for (const size_t end = i + model->series[series].count; i < end; i++) {
            const double value = model->terms.values[i], share = model->terms.shares[i];
            if (model->kind == CF_BEST && isnan(share)) continue;
            if (model->series[series].hidden) {
                out->classes[HIDDEN_SPECIAL] |= !isfinite(value);
                continue;
            }
            has_term |= series == 0 && (model->kind == CF_BEST || value != 0 || share != 0);
            if (!isfinite(value)) out->classes[SOME_TERM] |= classes_of(value, CF_F64) & special;
        }
    }
    out->classes[NO_TERM] = !has_term;
    out->classes[ALL_NEGATIVE] = has_term && model->kind == CF_BEST;
    for (size_t i = 0; i < model->series->count; i++)
        if (model->direction * model->terms.shares[i] >= 0) out->classes[ALL_NEGATIVE] = false;
}

static conditions conditions_of(const cf_inference *inference, size_t index) {
    const cf_call *call = inference->value->producer;
    conditions found = {.classes[DUE] = classes_of(cf_number_at(inference->own, index), inference->own->dtype)};
    if (inference->model) examine_terms(inference->model, index, &found);
    for (size_t i = 0, at; call->op->operands[i]; i++)
        if (call->in[i] && call->in[i]->count && find_counterpart(inference, i, index, &at))
            found.classes[FIRST_OPERAND + i] = classes_of(cf_number_at(call->in[i], at), call->in[i]->dtype);
    return found;
}

static bool meets(const conditions *element, const conditions *required) {
    for (size_t i = 0; i < SUBJECT_COUNT; i++)
        if (required->classes[i] & ~element->classes[i]) return false;
    return true;
}

static bool excludes_all(const conditions *required, const conditions *right, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (meets(&right[i], required)) return false;
    return true;
}

static cf_text condition_text(const cf_inference *inference, size_t subject, class kind) {
    const cf_model *model = inference->model;
    if (subject == NO_TERM) return cf_format("none of the %s counts", model->series[0].name);
    if (subject == HIDDEN_SPECIAL)
        return cf_format("some of the %s that should not count hold NaN or Inf", model->series[0].name);
    if (subject == ALL_NEGATIVE) return cf_format("all the %s are negative", model->series[0].name);
    if (subject == SOME_TERM) return cf_format("one of the %s is %s", model->series[0].name, class_names[kind]);
    if (subject == DUE) return cf_format("the value that is due is %s", class_names[kind]);
    return cf_format("'%s' is %s", inference->value->producer->op->operands[subject - FIRST_OPERAND],
                     class_names[kind]);
}

// Whether the magnitudes that are due divide the wrong elements from the others.
static cf_text find_threshold(const cf_inference *inference) {
    enum { FEWEST = 8 };
    const cf_region *region = inference->region;
    double low[2] = {INFINITY, INFINITY}, high[2] = {0, 0}; // Of the right elements, and of the wrong ones.
    if (region->wrong_count < FEWEST || region->defined_count - region->wrong_count < FEWEST) return (cf_text){0};
    for (size_t i = 0; i < inference->own->count && (low[1] > high[0] || high[1] < low[0] || i < 2); i++) {
        const double magnitude = fabs(cf_number_at(inference->own, i));
        low[region->wrong[i]] = fmin(low[region->wrong[i]], magnitude);
        high[region->wrong[i]] = fmax(high[region->wrong[i]], magnitude);
    }
    if (low[1] > high[0]) return cf_format("the magnitude that is due is above %.6g", high[0]);
    return high[1] < low[0] ? cf_format("the magnitude that is due is below %.6g", low[0]) : (cf_text){0};
}

// Whether a gauge divides the sampled wrong elements from the others. Of n and m elements in a random order, the one
// kind comes first with the chance 1 / (n + m choose n).
static cf_text read_gauge(const cf_inference *inference, const cf_gauge *gauge) {
    enum { EXAMINED = 16, LEAST_ODDS = 500 };
    const cf_sample samples[] = {inference->inside, inference->outside, inference->fitted, inference->held};
    double low[2] = {INFINITY, INFINITY}, high[2] = {-INFINITY, -INFINITY}; // Of the right ones, and of the wrong.
    size_t counts[2] = {0};
    double last = NAN;
    for (size_t which = 0; which < CF_COUNT(samples) && !(low[1] <= high[0] && high[1] >= low[0]); which++) {
        const size_t count = CF_MIN(samples[which].count, (size_t)EXAMINED), kind = which / 2;
        for (size_t i = 0; i < count; i++) {
            cf_model_list(inference->model, samples[which].items[i * samples[which].count / count].index);
            const double reading = gauge->read(inference->model);
            low[kind] = fmin(low[kind], reading);
            high[kind] = fmax(high[kind], reading);
            counts[kind] += reading != last || reading == trunc(reading); // The elements of a row count once.
            last = reading;
        }
    }
    double odds = 1;
    for (size_t i = 1; i <= counts[0]; i++) odds *= (double)(counts[1] + i) / (double)i;
    if (odds < LEAST_ODDS) return (cf_text){0};
    if (low[1] > high[0]) return cf_format("%s is %.4g or more; up to %.4g all is well", gauge->name, low[1], high[0]);
    if (high[1] < low[0])
        return cf_format("%s is %.4g or less; from %.4g on all is well", gauge->name, high[1], low[0]);
    return (cf_text){0};
}

static cf_text find_limit(const cf_inference *inference) {
    cf_text text = find_threshold(inference);
    for (const cf_gauge *gauge = inference->model ? inference->model->gauges : NULL;
         gauge && gauge->name && !text.text[0]; gauge++)
        text = read_gauge(inference, gauge);
    return text;
}

// Drops the conditions that are not needed to tell the two kinds apart, the later ones first. A NaN or an Inf
// in an operand is rare enough to be worth naming anyway.
static void prune(conditions *required, const conditions *right, size_t count) {
    for (size_t subject = SUBJECT_COUNT; subject-- > 0;) {
        for (class kind = CLASS_COUNT; kind-- > 0;) {
            const unsigned before = required->classes[subject];
            if (kind <= IS_PLUS_INF && subject >= FIRST_OPERAND && subject < DUE) continue;
            required->classes[subject] &= ~(1U << kind);
            if (!excludes_all(required, right, count)) required->classes[subject] = before;
        }
    }
}

cf_text cf_circumstances(const cf_inference *inference) {
    enum { EXAMINED = 24 };
    const cf_sample samples[] = {inference->fitted, inference->held, inference->inside, inference->outside};
    conditions required, right[2 * EXAMINED];
    size_t right_count = 0;
    memset(&required, 0xff, sizeof required);
    for (size_t which = 0; which < CF_COUNT(samples); which++) {
        const size_t count = CF_MIN(samples[which].count, (size_t)EXAMINED);
        for (size_t i = 0; i < count; i++) {
            const conditions met =
                conditions_of(inference, samples[which].items[i * samples[which].count / count].index);
            if (which >= 2) right[right_count++] = met;
            for (size_t subject = 0; which < 2 && subject < SUBJECT_COUNT; subject++)
                required.classes[subject] &= met.classes[subject];
        }
    }
    // One wrong element in two is negative by chance.
    if (inference->region->wrong_count < CF_SCREENED)
        for (size_t subject = FIRST_OPERAND; subject < SUBJECT_COUNT; subject++)
            required.classes[subject] &= ~(1U << IS_NEGATIVE);
    if (!excludes_all(&required, right, right_count)) return find_limit(inference);
    if (right_count)
        prune(&required, right, right_count);
    else // With nothing to tell apart, only what is rare in itself is worth saying.
        memset(&required.classes[FIRST_OPERAND], 0, (SUBJECT_COUNT - FIRST_OPERAND) * sizeof(unsigned));
    cf_text text = {0};
    for (size_t subject = 0; subject < SUBJECT_COUNT; subject++)
        for (class kind = 0; kind < CLASS_COUNT; kind++)
            if (required.classes[subject] >> kind & 1)
                cf_append(&text, "%s%s", text.text[0] ? " and " : "", condition_text(inference, subject, kind).text);
    return text;
}
