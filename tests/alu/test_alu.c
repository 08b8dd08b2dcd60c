// PTX arithmetic against MPFR.
#include "interp/units/alu/instruction.h"
#include "tests/support/hard_values.h"
#include "tests/support/oracle.h"

static const char *const types[] = {"f16", "bf16", "f32", "f64"}, *const modes[] = {"rn", "rz", "rp", "rm"};

static void exact_result(mpfr_t out, const cf_form *instruction, const uint64_t in[3]) {
    MPFR_DECL_INIT(a, 53);
    MPFR_DECL_INIT(b, 53);
    MPFR_DECL_INIT(c, 53);
    oracle_decode(a, instruction->to->dtype, in[0]);
    oracle_decode(b, instruction->to->dtype, in[1]);
    oracle_decode(c, instruction->to->dtype, in[2]);
    const mpfr_rnd_t mode = oracle_mode(instruction->mode); // It only gives an exact zero its sign.
    switch (instruction->opcode) {
    case CF_OP_ADD: mpfr_add(out, a, b, mode); break;
    case CF_OP_SUB: mpfr_sub(out, a, b, mode); break;
    case CF_OP_MUL: mpfr_mul(out, a, b, mode); break;
    case CF_OP_FMA: mpfr_fma(out, a, b, c, mode); break;
    case CF_OP_MIN: mpfr_min(out, a, b, mode); break;
    default: mpfr_max(out, a, b, mode);
    }
}

// a * b is exactly a tie, and c is zero or far too small to survive a first rounding.
static void make_near_tie(stream *random, cf_dtype dtype, uint64_t in[3]) {
    const int precision = cf_dtypes[dtype].fraction_bits + 1;
    const uint64_t odd = ((UINT64_C(1) << precision) / 3 + 1 + next_below(random, UINT64_C(1) << (precision - 2))) | 1;
    in[0] = cf_from_double(dtype, (double)odd);
    in[1] = cf_from_double(dtype, next_word(random) & 1 ? 3 : -3);
    in[2] = next_below(random, 3) | (next_word(random) & cf_sign_bit(dtype));
}

START_TEST(arithmetic_equals_mpfr) {
    static const char *const opcodes[] = {"add", "sub", "mul", "fma", "min", "max"};
    const char *type = types[_i % 4], *opcode = opcodes[_i / 4];
    const bool rounds = _i / 4 < 4;
    stream random = {(uint64_t)_i};
    MPFR_DECL_INIT(exact, ORACLE_PRECISION);
    for (size_t mode = 0; mode < (rounds && _i % 4 >= 2 ? 4U : 1U); mode++) {
        const char *mnemonic =
            rounds ? test_format("%s.%s.%s", opcode, modes[mode], type) : test_format("%s.%s", opcode, type);
        cf_form instruction;
        ck_assert(cf_ptx_parse(mnemonic, &instruction, CF_NOWHERE, &(cf_error){0}));
        const cf_dtype dtype = instruction.to->dtype;
        for (int round = 0; round < 30000; round++) {
            uint64_t in[3];
            for (size_t i = 0; i < 3; i++) in[i] = hard_value(&random, dtype, (family)(round % FAMILY_COUNT), i == 2);
            if (round % 7 == 0) make_near_tie(&random, dtype, in);
            if (round % 7 == 1) in[2] = cf_apply(CF_MULTIPLY, dtype, in[0], in[1]) ^ cf_sign_bit(dtype);
            exact_result(exact, &instruction, in);
            if (!oracle_accepts(exact, dtype, (cf_rounding){instruction.mode}, cf_ptx_execute(&instruction, in)))
                ck_abort_msg("%s %" PRIx64 " %" PRIx64 " %" PRIx64, mnemonic, in[0], in[1], in[2]);
        }
    }
}
END_TEST

START_TEST(the_vector_path_equals_the_definition) {
    static const char *const opcodes[] = {"add.rn", "sub", "mul", "min", "max", "neg", "abs"};
    static const char *const registers[][2] = {{"f16", "f16"},    {"bf16", "u16"}, {"f16x2", "u32"},
                                               {"bf16x2", "u32"}, {"f32", "f32"},  {"f64", "f64"}};
    for (size_t i = 0; i < 2 * CF_COUNT(registers); i++) {
        const char *tensor =
            test_format("{dtype: %s, shape: [1001], random: {dist: %s", registers[i / 2][1], i % 2 ? "bits" : "edges");
        const char *yaml =
            test_format("{op: alu, attrs: {instr: %s.%s}, inputs: {a: %s}}%s}}", opcodes[_i], registers[i / 2][0],
                        tensor, _i < 5 ? test_format(", b: %s, seed: 1}}", tensor) : "");
        assert_isas_agree(yaml, run_case(yaml, CF_ISA_SCALAR));
    }
}
END_TEST

#define ALU(target, instr, dtype)                                                                                      \
    "{target: " #target ", op: alu, attrs: {instr: " instr "}, inputs: {a: &x {dtype: " #dtype ", data: [1]}, b: *x}}"
static const char *const refusals[][2] = {
    {ALU(sm_80, "add.rn.bf16", bf16), "needs sm_90"},
    {ALU(sm_80, "min.xorsign.abs.f16", f16), "needs sm_86"},
    {ALU(sm_75, "max.f16", f16), "needs sm_80"},
    {ALU(sm_86, "cvt.rn.satfinite.e4m3x2.f32", f32), "needs sm_89"},
    {ALU(gfx942, "add.f32", f32), "PTX instruction"},
    {ALU(sm_90, "add.rz.f16", f16), "write add{.rn}{.ftz}{.sat}.f16"},
    {ALU(sm_90, "fma.f32", f32), "write fma.rn|rz|rp|rm{.ftz}{.sat}.f32"},
    {ALU(sm_90, "fma.rn.sat.relu.f16", f16), "not a form"},
    {ALU(sm_90, "min.xorsign.f32", f32), "not a form"},
    {ALU(sm_90, "cvt.rn.e4m3x2.f32", f32), ".satfinite"},
    {ALU(sm_90, "div.rn.f32", f32), "unexpected 'div'"},
    {ALU(sm_90, "add.f16x2", f16), "takes u32 registers, but 'a' is f16"},
    {ALU(sm_90, "fma.rn.f16", f16), "'c' is missing"},
    {ALU(sm_90, "neg.f16", f16), "'b' is one too many"},
};

START_TEST(missing_forms_are_refused) { assert_refused(refusals[_i][0], refusals[_i][1]); }
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_loop_test(tests, arithmetic_equals_mpfr, 0, 24);
    tcase_add_loop_test(tests, the_vector_path_equals_the_definition, 0, 7);
    ADD_TABLE_TEST(tests, missing_forms_are_refused, refusals);
    return true;
}
