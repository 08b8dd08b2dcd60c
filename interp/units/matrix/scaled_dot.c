// The rules of instructions with block scales, as docs/targets.md states them. A double holds each scaled term exactly.
#include "interp/numbers/real.h"
#include "interp/units/matrix/dot.h"

#include <math.h>

enum { NO_EXPONENT = CF_NO_FLOOR };

typedef struct {
    const cf_mma_unit *unit;
    cf_matrix a, b;
    size_t depth;
    const double *a_scales, *b_scales;
} operands;

// Two factors, or two scales, multiplied.
typedef struct {
    double value;
    int exponent;
} term;

static term term_of(double x, double y, int x_least, int y_least) {
    const double value = x * y;
    if (value == 0 || !isfinite(value)) return (term){value, NO_EXPONENT};
    return (term){value, CF_MAX(ilogb(x), x_least) + CF_MAX(ilogb(y), y_least)};
}

static term product_at(const operands *in, size_t k) {
    if (k >= in->depth) return (term){0, NO_EXPONENT};
    return term_of(cf_to_double(in->a.dtype, cf_matrix_get(in->a, 0, k)),
                   cf_to_double(in->b.dtype, cf_matrix_get(in->b, k, 0)), in->unit->a_min_exponent,
                   in->unit->b_min_exponent);
}

static term scales_at(const operands *in, size_t k) {
    const int least = cf_dtypes[in->unit->scale].min_exponent;
    if (k >= in->depth) return (term){0, NO_EXPONENT};
    return term_of(in->a_scales[k / CF_SCALE_GROUP], in->b_scales[k / CF_SCALE_GROUP], least, least);
}

static double ieee_step(const operands *in, size_t k, double c) {
    return (float)((float)(product_at(in, k).value * scales_at(in, k).value) + c);
}

// Each product is a term, and takes on the exponents of its scales.
static double products_step(const operands *in, size_t first, double c) {
    const size_t count = (size_t)in->unit->rule.block;
    double terms[CF_MAX_BLOCK];
    int largest = NO_EXPONENT;
    for (size_t i = 0; i < count; i++) {
        const term product = product_at(in, first + i), scales = scales_at(in, first + i);
        terms[i] = product.value * scales.value;
        if (terms[i] != 0) largest = CF_MAX(largest, product.exponent + scales.exponent);
    }
    return cf_aligned_sum(in->unit, terms, count, largest, c);
}

// Each group's exact sum is a term. Its exponent is that of the scales alone, even if its products cancel.
static double groups_step(const operands *in, size_t first, double c) {
    const size_t count = (size_t)in->unit->rule.block / CF_SCALE_GROUP;
    double terms[CF_MAX_K / CF_SCALE_GROUP];
    int largest = NO_EXPONENT;
    for (size_t group = 0; group < count; group++, first += CF_SCALE_GROUP) {
        const term scales = scales_at(in, first);
        double sum = 0;
        for (size_t k = first; k < first + CF_SCALE_GROUP; k++) {
            const double product = product_at(in, k).value;
            sum += product;
            if (product != 0) largest = CF_MAX(largest, scales.exponent);
        }
        terms[group] = sum * scales.value;
    }
    return cf_aligned_sum(in->unit, terms, count, largest, c);
}

uint64_t cf_scaled_dot(const cf_mma_unit *unit, cf_matrix a, cf_matrix b, size_t depth, const double *a_scales,
                       const double *b_scales, uint64_t c) {
    static double (*const steps[CF_RULE_COUNT])(const operands *, size_t, double) = {
        [CF_RULE_IEEE] = ieee_step, [CF_RULE_NVIDIA] = products_step, [CF_RULE_NVIDIA_FP4] = groups_step};
    const operands in = {unit, a, b, depth, a_scales, b_scales};
    for (size_t first = 0; first < depth; first += (size_t)unit->rule.block) {
        const double d = steps[unit->rule.kind](&in, first, cf_to_double(CF_F32, c));
        c = isnan(d) ? unit->nan : cf_f32_bits((float)d);
    }
    return c;
}
