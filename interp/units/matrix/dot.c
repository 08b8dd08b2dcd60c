// Each rule as docs/targets.md states it. A double holds every product and every aligned sum here exactly, so the
// only roundings are the ones that are spelled out.
#include "interp/units/matrix/dot.h"

#include "interp/numbers/conversion.h"

#include <math.h>

enum { NO_EXPONENT = CF_NO_FLOOR, F32_MIN_EXPONENT = -126 };

// The factors of one step.
typedef struct {
    size_t count;
    double a[CF_MAX_BLOCK], b[CF_MAX_BLOCK];
} block;

// floor(log2 |x|). Zeros take no part in any maximum.
static int lead(double x) { return x == 0 ? NO_EXPONENT : (int)(cf_f64_bits(x) >> 52 & 0x7ff) - 1023; }
static int exponent(double x, int min_exponent) { return x == 0 ? NO_EXPONENT : CF_MAX(lead(x), min_exponent); }
static double truncate_to_grid(double x, int grid) { return trunc(x * cf_pow2(-grid)) * cf_pow2(grid); }
static double floor_to_grid(double x, int grid) { return floor(x * cf_pow2(-grid)) * cf_pow2(grid); }
static double flush_f32(double x) { return fabs(x) < 0x1p-126 ? copysign(0, x) : x; }

static double flush_factor(double x, int min_exponent) { return lead(x) < min_exponent ? copysign(0, x) : x; }

static double product(const block *terms, size_t k) { return terms->a[k] * terms->b[k]; }

// A product's exponent is the sum of its factors', so its significand may come close to 4.
static int largest_product_exponent(const cf_mma_unit *unit, const block *terms) {
    int largest = NO_EXPONENT;
    for (size_t k = 0; k < terms->count; k++) {
        const int sum = exponent(terms->a[k], unit->a_min_exponent) + exponent(terms->b[k], unit->b_min_exponent);
        if (product(terms, k) != 0) largest = CF_MAX(largest, sum);
    }
    return largest;
}

static double sum_on_grid(const block *terms, int grid, double (*cut)(double, int)) {
    double sum = 0;
    for (size_t k = 0; k < terms->count; k++) sum += cut(product(terms, k), grid);
    return sum;
}

// Inf or NaN exactly when IEEE arithmetic would give one from special operands.
static double plain_sum(const block *terms, double c) {
    for (size_t k = 0; k < terms->count; k++) c += product(terms, k);
    return c;
}

// The products whose k has `bit` set as in `value`.
static block half_of(const block *terms, size_t bit, size_t value) {
    block half;
    half.count = 0;
    for (size_t k = 0; k < terms->count; k++) {
        if ((k & bit) != value) continue;
        half.a[half.count] = terms->a[k];
        half.b[half.count++] = terms->b[k];
    }
    return half;
}

static double rounded(cf_dtype dtype, double x, cf_rounding rounding) {
    return cf_to_double(dtype, cf_round(dtype, cf_real_from_double(x), rounding));
}

static double nearest(const cf_mma_unit *unit, double x) {
    if (unit->accumulator == CF_F64) return x;
    return unit->accumulator == CF_F32 ? (float)x : rounded(unit->accumulator, x, CF_NEAREST);
}

static double positive_zero(double x) { return x == 0 ? 0 : x; }

// Rounding a sum of two f32 or narrower numbers to f64 first never changes the result.
static double ieee_step(const cf_mma_unit *unit, const block *terms, double c) {
    return nearest(unit, nearest(unit, product(terms, 0)) + c);
}

static double fma_step(const cf_mma_unit *unit, const block *terms, double c) {
    if (unit->accumulator == CF_F64) return fma(terms->a[0], terms->b[0], c);
    return fmaf((float)terms->a[0], (float)terms->b[0], (float)c);
}

double cf_aligned_sum(const cf_mma_unit *unit, const double *terms, size_t count, int largest_exponent, double c) {
    double plain = c;
    for (size_t k = 0; k < count; k++) plain += terms[k];
    if (!isfinite(plain)) return plain;
    const int largest = CF_MAX(largest_exponent, exponent(c, cf_dtypes[unit->accumulator].min_exponent));
    const int grid = CF_MAX(largest, cf_mma_floor(unit)) - unit->rule.alignment_bits;
    double sum = truncate_to_grid(c, grid);
    for (size_t k = 0; k < count; k++) sum += truncate_to_grid(terms[k], grid);

    const bool to_f32 = unit->accumulator == CF_F32;
    const cf_rounding rounding = {to_f32 != unit->rule.rounds_otherwise ? CF_TOWARD_ZERO : CF_NEAREST_EVEN,
                                  unit->rule.flushes_sums ? CF_FLUSH_AFTER_ROUNDING : CF_KEEP_SUBNORMALS,
                                  .dropped_bits = to_f32 ? unit->rule.dropped_bits : 0};
    if (fabs(sum) >= (to_f32 ? 0x1p128 : 0x1p16)) return copysign(INFINITY, sum);
    return positive_zero(rounded(unit->accumulator, sum, rounding));
}

static double nvidia_step(const cf_mma_unit *unit, const block *terms, double c) {
    double products[CF_MAX_BLOCK];
    for (size_t k = 0; k < terms->count; k++) products[k] = product(terms, k);
    return cf_aligned_sum(unit, products, terms->count, largest_product_exponent(unit, terms), c);
}

static double nvidia_fp8_as_f16_step(const cf_mma_unit *unit, const block *terms, double c) {
    const block first = half_of(terms, 2, 0), second = half_of(terms, 2, 2);
    return nearest(unit, nvidia_step(unit, &second, nvidia_step(unit, &first, 0)) + c);
}

// From sm_80, ptxas computes m8n8k4 with scalar f32 instructions. A product of f16 values is exact there.
static double scalar_quad_pair_step(const cf_mma_unit *unit, const block *terms, double c) {
    const float p[] = {(float)product(terms, 0), (float)product(terms, 1), (float)product(terms, 2),
                       (float)product(terms, 3)};
    if (unit->accumulator == CF_F32) return (float)c + (0 + p[0] + p[1] + p[2] + p[3]);
    return nearest(unit, (float)c + (p[0] + p[1]) + (p[2] + p[3]));
}

// The driver flushes f32 subnormals, which only c can be.
static double c_last_step(const cf_mma_unit *unit, const block *terms, double c) {
    double sum = nearest(unit, product(terms, 0));
    for (size_t k = 1; k < terms->count; k++) sum = nearest(unit, sum + nearest(unit, product(terms, k)));
    return nearest(unit, sum + flush_f32(c));
}

static double cdna1_step(const cf_mma_unit *unit, const block *terms, double c) {
    if (!isfinite(plain_sum(terms, c))) return plain_sum(terms, c);
    double addends[CF_MAX_BLOCK + 1] = {c};
    for (size_t k = 0; k < terms->count; k++) addends[k + 1] = product(terms, k);
    return cf_to_double(CF_F32, cf_round(CF_F32, cf_real_sum(addends, terms->count + 1), CF_NEAREST));
}

static double cdna2_step(const cf_mma_unit *unit, const block *terms, double c) {
    double sums[CF_MAX_BLOCK] = {0};
    for (size_t k = 0; k < terms->count; k++)
        sums[k] = flush_f32(nearest(unit, flush_factor(terms->a[k], unit->a_min_exponent) *
                                              flush_factor(terms->b[k], unit->b_min_exponent)));
    for (size_t count = terms->count; count > 1; count /= 2)
        for (size_t i = 0; i < count / 2; i++) sums[i] = flush_f32(nearest(unit, sums[2 * i] + sums[2 * i + 1]));
    return flush_f32(nearest(unit, sums[0] + flush_f32(c)));
}

static double cdna3_step(const cf_mma_unit *unit, const block *terms, double c) {
    double special = c;
    for (size_t k = 0; k < terms->count; k++)
        special += fabs(product(terms, k)) >= 0x1p128 ? copysign(INFINITY, product(terms, k)) : product(terms, k);
    if (!isfinite(special)) return special;

    const int e = largest_product_exponent(unit, terms), t = CF_MAX(e, CF_MAX(lead(c), F32_MIN_EXPONENT));
    const double products = sum_on_grid(terms, e - 24, truncate_to_grid);
    const double sum = floor_to_grid(products, t - 32) + floor_to_grid(c, t - 24);
    return nearest(unit, floor_to_grid(sum, lead(sum) - 31));
}

static double cdna3_fp8_step(const cf_mma_unit *unit, const block *terms, double c) {
    if (!isfinite(plain_sum(terms, c))) return plain_sum(terms, c);
    const int e = largest_product_exponent(unit, terms);
    double products = 0;
    for (size_t parity = 0; parity < 2; parity++) {
        const block half = half_of(terms, 1, parity);
        const double sum = sum_on_grid(&half, largest_product_exponent(unit, &half) - 24, truncate_to_grid);
        products += floor_to_grid(sum, e - 24);
    }
    const int c_exponent = CF_MAX(lead(c), F32_MIN_EXPONENT), t = CF_MAX(e, c_exponent);
    return nearest(unit, floor_to_grid(products, t - 31) + (c_exponent < t - 25 ? 0 : floor_to_grid(c, t - 24)));
}

static double rdna3_step(const cf_mma_unit *unit, const block *given, double c) {
    block terms = {.count = 2};
    for (size_t k = 0; k < 2; k++) { // f16 subnormals are normal as f32, and so are kept.
        terms.a[k] = flush_f32(given->a[k]);
        terms.b[k] = flush_f32(given->b[k]);
    }
    c = flush_f32(c);
    if (!isfinite(plain_sum(&terms, c))) return plain_sum(&terms, c);

    const double addends[] = {product(&terms, 0), product(&terms, 1), c};
    const int largest_lead = CF_MAX(lead(c), CF_MAX(lead(addends[0]), lead(addends[1])));
    if (largest_lead == NO_EXPONENT) return 0;
    const int grid = CF_MAX(largest_product_exponent(unit, &terms) - 24, largest_lead - 26);
    double total = 0;
    for (size_t i = 0; i < CF_COUNT(addends); i++) {
        const double magnitude = truncate_to_grid(fabs(addends[i]), grid);
        total += !signbit(addends[i]) == !signbit(c) ? magnitude : -magnitude - cf_pow2(grid);
    }
    const double sum = rounded(CF_F32, signbit(c) ? -total : total, (cf_rounding){.flush = CF_FLUSH_UNBOUNDED});
    return positive_zero(nearest(unit, sum));
}

static double rdna4_step(const cf_mma_unit *unit, const block *terms, double c) {
    if (!isfinite(plain_sum(terms, c))) return plain_sum(terms, c);
    const int lowest = cf_dtypes[unit->accumulator].min_exponent;
    const int grid = CF_MAX(largest_product_exponent(unit, terms) - 24, CF_MAX(lead(c), lowest) - 26);
    double sum = grid > lowest && fabs(c) < cf_pow2(grid) ? 0 : floor_to_grid(c, grid);
    const size_t half = terms->count / 2;
    for (size_t first = 0; first < terms->count; first += half) {
        const block group = half_of(terms, half, first);
        sum += floor_to_grid(sum_on_grid(&group, largest_product_exponent(unit, &group) - 24, floor_to_grid), grid);
    }
    if (unit->accumulator != CF_BF16) return positive_zero(nearest(unit, sum));
    return positive_zero(rounded(CF_BF16, (float)sum, (cf_rounding){CF_TOWARD_ZERO}));
}

// RDNA's NaN tells how it arose.
static uint64_t rdna_nan(const cf_mma_unit *unit, const block *terms, uint64_t c) {
    static const uint64_t NAN_OF_A_FACTOR = 0xffc00a3d;
    if (unit->accumulator != CF_F32) return unit->nan;
    double products = 0;
    for (size_t k = 0; k < terms->count; k++) {
        if (isnan(terms->a[k]) || isnan(terms->b[k])) return NAN_OF_A_FACTOR;
        products +=
            unit->rule.kind == CF_RULE_RDNA3 ? flush_f32(terms->a[k]) * flush_f32(terms->b[k]) : product(terms, k);
    }
    if (cf_is_fp8(unit->a) && (isnan(products) || !cf_is_nan(CF_F32, c))) return NAN_OF_A_FACTOR;
    return !isnan(products) && cf_is_nan(CF_F32, c) ? c | cf_dtypes[CF_F32].quiet_nan : unit->nan;
}

static uint64_t float_step(const cf_mma_unit *unit, const block *terms, uint64_t c) {
    static double (*const steps[CF_RULE_COUNT])(const cf_mma_unit *, const block *, double) = {
        [CF_RULE_IEEE] = ieee_step,     [CF_RULE_FMA] = fma_step,
        [CF_RULE_NVIDIA] = nvidia_step, [CF_RULE_NVIDIA_FP8_AS_F16] = nvidia_fp8_as_f16_step,
        [CF_RULE_CDNA1] = cdna1_step,   [CF_RULE_CDNA2] = cdna2_step,
        [CF_RULE_CDNA3] = cdna3_step,   [CF_RULE_CDNA3_FP8] = cdna3_fp8_step,
        [CF_RULE_RDNA3] = rdna3_step,   [CF_RULE_RDNA4] = rdna4_step,
        [CF_RULE_C_LAST] = c_last_step, [CF_RULE_SCALAR_QUAD_PAIR] = scalar_quad_pair_step,
    };
    const cf_rule_kind kind = unit->rule.kind;
    if (unit->rule.flushes_sums) c = cf_flush_subnormal(unit->accumulator, c);
    const double d = steps[kind](unit, terms, cf_to_double(unit->accumulator, c));
    if (isnan(d)) return kind == CF_RULE_RDNA3 || kind == CF_RULE_RDNA4 ? rdna_nan(unit, terms, c) : unit->nan;
    return unit->accumulator == CF_F32 ? cf_f32_bits((float)d) : cf_from_double(unit->accumulator, d);
}

static double factor(const cf_mma_unit *unit, cf_dtype dtype, uint64_t bits, int min_exponent) {
    const double x = cf_to_double(dtype, unit->flags & CF_TF32 ? bits >> 13 << 13 : bits);
    return unit->rule.flushes_inputs ? flush_factor(x, min_exponent) : x;
}

static uint64_t integer_dot(const cf_mma_unit *unit, cf_matrix a, cf_matrix b, size_t depth, uint64_t c) {
    for (size_t first = 0; first < depth; first += unit->period) {
        uint64_t sum = (uint64_t)cf_to_int64(unit->accumulator, c);
        for (size_t k = first; k < CF_MIN(first + unit->period, depth); k++)
            sum += (uint64_t)cf_to_int64(a.dtype, cf_matrix_get(a, 0, k)) *
                   (uint64_t)cf_to_int64(b.dtype, cf_matrix_get(b, k, 0));
        c = unit->flags & CF_SATURATING ? cf_from_int64(unit->accumulator, (int64_t)sum)
                                        : sum & cf_all_bits(unit->accumulator);
    }
    return c;
}

uint64_t cf_dot(const cf_mma_unit *unit, cf_matrix a, cf_matrix b, size_t depth, uint64_t c) {
    if (unit->rule.kind == CF_RULE_INTEGER) return integer_dot(unit, a, b, depth, c);
    block terms = {.count = (size_t)unit->rule.block};
    const size_t padded = cf_round_up(depth, unit->period);
    for (size_t first = 0; first < padded; first += terms.count) {
        for (size_t i = 0; i < terms.count; i++) {
            const size_t k = cf_mma_k(unit, first + i);
            terms.a[i] = k < depth ? factor(unit, a.dtype, cf_matrix_get(a, 0, k), unit->a_min_exponent) : 0;
            terms.b[i] = k < depth ? factor(unit, b.dtype, cf_matrix_get(b, k, 0), unit->b_min_exponent) : 0;
        }
        c = float_step(unit, &terms, c);
    }
    return c;
}

uint64_t cf_mma_element(const cf_mma_unit *unit, cf_matrix a, cf_matrix b, size_t depth, uint64_t c, uint64_t nan) {
    const uint64_t widened = cf_convert_one(&(cf_conversion){.from = unit->c, .to = unit->accumulator}, c);
    return cf_convert_one(&(cf_conversion){.from = unit->accumulator, .to = unit->d, .nan = nan},
                          cf_dot(unit, a, b, depth, widened));
}
