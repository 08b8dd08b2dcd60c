#include "conformance/case/case.h"

#include "conformance/case/attribute_files.h"
#include "ops/registry.h"

#include <unistd.h>

enum { FORMAT_VERSION = 1 };

const cf_node *cf_case_part(const cf_node *document, const char *key) {
    const cf_node *node = cf_node_get(document, key);
    return node && node->kind == CF_SCALAR && !node->text[0] ? NULL : node;
}

static bool read_header(cf_case *test) {
    static const char *const keys[] = {"version", "name",   "about",   "tags",  "target", "op", "attrs",
                                       "inputs",  "expect", "compare", "steps", "sweep",  NULL};
    const cf_node *document = test->document, *version = cf_case_part(document, "version");
    const cf_node *target = cf_case_part(document, "target"), *tags = cf_case_part(document, "tags");
    cf_error *error = &test->error;
    int64_t number = FORMAT_VERSION;
    if (!cf_node_int(version, "version", 1, INT64_MAX, &number, error)) return false;
    if (version && number > FORMAT_VERSION)
        return cf_fail(error, version->where,
                       "this case has format version %" PRId64 ", but this conform reads up to %d", number,
                       FORMAT_VERSION);
    if (!cf_node_check_keys(document, keys, "a case", error) ||
        !cf_node_text(cf_case_part(document, "about"), "about", &test->about, error) ||
        !cf_compare_rule_read(cf_case_part(document, "compare"), &test->rule, error) ||
        !cf_node_expect(tags, CF_LIST, "tags", error) || !cf_node_expect(target, CF_SCALAR, "target", error))
        return false;
    for (size_t i = 0; tags && i < tags->count; i++)
        if (!cf_node_expect(&tags->items[i], CF_SCALAR, "a tag", error)) return false;
    if (target) test->program.target = cf_target_find(target->text, target->where, error);
    return test->program.target;
}

static bool read_inputs(cf_case *test) {
    const cf_node *inputs = cf_case_part(test->document, "inputs");
    if (!inputs) return cf_fail(&test->error, test->document->where, "a case needs 'inputs'");
    if (!cf_node_expect(inputs, CF_MAP, "inputs", &test->error)) return false;
    test->inputs = cf_alloc(&test->arena, inputs->count, sizeof *test->inputs, &test->error);
    if (!test->inputs) return false;
    for (size_t i = 0; i < inputs->count; i++) {
        const cf_node *name = cf_node_key(inputs, i);
        cf_value *value = cf_program_define(&test->program, name->text, name->where);
        if (!value || !cf_source_describe(&test->inputs[test->input_count++], cf_node_value(inputs, i), &value->tensor,
                                          NULL, &test->arena, &test->error))
            return false;
    }
    return true;
}

static const cf_op *read_op(const cf_node *step, cf_error *error) {
    const cf_node *name = cf_node_get(step, "op");
    if (!name) cf_error_set(error, step->where, "'op' is missing");
    return name && cf_node_expect(name, CF_SCALAR, "op", error) ? cf_op_find(name->text, name->where, error) : NULL;
}

static bool add_step(cf_case *test, const cf_op *op, const cf_node *step) {
    const cf_node *attributes = cf_case_part(step, "attrs");
    return op && cf_read_attribute_files(&attributes, &test->arena, &test->error) &&
           cf_program_add_step(&test->program, op, cf_node_get(step, "op")->where, attributes, cf_case_part(step, "in"),
                               cf_case_part(step, "out"));
}

static bool read_program(cf_case *test) {
    static const char *const step_keys[] = {"op", "attrs", "in", "out", NULL};
    const cf_node *document = test->document, *steps = cf_node_get(document, "steps");
    cf_error *error = &test->error;
    if (!steps) {
        const cf_op *op = read_op(document, error);
        return op &&
               cf_node_check_keys(cf_case_part(document, "inputs"), op->operands,
                                  cf_format("the inputs of %s", op->name).text, error) &&
               read_inputs(test) && add_step(test, op, document);
    }
    if (cf_node_get(document, "op") || cf_node_get(document, "attrs"))
        return cf_fail(error, steps->where, "a case has either 'steps', or 'op' and 'attrs'");
    if (!cf_node_expect(steps, CF_LIST, "steps", error) || !read_inputs(test)) return false;
    for (const cf_node *step = steps->items; step < steps->items + steps->count; step++)
        if (!cf_node_check_keys(step, step_keys, "a step", error) || !add_step(test, read_op(step, error), step))
            return false;
    return steps->count || cf_fail(error, steps->where, "'steps' is empty");
}

static bool read_expectation(cf_case *test, const cf_node *name, const cf_node *node, cf_expectation *expectation) {
    cf_error *error = &test->error;
    const cf_value *value = cf_program_require(&test->program, name->text, name->where);
    if (!value) return false;
    if (!value->producer)
        return cf_fail(error, name->where, "'%s' is an input; only results can be expected", name->text);
    if (value->tensor.opaque) {
        cf_error_set(error, name->where, "'%s' is a wmma fragment, whose order is opaque", name->text);
        return cf_hint(error, "add a fragment_store step, and expect its matrix");
    }
    *expectation = (cf_expectation){.value = value, .tensor = {.name = name->text, .where = name->where}};
    if (!cf_source_describe(&expectation->source, node, &expectation->tensor, &value->tensor, &test->arena, error))
        return false;
    const int kind = expectation->source.kind;
    expectation->tensor.loose_nans = kind == CF_FROM_DATA || kind == CF_FROM_FILL;
    if (!cf_compare_rule_read(cf_node_get(node, "compare"), &expectation->rule, error)) return false;
    if (expectation->rule.kind == CF_BY_BITS && value->producer->op->bounded_results >> value->result & 1)
        expectation->rule.kind = CF_BY_ALLOWED;
    return true;
}

static bool read_expectations(cf_case *test) {
    const cf_node *expect = cf_case_part(test->document, "expect");
    if (!expect) return true;
    if (!cf_node_expect(expect, CF_MAP, "expect", &test->error)) return false;
    test->expectations = cf_alloc(&test->arena, expect->count, sizeof *test->expectations, &test->error);
    if (!test->expectations) return false;
    for (size_t i = 0; i < expect->count; i++)
        if (!read_expectation(test, cf_node_key(expect, i), cf_node_value(expect, i), &test->expectations[i]))
            return false;
    test->expectation_count = expect->count;
    return true;
}

static bool check_values(cf_case *test) {
    size_t bytes = 0;
    for (size_t i = 0; i < test->program.value_count; i++) {
        const cf_tensor *tensor = &test->program.values[i]->tensor;
        if (!cf_check_name(tensor->name, "a tensor's name", tensor->where, &test->error)) return false;
        if (i >= test->input_count || test->inputs[i].kind != CF_FROM_FILE) bytes += cf_tensor_bytes(tensor);
        if (bytes < (size_t)1 << 28) continue;
        const size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
        if (bytes > memory)
            return cf_fail(&test->error, tensor->where, "with '%s', %s, the case needs %.1f GiB; this machine has %.1f",
                           tensor->name, cf_tensor_text(tensor).text, (double)bytes / 0x1p30, (double)memory / 0x1p30);
    }
    return true;
}

bool cf_case_open(cf_case *test, const cf_node *document, cf_sweep sweep, const cf_target *default_target, cf_isa isa) {
    *test = (cf_case){.about = "", .program = {&test->arena, &test->error, default_target, isa}};
    test->document = cf_sweep_apply(sweep, document, &(size_t){0}, &test->arena, &test->error);
    return test->document && read_header(test) && read_program(test) && check_values(test) && read_expectations(test);
}

bool cf_case_run(cf_case *test, const cf_progress *progress) {
    for (size_t i = 0; i < test->input_count; i++)
        if (!cf_source_load(&test->inputs[i], &test->arena, &test->error)) return false;
    for (size_t i = 0; i < test->expectation_count; i++)
        if (!cf_source_load(&test->expectations[i].source, &test->arena, &test->error)) return false;
    return cf_program_run(&test->program, progress);
}

void cf_case_close(cf_case *test) { cf_arena_release(&test->arena); }

size_t cf_case_elements(const cf_case *test) {
    size_t count = 0;
    for (size_t i = 0; i < test->program.value_count; i++) count += test->program.values[i]->tensor.count;
    return count;
}

bool cf_case_is_output(const cf_case *test, const cf_value *value) {
    for (size_t i = 0; i < test->expectation_count; i++)
        if (test->expectations[i].value == value) return true;
    return value->producer && !value->consumed;
}
