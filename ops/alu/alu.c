// alu: one PTX instruction, element by element.
#include "interp/units/alu/instruction.h"
#include "ops/alu/ops.h"

#include <math.h>
#include <sleef.h>

typedef struct {
    cf_form instruction;
    cf_expression plain; // The same operation as a region, where there is one: that has a vector path.
} alu_plan;

static size_t register_size(const cf_word_type *type) { return type->bits / 8U; }

static bool check_target(cf_call *call, const char *mnemonic, int min_sm) {
    const cf_target *target = call->target;
    if (target->architecture && !target->sm)
        return cf_fail_attribute(call, "instr", "%s is a PTX instruction, which %s does not have", mnemonic,
                                 target->name);
    return !target->sm || target->sm >= min_sm ||
           cf_fail_attribute(call, "instr", "%s needs sm_%d or later, but the target is %s", mnemonic, min_sm,
                             target->name);
}

static bool check_operands(cf_call *call, const char *mnemonic, const cf_form *instruction, cf_shape *shape) {
    const cf_word_type *type = instruction->from;
    for (size_t i = 0; i < 3; i++) {
        const cf_tensor *operand = call->in[i];
        const char *name = call->op->operands[i];
        if (!operand != (i >= cf_ptx_source_count(instruction)))
            return cf_fail(call->error, operand ? operand->where : call->where, "%s takes %zu operand%s, so '%s' %s",
                           mnemonic, cf_ptx_source_count(instruction), cf_ptx_source_count(instruction) == 1 ? "" : "s",
                           name, operand ? "is one too many" : "is missing");
        if (!operand) continue;
        const bool typed = type->lanes == 1 && operand->dtype == type->dtype;
        if (!typed && !(cf_is_integer(operand->dtype) && cf_size(operand->dtype) == register_size(type)))
            return cf_fail_operand(call, i, "%s takes %s%s%s registers, but '%s' is %s", mnemonic,
                                   type->lanes == 1 ? type->name : "", type->lanes == 1 ? " or " : "",
                                   cf_dtype_name(cf_unsigned_of_size(register_size(type))), name,
                                   cf_dtype_name(operand->dtype));
        if (!cf_shape_broadcast(shape, &operand->shape))
            return cf_fail_operand(call, i, "'%s' is %s, which does not broadcast with %s", name,
                                   cf_shape_text(&operand->shape).text, cf_shape_text(shape).text);
    }
    return true;
}

static bool prepare_plain(cf_call *call, alu_plan *plan) {
    static const char *const variables[] = {"a", "b", NULL};
    static const char *const regions[CF_OPCODE_COUNT] = {
        [CF_OP_ADD] = "a + b",  [CF_OP_SUB] = "a - b",     [CF_OP_MUL] = "a * b",    [CF_OP_NEG] = "-a",
        [CF_OP_ABS] = "abs(a)", [CF_OP_MIN] = "min(a, b)", [CF_OP_MAX] = "max(a, b)"};
    const cf_form *instruction = &plan->instruction;
    const cf_dtype dtype = instruction->to->dtype;
    if (!regions[instruction->opcode] || !cf_modifiers_fit(&instruction->mnemonic, "{.rn}", &(int){0}) ||
        call->isa == CF_ISA_SCALAR)
        return true;
    for (size_t i = 0; i < cf_ptx_source_count(instruction); i++)
        if (call->in[i]->count != call->out[0]->count) return true;
    if (!cf_expression_parse(&plan->plain, NULL, &(cf_node){.text = regions[instruction->opcode]},
                             &(cf_region_type){"instr", variables, dtype, dtype}, call->arena, call->error))
        return false;
    plan->plain.nan = cf_ptx_nan(dtype);
    return true;
}

static bool prepare(cf_call *call) {
    alu_plan *plan = call->plan;
    const cf_form *instruction = &plan->instruction;
    const char *mnemonic = NULL;
    cf_shape shape = {0};
    if (!cf_attribute_required(call, "instr") || !cf_attribute_text(call, "instr", &mnemonic) ||
        !cf_ptx_parse(mnemonic, &plan->instruction, cf_attribute_location(call, "instr"), call->error) ||
        !check_target(call, mnemonic, instruction->min_sm) || !check_operands(call, mnemonic, instruction, &shape))
        return false;
    const cf_word_type *to = instruction->to;
    cf_dtype dtype = call->in[0]->dtype;
    if (instruction->opcode == CF_OP_CVT) dtype = to->lanes == 1 ? to->dtype : cf_unsigned_of_size(register_size(to));
    const bool narrows = instruction->opcode == CF_OP_CVT && instruction->from->dtype == CF_F32 &&
                         (cf_is_narrow_float(to->dtype) || cf_has(instruction, CF_M_RNA));
    const bool unspecified = instruction->opcode == CF_OP_CVT
                                 ? !narrows
                                 : instruction->opcode == CF_OP_NEG || instruction->opcode == CF_OP_ABS;
    call->out[0]->loose_nans = !call->target->sm || to->dtype == CF_F64 || unspecified;
    cf_call_rests_on(call, cf_ptx_evidence(call->target, instruction));
    return cf_call_result(call, 0, dtype, &shape) && prepare_plain(call, plan);
}

static size_t source_of(const cf_call *call, size_t operand, size_t element) {
    const cf_tensor *tensor = call->in[operand];
    return tensor->count == call->out[0]->count ? element
                                                : cf_broadcast_index(&call->out[0]->shape, element, &tensor->shape);
}

static void execute_elements(void *context, size_t begin, size_t end, size_t worker) {
    const cf_call *call = context;
    const alu_plan *plan = call->plan;
    const size_t operands = cf_ptx_source_count(&plan->instruction);
    if (plan->plain.terms) {
        const cf_run_argument arguments[] = {{cf_element(call->in[0], begin)},
                                             {cf_element(call->in[operands - 1], begin)}};
        cf_expression_run(call->isa, &plan->plain, arguments, (end - begin) * plan->instruction.to->lanes,
                          cf_element(call->out[0], begin));
        if (plan->instruction.to->dtype != CF_F64) return;
    }
    for (size_t element = begin; element < end; element++) {
        // A region has one pattern for NaN, but f64 passes an operand's on.
        if (plan->plain.terms && !cf_is_nan(CF_F64, cf_get(call->out[0], element))) continue;
        uint64_t registers[3] = {0};
        for (size_t i = 0; i < operands; i++) registers[i] = cf_get(call->in[i], source_of(call, i, element));
        cf_set(call->out[0], element, cf_ptx_execute(&plan->instruction, registers));
    }
}

static bool run(cf_call *call) {
    cf_tensor *d = call->out[0];
    cf_parallel_for(d->count, 1 << 14, execute_elements, call, call->progress);
    for (size_t i = 0; i < 3; i++) {
        if (!call->in[i] || !call->in[i]->undefined) continue;
        if (!d->undefined && !cf_tensor_allocate_undefined(d, call->arena, call->error)) return false;
        for (size_t element = 0; element < d->count; element++)
            d->undefined[element] |= call->in[i]->undefined[source_of(call, i, element)];
    }
    return true;
}

// The PTX ISA's relative bounds: 2^-9.9 for f16 and 2^-7 for bf16. It fixes the results for zeros and specials.
static bool within_ex2_bound(cf_dtype dtype, uint64_t input, uint64_t result) {
    const double x = cf_to_double(dtype, input), exact = Sleef_exp2_u10(x);
    if (!isfinite(x) || (dtype == CF_BF16 ? fabs(x) < 0x1p-126 || x < -126 : x == 0)) return false;
    return isfinite(exact) &&
           fabs(cf_to_double(dtype, result) - exact) <= exact * Sleef_exp2_u10(dtype == CF_F16 ? -9.9 : -7);
}

// Only the 16-bit ex2 forms are given any freedom.
static bool allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const cf_form *instruction = call->plan;
    const cf_dtype dtype = instruction->to->dtype;
    if (instruction->opcode != CF_OP_EX2 || dtype == CF_F32) return true;
    for (size_t element = 0; element < call->out[0]->count; element++) {
        bool fits = true;
        for (size_t lane = 0; rejected[element] && lane < instruction->to->lanes; lane++) {
            const size_t i = element * instruction->to->lanes + lane;
            const uint64_t theirs = cf_load(2, candidates[0]->data, i), ours = cf_load(2, call->out[0]->data, i);
            fits &= theirs == ours || (cf_is_nan(dtype, theirs) && cf_is_nan(dtype, ours)) ||
                    within_ex2_bound(dtype, cf_load(2, call->in[0]->data, i), theirs);
        }
        rejected[element] = !fits;
    }
    return true;
}

// Operands line up from their last axes, as they broadcast.
static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    return cf_format("places on axis %zu", axis + call->out[0]->shape.rank - cf_role_tensor(call, role)->shape.rank);
}

const cf_op cf_op_alu = {
    .name = "alu",
    .summary = "one PTX arithmetic or conversion instruction",
    .operands = {"a", "b", "c"},
    .optional_operands = 1 << 1 | 1 << 2,
    .results = {"d"},
    .operand_aliases = {"lhs", "rhs", "acc bias"},
    .attributes = {"instr"},
    .spreads_undefined = true,
    .plan_size = sizeof(alu_plan),
    .prepare = prepare,
    .run = run,
    .allow = allow,
    .name_axis = name_axis,
};
