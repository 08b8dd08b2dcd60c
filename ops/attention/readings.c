// The ways in which a correct kernel may read a problem of attention. docs/allowances.md lists them.
#include "interp/numbers/real.h"
#include "ops/attention/row_judge.h"

static double rounded(cf_dtype dtype, double x) { return cf_to_double(dtype, cf_from_double(dtype, x)); }

size_t cf_list_readings(const cf_call *call, cf_query_scaling out[CF_MAX_READINGS]) {
    const cf_attention_plan *plan = call->plan;
    const cf_dtype input = plan->coarsest;
    const bool narrows_query = input != call->in[CF_QUERY]->dtype;
    const double base2 = plan->scale * M_LOG2E, in_f32 = (float)plan->scale * (float)M_LOG2E;
    const double in_input =
        plan->traits & CF_SCALES_QUERY && !narrows_query ? plan->query_scale : rounded(input, in_f32);
    const double all_in_input = rounded(input, rounded(input, plan->scale) * rounded(input, M_LOG2E));
    const cf_query_scaling scalings[] = {
        {"exact attention", 0, 1},
        {"attention on a query that is scaled and rounded, as in IREE", in_input, base2},
        {"attention on query * (scale * log2 e), rounded", in_f32, base2},
        {"attention on query * scale, rounded", plan->scale, plan->scale},
        {"attention on a query that is scaled and rounded, as in IREE with a 16-bit scale", all_in_input, base2}};
    memcpy(out, scalings, sizeof scalings);
    size_t count = CF_COUNT(scalings) - (all_in_input == in_input);
    if (!cf_is_16_bit_float(input) || in_input == 0) count = 1;
    if (narrows_query)
        out[count++] = (cf_query_scaling){"attention on a query that is rounded to the cache's dtype", 1, 1};
    const bool has_scales = cf_input(call, CF_KEY_SCALE) || cf_input(call, CF_VALUE_SCALE);
    for (size_t i = 0, plain = count; has_scales && cf_is_16_bit_float(input) && i < plain; i++) {
        out[count] = out[i];
        out[count++].rounds_cache = true;
    }
    const cf_tensor *mask = cf_input(call, CF_MASK);
    // Beside a mask of 2^12, an f32 score keeps 12 bits. Finer than that, the model of errors has it covered.
    if (mask && cf_is_float(mask->dtype) && !plan->online &&
        (mask->dtype == CF_F64 || cf_largest_magnitude(mask) > 0x1p12))
        out[count++] = (cf_query_scaling){"exact attention, with no score lost beside a huge mask", 0, 1,
                                          .lifts_mask = true, .keeps_subnormals = true};
    // A compiler that widens 16-bit arithmetic, as IREE does on a CPU, rounds the scale but not the scaled query.
    if (cf_is_16_bit_float(input) && in_input != 0 && isfinite(in_input))
        out[count++] = (cf_query_scaling){"exact attention, with scale * log2 e in 16 bits", 0, base2 / in_input,
                                          .must_be_nearer = true};
    if (plan->scale_rounding != 0)
        out[count++] = (cf_query_scaling){"exact attention, with the scale as it was stated", 0, plan->scale_rounding,
                                          .keeps_subnormals = true};
    if (cf_sum_model_of(call, &plan->unit).flushes)
        out[count++] =
            (cf_query_scaling){"exact attention, with subnormal inputs kept", 0, 1, .keeps_subnormals = true};
    return count;
}
