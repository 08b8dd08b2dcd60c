// Which forms exist, and from which sm: the PTX ISA, as ptxas enforces it.
#include "interp/units/alu/instruction.h"

static const char *const opcodes[] = {"add", "sub", "mul", "fma", "neg", "abs", "min", "max", "ex2", "rcp", "cvt"};
static const char *const modifiers[] = {"rn",  "rz",   "rp",        "rm",  "rna",     "approx", "ftz",
                                        "sat", "relu", "satfinite", "NaN", "xorsign", "abs"};

static const cf_ptx_type types[] = {
    {"f64", 1, CF_F64},       {"f32", 1, CF_F32},      {"f32x2", 2, CF_F32},   {"tf32", 1, CF_F32, 13},
    {"f16", 1, CF_F16},       {"f16x2", 2, CF_F16},    {"bf16", 1, CF_BF16},   {"bf16x2", 2, CF_BF16},
    {"e4m3x2", 2, CF_E4M3FN}, {"e5m2x2", 2, CF_E5M2},  {"e2m1x2", 2, CF_E2M1}, {"e2m3x2", 2, CF_E2M3},
    {"e3m2x2", 2, CF_E3M2},   {"ue8m0x2", 2, CF_E8M0},
};

enum {
    ROUNDING = CF_RN | CF_RZ | CF_RP | CF_RM,
    ANY_ROUNDING = ROUNDING | CF_RNA,
    RN_RZ = CF_RN | CF_RZ,
    XORSIGN_ABS = CF_XORSIGN | CF_MAGNITUDES
};

// The first row that allows all of an instruction's modifiers gives its sm.
typedef struct {
    const char *opcodes, *to, *from; // Lists of words. Without `from`, there is one type.
    unsigned allowed;
    unsigned required; // One of the rounding modifiers here, and all of the others.
    int min_sm;
} form;

#define ARITHMETIC "add sub mul"
#define F16S "f16 f16x2"
#define BF16S "bf16 bf16x2"
#define FP8S "e4m3x2 e5m2x2"
#define FP4_FP6 "e2m1x2 e2m3x2 e3m2x2"
// clang-format off
static const form forms[] = {
    {ARITHMETIC, "f64",   NULL, ROUNDING},
    {ARITHMETIC, "f32",   NULL, ROUNDING | CF_FTZ | CF_SAT},
    {ARITHMETIC, "f32x2", NULL, ROUNDING | CF_FTZ,          0, 100},
    {ARITHMETIC, F16S,    NULL, CF_RN | CF_FTZ | CF_SAT,    0, 53},
    {ARITHMETIC, BF16S,   NULL, CF_RN,                      0, 90},
    {"fma",      "f64",   NULL, 0,                ROUNDING},
    {"fma",      "f32",   NULL, CF_FTZ | CF_SAT,  ROUNDING},
    {"fma",      "f32x2", NULL, CF_FTZ,           ROUNDING, 100},
    {"fma",      F16S,    NULL, CF_FTZ | CF_SAT,  CF_RN,    53},
    {"fma",      F16S,    NULL, CF_FTZ | CF_RELU, CF_RN,    80},
    {"fma",      BF16S,   NULL, CF_RELU,          CF_RN,    80},
    {"neg abs",  "f64",   NULL, 0},
    {"neg abs",  "f32",   NULL, CF_FTZ},
    {"neg abs",  F16S,    NULL, CF_FTZ, 0, 53},
    {"neg abs",  BF16S,   NULL, 0,      0, 80},
    {"min max",  "f64",   NULL, 0},
    {"min max",  "f32",   NULL, CF_FTZ},
    {"min max",  "f32 " F16S, NULL, CF_FTZ | CF_KEEP_NAN, 0,           80},
    {"min max",  "f32 " F16S, NULL, CF_FTZ | CF_KEEP_NAN, XORSIGN_ABS, 86},
    {"min max",  BF16S,       NULL, CF_KEEP_NAN,          0,           80},
    {"min max",  BF16S,       NULL, CF_KEEP_NAN,          XORSIGN_ABS, 86},
    {"ex2 rcp",  "f32",   NULL, CF_FTZ, CF_APPROX},
    {"ex2",      F16S,    NULL, 0,      CF_APPROX,          75},
    {"ex2",      BF16S,   NULL, 0,      CF_APPROX | CF_FTZ, 90},
    {"rcp",      "f32",   NULL, CF_FTZ, ROUNDING},

    {"cvt", "f16",          "f32",      CF_FTZ | CF_SAT,        ROUNDING},
    {"cvt", "f32",          "f64",      CF_FTZ | CF_SAT,        ROUNDING},
    {"cvt", "f16",          "f64",      CF_SAT,                 ROUNDING},
    {"cvt", "f16",          "f32",      CF_SATFINITE,           RN_RZ,    75},
    {"cvt", F16S " " BF16S, "f32",      CF_RELU | CF_SATFINITE, RN_RZ,    80},
    {"cvt", "bf16",         "f32",      CF_FTZ,                 ROUNDING, 80},
    {"cvt", "bf16",         "f64",      0,                      ROUNDING, 90},
    {"cvt", "f32",          "f16 f32",  CF_FTZ | CF_SAT},
    {"cvt", "f64",          "f32",      CF_FTZ | CF_SAT},
    {"cvt", "f64",          "f16",      CF_SAT},
    {"cvt", "f32",          "bf16",     0,                      0,        80},
    {"cvt", "f32",          "bf16",     CF_FTZ,                 0,        90},
    {"cvt", "f64",          "bf16",     0,                      0,        90},
    {"cvt", "f16",          "bf16",     ROUNDING,               0,        90},
    {"cvt", "bf16",         "f16",      ROUNDING,               0,        90},
    {"cvt", "tf32",         "f32",      CF_SATFINITE,           CF_RNA,   80},
    {"cvt", "tf32",         "f32",      CF_RELU,                RN_RZ,    90},
    {"cvt", "tf32",         "f32",      CF_RELU | CF_SATFINITE, RN_RZ,    100},
    {"cvt", FP8S,           "f32 f16x2", CF_RELU,               CF_RN | CF_SATFINITE, 89},
    {"cvt", "f16x2",        FP8S,       CF_RELU,                CF_RN,    89},
    {"cvt", FP4_FP6,        "f32",      CF_RELU,                CF_RN | CF_SATFINITE, 100},
    {"cvt", "f16x2",        FP4_FP6,    CF_RELU,                CF_RN,    100},
    {"cvt", "ue8m0x2",      "f32 bf16x2", CF_SATFINITE,         CF_RZ | CF_RP, 100},
    {"cvt", "bf16x2",       "ue8m0x2",  0,                      CF_RN,    100},
};
// clang-format on

static bool read_word(const char *word, bool first, cf_ptx_instruction *out) {
    for (size_t i = 0; first && i < CF_COUNT(opcodes); i++) {
        out->opcode = (cf_ptx_opcode)i;
        if (cf_spelled(opcodes[i], word)) return true;
    }
    for (size_t i = 0; !first && i < CF_COUNT(modifiers); i++) {
        if (!cf_spelled(modifiers[i], word) || out->modifiers >> i & 1) continue;
        out->modifiers |= 1U << i;
        return true;
    }
    for (size_t i = 0; !first && !out->from && i < CF_COUNT(types); i++) {
        if (!cf_spelled(types[i].name, word)) continue;
        *(out->to ? &out->from : &out->to) = &types[i];
        return true;
    }
    return false;
}

static bool has_types(const form *row, const cf_ptx_instruction *instruction) {
    return cf_spelled(row->opcodes, opcodes[instruction->opcode]) && cf_spelled(row->to, instruction->to->name) &&
           (instruction->from ? row->from && cf_spelled(row->from, instruction->from->name) : !row->from);
}

static bool has_modifiers(const form *row, unsigned given) {
    const unsigned rounding = given & ANY_ROUNDING, others = row->required & ~(unsigned)ANY_ROUNDING;
    return !(given & ~(row->allowed | row->required)) && (given & others) == others && !(rounding & (rounding - 1)) &&
           (rounding || !(row->required & ANY_ROUNDING));
}

// "add{.rn}{.ftz}.f16", with choices between bars.
static void append_syntax(cf_text *text, const form *row, const cf_ptx_instruction *instruction) {
    const unsigned all = row->allowed | row->required;
    cf_append(text, "%s%s", text->text[0] ? " or " : "", opcodes[instruction->opcode]);
    for (size_t i = 0; i < CF_COUNT(modifiers); i++) {
        const unsigned bit = 1U << i, group = bit & ANY_ROUNDING ? all & ANY_ROUNDING : bit;
        const bool optional = !(row->required & bit), opens = !(group & (bit - 1)), closes = group < 2 * bit;
        const char *opening = optional ? "{." : ".";
        if (all & bit) cf_append(text, "%s%s%s", opens ? opening : "|", modifiers[i], optional && closes ? "}" : "");
    }
    cf_append(text, ".%s%s%s", instruction->to->name, instruction->from ? "." : "",
              instruction->from ? instruction->from->name : "");
}

static size_t operand_count(const cf_ptx_instruction *instruction) {
    static const size_t counts[] = {2, 2, 2, 3, 1, 1, 2, 2, 1, 1};
    return instruction->opcode == CF_PTX_CVT ? instruction->to->lanes / instruction->from->lanes
                                             : counts[instruction->opcode];
}

bool cf_ptx_parse(const char *mnemonic, cf_ptx_instruction *out, cf_location where, cf_error *error) {
    *out = (cf_ptx_instruction){0};
    for (const char *at = mnemonic;; at++) {
        const cf_text word = cf_format("%.*s", (int)strcspn(at, "."), at);
        if (!read_word(word.text, at == mnemonic, out)) {
            cf_error_set(error, where, "unexpected '%.40s' in the instruction '%.80s'", word.text, mnemonic);
            return cf_hint(
                error,
                "alu has add, sub, mul, fma, neg, abs, min, max, ex2, rcp and cvt on floats, as in fma.rn.f16x2");
        }
        at += strcspn(at, ".");
        if (!*at) break;
    }
    if (!out->to) return cf_fail(error, where, "the instruction '%.80s' names no type", mnemonic);
    cf_text syntax = {0};
    for (const form *row = forms; row < forms + CF_COUNT(forms); row++) {
        if (!has_types(row, out)) continue;
        append_syntax(&syntax, row, out);
        if (!has_modifiers(row, out->modifiers)) continue;
        if (!out->from) out->from = out->to;
        if (out->modifiers & ANY_ROUNDING) out->mode = (cf_rounding_mode)__builtin_ctz(out->modifiers);
        out->min_sm = row->min_sm;
        out->operands = operand_count(out);
        return true;
    }
    cf_error_set(error, where, "'%.80s' is not a form that alu knows", mnemonic);
    return syntax.text[0] && cf_hint(error, "write %s", syntax.text);
}

cf_text cf_ptx_text(const cf_ptx_instruction *instruction) {
    cf_text text = cf_format("%s", opcodes[instruction->opcode]);
    for (size_t i = 0; i < CF_COUNT(modifiers); i++)
        if (instruction->modifiers >> i & 1) cf_append(&text, ".%s", modifiers[i]);
    cf_append(&text, ".%s", instruction->to->name);
    if (instruction->opcode == CF_PTX_CVT) cf_append(&text, ".%s", instruction->from->name);
    return text;
}
