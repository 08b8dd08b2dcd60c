// The rule that gives a device's answers, by elimination.
#include "conformance/probe/probe.h"

cf_mma_unit cf_unit_by_rule(const cf_probed_form *form, const cf_mma_rule *rule) {
    const cf_mma_rule rules[] = {*rule, {0}};
    const cf_target target = {"", "", CF_SM120, .rules = rules};
    const cf_intrinsic row = {
        .a = form->input, .b = form->input, .c = form->accumulator, .d = form->accumulator, .scale = form->scale};
    if (form->covers & CF_IN_FP4)
        return cf_mma_unit_of(&target, &(cf_instruction){&row, {.k = CF_PROBE_SIZE}, CF_PACKED_FP4});
    return cf_mma_unit_of(
        &target, &(cf_instruction){&row, {.k = CF_MAX_BLOCK}, form->covers & CF_IN_TF32 ? CF_TF32 : CF_INTERLEAVED_K});
}

bool cf_unit_by_target(const cf_probed_form *form, const cf_target *target, cf_mma_unit *out) {
    const cf_intrinsic *usual = cf_default_intrinsic(target, form->input, form->input, form->accumulator);
    const char *name = form->intrinsic;
    if (!name && usual) name = usual->name;
    cf_instruction instruction;
    if (!name || !target->architecture ||
        !cf_instruction_find(name, target, false, &instruction, CF_NOWHERE, &(cf_error){0}))
        return false;
    *out = cf_mma_unit_of(target, &instruction);
    return true;
}

uint64_t cf_probed_dot_result(const cf_mma_unit *unit, const cf_probed_dot *witness) {
    if (!unit->scale) return cf_dot(unit, witness->a, witness->b, CF_PROBE_SIZE, witness->c);
    return cf_scaled_dot(unit, witness->a, witness->b, CF_PROBE_SIZE, witness->scales.of[0], witness->scales.of[1],
                         witness->c);
}

// A witness that refutes one rule is likely to refute the next, so it moves to the front.
bool cf_unit_gives(const cf_mma_unit *unit, cf_probed_dot *witnesses, size_t count, bool with_extremes) {
    for (size_t i = 0; i < count; i++) {
        const cf_probed_dot witness = witnesses[i];
        if (witness.extreme && !with_extremes) continue;
        const uint64_t d = cf_probed_dot_result(unit, &witness);
        if (d == witness.d || (cf_is_nan(unit->d, d) && cf_is_nan(unit->d, witness.d))) continue;
        memmove(witnesses + 1, witnesses, i * sizeof witness);
        witnesses[0] = witness;
        return false;
    }
    return true;
}

typedef struct {
    const cf_probed_form *form;
    cf_probed_dot *witnesses;
    size_t count;
} evidence;

static bool gives(const evidence *data, const cf_mma_rule *rule, bool with_extremes) {
    const cf_mma_unit unit = cf_unit_by_rule(data->form, rule);
    return cf_unit_gives(&unit, data->witnesses, data->count, with_extremes);
}

// Where the answers do not tell, subnormals are kept and there is no floor.
static bool fit_extremes(const evidence *data, cf_mma_rule *rule) {
    const int highest = cf_dtypes[data->form->accumulator].min_exponent;
    for (unsigned flushes = 0; flushes < (data->form->scale ? 1U : 4U); flushes++) {
        rule->flushes_inputs = flushes & 1;
        rule->flushes_sums = flushes & 2;
        for (int step = 0; step <= 24; step++) {
            rule->floor_f32 = rule->floor_f16 = step ? highest + 1 - step : CF_NO_FLOOR;
            if (gives(data, rule, true)) return true;
        }
    }
    return false;
}

static bool fit_aligned(const evidence *data, cf_rule_kind kind, cf_mma_rule *out) {
    const int most_dropped = data->form->accumulator == CF_F32 ? 16 : 0;
    const bool has_one_block = kind == CF_RULE_NVIDIA_FP4;
    for (int block = has_one_block ? CF_PROBE_SIZE : CF_MAX_BLOCK; block; block = has_one_block ? 0 : block / 2) {
        for (int bits = 8; bits <= CF_MAX_ALIGNMENT_BITS; bits++) {
            for (int rest = 0; rest < 2 * (most_dropped + 1); rest++) {
                *out = (cf_mma_rule){data->form->covers, kind,        CF_ASSUMED, block,   bits,
                                     CF_NO_FLOOR,        CF_NO_FLOOR, rest / 2,   rest % 2};
                if (gives(data, out, false) && fit_extremes(data, out)) return true;
            }
        }
    }
    return false;
}

bool cf_fit_rule(const cf_probed_form *form, cf_probed_dot *witnesses, size_t count, cf_mma_rule *out) {
    const evidence data = {form, witnesses, count};
    *out = (cf_mma_rule){form->covers, CF_RULE_IEEE, .block = 1};
    if (gives(&data, out, true)) return true;
    for (const cf_target *target = cf_targets; target->name; target++) {
        for (const cf_mma_rule *known = target->rules; known->covers; known++) {
            *out = (cf_mma_rule){form->covers, known->kind, .block = known->block};
            if (!known->alignment_bits && (known->covers & form->covers) == form->covers && gives(&data, out, true))
                return true;
        }
    }
    return fit_aligned(&data, form->covers & CF_IN_FP4 ? CF_RULE_NVIDIA_FP4 : CF_RULE_NVIDIA, out) ||
           (form->covers & CF_IN_FP8 && fit_aligned(&data, CF_RULE_NVIDIA_FP8_AS_F16, out));
}
