// The parameters of attention that `explain` fits.
#include "conformance/families/attention/terms.h"

#include "conformance/families/attention/attention.h"

enum { SCALE, SOFTCAP, BIAS, DEPTH, LENGTH, PAIRING, KEY_INDEX, STALE, RESCALE, UNDERFLOW, DERIVATIVE };

static const cf_attention_plan *plan_of(const cf_model *model) { return model->call->plan; }

static bool has_scale(const cf_model *model, double *out_due) {
    *out_due = plan_of(model)->scale;
    return *out_due > 0;
}

const char *cf_scale_mistake(const cf_call *call, size_t number, double *out_scale) {
    const cf_attention_plan *plan = call->plan;
    const double due = plan->scale, head = (double)plan->geometry.size[CF_HEAD];
    const struct {
        const char *text;
        double scale;
    } known[CF_SCALE_MISTAKES] = {
        {"the scale is missing", 1},
        {"the scale is doubled", 2 * due},
        {"the scale is applied twice", due * due},
        {"the scale is halved", due / 2},
        {"the scale lacks the factor log2 e that exp2 needs", due * M_LN2},
        {"the scale has the factor log2 e once too often", due * M_LOG2E},
        {"the scale is the default, not the one given", 1 / sqrt(head)},
        {"the scale is that of a head that is padded to a power of two", 1 / sqrt(exp2(ceil(log2(head))))}};
    *out_scale = known[number].scale;
    return known[number].text;
}

static cf_text describe_scale(const cf_model *model, double setting, double tolerance) {
    const double due = plan_of(model)->scale;
    for (size_t i = 0; i < CF_SCALE_MISTAKES; i++) {
        double scale;
        const char *text = cf_scale_mistake(model->call, i, &scale);
        if (scale != due && fabs(scale / setting - 1) <= fmax(tolerance, CF_ROUNDED_CONSTANT))
            return cf_format("%s: it acts as %.4g, not %.4g", text, scale, due);
    }
    return cf_format("a wrong scale: it acts as %.4g, not %.4g, so the scores are multiplied by %.4g", setting, due,
                     setting / due);
}

static cf_text describe_scales(double ratio, double factor) {
    return cf_format("the scores are multiplied by %.4g and the result by %.4g, as when the scales of the keys and of "
                     "the values (k_scale and v_scale) are not applied, or are wrong",
                     ratio, factor);
}

// Without a softcap, the search starts from a usual one.
static bool may_have_softcap(const cf_model *model, double *out_due) {
    *out_due = plan_of(model)->softcap != 0 ? plan_of(model)->softcap : 40;
    return !plan_of(model)->user_region;
}

static cf_text describe_softcap(const cf_model *model, double setting, double tolerance) {
    const cf_attention_plan *plan = plan_of(model);
    if (plan->softcap == 0) return cf_format("the scores are capped, as by softcap=%.3g, though none is set", setting);
    cf_text text = cf_format("a wrong softcap: it acts as %.4g, not %.4g", setting, plan->softcap);
    if (fabs(plan->softcap * plan->scale / setting - 1) <= tolerance)
        cf_append(&text, ", so it is applied before the scale");
    if (fabs(plan->softcap * M_LN2 / setting - 1) <= tolerance)
        cf_append(&text, ", so it is applied to scores in base 2");
    return text;
}

static bool has_bias(const cf_model *model, double *out_due) {
    *out_due = 1;
    return cf_has_float_mask(model->call) || cf_input(model->call, CF_ALIBI_SLOPES);
}

static cf_text describe_bias(const cf_model *model, double setting, double tolerance) {
    cf_text text =
        cf_format("%s is multiplied by %.4g", cf_has_float_mask(model->call) ? "the mask" : "ALiBi's bias", setting);
    if (fabs(plan_of(model)->scale / setting - 1) <= tolerance) cf_append(&text, ": it is added before the scale");
    if (fabs(M_LN2 / setting - 1) <= tolerance) cf_append(&text, ": it lacks the factor log2 e that exp2 needs");
    return text;
}

// A way is a tile of the head, whose last part is left out.
static size_t depth_of(const cf_model *model, size_t way) {
    const size_t head = plan_of(model)->geometry.size[CF_HEAD], tile = (size_t)16 << way;
    return head > tile ? (head - 1) / tile * tile : head;
}

static cf_text describe_depth(const cf_model *model, double setting, double tolerance) {
    return cf_format("the scores take in only the first %zu of the head's %zu columns",
                     depth_of(model, (size_t)setting), plan_of(model)->geometry.size[CF_HEAD]);
}

static bool has_moving_diagonal(const cf_model *model, double *out_due) {
    return model->kind == CF_MEAN && plan_of(model)->banded && plan_of(model)->bottom_right;
}

// A way is a tile, which is the page if there are pages, and one of these.
static const char *const roundings[] = {"rounded down to a multiple of", "short of its last, whole or partial, run of",
                                        "rounded up to a multiple of", "too short by"};
enum { LENGTH_TILES = 9 };

static size_t length_tile(const cf_model *model, size_t way) {
    return way % LENGTH_TILES ? (size_t)1 << way % LENGTH_TILES : CF_MAX(model->page, 1U);
}

static size_t length_of(const cf_model *model, size_t keys, size_t way) {
    const size_t tile = length_tile(model, way);
    const size_t lengths[] = {keys / tile * tile, (CF_MAX(keys, 1U) - 1) / tile * tile, cf_round_up(keys, tile),
                              keys - CF_MIN(keys, tile)};
    return lengths[way / LENGTH_TILES];
}

static cf_text describe_length(const cf_model *model, double setting, double tolerance) {
    const size_t way = (size_t)setting, tile = length_tile(model, way);
    const bool drops_page = tile == model->page && way / LENGTH_TILES < 2;
    return cf_format("%sa sequence's length is %s %zu, and the causal diagonal moves with it",
                     drops_page ? "the last page is dropped: " : "", roundings[way / LENGTH_TILES], tile);
}

static cf_text describe_pairing(const cf_model *model, double setting, double tolerance) {
    return cf_format("the values are out of step with the keys: key j gets the value of key %s",
                     cf_slip_text(cf_slip_of((size_t)setting), "j").text);
}

// Each way costs a row's exponentials, which long rows cannot afford.
static bool has_short_rows(const cf_model *model, double *out_due) {
    enum { MOST_KEYS = 4096 };
    return model->kind == CF_MEAN && model->series->count <= MOST_KEYS;
}

// The way's lowest bit says whether the values slip too.
static cf_text describe_key_index(const cf_model *model, double setting, double tolerance) {
    const size_t way = (size_t)setting;
    return cf_format("a wrong index into the cache: where j is due, the %s read at %s",
                     way % 2 ? "key and the value are" : "key is", cf_slip_text(cf_slip_of(way / 2), "j").text);
}

// The way is one of these, and a tile.
static const struct {
    const char *text;
    bool key, value;
} stale_operands[] = {{"the key is", true}, {"the value is", false, true}, {"the key and the value are", true, true}};

static bool may_have_stale_tile(const cf_model *model, double *out_due) {
    return model->kind == CF_MEAN && cf_may_have_stale_tile(model, out_due);
}

static cf_text describe_stale(const cf_model *model, double setting, double tolerance) {
    const size_t way = (size_t)setting;
    return cf_stale_tile_text(model, way / CF_COUNT(stale_operands),
                              stale_operands[way % CF_COUNT(stale_operands)].text);
}

static void read_stale_tile(const cf_model *model, cf_reading *how) {
    const cf_slip slip = cf_stale_tile_of(model, how->way / CF_COUNT(stale_operands));
    if (stale_operands[how->way % CF_COUNT(stale_operands)].key) how->key_slip = slip;
    if (stale_operands[how->way % CF_COUNT(stale_operands)].value) how->value_slip = slip;
}

enum { TILES = 5, ORDERS = 2 };
static const struct {
    const char *text;
    bool output, sum;
} stale_parts[] = {{"the output and the sum are", true, true}, {"the output is", true}, {"the sum is", false, true}};

static size_t tile_of(size_t way) { return (size_t)16 << way % TILES; }

// Each key keeps the weight that it had against the maximum of its own tile and the earlier ones.
static void forget_rescale(cf_attention_terms *row, const cf_reading *how) {
    const size_t tile = tile_of(how->way), tiles = cf_ceil_div(row->count, tile), part = how->way / TILES / ORDERS;
    double max = 0;
    for (size_t step = 0; step < tiles; step++) {
        const size_t first = (how->way / TILES % ORDERS ? tiles - 1 - step : step) * tile;
        const size_t end = CF_MIN(first + tile, row->count);
        for (size_t j = first; j < end; j++)
            if (!row->hidden[j]) max = CF_MAX(max, row->shares[j]);
        for (size_t j = first; j < end && max > 0; j++) {
            if (stale_parts[part].output) row->value_shares[j] /= max;
            if (stale_parts[part].sum) row->shares[j] /= max;
        }
    }
}

static cf_text describe_rescale(const cf_model *model, double setting, double tolerance) {
    const size_t way = (size_t)setting;
    return cf_format("a missing rescale: %s not rescaled when the maximum grows (tiles of %zu)",
                     stale_parts[way / TILES / ORDERS].text, tile_of(way));
}

static const cf_dtype weight_dtypes[] = {CF_E4M3FN, CF_E5M2, CF_BF16, CF_F16};

// This is exact for a kernel that knows the row's maximum from its first tile on.
static void round_weights(cf_attention_terms *row, const cf_reading *how) {
    const cf_dtype dtype = weight_dtypes[how->way];
    for (size_t j = 0; j < row->count; j++)
        if (!row->hidden[j]) row->value_shares[j] = cf_number(dtype, cf_from_double(dtype, row->shares[j]));
}

static cf_text describe_weights(const cf_model *model, double setting, double tolerance) {
    return cf_format("the weights are rounded to %s before they multiply the values, and the smallest are lost",
                     cf_dtype_name(weight_dtypes[(size_t)setting]));
}

static bool is_forward(const cf_model *model, double *out_due) { return model->kind == CF_MEAN; }

static bool has_derivative(const cf_model *model, double *out_due) {
    return model->kind == CF_SUM && plan_of(model)->softcap != 0;
}

static cf_text describe_derivative(const cf_model *model, double setting, double tolerance) {
    return cf_format("dS lacks the softcap's derivative, 1 - tanh^2");
}

// Which index of a row a kernel may get wrong when it reads an operand.
enum { HEAD, KEY_HEAD, SEQUENCE, QUERY, TABLE_ENTRY, TOKEN };
enum {
    QUERIES = 1 << CF_OF_QUERY,
    KEYS = 1 << CF_OF_KEYS,
    VALUES = 1 << CF_OF_VALUES,
    MASKS = 1 << CF_OF_MASKS,
    SINKS = 1 << CF_OF_SINK,
    SCORE_SCALES = 1 << CF_OF_SCORE_SCALES,
    VALUE_SCALES = 1 << CF_OF_VALUE_SCALE,
    FORWARD = 1 << CF_OF_FORWARD
};

static bool has_several(const cf_call *call, cf_attention_tensor input) {
    return cf_input(call, input) && cf_input(call, input)->count > 1;
}

static bool can_misread(const cf_model *model, const cf_knob *knob) {
    const cf_call *call = model->call;
    // dK and dV mix many rows, each with its own index.
    if (model->result || (knob->parts == FORWARD && !cf_input(call, CF_FORWARD_LSE))) return false;
    if (knob->parts == MASKS) return cf_has_masks(call);
    if (knob->parts == SINKS) return has_several(call, CF_SINKS);
    if (knob->parts & SCORE_SCALES && !has_several(call, CF_QUERY_SCALE) && !has_several(call, CF_KEY_SCALE))
        return false;
    if (knob->parts & VALUE_SCALES) return has_several(call, CF_VALUE_SCALE);
    return knob->axis != SEQUENCE || knob->parts & SCORE_SCALES || !cf_is_ragged(call);
}

static size_t count_sources(const cf_model *model, const cf_knob *knob, size_t element, size_t *out_due) {
    const cf_geometry *geometry = model->call->plan;
    const cf_tensor *table = cf_input(model->call, CF_PAGE_TABLE);
    const bool is_packed = !table && cf_input(model->call, CF_KEY_OFFSETS);
    cf_query_row at;
    *out_due = 0;
    if (!can_misread(model, knob)) return 0;
    at.row = cf_find_line(model, element, &at.batch);
    const size_t dues[] = {[HEAD] = cf_head_of(plan_of(model), &at.batch, at.row),
                           [KEY_HEAD] = at.batch.key_head,
                           [SEQUENCE] = at.batch.sequence,
                           [QUERY] = at.row % at.batch.queries,
                           [TABLE_ENTRY] = at.batch.first_page,
                           [TOKEN] = at.batch.first_key};
    const size_t counts[] = {[HEAD] = geometry->key_heads * geometry->group,
                             [KEY_HEAD] = geometry->key_heads,
                             [SEQUENCE] = geometry->sequences,
                             [QUERY] = geometry->queries,
                             [TABLE_ENTRY] = table ? table->count : 0,
                             [TOKEN] = is_packed ? geometry->size[CF_KEYS] : 0};
    *out_due = dues[knob->axis];
    return counts[knob->axis];
}

static bool has_pages(const cf_call *call, const cf_batch *batch) {
    const cf_tensor *table = cf_input(call, CF_PAGE_TABLE);
    const size_t end = batch->first_page + cf_ceil_div(batch->keys, ((const cf_geometry *)call->plan)->page_size);
    for (size_t entry = batch->first_page; entry < end; entry++)
        if (entry >= table->count || (size_t)cf_get_int(table, entry) >= call->in[CF_KEY]->shape.extent[0])
            return false;
    return true;
}

// False if that takes the row out of its operands.
static bool move_row(const cf_call *call, int axis, size_t index, cf_query_row *at) {
    const cf_geometry *geometry = call->plan;
    cf_batch *batch = &at->batch;
    const size_t query = at->row % batch->queries;
    switch (axis) {
    case HEAD:
        batch->key_head = index / geometry->group;
        at->row = index % geometry->group * batch->queries + query;
        break;
    case KEY_HEAD: batch->key_head = index; break;
    case SEQUENCE: batch->sequence = index; break;
    case QUERY: at->row += index - query; return index < batch->queries;
    case TABLE_ENTRY: batch->first_page = index; return has_pages(call, batch);
    default: batch->first_key = index; return index + batch->keys <= geometry->size[CF_KEYS];
    }
    batch->index = batch->sequence * geometry->key_heads + batch->key_head;
    memcpy(batch->scales, cf_batch_of(call, batch->index).scales, sizeof batch->scales);
    return true;
}

#define SOURCE(subject, parts, source, axis)                                                                           \
    { "other_head", .count_sources = count_sources, subject, source, parts, axis }
const cf_knob cf_attention_knobs[] = {
    [SCALE] = {"wrong_scale", 0, has_scale, describe_scale, describe_scales},
    [SOFTCAP] = {"wrong_softcap", 0, may_have_softcap, describe_softcap},
    [BIAS] = {"wrong_bias", 0, has_bias, describe_bias},
    [DEPTH] = {"short_head", 4, NULL, describe_depth},
    [LENGTH] = {"wrong_length", CF_COUNT(roundings) * LENGTH_TILES, has_moving_diagonal, describe_length},
    [PAIRING] = {"misread_operand", CF_SLIPS, is_forward, describe_pairing},
    [KEY_INDEX] = {"misread_operand", (size_t)2 * CF_SLIPS, has_short_rows, describe_key_index},
    [STALE] = {"stale_tile", CF_COUNT(stale_operands) * CF_STALE_TILES, may_have_stale_tile, describe_stale},
    [RESCALE] = {"missing_rescale", CF_COUNT(stale_parts) * ORDERS *TILES, is_forward, describe_rescale},
    [UNDERFLOW] = {"narrow_weights", CF_COUNT(weight_dtypes), is_forward, describe_weights},
    [DERIVATIVE] = {"softcap_derivative", 1, has_derivative, describe_derivative},
    SOURCE("the keys and the values come", KEYS | VALUES, "key head", KEY_HEAD),
    SOURCE("the keys come", KEYS, "key head", KEY_HEAD),
    SOURCE("the values come", VALUES, "key head", KEY_HEAD),
    SOURCE("the keys and the values come", KEYS | VALUES, "sequence", SEQUENCE),
    SOURCE("the keys come", KEYS, "sequence", SEQUENCE),
    SOURCE("the values come", VALUES, "sequence", SEQUENCE),
    SOURCE("a sequence's pages start", KEYS | VALUES, "entry of the flat page table", TABLE_ENTRY),
    SOURCE("a sequence's keys and values start", KEYS | VALUES, "packed token", TOKEN),
    SOURCE("a sequence's keys start", KEYS, "packed token", TOKEN),
    SOURCE("a sequence's values start", VALUES, "packed token", TOKEN),
    SOURCE("the query comes", QUERIES, "head", HEAD),
    SOURCE("the query comes", QUERIES, "sequence", SEQUENCE),
    SOURCE("the mask or ALiBi's slope comes", MASKS, "head", HEAD),
    SOURCE("the mask or ALiBi's slope comes", MASKS, "sequence", SEQUENCE),
    SOURCE("the mask or ALiBi's bias comes", MASKS, "query", QUERY),
    SOURCE("the sink comes", SINKS, "head", HEAD),
    SOURCE("the scales of the scores and of the values come", SCORE_SCALES | VALUE_SCALES, "key head", KEY_HEAD),
    SOURCE("the scales of the scores and of the values come", SCORE_SCALES | VALUE_SCALES, "sequence", SEQUENCE),
    SOURCE("q_scale or k_scale comes", SCORE_SCALES, "key head", KEY_HEAD),
    SOURCE("q_scale or k_scale comes", SCORE_SCALES, "sequence", SEQUENCE),
    SOURCE("v_scale comes", VALUE_SCALES, "key head", KEY_HEAD),
    SOURCE("v_scale comes", VALUE_SCALES, "sequence", SEQUENCE),
    SOURCE("lse comes", FORWARD, "head", HEAD),
    SOURCE("lse comes", FORWARD, "sequence", SEQUENCE),
    SOURCE("lse comes", FORWARD, "query", QUERY),
    {0}};

cf_reading cf_reading_of(const cf_model *model, const cf_query_row *own) {
    const cf_attention_plan *plan = plan_of(model);
    const cf_batch *batch = &own->batch;
    cf_reading how = {plan->scale, plan->softcap, 1, plan->geometry.size[CF_HEAD], batch->keys};
    cf_query_row other = *own;
    const int moved = model->knob ? model->knob->parts : 0;
    how.strays = moved && !move_row(model->call, model->knob->axis, (size_t)model->setting, &other);
    for (size_t part = 0; part < CF_READ_PARTS; part++)
        how.from[part] = moved >> part & 1 && !how.strays ? other : *own;
    if (!model->knob || moved) return how;
    if (model->knob->ways) how.way = (size_t)model->setting;
    switch (model->knob - cf_attention_knobs) {
    case SCALE: how.scale = model->setting; break;
    case SOFTCAP: how.softcap = model->setting; break;
    case BIAS: how.bias_factor = model->setting; break;
    case DEPTH: how.depth = depth_of(model, how.way); break;
    case LENGTH: how.length = length_of(model, batch->keys, how.way); break;
    case PAIRING: how.value_slip = cf_slip_of(how.way); break;
    case KEY_INDEX:
        how.key_slip = cf_slip_of(how.way / 2);
        if (how.way % 2)
            how.value_slip = how.key_slip;
        else
            how.key_slip.flips = 0; // That is the same as a slip of the values alone.
        break;
    case STALE: read_stale_tile(model, &how); break;
    case RESCALE: how.distort = forget_rescale; break;
    case UNDERFLOW: how.distort = round_weights; break;
    default: how.lacks_derivative = true;
    }
    return how;
}
