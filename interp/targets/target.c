// The figures and their evidence are listed, with their sources, in docs/targets.md.
#include "interp/targets/target.h"

#include "interp/base/text.h"

enum {
    ANY_RESULT = CF_TO_F32 | CF_TO_16_BITS,
    F16 = CF_IN_F16 | ANY_RESULT | CF_BY_ANY,
    HALVES = CF_IN_BF16 | F16,
    TF32 = CF_IN_TF32 | CF_TO_F32 | CF_BY_ANY,
    FP8 = CF_IN_FP8 | ANY_RESULT | CF_BY_ANY,
    F16_TO_F32 = F16 & ~CF_TO_16_BITS,
    BF16_TO_F32 = CF_IN_BF16 | CF_TO_F32 | CF_BY_ANY,
    HALVES_TO_F32 = F16_TO_F32 | BF16_TO_F32,
    FP8_WGMMA = CF_IN_FP8 | ANY_RESULT | CF_BY_WGMMA,
    QUAD_PAIRS = CF_IN_F16 | ANY_RESULT | CF_BY_QUAD_PAIRS,
    MXFP8 = CF_IN_MXFP8 | CF_TO_F32 | CF_BY_OTHERS | CF_BY_TCGEN05,
    FP4 = CF_IN_FP4 | CF_TO_F32 | CF_BY_OTHERS | CF_BY_TCGEN05,
    HALVES_TCGEN05 = CF_IN_F16 | CF_IN_BF16 | ANY_RESULT | CF_BY_TCGEN05,
    TF32_TCGEN05 = CF_IN_TF32 | CF_TO_F32 | CF_BY_TCGEN05,
    FP8_TCGEN05 = CF_IN_FP8 | ANY_RESULT | CF_BY_TCGEN05,
};

// clang-format off
//   covers          kind                       evidence   block, alignment, floors, dropped bits
static const cf_mma_rule volta[] = {
    {F16,            CF_RULE_NVIDIA,            CF_MEASURED,   4, 23, CF_NO_FLOOR, -19},
    {0}};
static const cf_mma_rule turing[] = {
    {QUAD_PAIRS,     CF_RULE_NVIDIA,            CF_PUBLISHED,  4, 23, CF_NO_FLOOR, -19},
    {F16,            CF_RULE_NVIDIA,            CF_PUBLISHED,  8, 24, -132, -20},
    {0}};
static const cf_mma_rule ampere[] = {
    {QUAD_PAIRS,     CF_RULE_SCALAR_QUAD_PAIR,  CF_PUBLISHED,  4},
    {HALVES,         CF_RULE_NVIDIA,            CF_MEASURED,   8, 24, -132, -20},
    {TF32,           CF_RULE_NVIDIA,            CF_MEASURED,   4, 24, -132},
    {FP8,            CF_RULE_NVIDIA,            CF_MEASURED,  16, 13, -132, CF_NO_FLOOR, 10},
    {0}};
static const cf_mma_rule hopper[] = {
    {QUAD_PAIRS,     CF_RULE_SCALAR_QUAD_PAIR,  CF_PUBLISHED,  4},
    {HALVES,         CF_RULE_NVIDIA,            CF_MEASURED,  16, 25, -133, -21},
    {TF32,           CF_RULE_NVIDIA,            CF_MEASURED,   8, 25, -133},
    {FP8_WGMMA & ~CF_TO_16_BITS, CF_RULE_NVIDIA, CF_MEASURED,  32, 13, -133, CF_NO_FLOOR, 10},
    {FP8_WGMMA,      CF_RULE_NVIDIA,            CF_ASSUMED,  32, 13, -133, CF_NO_FLOOR, 10},
    {FP8 & ~CF_TO_F32, CF_RULE_NVIDIA_FP8_AS_F16, CF_MEASURED,  32, 25, -133, -21},
    {FP8,            CF_RULE_NVIDIA_FP8_AS_F16, CF_ASSUMED,  32, 25, -133, -21},
    {0}};
static const cf_mma_rule blackwell[] = {
    {QUAD_PAIRS,     CF_RULE_SCALAR_QUAD_PAIR,  CF_PUBLISHED,  4},
    {HALVES,         CF_RULE_NVIDIA,            CF_MEASURED,  16, 25, -133, -21},
    {TF32,           CF_RULE_NVIDIA,            CF_MEASURED,   8, 25, -133},
    {FP8,            CF_RULE_NVIDIA_FP8_AS_F16, CF_MEASURED,  32, 25, -133, -21},
    {HALVES_TCGEN05, CF_RULE_NVIDIA,            CF_PUBLISHED, 16, 25, -133, -21},
    {TF32_TCGEN05,   CF_RULE_NVIDIA,            CF_PUBLISHED,  8, 25, -133},
    {FP8_TCGEN05,    CF_RULE_NVIDIA,            CF_PUBLISHED, 32, 25, -133, -21},
    {MXFP8,          CF_RULE_NVIDIA,            CF_PUBLISHED, 32, 25, -133},
    {FP4,            CF_RULE_NVIDIA_FP4,        CF_PUBLISHED, 64, 35, -139},
    {0}};
static const cf_mma_rule blackwell_rtx[] = {
    {QUAD_PAIRS,     CF_RULE_SCALAR_QUAD_PAIR,  CF_PUBLISHED,  4},
    {BF16_TO_F32,    CF_RULE_NVIDIA,            CF_PUBLISHED, 16, 25, -133, -21, .sibling_recorded = 121},
    {HALVES,         CF_RULE_NVIDIA,            CF_PUBLISHED, 16, 25, -133, -21},
    {TF32,           CF_RULE_NVIDIA,            CF_PUBLISHED,  8, 25, -133, .sibling_recorded = 121},
    {FP8 & ~CF_TO_16_BITS, CF_RULE_NVIDIA,      CF_MEASURED,  32, 25, -133, -21},
    {FP8,            CF_RULE_NVIDIA,            CF_PUBLISHED, 32, 25, -133, -21},
    {MXFP8,          CF_RULE_NVIDIA,            CF_MEASURED,  32, 25, -133},
    {FP4,            CF_RULE_NVIDIA_FP4,        CF_MEASURED,  64, 35, -139},
    {0}};
static const cf_mma_rule cdna1[] = {
    {F16_TO_F32,     CF_RULE_CDNA1,             CF_PUBLISHED,  4},
    {BF16_TO_F32,    CF_RULE_CDNA1,             CF_PUBLISHED,  2},
    {0}};
static const cf_mma_rule cdna2[] = {
    {HALVES_TO_F32,  CF_RULE_CDNA2,             CF_PUBLISHED,  4},
    {0}};
static const cf_mma_rule cdna3[] = {
    {HALVES_TO_F32,  CF_RULE_CDNA3,             CF_MEASURED,   8},
    {TF32,           CF_RULE_CDNA3,             CF_PUBLISHED,  4},
    {FP8 & ~CF_TO_16_BITS, CF_RULE_CDNA3_FP8,   CF_PUBLISHED, 16},
    {0}};
static const cf_mma_rule rdna3[] = {
    {HALVES_TO_F32,  CF_RULE_RDNA3,             CF_PUBLISHED,  2},
    {HALVES,         CF_RULE_RDNA3,             CF_ASSUMED,    2},
    {0}};
static const cf_mma_rule rdna4[] = {
    {HALVES_TO_F32,  CF_RULE_RDNA4,             CF_MEASURED,   4},
    {HALVES,         CF_RULE_RDNA4,             CF_PUBLISHED,  4},
    {FP8 & ~CF_TO_16_BITS, CF_RULE_RDNA4,       CF_MEASURED,   8},
    {0}};
static const cf_mma_rule lavapipe[] = {
    {F16,            CF_RULE_C_LAST,            CF_SOFTWARE_MEASURED, 8},
    {0}};
static const cf_mma_rule unknown[] = {{0}};

const cf_target cf_targets[] = {
    {"ieee",    "",                                0,          0,   unknown},
    {"sm_70",   "sm70 volta V100",                 CF_SM70,    70,  volta,         CF_DEFINED,   { 96,  96, 2048, 32,  80,  1,  32}},
    {"sm_72",   "sm72",                            CF_SM70,    72,  volta,         CF_ASSUMED,   { 96,  96, 2048, 32,   8,  1,  32}},
    {"sm_75",   "sm75 turing T4",                  CF_SM75,    75,  turing,        CF_PUBLISHED, { 64,  64, 1024, 16,  40,  1,  16}},
    {"sm_80",   "sm80 ampere A100",                CF_SM80,    80,  ampere,        CF_DEFINED,   {163, 164, 2048, 32, 108,  1,  80}},
    {"sm_86",   "sm86 A2",                         CF_SM80,    86,  ampere,        CF_DEFINED,   { 99, 100, 1536, 16,  84,  1,  24}},
    {"sm_87",   "sm87",                            CF_SM80,    87,  ampere,        CF_ASSUMED,   {163, 164, 1536, 16,  16,  1,  64}},
    {"sm_89",   "sm89 ada L40S",                   CF_SM89,    89,  ampere,        CF_DEFINED,   { 99, 100, 1536, 24, 142,  1,  48}},
    {"sm_90",   "sm90 sm_90a hopper H100 H200",    CF_SM90,    90,  hopper,        CF_DEFINED,   {227, 228, 2048, 32, 132, 16,  80}},
    {"sm_100",  "sm100 sm_100a B200",              CF_SM100,   100, blackwell,     CF_DEFINED,   {227, 228, 2048, 32, 148, 16, 180}},
    {"sm_103",  "sm103 sm_103a B300 GB300",        CF_SM100,   103, blackwell,     CF_PUBLISHED, {227, 228, 2048, 32, 148, 16, 268}},
    {"sm_120",  "sm120 sm_120a",                   CF_SM120,   120, blackwell_rtx, CF_DEFINED,   { 99, 100, 1536, 24, 170,  8,  32}},
    {"sm_121",  "sm121 sm_121a",                   CF_SM121,   121, blackwell_rtx, CF_ASSUMED,   { 99, 100, 1536, 24,  48,  8, 128}},
    {"gfx908",  "cdna1 MI100",                     CF_CDNA1,   0,   cdna1},
    {"gfx90a",  "cdna2 MI210 MI250 MI250X",        CF_CDNA2,   0,   cdna2},
    {"gfx942",  "cdna3 MI300X",                    CF_CDNA3,   0,   cdna3},
    {"gfx950",  "cdna4 MI350X MI355X",             CF_CDNA4,   0,   unknown},
    {"gfx1100", "rdna3",                           CF_RDNA3,   0,   rdna3},
    {"gfx1101", "",                                CF_RDNA3,   0,   rdna3,         CF_ASSUMED},
    {"gfx1102", "",                                CF_RDNA3,   0,   rdna3,         CF_ASSUMED},
    {"gfx1103", "",                                CF_RDNA3,   0,   rdna3,         CF_ASSUMED},
    {"gfx1150", "",                                CF_RDNA3,   0,   rdna3,         CF_ASSUMED},
    {"gfx1151", "",                                CF_RDNA3,   0,   rdna3,         CF_ASSUMED},
    {"gfx1200", "",                                CF_RDNA4,   0,   rdna4,         CF_ASSUMED},
    {"gfx1201", "rdna4",                           CF_RDNA4,   0,   rdna4},
    {"gfx1250", "",                                CF_GFX1250, 0,   unknown},
    {"lavapipe", "llvmpipe",                       CF_LAVAPIPE, 0,  lavapipe},
    {0}};
// clang-format on

const cf_target *cf_target_find(const char *name, cf_location where, cf_error *error) {
    for (const cf_target *target = cf_targets; target->name; target++)
        if (cf_spelled(target->name, name) || cf_spelled(target->aliases, name)) return target;
    cf_error_set(error, where, "unknown target '%.80s'", name);
    cf_suggestion suggestion = {.typed = name};
    for (const cf_target *target = cf_targets; target->name; target++) cf_suggestion_offer(&suggestion, target->name);
    cf_error_hint(error, "the nearest is '%s'; 'conform list targets' shows them all", suggestion.nearest.text);
    return NULL;
}

const char *cf_evidence_name(cf_evidence evidence) {
    static const char *const names[] = {"defined",  "measured", "software", "published",
                                        "modelled", "executed", "assumed"};
    return names[evidence];
}

uint64_t cf_target_nan(const cf_target *target, cf_dtype dtype) {
    // PTX's cvt gives the largest value where a format has no NaN. Elsewhere, follow ml_dtypes, which gives -0.
    if (cf_is_float(dtype) && !cf_has_nan(dtype)) return target->sm ? cf_dtypes[dtype].max_finite : cf_sign_bit(dtype);
    const bool all_ones = target->sm && (dtype == CF_F32 || dtype == CF_F16 || dtype == CF_BF16);
    return all_ones ? cf_sign_bit(dtype) - 1 : cf_dtypes[dtype].quiet_nan;
}

// The tables hash to dumps of an RTX 4090, a B200, gfx1100 and gfx1201.
cf_evidence cf_native_exp2_evidence(const cf_target *target) {
    if (cf_spelled("sm_89 sm_100 gfx1100 gfx1201", target->name)) return CF_MEASURED;
    return target->sm && !target->like ? CF_PUBLISHED : CF_ASSUMED;
}
