// conform list. Each subject makes JSON rows.
#include "conformance/cli/command.h"
#include "conformance/cli/rows.h"
#include "conformance/files/json.h"
#include "conformance/runners/own_files.h"
#include "conformance/runners/runner.h"
#include "interp/units/matrix/unit.h"
#include "ops/attention/recipe.h"
#include "ops/registry.h"

#include <fnmatch.h>
#include <unistd.h>

static json_t *names_json(const char *const names[], unsigned optional) {
    json_t *list = json_array();
    for (size_t i = 0; names[i]; i++)
        json_array_append_new(list, json_sprintf("%s%s", names[i], optional >> i & 1 ? "?" : ""));
    return list;
}

static int list_ops(const cf_options *options, json_t *rows) {
    const cf_op *op;
    for (size_t i = 0; (op = cf_op_at(i)); i++)
        json_array_append_new(rows, json_pack("{s:s, s:o, s:o, s:s, s:o}", "name", op->name, "operands",
                                              names_json(op->operands, op->optional_operands), "results",
                                              names_json(op->results, 0), "summary", op->summary, "attributes",
                                              names_json(op->attributes, 0)));
    return CF_EXIT_OK;
}

static int list_recipes(const cf_options *options, json_t *rows) {
    for (const cf_recipe *recipe = cf_recipes; recipe->spellings; recipe++) {
        json_t *aliases = cf_json_words(recipe->spellings);
        json_array_remove(aliases, 0);
        json_array_append_new(rows, json_pack("{s:s, s:o, s:s}", "name", cf_first_spelling(recipe->spellings).text,
                                              "aliases", aliases, "summary", recipe->summary));
    }
    return CF_EXIT_OK;
}

static cf_evidence evidence_of(const cf_target *target, const cf_intrinsic *row) {
    return cf_mma_unit_of(target, &(cf_instruction){row, *row->tile, row->flags}).rule.evidence;
}

// The evidence for a target's usual instruction for one input type and an f32 result.
static const char *usual_evidence(const cf_target *target, cf_dtype dtype, bool tf32) {
    if (!target->architecture) return cf_evidence_name(CF_DEFINED);
    for (const cf_intrinsic *row = cf_intrinsics; row->name; row++)
        if (cf_target_has(target, row) && row->d == CF_F32 && !(row->flags & CF_TF32) == !tf32 &&
            (row->a == dtype || (cf_is_fp8(row->a) && cf_is_fp8(dtype))))
            return cf_evidence_name(evidence_of(target, row));
    return NULL;
}

static int list_targets(const cf_options *options, json_t *rows) {
    for (const cf_target *target = cf_targets; target->name; target++)
        if (!options->has_target || target == options->target)
            json_array_append_new(
                rows, json_pack("{s:s, s:s?, s:s?, s:s?, s:s?, s:o}", "name", target->name, "f16",
                                usual_evidence(target, CF_F16, false), "bf16", usual_evidence(target, CF_BF16, false),
                                "tf32", usual_evidence(target, CF_F32, true), "fp8",
                                usual_evidence(target, CF_E5M2, false), "aliases", cf_json_words(target->aliases)));
    return CF_EXIT_OK;
}

static int list_intrinsics(const cf_options *options, json_t *rows) {
    for (const cf_intrinsic *row = cf_intrinsics; row->name; row++) {
        if (!cf_target_has(options->target, row)) continue;
        const cf_tile *tile = row->tile;
        json_t *entry =
            json_pack("{s:s, s:i, s:i, s:i, s:i, s:s, s:s, s:s, s:s}", "name", row->name, "m", (int)tile->m, "n",
                      (int)tile->n, "k", (int)tile->k, "blocks", (int)tile->blocks, "a", cf_dtype_name(row->a), "b",
                      cf_dtype_name(row->b), "c", cf_dtype_name(row->c), "d", cf_dtype_name(row->d));
        if (options->has_target)
            json_object_set_new(entry, "evidence", json_string(cf_evidence_name(evidence_of(options->target, row))));
        json_object_set_new(entry, "targets", cf_json_words(cf_intrinsic_targets(row).text));
        json_array_append_new(rows, entry);
    }
    return CF_EXIT_OK;
}

static int list_devices(const cf_options *options, json_t *rows) {
    static const char row_format[] = "{s:s, s:b, s:O?, s:O?, s:O?, s:O?}";
    json_array_append_new(rows, json_pack("{s:s, s:b, s:s, s:n, s:s, s:s}", "name", "reference", "found", true, "kind",
                                          "software", "target", "driver", cf_isa_name(options->isa), "device",
                                          "the interpreter, on the CPU"));
    for (const char *const *family = cf_device_families; *family; family++) {
        json_t *devices = cf_list_devices(*family);
        for (size_t i = 0; i < json_array_size(devices); i++) {
            const json_t *device = json_array_get(devices, i), *reason = json_object_get(device, "unavailable");
            const cf_text name =
                json_array_size(devices) == 1 ? cf_format("%s", *family) : cf_format("%s:%zu", *family, i);
            json_array_append_new(rows, json_pack(row_format, "name", name.text, "found", !reason, "kind",
                                                  json_object_get(device, "kind"), "target",
                                                  json_object_get(device, "target"), "driver",
                                                  json_object_get(device, "driver"), "device",
                                                  reason ? reason : json_object_get(device, "device")));
        }
        json_decref(devices);
    }
    return CF_EXIT_OK;
}

static int list_cases(const cf_options *options, json_t *rows) {
    char own[PATH_MAX];
    char *usual[] = {"cases"};
    const size_t given = options->argument_count - 1;
    if (!given && access(usual[0], F_OK) != 0 && cf_find_own_suite(own, &(cf_error){0})) usual[0] = own;
    cf_suite suite;
    const bool loaded = cf_select_cases(options, given ? options->arguments + 1 : usual, CF_MAX(given, 1U), &suite);
    int status = loaded ? CF_EXIT_OK : CF_EXIT_BAD_INPUT;
    for (size_t i = 0; loaded && i < suite.count; i++) {
        const cf_entry *entry = &suite.entries[i];
        if (entry->error) {
            status = cf_refuse(entry->error);
            continue;
        }
        json_t *tags = json_array();
        for (size_t t = 0; entry->tags && t < entry->tags->count; t++)
            if (entry->tags->items[t].kind == CF_SCALAR)
                json_array_append_new(tags, cf_json_text(entry->tags->items[t].text));
        json_array_append_new(rows, json_pack("{s:s, s:o, s:I, s:o}", "name", entry->name, "file",
                                              cf_json_text(entry->where.file), "line", (json_int_t)entry->where.line,
                                              "tags", tags));
    }
    cf_arena_release(&suite.arena);
    return status;
}

static bool passes_filters(const cf_words *filters, const json_t *row) {
    for (size_t i = 0; i < filters->count; i++)
        if (fnmatch(filters->items[i], json_string_value(json_object_get(row, "name")), 0) == 0) return true;
    return !filters->count;
}

int cf_command_list(const cf_options *options) {
    static const char *const subjects[] = {"cases", "ops", "targets", "intrinsics", "devices", "recipes", NULL};
    static int (*const listers[])(const cf_options *, json_t *) = {list_cases,      list_ops,     list_targets,
                                                                   list_intrinsics, list_devices, list_recipes};
    int subject = 0;
    cf_error error;
    if (!cf_node_choice(&(cf_node){.text = options->arguments[0]}, "what to list", subjects, &subject, &error))
        return cf_refuse(&error);
    if (subject && (options->argument_count > 1 || options->tags.count))
        return cf_refuse_usage("only 'list cases' takes paths and --tag");
    json_t *rows = json_array();
    const int status = listers[subject](options, rows);
    for (size_t i = json_array_size(rows); i-- > 0;)
        if (!passes_filters(&options->filters, json_array_get(rows, i))) json_array_remove(rows, i);
    if (options->json) {
        cf_json_print(rows, JSON_INDENT(2), stdout);
        return status;
    }
    (listers[subject] == list_ops ? cf_print_paragraphs : cf_print_rows)(rows);
    json_decref(rows);
    return status;
}
