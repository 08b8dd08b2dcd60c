// Mistakes in saving a correct kernel's tensors, or in describing them.
#include "conformance/explain/faults/fault.h"

enum { OUTPUT = 1, INPUTS = 2, SWAPPED_AXES = 3, FIRST_OPERANDS = 3 };

static bool follow_output_dtype(cf_suspect *suspect, const cf_tensor *output) {
    return !cf_op_has_attribute(suspect->call->op, "out_dtype") ||
           cf_attempt_set(suspect->call, "out_dtype: %s", cf_dtype_name(output->dtype));
}

// A choice has a bit for the output, then one for each of the first operands: each alone, all operands, and everything.
bool cf_store_transposed(cf_suspect *suspect) {
    static const unsigned choices[] = {1, 2, 4, 8, 2 | 4 | 8, 1 | 2 | 4 | 8};
    const unsigned chosen = choices[suspect->variant / SWAPPED_AXES];
    const size_t from_end = suspect->variant % SWAPPED_AXES + 2;
    cf_call *call = suspect->call;
    cf_text names = {0};
    for (size_t i = 0; i <= FIRST_OPERANDS; i++) {
        if (!(chosen >> i & 1) || (i && chosen > 8 && !call->in[i - 1])) continue;
        cf_tensor *tensor = i ? cf_attempt_operand(call, i - 1) : cf_attempt_output(suspect->attempt, call, 0);
        if (!tensor || tensor->shape.rank < from_end || !cf_tensor_reread(tensor, tensor->shape.rank - from_end, call))
            return false;
        cf_append(&names, "%s'%s'", names.text[0] ? ", " : "", tensor->name);
    }
    suspect->text = cf_format(
        "not contiguous: the axes -%zu and -%zu of %s lie in memory in the other order; save a contiguous copy",
        from_end, from_end - 1, names.text);
    return true;
}

static bool mistype(cf_suspect *suspect) {
    static const char *const whose[] = {"the result has", "the inputs have", "the tensors have"};
    const size_t chosen = suspect->variant + 1;
    cf_tensor *output = cf_attempt_output(suspect->attempt, suspect->call, 0);
    cf_dtype stated = CF_NO_DTYPE;
    for (size_t i = 0; output && i <= CF_MAX_OPERANDS; i++) {
        if (!(chosen & (i ? INPUTS : OUTPUT))) continue;
        cf_tensor *tensor = i ? cf_attempt_operand(suspect->call, i - 1) : output;
        if (!tensor || !cf_is_16_bit_float(tensor->dtype)) continue;
        stated = tensor->dtype;
        tensor->dtype = stated == CF_F16 ? CF_BF16 : CF_F16;
    }
    if (!stated) return false;
    suspect->text = cf_format("mistyped: %s the bits of %s, but the dtype %s", whose[suspect->variant],
                              stated == CF_F16 ? "bf16" : "f16", cf_dtype_name(stated));
    return follow_output_dtype(suspect, output);
}

static bool narrow(cf_tensor *tensor, cf_dtype dtype, cf_call *call) {
    return tensor && tensor->dtype == CF_F32 && cf_tensor_fits(tensor, dtype) &&
           cf_tensor_convert(tensor, dtype, CF_NEAREST, call->arena, call->error);
}

bool cf_widen_to_save(cf_suspect *suspect) {
    const cf_dtype dtype = suspect->variant ? CF_F16 : CF_BF16;
    cf_call *call = suspect->call;
    cf_tensor *output = cf_attempt_output(suspect->attempt, call, 0);
    if (!output || !narrow(output, dtype, call)) return false;
    for (size_t i = 0; i < (size_t)suspect->parameter; i++) narrow(cf_attempt_operand(call, i), dtype, call);
    suspect->text = cf_format("'%s' is f32, but holds only %s values; if the tensors were widened to be saved, write "
                              "%s=@FILE or NAME=%s=@FILE",
                              output->name, cf_dtype_name(dtype), cf_dtype_name(dtype), cf_dtype_name(dtype));
    return call->in[0]->dtype == dtype && follow_output_dtype(suspect, output);
}

const cf_known_fault cf_saving_faults[] = {
    {"mistyped", NULL, "", mistype, 3, .flags = CF_OF_SAVING | CF_GROSS, .vagueness = 1}, {0}};
