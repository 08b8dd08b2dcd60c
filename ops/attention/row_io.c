// Reading a row's query and initial state, and writing its results.
#include "interp/numbers/conversion.h"
#include "ops/attention/attention.h"

enum { PIECE = 256 };

void cf_round_to_input(const cf_call *call, float *values, size_t count) {
    const cf_dtype dtype = call->in[CF_QUERY]->dtype;
    uint16_t narrow[PIECE];
    for (size_t i = 0; dtype != CF_F32 && i < count; i += PIECE) {
        cf_cast_run(call->isa, CF_F32, values + i, dtype, narrow, CF_MIN(count - i, (size_t)PIECE));
        cf_cast_run(call->isa, dtype, narrow, CF_F32, values + i, CF_MIN(count - i, (size_t)PIECE));
    }
}

void cf_read_query(const cf_call *call, const cf_batch *batch, size_t row, float *out) {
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

void cf_read_initial_state(const cf_call *call, const cf_batch *batch, size_t row, cf_row_state *state) {
    const cf_attention_plan *plan = call->plan;
    const float *inits[CF_ATTENTION_TENSORS] = {0};
    for (cf_attention_tensor tensor = CF_OUTPUT; tensor <= CF_ROW_SUM; tensor++)
        if (cf_input(call, tensor))
            inits[tensor] = cf_element(cf_input(call, tensor), cf_row_offset(plan, tensor, batch, row));
    if (inits[CF_ROW_MAX]) state->max = *inits[CF_ROW_MAX];
    if (inits[CF_ROW_SUM]) state->sum = *inits[CF_ROW_SUM];
    for (size_t i = 0; inits[CF_OUTPUT] && i < plan->geometry.size[CF_VALUE_HEAD]; i++)
        state->output[i * state->stride] = inits[CF_OUTPUT][cf_offset(&plan->geometry, CF_VALUE_HEAD, CF_OUTPUT, i)];
}

void cf_write_row(const cf_call *call, const cf_batch *batch, size_t row, const cf_row_state *state) {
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
