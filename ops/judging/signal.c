#include "ops/judging/signal.h"

#include <math.h>

// Shares of the exact results' root mean square. Losing one term in n of a sum with random signs moves it by 1/sqrt(n)
// of its size. So no fault that loses one term in a thousand is clear, and none that loses one in 2^16 is accurate.
// That second share is also one rounding to bf16.
static const double CLEAR_SHARE = 0x1p-5, ACCURATE_SHARE = 0x1p-8;
// The largest of 2^30 normal errors is about six times their root mean square; eight leaves a margin. The limits on
// single errors catch a few wrong elements, which would vanish in the mean.
static const double PEAK = 8;

void cf_signal_add(cf_signal *signal, double exact, double error, double typical) {
    cf_signal_add_among(signal, exact, error, typical, 0);
}

void cf_signal_add_among(cf_signal *signal, double exact, double error, double typical, double nearby) {
    if (!isfinite(exact)) return;
    if (!isfinite(error)) {
        signal->unexplained++;
        return;
    }
    const double size = fabs(exact);
    signal->elements++;
    signal->error_sum += error;
    signal->exact_sum += exact;
    error = fabs(error);
    signal->error_squares += error * error;
    signal->exact_squares += size * size;
    // One element with no useful model must not excuse the errors of all the others.
    const double credited = CF_MIN(typical, PEAK * error);
    signal->typical_squares += credited * credited;
    if (error > PEAK * CLEAR_SHARE * CF_MAX(nearby, size)) signal->worst_error = CF_MAX(signal->worst_error, error);
    if (error > PEAK * ACCURATE_SHARE * size && error > PEAK * typical)
        signal->worst_unusual_error = CF_MAX(signal->worst_unusual_error, error);
}

void cf_signal_merge(cf_signal *signal, const cf_signal *part) {
    signal->error_sum += part->error_sum;
    signal->exact_sum += part->exact_sum;
    signal->error_squares += part->error_squares;
    signal->typical_squares += part->typical_squares;
    signal->exact_squares += part->exact_squares;
    signal->worst_error = CF_MAX(signal->worst_error, part->worst_error);
    signal->worst_unusual_error = CF_MAX(signal->worst_unusual_error, part->worst_unusual_error);
    signal->elements += part->elements;
    signal->unexplained += part->unexplained;
}

static double usual_size(const cf_signal *signal) {
    return signal->elements ? sqrt(signal->exact_squares / (double)signal->elements) : 0;
}

static bool is_within(const cf_signal *signal, double share) {
    return signal->error_squares <= share * share * signal->exact_squares;
}

// 0 if no single error stands out.
static double outlier(const cf_signal *signal) {
    if (signal->worst_error > PEAK * CLEAR_SHARE * usual_size(signal)) return signal->worst_error;
    return signal->worst_unusual_error > PEAK * ACCURATE_SHARE * usual_size(signal) ? signal->worst_unusual_error : 0;
}

// Long sums of positive terms are all much alike, so the right results in the wrong places look accurate. Their errors
// would vary twice as much as the results do. Results that agree to 20 bits count as equal, and have no wrong places.
static bool hides_differences(const cf_signal *signal) {
    const double count = (double)signal->elements;
    const double of_errors = signal->error_squares - signal->error_sum * signal->error_sum / count;
    const double of_results = signal->exact_squares - signal->exact_sum * signal->exact_sum / count;
    // Of an error near one step of the output, most has been taken off as its rounding.
    const double limit = of_results / (is_within(signal, ACCURATE_SHARE) ? 64 : 4);
    return signal->elements >= 8 && of_results > 0x1p-40 * signal->exact_squares && of_errors > limit;
}

bool cf_is_accurate(double error_squares, double exact_squares) {
    return error_squares <= ACCURATE_SHARE * ACCURATE_SHARE * exact_squares;
}

// The factor of two covers what another reference or rounding takes off the error.
bool cf_signal_is_hopeless(const cf_signal *signal) { return !is_within(signal, 2 * CLEAR_SHARE); }

bool cf_signal_is_clear(const cf_signal *signal) {
    const bool is_typical = is_within(signal, CLEAR_SHARE) && signal->error_squares <= signal->typical_squares;
    return !signal->unexplained && outlier(signal) == 0 && !hides_differences(signal) &&
           (is_typical || cf_is_accurate(signal->error_squares, signal->exact_squares));
}

static cf_text describe_doubt(const cf_signal *signal) {
    if (signal->unexplained)
        return cf_format("%zu elements are NaN or Inf where the exact result is finite", signal->unexplained);
    if (signal->exact_squares == 0) return cf_format("the exact results are zero, and the outputs are not");
    const double percent = 100 * sqrt(signal->error_squares / signal->exact_squares);
    if (!is_within(signal, CLEAR_SHARE)) return cf_format("the error is %.3g%% of the exact results' size", percent);
    if (outlier(signal) != 0)
        return cf_format("an element is off by %.3g, where the exact results' size is %.3g", outlier(signal),
                         usual_size(signal));
    if (hides_differences(signal))
        return cf_format("the exact results are so alike that the errors are as large as their differences");
    return cf_format("the error is %.2g%% of the exact results' size, which is more than rounding usually leaves",
                     percent);
}

void cf_signal_report(const cf_signal *signal, const char *remedy, cf_allowance *allowance) {
    if (!allowance || cf_signal_is_clear(signal)) return;
    allowance->doubt = describe_doubt(signal);
    cf_append(&allowance->doubt, "; a correct kernel can do that on these inputs, but so can a faulty one");
    allowance->remedy = cf_format("%s", remedy);
}
