// A recipe says how one family of attention kernels rounds. definition.c shows what each trait does.
#pragma once

#include "interp/targets/target.h"

// Each trait is one choice in the arithmetic, and is independent of the others.
typedef enum {
    CF_SCALES_QUERY = 1 << 0,             // Q takes scale * log2 e before the product. Otherwise the exponent takes it.
    CF_DESCENDING = 1 << 1,               // Tiles run last to first.
    CF_REPLACES_MASKED = 1 << 2,          // A hidden score becomes -Inf. Otherwise -Inf is added, and a NaN stays.
    CF_STARTS_AT_MINUS_INFINITY = 1 << 3, // The maximum does. Otherwise it starts at -FLT_MAX.
    CF_MAX_SKIPS_NAN = 1 << 4,            // Otherwise a NaN spreads to the maximum.
    CF_GUARDS_MAX = 1 << 5,               // A maximum of -Inf counts as 0 when it is subtracted.
    CF_SUMS_BY_QUAD = 1 << 6,             // Four lanes share a row's sum. Otherwise it is added in key order.
    CF_FUSES_RESCALE = 1 << 7,            // A sum is rescaled in an FMA with a tile's first weight.
    CF_GUARDS_SUM = 1 << 8,               // A sum that is NaN divides by 1.
    CF_FAST_RECIPROCAL = 1 << 9,          // With NVIDIA's exp2 goes NVIDIA's approximate reciprocal.
    CF_FLUSHES_SUBNORMALS = 1 << 10,      // In every scalar step.
    CF_SUBNORMAL_EXP2 = 1 << 11,          // NVIDIA's exp2 is the form without .ftz.
    CF_MERGES_BY_LSE = 1 << 12,           // Splits are finished, then weighed by their lse. Otherwise states merge.
    CF_RESCALES_SCALED = 1 << 13,         // Both maxima are scaled before their difference is taken.
    CF_SUMS_EACH_TILE = 1 << 14,          // A tile's weights are added up by pairs before they join the row's sum.
    CF_LIFTS_FP8_WEIGHTS = 1 << 15,       // fp8 weights are 2^8 times as large, to use the format's range.
    CF_PREFERS_WGMMA = 1 << 16,           // On a target that has it.
    CF_NARROW_LOG2E = 1 << 17,            // log2 e is rounded to f32 before it multiplies the scale.
    CF_FAST_TANH = 1 << 18, // With NVIDIA's exp2, a softcap takes its tanh, and the cap joins the exponent.
} cf_recipe_trait;

// What a case may ask of a recipe.
typedef enum {
    CF_OFFERS_SPLITS = 1 << 0,
    CF_OFFERS_FP8 = 1 << 1,
    CF_OFFERS_STATE = 1 << 2, // online_attention.
} cf_recipe_offer;

typedef struct {
    const char *spellings; // Words with spaces between. The first is the recipe's name.
    const char *summary;
    unsigned traits, offers;
    // How sure it is that a GPU's kernel follows these steps. CF_DEFINED if the recipe stands for no one kernel.
    cf_evidence evidence;
    // For head sizes 64 and 128, the tiles with which the PTX executor has run the real kernel; else 0.
    size_t executed_tiles[2];
    // The defaults of attributes.
    size_t kv_tiles[3]; // For head sizes up to 64, up to 128, and above. 0: all keys.
    bool native_exp2, empty_row_is_zero, fuse_scale;
} cf_recipe;

// The first is the default, and a zeroed row ends the table.
extern const cf_recipe cf_recipes[];
enum { CF_MAX_RECIPES = 16 };
