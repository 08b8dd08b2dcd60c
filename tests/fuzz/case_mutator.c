// Changes to a case that keep it well formed. Few changes to bytes get past the YAML reader to an op's verifier.
#include "interp/tensors/random.h"
#include "ops/registry.h"
#include "tests/fuzz/fuzz.h"

#include <ctype.h>

__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *bytes, size_t count, size_t room); // A replay has none.
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t count, size_t room, unsigned seed);

typedef struct {
    uint8_t *bytes;
    size_t count, room;
    uint64_t seed, draws;
} mutation;

static size_t below(mutation *text, size_t limit) { return cf_random_word(text->seed, text->draws++, 0) % limit; }

static cf_text one_of(mutation *text, const char *words) {
    size_t count = 1;
    for (const char *c = words; *c; c++) count += *c == ' ';
    for (size_t skipped = below(text, count); skipped; skipped--) words += strcspn(words, " ") + 1;
    return cf_first_spelling(words);
}

static cf_text any_number(mutation *text) {
    return one_of(text, below(text, 2) ? "0 0 1 1 2 3 4 8 16 17 33 64 65 257"
                                       : "-1 -0 nan inf -inf 1e38 1e-45 65504 2147483647 4294967296 1099511627776 "
                                         "9223372036854775807 -9223372036854775808");
}

static const char *any_dtype(mutation *text) { return cf_dtype_name((cf_dtype)(1 + below(text, CF_DTYPE_COUNT - 1))); }

static cf_text any_value(mutation *text) {
    switch (below(text, 4)) {
    case 0: return any_number(text);
    case 1: return cf_format("%s", any_dtype(text));
    case 2: return cf_format("[%s, %s]", any_number(text).text, any_number(text).text);
    default:
        return one_of(text, "true false [] iree flash2 native portable zero top_left bottom_right bshd row col a b c "
                            "sequential add mul min max numpy_max up s*s");
    }
}

static void replace(mutation *text, size_t start, size_t end, const char *with) {
    const size_t length = strlen(with);
    if (text->count - (end - start) + length > text->room) return;
    memmove(text->bytes + start + length, text->bytes + end, text->count - end);
    for (size_t i = 0; i < length; i++) text->bytes[start + i] = (uint8_t)with[i];
    text->count += length - (end - start);
}

static size_t word_end(const mutation *text, size_t place) {
    while (place < text->count && (isalnum(text->bytes[place]) || text->bytes[place] == '_')) place++;
    return place;
}

static cf_text word_at(const mutation *text, size_t place) {
    return cf_format("%.*s", (int)(word_end(text, place) - place), (const char *)text->bytes + place);
}

// Shapes and dtypes must mostly agree among tensors, so the word is often replaced wherever it stands.
static void change_word(mutation *text) {
    size_t place = word_end(text, below(text, text->count));
    while (place < text->count && !isdigit(text->bytes[place]) && !cf_dtype_find(word_at(text, place).text))
        place = word_end(text, place) + 1;
    if (place >= text->count) return;
    const cf_text old = word_at(text, place);
    const cf_text new = cf_dtype_find(old.text) ? cf_format("%s", any_dtype(text)) : any_number(text);
    const bool everywhere = below(text, 2);
    for (place = everywhere ? 0 : place; place < text->count; place = word_end(text, place + 1) + 1) {
        while (place < text->count && word_end(text, place) == place) place++;
        if (strcmp(word_at(text, place).text, old.text) == 0) replace(text, place, word_end(text, place), new.text);
        if (!everywhere) return;
    }
}

// The place after the text, or 0.
static size_t after(const mutation *text, const char *part) {
    const uint8_t *found = memmem(text->bytes, text->count, part, strlen(part));
    return found ? (size_t)(found - text->bytes) + strlen(part) : 0;
}

static void add_attribute(mutation *text) {
    const cf_op *op = cf_op_find(word_at(text, after(text, "op: ")).text, CF_NOWHERE, &(cf_error){0});
    const size_t place = after(text, "attrs: {");
    size_t count = 0;
    while (op && op->attributes[count]) count++;
    if (place && count)
        replace(text, place, place,
                cf_format("%s: %s, ", op->attributes[below(text, count)], any_value(text).text).text);
}

// A written expectation fixes shapes and dtypes. This one fits any, and reaches the op's judge.
static void loosen_expectation(mutation *text) {
    const cf_op *op = cf_op_find(word_at(text, after(text, "op: ")).text, CF_NOWHERE, &(cf_error){0});
    const size_t place = after(text, "\nexpect:");
    if (op)
        replace(text, place ? place - strlen("\nexpect:") : text->count, text->count,
                cf_format("\nexpect: {%s: {random: {dist: edges}, compare: allowed}}", op->results[0]).text);
}

static void change_target(mutation *text) {
    size_t count = 1;
    while (cf_targets[count].name) count++;
    const char *name = cf_targets[below(text, count)].name;
    const size_t place = after(text, "target: "), inputs = after(text, "\ninputs:");
    if (place)
        replace(text, place, word_end(text, place), name);
    else if (inputs)
        replace(text, inputs - strlen("inputs:"), inputs, cf_format("target: %s\ninputs:", name).text);
}

__attribute__((visibility("default"))) size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t count, size_t room,
                                                                      unsigned seed) {
    static void (*const changes[])(mutation *) = {change_word,   change_word,   change_word,
                                                  add_attribute, change_target, loosen_expectation};
    mutation text = {bytes, count, room, seed};
    if (!count || below(&text, 4) == 0) return LLVMFuzzerMutate(bytes, count, room);
    changes[below(&text, CF_COUNT(changes))](&text);
    return text.count;
}
