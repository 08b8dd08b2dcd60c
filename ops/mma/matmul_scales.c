// How the tensors a_scale and b_scale cover their operands.
#include "ops/mma/matmul.h"

static const char *const layout_attributes[] = {"a_scale_layout", "b_scale_layout"};

// Whether k is the last axis of a or b, and so of its scales.
static bool ends_with_k(const cf_matmul_plan *plan, size_t operand) {
    return plan->transposed[operand] == (operand == CF_MATMUL_B);
}

// With a stated block, the last one may be short. Returns 0 if so many scales cannot cover the length.
static size_t block_for(size_t length, size_t count, size_t stated) {
    if (count == 1 || count == length) return count == 1 ? CF_MAX(length, 1U) : 1;
    if (stated) return cf_ceil_div(length, stated) == count ? stated : 0;
    return count && length % count == 0 ? length / count : 0;
}

static bool refuse_shape(cf_call *call, size_t operand) {
    const size_t role = CF_MATMUL_A_SCALE + operand;
    cf_error_set(call->error, call->in[role]->where, "'%s' is %s, which does not cut '%s' %s into blocks",
                 call->op->operands[role], cf_shape_text(&call->in[role]->shape).text, call->op->operands[operand],
                 cf_shape_text(&call->in[operand]->shape).text);
    return cf_hint(
        call->error,
        "a scale is one value, or has its operand's axes with extents that divide theirs; see scale_block for a "
        "short last block, and %s for swizzled scales",
        layout_attributes[operand]);
}

static bool prepare_plain(cf_call *call, size_t operand, size_t stated_block) {
    cf_matmul_plan *plan = call->plan;
    const cf_tensor *values = call->in[operand], *tensor = call->in[CF_MATMUL_A_SCALE + operand];
    const size_t k_axis = ends_with_k(plan, operand) ? 1 : 2, depth = cf_extent_from_end(values, k_axis);
    cf_scales *scales = &plan->scales[operand];
    scales->lines = cf_extent_from_end(tensor, 3 - k_axis);
    scales->blocks = cf_extent_from_end(tensor, k_axis);
    scales->line_block = block_for(cf_extent_from_end(values, 3 - k_axis), scales->lines, stated_block);
    // The k of a sparse product are those that are stored, and b has twice as many.
    const size_t spread = depth > plan->gemm.k ? 2 : 1, block = block_for(depth, scales->blocks, stated_block * spread);
    scales->k_block = block % spread && scales->blocks > 1 ? 0 : block / spread;
    scales->values.row_stride = k_axis == 1 ? scales->blocks : 1;
    scales->values.column_stride = k_axis == 1 ? 1 : scales->lines;
    if (tensor->count == 1) return true;
    bool fits =
        tensor->shape.rank >= 2 && tensor->shape.rank <= values->shape.rank && scales->line_block && scales->k_block;
    for (size_t axis = 3; fits && axis <= tensor->shape.rank; axis++)
        fits = block_for(cf_extent_from_end(values, axis), cf_extent_from_end(tensor, axis), 0);
    if (fits) plan->scale_batch[operand] = cf_shape_slice(&tensor->shape, 0, tensor->shape.rank - 2);
    return fits || refuse_shape(call, operand);
}

// The tensor is only memory, with one matrix's scales or every matrix's in turn.
static bool prepare_swizzled(cf_call *call, size_t operand, size_t stated_block) {
    cf_matmul_plan *plan = call->plan;
    const size_t role = CF_MATMUL_A_SCALE + operand;
    const cf_tensor *tensor = call->in[role];
    const cf_shape *batch = &plan->operand_batch[operand];
    cf_scales *scales = &plan->scales[operand];
    scales->line_block = 1;
    scales->k_block = stated_block ? stated_block : cf_usual_scale_block(tensor->dtype);
    if (!scales->k_block)
        return cf_fail_attribute(call, layout_attributes[operand], "swizzled %s scales need scale_block",
                                 cf_dtype_name(tensor->dtype));
    scales->lines = operand == CF_MATMUL_A ? plan->gemm.m : plan->gemm.n;
    scales->blocks = cf_ceil_div(CF_MAX(plan->gemm.k, 1U), scales->k_block);
    const size_t size = cf_scales_size(scales);
    if (tensor->count == size) return true;
    plan->scale_batch[operand] = *batch;
    return (size && tensor->count % size == 0 && tensor->count / size == cf_shape_span(batch, 0, batch->rank)) ||
           cf_fail_operand(call, role,
                           "in this layout, %zu x %zu scales take %zu elements for each matrix, but '%s' has %zu",
                           scales->lines, scales->blocks, size, call->op->operands[role], tensor->count);
}

static bool prepare_one(cf_call *call, size_t operand, size_t stated_block) {
    cf_scales *scales = &((cf_matmul_plan *)call->plan)->scales[operand];
    const size_t role = CF_MATMUL_A_SCALE + operand;
    const cf_tensor *tensor = call->in[role];
    const char *name = call->op->operands[role], *attribute = layout_attributes[operand];
    int layout = -1;
    if (!cf_attribute_choice(call, attribute, cf_scale_layout_names, &layout)) return false;
    if (!tensor)
        return layout < 0 || cf_fail_attribute(call, attribute, "%s is set, but there is no '%s'", attribute, name);
    if (!cf_is_float(tensor->dtype) || tensor->dtype == CF_F64) {
        cf_error_set(call->error, tensor->where,
                     "'%s' must be a float of at most 32 bits, such as f32 or f8e8m0fnu, not %s", name,
                     cf_dtype_name(tensor->dtype));
        return cf_size(tensor->dtype) == 1 &&
               cf_hint(call->error,
                       "if these bytes are codes, state their dtype: f8e8m0fnu for MX, or f8e4m3fn for NVFP4");
    }
    *scales = (cf_scales){.values.dtype = tensor->dtype, .layout = (cf_scale_layout)CF_MAX(layout, 0)};
    return (scales->layout ? prepare_swizzled : prepare_plain)(call, operand, stated_block);
}

static size_t common_divisor(size_t x, size_t y) { return y ? common_divisor(y, x % y) : x; }

bool cf_prepare_scales(cf_call *call, cf_operand_types *types) {
    const cf_matmul_plan *plan = call->plan;
    const cf_tensor *a_scale = call->in[CF_MATMUL_A_SCALE], *b_scale = call->in[CF_MATMUL_B_SCALE];
    int64_t block = 0;
    if (!cf_attribute_int(call, "scale_block", 1, CF_MAX_ELEMENTS, &block)) return false;
    if (block && !a_scale && !b_scale)
        return cf_fail_attribute(call, "scale_block", "scale_block is set, but there are no scales");
    for (size_t operand = CF_MATMUL_A; operand <= CF_MATMUL_B; operand++) {
        const cf_scales *scales = &plan->scales[operand];
        if (!prepare_one(call, operand, (size_t)block)) return false;
        if (scales->blocks > 1) types->scale_block = common_divisor(scales->k_block, types->scale_block);
    }
    const cf_dtype dtype = plan->scales[a_scale ? CF_MATMUL_A : CF_MATMUL_B].values.dtype;
    if (cf_usual_scale_block(dtype) && (!b_scale || b_scale->dtype == dtype)) types->scale = dtype;
    return true;
}

size_t cf_first_scale(const cf_matmul_plan *plan, size_t operand, size_t matrix) {
    const cf_shape *batch = &plan->operand_batch[operand], *own = &plan->scale_batch[operand];
    size_t index = 0;
    for (size_t from_end = 1, stride = 1; from_end <= own->rank; from_end++) {
        const size_t extent = batch->extent[batch->rank - from_end], count = own->extent[own->rank - from_end];
        index += matrix % extent / (extent / count) * stride;
        matrix /= extent;
        stride *= count;
    }
    return index * cf_scales_size(&plan->scales[operand]);
}

cf_scales cf_scales_of(const cf_call *call, size_t operand, size_t matrix) {
    const cf_matmul_plan *plan = call->plan;
    const cf_tensor *tensor = call->in[CF_MATMUL_A_SCALE + operand];
    cf_scales scales = plan->scales[operand];
    if (tensor && tensor->count) scales.values.data = cf_element(tensor, cf_first_scale(plan, operand, matrix));
    return scales;
}
