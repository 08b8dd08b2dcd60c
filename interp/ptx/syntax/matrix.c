// Matrix instructions. Which shapes go with which types, and on which GPU, is in the table of intrinsics.
#include "interp/ptx/syntax/rows.h"

// clang-format off
#define SUM          ".f16|f32|s32"
#define FACTOR       ".f16|bf16|tf32|u8|s8|e4m3|e5m2|e2m1|e2m3|e3m2"
#define DOUBLES      ".f64.f64.f64.f64"
#define NIBBLES      ".s32.s4|u4.s4|u4.s32"
#define PRODUCT      ".sync.aligned.mMnNkK.row|col.row|col"
#define SPARSE       ".sp|sp::ordered_metadata"
#define UNSCALED     "{.satfinite}{.kind::f8f6f4}"
#define SCALED       ".kind::mxf8f6f4|kind::mxf4|kind::mxf4nvf4.block_scale{.scale_vec::1X|scale_vec::2X|scale_vec::4X}"
#define SCALED_TYPES SUM FACTOR FACTOR SUM ".ue8m0|ue4m3"
#define FRAGMENTS(type) OUT_AS(D, type, CF_IS_LIST), IN_AS(A, type, CF_IS_LIST), IN_AS(B, type, CF_IS_LIST), IN_AS(C, type, CF_IS_LIST)
#define METADATA     IN(METADATA, CF_T_B32), LITERAL(SELECTOR)
#define SCALES       IN_AS(SCALE_OF_A, CF_T_B32, CF_IS_LIST), IN_AS(SELECTORS_OF_A, CF_T_U16, CF_IS_LIST), \
                     IN_AS(SCALE_OF_B, CF_T_B32, CF_IS_LIST), IN_AS(SELECTORS_OF_B, CF_T_U16, CF_IS_LIST)

#define FRAGMENT     ".sync{.aligned}.mMnNkK.row|col{.global|shared|shared::cta}"
#define LOADED       {OUT_AS(D, CF_ANY_TYPE, CF_IS_LIST), AT(ADDRESS), OPTIONAL(STRIDE, CF_T_U32)}
#define MATRICES     ".sync.aligned.m8n8.x1|x2|x4{.trans}" MAYBE(OWN_SHARED)
#define BYTE_ROWS    ".sync.aligned.m8n16.x1|x2|x4" MAYBE(OWN_SHARED)
#define BYTE_COLUMNS ".sync.aligned.m16n16.x1|x2.trans" MAYBE(OWN_SHARED)
#define UNPACKED     ".b8x16.b6x16_p32|b4x16_p64"

// A is a descriptor or a list of registers. Only a descriptor can be transposed.
#define GROUP        ".sync.aligned.mMnNkK"
#define GROUP_FACTORS OPERAND(CF_O_D, CF_T_B32, CF_IS_READ | CF_IS_WRITTEN | CF_IS_LIST), IN_AS(A, CF_ANY_TYPE, CF_IS_LIST), IN(B, CF_T_B64), \
                     IN_WITH(CF_M_SP, METADATA, CF_T_B32), {CF_O_SELECTOR, CF_T_U32, CF_IS_READ | CF_IS_LITERAL, .with = CF_M_SP}, \
                     IN(KEEPS_SUMS, CF_T_PRED)
#define SIGNS        LITERAL(SIGN_OF_A), LITERAL(SIGN_OF_B)
#define TRANSPOSES   IN_AS(TRANSPOSE_A, CF_T_U32, CF_IS_LITERAL | CF_IS_OPTIONAL), LITERAL(TRANSPOSE_B)

const cf_syntax cf_matrix_syntax[] = {
    {{CF_OP_MMA}, PRODUCT UNSCALED,        SUM FACTOR FACTOR SUM, {FRAGMENTS(CF_T_B32)}, 70},
    {{CF_OP_MMA}, PRODUCT "{.rn}",         DOUBLES,               {FRAGMENTS(CF_T_F64)}, 80},
    {{CF_OP_MMA}, SPARSE PRODUCT UNSCALED, SUM FACTOR FACTOR SUM, {FRAGMENTS(CF_T_B32), METADATA}, 80},
    {{CF_OP_MMA}, PRODUCT "{.satfinite}",        NIBBLES,          {FRAGMENTS(CF_T_B32)}, 75},
    {{CF_OP_MMA}, SPARSE PRODUCT "{.satfinite}", NIBBLES,          {FRAGMENTS(CF_T_B32), METADATA}, 80},
    {{CF_OP_MMA}, PRODUCT ".xor|and@80.popc",    ".s32.b1.b1.s32", {FRAGMENTS(CF_T_B32)}, 75},
    {{CF_OP_MMA}, PRODUCT SCALED,          SCALED_TYPES,          {FRAGMENTS(CF_T_B32), SCALES}, 120, CF_SM120 | CF_SM121},
    {{CF_OP_MMA}, SPARSE PRODUCT SCALED,   SCALED_TYPES,          {FRAGMENTS(CF_T_B32), METADATA, SCALES}, 120, CF_SM120 | CF_SM121},

    {{CF_OP_WMMA_MMA}, ".sync{.aligned}.mMnNkK.row|col.row|col",             ".f16|f32.f16|f32",    {FRAGMENTS(CF_T_B32)}, 70},
    {{CF_OP_WMMA_MMA}, ".sync{.aligned}.mMnNkK.row|col.row|col{.satfinite}", SUM FACTOR FACTOR SUM, {FRAGMENTS(CF_T_B32)}, 72},
    {{CF_OP_WMMA_MMA}, ".sync{.aligned}.mMnNkK.row|col.row|col{.rn}",        DOUBLES,               {FRAGMENTS(CF_T_F64)}, 80},
    {{CF_OP_WMMA_LOAD_A, CF_OP_WMMA_LOAD_B}, FRAGMENT, ".f16|bf16@80|tf32@80|f64@80|s8@72|u8@72", LOADED, 70},
    {{CF_OP_WMMA_LOAD_C},                    FRAGMENT, ".f16|f32|f64@80|s32@72",                  LOADED, 70},
    {{CF_OP_WMMA_STORE_D},                   FRAGMENT, ".f16|f32|f64@80|s32@72",
     {AT(ADDRESS), IN_AS(A, CF_ANY_TYPE, CF_IS_LIST), OPTIONAL(STRIDE, CF_T_U32)}, 70},

    {{CF_OP_LDMATRIX},  MATRICES,                   ".b16", {OUT_AS(D, CF_T_B32, CF_IS_VECTOR), AT(ADDRESS)}, 75},
    {{CF_OP_LDMATRIX},  BYTE_ROWS,    UNPACKED, {OUT_AS(D, CF_T_B32, CF_IS_VECTOR), AT(ADDRESS)}, 100, BLACKWELL},
    {{CF_OP_LDMATRIX},  BYTE_COLUMNS, UNPACKED, {OUT_AS(D, CF_T_B32, CF_IS_LIST), AT(ADDRESS)}, 100, BLACKWELL},
    {{CF_OP_LDMATRIX},  BYTE_COLUMNS, ".b8",    {OUT_AS(D, CF_T_B32, CF_IS_LIST), AT(ADDRESS)}, 100, BLACKWELL},
    {{CF_OP_STMATRIX},  MATRICES,                   ".b16", {AT(ADDRESS), IN_AS(A, CF_T_B32, CF_IS_VECTOR)}, 90},
    {{CF_OP_STMATRIX},  ".sync.aligned.m16n8.x1|x2|x4.trans" MAYBE(OWN_SHARED), ".b8", {AT(ADDRESS), IN_AS(A, CF_T_B32, CF_IS_VECTOR)}, 100, BLACKWELL},
    {{CF_OP_MOVMATRIX}, ".sync.aligned.m8n8.trans", ".b16", {OUT(D, CF_T_B32), IN(A, CF_T_B32)}, 75},

    {{CF_OP_WGMMA_MMA_ASYNC}, "{.sp}" GROUP,                ".f16|f32.f16|bf16.f16|bf16",             {GROUP_FACTORS, SIGNS, TRANSPOSES}, 90, CF_SM90},
    {{CF_OP_WGMMA_MMA_ASYNC}, "{.sp}" GROUP,                ".f16|f32.tf32|e4m3|e5m2.tf32|e4m3|e5m2", {GROUP_FACTORS, SIGNS}, 90, CF_SM90},
    {{CF_OP_WGMMA_MMA_ASYNC}, "{.sp}" GROUP "{.satfinite}", ".s32.s8|u8.s8|u8",                       {GROUP_FACTORS}, 90, CF_SM90},
    {{CF_OP_WGMMA_FENCE, CF_OP_WGMMA_COMMIT_GROUP}, ".sync.aligned", "", {0}, 90, CF_SM90},
    {{CF_OP_WGMMA_WAIT_GROUP},                      ".sync.aligned", "", {LITERAL(COUNT)}, 90, CF_SM90},
    {0},
};
// clang-format on
