#include "ops/orders/signal.h"

#include <math.h>

// Losing one term in n of a sum with random signs moves it by 1/sqrt(n) of its size. So with this limit on the root
// mean square, a fault that loses one term in a thousand cannot pass.
static const double CLEAR_SHARE = 1.0 / 32;
// The largest of 2^30 normal errors is about six times their root mean square; eight leaves a margin. This limit
// catches a few wrong elements, which would vanish in the mean.
static const double CLEAR_WORST_SHARE = 8.0 / 32;

void cf_signal_add(cf_signal *signal, double exact, double error) {
    if (!isfinite(exact)) return;
    if (!isfinite(error)) {
        signal->unexplained++;
        return;
    }
    signal->elements++;
    signal->error_squares += error * error;
    signal->exact_squares += exact * exact;
    if (error > CLEAR_WORST_SHARE * fabs(exact)) signal->worst_error = CF_MAX(signal->worst_error, error);
}

void cf_signal_merge(cf_signal *signal, const cf_signal *part) {
    signal->error_squares += part->error_squares;
    signal->exact_squares += part->exact_squares;
    signal->worst_error = CF_MAX(signal->worst_error, part->worst_error);
    signal->elements += part->elements;
    signal->unexplained += part->unexplained;
}

static double usual_size(const cf_signal *signal) {
    return signal->elements ? sqrt(signal->exact_squares / (double)signal->elements) : 0;
}

static bool is_clear_on_average(const cf_signal *signal) {
    return signal->error_squares <= CLEAR_SHARE * CLEAR_SHARE * signal->exact_squares;
}

bool cf_signal_is_clear(const cf_signal *signal) {
    return !signal->unexplained && is_clear_on_average(signal) &&
           signal->worst_error <= CLEAR_WORST_SHARE * usual_size(signal);
}

static cf_text describe_doubt(const cf_signal *signal) {
    if (signal->unexplained)
        return cf_format("%zu elements are NaN or Inf where the exact result is finite", signal->unexplained);
    if (signal->exact_squares == 0) return cf_format("the exact results are zero, and the outputs are not");
    if (!is_clear_on_average(signal))
        return cf_format("the error is %.3g%% of the exact results' size",
                         100 * sqrt(signal->error_squares / signal->exact_squares));
    return cf_format("an element is off by %.3g, where the exact results' size is %.3g", signal->worst_error,
                     usual_size(signal));
}

void cf_signal_report(const cf_signal *signal, const char *remedy, cf_allowance *allowance) {
    if (!allowance || cf_signal_is_clear(signal)) return;
    allowance->doubt = describe_doubt(signal);
    cf_append(&allowance->doubt, "; a correct kernel can do that on these inputs, but so can a faulty one");
    allowance->remedy = cf_format("%s", remedy);
}
