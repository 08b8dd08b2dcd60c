// Faults of rounding and precision, and outputs that were never written.
#include "conformance/explain/faults/fault.h"
#include "conformance/verdict/verdict.h"

static const cf_rounding roundings[] = {{CF_TOWARD_ZERO}, {CF_NEAREST_AWAY}, {.flush = CF_FLUSH_AFTER_ROUNDING}};

uint64_t cf_combine_wrongly(int fault, cf_operator op, cf_dtype dtype, uint64_t a, uint64_t b) {
    const cf_real x = cf_decode(dtype, fault == CF_FLUSHES ? cf_flush_subnormal(dtype, a) : a);
    const cf_real y = cf_decode(dtype, fault == CF_FLUSHES ? cf_flush_subnormal(dtype, b) : b);
    if (op != CF_ADD && op != CF_MULTIPLY) return cf_apply(op, dtype, a, b);
    return cf_round(dtype, op == CF_ADD ? cf_real_add(x, y, CF_NEAREST_EVEN) : cf_real_multiply(x, y),
                    roundings[fault]);
}

uint64_t cf_let_nan_win(int by_bits, cf_operator op, cf_dtype dtype, uint64_t a, uint64_t b) {
    if ((op != CF_MINIMUM && op != CF_MAXIMUM) || !(cf_is_nan(dtype, a) || cf_is_nan(dtype, b)))
        return cf_apply(op, dtype, a, b);
    if (!by_bits) return cf_is_nan(dtype, a) ? a : b;
    return (cf_rank(dtype, a) > cf_rank(dtype, b)) == (op == CF_MAXIMUM) ? a : b;
}

// Another last rounding moves no element by more than a step, and seeing that is cheaper than a run.
static bool may_differ_by_rounding(cf_suspect *suspect) {
    const cf_tensor *own = cf_original_call(suspect->attempt, suspect->call)->out[0];
    const cf_tensor *theirs = cf_attempt_output(suspect->attempt, suspect->call, 0);
    if (!theirs || suspect->attempt->inquiry->test->program.step_count > 1) return true;
    for (size_t i = 0; i < own->count; i++)
        if (cf_ulp_distance(own->dtype, cf_get(own, i), cf_get(theirs, i)) > 1) return false;
    return true;
}

bool cf_round_result(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const cf_dtype dtype = cf_original_call(suspect->attempt, call)->out[0]->dtype;
    return cf_is_narrow_float(dtype) && may_differ_by_rounding(suspect) && cf_attempt_set(call, "out_dtype: f32") &&
           cf_attempt_run(suspect->attempt, call) &&
           cf_tensor_convert(call->out[0], dtype, roundings[suspect->parameter], call->arena, call->error);
}

static bool has_subnormals(const cf_tensor *tensor) {
    for (size_t i = 0; tensor && cf_is_float(tensor->dtype) && i < tensor->count; i++)
        if (cf_flush_subnormal(tensor->dtype, cf_get(tensor, i)) != cf_get(tensor, i)) return true;
    return false;
}

// Returns whether there was anything to flush.
static bool flush(cf_tensor *tensor, bool keeps_sign, cf_call *call) {
    if (!has_subnormals(tensor) || !cf_tensor_convert(tensor, tensor->dtype, CF_NEAREST, call->arena, call->error))
        return false;
    for (size_t i = 0; i < tensor->count; i++) {
        const uint64_t bits = cf_flush_subnormal(tensor->dtype, cf_get(tensor, i));
        cf_set(tensor, i, keeps_sign || cf_magnitude(tensor->dtype, bits) ? bits : 0);
    }
    return true;
}

// A few subnormals are lost in a long sum, and copying large operands without them is costly.
static bool is_worth_flushing(const cf_suspect *suspect, const cf_tensor *tensor) {
    enum { GLANCED = 4096, FEWEST = GLANCED / 256 };
    if (!tensor || !cf_is_float(tensor->dtype) || !suspect->attempt->inquiry->is_large ||
        !suspect->call->op->matrix_unit)
        return true;
    size_t found = 0, glanced = 0;
    for (size_t i = 0; i < tensor->count; i += tensor->count / GLANCED | 1, glanced++)
        found += cf_flush_subnormal(tensor->dtype, cf_get(tensor, i)) != cf_get(tensor, i);
    return found * GLANCED >= FEWEST * glanced;
}

static bool flush_subnormals(cf_suspect *suspect) {
    static const char *const places[] = {"the inputs", "the result", "the inputs and the result"};
    cf_call *call = suspect->call;
    const size_t place = suspect->variant % 3;
    const bool keeps_sign = suspect->variant < 3;
    const bool is_alone = suspect->attempt->inquiry->test->program.step_count == 1;
    bool changed = place == 1 && (!is_alone || has_subnormals(cf_original_call(suspect->attempt, call)->out[0]));
    cf_append(&suspect->text, "%s, in %s", keeps_sign ? "" : " to +0", places[place]);
    for (size_t i = 0; place != 1 && call->op->operands[i]; i++)
        changed |= is_worth_flushing(suspect, call->in[i]) && flush(cf_attempt_operand(call, i), keeps_sign, call);
    // A sample may have nothing to flush, though the whole has.
    return changed && (!place || (cf_attempt_run(suspect->attempt, call) &&
                                  (flush(call->out[0], keeps_sign, call) || suspect->attempt->sample_step)));
}

bool cf_declare_truncation(cf_suspect *suspect) {
    suspect->call->declared.truncates = true;
    return cf_is_narrow_float(cf_original_call(suspect->attempt, suspect->call)->out[0]->dtype);
}

bool cf_declare_narrow_partials(cf_suspect *suspect) {
    const cf_dtype dtype = suspect->call->in[0]->dtype;
    cf_append(&suspect->text, "; if that is meant, set partial_dtype=%s", cf_dtype_name(dtype));
    return cf_is_16_bit_float(dtype) && cf_attempt_set(suspect->call, "partial_dtype: %s", cf_dtype_name(dtype));
}

bool cf_accumulate_widely(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    return cf_is_narrow_float(call->in[0]->dtype) && !cf_attribute(call, "accumulator") &&
           cf_attempt_set(call, "accumulator: f32");
}

bool cf_declare_narrow_accumulator(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const cf_tensor *theirs = cf_attempt_output(suspect->attempt, call, 0);
    call->declared.accumulator = call->in[0]->dtype == CF_BF16 ? CF_BF16 : CF_F16;
    return theirs && cf_is_narrow_float(call->in[0]->dtype);
}

bool cf_cut_to_tf32(cf_suspect *suspect) {
    suspect->call->target = cf_targets;
    return suspect->call->in[0]->dtype == CF_F32 && cf_attempt_set(suspect->call, "intrinsic: tf32");
}

static bool leave_poison(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    size_t count = 0;
    for (size_t result = 0; call->op->results[result]; result++) {
        const cf_tensor *theirs = cf_attempt_output(suspect->attempt, call, result);
        const uint64_t poison = theirs ? cf_poison(theirs->dtype) : 0;
        for (size_t i = 0; theirs && i < theirs->count; i++) {
            if (cf_get(theirs, i) != poison) continue;
            if (!cf_attempt_run(suspect->attempt, call)) return false;
            cf_set(call->out[result], i, poison);
            count++;
        }
    }
    cf_append(&suspect->text, ": %zu still hold the runner's poison", count);
    return count;
}

const cf_known_fault cf_rounding_faults[] = {{"flushed_subnormals", NULL, CF_FLUSH_TEXT, flush_subnormals, 6},
                                             {"unwritten", NULL, "elements that were never written", leave_poison, 1},
                                             {0}};
