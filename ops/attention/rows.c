// Where a row's data lies, and which keys it meets.
#include "interp/numbers/conversion.h"
#include "ops/attention/attention.h"

enum { PIECE = 256 };

static size_t role_stride(const cf_geometry *geometry, cf_role role, cf_attention_tensor tensor) {
    return geometry->roles[role].axes[geometry->roles[role].count - 1].strides[tensor];
}

// The key or value as a matrix. Axes that no two strides can walk are copied first.
static bool view_as_matrix(cf_call *call, cf_attention_tensor tensor, cf_role columns, cf_matrix *out) {
    cf_attention_plan *plan = call->plan;
    const cf_geometry *geometry = &plan->geometry;
    const cf_tensor *source = call->in[tensor];
    *out = (cf_matrix){source->dtype, source->data, role_stride(geometry, CF_KEYS, tensor),
                       role_stride(geometry, columns, tensor)};
    if (cf_role_is_linear(geometry, CF_KEYS, tensor) && cf_role_is_linear(geometry, columns, tensor)) return true;
    const size_t keys = geometry->size[CF_KEYS], width = geometry->size[columns], size = cf_size(source->dtype);
    *out = (cf_matrix){source->dtype, cf_alloc(call->arena, geometry->size[CF_BATCH] * keys, width * size, call->error),
                       width, 1};
    plan->copied[tensor - CF_KEY] = true;
    for (size_t row = 0; out->data && row < geometry->size[CF_BATCH] * keys; row++) {
        const size_t start =
            cf_offset(geometry, CF_BATCH, tensor, row / keys) + cf_offset(geometry, CF_KEYS, tensor, row % keys);
        for (size_t i = 0; i < width; i++)
            cf_store(size, out->data, row * width + i, cf_get(source, start + cf_offset(geometry, columns, tensor, i)));
    }
    return out->data;
}

bool cf_attention_run(cf_call *call) {
    cf_attention_plan *plan = call->plan;
    const cf_tensor *lengths = call->in[CF_KV_LENGTH];
    for (size_t i = 0; lengths && i < lengths->count; i++)
        if ((size_t)cf_get_int(lengths, i) > plan->geometry.size[CF_KEYS])
            return cf_fail_operand(call, CF_KV_LENGTH, "kv_length%s is %" PRId64 ", out of range: there are %zu keys",
                                   cf_coordinates_text(&lengths->shape, i).text, cf_get_int(lengths, i),
                                   plan->geometry.size[CF_KEYS]);
    if (!call->out[1]->count) return true;
    if (!view_as_matrix(call, CF_KEY, CF_HEAD, &plan->key) ||
        !view_as_matrix(call, CF_VALUE, CF_VALUE_HEAD, &plan->value))
        return false;
    cf_attention_kernel *const kernel = CF_SIMD_PICK(call->isa, cf_attention_avx2, cf_attention_avx512);
    return kernel ? kernel(call) : cf_attention_define(call);
}

static cf_matrix matrix_of(const cf_attention_plan *plan, cf_attention_tensor tensor, cf_matrix first, size_t batch) {
    if (plan->copied[tensor - CF_KEY]) return cf_matrix_at(first, batch * plan->geometry.size[CF_KEYS], 0);
    first.data = (char *)first.data + cf_offset(&plan->geometry, CF_BATCH, tensor, batch) * cf_size(first.dtype);
    return first;
}

cf_batch cf_batch_of(const cf_call *call, size_t index) {
    const cf_attention_plan *plan = call->plan;
    cf_batch batch = {index, matrix_of(plan, CF_KEY, plan->key, index), matrix_of(plan, CF_VALUE, plan->value, index),
                      plan->geometry.size[CF_KEYS]};
    if (call->in[CF_KV_LENGTH])
        batch.keys = cf_get(call->in[CF_KV_LENGTH], cf_offset(&plan->geometry, CF_BATCH, CF_KV_LENGTH, index));
    batch.tile = plan->kv_tile ? plan->kv_tile : CF_MAX(batch.keys, 1U);
    batch.tiles = cf_ceil_div(batch.keys, batch.tile);
    batch.run_length = cf_ceil_div(batch.tiles, plan->kv_splits);
    batch.runs = batch.tiles ? cf_ceil_div(batch.tiles, batch.run_length) : 1;
    return batch;
}

cf_range cf_run_steps(const cf_batch *batch, size_t run) {
    return (cf_range){run * batch->run_length, CF_MIN((run + 1) * batch->run_length, batch->tiles)};
}

cf_range cf_tile_keys(const cf_attention_plan *plan, const cf_batch *batch, size_t step) {
    const size_t first = (plan->traits & CF_DESCENDING ? batch->tiles - 1 - step : step) * batch->tile;
    return (cf_range){first, CF_MIN(first + batch->tile, batch->keys)};
}

cf_range cf_visible_keys(const cf_attention_plan *plan, const cf_batch *batch, size_t row) {
    const int64_t keys = (int64_t)batch->keys, queries = (int64_t)plan->geometry.queries;
    const int64_t diagonal = (int64_t)row % queries + (plan->bottom_right ? keys - queries : 0);
    const int64_t first = diagonal - (int64_t)plan->before, end = diagonal + (int64_t)plan->after + 1;
    return (cf_range){(size_t)CF_MAX(CF_MIN(first, keys), 0), (size_t)CF_MAX(CF_MIN(end, keys), 0)};
}

void cf_round_to_input(const cf_call *call, float *values, size_t count) {
    const cf_dtype dtype = call->in[CF_QUERY]->dtype;
    uint16_t narrow[PIECE];
    for (size_t i = 0; dtype != CF_F32 && i < count; i += PIECE) {
        cf_cast_run(call->isa, CF_F32, values + i, dtype, narrow, CF_MIN(count - i, (size_t)PIECE));
        cf_cast_run(call->isa, dtype, narrow, CF_F32, values + i, CF_MIN(count - i, (size_t)PIECE));
    }
}

void cf_read_query(const cf_call *call, size_t batch, size_t row, float *out) {
    const cf_attention_plan *plan = call->plan;
    const cf_tensor *query = call->in[CF_QUERY];
    const size_t start = cf_row_offset(plan, CF_QUERY, batch, row), size = plan->geometry.size[CF_HEAD];
    for (size_t first = 0; first < size; first += PIECE) {
        const size_t count = CF_MIN(size - first, (size_t)PIECE);
        uint32_t piece[PIECE];
        for (size_t i = 0; i < count; i++)
            cf_store(cf_size(query->dtype), piece, i,
                     cf_get(query, start + cf_offset(&plan->geometry, CF_HEAD, CF_QUERY, first + i)));
        cf_cast_run(call->isa, query->dtype, piece, CF_F32, out + first, count);
    }
}

void cf_read_initial_state(const cf_call *call, size_t batch, size_t row, cf_row_state *state) {
    const cf_attention_plan *plan = call->plan;
    const float *inits[CF_ATTENTION_TENSORS] = {0};
    for (cf_attention_tensor tensor = CF_OUTPUT; tensor <= CF_ROW_SUM; tensor++)
        if (call->in[tensor]) inits[tensor] = cf_element(call->in[tensor], cf_row_offset(plan, tensor, batch, row));
    if (inits[CF_ROW_MAX]) state->max = *inits[CF_ROW_MAX];
    if (inits[CF_ROW_SUM]) state->sum = *inits[CF_ROW_SUM];
    for (size_t i = 0; inits[CF_OUTPUT] && i < plan->geometry.size[CF_VALUE_HEAD]; i++)
        state->output[i * state->stride] = inits[CF_OUTPUT][cf_offset(&plan->geometry, CF_VALUE_HEAD, CF_OUTPUT, i)];
}

void cf_write_row(const cf_call *call, size_t batch, size_t row, const cf_row_state *state) {
    const cf_attention_plan *plan = call->plan;
    const cf_tensor *output = call->out[0];
    const size_t start = cf_row_offset(plan, CF_OUTPUT, batch, row), width = plan->geometry.size[CF_VALUE_HEAD];
    const cf_conversion conversion = {CF_F32, output->dtype, .nan = cf_target_nan(call->target, output->dtype)};
    for (size_t first = 0; first < width; first += PIECE) {
        const size_t count = CF_MIN(width - first, (size_t)PIECE);
        float values[PIECE];
        uint64_t converted[PIECE];
        for (size_t i = 0; i < count; i++) values[i] = cf_canonical(call, state->output[(first + i) * state->stride]);
        cf_convert_run(call->isa, &conversion, values, converted, count);
        for (size_t i = 0; i < count; i++)
            cf_set(output, start + cf_offset(&plan->geometry, CF_VALUE_HEAD, CF_OUTPUT, first + i),
                   cf_load(cf_size(output->dtype), converted, i));
    }
    *(float *)cf_element(call->out[1], cf_row_offset(plan, CF_ROW_MAX, batch, row)) = cf_canonical(call, state->max);
    if (plan->online)
        *(float *)cf_element(call->out[2], cf_row_offset(plan, CF_ROW_SUM, batch, row)) =
            cf_canonical(call, state->sum);
}
