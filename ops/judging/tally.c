#include "ops/judging/tally.h"

#include "interp/numbers/real.h"

#include <math.h>

enum { FEW_ELEMENTS = 16 };
// The largest of 2^30 normal errors is about six deviations.
static const double PEAK = 6;
// Errors that are each within PEAK can still be too large together. Their root mean square may be twice the typical
// one, since the elements of a row may err alike, and half of the loss.
static const double TYPICAL_TOGETHER = 2, LOSS_TOGETHER = 0.5;
// Rounding moves elements both ways, so one factor that explains half of the squared errors is suspect. A correct
// kernel may still round a scale or two to bf16, and this factor is four such roundings.
static const double SUSPECT_FACTOR = 4 * 0x1p-8, SUSPECT_SHARE = 0.5;
// Where the interpreter drifts, as on terms that are equal or lost, other legal executions drift about as far.
static const double OF_OWN_GAP = 1.5;

// Nearly every output is a normal number inside its binade, whose two neighbours are equally far.
static bool is_plain(cf_dtype dtype, uint64_t bits) {
    const cf_dtype_info *info = &cf_dtypes[dtype];
    const uint64_t magnitude = cf_magnitude(dtype, bits),
                   fraction = magnitude & ((UINT64_C(1) << info->fraction_bits) - 1);
    return dtype != CF_F64 && fraction && magnitude >> info->fraction_bits && magnitude < info->max_finite;
}

static double plain_gap(cf_dtype dtype, uint64_t bits, double x) {
    const cf_dtype_info *info = &cf_dtypes[dtype];
    const uint64_t magnitude = cf_magnitude(dtype, bits), one = UINT64_C(1) << info->fraction_bits;
    const double step = cf_pow2((int)(magnitude >> info->fraction_bits) - 1 + info->min_exponent - info->fraction_bits);
    const double y = (double)(int64_t)(one + (magnitude & (one - 1))) * step;
    return CF_MAX(fabs((bits & cf_sign_bit(dtype) ? -x : x) - y) - step / 2, 0);
}

double cf_rounding_gap(cf_dtype dtype, uint64_t bits, double x, bool truncates) {
    if (!truncates && is_plain(dtype, bits)) return plain_gap(dtype, bits, x);
    // A format without Inf overflows to NaN.
    if (cf_is_nan(dtype, bits)) return isfinite(x) && cf_is_nan(dtype, cf_from_double(dtype, x)) ? 0 : INFINITY;
    const uint64_t largest = cf_dtypes[dtype].max_finite, given = cf_magnitude(dtype, bits);
    const uint64_t finite = CF_MIN(given, largest);
    // The steps to y's two neighbours, and how far x lies beyond y, away from zero.
    const double y = cf_to_double(dtype, finite), below = finite ? y - cf_to_double(dtype, finite - 1) : 0;
    const double above = finite < largest ? cf_to_double(dtype, finite + 1) - y : below;
    const double outward = (bits & cf_sign_bit(dtype) ? -x : x) - y;
    if (given > largest) return CF_MAX(above / 2 - outward, 0);
    const double reach = truncates ? above : above / 2;
    double back = truncates ? 0 : below / 2;
    if (!finite) back = reach; // Either zero stands for both.
    return CF_MAX(CF_MAX(outward - reach, -back - outward), 0);
}

cf_deviation cf_deviation_of(const cf_call *call, cf_dtype dtype, uint64_t theirs, uint64_t own, double exact) {
    const bool is_nan = cf_is_nan(dtype, theirs), is_own = theirs == own || (is_nan && cf_is_nan(dtype, own));
    if (!isfinite(exact)) {
        const bool fits =
            cf_is_nan(dtype, cf_from_double(dtype, exact)) ? is_nan : cf_to_double(dtype, theirs) == exact;
        return (cf_deviation){dtype, fits || is_own ? 0 : INFINITY, .is_legal = is_own};
    }
    const double gap = cf_rounding_gap(dtype, theirs, exact, call->declared.truncates);
    // An Inf is no measure of an error's size.
    const bool is_out_of_place = is_own && gap > 0 && cf_magnitude(dtype, theirs) > cf_dtypes[dtype].max_finite;
    return (cf_deviation){dtype, is_out_of_place ? INFINITY : gap,
                          is_own ? gap : cf_rounding_gap(dtype, own, exact, false), is_own,
                          gap > 0 && cf_to_double(dtype, theirs) < exact};
}

static double share(double error, double allowed) {
    if (error == 0) return 0;
    return isfinite(error) ? error / allowed : INFINITY;
}

static double square(double x) { return x * x; }

// What no output of this dtype could show: two steps at the bottom of its range, where those with the range of f32 may
// also be flushed.
static double negligible(cf_dtype dtype) {
    const double normal = cf_pow2(cf_dtypes[dtype].min_exponent);
    return normal < 0x1p-100 ? 4 * normal : 4 * cf_roundoff(dtype) * normal;
}

// The limits on an error that passes.
typedef struct {
    double drift, typical, loss;
} limits;

static double sampled_drift(cf_deviation deviation) {
    return isfinite(deviation.own_gap) ? OF_OWN_GAP * deviation.own_gap : 0;
}

static limits limits_of(const cf_tolerance *tolerance, cf_deviation deviation) {
    const double size = fabs(tolerance->exact), floor = negligible(deviation.dtype);
    // Long sums of one sign are much alike: they differ by about half their spread. An error of that size could be a
    // right value in the wrong place.
    const double typical = CF_MIN(tolerance->typical, tolerance->spread / 4);
    // A loss that is within a step of the output cannot be seen in any case. In fp8, a step is too much to grant.
    const double step = CF_MIN(2 * cf_roundoff(deviation.dtype), 1.0 / 32) * size;
    return (limits){tolerance->drift + sampled_drift(deviation), typical + floor * (1 / PEAK),
                    CF_MAX(tolerance->loss, step) + floor};
}

static void add_reach(cf_tally *tally, const cf_tolerance *tolerance, cf_dtype dtype, limits limit, double per_scale) {
    const double allowed = CF_MIN(tolerance->noise, tolerance->bound);
    const double undoubted = CF_MIN(limit.drift + PEAK * limit.typical, limit.loss);
    const double rounding = cf_roundoff(dtype) * CF_MAX(fabs(tolerance->exact), cf_pow2(cf_dtypes[dtype].min_exponent));
    const double reach = CF_MIN((CF_MIN(allowed, undoubted) + rounding) * per_scale, 1);
    tally->scaled++;
    tally->worst_reach = CF_MAX(reach, tally->worst_reach);
    tally->reach_by_scale += square(reach);
    tally->noise_by_scale += square(CF_MIN(tolerance->noise * per_scale, 2));
}

// Returns whether the error makes the verdict inconclusive.
static bool add_error(cf_tally *tally, cf_deviation deviation, limits limit, double per_scale) {
    const double by_scale = deviation.gap * per_scale, by_loss = deviation.gap / limit.loss;
    const double by_typical = deviation.is_legal ? 0 : CF_MAX(deviation.gap - limit.drift, 0) / limit.typical;
    const bool is_lost = !(by_loss < 1), is_unusual = !is_lost && by_typical > PEAK;
    tally->lost += is_lost;
    tally->unusual += is_unusual;
    // 2^-20 is what a few roundings in f32 leave.
    tally->inexact += !deviation.is_legal && by_scale > 0x1p-20;
    tally->by_scale += square(CF_MIN(by_scale, 1));
    tally->by_loss += square(CF_MIN(by_loss, 1));
    tally->by_typical += square(CF_MIN(by_typical, PEAK));
    if (is_lost || is_unusual) tally->worst_doubted = CF_MAX(by_scale, tally->worst_doubted);
    return is_lost || is_unusual;
}

static void add_to_factor(cf_tally *tally, double exact, cf_deviation deviation, double per_scale) {
    const bool counts = !deviation.is_legal && isfinite(deviation.gap);
    const double excess = counts ? CF_MIN(CF_MAX(deviation.gap - sampled_drift(deviation), 0) * per_scale, 1) : 0;
    const double value = exact * per_scale;
    tally->values += square(value);
    tally->values_by_errors += value * (deviation.is_low ? -excess : excess);
    tally->errors += square(excess);
}

cf_finding cf_tally_add(cf_tally *tally, const cf_tolerance *tolerance, cf_deviation deviation) {
    cf_finding finding = {0};
    if (deviation.gap != 0) {
        const double most = deviation.is_legal ? 1 : INFINITY;
        const double bound = CF_MIN(share(deviation.gap, tolerance->bound), most);
        const double noise = CF_MIN(share(deviation.gap, tolerance->noise), most);
        tally->bound_used = CF_MAX(bound, tally->bound_used);
        tally->noise_used = CF_MAX(noise, tally->noise_used);
        tally->by_noise += deviation.is_legal ? 0 : square(noise);
        finding.share = (float)CF_MAX(bound, noise);
        if (CF_MAX(bound, noise) > 1) finding.share = CF_MAX(finding.share, 1 + 0x1p-23F);
    }
    if (!isfinite(tolerance->exact)) return finding;
    const double scale = CF_MAX(tolerance->spread, fabs(tolerance->exact)), per_scale = 1 / scale;
    const limits limit = limits_of(tolerance, deviation);
    tally->elements++;
    if (scale > 0) add_reach(tally, tolerance, deviation.dtype, limit, per_scale);
    if (scale > 0) add_to_factor(tally, tolerance->exact, deviation, per_scale);
    if (deviation.gap == 0) return finding;
    tally->unexplained += !isfinite(deviation.gap);
    finding.is_doubted = !isfinite(deviation.gap) || add_error(tally, deviation, limit, per_scale);
    return finding;
}

void cf_tally_merge(cf_tally *tally, const cf_tally *part) {
    tally->elements += part->elements;
    tally->scaled += part->scaled;
    tally->inexact += part->inexact;
    tally->lost += part->lost;
    tally->unusual += part->unusual;
    tally->unexplained += part->unexplained;
    tally->bound_used = CF_MAX(part->bound_used, tally->bound_used);
    tally->noise_used = CF_MAX(part->noise_used, tally->noise_used);
    tally->worst_doubted = CF_MAX(part->worst_doubted, tally->worst_doubted);
    tally->worst_reach = CF_MAX(part->worst_reach, tally->worst_reach);
    tally->by_noise += part->by_noise;
    tally->by_loss += part->by_loss;
    tally->by_typical += part->by_typical;
    tally->by_scale += part->by_scale;
    tally->noise_by_scale += part->noise_by_scale;
    tally->reach_by_scale += part->reach_by_scale;
    tally->values += part->values;
    tally->values_by_errors += part->values_by_errors;
    tally->errors += part->errors;
}

static double root_mean(const cf_tally *tally, double squares) {
    return sqrt(squares / (double)CF_MAX(tally->scaled, 1U));
}

double cf_tally_error(const cf_tally *tally) { return root_mean(tally, tally->by_scale); }

// These three can only add a doubt to what the elements say one by one.
static bool is_lost_together(const cf_tally *tally) { return root_mean(tally, tally->by_loss) > LOSS_TOGETHER; }
static bool is_unusual_together(const cf_tally *tally) {
    return root_mean(tally, CF_MAX(tally->by_typical - square(PEAK), 0)) > TYPICAL_TOGETHER;
}

static double common_excess(const cf_tally *tally) {
    return tally->values > 0 ? tally->values_by_errors / tally->values : 0;
}
static bool has_common_factor(const cf_tally *tally) {
    const double excess = common_excess(tally);
    return tally->elements > FEW_ELEMENTS && fabs(excess) > SUSPECT_FACTOR &&
           square(excess) * tally->values > SUSPECT_SHARE * tally->errors;
}

static bool is_unusual(const cf_tally *tally) {
    return tally->unusual || is_unusual_together(tally) || has_common_factor(tally);
}

bool cf_tally_is_conclusive(const cf_tally *tally) {
    return cf_tally_passes(tally) && !tally->unexplained && !tally->lost && !is_lost_together(tally) &&
           !is_unusual(tally);
}

// No pass has errors of more than LOSS_TOGETHER, which is about an eighth of the scale.
bool cf_tally_may_be_mended(const cf_tally *tally) {
    return (!cf_tally_passes(tally) || is_unusual(tally)) && cf_tally_error(tally) < 1.0 / 8;
}

static cf_text describe_doubt(const cf_tally *tally) {
    static const char lost[] = "so far off that losing a twentieth of the terms would look no worse";
    static const char unusual[] = "further off than rounding usually leaves";
    if (tally->unexplained)
        return cf_format("%zu elements are NaN or Inf where the exact result is finite", tally->unexplained);
    if (tally->lost || tally->unusual)
        return cf_format("%zu of %zu elements are %s (by up to %.3g%% of their scale)",
                         tally->lost ? tally->lost : tally->unusual, tally->elements, tally->lost ? lost : unusual,
                         100 * tally->worst_doubted);
    if (has_common_factor(tally))
        return cf_format("the elements are too %s by a common factor, of at least %.2g%%",
                         common_excess(tally) > 0 ? "large" : "small", 100 * fabs(common_excess(tally)));
    return cf_format("taken together, the elements are %s (by %.3g%% of their scale)",
                     is_lost_together(tally) ? lost : unusual, 100 * cf_tally_error(tally));
}

void cf_tally_report(const cf_tally *tally, const char *remedy, cf_allowance *out) {
    if (!out) return;
    out->tests[0] = (cf_allowance_test){"bound", tally->bound_used};
    out->tests[1] = (cf_allowance_test){"noise", tally->noise_used};
    out->test_count = 2;
    out->misfit = root_mean(tally, tally->noise_by_scale) <= 1 ? tally->by_noise : INFINITY;
    out->error = cf_tally_error(tally);
    out->inexact = tally->inexact;
    if (!cf_tally_passes(tally)) return;
    if (!cf_tally_is_conclusive(tally)) {
        out->doubt = describe_doubt(tally);
        cf_append(&out->doubt, "; a correct kernel can do that on these inputs, but so can a faulty one");
        out->remedy = cf_format("%s", remedy);
        return;
    }
    out->usual_reach = root_mean(tally, tally->reach_by_scale);
    out->worst_reach = tally->worst_reach;
    if (tally->elements <= FEW_ELEMENTS)
        out->caveat = cf_format("too few outputs to tell much: only %zu are finite", tally->elements);
}
