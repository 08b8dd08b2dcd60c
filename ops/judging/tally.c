#include "ops/judging/tally.h"

#include "interp/numbers/real.h"

#include <math.h>

enum { FEW_ELEMENTS = 16 };

double cf_rounding_gap(cf_dtype dtype, uint64_t bits, double x, bool truncates) {
    if (cf_is_nan(dtype, bits)) return INFINITY;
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

static double share(double gap, double allowed) {
    if (gap == 0) return 0;
    return isfinite(gap) ? fabs(gap) / allowed : INFINITY;
}

void cf_tally_excuse(cf_tally *tally, cf_tolerance tolerance, double gap) {
    if (isfinite(tolerance.exact)) tally->noise_squares += tolerance.noise * tolerance.noise;
    cf_signal_add_among(&tally->signal, tolerance.exact, gap, tolerance.typical, tolerance.nearby);
}

bool cf_tally_add(cf_tally *tally, cf_tolerance tolerance, double gap) {
    const double bound = share(gap, tolerance.bound), noise = share(gap, tolerance.noise);
    tally->bound_used = CF_MAX(bound, tally->bound_used);
    tally->noise_used = CF_MAX(noise, tally->noise_used);
    tally->misfit += noise * noise;
    cf_tally_excuse(tally, tolerance, gap);
    return bound > 1 || noise > 1;
}

void cf_tally_merge(cf_tally *tally, const cf_tally *part) {
    tally->bound_used = CF_MAX(part->bound_used, tally->bound_used);
    tally->noise_used = CF_MAX(part->noise_used, tally->noise_used);
    tally->noise_squares += part->noise_squares;
    tally->misfit += part->misfit;
    cf_signal_merge(&tally->signal, &part->signal);
}

void cf_tally_report(const cf_tally *tally, const char *remedy, cf_allowance *out) {
    const cf_signal *signal = &tally->signal;
    out->tests[0].name = "bound";
    out->tests[0].used = tally->bound_used;
    out->tests[1].name = "noise";
    out->tests[1].used = tally->noise_used;
    out->test_count = 2;
    out->misfit = tally->noise_squares <= signal->exact_squares ? tally->misfit : INFINITY;
    if (!cf_tally_passes(tally)) return;
    cf_signal_report(signal, remedy, out);
    if (!out->doubt.text[0] && signal->elements <= FEW_ELEMENTS)
        out->caveat = cf_format("too few outputs to tell much: only %zu are finite", signal->elements);
}
