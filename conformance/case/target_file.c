#include "conformance/case/target_file.h"

#include "conformance/case/sweep.h"
#include "conformance/case/yaml_reader.h"
#include "conformance/files/input.h"

#include <stdlib.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1, MAX_RULES = 32 };

static const char *const inputs[] = {"f16", "bf16", "tf32", "fp8", "mxfp8", "fp4", NULL};
static const unsigned input_bits[] = {CF_IN_F16, CF_IN_BF16, CF_IN_TF32, CF_IN_FP8, CF_IN_MXFP8, CF_IN_FP4};
static const char *const accumulators[] = {"f32", "f16", NULL};
// By cf_rule_kind.
static const char *const forms[] = {"ieee",  "fma",    "integer",    "nvidia",    "nvidia_fp8_as_f16",
                                    "cdna1", "cdna2",  "cdna3",      "cdna3_fp8", "rdna3",
                                    "rdna4", "c_last", "nvidia_fp4", NULL};
static const char *const roundings[] = {"toward_zero", "nearest_even", NULL};
static const char *const subnormals[] = {"kept", "inputs_flushed", "sums_flushed", "flushed", NULL};
static const char *const evidences[] = {"measured", "software", "published", "modelled", "executed", "assumed", NULL};

static bool is_aligned_form(cf_rule_kind kind) {
    return kind == CF_RULE_NVIDIA || kind == CF_RULE_NVIDIA_FP8_AS_F16 || kind == CF_RULE_NVIDIA_FP4;
}

static bool check_scaled_form(const cf_mma_rule *rule, const cf_node *node, cf_error *error) {
    const bool is_fp4 = rule->kind == CF_RULE_NVIDIA_FP4;
    if (is_fp4 ? !(rule->covers & CF_IN_FP4) || rule->block != 64 : rule->block > 32)
        return cf_fail(error, node->where,
                       "the form nvidia_fp4 has fp4 inputs and a block of 64, and no other a block above 32");
    if (!(rule->covers & (CF_IN_MXFP8 | CF_IN_FP4))) return true;
    const bool is_known =
        is_fp4 || rule->kind == CF_RULE_IEEE || (rule->kind == CF_RULE_NVIDIA && rule->covers & CF_IN_MXFP8);
    return (is_known && rule->covers & CF_TO_F32 && !rule->flushes_inputs && !rule->flushes_sums) ||
           cf_fail(error, node->where,
                   "a rule with scales sums in f32 and keeps subnormals; its form is ieee, or nvidia for mxfp8 and "
                   "nvidia_fp4 for fp4");
}

// Every other form is known only as a built-in target has it.
static bool check_form(const cf_mma_rule *rule, const cf_node *node, cf_error *error) {
    const bool to_f32 = rule->covers & CF_TO_F32;
    if (is_aligned_form(rule->kind)) {
        if (rule->block & (rule->block - 1)) return cf_fail(error, node->where, "block must be a power of two");
        if (!rule->alignment_bits) return cf_fail(error, node->where, "this form needs alignment_bits");
        if (!to_f32 && (rule->dropped_bits || rule->covers & (CF_IN_BF16 | CF_IN_TF32)))
            return cf_fail(error, node->where, "an f16 accumulator goes with f16 or fp8 inputs, and drops no bits");
        return true;
    }
    for (const char *const *key =
             (const char *const[]){"alignment_bits", "floor", "rounding", "dropped_bits", "subnormals", NULL};
         *key; key++)
        if (cf_node_get(node, *key))
            return cf_fail(error, node->where, "the form %s has no %s", forms[rule->kind], *key);
    if (rule->kind == CF_RULE_IEEE && rule->block == 1) return true;
    for (const cf_target *target = cf_targets; target->name; target++)
        for (const cf_mma_rule *known = target->rules; known->covers; known++)
            if (known->kind == rule->kind && known->block == rule->block &&
                (known->covers & rule->covers) == rule->covers)
                return true;
    return cf_fail(error, node->where, "no built-in target has the form %s with this block, inputs and accumulator",
                   forms[rule->kind]);
}

static bool read_rule(const cf_node *node, cf_mma_rule *out, cf_error *error) {
    static const char *const keys[] = {"inputs",         "accumulator", "form",     "block",
                                       "alignment_bits", "floor",       "rounding", "dropped_bits",
                                       "subnormals",     "evidence",    NULL};
    int input = -1, narrow = 0, form = CF_RULE_NVIDIA, rounding = -1, flush = 0, evidence = CF_ASSUMED - 1;
    int64_t block = 0, alignment = 0, floor = CF_NO_FLOOR, dropped = 0;
#define CHOICE(key, names, value) cf_node_choice(cf_node_get(node, key), key, names, &(value), error)
#define NUMBER(key, low, high, value) cf_node_int(cf_node_get(node, key), key, low, high, &(value), error)
    if (!cf_node_check_keys(node, keys, "a rule", error) || !CHOICE("inputs", inputs, input) ||
        !CHOICE("accumulator", accumulators, narrow) || !CHOICE("form", forms, form) ||
        !CHOICE("rounding", roundings, rounding) || !CHOICE("subnormals", subnormals, flush) ||
        !CHOICE("evidence", evidences, evidence) || !NUMBER("block", 1, 64, block) ||
        !NUMBER("alignment_bits", 1, CF_MAX_ALIGNMENT_BITS, alignment) || !NUMBER("floor", -300, 0, floor) ||
        !NUMBER("dropped_bits", 0, 22, dropped))
        return false;
    if (input < 0 || !block) return cf_fail(error, node->where, "a rule needs 'inputs' and 'block'");
    *out = (cf_mma_rule){input_bits[input] | (narrow ? CF_TO_16_BITS : CF_TO_F32) | CF_BY_OTHERS,
                         (cf_rule_kind)form,
                         (cf_evidence)(evidence + 1),
                         (int)block,
                         (int)alignment,
                         (int)floor,
                         (int)floor,
                         (int)dropped,
                         rounding >= 0 && rounding != narrow,
                         flush & 1,
                         flush & 2};
    return check_scaled_form(out, node, error) && check_form(out, node, error);
}

// Forms that the file leaves out keep the rule of the target that it is like, as an assumption.
static bool read_rules(const cf_node *list, cf_target *target, cf_arena *arena, cf_error *error) {
    size_t borrowed = 0;
    while (target->like->rules[borrowed].covers) borrowed++;
    if (!cf_node_expect(list, CF_LIST, "rules", error)) return false;
    if (list->count > MAX_RULES) return cf_fail(error, list->where, "a target may have at most %d rules", MAX_RULES);
    cf_mma_rule *rules = cf_alloc(arena, list->count + borrowed + 1, sizeof *rules, error);
    for (size_t i = 0; rules && i < list->count; i++) {
        if (!read_rule(&list->items[i], &rules[i], error)) return false;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (rules[earlier].covers == rules[i].covers)
                return cf_fail(error, list->items[i].where, "an earlier rule has these inputs and this accumulator");
    }
    // Only on Volta is m8n8k4 the same unit as the other forms.
    for (size_t i = 0; rules && target->architecture == CF_SM70 && i < list->count; i++)
        rules[i].covers |= CF_BY_QUAD_PAIRS;
    for (size_t i = 0; rules && i < borrowed; i++) {
        rules[list->count + i] = target->like->rules[i];
        rules[list->count + i].evidence = CF_ASSUMED;
    }
    target->rules = rules;
    return rules;
}

static bool read_target(const cf_node *root, cf_target *target, cf_arena *arena, cf_error *error) {
    static const char *const keys[] = {"version", "name", "like", "rules", NULL};
    const cf_node *name = cf_node_get(root, "name"), *like = cf_node_get(root, "like"),
                  *rules = cf_node_get(root, "rules");
    int64_t version = FORMAT_VERSION;
    if (!cf_node_int(cf_node_get(root, "version"), "version", 1, INT64_MAX, &version, error)) return false;
    if (version > FORMAT_VERSION)
        return cf_fail(error, root->where,
                       "this target has format version %" PRId64 ", but this conform reads up to %d", version,
                       FORMAT_VERSION);
    if (!cf_node_check_keys(root, keys, "a target file", error)) return false;
    if (!name || !like || !rules) return cf_fail(error, root->where, "a target file needs 'name', 'like' and 'rules'");
    if (!cf_node_expect(name, CF_SCALAR, "name", error) ||
        !cf_check_name(name->text, "a target's name", name->where, error) ||
        !cf_node_expect(like, CF_SCALAR, "like", error))
        return false;
    // Results name their target, and must not pass for a built-in one's.
    if (cf_target_find(name->text, name->where, error))
        return cf_fail(error, name->where, "'%s' is the name of a built-in target", name->text);
    const cf_target *base = cf_target_find(like->text, like->where, error);
    if (!base) return false;
    if (!base->architecture)
        return cf_fail(error, like->where, "'like' must name a target that has matrix instructions");
    *target = (cf_target){name->text, "", base->architecture, base->sm, .limits = base->limits, .like = base};
    return read_rules(rules, target, arena, error);
}

const cf_target *cf_target_parse(const char *text, const char *path, cf_arena *arena, cf_error *error) {
    const cf_node *root = cf_yaml_parse(text, path, arena, error);
    cf_target *target = root ? cf_alloc(arena, 1, sizeof *target, error) : NULL;
    return target && read_target(root, target, arena, error) ? target : NULL;
}

const cf_target *cf_target_choose(const char *name, cf_arena *arena, cf_error *error) {
    const cf_target *target = cf_target_find(name, CF_NOWHERE, error);
    if (target || (!strpbrk(name, "./") && access(name, F_OK) != 0)) return target;
    const char *path = cf_arena_format(arena, error, "%s", name);
    size_t size;
    char *text = path ? cf_read_text(path, &size, error) : NULL;
    target = text ? cf_target_parse(text, path, arena, error) : NULL;
    free(text);
    return target;
}

json_t *cf_rule_json(const cf_mma_rule *rule) {
    const bool narrow = !(rule->covers & CF_TO_F32);
    const int floor = narrow ? rule->floor_f16 : rule->floor_f32;
    size_t input = 0;
    while (!(rule->covers & input_bits[input])) input++;
    json_t *all = json_pack("{s:s, s:s, s:s, s:i}", "inputs", inputs[input], "accumulator", accumulators[narrow],
                            "form", forms[rule->kind], "block", rule->block);
    if (is_aligned_form(rule->kind))
        json_object_update_new(all, json_pack("{s:i, s:o*, s:s, s:o*, s:s}", "alignment_bits", rule->alignment_bits,
                                              "floor", floor == CF_NO_FLOOR ? NULL : json_integer(floor), "rounding",
                                              roundings[narrow != rule->rounds_otherwise], "dropped_bits",
                                              rule->dropped_bits ? json_integer(rule->dropped_bits) : NULL,
                                              "subnormals", subnormals[rule->flushes_inputs + 2 * rule->flushes_sums]));
    json_object_set_new(all, "evidence", json_string(cf_evidence_name(rule->evidence)));
    return all;
}

cf_text cf_rule_text(const cf_mma_rule *rule) {
    json_t *all = cf_rule_json(rule);
    cf_text text = {0};
    for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
        const json_t *value = json_object_iter_value(at);
        cf_append(&text, "%s%s: %s", text.text[0] ? ", " : "{", json_object_iter_key(at),
                  json_is_string(value) ? json_string_value(value)
                                        : cf_format("%d", (int)json_integer_value(value)).text);
    }
    cf_append(&text, "}");
    json_decref(all);
    return text;
}

void cf_target_file_write(const cf_target *target, const char *remark, FILE *out) {
    fputs("# ", out);
    cf_print_text(remark, out);
    fprintf(out, "\nversion: %d\nname: %s\nlike: %s\nrules:\n", FORMAT_VERSION, target->name, target->like->name);
    for (const cf_mma_rule *rule = target->rules; rule->covers; rule++)
        fprintf(out, "  - %s\n", cf_rule_text(rule).text);
}
