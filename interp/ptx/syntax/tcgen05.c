// Blackwell's tensor memory and the tensor core that works on it. An address there is FROM or TO.
#include "interp/ptx/syntax/rows.h"

// clang-format off
#define ON_BLACKWELL 100, CF_SM100
#define GROUP      ".cta_group::1|cta_group::2"
#define IN_STEP    ".sync.aligned"
#define COLUMNS    IN(COUNT, CF_T_U32)

#define REPEATS    ".x2|x4|x8|x16|x32|x64|x128"
#define CELLS      IN_STEP ".32x32b|16x64b|16x128b|16x256b|16x32bx2" REPEATS "|x1"
#define ROWS       IN_STEP ".red.32x32b|16x32bx2" REPEATS ".min|max"
#define SPLIT      {CF_O_OFFSETS, CF_T_U32, CF_IS_READ | CF_IS_LITERAL, .with = CF_M_16X32BX2}
#define LOADED     OUT_AS(D, CF_FIRST_TYPE, CF_IS_LIST)
#define REDUCED    {LOADED, OUT(P, CF_FIRST_TYPE), AT(FROM), SPLIT}

#define WIDENS     "{.b8x16}{.b6x16_p32|b4x16_p64}"
#define COPY       {AT(TO), IN(A, CF_T_U64)}

// A lies in tensor memory, or has a descriptor.
#define FACTORS    AT(TO), IN_AS(FROM, CF_ANY_TYPE, CF_IS_ADDRESS | CF_IS_GIVEN_IF_MARKED), IN_AS(A, CF_T_U64, CF_IS_ALTERNATIVE), \
                   IN(B, CF_T_U64), {CF_O_METADATA, CF_ANY_TYPE, CF_IS_READ | CF_IS_ADDRESS, .with = CF_M_SP}, IN(DESCRIPTOR, CF_T_U32)
#define DISABLED   IN_AS(DISABLED_LANES, CF_T_B32, CF_IS_LIST | CF_IS_GIVEN_IF_MARKED)
#define KEEPS_SUMS IN(KEEPS_SUMS, CF_T_PRED)
#define USES(buffer) "collector::" buffer "::fill|collector::" buffer "::use|collector::" buffer "::lastuse|collector::" buffer "::discard"
#define PRODUCT    "{.sp}" GROUP "{." USES("a") "}"
#define SCALED     {FACTORS, AT(SCALE_OF_A), AT(SCALE_OF_B), KEEPS_SUMS}

const cf_syntax cf_tcgen05_syntax[] = {
    {{CF_OP_TCGEN05_ALLOC},      GROUP IN_STEP "{.shared::cta}", ".b32", {AT(TO), COLUMNS}, ON_BLACKWELL},
    {{CF_OP_TCGEN05_DEALLOC},    GROUP IN_STEP,                  ".b32", {IN(A, CF_T_U32), COLUMNS}, ON_BLACKWELL},
    {{CF_OP_TCGEN05_RELINQUISH}, GROUP IN_STEP,                  "",     {0},               ON_BLACKWELL},

    {{CF_OP_TCGEN05_LD}, CELLS "{.pack::16b}",   ".b32",     {LOADED, AT(FROM), SPLIT}, ON_BLACKWELL},
    {{CF_OP_TCGEN05_LD}, ROWS "{.abs}{.NaN}",    ".f32",     REDUCED, 103, CF_SM100},
    {{CF_OP_TCGEN05_LD}, ROWS,                   ".u32|s32", REDUCED, 103, CF_SM100},
    {{CF_OP_TCGEN05_ST}, CELLS "{.unpack::16b}", ".b32",     {AT(TO), SPLIT, IN_AS(A, CF_T_B32, CF_IS_LIST)}, ON_BLACKWELL},
    {{CF_OP_TCGEN05_WAIT_LD, CF_OP_TCGEN05_WAIT_ST},          IN_STEP, "", {0}, ON_BLACKWELL},
    {{CF_OP_TCGEN05_FENCE_BEFORE, CF_OP_TCGEN05_FENCE_AFTER}, "",      "", {0}, ON_BLACKWELL},
    {{CF_OP_TCGEN05_COMMIT}, GROUP ".mbarrier::arrive::one{.shared::cluster}{.multicast::cluster}", ".b64",
     {AT(MBARRIER), IN_WITH(CF_M_MULTICAST, BLOCKS, CF_T_U16)}, ON_BLACKWELL},

    {{CF_OP_TCGEN05_CP},    GROUP ".128x256b|4x256b|128x128b",            WIDENS, COPY, ON_BLACKWELL},
    {{CF_OP_TCGEN05_CP},    GROUP ".64x128b.warpx2::02_13|warpx2::01_23", WIDENS, COPY, ON_BLACKWELL},
    {{CF_OP_TCGEN05_CP},    GROUP ".32x128b.warpx4",                      WIDENS, COPY, ON_BLACKWELL},
    {{CF_OP_TCGEN05_SHIFT}, GROUP ".down",                                "",     {AT(TO)}, ON_BLACKWELL},

    {{CF_OP_TCGEN05_MMA}, PRODUCT ".kind::f16|kind::tf32{.ashift}", "",
     {FACTORS, DISABLED, KEEPS_SUMS, IN_AS(SHIFT_OF_SUMS, CF_T_U32, CF_IS_LITERAL | CF_IS_OPTIONAL)}, ON_BLACKWELL},
    {{CF_OP_TCGEN05_MMA}, PRODUCT ".kind::f8f6f4|kind::i8{.ashift}", "", {FACTORS, DISABLED, KEEPS_SUMS}, ON_BLACKWELL},
    {{CF_OP_TCGEN05_MMA}, PRODUCT ".kind::mxf8f6f4.block_scale{.scale_vec::1X|block32}", "", SCALED, ON_BLACKWELL},
    {{CF_OP_TCGEN05_MMA}, PRODUCT ".kind::mxf4.block_scale{.scale_vec::2X|block32}", "", SCALED, ON_BLACKWELL},
    {{CF_OP_TCGEN05_MMA}, PRODUCT ".kind::mxf4nvf4.block_scale.scale_vec::2X|scale_vec::4X|block16|block32", "", SCALED, ON_BLACKWELL},
    {{CF_OP_TCGEN05_MMA}, ".ws{.sp}.cta_group::1.kind::f16|kind::tf32|kind::f8f6f4|kind::i8"
                          "{." USES("b0") "|" USES("b1") "|" USES("b2") "|" USES("b3") "}", "",
     {FACTORS, KEEPS_SUMS, OPTIONAL(ZERO_COLUMNS, CF_T_U64)}, ON_BLACKWELL},
    {0},
};
// clang-format on
