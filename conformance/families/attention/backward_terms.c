// A row of dQ as a sum over the keys, and a row of dK or dV as a sum over the queries, in f64.
#include "conformance/families/attention/terms.h"
#include "ops/attention/backward/backward.h"

typedef struct {
    cf_weights_label weighed;
    // For each key, or each row of the group's heads: dS, or for dV, P; and whether the pair is hidden.
    double *weights;
    bool *hidden;
    float *query, *gradient, *key, *value, *output;
} gradient_terms;

// What all of one query's pairs share.
typedef struct {
    cf_range visible;
    double lse, sum;
} query_terms;

static query_terms load_query(const cf_model *model, const cf_query_row *own, const cf_reading *how) {
    const cf_call *call = model->call;
    const gradient_terms *state = model->state;
    const cf_query_row *query = &how->from[CF_OF_QUERY], *forward = &how->from[CF_OF_FORWARD];
    cf_read_line(call, CF_QUERY, &query->batch, query->row, state->query);
    cf_read_line(call, CF_GRAD_OUTPUT, &own->batch, own->row, state->gradient);
    cf_read_line(call, CF_FORWARD_OUTPUT, &own->batch, own->row, state->output);
    const double lse = cf_forward_lse(call, &forward->batch, forward->row);
    return (query_terms){cf_visible_keys(call->plan, &own->batch, own->row), isfinite(lse) ? lse : 0,
                         cf_dot_in_f64(state->gradient, state->output, cf_line_width(call, CF_VALUE))};
}

static void load_key(const cf_model *model, const cf_reading *how, size_t key) {
    const gradient_terms *state = model->state;
    cf_read_line(model->call, CF_KEY, &how->from[CF_OF_KEYS].batch, key, state->key);
    cf_read_line(model->call, CF_VALUE, &how->from[CF_OF_VALUES].batch, key, state->value);
}

// For the query and the key that are loaded.
static void weigh_pair(const cf_model *model, const cf_reading *how, const query_terms *query, size_t key,
                       size_t place) {
    const cf_call *call = model->call;
    const gradient_terms *state = model->state;
    const cf_query_row *masks = &how->from[CF_OF_MASKS];
    double score = cf_dot_in_f64(state->query, state->key, how->depth) * how->scale, slope = 1;
    float bias = 0;
    if (how->softcap != 0) {
        const double capped = tanh(score / how->softcap);
        score = how->softcap * capped;
        slope = how->lacks_derivative ? 1 : 1 - capped * capped;
    }
    cf_apply_masks(call, &masks->batch, masks->row, (cf_range){key, key + 1}, 1, &bias);
    const bool is_masked = bias <= CF_HIDING_BIAS;
    const double weight = exp(score + (is_masked ? 0 : how->bias_factor * bias) - query->lse);
    const double step = cf_dot_in_f64(state->gradient, state->value, cf_line_width(call, CF_VALUE)) - query->sum;
    state->hidden[place] = is_masked || key < query->visible.first || key >= query->visible.end;
    state->weights[place] = model->result == CF_GRAD_VALUE ? weight : weight * step * slope * how->scale;
    if (how->strays) state->weights[place] = NAN;
}

// Those past a sequence's length are hidden, but a kernel can read them.
static size_t keys_in_memory(const cf_call *call, const cf_batch *batch) {
    return cf_input(call, CF_KEY_OFFSETS) ? batch->keys : ((const cf_geometry *)call->plan)->size[CF_KEYS];
}

static void weigh_keys(const cf_model *model, const cf_query_row *own, const cf_reading *how) {
    const query_terms query = load_query(model, own, how);
    for (size_t key = 0; key < keys_in_memory(model->call, &own->batch); key++) {
        load_key(model, how, key);
        weigh_pair(model, how, &query, key, key);
    }
}

static void weigh_queries(const cf_model *model, const cf_batch *batch, size_t key) {
    for (cf_query_row own = {*batch}; own.row < batch->rows; own.row++) {
        const cf_reading how = cf_reading_of(model, &own);
        const query_terms query = load_query(model, &own, &how);
        if (!own.row) load_key(model, &how, key);
        weigh_pair(model, &how, &query, key, own.row);
    }
}

void cf_list_gradients(const cf_model *model, size_t element, cf_term_list terms) {
    static const cf_attention_tensor factors[] = {
        [CF_GRAD_QUERY] = CF_KEY, [CF_GRAD_KEY] = CF_QUERY, [CF_GRAD_VALUE] = CF_GRAD_OUTPUT};
    gradient_terms *state = model->state;
    const cf_attention_tensor factor = factors[model->result];
    const size_t width = cf_line_width(model->call, factor), count = model->series->count;
    const bool is_dq = model->result == CF_GRAD_QUERY;
    cf_query_row own;
    own.row = cf_find_line(model, element, &own.batch);
    const cf_reading how = cf_reading_of(model, &own);
    if (cf_is_new_row(model, element / width, &state->weighed)) {
        if (is_dq)
            weigh_keys(model, &own, &how);
        else
            weigh_queries(model, &own.batch, own.row);
    }
    memset(terms.values, 0, model->term_count * sizeof *terms.values);
    const cf_batch *source = is_dq ? &how.from[CF_OF_KEYS].batch : &own.batch;
    for (size_t line = 0; line < (is_dq ? keys_in_memory(model->call, &own.batch) : own.batch.rows); line++) {
        const size_t place = is_dq ? line : line % own.batch.queries;
        const size_t index = cf_line_offset(model->call, factor, source, line) + element % width;
        terms.values[state->hidden[line] ? count + place : place] +=
            state->weights[line] * cf_number_at(cf_input(model->call, factor), index);
    }
}

static cf_position locate_key(const cf_model *model, size_t element) {
    cf_batch batch;
    const int64_t key = (int64_t)cf_find_line(model, element, &batch),
                  context = (int64_t)batch.keys - (int64_t)batch.queries;
    return (cf_position){{{"key", key},
                          {"key head", (int64_t)batch.key_head},
                          {"sequence", (int64_t)batch.sequence},
                          {"kv_length", (int64_t)batch.keys},
                          {"q_length", (int64_t)batch.queries},
                          {"(key + q_length - kv_length)", key - context}},
                         .naming = ((const cf_geometry *)model->call->plan)->sequences > 1 ? 3 : 2,
                         .length = batch.queries};
}

bool cf_open_gradients(cf_model *model) {
    const cf_attention_plan *plan = model->call->plan;
    const cf_geometry *geometry = &plan->geometry;
    const bool is_dq = model->result == CF_GRAD_QUERY;
    const size_t lines = is_dq ? keys_in_memory(model->call, &(cf_batch){.keys = plan->most_keys}) : plan->most_rows,
                 width = CF_MAX(geometry->size[CF_HEAD], geometry->size[CF_VALUE_HEAD]);
    const size_t count = is_dq ? lines : lines / geometry->group;
    gradient_terms *state = model->state = cf_alloc(model->arena, 1, sizeof *state, model->error);
    if (!state || !count) return false;
    float **const buffers[] = {&state->query, &state->gradient, &state->key, &state->value, &state->output};
    for (size_t i = 0; i < CF_COUNT(buffers); i++) {
        *buffers[i] = cf_alloc(model->arena, width, sizeof(float), model->error);
        if (!*buffers[i]) return false;
    }
    state->weights = cf_alloc(model->arena, lines, sizeof *state->weights, model->error);
    state->hidden = cf_alloc(model->arena, lines, sizeof *state->hidden, model->error);
    cf_model_add(model, (cf_series){is_dq ? "keys" : "queries", is_dq ? "key" : "query", count});
    if (cf_may_hide_keys(model->call))
        cf_model_add(model,
                     (cf_series){is_dq ? "hidden keys" : "hidden queries", is_dq ? "key" : "query", count, true});
    model->knobs = cf_attention_knobs;
    model->locate = is_dq ? cf_locate_query : locate_key;
    return state->weights && state->hidden;
}
