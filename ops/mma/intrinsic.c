#include "ops/mma/intrinsic.h"

#include <stdlib.h>
#include <strings.h>

// An NVIDIA mnemonic, taken apart. PTX leaves the order of most qualifiers free.
typedef struct {
    enum { NO_FAMILY, MMA_SYNC, WMMA, WGMMA } family;
    size_t m, n, k;
    size_t layout_count;
    bool by_columns[2];
    bool saturating;
    cf_text types;
} mnemonic;

static bool read_extent(const char **text, char letter, size_t *out) {
    if ((**text | ' ') != letter || (*text)[1] < '1' || (*text)[1] > '9') return false;
    char *end;
    *out = strtoul(*text + 1, &end, 10);
    *text = end;
    return true;
}

static void read_qualifier(mnemonic *parts, const char *word) {
    const char *rest = word;
    if (cf_spelled("wmma", word))
        parts->family = WMMA;
    else if (cf_spelled("wgmma", word))
        parts->family = WGMMA;
    else if (cf_spelled("mma", word))
        parts->family = parts->family ? parts->family : MMA_SYNC;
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

static mnemonic read_mnemonic(const char *name) {
    mnemonic parts = {.by_columns = {false, true}};
    while (*name) {
        const size_t length = strcspn(name, ".");
        read_qualifier(&parts, cf_format("%.*s", (int)length, name).text);
        name += length + (name[length] == '.');
    }
    return parts;
}

// The name of the table row that stands for the mnemonic.
static cf_text row_name(const mnemonic *parts) {
    const char *types = parts->types.text;
    if (parts->family == WGMMA)
        return cf_format("wgmma.mma_async.sync.aligned.m%zun8k%zu%s", parts->m, parts->k, types);
    if (parts->family == WMMA) // The f16 forms name only D and C, but people write all four.
        return cf_format("wmma.mma.sync.aligned.row.col.m%zun%zuk%zu%s", parts->m, parts->n, parts->k,
                         strlen(types) == 16 && !strncasecmp(types + 4, ".f16.f16", 8)
                             ? cf_format("%.4s%s", types, types + 12).text
                             : types);
    return cf_format("mma.sync.aligned.m%zun%zuk%zu.%s.%s%s", parts->m, parts->n, parts->k,
                     parts->by_columns[0] ? "col" : "row", parts->by_columns[1] ? "col" : "row", types);
}

static bool apply_qualifiers(const mnemonic *parts, cf_instruction *instruction, cf_location where, cf_error *error) {
    const bool integer = cf_is_integer(instruction->row->d);
    if (parts->saturating && !integer) return cf_fail(error, where, "only integer matrix instructions take .satfinite");
    if (parts->saturating) instruction->flags |= CF_SATURATING;
    if (parts->family == WMMA)
        instruction->flags |=
            (parts->by_columns[0] ? CF_A_BY_COLUMNS : 0) | (parts->by_columns[1] ? CF_B_BY_COLUMNS : 0);
    if (parts->family != WGMMA) return true;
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

bool cf_instruction_find(const char *name, const cf_target *target, bool needs_layout, cf_instruction *out,
                         cf_location where, cf_error *error) {
    const mnemonic parts = read_mnemonic(name);
    const cf_text key = parts.family ? row_name(&parts) : cf_format("%s", name);
    const cf_intrinsic *found = NULL;
    unsigned architectures = 0;
    bool ambiguous = false;
    for (const cf_intrinsic *row = cf_intrinsics; row->name; row++) {
        if (strcasecmp(row->name, key.text) != 0) continue;
        architectures |= row->architectures;
        if (!cf_target_has(target, row)) continue;
        ambiguous |= found && (found->a != row->a || (needs_layout && found->tile != row->tile));
        if (!found) found = row;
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
    return apply_qualifiers(&parts, out, where, error);
}

const cf_intrinsic *cf_intrinsic_of_kind(const cf_target *target, cf_dtype a, cf_dtype b, cf_dtype accumulator,
                                         unsigned kind) {
    const unsigned unwanted = kind & CF_WGMMA ? 0 : (CF_TF32 | CF_WGMMA) & ~kind;
    const cf_intrinsic *best = NULL;
    for (const cf_intrinsic *row = cf_intrinsics; row->name; row++) {
        const bool typed = row->a == a && row->b == b && row->c == accumulator && row->d == accumulator;
        const bool of_kind = (row->flags & kind) == kind && !(row->flags & unwanted);
        if (typed && of_kind && cf_target_has(target, row) && (!best || row->tile->k > best->tile->k)) best = row;
    }
    return best;
}

const cf_intrinsic *cf_default_intrinsic(const cf_target *target, cf_dtype a, cf_dtype b, cf_dtype accumulator) {
    return target->architecture ? cf_intrinsic_of_kind(target, a, b, accumulator, 0) : NULL;
}

const char *cf_intrinsic_architecture(const cf_intrinsic *intrinsic, const cf_target *target) {
    // By bit of cf_architecture. NVIDIA's layouts never change, and CuTe files Turing's under sm_80.
    static const char *const names[] = {"cdna1", "cdna2", "cdna3", "cdna4", "rdna3", "rdna4",          "gfx1250",
                                        "sm_70", "sm_80", "sm_80", "sm_89", "sm_90", [15] = "lavapipe"};
    if (intrinsic->flags & CF_WGMMA) return "sm_90a";
    return names[__builtin_ctz(target->architecture && !target->sm ? target->architecture : intrinsic->architectures)];
}
