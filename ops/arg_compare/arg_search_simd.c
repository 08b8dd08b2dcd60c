#include "interp/simd.h"
#include "ops/arg_compare/arg_compare.h"

// How an element's bits become a signed key that is higher for a better element.
typedef struct {
    size_t size;
    bool is_float, nan_wins;
    uint64_t flip, sign, largest, nan;
} key_rule;

#define KEY int32_t
#define KEY_MIN INT32_MIN
#define KEY_MAX INT32_MAX
#define NAMED(name) name##_32
#include "ops/arg_compare/arg_search_template.h"

#define KEY int64_t
#define KEY_MIN INT64_MIN
#define KEY_MAX INT64_MAX
#define NAMED(name) name##_64
#include "ops/arg_compare/arg_search_template.h"

CF_INLINE void search(size_t size, bool is_float, const cf_arg_plan *plan, const void *values, size_t length,
                      size_t stride, size_t columns, size_t *out_positions) {
    const cf_dtype dtype = plan->comparator.dtype;
    const cf_dtype_info *info = &cf_dtypes[dtype];
    key_rule rule = {size,
                     is_float,
                     plan->nan_wins,
                     plan->prefers_low ? UINT64_MAX : 0,
                     UINT64_C(1) << (8 * size - 1),
                     CF_MAX(info->max_finite, info->infinity),
                     info->quiet_nan};
    // Narrow integers are zero-extended, and so order as unsigned; full-width ones order as signed.
    if (!is_float && cf_is_signed(dtype) == (size < 4)) rule.flip ^= rule.sign;
    if (size == 8)
        search_64(rule, values, length, stride, columns, out_positions);
    else
        search_32(rule, values, length, stride, columns, out_positions);
}

CF_INLINE void search_of_kind(bool is_float, const cf_arg_plan *plan, const void *values, size_t length, size_t stride,
                              size_t columns, size_t *out_positions) {
    switch (cf_size(plan->comparator.dtype)) {
    case 1: search(1, is_float, plan, values, length, stride, columns, out_positions); break;
    case 2: search(2, is_float, plan, values, length, stride, columns, out_positions); break;
    case 4: search(4, is_float, plan, values, length, stride, columns, out_positions); break;
    default: search(8, is_float, plan, values, length, stride, columns, out_positions);
    }
}

void CF_OF_THIS_ISA(cf_arg_search)(const cf_arg_plan *plan, const void *values, size_t length, size_t stride,
                                   size_t columns, size_t *out_positions) {
    if (cf_is_float(plan->comparator.dtype))
        search_of_kind(true, plan, values, length, stride, columns, out_positions);
    else
        search_of_kind(false, plan, values, length, stride, columns, out_positions);
}
