// Float arithmetic. interp/units/alu defines nearly all of it.
#include "interp/ptx/instructions/float.h"

#include "interp/machine/machine.h"
#include "interp/ptx/instructions/handlers.h"
#include "interp/units/alu/instruction.h"

// An f64 NaN keeps its sign, which is that of the result.
static uint64_t negated(const cf_word_type *type, uint64_t bits) {
    if (type->dtype == CF_F64 && cf_is_nan(CF_F64, bits)) return bits;
    return bits ^ (cf_sign_bit(type->dtype) | UINT64_C(1) << (type->bits - 1));
}

static void apply_signs(const cf_statement *statement, uint64_t in[3]) {
    if (statement->negates_product) in[0] = negated(statement->form->to, in[0]);
    if (statement->negates_sum) in[2] = negated(statement->form->to, in[2]);
}

static uint64_t define_by_alu(const cf_statement *statement, const uint64_t *in) {
    uint64_t sources[] = {in[0], in[1], in[2]};
    apply_signs(statement, sources);
    return cf_ptx_execute(statement->form, sources);
}

static bool run_naming_open_cases(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    CF_EACH_LANE(lane, lanes) {
        uint64_t in[3] = {0};
        for (size_t i = 1; i < statement->count; i++) in[i - 1] = cf_lane_value(warp, &statement->operands[i], lane);
        apply_signs(statement, in);
        const uint64_t result = cf_ptx_execute(statement->form, in);
        const char *open_case = cf_ptx_open_case(statement->form, in, result);
        if (open_case) cf_doubt(warp, statement, open_case);
        cf_assign(warp, statement->operands, lane, result);
    }
    return true;
}

bool cf_take_from_alu(cf_form *form, const cf_decoder *decoder) {
    form->define = define_by_alu;
    form->evidence = cf_ptx_evidence(decoder->target, form);
    if (cf_ptx_has_open_cases(form)) form->run = run_naming_open_cases;
    return true;
}

// As in add.f32.bf16. All sources but the last are narrow. The form's detail is the same instruction in f32.
static uint64_t define_mixed(const cf_statement *statement, const uint64_t *in) {
    const cf_dtype narrow = statement->form->from->dtype;
    uint64_t sources[] = {in[0], in[1], in[2]};
    for (size_t i = 0; i + 2 < statement->count; i++)
        sources[i] = cf_round(CF_F32, cf_decode(narrow, in[i]), CF_NEAREST);
    return cf_ptx_execute(statement->form->detail, sources);
}

static bool prepare_sum(cf_form *form, const cf_decoder *decoder) {
    if (form->type_count == 1) return cf_take_from_alu(form, decoder);
    cf_mnemonic mnemonic = form->mnemonic;
    mnemonic.types[1] = NULL;
    cf_form *wide = cf_alloc(decoder->arena, 1, sizeof *wide, decoder->error);
    form->define = define_mixed;
    form->detail = wide;
    return wide && cf_decode_form(&mnemonic, wide);
}

static uint64_t extreme_of_three(const cf_statement *statement, const uint64_t *in) {
    const uint64_t first = cf_ptx_execute(statement->form, in);
    return cf_item_count(statement, CF_O_C) ? cf_ptx_execute(statement->form, (uint64_t[]){first, in[2], 0}) : first;
}

static bool prepare_extreme(cf_form *form, const cf_decoder *decoder) {
    cf_take_from_alu(form, decoder);
    form->define = extreme_of_three;
    return true;
}

static uint64_t copy_sign(const cf_statement *statement, const uint64_t *in) {
    const cf_dtype dtype = statement->form->to->dtype;
    return (in[0] & cf_sign_bit(dtype)) | cf_magnitude(dtype, in[1]);
}

// PTX counts zero as normal.
static uint64_t test_kind(const cf_statement *statement, const uint64_t *in) {
    const cf_dtype dtype = statement->form->to->dtype;
    const cf_real x = cf_decode(dtype, in[0]);
    const bool is_finite = !x.infinite && !x.nan, is_subnormal = cf_flush_subnormal(dtype, in[0]) != in[0];
    switch (statement->form->test) {
    case CF_M_FINITE: return is_finite;
    case CF_M_INFINITE: return x.infinite;
    case CF_M_NUMBER: return !x.nan;
    case CF_M_NOT_A_NUMBER: return x.nan;
    case CF_M_NORMAL: return is_finite && !is_subnormal;
    default: return is_subnormal;
    }
}

// clang-format off
const cf_binding cf_float_bindings[] = {
    {CF_OP_ADD, .prepare = prepare_sum},
    {CF_OP_SUB, .prepare = prepare_sum},
    {CF_OP_FMA, .prepare = prepare_sum},
    {CF_OP_MUL, .prepare = cf_take_from_alu},
    {CF_OP_MAD, .prepare = cf_take_from_alu},
    {CF_OP_DIV, .prepare = cf_take_from_alu},
    {CF_OP_NEG, .prepare = cf_take_from_alu},
    {CF_OP_ABS, .prepare = cf_take_from_alu},
    {CF_OP_MIN, .prepare = prepare_extreme},
    {CF_OP_MAX, .prepare = prepare_extreme},
    {CF_OP_RCP, .prepare = cf_take_from_alu},
    {CF_OP_SQRT, .prepare = cf_take_from_alu},
    {CF_OP_RSQRT, .prepare = cf_take_from_alu},
    {CF_OP_EX2, .prepare = cf_take_from_alu},
    {CF_OP_LG2, .prepare = cf_take_from_alu},
    {CF_OP_SIN, .prepare = cf_take_from_alu},
    {CF_OP_COS, .prepare = cf_take_from_alu},
    {CF_OP_TANH, .prepare = cf_take_from_alu},
    {CF_OP_COPYSIGN, copy_sign},
    {CF_OP_TESTP, test_kind},
    {0},
};
// clang-format on
