#include "ops/attention/recipe.h"

// What FlashAttention-2's source says, however it is compiled.
enum {
    FLASH2_SOURCE = CF_DESCENDING | CF_REPLACES_MASKED | CF_STARTS_AT_MINUS_INFINITY | CF_MAX_SKIPS_NAN |
                    CF_GUARDS_MAX | CF_SUMS_BY_QUAD | CF_FUSES_RESCALE | CF_GUARDS_SUM
};
enum { FAST_MATH = CF_FAST_RECIPROCAL | CF_FLUSHES_SUBNORMALS | CF_FAST_TANH };

const cf_recipe cf_recipes[] = {
    {.spellings = "iree",
     .summary = "IREE's decomposition of online_attention",
     .traits = CF_SCALES_QUERY,
     .offers = CF_OFFERS_SPLITS | CF_OFFERS_FP8 | CF_OFFERS_STATE,
     .fuse_scale = true},
    {.spellings = "flash2",
     .summary = "FlashAttention-2 as the flash-attn package builds it, with fast math",
     .traits = FLASH2_SOURCE | FAST_MATH,
     .evidence = CF_ASSUMED,
     .executed_tiles = {128, 64},
     .kv_tiles = {64, 64, 64},
     .native_exp2 = true,
     .empty_row_is_zero = true,
     .fuse_scale = true},
    {.spellings = "pytorch torch sdpa",
     .summary = "FlashAttention-2 as PyTorch builds it, without fast math",
     .traits = FLASH2_SOURCE | CF_SUBNORMAL_EXP2,
     .evidence = CF_ASSUMED,
     .kv_tiles = {64, 64, 64},
     .native_exp2 = true,
     .empty_row_is_zero = true},
    {.spellings = "flash2_decode flash2_splitkv flash_decoding",
     .summary = "FlashAttention-2's split-KV kernel, for decoding and paged caches",
     .traits = FLASH2_SOURCE | FAST_MATH | CF_MERGES_BY_LSE,
     .offers = CF_OFFERS_SPLITS,
     .evidence = CF_ASSUMED,
     .executed_tiles = {256, 128},
     .kv_tiles = {256, 128, 64},
     .native_exp2 = true,
     .empty_row_is_zero = true,
     .fuse_scale = true},
    {.spellings = "flash3 hopper",
     .summary = "FlashAttention-3 on Hopper's wgmma",
     .traits = FLASH2_SOURCE | FAST_MATH | CF_LIFTS_FP8_WEIGHTS | CF_PREFERS_WGMMA,
     .offers = CF_OFFERS_FP8,
     .evidence = CF_ASSUMED,
     .executed_tiles = {128, 128},
     .kv_tiles = {128, 128, 80},
     .native_exp2 = true,
     .empty_row_is_zero = true,
     .fuse_scale = true},
    {.spellings = "triton",
     .summary = "a Triton flash kernel of the usual form",
     .traits = CF_REPLACES_MASKED | CF_STARTS_AT_MINUS_INFINITY | CF_MAX_SKIPS_NAN | CF_GUARDS_MAX | CF_SUMS_BY_QUAD |
               CF_FUSES_RESCALE | CF_FAST_RECIPROCAL | CF_RESCALES_SCALED | CF_SUMS_EACH_TILE | CF_PREFERS_WGMMA |
               CF_NARROW_LOG2E,
     .evidence = CF_ASSUMED,
     .executed_tiles = {64, 64},
     .kv_tiles = {64, 64, 64},
     .native_exp2 = true},
    {0},
};

_Static_assert(CF_COUNT(cf_recipes) <= CF_MAX_RECIPES, "raise CF_MAX_RECIPES");
