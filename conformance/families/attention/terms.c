// A row of attention as a mean of its keys' values, in f64.
#include "conformance/families/attention/terms.h"

#include "conformance/explain/region.h"
#include "conformance/families/attention/attention.h"
#include "interp/numbers/conversion.h"
#include "ops/attention/ops.h"

// So many products are kept, over all rows, because each costs a whole head's multiplications.
enum { KEPT_PRODUCTS = 1 << 21, MOST_KEPT_ROWS = 256 };
// A group of columns is about a cache line of a key's values.
enum { GROUP = 16, KEPT_VALUES = 1 << 22, MOST_KEPT_GROUPS = 256 };

static const cf_attention_plan *plan_of(const cf_model *model) { return model->call->plan; }

// The operand or result whose strides the model's result has.
static cf_attention_tensor layout_of(const cf_call *call, size_t result) {
    if (call->op == &cf_op_attention_backward) return CF_QUERY + result;
    return result ? CF_ROW_MAX : CF_OUTPUT;
}

static size_t place_in_role(const cf_geometry *geometry, cf_role role, cf_attention_tensor tensor, size_t element) {
    size_t place = 0;
    for (const cf_axis *axis = geometry->roles[role].axes;
         axis < geometry->roles[role].axes + geometry->roles[role].count; axis++)
        place = place * axis->extent + (axis->strides[tensor] ? element / axis->strides[tensor] % axis->extent : 0);
    return place;
}

size_t cf_find_line(const cf_model *model, size_t element, cf_batch *batch) {
    const cf_geometry *geometry = model->call->plan;
    const cf_attention_tensor tensor = layout_of(model->call, model->result);
    const bool is_key = tensor == CF_KEY || tensor == CF_VALUE;
    const cf_tensor *offsets = cf_input(model->call, is_key ? CF_KEY_OFFSETS : CF_QUERY_OFFSETS);
    const size_t line = place_in_role(geometry, is_key ? CF_KEYS : CF_ROWS, tensor, element);
    const size_t token = is_key ? line : line % geometry->queries;
    size_t sequence = 0;
    while (offsets && sequence + 2 < offsets->count && cf_get(offsets, sequence + 1) <= token) sequence++;
    *batch =
        cf_batch_of(model->call, place_in_role(geometry, CF_BATCH, tensor, element) + sequence * geometry->key_heads);
    return is_key ? token - batch->first_key : line / geometry->queries * batch->queries + token - batch->first_query;
}

cf_position cf_locate_query(const cf_model *model, size_t element) {
    cf_batch batch;
    const size_t row = cf_find_line(model, element, &batch);
    const int64_t query = (int64_t)(row % batch.queries), context = (int64_t)batch.keys - (int64_t)batch.queries;
    return (cf_position){{{"query", query},
                          {"head", (int64_t)cf_head_of(plan_of(model), &batch, row)},
                          {"sequence", (int64_t)batch.sequence},
                          {"kv_length", (int64_t)batch.keys},
                          {"q_length", (int64_t)batch.queries},
                          {"(kv_length - q_length)", context},
                          {"(query + kv_length - q_length)", query + context},
                          {"cu_seqlens_q[sequence]", (int64_t)batch.first_query}},
                         .naming = plan_of(model)->geometry.sequences > 1 ? 3 : 2,
                         .length = batch.keys};
}

bool cf_may_hide_keys(const cf_call *call) {
    return ((const cf_attention_plan *)call->plan)->banded || cf_has_masks(call) || cf_input(call, CF_KV_LENGTH) ||
           cf_is_ragged(call);
}

bool cf_is_new_row(const cf_model *model, size_t row, cf_weights_label *label) {
    const cf_weights_label old = *label;
    *label = (cf_weights_label){row + 1, model->flavour, model->knob, model->knob ? model->setting : 0};
    return label->row != old.row || label->flavour != old.flavour || label->knob != old.knob ||
           label->setting != old.setting;
}

// How many keys a kernel could read for the batch, hidden ones included.
static size_t keys_in_memory(const cf_model *model, const cf_batch *batch) {
    const cf_geometry *geometry = model->call->plan;
    if (geometry->page_size) return cf_round_up(batch->keys, geometry->page_size);
    return cf_input(model->call, CF_KEY_OFFSETS) ? batch->keys : geometry->size[CF_KEYS];
}

// The keys from `first` on that one matrix holds.
static cf_range run_from(const cf_model *model, size_t first, size_t end) {
    const size_t page = plan_of(model)->geometry.page_size;
    return (cf_range){first, page ? CF_MIN(end, first - first % page + page) : end};
}

// Many kernels scale the query and round it. The flavours are the factors that they use.
static void read_query(const cf_model *model, const cf_batch *batch, size_t row, float *out) {
    const cf_attention_plan *plan = plan_of(model);
    const cf_dtype dtype = plan->coarsest;
    const double base2 = plan->scale * M_LOG2E;
    const double factors[] = {1, cf_to_double(dtype, cf_from_double(dtype, base2)), base2, plan->scale};
    const double nominal[] = {1, base2, base2, plan->scale};
    cf_read_query(model->call, batch, row, out);
    for (size_t i = 0; model->flavour && i < plan->geometry.size[CF_HEAD]; i++)
        out[i] = (float)(cf_number(dtype, cf_from_double(dtype, out[i] * factors[model->flavour])) /
                         nominal[model->flavour]);
}

// The start of the matrix's first row.
static void read_line(const cf_model *model, cf_matrix matrix, size_t count, float *out) {
    if (matrix.column_stride == 1)
        cf_cast_run(model->call->isa, matrix.dtype, matrix.data, CF_F32, out, count);
    else
        for (size_t i = 0; i < count; i++) out[i] = (float)cf_number(matrix.dtype, cf_matrix_get(matrix, 0, i));
}

static void multiply(const cf_model *model, const cf_reading *how, size_t end, double *out) {
    cf_attention_terms *state = model->state;
    float *query = state->query, *key = state->key;
    read_query(model, &how->from[CF_OF_QUERY].batch, how->from[CF_OF_QUERY].row, query);
    for (cf_range run = run_from(model, 0, end); run.first < end; run = run_from(model, run.end, end)) {
        const cf_matrix keys = cf_cached(model->call, &how->from[CF_OF_KEYS].batch, CF_KEY, run, NULL);
        for (size_t j = 0; j < run.end - run.first; j++) {
            read_line(model, cf_matrix_at(keys, j, 0), how->depth, key);
            out[run.first + j] = cf_dot_in_f64(query, key, how->depth);
        }
    }
}

static const double *products_of(const cf_model *model, const cf_reading *how, size_t count) {
    cf_attention_terms *state = model->state;
    const cf_query_row *query = &how->from[CF_OF_QUERY];
    const cf_batch *keys = &how->from[CF_OF_KEYS].batch;
    const cf_products_label label = {cf_row_offset(plan_of(model), CF_QUERY, &query->batch, query->row),
                                     model->flavour,
                                     keys->index,
                                     keys->first_page,
                                     keys->first_key,
                                     count,
                                     how->depth};
    size_t place = 0;
    while (place < state->room && memcmp(&state->labels[place], &label, sizeof label) != 0) place++;
    if (place == state->room) {
        if (state->next == state->room) state->next = 0;
        place = state->next++;
        state->labels[place] = label;
        multiply(model, how, count, state->products + place * model->series->count);
    }
    return state->products + place * model->series->count;
}

// In natural units, before any mask.
static void score(const cf_model *model, const cf_batch *batch, size_t row, const cf_reading *how, size_t count) {
    const cf_attention_plan *plan = plan_of(model);
    const cf_attention_terms *state = model->state;
    const double *products = products_of(model, how, count);
    const float *scales = how->from[CF_OF_SCORE_SCALES].batch.scales;
    const double scale = how->scale * scales[CF_QUERY] * scales[CF_KEY];
    if (plan->user_region) {
        const double factor = scale / plan->scale * (plan->query_scale != 0 ? plan->scale * M_LOG2E : 1);
        for (size_t j = 0; j < count; j++) state->biases[j] = (float)(products[j] * factor);
        cf_apply_regions(model->call, batch, row, 0, state->biases, count);
        for (size_t j = 0; j < count; j++) state->scores[j] = state->biases[j] * M_LN2 * plan->exponent_scale;
        return;
    }
    for (size_t j = 0; j < count; j++) {
        const size_t key = cf_slipped(how->key_slip, j);
        state->scores[j] = key < count ? products[key] * scale : 0;
    }
    for (size_t j = 0; how->softcap != 0 && j < count; j++)
        state->scores[j] = how->softcap * tanh(state->scores[j] / how->softcap);
}

static void weigh(const cf_model *model, const cf_batch *batch, size_t row, const cf_reading *how) {
    cf_attention_terms *state = model->state;
    const size_t count = keys_in_memory(model, batch);
    cf_batch taken = *batch;
    taken.keys = CF_MIN(how->length, count);
    const cf_range band = cf_visible_keys(plan_of(model), &taken, row);
    const cf_query_row *sinks = &how->from[CF_OF_SINK], *masks = &how->from[CF_OF_MASKS];
    const double sink =
        cf_input(model->call, CF_SINKS) ? cf_head_value(model->call, CF_SINKS, &sinks->batch, sinks->row) : -INFINITY;
    score(model, batch, row, how, count);
    memset(state->biases, 0, count * sizeof *state->biases);
    if (batch->keys)
        cf_apply_masks(model->call, &masks->batch, masks->row, (cf_range){0, batch->keys}, 1, state->biases);
    double max = sink;
    for (size_t j = 0; j < count; j++) {
        const bool is_masked = state->biases[j] <= CF_HIDING_BIAS;
        state->hidden[j] = j < band.first || j >= band.end || is_masked;
        if (!is_masked) state->scores[j] += how->bias_factor * state->biases[j];
        if (!state->hidden[j] && state->scores[j] > max) max = state->scores[j];
    }
    state->max = max;
    if (!isfinite(max)) max = 0;
    for (size_t j = 0; j < count; j++) state->shares[j] = exp(state->scores[j] - max);
    state->count = count;
    state->length = batch->keys;
    state->zero_share = exp(-max);
    state->sink_share = exp(sink - max);
    memcpy(state->value_shares, state->shares, count * sizeof *state->shares);
    if (how->distort) how->distort(state, how);
}

static const float *column_of(const cf_model *model, const cf_batch *batch, size_t column) {
    const cf_attention_terms *state = model->state;
    const size_t width = plan_of(model)->geometry.size[CF_VALUE_HEAD], first = column / GROUP * GROUP,
                 count = model->series->count;
    const size_t place = (batch->index * cf_ceil_div(width, GROUP) + column / GROUP) % state->group_room;
    const cf_products_label label = {first, 0, batch->index, batch->first_page, batch->first_key, state->count, GROUP};
    float *group = state->groups + place * GROUP * count;
    if (memcmp(&state->group_labels[place], &label, sizeof label) == 0) return group + (column - first) * count;
    state->group_labels[place] = label;
    const size_t columns = CF_MIN(width - first, (size_t)GROUP);
    for (cf_range run = run_from(model, 0, state->count); run.first < state->count;
         run = run_from(model, run.end, state->count)) {
        const cf_matrix values = cf_cached(model->call, batch, CF_VALUE, run, NULL);
        // A few keys at a time, so that the rows that are read and the columns that are written all stay in the cache.
        for (size_t start = run.first; start < run.end; start += GROUP) {
            const size_t keys = CF_MIN(run.end - start, (size_t)GROUP);
            float rows[GROUP][GROUP];
            for (size_t j = 0; j < keys; j++)
                read_line(model, cf_matrix_at(values, start + j - run.first, first), columns, rows[j]);
            for (size_t i = 0; i < columns; i++)
                for (size_t j = 0; j < keys; j++) group[i * count + start + j] = rows[j][i];
        }
    }
    return group + (column - first) * count;
}

// The values of one column, as the keys from 0 on are given them.
static void read_values(const cf_model *model, size_t column, const cf_reading *how, double *out) {
    const size_t end = ((const cf_attention_terms *)model->state)->count;
    const float *values = column_of(model, &how->from[CF_OF_VALUES].batch, column);
    const double scale = how->strays ? NAN : how->from[CF_OF_VALUE_SCALE].batch.scales[CF_VALUE];
    const bool slips = how->value_slip.shift || how->value_slip.flips || how->value_slip.cleared;
    for (size_t j = 0; !slips && j < end; j++) out[j] = values[j] * scale;
    for (size_t j = 0; slips && j < end; j++) {
        const size_t key = cf_slipped(how->value_slip, j);
        out[j] = key < end ? values[key] * scale : 0;
    }
    memset(out + end, 0, (model->series->count - end) * sizeof *out);
}

static void list_hidden(const cf_model *model, const double *values, cf_term_list terms) {
    const cf_attention_terms *state = model->state;
    const size_t count = model->series->count, first = cf_series_start(model, state->hidden_series);
    double total = 0, hidden = 0;
    for (size_t j = 0; j < count; j++) {
        const bool is_hidden = j < state->count && state->hidden[j];
        terms.shares[first + j] = is_hidden ? state->shares[j] : 0;
        terms.values[first + j] = is_hidden ? state->shares[j] * values[j] : 0;
        total += is_hidden ? values[j] : 0;
        hidden += is_hidden;
    }
    terms.values[first + count] = total * state->zero_share;
    terms.shares[first + count] = hidden * state->zero_share;
}

// The list has the keys' values so far. Hidden ones are cleared afterwards, so that the main loop has no branch.
static void list_visible(const cf_attention_terms *state, size_t count, cf_term_list terms) {
    const size_t weighed = state->count;
    memcpy(terms.shares, state->shares, weighed * sizeof *terms.shares);
    memset(terms.shares + weighed, 0, (count - weighed) * sizeof *terms.shares);
    for (size_t j = 0; j < weighed; j++) terms.values[j] *= state->value_shares[j];
    const bool *first_hidden = memchr(state->hidden, true, weighed);
    for (size_t j = first_hidden ? (size_t)(first_hidden - state->hidden) : weighed; j < weighed; j++)
        if (state->hidden[j]) terms.shares[j] = terms.values[j] = 0;
}

void cf_list_keys(const cf_model *model, size_t element, cf_term_list terms) {
    cf_attention_terms *state = model->state;
    const size_t count = model->series->count;
    cf_query_row own;
    own.row = cf_find_line(model, element, &own.batch);
    const cf_reading how = cf_reading_of(model, &own);
    if (cf_is_new_row(model, own.batch.first_row + own.row, &state->weighed)) weigh(model, &own.batch, own.row, &how);
    read_values(model, model->result ? 0 : place_in_role(&plan_of(model)->geometry, CF_VALUE_HEAD, CF_OUTPUT, element),
                &how, terms.values);
    if (model->wants_hidden && state->hidden_series) list_hidden(model, terms.values, terms);
    list_visible(state, count, terms);
    terms.shares[count] = state->zero_share;
    if (cf_input(model->call, CF_SINKS)) terms.shares[count + 1] = state->sink_share;
}

static cf_text describe_padding(const cf_model *model, double weight, const char **id) {
    *id = "unmasked_tail";
    if (weight > 0.5 && weight < CF_LARGEST_TILE)
        return cf_format("an unmasked tail: the softmax takes in %.4g zero key%s of padding", weight,
                         weight == 1 ? "" : "s");
    *id = "extra_terms";
    return cf_format("the softmax's divisor has the extra term %.4g, on the scale of exp(score)", weight);
}

static cf_text describe_finite_mask(const cf_model *model, double weight, const char **id) {
    const double given = log(weight), cap = plan_of(model)->softcap;
    cf_text text =
        cf_format("the keys that should be hidden take part, all with the score %.3g in place of -Inf", given);
    *id = "finite_mask";
    if (cap != 0 && fabs(given + cap) < 0.05 * cap) cf_append(&text, ": the softcap is applied after the mask");
    if (weight == 1) cf_append(&text, ": the mask multiplies the scores, or those keys are read as zeros");
    return text;
}

static cf_text describe_sink(const cf_model *model, double weight, const char **id) {
    *id = weight == 0 ? "ignored_sinks" : "wrong_sinks";
    if (weight == 0) return cf_format("the sinks are ignored");
    if (weight == 2) return cf_format("each sink is counted twice, as when every split adds it");
    return cf_format("each sink is counted %.4g times%s", weight, weight > 2 ? ", as when every split adds it" : "");
}

static size_t listed_length(const cf_model *model) { return ((const cf_attention_terms *)model->state)->length; }

static double read_length(const cf_model *model) { return (double)listed_length(model); }
static double read_max(const cf_model *model) { return ((const cf_attention_terms *)model->state)->max; }
static double read_rest(const cf_model *model) {
    return model->page ? (double)(listed_length(model) % model->page) : 0;
}

static const cf_gauge gauges[] = {{"the row's largest score", read_max},
                                  {"the number of keys in a partial last page", read_rest},
                                  {"the sequence's length", read_length},
                                  {0}};

static void add_series(cf_model *model, size_t count) {
    const cf_call *call = model->call;
    cf_attention_terms *state = model->state;
    cf_model_add(model, (cf_series){"keys", "key", count});
    cf_model_add(model, (cf_series){"a key of zeros", NULL, 1, true, describe_padding});
    if (cf_input(call, CF_SINKS)) cf_model_add(model, (cf_series){"the sink", NULL, 1, false, describe_sink});
    if (!cf_may_hide_keys(call)) return;
    state->hidden_series = model->series_count;
    cf_model_add(model, (cf_series){"hidden keys", "key", count, true});
    cf_model_add(model, (cf_series){"the hidden keys", NULL, 1, true, describe_finite_mask});
}

bool cf_open_keys(cf_model *model) {
    const cf_attention_plan *plan = plan_of(model);
    const cf_geometry *geometry = &plan->geometry;
    const size_t head = geometry->size[CF_HEAD];
    const size_t count = cf_is_ragged(model->call) ? cf_round_up(plan->most_keys, CF_MAX(geometry->page_size, 1U))
                                                   : geometry->size[CF_KEYS];
    cf_attention_terms *state = model->state = cf_alloc(model->arena, 1, sizeof *state, model->error);
    if (!state || !count || !geometry->size[CF_VALUE_HEAD]) return false;
    state->room = CF_MIN(cf_ceil_div(KEPT_PRODUCTS, count), (size_t)MOST_KEPT_ROWS);
    state->labels = cf_alloc(model->arena, state->room, sizeof *state->labels, model->error);
    state->scores = cf_alloc(model->arena, (3 + state->room) * count, sizeof(double), model->error);
    state->biases = cf_alloc(model->arena, count + 2 * head, sizeof(float), model->error);
    state->hidden = cf_alloc(model->arena, count, sizeof(bool), model->error);
    state->group_room = CF_MIN(cf_ceil_div(KEPT_VALUES, GROUP * count), (size_t)MOST_KEPT_GROUPS);
    state->group_labels = cf_alloc(model->arena, state->group_room, sizeof *state->group_labels, model->error);
    state->groups = cf_alloc(model->arena, state->group_room * GROUP * count, sizeof(float), model->error);
    if (!state->group_labels || !state->groups || !state->labels || !state->scores || !state->biases || !state->hidden)
        return false;
    state->shares = state->scores + count;
    state->value_shares = state->shares + count;
    state->products = state->value_shares + count;
    state->query = state->biases + count;
    state->key = state->query + head;
    model->kind = model->result ? CF_LOG : CF_MEAN;
    model->offset = &state->max;
    model->knobs = cf_attention_knobs;
    model->gauges = gauges;
    model->flavours = cf_is_16_bit_float(plan->coarsest) && plan->scale != 0 ? 3 : 0;
    model->locate = cf_locate_query;
    if (plan->banded) {
        model->edge = "a causal mask or window that is off by one";
        model->edge_id = "causal_off_by_one";
    }
    model->page = geometry->page_size;
    add_series(model, count);
    return true;
}

const char *cf_attention_axis_noun(const cf_call *call, size_t result, size_t axis) {
    const cf_shape *shape = &call->out[result]->shape;
    if ((call->op != &cf_op_attention && call->op != &cf_op_attention_backward) || cf_attribute(call, "maps"))
        return NULL;
    const cf_geometry *geometry = call->plan;
    const cf_attention_tensor tensor = layout_of(call, result);
    const bool of_keys = tensor == CF_KEY || tensor == CF_VALUE,
               is_packed = cf_input(call, of_keys ? CF_KEY_OFFSETS : CF_QUERY_OFFSETS);
    const cf_role role = of_keys ? CF_KEYS : CF_ROWS;
    const cf_axis *tokens = &geometry->roles[role].axes[geometry->roles[role].count - 1];
    const size_t from_end = shape->rank - axis + (tensor == CF_ROW_MAX); // lse lacks the last axis.
    if (from_end == 1) return "columns";
    if (from_end > 3 || (axis == 0 && cf_is_ragged(call) && !is_packed)) return "sequences";
    if (shape->extent[axis] != tokens->extent || cf_shape_span(shape, axis + 1, shape->rank) != tokens->strides[tensor])
        return "heads";
    if (is_packed) return "tokens";
    return of_keys ? "keys" : "queries";
}
