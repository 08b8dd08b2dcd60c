#include "conformance/families/scale_misuse.h"

#include "conformance/explain/attempt.h"

const char *const cf_scale_misuses[] = {"ignored", "inverted: the kernel divides where it should multiply",
                                        "applied twice"};

bool cf_misuse_scale(cf_call *call, size_t operand, int misuse) {
    const cf_tensor *given = call->in[operand];
    cf_tensor *scale = cf_attempt_operand(call, operand);
    bool changed = false;
    if (!scale) return false;
    // A power of two stays one, so an instruction can still take it.
    if (misuse != CF_SCALE_IGNORED && given->dtype != CF_E8M0) scale->dtype = CF_F32;
    if (!cf_tensor_allocate(scale, call->arena, call->error)) return false;
    for (size_t i = 0; i < scale->count; i++) {
        const double x = cf_to_double(given->dtype, cf_get(given, i)), misused[] = {1, 1 / x, x * x};
        cf_set(scale, i, cf_from_double(scale->dtype, misused[misuse]));
        changed |= x != 1;
    }
    return changed;
}
