// Where a row's data lies, and which keys it meets.
#include "ops/attention/attention.h"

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

bool cf_attention_begin(cf_call *call) {
    cf_attention_plan *plan = call->plan;
    if (!cf_check_lengths(call, &plan->most_keys)) return false;
    plan->most_rows = 0;
    for (size_t batch = 0; batch < plan->geometry.size[CF_BATCH]; batch += plan->geometry.key_heads)
        plan->most_rows = CF_MAX(cf_batch_of(call, batch).rows, plan->most_rows);
    return view_as_matrix(call, CF_KEY, CF_HEAD, &plan->key) &&
           view_as_matrix(call, CF_VALUE, CF_VALUE_HEAD, &plan->value);
}

bool cf_leave_padding_undefined(cf_call *call, size_t result, cf_attention_tensor like) {
    const cf_geometry *geometry = call->plan;
    const bool of_keys = like == CF_KEY || like == CF_VALUE;
    const cf_tensor *offsets = cf_input(call, of_keys ? CF_KEY_OFFSETS : CF_QUERY_OFFSETS);
    const size_t tokens = of_keys ? geometry->size[CF_KEYS] : geometry->queries;
    cf_tensor *tensor = call->out[result];
    if (!offsets) return true;
    const size_t first = offsets->count ? cf_get(offsets, 0) : 0,
                 end = offsets->count ? cf_get(offsets, offsets->count - 1) : 0;
    if (end - first == tokens) return true;
    if (!cf_tensor_allocate_undefined(tensor, call->arena, call->error)) return false;
    for (size_t i = 0, stride = role_stride(geometry, of_keys ? CF_KEYS : CF_ROWS, like); i < tensor->count; i++)
        tensor->undefined[i] = i / stride % tokens < first || i / stride % tokens >= end;
    return true;
}

bool cf_attention_end(cf_call *call) {
    const cf_attention_plan *plan = call->plan;
    return !plan->mask_region_faulted ||
           cf_fail_attribute(call, "mask_mod", "mask_mod divides by zero, or shifts by a count out of range");
}

// That path keeps all of a batch's scores, and visits every tile, so it does not suit a narrow window.
static bool suits_decoding(const cf_attention_plan *plan) {
    enum { SCORE_BUDGET = 32 << 20 };
    const size_t workers = CF_MIN(plan->geometry.size[CF_BATCH], cf_worker_count());
    const bool sees_most = !plan->banded || (plan->bottom_right && plan->before >= plan->most_keys / 4);
    return plan->most_rows <= CF_MAX_DECODED_ROWS && sees_most &&
           workers * plan->most_rows * plan->most_keys * sizeof(float) <= SCORE_BUDGET;
}

bool cf_attention_run(cf_call *call) {
    if (!cf_attention_begin(call) || !cf_leave_padding_undefined(call, 0, CF_OUTPUT) ||
        !cf_leave_padding_undefined(call, 1, CF_ROW_MAX))
        return false;
    if (!call->out[1]->count || !((const cf_geometry *)call->plan)->size[CF_BATCH]) return true;
    cf_attention_kernel *const kernel = suits_decoding(call->plan) ? CF_SIMD_PICK(call->isa, cf_decode_attention)
                                                                   : CF_SIMD_PICK(call->isa, cf_attention);
    return (kernel ? kernel(call) : cf_attention_define(call)) && cf_attention_end(call);
}

// The operand has one value, one for each of `heads`, or so many for each sequence.
static float value_for_head(const cf_tensor *tensor, size_t sequence, size_t heads, size_t head) {
    return (float)cf_to_double(tensor->dtype, cf_get(tensor, (sequence * heads + head) % tensor->count));
}

float cf_head_value(const cf_call *call, cf_attention_tensor input, const cf_batch *batch, size_t row) {
    const cf_geometry *geometry = call->plan;
    return value_for_head(cf_input(call, input), batch->sequence, geometry->key_heads * geometry->group,
                          cf_head_of(call->plan, batch, row));
}

static void read_scales(const cf_call *call, cf_batch *batch) {
    const cf_attention_plan *plan = call->plan;
    for (cf_attention_tensor tensor = CF_QUERY; tensor <= CF_VALUE; tensor++) {
        const cf_tensor *scale = cf_input(call, CF_QUERY_SCALE + tensor);
        batch->scales[tensor] =
            scale ? value_for_head(scale, batch->sequence, plan->geometry.key_heads, batch->key_head) : 1;
    }
    // The maximum is taken before the exponent is scaled, so only a positive factor can go there.
    const float factor = batch->scales[CF_QUERY] * batch->scales[CF_KEY], folded = plan->exponent_scale * factor;
    const bool folds = !(plan->traits & CF_SCALES_QUERY) && !plan->region_count && folded > 0 && isnormal(folded);
    batch->score_factor = folds ? 1 : factor;
    batch->exponent_scale = folds ? folded : plan->exponent_scale;
    if (plan->tanh_factor != 0) batch->exponent_scale = (float)(plan->softcap * M_LOG2E);
}

cf_batch cf_batch_of(const cf_call *call, size_t index) {
    const cf_attention_plan *plan = call->plan;
    const cf_geometry *geometry = &plan->geometry;
    const cf_tensor *offsets = cf_input(call, CF_QUERY_OFFSETS);
    const cf_sequence_keys keys = cf_keys_of(call, index);
    cf_batch batch = {index,
                      index / geometry->key_heads,
                      index % geometry->key_heads,
                      geometry->queries,
                      .keys = keys.count,
                      .first_key = keys.first_token,
                      .first_page = keys.first_page};
    if (offsets) {
        batch.first_query = cf_get(offsets, batch.sequence);
        batch.queries = cf_get(offsets, batch.sequence + 1) - batch.first_query;
    }
    batch.rows = batch.queries * geometry->group;
    batch.first_row = offsets ? batch.first_query * geometry->key_heads * geometry->group + batch.key_head * batch.rows
                              : index * batch.rows;
    batch.tile = plan->kv_tile ? plan->kv_tile : CF_MAX(batch.keys, 1U);
    batch.tiles = cf_ceil_div(batch.keys, batch.tile);
    // A kernel that merges by lse cuts the whole cache into runs, before it knows any sequence's length.
    const size_t room = cf_input(call, CF_KEY_OFFSETS) ? plan->most_keys : geometry->size[CF_KEYS];
    batch.run_length =
        cf_ceil_div(plan->traits & CF_MERGES_BY_LSE ? cf_ceil_div(room, batch.tile) : batch.tiles, plan->kv_splits);
    batch.runs = batch.tiles ? cf_ceil_div(batch.tiles, batch.run_length) : 1;
    read_scales(call, &batch);
    return batch;
}

// Packed sequences number their blocks without a table. A sequence's first block is numbered as if all the earlier
// tokens were one sequence, plus one for each earlier sequence, since that may end in part of a block.
typedef struct {
    const cf_tensor *offsets;
    size_t per_token, size;
} numbering;

static numbering numbering_of(const cf_call *call, cf_role role, size_t size) {
    const cf_geometry *geometry = call->plan;
    if (role == CF_ROWS) return (numbering){cf_input(call, CF_QUERY_OFFSETS), geometry->group, size};
    return (numbering){cf_input(call, CF_KEY_OFFSETS), 1, size};
}

static size_t first_block(numbering blocks, size_t sequence) {
    return cf_get(blocks.offsets, sequence) * blocks.per_token / blocks.size + sequence;
}

// The last sequence whose first block is at most `number`, or else the first.
static size_t sequence_with(numbering blocks, size_t number) {
    size_t low = 0;
    for (size_t high = blocks.offsets->count - 1; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        *(first_block(blocks, middle) <= number ? &low : &high) = middle;
    }
    return low;
}

size_t cf_block_count(const cf_call *call, cf_role role, size_t size) {
    const cf_geometry *geometry = call->plan;
    const numbering blocks = numbering_of(call, role, size);
    if (!blocks.offsets) return geometry->size[CF_BATCH] * cf_ceil_div(geometry->size[role], size);
    return geometry->sequences ? geometry->key_heads * first_block(blocks, geometry->sequences) : 0;
}

bool cf_find_block(const cf_call *call, cf_role role, size_t size, size_t number, cf_batch *batch, cf_range *block) {
    const cf_geometry *geometry = call->plan;
    const numbering blocks = numbering_of(call, role, size);
    if (blocks.offsets) {
        const size_t per_head = first_block(blocks, geometry->sequences);
        const size_t sequence = sequence_with(blocks, number % per_head);
        if (number % per_head < first_block(blocks, sequence)) return false;
        *batch = cf_batch_of(call, sequence * geometry->key_heads + number / per_head);
        block->first = (number % per_head - first_block(blocks, sequence)) * size;
    } else {
        const size_t per_batch = cf_ceil_div(geometry->size[role], size);
        *batch = cf_batch_of(call, number / per_batch);
        block->first = number % per_batch * size;
    }
    block->end = CF_MIN(block->first + size, role == CF_ROWS ? batch->rows : batch->keys);
    return block->first < block->end;
}

size_t cf_attention_row_of(const cf_call *call, size_t index) {
    const cf_geometry *geometry = call->plan;
    const cf_tensor *offsets = cf_input(call, CF_QUERY_OFFSETS);
    size_t row = 0;
    if (offsets) {
        const size_t heads = geometry->key_heads * geometry->group, line = index / geometry->size[CF_VALUE_HEAD];
        const size_t token = line / heads;
        for (size_t i = 1; i < offsets->count; i++) {
            const size_t first = cf_get(offsets, i - 1), end = cf_get(offsets, i);
            if (token >= first && token < end) return first * heads + line % heads * (end - first) + token - first;
        }
        return line;
    }
    for (cf_role role = CF_BATCH; role <= CF_ROWS; role++) {
        for (size_t i = 0; i < geometry->roles[role].count; i++) {
            const cf_axis *axis = &geometry->roles[role].axes[i];
            if (axis->extent > 1) row = row * axis->extent + index / axis->strides[CF_OUTPUT] % axis->extent;
        }
    }
    return row;
}

static size_t width_of(const cf_geometry *geometry, cf_attention_tensor tensor) {
    return geometry->size[tensor == CF_KEY ? CF_HEAD : CF_VALUE_HEAD];
}

size_t cf_staging_bytes(const cf_call *call, size_t keys) {
    const cf_geometry *geometry = call->plan;
    const size_t width = CF_MAX(width_of(geometry, CF_KEY), width_of(geometry, CF_VALUE));
    return geometry->page_size ? cf_round_up(keys * width * sizeof(float), 64) : 0;
}

// The rows that follow it are the next keys', as far as its page reaches.
static cf_matrix cached_row(const cf_call *call, const cf_batch *batch, cf_attention_tensor tensor, size_t key) {
    const cf_attention_plan *plan = call->plan;
    const cf_geometry *geometry = &plan->geometry;
    cf_matrix matrix = tensor == CF_KEY ? plan->key : plan->value;
    if (plan->copied[tensor - CF_KEY]) return cf_matrix_at(matrix, batch->index * geometry->size[CF_KEYS] + key, 0);
    size_t start = cf_offset(geometry, CF_BATCH, tensor, batch->index);
    if (geometry->page_size) {
        const size_t page = cf_get(cf_input(call, CF_PAGE_TABLE), batch->first_page + key / geometry->page_size);
        start += page * geometry->page_strides[tensor - CF_KEY];
        key %= geometry->page_size;
    }
    matrix.data = (char *)matrix.data + start * cf_size(matrix.dtype);
    return cf_matrix_at(matrix, batch->first_key + key, 0);
}

cf_matrix cf_cached(const cf_call *call, const cf_batch *batch, cf_attention_tensor tensor, cf_range keys,
                    void *staging) {
    const size_t page_size = ((const cf_geometry *)call->plan)->page_size, width = width_of(call->plan, tensor);
    if (!page_size || keys.first / page_size == (keys.end - 1) / page_size)
        return cached_row(call, batch, tensor, keys.first);
    const cf_matrix copy = {call->in[tensor]->dtype, staging, width, 1};
    for (size_t key = keys.first; key < keys.end;) {
        const cf_matrix page = cached_row(call, batch, tensor, key);
        for (size_t i = 0, count = CF_MIN(keys.end - key, page_size - key % page_size); i < count; i++, key++)
            memcpy(cf_matrix_at(copy, key - keys.first, 0).data, cf_matrix_at(page, i, 0).data,
                   width * cf_size(copy.dtype));
    }
    return copy;
}

double cf_largest_cached(const cf_call *call, cf_attention_tensor tensor) {
    const cf_attention_plan *plan = call->plan;
    const bool is_all_used = !cf_input(call, CF_KV_LENGTH) && !cf_is_ragged(call);
    if (is_all_used || (tensor == CF_KEY ? plan->key : plan->value).column_stride != 1)
        return cf_largest_magnitude(call->in[tensor]);
    cf_tensor row = {.dtype = call->in[tensor]->dtype, .count = width_of(&plan->geometry, tensor)};
    double largest = 0;
    for (size_t index = 0; index < plan->geometry.size[CF_BATCH]; index++) {
        const cf_batch batch = cf_batch_of(call, index);
        for (size_t key = 0; key < batch.keys; key++) {
            row.data = cached_row(call, &batch, tensor, key).data;
            largest = fmax(largest, cf_largest_magnitude(&row));
        }
    }
    return largest;
}

cf_range cf_run_steps(const cf_batch *batch, size_t run) {
    return (cf_range){run * batch->run_length, CF_MIN((run + 1) * batch->run_length, batch->tiles)};
}

cf_range cf_tile_keys(const cf_attention_plan *plan, const cf_batch *batch, size_t step) {
    const cf_range run = cf_run_steps(batch, step / batch->run_length);
    const size_t first = (plan->traits & CF_DESCENDING ? run.end - 1 - (step - run.first) : step) * batch->tile;
    return (cf_range){first, CF_MIN(first + batch->tile, batch->keys)};
}

cf_range cf_visible_keys(const cf_attention_plan *plan, const cf_batch *batch, size_t row) {
    const int64_t keys = (int64_t)batch->keys, queries = (int64_t)batch->queries;
    const int64_t diagonal = (int64_t)row % queries + (plan->bottom_right ? keys - queries : 0);
    const int64_t first = diagonal - (int64_t)plan->before, end = diagonal + (int64_t)plan->after + 1;
    return (cf_range){(size_t)CF_MAX(CF_MIN(first, keys), 0), (size_t)CF_MAX(CF_MIN(end, keys), 0)};
}
