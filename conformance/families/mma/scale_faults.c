// Faults of scaled, sub-byte and sparse products.
#include "conformance/families/mma/mma.h"
#include "conformance/families/scale_misuse.h"
#include "ops/mma/matmul.h"

enum { A = CF_MATMUL_A, B = CF_MATMUL_B };
// A variant's remainder by this says whether it is of a, of b or of both.
enum { SIDES = 3 };

static bool is_of(const cf_suspect *suspect, size_t operand) { return (suspect->variant % SIDES + 1) >> operand & 1; }

static const char *scale_names(const cf_suspect *suspect) {
    static const char *const names[SIDES] = {"'a_scale' is", "'b_scale' is", "both scales are"};
    return names[suspect->variant % SIDES];
}

static const cf_matmul_plan *given_plan(const cf_suspect *suspect) {
    return cf_original_call(suspect->attempt, suspect->call)->plan;
}

// Gives the operand memory of its own, and returns NULL if it is absent.
static cf_tensor *renewed(cf_call *call, size_t role, cf_tensor *out_old) {
    cf_tensor *tensor = cf_attempt_operand(call, role);
    if (!tensor) return NULL;
    *out_old = *tensor;
    return cf_tensor_allocate(tensor, call->arena, call->error) ? tensor : NULL;
}

static bool misuse_scales(cf_suspect *suspect) {
    suspect->text = cf_format("%s %s", scale_names(suspect), cf_scale_misuses[suspect->parameter]);
    return (!is_of(suspect, A) || cf_misuse_scale(suspect->call, CF_MATMUL_A_SCALE, suspect->parameter)) &&
           (!is_of(suspect, B) || cf_misuse_scale(suspect->call, CF_MATMUL_B_SCALE, suspect->parameter));
}

static bool misuse_alpha(cf_suspect *suspect) {
    suspect->text = cf_format("'alpha' is %s", cf_scale_misuses[suspect->parameter]);
    return cf_misuse_scale(suspect->call, CF_MATMUL_ALPHA, suspect->parameter);
}

// Where in one matrix's scales a faulty kernel looks for that of a line and a block.
typedef size_t misplacing(const cf_scales *scales, size_t way, size_t line, size_t block);

static bool misplace(cf_suspect *suspect, misplacing *place) {
    bool changed = false;
    for (size_t operand = A; operand <= B; operand++) {
        if (!is_of(suspect, operand)) continue;
        const cf_scales *scales = &given_plan(suspect)->scales[operand];
        cf_tensor old;
        const cf_tensor *tensor = renewed(suspect->call, CF_MATMUL_A_SCALE + operand, &old);
        if (!tensor) return false;
        const size_t size = cf_scales_size(scales), count = scales->lines * scales->blocks;
        memcpy(tensor->data, old.data, cf_tensor_bytes(&old));
        for (size_t start = 0; start < old.count; start += size) {
            for (size_t i = 0; i < count; i++) {
                const size_t line = i / scales->blocks, block = i % scales->blocks;
                const size_t from = start + place(scales, suspect->variant / SIDES, line, block);
                cf_set(tensor, start + cf_scale_offset(scales, line, block), from < old.count ? cf_get(&old, from) : 0);
            }
        }
        changed = memcmp(tensor->data, old.data, cf_tensor_bytes(&old)) != 0;
        if (!changed) break;
    }
    return changed;
}

// Inference reads other places off the rows. These rules in the block's number alone are for what it cannot read: both
// scales wrong at once, or more blocks than a row has elements. Past either end, a number wraps round or stops.
static const struct {
    const char *text;
    int step;
    size_t divisor, period;
    bool stops;
} block_rules[] = {{"the next one", 1},
                   {"the next one", 1, .stops = true},
                   {"the previous one", -1},
                   {"the previous one", -1, .stops = true},
                   {"the first one", .period = 1},
                   {"number block modulo 2", .period = 2},
                   {"number block modulo 4", .period = 4},
                   {"number block modulo 8", .period = 8},
                   {"number block / 2", .divisor = 2},
                   {"number block / 4", .divisor = 4}};

static size_t place_by_rule(const cf_scales *scales, size_t way, size_t line, size_t block) {
    size_t moved = block + (size_t)block_rules[way].step;
    if (moved >= scales->blocks) moved = block_rules[way].stops ? block : (moved + scales->blocks) % scales->blocks;
    if (block_rules[way].divisor) moved /= block_rules[way].divisor;
    if (block_rules[way].period) moved %= block_rules[way].period;
    return cf_scale_offset(scales, line, moved);
}

static bool take_other_block(cf_suspect *suspect) {
    suspect->text = cf_format("%s taken from another block: %s along K", scale_names(suspect),
                              block_rules[suspect->variant / SIDES].text);
    return misplace(suspect, place_by_rule);
}

// The layouts, of which the plain one has k last, and then the plain one with k first.
enum { K_FIRST = CF_SCALE_LAYOUT_COUNT, LAYOUTS };

static size_t place_in_layout(const cf_scales *scales, size_t way, size_t line, size_t block) {
    cf_scales other = *scales;
    other.layout = way == K_FIRST ? CF_PLAIN_SCALES : (cf_scale_layout)way;
    other.values.row_stride = way == K_FIRST ? 1 : scales->blocks;
    other.values.column_stride = way == K_FIRST ? scales->lines : 1;
    return cf_scale_offset(&other, line, block);
}

static bool read_other_layout(cf_suspect *suspect) {
    const size_t way = suspect->variant / SIDES;
    const bool is_swizzled = given_plan(suspect)->scales[is_of(suspect, A) ? A : B].layout;
    if (way == CF_PLAIN_SCALES || way == K_FIRST)
        suspect->text =
            cf_format("%s read %s", scale_names(suspect), is_swizzled ? "unswizzled" : "with the two axes exchanged");
    else
        suspect->text = cf_format("%s read as swizzled; if that is how the scales are stored, set the layout to %s",
                                  scale_names(suspect), cf_first_spelling(cf_scale_layout_names[way]).text);
    return misplace(suspect, place_in_layout);
}

static bool exchange_scales(cf_suspect *suspect) {
    static const char *const texts[SIDES] = {"'b_scale' is used in place of 'a_scale' too",
                                             "'a_scale' is used in place of 'b_scale' too",
                                             "'a_scale' and 'b_scale' are exchanged"};
    const cf_tensor *given[] = {suspect->call->in[CF_MATMUL_A_SCALE], suspect->call->in[CF_MATMUL_B_SCALE]};
    if (!given[A] || !given[B] || given[A]->dtype != given[B]->dtype || given[A]->count != given[B]->count)
        return false;
    void *const others[] = {given[B]->data, given[A]->data};
    for (size_t operand = A; operand <= B; operand++) {
        cf_tensor *scale = cf_attempt_operand(suspect->call, CF_MATMUL_A_SCALE + operand);
        if (!scale) return false;
        if (is_of(suspect, operand)) scale->data = others[operand];
    }
    suspect->text = cf_format("%s", texts[suspect->variant]);
    return given[A]->count > 1 || !is_of(suspect, A) || !is_of(suspect, B);
}

// Pairs may be packed along either of the last two axes. Along k, exchanging those of a is the same as those of b.
static bool exchange_nibbles(cf_suspect *suspect) {
    static const char *const names[SIDES] = {"'a'", "'b'", "'a' and 'b'"};
    cf_call *call = suspect->call;
    const bool along_k = suspect->variant < SIDES;
    if (along_k && is_of(suspect, A) && is_of(suspect, B)) return false;
    for (size_t operand = A; operand <= B; operand++) {
        cf_tensor *tensor = is_of(suspect, operand) ? cf_attempt_operand(call, operand) : NULL;
        if (!tensor) continue;
        const bool ends_with_k = given_plan(suspect)->transposed[operand] == (operand == B);
        const size_t axis = tensor->shape.rank - (ends_with_k == along_k ? 1 : 2), count = tensor->shape.extent[axis];
        size_t *picks = tensor->dtype == CF_E2M1 ? cf_alloc(call->arena, count, sizeof *picks, call->error) : NULL;
        for (size_t i = 0; picks && i < count; i++) picks[i] = i ^ 1;
        if (!picks || count % 2 || !cf_tensor_select(tensor, axis, picks, count, 0, call)) return false;
    }
    const bool is_either = along_k && call->in[A]->dtype == call->in[B]->dtype;
    cf_append(&suspect->text, ": in each byte of %s, the high one is taken first",
              is_either ? "one operand" : names[suspect->variant % SIDES]);
    return true;
}

// The fnuz formats have a bias that is larger by one. No unit has both kinds, so this is computed without one.
static bool read_other_fp8(cf_suspect *suspect) {
    static const cf_dtype twins[CF_DTYPE_COUNT] = {
        [CF_E4M3FN] = CF_E4M3FNUZ, [CF_E4M3FNUZ] = CF_E4M3FN, [CF_E5M2] = CF_E5M2FNUZ, [CF_E5M2FNUZ] = CF_E5M2};
    for (size_t operand = A; operand <= B; operand++) {
        cf_tensor *tensor = is_of(suspect, operand) ? cf_attempt_operand(suspect->call, operand) : NULL;
        if (!tensor) continue;
        if (!twins[tensor->dtype]) return false;
        cf_append(&suspect->text, "%s'%c' is %s, but read as %s", suspect->text.text[0] ? "; " : "", "ab"[operand],
                  cf_dtype_name(tensor->dtype), cf_dtype_name(twins[tensor->dtype]));
        tensor->dtype = twins[tensor->dtype];
    }
    suspect->call->target = cf_targets;
    return cf_attempt_set(suspect->call, "intrinsic: ~");
}

static bool ignore_metadata(cf_suspect *suspect) {
    enum { FIRST_TWO = 0 | 1 << 2 };
    cf_tensor old;
    const cf_tensor *metadata = renewed(suspect->call, CF_MATMUL_METADATA, &old);
    if (metadata) memset(metadata->data, FIRST_TWO, metadata->count);
    return metadata;
}

const cf_known_fault cf_scale_faults[] = {
    {"ignored_scale", "matmul", "", misuse_scales, SIDES, CF_SCALE_IGNORED},
    {"ignored_scale", "matmul", "", misuse_alpha, 1, CF_SCALE_IGNORED},
    {"inverted_scale", "matmul", "", misuse_scales, SIDES, CF_SCALE_INVERTED},
    {"inverted_scale", "matmul", "", misuse_alpha, 1, CF_SCALE_INVERTED},
    {"repeated_scale", "matmul", "", misuse_scales, SIDES, CF_SCALE_SQUARED},
    {"misplaced_scale", "matmul", "", take_other_block, CF_COUNT(block_rules) * SIDES},
    {"misplaced_scale", "matmul", "", exchange_scales, SIDES},
    {"scale_layout", "matmul", "", read_other_layout, (size_t)SIDES *LAYOUTS},
    {"exchanged_nibbles", "matmul", "the nibbles are exchanged", exchange_nibbles, (size_t)2 * SIDES},
    {"other_format", "matmul", "", read_other_fp8, SIDES, .flags = CF_OR_NEAR | CF_GROSS},
    {"ignored_metadata", "matmul", "the metadata is ignored: each group meets its first rows of 'b'", ignore_metadata,
     1},
    {0}};
