#include "ops/attention/recipe.h"

// What FlashAttention-2's source says, however it is compiled.
enum {
    FLASH2_SOURCE = CF_DESCENDING | CF_REPLACES_MASKED | CF_STARTS_AT_MINUS_INFINITY | CF_MAX_SKIPS_NAN |
                    CF_GUARDS_MAX | CF_SUMS_BY_QUAD | CF_FUSES_RESCALE | CF_GUARDS_SUM
};

const cf_recipe cf_recipes[] = {{.spellings = "iree",
                                 .summary = "IREE's decomposition of online_attention",
                                 .traits = CF_SCALES_QUERY,
                                 .offers = CF_OFFERS_SPLITS | CF_OFFERS_FP8 | CF_OFFERS_STATE,
                                 .fuse_scale = true},
                                {.spellings = "flash2",
                                 .summary = "FlashAttention-2 as the flash-attn package builds it, with fast math",
                                 .traits = FLASH2_SOURCE | CF_FAST_RECIPROCAL | CF_FLUSHES_SUBNORMALS,
                                 .evidence = CF_ASSUMED,
                                 .kv_tile = 64,
                                 .native_exp2 = true,
                                 .empty_row_is_zero = true,
                                 .fuse_scale = true},
                                {.spellings = "pytorch torch sdpa",
                                 .summary = "FlashAttention-2 as PyTorch builds it, without fast math",
                                 .traits = FLASH2_SOURCE | CF_SUBNORMAL_EXP2,
                                 .evidence = CF_ASSUMED,
                                 .kv_tile = 64,
                                 .native_exp2 = true,
                                 .empty_row_is_zero = true},
                                {0}};

_Static_assert(CF_COUNT(cf_recipes) <= CF_MAX_RECIPES, "raise CF_MAX_RECIPES");
