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

// Returns whether there was anything to flush.
static bool flush(cf_tensor *tensor, cf_call *call) {
    size_t i = 0;
    if (!tensor || !cf_is_float(tensor->dtype)) return false;
    while (i < tensor->count && cf_flush_subnormal(tensor->dtype, cf_get(tensor, i)) == cf_get(tensor, i)) i++;
    if (i == tensor->count || !cf_tensor_convert(tensor, tensor->dtype, CF_NEAREST, call->arena, call->error))
        return false;
    for (; i < tensor->count; i++) cf_set(tensor, i, cf_flush_subnormal(tensor->dtype, cf_get(tensor, i)));
    return true;
}

static bool flush_subnormals(cf_suspect *suspect) {
    static const char *const places[] = {"the inputs", "the result", "the inputs and the result"};
    cf_call *call = suspect->call;
    bool changed = suspect->variant == 1;
    cf_append(&suspect->text, ", in %s", places[suspect->variant]);
    for (size_t i = 0; suspect->variant != 1 && call->op->operands[i]; i++)
        changed |= flush(cf_attempt_operand(call, i), call);
    // A sample may have nothing to flush, though the whole has.
    return changed && (!suspect->variant || (cf_attempt_run(suspect->attempt, call) &&
                                             (flush(call->out[0], call) || suspect->attempt->sample_step)));
}

static bool declare_truncation(cf_suspect *suspect) {
    suspect->call->declared.truncates = true;
    return cf_size(cf_original_call(suspect->attempt, suspect->call)->out[0]->dtype) < 4;
}

static bool declare_narrow(cf_suspect *suspect) {
    static const char *const names[] = {"partial_dtype", "score_dtype"};
    const cf_dtype dtype = suspect->call->in[0]->dtype;
    cf_append(&suspect->text, "; if that is meant, set %s=%s", names[suspect->parameter], cf_dtype_name(dtype));
    return cf_size(dtype) == 2 &&
           cf_attempt_set(suspect->call, "%s: %s", names[suspect->parameter], cf_dtype_name(dtype));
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
    {"ties_away", PRODUCTS " attention_finish", AWAY, round_result, 1, TIES_AWAY, CF_EXACT_ONLY},
    {"ties_away", STEPWISE, AWAY, round_each_step, 1, TIES_AWAY, CF_EXACT_ONLY},
    {"ties_away", "convert", AWAY, convert_wrongly, 1, TIES_AWAY},
    {"flushed_subnormals", NULL, FLUSHED, flush_subnormals, 3},
    {"flushed_subnormals", STEPWISE, FLUSHED ", at each step", round_each_step, 1, FLUSHES, CF_EXACT_ONLY},
    {"flushed_subnormals", "alu", FLUSHED, change_mnemonic, 1, FLUSHES},
    {"16_bit_accumulator", PRODUCTS, "a 16-bit accumulator or partial results", declare_narrow, 1, 0, CF_DIFFUSE, 2},
    {"16_bit_accumulator", PRODUCTS, "a 16-bit accumulator", declare_narrow_accumulator, 1, 0, CF_DIFFUSE, 2},
    {"16_bit_scores", "attention", "scores that are kept in 16 bits", declare_narrow, 1, 1, CF_DIFFUSE, 2},
    {"tf32", PRODUCTS, "the f32 inputs are cut to tf32; if that is meant, name a tf32 intrinsic", cut_to_tf32, 1, 0,
     CF_DIFFUSE, 2},
    {"unwritten", NULL, "elements that were never written", leave_poison, 1},
    {0}};
