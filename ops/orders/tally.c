#include "ops/orders/tally.h"

#include "interp/numbers/real.h"

#include <math.h>

enum { FEW_ELEMENTS = 16 };

double cf_rounding_gap(cf_dtype dtype, uint64_t bits, double x, bool truncates) {
    if (cf_is_nan(dtype, bits)) return INFINITY;
    const uint64_t largest = cf_dtypes[dtype].max_finite, given = cf_magnitude(dtype, bits);
    const uint64_t finite = CF_MIN(given, largest);
    const double y = cf_to_double(dtype, finite), below = finite ? y - cf_to_double(dtype, finite - 1) : 0;
    const double above = finite < largest ? cf_to_double(dtype, finite + 1) - y : below;
    const double outward = (bits & cf_sign_bit(dtype) ? -x : x) - y;
    if (given > largest) return CF_MAX(above / 2 - outward, 0);
    const double reach = truncates ? above : above / 2, back = !finite ? reach : truncates ? 0 : below / 2;
    return CF_MAX(CF_MAX(outward - reach, -back - outward), 0);
}

static double share(double gap, double allowed) { return gap == 0 ? 0 : isfinite(gap) ? gap / allowed : INFINITY; }

bool cf_tally_add(cf_tally *tally, cf_tolerance tolerance, double gap) {
    const double bound = share(gap, tolerance.bound), noise = share(gap, tolerance.noise);
    const bool counts = isfinite(tolerance.exact);
    cf_tally_merge(tally, &(cf_tally){bound, noise, counts ? tolerance.noise * tolerance.noise : 0,
                                      counts ? tolerance.exact * tolerance.exact : 0, counts, noise * noise});
    return bound > 1 || noise > 1;
}

void cf_tally_merge(cf_tally *tally, const cf_tally *part) {
    tally->bound_used = CF_MAX(part->bound_used, tally->bound_used);
    tally->noise_used = CF_MAX(part->noise_used, tally->noise_used);
    tally->noise_squares += part->noise_squares;
    tally->exact_squares += part->exact_squares;
    tally->elements += part->elements;
    tally->misfit += part->misfit;
}

void cf_tally_report(const cf_tally *tally, cf_allowance *out) {
    out->tests[0].name = "bound";
    out->tests[0].used = tally->bound_used;
    out->tests[1].name = "noise";
    out->tests[1].used = tally->noise_used;
    out->test_count = 2;
    out->misfit = tally->noise_squares <= tally->exact_squares ? tally->misfit : INFINITY;
    if (!cf_tally_passes(tally)) return;
    if (tally->elements <= FEW_ELEMENTS)
        out->caveat = cf_format("too few outputs to tell much: only %zu are finite", tally->elements);
    else if (!(tally->noise_squares < 0.01 * tally->exact_squares))
        out->caveat = cf_format(
            "too flat or too ill-conditioned to tell much: the allowance is over a tenth of the outputs' size");
}
