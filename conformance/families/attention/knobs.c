// The parameters of attention that `explain` fits.
#include "conformance/families/attention/terms.h"

enum { SCALE, SOFTCAP, BIAS, DEPTH, LENGTH, SOURCE, PAIRING, RESCALE, MERGE, UNDERFLOW };

static const cf_attention_plan *plan_of(const cf_model *model) { return model->call->plan; }

static bool always(const cf_model *model, double *out_due) { return true; }

static bool has_scale(const cf_model *model, double *out_due) {
    *out_due = plan_of(model)->scale;
    return *out_due > 0;
}

static cf_text describe_scale(const cf_model *model, double setting, double tolerance) {
    const double due = plan_of(model)->scale, head = (double)plan_of(model)->geometry.size[CF_HEAD];
    const struct {
        const char *text;
        double scale;
    } known[] = {{"the scale is missing", 1},
                 {"the scale is doubled", 2 * due},
                 {"the scale is applied twice", due * due},
                 {"the scale is halved", due / 2},
                 {"the scale lacks the factor log2 e that exp2 needs", due * M_LN2},
                 {"the scale has the factor log2 e once too often", due * M_LOG2E},
                 {"the scale is the default, not the one given", 1 / sqrt(head)},
                 {"the scale is that of a head that is padded to a power of two", 1 / sqrt(exp2(ceil(log2(head))))}};
    for (size_t i = 0; i < CF_COUNT(known); i++) {
        // Rounding a scale to bf16 moves it by up to 2^-9.
        if (known[i].scale != due && fabs(known[i].scale / setting - 1) <= fmax(tolerance, 0x1p-9))
            return cf_format("%s: it acts as %.4g, not %.4g", known[i].text, known[i].scale, due);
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
    return plan_of(model)->banded && plan_of(model)->bottom_right;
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

static bool has_batches(const cf_model *model, double *out_due) { return plan_of(model)->geometry.size[CF_BATCH] > 1; }

static const char *const sources[] = {"the first key head", "the first sequence", "the next key head",
                                      "the key head before", "the sequence before"};
static const char *const readers[] = {"the keys and the values", "the keys", "the values"};

static void choose_source(const cf_model *model, const cf_batch *batch, size_t way, cf_reading *how) {
    const size_t heads = plan_of(model)->geometry.key_heads, first = batch->index - batch->key_head;
    const size_t batches[] = {first, batch->key_head, first + (batch->key_head + 1) % heads,
                              first + (batch->key_head + heads - 1) % heads,
                              batch->sequence ? batch->index - heads : batch->index};
    const size_t source = batches[way / CF_COUNT(readers)], reader = way % CF_COUNT(readers);
    if (reader != 2) how->key_batch = source;
    if (reader != 1) how->value_batch = source;
}

static cf_text describe_source(const cf_model *model, double setting, double tolerance) {
    const size_t way = (size_t)setting;
    return cf_format("%s are read from %s", readers[way % CF_COUNT(readers)], sources[way / CF_COUNT(readers)]);
}

static cf_text describe_pairing(const cf_model *model, double setting, double tolerance) {
    return cf_format("the values are out of step with the keys: key j gets the value of key %s",
                     cf_slip_text(cf_slip_of((size_t)setting), "j").text);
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

// The first ways cut the keys into so many splits, and the others into splits of so many keys.
static const size_t splittings[] = {2, 3, 4, 8, 16, 32, 64, 128, 256, 512, 1024};
enum { MOST_SPLITS = 16 };
static const char *const merges[] = {"their results are averaged, not weighed by their sums",
                                     "their results are added, not weighed by their sums",
                                     "their states are added, each still relative to its own maximum"};

static void merge_wrongly(cf_attention_terms *row, const cf_reading *how) {
    const size_t number = splittings[how->way % CF_COUNT(splittings)], merge = how->way / CF_COUNT(splittings);
    const size_t length = number <= MOST_SPLITS ? cf_ceil_div(row->count, number) : number;
    double splits = 0;
    for (size_t first = 0; first < row->count; first += length) {
        const size_t end = CF_MIN(first + length, row->count);
        double sum = 0, max = 0;
        for (size_t j = first; j < end; j++) {
            sum += row->hidden[j] ? 0 : row->shares[j];
            max = row->hidden[j] ? max : CF_MAX(max, row->shares[j]);
        }
        for (size_t j = first; j < end && sum > 0; j++) row->value_shares[j] = row->shares[j] /= merge == 2 ? max : sum;
        splits += sum > 0;
    }
    for (size_t j = 0; merge == 1 && j < row->count; j++) row->value_shares[j] *= splits;
}

static cf_text describe_merge(const cf_model *model, double setting, double tolerance) {
    const size_t way = (size_t)setting, number = splittings[way % CF_COUNT(splittings)];
    return cf_format(number <= MOST_SPLITS ? "the keys are cut into %zu splits, and %s"
                                           : "the keys are cut into splits of %zu, and %s",
                     number, merges[way / CF_COUNT(splittings)]);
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

const cf_knob cf_attention_knobs[] = {
    [SCALE] = {"wrong_scale", 0, has_scale, describe_scale, describe_scales},
    [SOFTCAP] = {"wrong_softcap", 0, may_have_softcap, describe_softcap},
    [BIAS] = {"wrong_bias", 0, has_bias, describe_bias},
    [DEPTH] = {"short_head", 4, always, describe_depth},
    [LENGTH] = {"wrong_length", CF_COUNT(roundings) * LENGTH_TILES, has_moving_diagonal, describe_length},
    [SOURCE] = {"other_head", CF_COUNT(sources) * CF_COUNT(readers), has_batches, describe_source},
    [PAIRING] = {"misread_operand", CF_SLIPS, always, describe_pairing},
    [RESCALE] = {"missing_rescale", CF_COUNT(stale_parts) * ORDERS *TILES, always, describe_rescale},
    [MERGE] = {"unweighed_merge", CF_COUNT(merges) * CF_COUNT(splittings), always, describe_merge},
    [UNDERFLOW] = {"narrow_weights", CF_COUNT(weight_dtypes), always, describe_weights},
    {0}};

cf_reading cf_reading_of(const cf_model *model, const cf_batch *batch) {
    const cf_attention_plan *plan = plan_of(model);
    cf_reading how = {plan->scale, plan->softcap, 1,           plan->geometry.size[CF_HEAD],
                      batch->keys, batch->index,  batch->index};
    if (!model->knob) return how;
    if (model->knob->ways) how.way = (size_t)model->setting;
    switch (model->knob - cf_attention_knobs) {
    case SCALE: how.scale = model->setting; break;
    case SOFTCAP: how.softcap = model->setting; break;
    case BIAS: how.bias_factor = model->setting; break;
    case DEPTH: how.depth = depth_of(model, how.way); break;
    case LENGTH: how.length = length_of(model, batch->keys, how.way); break;
    case SOURCE: choose_source(model, batch, how.way, &how); break;
    case PAIRING:
        how.value_shift = cf_slip_of(how.way).shift;
        how.value_flips = cf_slip_of(how.way).flips;
        break;
    case RESCALE: how.distort = forget_rescale; break;
    case MERGE: how.distort = merge_wrongly; break;
    default: how.distort = round_weights;
    }
    return how;
}
