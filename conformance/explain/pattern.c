// Where the wrong elements lie, and what they have in common.
#include "conformance/explain/diagnosis.h"
#include "conformance/explain/terms.h"

#include <math.h>
#include <stdlib.h>

// A factor is worth a word if it accounts for 70% of the squared error, and errors are no noise if it accounts for
// half.
static const double NOTABLE_SHARE = 0.7, TELLING_SHARE = 0.5;
// Rounding gives the worst row under 30 times the squared error of a quiet one. Normal errors are spread as if a third
// of the elements had them all; a fifteenth leaves room for longer tails.
enum { UNEVEN_ROWS = 30, SPREAD_OVER_ONE_IN = 15, SHORTEST_ROW = 32 };

// The factor that takes the interpreter's values nearest to the others, if it accounts for most of the error; else 1.
static double common_factor(const cf_expectation *output, double share) {
    const cf_tensor *own = &output->value->tensor;
    double sizes = 0, errors = 0, both = 0;
    for (size_t i = 0; i < own->count; i++) {
        const double x = cf_number_at(own, i), error = cf_number_at(&output->tensor, i) - x;
        if (!isfinite(error)) continue;
        sizes += x * x;
        errors += error * error;
        both += x * error;
    }
    return own->count >= CF_CONVINCING_ELEMENTS && both * both > share * sizes * errors ? 1 + both / sizes : 1;
}

static void describe_values(const cf_region *region, json_t *lines) {
    const cf_tensor *own = &region->output->value->tensor, *theirs = &region->output->tensor;
    size_t wrong = 0, zeros = 0, specials = 0, smaller = 0;
    double largest = 0;
    for (size_t i = 0; i < own->count; i++) {
        if (!region->wrong[i]) continue;
        const double x = cf_number_at(own, i), y = cf_number_at(theirs, i);
        wrong++;
        zeros += y == 0;
        specials += !isfinite(y);
        smaller += fabs(y) < fabs(x);
        if (isfinite(x - y)) largest = fmax(largest, fabs(x - y));
    }
    const double factor = common_factor(region->output, NOTABLE_SHARE);
    cf_text text =
        cf_format("%zu of the %zu elements of '%s' are wrong", wrong + region->stray_count, own->count, own->name);
    if (largest > 0) cf_append(&text, ", by up to %.3g", largest);
    if (specials) cf_append(&text, "; %zu are NaN or Inf", specials);
    if (wrong && zeros == wrong)
        cf_append(&text, "; all are zero, as if never written or cleared");
    else if (factor != 1)
        cf_append(&text, "; a factor of about %.4g would account for much of the error, but not for all", factor);
    else if (wrong >= CF_CONVINCING_ELEMENTS && !specials && (!smaller || smaller == wrong))
        cf_append(&text, "; all are too %s in magnitude", smaller ? "small" : "large");
    json_array_append_new(lines, json_string(text.text));
}

void cf_describe_errors(const cf_region *region, json_t *lines) {
    describe_values(region, lines);
    for (size_t axis = 0; axis < region->output->tensor.shape.rank; axis++) {
        const cf_text text = cf_region_axis_text(region, axis);
        if (text.text[0]) json_array_append_new(lines, json_string(text.text));
    }
    if (cf_region_is_whole(region) && region->wrong_count < region->defined_count)
        json_array_append_new(lines, json_string("they keep to no part of any axis"));
}

static int ascending(const void *first, const void *second) {
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

// Errors count relative to their row's size. Short rows are taken several at a time.
bool cf_errors_are_diffuse(const cf_expectation *output) {
    const cf_tensor *own = &output->value->tensor;
    const size_t row = own->shape.rank ? own->shape.extent[own->shape.rank - 1] : 1;
    const size_t length = row ? cf_round_up(SHORTEST_ROW, row) : 1;
    double *shares = calloc(own->count / length + 1, sizeof *shares), squares = 0, fourth_powers = 0;
    size_t rows = 0;
    for (size_t first = 0; shares && first + length <= own->count; first += length) {
        double size = 0, second = 0, fourth = 0;
        for (size_t i = first; i < first + length; i++) {
            const double x = cf_number_at(own, i), error = x - cf_number_at(&output->tensor, i);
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

    const bool diffuse = rows && shares[rows - 1] < UNEVEN_ROWS * shares[rows / 4] &&
                         squares * squares / fourth_powers > (double)(rows * length) / SPREAD_OVER_ONE_IN;
    free(shares);
    return diffuse && common_factor(output, TELLING_SHARE) == 1;
}
