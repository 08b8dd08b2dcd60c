// The ways in which correct products differ.
#include "conformance/explain/dimensions.h"
#include "conformance/families/mma/mma.h"
#include "ops/mma/matmul.h"

static bool intrinsic(const cf_call *given, const cf_target *target, size_t number, cf_text *out) {
    const cf_intrinsic *row = &cf_intrinsics[number];
    const cf_mma_unit *unit = cf_call_unit(given);
    const bool fits = row->a == unit->a && row->b == unit->b && row->c == unit->c && row->d == unit->d;
    if (row->name && fits && !row->tile->k_order && row->architectures & target->architecture)
        *out = cf_format("intrinsic: '%s'", row->name);
    return row->name;
}

// A sample of a large product takes too long to try on every target. Hopper's rule is that of the later ones too.
static bool is_affordable(const cf_call *given, const cf_target *target) {
    const cf_gemm *gemm = given->plan;
    if ((double)gemm->n * (double)gemm->k <= 0x1p18) return true;
    return given->target->architecture ? target == given->target : cf_spelled("sm_80 sm_89 sm_90", target->name);
}

// Each number of splits, with partial sums in f32 and in the 16 bits of the result or else of the inputs.
static bool k_splits(const cf_call *given, const cf_target *target, size_t number, cf_text *out) {
    static const int splits[] = {2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 20, 24, 32, 64};
    const cf_dtype result = given->out[0]->dtype, narrow = cf_is_16_bit_float(result) ? result : cf_call_unit(given)->a;
    if (number >= 2 * CF_COUNT(splits)) return false;
    if (is_affordable(given, target) && (number % 2 == 0 || cf_is_16_bit_float(narrow)))
        *out =
            cf_format("k_splits: %d, partial_dtype: %s", splits[number / 2], number % 2 ? cf_dtype_name(narrow) : "~");
    return true;
}

// Only fp8 is promoted, since only its units keep fewer bits than f32.
static bool promotion(const cf_call *given, const cf_target *target, size_t number, cf_text *out) {
    static const int periods[] = {0, 32, 64, 96, 128, 192, 256, 512, 1024};
    if (number >= CF_COUNT(periods) || !cf_is_fp8(cf_call_unit(given)->a)) return false;
    if (is_affordable(given, target)) *out = cf_format("promote_every: %d", periods[number]);
    return true;
}

cf_text cf_product_arithmetic(const cf_call *call) {
    if (!cf_call_unit(call)) return (cf_text){0};
    const cf_stages *stages = &((const cf_gemm *)call->plan)->stages;
    return cf_format("%d %zu %d %zu %zu %d", stages->any, stages->run, stages->partial, stages->promotion,
                     stages->block, stages->order);
}

static const char *const scale_orders[] = {"scale_order: together", "scale_order: a_first", "scale_order: b_first",
                                           NULL};

// The instruction of `mma` is part of the question; that of `matmul` goes with the target.
static const char *const own_instruction[] = {"intrinsic: ~"}, *const same_instruction[] = {" "};
const cf_dimension cf_mma_dimensions[] = {
    {NULL, "matmul", own_instruction},
    {NULL, "mma", same_instruction},
    {"intrinsic", "matmul", .value = intrinsic, .only_distinct = true},
    {"scale_order", "matmul", scale_orders, .only_distinct = true, .last_resort = true},
    {"promote_every", "matmul", .value = promotion, .only_distinct = true, .last_resort = true},
    {"k_splits", "matmul", .value = k_splits, .only_distinct = true, .companion = "partial_dtype", .last_resort = true},
    {0}};
