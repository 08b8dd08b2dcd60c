// Where the wrong elements lie, and what they have in common.
#include "conformance/explain/diagnosis.h"

#include <math.h>
#include <stdlib.h>

enum { LISTED_RANGES = 6, LARGEST_PERIOD = 64, LARGEST_TILE = 256 };

static bool is_wrong(const cf_symptoms *symptoms, size_t i) {
    const cf_tensor *own = &symptoms->wrong->value->tensor;
    const uint64_t a = cf_get(own, i), b = cf_get(&symptoms->wrong->tensor, i);
    if (own->undefined && own->undefined[i]) return false;
    return symptoms->rejected ? symptoms->rejected[i]
                              : a != b && !(cf_is_nan(own->dtype, a) && cf_is_nan(own->dtype, b));
}

static void append_ranges(cf_text *text, const bool *hit, size_t extent) {
    size_t ranges = 0;
    for (size_t first = 0, end; first < extent; first = end + 1) {
        for (end = first; end < extent && hit[end];) end++;
        if (end == first) continue;
        if (ranges++ == LISTED_RANGES) {
            cf_append(text, ", ...");
            return;
        }
        cf_append(text, "%s%zu", ranges > 1 ? ", " : "", first);
        if (end > first + 1) cf_append(text, "-%zu", end - 1);
    }
}

// The smallest period, seen at least twice, in which the same places are hit.
static size_t period_of(const bool *hit, size_t extent) {
    for (size_t period = 2; period <= LARGEST_PERIOD && 2 * period <= extent; period *= 2)
        if (memcmp(hit, hit + period, extent - period) == 0) return period;
    return 0;
}

static void append_tile(cf_text *text, const bool *hit, size_t extent, size_t count) {
    const size_t first = (size_t)((const bool *)memchr(hit, 1, extent) - hit), end = first + count;
    if (count < 2 || memchr(hit + first, 0, count)) return;
    for (size_t tile = 8; tile <= LARGEST_TILE; tile *= 2) {
        if (first % tile || count > tile || (count < tile && end < extent)) continue;
        const char *last = count < tile ? "the last, partial" : "the last";
        cf_append(text, ", which is %s tile of %zu", end < extent ? "one" : last, tile);
        return;
    }
}

static cf_text axis_name(const cf_value *value, size_t axis) {
    const cf_call *call = value->producer;
    const cf_setting *lane_axis = cf_call_setting(call, "axis");
    const size_t from_end = value->tensor.shape.rank - axis;
    if (lane_axis) return (size_t)lane_axis->integer == axis ? cf_format("lanes") : cf_format("axis %zu", axis);
    const bool is_fragment = call->op->locate && call->op->locate(call, 1).slot == 1;
    if (is_fragment && from_end <= 2) return cf_format(from_end == 2 ? "lanes" : "slots");
    const bool is_matrix =
        value->tensor.shape.rank >= 2 && !cf_attribute(call, "maps") && !cf_attribute(call, "layout") && !value->result;
    return is_matrix && from_end <= 2 ? cf_format(from_end == 2 ? "rows" : "columns") : cf_format("axis %zu", axis);
}

// Returns whether the errors keep to a part of the axis.
static bool describe_axis(const cf_symptoms *symptoms, size_t axis, json_t *lines) {
    const cf_tensor *own = &symptoms->wrong->value->tensor;
    const size_t extent = own->shape.extent[axis], inner = cf_shape_span(&own->shape, axis + 1, own->shape.rank);
    bool *hit = calloc(extent, sizeof *hit);
    size_t count = 0;
    for (size_t i = 0; hit && i < own->count; i++) {
        if (!is_wrong(symptoms, i) || hit[i / inner % extent]) continue;
        hit[i / inner % extent] = true;
        count++;
    }
    if (count && count < extent) {
        const size_t period = period_of(hit, extent);
        cf_text text = cf_format("%s: %zu of %zu, at ", axis_name(symptoms->wrong->value, axis).text, count, extent);
        append_ranges(&text, hit, period ? period : extent);
        if (period) cf_append(&text, " of every %zu", period);
        append_tile(&text, hit, extent, count);
        json_array_append_new(lines, json_string(text.text));
    }
    free(hit);
    return count < extent;
}

// The factor that takes the interpreter's values nearest to the others, if it accounts for most of the error; else 1.
static double common_factor(const cf_expectation *output, double share) {
    const cf_tensor *own = &output->value->tensor;
    double sizes = 0, errors = 0, both = 0;
    for (size_t i = 0; i < own->count; i++) {
        const double x = cf_to_double(own->dtype, cf_get(own, i)),
                     error = cf_to_double(own->dtype, cf_get(&output->tensor, i)) - x;
        if (!isfinite(error)) continue;
        sizes += x * x;
        errors += error * error;
        both += x * error;
    }
    return own->count >= 8 && both * both > share * sizes * errors ? 1 + both / sizes : 1;
}

static void describe_values(const cf_symptoms *symptoms, json_t *lines) {
    const cf_tensor *own = &symptoms->wrong->value->tensor, *theirs = &symptoms->wrong->tensor;
    size_t wrong = 0, zeros = 0, specials = 0, smaller = 0;
    double largest = 0;
    for (size_t i = 0; i < own->count; i++) {
        if (!is_wrong(symptoms, i)) continue;
        const double x = cf_to_double(own->dtype, cf_get(own, i)), y = cf_to_double(own->dtype, cf_get(theirs, i));
        wrong++;
        zeros += y == 0;
        specials += !isfinite(y);
        smaller += fabs(y) < fabs(x);
        if (isfinite(x - y)) largest = fmax(largest, fabs(x - y));
    }
    const double factor = common_factor(symptoms->wrong, 0.7);
    cf_text text = cf_format("%zu of the %zu elements of '%s' are wrong", wrong, own->count, own->name);
    if (largest > 0) cf_append(&text, ", by up to %.3g", largest);
    if (specials) cf_append(&text, "; %zu are NaN or Inf", specials);
    if (wrong && zeros == wrong)
        cf_append(&text, "; all are zero, as if never written or cleared");
    else if (factor != 1)
        cf_append(&text, "; the values are about %.4g times those due", factor);
    else if (wrong >= 8 && !specials && (!smaller || smaller == wrong))
        cf_append(&text, "; all are too %s in magnitude", smaller ? "small" : "large");
    json_array_append_new(lines, json_string(text.text));
}

json_t *cf_describe_errors(const cf_symptoms *symptoms) {
    json_t *lines = json_array();
    bool confined = false;
    describe_values(symptoms, lines);
    for (size_t axis = 0; axis < symptoms->wrong->tensor.shape.rank; axis++)
        confined |= describe_axis(symptoms, axis, lines);
    if (!confined && symptoms->wrong->tensor.count > 1)
        json_array_append_new(lines, json_string("they keep to no part of any axis"));
    return lines;
}

static int ascending(const void *first, const void *second) {
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

// Errors count relative to their row's size. Short rows are taken several at a time.
bool cf_errors_are_diffuse(const cf_expectation *output) {
    const cf_tensor *own = &output->value->tensor;
    const size_t row = own->shape.rank ? own->shape.extent[own->shape.rank - 1] : 1;
    const size_t length = row ? cf_round_up(32, row) : 1;
    double *shares = calloc(own->count / length + 1, sizeof *shares), squares = 0, fourth_powers = 0;
    size_t rows = 0;
    for (size_t first = 0; shares && first + length <= own->count; first += length) {
        double size = 0, second = 0, fourth = 0;
        for (size_t i = first; i < first + length; i++) {
            const double x = cf_to_double(own->dtype, cf_get(own, i)),
                         error = x - cf_to_double(own->dtype, cf_get(&output->tensor, i));
            size += x * x;
            second += error * error;
            fourth += error * error * error * error;
        }
        if (!(size > 0 && isfinite(second))) continue;
        shares[rows++] = second / size;
        squares += second / size;
        fourth_powers += fourth / size / size;
    }
    if (rows) qsort(shares, rows, sizeof *shares, ascending);
    // Normal errors would give a third of the elements.
    const bool diffuse = rows && shares[rows - 1] < 30 * shares[rows / 4] &&
                         squares * squares / fourth_powers > (double)(rows * length) / 15;
    free(shares);
    return diffuse && common_factor(output, 0.5) == 1;
}
