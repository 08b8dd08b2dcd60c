#include "interp/tensors/random.h"

#include "interp/base/parallel.h"
#include "interp/numbers/real.h"

// Output `n` of the SplitMix64 generator (Steele, Lea and Flood) started from `state`.
static uint64_t splitmix64(uint64_t state, uint64_t n) {
    uint64_t z = state + (n + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

uint64_t cf_random_word(uint64_t seed, uint64_t index, uint64_t draw) {
    return splitmix64(splitmix64(seed, draw), index);
}

static double unit_interval(uint64_t word) { return (double)(word >> 11) * 0x1p-53; }
static uint64_t below(uint64_t word, uint64_t limit) { return (uint64_t)((cf_u128)word * limit >> 64); }

// ln x for a normal x > 0, to about 2^-34, from operations that IEEE 754 fixes.
static double logarithm(double x) {
    const int exponent = (int)(cf_f64_bits(x) >> 52) - 1023;
    const double m = x * cf_pow2(-exponent), t = (m - 1) / (m + 1);
    double series = 0;
    for (int n = 19; n > 0; n -= 2) series = series * (t * t) + 1.0 / n;
    return exponent * 0x1.62e42fefa39efp-1 + 2 * t * series;
}

// Kinderman and Monahan's ratio of uniforms: the value is a plain quotient, and the logarithm only decides.
static double standard_normal(uint64_t seed, uint64_t index) {
    for (uint64_t draw = 0;; draw++) {
        const uint64_t word = cf_random_word(seed, index, draw);
        const double u = ((double)(word >> 32) + 0.5) * 0x1p-32;
        const double v = ((double)(word & UINT32_MAX) + 0.5) * 0x1p-32;
        const double x = 1.75 * (v - 0.5) / u;
        if (x * x <= 4 * (1 - u) || x * x <= -4 * logarithm(u)) return x;
    }
}

static uint64_t edge_value(cf_dtype dtype, uint64_t word) {
    const cf_dtype_info *info = &cf_dtypes[dtype];
    const uint64_t sign = cf_sign_bit(dtype), all = cf_all_bits(dtype);
    if (!cf_is_float(dtype)) {
        const uint64_t edges[] = {0, 1, 2, sign - 1, sign, sign + 1, all - 1, all};
        return edges[below(word, CF_COUNT(edges))];
    }
    const uint64_t normal = UINT64_C(1) << info->fraction_bits, one = cf_from_int64(dtype, 1);
    const uint64_t top = info->infinity ? info->infinity : info->max_finite;
    const uint64_t edges[] = {0, 1, normal - 1, normal, one - 1, one, one + 1, info->max_finite, top, info->quiet_nan};
    const uint64_t edge = edges[below(word, CF_COUNT(edges))];
    return word & 1 && (edge || cf_has_negative_zero(dtype)) ? (edge | sign) & all : edge;
}

static uint64_t element(const cf_random *random, cf_dtype dtype, size_t index) {
    const uint64_t word = cf_random_word(random->seed, index, 0);
    switch (random->distribution) {
    case CF_UNIFORM: return cf_from_double(dtype, random->low + (random->high - random->low) * unit_interval(word));
    case CF_NORMAL:
        return cf_from_double(dtype, random->mean + random->deviation * standard_normal(random->seed, index));
    case CF_INTEGERS: {
        const uint64_t lowest = (uint64_t)random->lowest;
        return cf_from_int64(dtype, (int64_t)(lowest + below(word, (uint64_t)random->past_end - lowest)));
    }
    case CF_BINADES: {
        const int exponent =
            (int)(random->lowest + (int64_t)below(word, (uint64_t)(random->past_end - random->lowest)));
        const uint64_t rest = cf_random_word(random->seed, index, 1);
        const double magnitude = (1 + (double)(rest >> 12) * 0x1p-52) * cf_pow2(exponent);
        return cf_round(dtype, cf_real_from_double(rest & 1 ? -magnitude : magnitude), (cf_rounding){CF_TOWARD_ZERO});
    }
    case CF_PERMUTATION: return cf_from_int64(dtype, (int64_t)index);
    case CF_RAW_BITS: return dtype == CF_BOOL ? word & 1 : word & cf_all_bits(dtype);
    default: return dtype == CF_BOOL ? word & 1 : edge_value(dtype, word);
    }
}

typedef struct {
    const cf_random *random;
    const cf_tensor *tensor;
} fill_job;

static void fill_elements(void *context, size_t begin, size_t end, size_t worker) {
    const fill_job *job = context;
    for (size_t i = begin; i < end; i++) cf_set(job->tensor, i, element(job->random, job->tensor->dtype, i));
}

void cf_random_fill(const cf_random *random, cf_tensor *tensor) {
    cf_parallel_for(tensor->count, 1 << 15, fill_elements, &(fill_job){random, tensor}, NULL);
    if (random->distribution != CF_PERMUTATION) return;
    for (size_t i = 1; i < tensor->count; i++) {
        const size_t j = below(cf_random_word(random->seed, i, 0), i + 1);
        const uint64_t moved = cf_get(tensor, i);
        cf_set(tensor, i, cf_get(tensor, j));
        cf_set(tensor, j, moved);
    }
}
