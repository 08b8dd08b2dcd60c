// Faults in the use of sinks, slopes, scales, offsets and page tables.
#include "conformance/families/attention/attention.h"
#include "conformance/families/scale_misuse.h"
#include "ops/attention/attention.h"

static const cf_tensor **slot_of(const cf_suspect *suspect, cf_attention_tensor input) {
    return &suspect->call->in[cf_operand_number(suspect->call->op, input)];
}

static const cf_call *given_call(const cf_suspect *suspect) {
    return cf_original_call(suspect->attempt, suspect->call);
}

// The parameter is the input.
static bool ignore_input(cf_suspect *suspect) {
    suspect->parameter = (int)cf_operand_number(suspect->call->op, (cf_attention_tensor)suspect->parameter);
    return cf_ignore_operand(suspect);
}

// Gives the call an operand of its own, whose elements are zero.
static cf_tensor *replace(cf_suspect *suspect, cf_attention_tensor input, cf_dtype dtype, cf_shape shape) {
    cf_call *call = suspect->call;
    cf_tensor *tensor = cf_alloc(call->arena, 1, sizeof *tensor, call->error);
    if (!tensor || !cf_tensor_describe(tensor, dtype, &shape, call->error) ||
        !cf_tensor_allocate(tensor, call->arena, call->error))
        return NULL;
    *slot_of(suspect, input) = tensor;
    return tensor;
}

// False if no value changes.
static bool multiply(cf_suspect *suspect, cf_attention_tensor input, double factor) {
    const cf_tensor *given = *slot_of(suspect, input),
                    *own = given ? replace(suspect, input, CF_F32, given->shape) : NULL;
    bool changed = false;
    for (size_t i = 0; own && i < own->count; i++) {
        const double x = cf_to_double(given->dtype, cf_get(given, i));
        ((float *)own->data)[i] = (float)(factor * x);
        changed |= ((float *)own->data)[i] != (float)x;
    }
    return changed;
}

static bool misuse_sinks(cf_suspect *suspect) {
    const struct {
        const char *text;
        double factor;
    } ways[] = {{"the sinks are multiplied by the softmax's scale",
                 ((const cf_attention_plan *)given_call(suspect)->plan)->scale},
                {"the sinks lack the factor log2 e that exp2 needs", M_LN2}};
    suspect->text = cf_format("%s", ways[suspect->variant].text);
    return multiply(suspect, CF_SINKS, ways[suspect->variant].factor);
}

static bool misuse_slopes(cf_suspect *suspect) {
    const struct {
        const char *text;
        double factor;
    } ways[] = {{"ALiBi's bias has the wrong sign", -1},
                {"ALiBi's bias is multiplied by the softmax's scale",
                 ((const cf_attention_plan *)given_call(suspect)->plan)->scale},
                {"ALiBi's bias lacks the factor log2 e that exp2 needs", M_LN2}};
    suspect->text = cf_format("%s", ways[suspect->variant].text);
    return multiply(suspect, CF_ALIBI_SLOPES, ways[suspect->variant].factor);
}

static bool count_alibi_by_key(cf_suspect *suspect) {
    const cf_attention_plan *given = given_call(suspect)->plan;
    return *slot_of(suspect, CF_ALIBI_SLOPES) && !given->alibi_by_key &&
           cf_attempt_set(suspect->call, "alibi_form: key");
}

static bool misuse_input(cf_suspect *suspect, cf_attention_tensor input, int misuse) {
    return cf_misuse_scale(suspect->call, cf_operand_number(suspect->call->op, input), misuse);
}

// A variant's remainder by this says whether the scale is the query's, the key's or the value's.
enum { SCALES = 3 };

static bool misuse_scale(cf_suspect *suspect) {
    const cf_attention_tensor input = CF_QUERY_SCALE + suspect->variant % SCALES;
    suspect->text =
        cf_format("%s is %s", cf_input_name(given_call(suspect), input), cf_scale_misuses[suspect->variant / SCALES]);
    return misuse_input(suspect, input, (int)(suspect->variant / SCALES));
}

static bool ignore_both_scales(cf_suspect *suspect) {
    return misuse_input(suspect, CF_KEY_SCALE, CF_SCALE_IGNORED) &&
           misuse_input(suspect, CF_VALUE_SCALE, CF_SCALE_IGNORED);
}

static bool exchange_scales(cf_suspect *suspect) {
    const cf_tensor **key = slot_of(suspect, CF_KEY_SCALE), **value = slot_of(suspect, CF_VALUE_SCALE), *first = *key;
    *key = *value;
    *value = first;
    return *key != *value;
}

static bool ignore_page_table(cf_suspect *suspect) {
    static const char *const ways[] = {"the pages are read in their stored order",
                                       "every sequence reads from the first page on",
                                       "a sequence's pages are taken to follow its first"};
    const cf_tensor *given = *slot_of(suspect, CF_PAGE_TABLE),
                    *own = given ? replace(suspect, CF_PAGE_TABLE, CF_I64, given->shape) : NULL;
    for (size_t i = 0; own && i < own->count; i++) {
        const size_t place = i % given->shape.extent[given->shape.rank - 1];
        const size_t pages[] = {i, place, (size_t)cf_get_int(given, i - place) + place};
        cf_set(own, i, pages[suspect->variant] % CF_MAX(suspect->call->in[CF_KEY]->shape.extent[0], 1U));
    }
    cf_append(&suspect->text, ": %s", ways[suspect->variant]);
    return own;
}

static bool join_sequences(cf_suspect *suspect) {
    if (!*slot_of(suspect, CF_QUERY_OFFSETS) || *slot_of(suspect, CF_PAGE_TABLE)) return false;
    for (cf_attention_tensor input = CF_QUERY_OFFSETS; input <= CF_KEY_OFFSETS; input++) {
        const cf_tensor *given = *slot_of(suspect, input);
        if (!given) continue;
        const cf_tensor *own = given->count > 2 ? replace(suspect, input, given->dtype, (cf_shape){1, {2}}) : NULL;
        if (!own) return false;
        cf_set(own, 1, cf_get(given, given->count - 1));
    }
    return true;
}

// The packed keys become one page, which every sequence reads from its start.
static bool read_from_first_key(cf_suspect *suspect) {
    const cf_call *given = given_call(suspect);
    const cf_geometry *geometry = given->plan;
    if (!cf_input(given, CF_KEY_OFFSETS) || geometry->page_size) return false;
    const cf_tensor *lengths = replace(suspect, CF_KV_LENGTH, CF_I64, (cf_shape){1, {geometry->sequences}});
    if (!lengths || !replace(suspect, CF_PAGE_TABLE, CF_I64, (cf_shape){2, {geometry->sequences, 1}})) return false;
    for (size_t i = 0; i < lengths->count; i++) {
        const cf_sequence_keys keys = cf_keys_of(given, i * geometry->key_heads);
        cf_set(lengths, i, keys.count + (suspect->variant ? 0 : keys.first_token));
    }
    for (cf_attention_tensor operand = CF_KEY; operand <= CF_VALUE; operand++) {
        cf_tensor *cache = cf_attempt_operand(suspect->call, operand);
        if (!cache) return false;
        cache->shape = (cf_shape){4, {1, cache->shape.extent[0], cache->shape.extent[1], cache->shape.extent[2]}};
    }
    *slot_of(suspect, CF_KEY_OFFSETS) = NULL;
    cf_append(&suspect->text, ": %s",
              suspect->variant ? "every sequence's keys are read from the first token on"
                               : "each sequence sees the earlier sequences' keys too");
    return true;
}

#define WITH_BACKWARD "attention attention_backward"
#define BOUNDARIES "the boundaries of the sequences are ignored"
const cf_known_fault cf_attention_operand_faults[] = {
    {"wrong_sinks", "attention", "", misuse_sinks, 2},
    {"ignored_alibi", WITH_BACKWARD, "the ALiBi slopes are ignored", ignore_input, 1, CF_ALIBI_SLOPES},
    {"wrong_alibi", WITH_BACKWARD, "", misuse_slopes, 3},

    {"alibi_form", WITH_BACKWARD,
     "ALiBi adds slope * j, as FlashAttention-2 does when it is causal, which moves lse; if that is meant, set "
     "alibi_form=key",
     count_alibi_by_key, 1, .flags = CF_BY_CHECK},
    {"operand_scale", "attention", "", misuse_scale, (size_t)SCALES *CF_SCALE_MISUSES},
    {"operand_scale", "attention", "k_scale and v_scale are ignored", ignore_both_scales, 1},
    {"operand_scale", "attention", "k_scale and v_scale are exchanged", exchange_scales, 1},
    {"ignored_page_table", "attention", "the page table is ignored", ignore_page_table, 3},
    {"ignored_boundaries", WITH_BACKWARD, BOUNDARIES ": all tokens are one sequence", join_sequences, 1},
    {"ignored_boundaries", "attention", BOUNDARIES, read_from_first_key, 2},
    {0}};
