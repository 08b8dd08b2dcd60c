// The keys of a container that name no operand or result. A verdict that overlooked one of them could be a false pass.
#include "conformance/check/dump.h"
#include "conformance/families/family.h"
#include "conformance/files/json.h"
#include "interp/numbers/number_text.h"

#include <ctype.h>

// What the words in a key suggest that it is. A plural counts too.
static const struct {
    const char *meaning, *words;
} telling_words[] = {
    {"a scale", "scale scaling descale sf sfa sfb alpha beta temperature softcap cap zp azp zero"},
    {"a weight", "weight"},
    {"a sink", "sink aux"},
    {"a bias", "bias biases alibi slope residual"},
    {"a length", "len length seqlen seqused cu indptr offset leftpad"},
    {"a table", "table page slot mapping"},
    {"a mask", "mask causal window dropout padding chunk"},
    {"a gradient", "grad gradient dq dk dv do dout doutput dquery dkey dvalue dx dy"},
    {"a position embedding", "rope rotary encoding"},
    {"an activation function", "activation act relu gelu silu epilogue"},
    {"a transposition", "trans transa transb transpose transposed"},
};

// Words end at anything but a letter, and where a capital follows a small letter.
static size_t word_length(const char *text) {
    size_t length = 0;
    while (isalpha((unsigned char)text[length]) &&
           !(length && isupper((unsigned char)text[length]) && islower((unsigned char)text[length - 1])))
        length++;
    return length;
}

static bool has_word(const char *key, const char *words) {
    for (size_t length; *key; key += CF_MAX(length, 1U)) {
        length = word_length(key);
        const bool plural = length > 1 && tolower((unsigned char)key[length - 1]) == 's';
        if (length && cf_spelled(words, cf_format("%.*s", (int)length, key).text)) return true;
        if (plural && cf_spelled(words, cf_format("%.*s", (int)length - 1, key).text)) return true;
    }
    return false;
}

// NULL if the key looks harmless.
static const char *meaning_of(const cf_dump *dump, const char *key) {
    if (cf_op_has_attribute(dump->op, key) || cf_dump_foreign_argument(dump, key)) return "an attribute";
    for (size_t i = 0; i < CF_COUNT(telling_words); i++)
        if (has_word(key, telling_words[i].words)) return telling_words[i].meaning;
    // These are telling even inside a longer word, as in "kscale" or "attnbias".
    static const char *const stems[][2] = {{"scale", "a scale"},   {"sink", "a sink"},     {"bias", "a bias"},
                                           {"seqlen", "a length"}, {"length", "a length"}, {"softcap", "a scale"}};
    for (size_t i = 0; i < CF_COUNT(stems); i++)
        if (strcasestr(key, stems[i][0])) return stems[i][1];
    return NULL;
}

static cf_text element_text(const cf_tensor *tensor, size_t index) {
    const uint64_t bits = cf_get(tensor, index);
    if (tensor->dtype == CF_BOOL) return cf_format("%s", bits ? "true" : "false");
    if (!cf_is_float(tensor->dtype)) return cf_number_text(tensor->dtype, bits);
    return cf_number_text(CF_F64, cf_f64_bits(cf_to_double(tensor->dtype, bits)));
}

// A number or a short list as --set would give it. Empty if the key holds anything else.
static cf_text value_text(cf_dump *dump, const char *path, const char *key) {
    cf_arena *arena = &dump->test.arena;
    cf_tensor tensor = {.name = key};
    cf_stored_tensor stored;
    cf_error unused;
    if (!cf_tensor_file_open(&(cf_tensor_request){path, key, .converted = &dump->converted}, &stored, &tensor, arena,
                             &unused) ||
        tensor.shape.rank > 1 || !tensor.count || tensor.count > CF_MAX_RANK ||
        !cf_tensor_file_load(&stored, &tensor, arena, &unused))
        return (cf_text){0};
    // A number is often saved as a list of one. Only a map of axes is truly such a list.
    if (!tensor.shape.rank || (tensor.count == 1 && !has_word(key, "map"))) return element_text(&tensor, 0);
    cf_text list = {0};
    for (size_t i = 0; i < tensor.count; i++) cf_append(&list, "%s%s", i ? ", " : "[", element_text(&tensor, i).text);
    cf_append(&list, "]");
    return list;
}

static bool refuse_key(cf_dump *dump, const char *path, const char *key, const char *meaning) {
    cf_error *error = &dump->test.error;
    cf_error_set(error, CF_NOWHERE, "in %s, the key '%.80s' looks like %s, but %s would not use it", path, key, meaning,
                 dump->op->name);
    return cf_hint_at_file(error,
                           "give it as NAME=%s:%.80s or with --set ('conform list ops' has the names); if the kernel "
                           "does not use it, or it is accounted for, add --ignore %.80s",
                           path, key, key);
}

bool cf_dump_read_other_keys(cf_dump *dump, const char *path, json_t *keys) {
    cf_text unused = {0};
    for (void *at = json_object_iter(keys); at; at = json_object_iter_next(keys, at)) {
        const char *key = json_object_iter_key(at);
        const cf_foreign_argument *foreign = cf_dump_foreign_argument(dump, key);
        const bool harmless = foreign && !foreign->take;
        const bool known = !harmless && (foreign || cf_op_has_attribute(dump->op, key));
        const char *text = json_string_value(json_object_iter_value(at));
        cf_text value = {0};
        if (known) value = text ? cf_format("%s", text) : value_text(dump, path, key);
        if (value.text[0]) {
            cf_dump_note(dump, "from %s: %s=%s", path, key, value.text);
            if (!cf_dump_set(dump, key, value.text)) return false;
            continue;
        }
        const bool stated = known && cf_node_get(&dump->attributes, key);
        const char *meaning = harmless || stated ? NULL : meaning_of(dump, key);
        if (meaning) return refuse_key(dump, path, key, meaning);
        if (!harmless && !stated) json_object_set_new_nocheck(dump->unused_keys, key, json_string_nocheck(path));
        cf_append(&unused, "%s%s", unused.text[0] ? ", " : "", key);
    }
    if (unused.text[0]) cf_dump_note(dump, "not used from %s: %s", path, unused.text);
    return true;
}

// 0 if the key holds no tensor. One without a dtype that conform knows still has a size.
static size_t elements_under(cf_dump *dump, const char *path, const char *key) {
    const cf_tensor_request request = {path, key, .converted = &dump->converted};
    cf_arena scratch = {0};
    cf_stored_tensor stored;
    (void)cf_tensor_file_open(&request, &stored, &(cf_tensor){.name = key}, &scratch, &(cf_error){0});
    cf_arena_release(&scratch);
    const bool has_shape = (stored.element_size || stored.shape.rank) && stored.shape.rank <= CF_MAX_RANK;
    return has_shape ? cf_shape_span(&stored.shape, 0, stored.shape.rank) : 0;
}

bool cf_dump_check_unused_keys(cf_dump *dump) {
    cf_error *error = &dump->test.error;
    const cf_call *call = cf_dump_call(dump);
    const char *key;
    json_t *path;
    for (size_t i = 0; dump->op->results[i]; i++) {
        const char *name = dump->op->results[i];
        if (dump->tensors[CF_FIRST_RESULT + i].name || !call->out[i]->count) continue;
        json_object_foreach(dump->unused_keys, key, path) {
            if (elements_under(dump, json_string_value(path), key) != call->out[i]->count) continue;
            cf_error_set(error, CF_NOWHERE,
                         "the kernel's '%s' is missing, and the key '%.80s' is not used but has its size", name, key);
            return cf_hint_at_file(error, "if that key holds it, write %s=FILE:%.80s; if not, add --ignore %.80s", name,
                                   key, key);
        }
    }
    return true;
}
