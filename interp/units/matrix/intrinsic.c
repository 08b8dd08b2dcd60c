#include "interp/units/matrix/intrinsic_words.h"

#include <stdlib.h>
#include <strings.h>

static bool read_extent(const char **text, char letter, size_t *out) {
    if ((**text | ' ') != letter || (*text)[1] < '1' || (*text)[1] > '9') return false;
    char *end;
    *out = strtoul(*text + 1, &end, 10);
    *text = end;
    return true;
}

// The words that came with sparsity and block scales.
static bool read_later_qualifier(cf_intrinsic_words *parts, const char *word) {
    if (cf_spelled("sp sp::ordered_metadata", word) && !parts->sparse) {
        parts->sparse = true;
        parts->ordered = strchr(word, ':');
    } else if (cf_spelled("block_scale", word) && !parts->scaled) {
        parts->scaled = true;
    } else if (!strncasecmp(word, "kind::", strlen("kind::")) && !parts->kind.text[0]) {
        parts->kind = cf_format(".%s", word);
    } else if (cf_spelled("scale_vec::1X scale_vec::2X scale_vec::4X block16 block32", word) &&
               !parts->scale_vector.text[0]) {
        parts->scale_vector = cf_format("%s", word);
    } else {
        return parts->family == CF_OF_TCGEN05 && cf_spelled("cta_group::1", word);
    }
    return true;
}

static void read_qualifier(cf_intrinsic_words *parts, const char *word) {
    const char *rest = word;
    if (read_later_qualifier(parts, word)) return;
    if (cf_spelled("tcgen05", word))
        parts->family = CF_OF_TCGEN05;
    else if (cf_spelled("wmma", word))
        parts->family = CF_OF_WMMA;
    else if (cf_spelled("wgmma", word))
        parts->family = CF_OF_WGMMA;
    else if (cf_spelled("mma", word))
        parts->family = parts->family ? parts->family : CF_OF_MMA;
    else if (cf_spelled("row col", word) && parts->layout_count < 2)
        parts->by_columns[parts->layout_count++] = cf_spelled("col", word);
    else if (cf_spelled("satfinite", word))
        parts->saturating = true;
    else if (!parts->k && read_extent(&rest, 'm', &parts->m) && read_extent(&rest, 'n', &parts->n) &&
             read_extent(&rest, 'k', &parts->k) && !*rest)
        return;
    else if (!cf_spelled("sync aligned mma_async llvm nvvm", word))
        cf_append(&parts->types, ".%s", word);
}

// PTX leaves the order of most qualifiers free.
static cf_intrinsic_words read_mnemonic(const char *name) {
    cf_intrinsic_words parts = {.by_columns = {false, true}};
    while (*name) {
        const size_t length = strcspn(name, ".");
        read_qualifier(&parts, cf_format("%.*s", (int)length, name).text);
        name += length + (name[length] == '.');
    }
    return parts;
}

// The kind, its scales and the types. Two kinds have a usual size of block, which PTX lets a mnemonic leave out.
static cf_text type_words(const cf_intrinsic_words *parts) {
    const char *vector = parts->scale_vector.text;
    const bool is_mxfp8 = cf_spelled(".kind::mxf8f6f4", parts->kind.text);
    const bool has_usual = parts->scaled && (is_mxfp8 || cf_spelled(".kind::mxf4", parts->kind.text));
    if (cf_spelled("block32", vector) || (has_usual && !*vector)) vector = is_mxfp8 ? "scale_vec::1X" : "scale_vec::2X";
    if (cf_spelled("block16", vector)) vector = "scale_vec::4X";
    return cf_format("%s%s%s%s%s", parts->kind.text, parts->scaled ? ".block_scale" : "", *vector ? "." : "", vector,
                     parts->types.text);
}

// The name of the table row that stands for the mnemonic.
static cf_text row_name(const cf_intrinsic_words *parts) {
    const cf_text words = type_words(parts);
    const char *types = words.text, *sparse = parts->sparse ? ".sp" : "";
    if (parts->family == CF_OF_TCGEN05) // Its shape is in a descriptor, so a name that has one is of no row.
        return cf_format("tcgen05.mma%s.cta_group::1%s%s", sparse, parts->m || parts->layout_count ? ".?" : "", types);
    if (parts->family == CF_OF_WGMMA)
        return cf_format("wgmma.mma_async%s.sync.aligned.m%zun8k%zu%s", sparse, parts->m, parts->k, types);
    if (parts->family == CF_OF_WMMA) // The f16 forms name only D and C, but people write all four.
        return cf_format("wmma.mma%s.sync.aligned.row.col.m%zun%zuk%zu%s", sparse, parts->m, parts->n, parts->k,
                         strlen(types) == 16 && !strncasecmp(types + 4, ".f16.f16", 8)
                             ? cf_format("%.4s%s", types, types + 12).text
                             : types);
    return cf_format("mma%s.sync.aligned.m%zun%zuk%zu.%s.%s%s", parts->sparse ? ".sp::ordered_metadata" : "", parts->m,
                     parts->n, parts->k, parts->by_columns[0] ? "col" : "row", parts->by_columns[1] ? "col" : "row",
                     types);
}

static bool apply_qualifiers(const cf_intrinsic_words *parts, cf_instruction *instruction, cf_location where,
                             cf_error *error) {
    const bool integer = cf_is_integer(instruction->row->d);
    if (parts->saturating && !integer) return cf_fail(error, where, "only integer matrix instructions take .satfinite");
    if (parts->saturating) instruction->flags |= CF_SATURATING;
    if (parts->sparse && !parts->ordered) instruction->flags |= CF_UNORDERED_METADATA;
    if (parts->family == CF_OF_WMMA)
        instruction->flags |=
            (parts->by_columns[0] ? CF_A_BY_COLUMNS : 0) | (parts->by_columns[1] ? CF_B_BY_COLUMNS : 0);
    if (parts->family != CF_OF_WGMMA) return true;
    instruction->tile.n = parts->n;
    const size_t step = integer && parts->n > 24 ? 16 : 8;
    return (parts->n <= 256 && parts->n % step == 0) ||
           cf_fail(error, where, "this wgmma needs an N that is a multiple of %zu, up to 256, not %zu", step, parts->n);
}

static cf_text targets_with(unsigned architectures) {
    cf_text list = {0};
    for (const cf_target *target = cf_targets; target->name; target++)
        if (architectures & target->architecture && target->evidence_at_best != CF_ASSUMED)
            cf_append(&list, "%s%s", list.text[0] ? " " : "", target->name);
    return list;
}

cf_text cf_intrinsic_targets(const cf_intrinsic *intrinsic) { return targets_with(intrinsic->architectures); }

static bool refuse_unknown(const char *name, const char *key, const cf_target *target, cf_location where,
                           cf_error *error) {
    cf_error_set(error, where, "unknown intrinsic '%.120s'", name);
    cf_suggestion suggestion = {.typed = key};
    for (const cf_intrinsic *row = cf_intrinsics; row->name; row++)
        if (cf_target_has(target, row)) cf_suggestion_offer(&suggestion, row->name);
    return cf_hint(error, "the nearest is '%s'; 'conform list intrinsics' shows them all", suggestion.nearest.text);
}

static bool has_types(const cf_intrinsic *row, const cf_operand_types *types) {
    return (!types->a || row->a == types->a) && (!types->b || row->b == types->b) &&
           (!types->c || row->c == types->c) && (!types->scale || !row->scale || row->scale == types->scale);
}

bool cf_instruction_find(const char *name, const cf_target *target, bool needs_layout, cf_instruction *out,
                         cf_location where, cf_error *error) {
    return cf_instruction_match(name, target, needs_layout, &(cf_operand_types){0}, out, where, error);
}

bool cf_instruction_match(const char *name, const cf_target *target, bool needs_layout, const cf_operand_types *types,
                          cf_instruction *out, cf_location where, cf_error *error) {
    const cf_intrinsic_words parts = read_mnemonic(name);
    return cf_instruction_of_words(&parts, name, target, needs_layout, types, out, where, error);
}

bool cf_instruction_of_words(const cf_intrinsic_words *words, const char *name, const cf_target *target,
                             bool needs_layout, const cf_operand_types *types, cf_instruction *out, cf_location where,
                             cf_error *error) {
    const cf_text key = words->family ? row_name(words) : cf_format("%s", name);
    const cf_intrinsic *found = NULL;
    unsigned architectures = 0;
    bool ambiguous = false;
    for (const cf_intrinsic *row = cf_intrinsics; row->name; row++) {
        if (strcasecmp(row->name, key.text) != 0) continue;
        architectures |= row->architectures;
        if (!cf_target_has(target, row)) continue;
        const bool is_open = row->flags & CF_ANY_TYPES;
        ambiguous |= found && !is_open && (found->a != row->a || (needs_layout && found->tile != row->tile));
        if (!found || (is_open && has_types(row, types) && !has_types(found, types))) found = row;
    }
    if (!architectures) return refuse_unknown(name, key.text, target, where, error);
    if (!found || ambiguous) {
        if (ambiguous)
            cf_error_set(error, where, "%.120s differs between architectures, so it needs a target", name);
        else
            cf_error_set(error, where, "the target %s has no %.120s", target->name, name);
        return cf_hint(error, "these targets have it: %s", targets_with(architectures).text);
    }
    *out = (cf_instruction){found, *found->tile, found->flags};
    return apply_qualifiers(words, out, where, error);
}

const cf_intrinsic *cf_intrinsic_for(const cf_target *target, const cf_operand_types *types) {
    const unsigned kind = types->kind, others = kind & (CF_WGMMA | CF_TCGEN05) ? 0 : CF_TF32 | CF_WGMMA;
    const unsigned unwanted = (others | CF_SPARSE) & ~kind;
    const cf_intrinsic *best = NULL;
    for (const cf_intrinsic *row = cf_intrinsics; row->name; row++) {
        const bool typed = row->a == types->a && row->b == types->b && row->c == types->c && row->d == types->c;
        if (!typed || row->scale != types->scale || (row->scale && types->scale_block % row->tile->scale_block))
            continue;
        const bool of_kind = (row->flags & kind) == kind && !(row->flags & unwanted) && !row->tile->k_order;
        if (of_kind && cf_target_has(target, row) && (!best || row->tile->k > best->tile->k)) best = row;
    }
    return best;
}

const cf_intrinsic *cf_intrinsic_of_kind(const cf_target *target, cf_dtype a, cf_dtype b, cf_dtype accumulator,
                                         unsigned kind) {
    return cf_intrinsic_for(target, &(cf_operand_types){a, b, accumulator, .kind = kind});
}

const cf_intrinsic *cf_default_intrinsic(const cf_target *target, cf_dtype a, cf_dtype b, cf_dtype accumulator) {
    return target->architecture ? cf_intrinsic_of_kind(target, a, b, accumulator, 0) : NULL;
}

const char *cf_intrinsic_architecture(const cf_intrinsic *intrinsic, const cf_target *target) {
    // By bit of cf_architecture. NVIDIA's layouts never change, and CuTe files Turing's under sm_80.
    static const char *const names[] = {"cdna1",   "cdna2",   "cdna3",   "cdna4",   "rdna3", "rdna4",
                                        "gfx1250", "sm_70",   "sm_80",   "sm_80",   "sm_89", "sm_90",
                                        "sm_100a", "sm_120a", "sm_120a", "lavapipe"};
    if (intrinsic->flags & CF_WGMMA) return "sm_90a";
    return names[__builtin_ctz(target->architecture && !target->sm ? target->architecture : intrinsic->architectures)];
}
