// The scales of a product's operand. A line is a row of A or a column of B, and k counts stored values.
#pragma once

#include "interp/numbers/real.h"
#include "interp/units/matrix/dot.h"

typedef enum {
    CF_PLAIN_SCALES,
    CF_SCALES_128X4,
    CF_SCALES_32X8,
    CF_SCALES_GFX1250,
    CF_SCALE_LAYOUT_COUNT
} cf_scale_layout;
// Each layout's spellings, then NULL.
extern const char *const cf_scale_layout_names[];

typedef struct {
    cf_matrix values;           // [lines, blocks]. Without scales, its data is NULL.
    size_t lines, blocks;       // How many scales there are across k, and along it.
    size_t line_block, k_block; // How many lines, and how many k, share one.
    cf_scale_layout layout;     // Only the plain one heeds the strides.
    size_t first_line;          // The line that counts as 0.
    bool ignores_sign;          // As NVIDIA's ue4m3 does.
} cf_scales;

// The elements that the layout takes for one matrix, padding included.
size_t cf_scales_size(const cf_scales *scales);
// Where among them the scale of this block of lines and of k lies.
size_t cf_scale_offset(const cf_scales *scales, size_t line, size_t block);

// 1 without scales.
static inline double cf_scale_at(const cf_scales *scales, size_t line, size_t k) {
    const cf_dtype dtype = scales->values.dtype;
    if (!scales->values.data) return 1;
    const size_t offset =
        cf_scale_offset(scales, (scales->first_line + line) / scales->line_block, k / scales->k_block);
    const uint64_t bits = cf_load(cf_size(dtype), scales->values.data, offset);
    return cf_to_double(dtype, scales->ignores_sign ? cf_magnitude(dtype, bits) : bits);
}

// The usual block of a microscaling format's scales: 32 for MX and 16 for NVFP4. It is 0 for other dtypes.
static inline size_t cf_usual_scale_block(cf_dtype dtype) {
    if (dtype == CF_E8M0) return 32;
    return dtype == CF_E4M3FN ? 16 : 0;
}
