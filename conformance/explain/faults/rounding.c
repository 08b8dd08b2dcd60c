// Faults of rounding and precision, and outputs that were never written.
#include "conformance/explain/faults/fault.h"
#include "conformance/verdict/verdict.h"

enum { TRUNCATES, TIES_AWAY, FLUSHES };

static const cf_rounding roundings[] = {{CF_TOWARD_ZERO}, {CF_NEAREST_AWAY}, {.flush = CF_FLUSH_AFTER_ROUNDING}};

static uint64_t combine_wrongly(int fault, cf_operator op, cf_dtype dtype, uint64_t a, uint64_t b) {
    const cf_real x = cf_decode(dtype, fault == FLUSHES ? cf_flush_subnormal(dtype, a) : a);
    const cf_real y = cf_decode(dtype, fault == FLUSHES ? cf_flush_subnormal(dtype, b) : b);
    if (op != CF_ADD && op != CF_MULTIPLY) return cf_apply(op, dtype, a, b);
    return cf_round(dtype, op == CF_ADD ? cf_real_add(x, y, CF_NEAREST_EVEN) : cf_real_multiply(x, y),
                    roundings[fault]);
}

static bool round_each_step(cf_suspect *suspect) {
    return cf_is_float(suspect->call->in[0]->dtype) && cf_combine_otherwise(suspect, combine_wrongly);
}

static bool round_result(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const cf_dtype dtype = cf_original_call(suspect->attempt, call)->out[0]->dtype;
    return cf_is_float(dtype) && cf_size(dtype) < 4 && cf_attempt_set(call, "out_dtype: f32") &&
           cf_attempt_run(suspect->attempt, call) &&
           cf_tensor_convert(call->out[0], dtype, roundings[suspect->parameter], call->arena, call->error);
}

static bool convert_wrongly(cf_suspect *suspect) {
    static const char *const changes[] = {"rounding: toward_zero", "rounding: nearest_away", "flush: true"};
    return cf_attempt_set(suspect->call, "%s", changes[suspect->parameter]);
}

static bool change_mnemonic(cf_suspect *suspect) {
    const char *text = cf_attribute(suspect->call, "instr")->text, *mode = strstr(text, ".rn.");
    const int head = (int)(mode ? (size_t)(mode - text) : strcspn(text, "."));
    return cf_attempt_set(suspect->call, "instr: '%.*s%s%s'", head, text,
                          suspect->parameter == TRUNCATES ? ".rz"
                          : mode                          ? ".rn.ftz"
                                                          : ".ftz",
                          mode ? mode + 3 : text + head);
}

// PTX has no 16-bit add or mul that truncates.
static bool truncate_arithmetic(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const char *text = cf_attribute(call, "instr")->text;
    const bool adds = strncmp(text, "add.", 4) == 0;
    if ((!adds && strncmp(text, "mul.", 4) != 0) || !cf_is_float(call->in[0]->dtype) ||
        !cf_attempt_run(suspect->attempt, call))
        return false;
    const cf_tensor *a = call->in[0], *b = call->in[1], *d = call->out[0];
    if (a->count != d->count || b->count != d->count) return false;
    for (size_t i = 0; i < d->count; i++)
        cf_set(d, i, combine_wrongly(TRUNCATES, adds ? CF_ADD : CF_MULTIPLY, d->dtype, cf_get(a, i), cf_get(b, i)));
    return true;
}

// Returns whether there was anything to flush.
static bool flush(cf_tensor *tensor, bool keeps_sign, cf_call *call) {
    size_t i = 0;
    if (!tensor || !cf_is_float(tensor->dtype)) return false;
    while (i < tensor->count && cf_flush_subnormal(tensor->dtype, cf_get(tensor, i)) == cf_get(tensor, i)) i++;
    if (i == tensor->count || !cf_tensor_convert(tensor, tensor->dtype, CF_NEAREST, call->arena, call->error))
        return false;
    for (i = 0; i < tensor->count; i++) {
        const uint64_t bits = cf_flush_subnormal(tensor->dtype, cf_get(tensor, i));
        cf_set(tensor, i, keeps_sign || cf_magnitude(tensor->dtype, bits) ? bits : 0);
    }
    return true;
}

static bool flush_subnormals(cf_suspect *suspect) {
    static const char *const places[] = {"the inputs", "the result", "the inputs and the result"};
    cf_call *call = suspect->call;
    const size_t place = suspect->variant % 3;
    const bool keeps_sign = suspect->variant < 3;
    bool changed = place == 1;
    cf_append(&suspect->text, "%s, in %s", keeps_sign ? "" : " to +0", places[place]);
    for (size_t i = 0; place != 1 && call->op->operands[i]; i++)
        changed |= flush(cf_attempt_operand(call, i), keeps_sign, call);
    // A sample may have nothing to flush, though the whole has.
    return changed && (!place || (cf_attempt_run(suspect->attempt, call) &&
                                  (flush(call->out[0], keeps_sign, call) || suspect->attempt->sample_step)));
}

static bool declare_truncation(cf_suspect *suspect) {
    suspect->call->declared.truncates = true;
    return cf_size(cf_original_call(suspect->attempt, suspect->call)->out[0]->dtype) < 4;
}

static bool declare_narrow_partials(cf_suspect *suspect) {
    const cf_dtype dtype = suspect->call->in[0]->dtype;
    cf_append(&suspect->text, "; if that is meant, set partial_dtype=%s", cf_dtype_name(dtype));
    return cf_size(dtype) == 2 && cf_attempt_set(suspect->call, "partial_dtype: %s", cf_dtype_name(dtype));
}

static bool accumulate_widely(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const cf_dtype dtype = call->in[0]->dtype;
    if (!cf_is_float(dtype) || cf_size(dtype) >= 4) return false;
    for (size_t i = 0; call->op->operands[i]; i++) {
        cf_tensor *operand = cf_attempt_operand(call, i);
        if (operand && operand->dtype == dtype &&
            !cf_tensor_convert(operand, CF_F32, CF_NEAREST, call->arena, call->error))
            return false;
    }
    return cf_attempt_run(suspect->attempt, call) &&
           cf_tensor_convert(call->out[0], dtype, CF_NEAREST, call->arena, call->error);
}

static bool declare_narrow_accumulator(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const cf_tensor *theirs = cf_attempt_output(suspect->attempt, call, 0);
    call->declared.accumulator = call->in[0]->dtype == CF_BF16 ? CF_BF16 : CF_F16;
    // A product is its accumulator's value, whatever it is stored as.
    return theirs && cf_is_float(call->in[0]->dtype) && cf_size(call->in[0]->dtype) <= 2 &&
           (!cf_spelled("matmul", call->op->name) || cf_size(theirs->dtype) <= 2 ||
            cf_tensor_fits(theirs, call->declared.accumulator));
}

static bool cut_to_tf32(cf_suspect *suspect) {
    suspect->call->target = cf_targets;
    return suspect->call->in[0]->dtype == CF_F32 &&
           cf_attempt_set(suspect->call, "intrinsic: mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32");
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

#define STEPWISE "scatter quad_reduce subgroup_reduce"
#define PRODUCTS "matmul attention"
#define TRUNCATION "truncation: the result is rounded toward zero, not to nearest"
#define AWAY "ties are rounded away from zero, not to even"
#define FLUSHED "flushed subnormals"
const cf_fault cf_rounding_faults[] = {
    {"truncation", PRODUCTS " attention_finish", TRUNCATION, round_result, 1, TRUNCATES, CF_EXACT_ONLY | CF_SUBTLE},
    {"truncation", PRODUCTS, TRUNCATION, declare_truncation, 1},
    {"truncation", STEPWISE, "truncation: each step is rounded toward zero", round_each_step, 1, TRUNCATES,
     CF_EXACT_ONLY},
    {"truncation", "convert", TRUNCATION, convert_wrongly, 1, TRUNCATES},
    {"truncation", "alu", TRUNCATION, change_mnemonic, 1, TRUNCATES},
    {"truncation", "alu", TRUNCATION, truncate_arithmetic, 1, .flags = CF_EXACT_ONLY},
    {"ties_away", PRODUCTS " attention_finish", AWAY, round_result, 1, TIES_AWAY, CF_EXACT_ONLY},
    {"ties_away", STEPWISE, AWAY, round_each_step, 1, TIES_AWAY, CF_EXACT_ONLY},
    {"ties_away", "convert", AWAY, convert_wrongly, 1, TIES_AWAY},
    {"flushed_subnormals", NULL, FLUSHED, flush_subnormals, 6},
    {"flushed_subnormals", STEPWISE, FLUSHED ", at each step", round_each_step, 1, FLUSHES, CF_EXACT_ONLY},
    {"flushed_subnormals", "alu", FLUSHED, change_mnemonic, 1, FLUSHES},
    {"16_bit_accumulator", PRODUCTS, "a 16-bit accumulator or partial results", declare_narrow_partials, 1, 0,
     CF_DIFFUSE, 2},
    {"16_bit_accumulator", PRODUCTS, "a 16-bit accumulator", declare_narrow_accumulator, 1, 0, CF_DIFFUSE, 2},
    {"tf32", PRODUCTS, "the f32 inputs are cut to tf32; if that is meant, name a tf32 intrinsic", cut_to_tf32, 1, 0,
     CF_DIFFUSE, 2},
    {"wide_accumulator", STEPWISE,
     "the kernel sums in f32 and rounds once, which is more accurate than the op, whose every step rounds",
     accumulate_widely, 1, .flags = CF_EXACT_ONLY | CF_BY_CHECK},
    {"unwritten", NULL, "elements that were never written", leave_poison, 1},
    {0}};
