// A case file, or a target file. Small cases run too, and the tuned paths must agree with the definitions.
#include "conformance/case/digest.h"
#include "conformance/case/suite.h"
#include "conformance/case/target_file.h"
#include "conformance/verdict/verdict.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_CASES = 3, MAX_ELEMENTS = 3000 };

// The fuzzer must not open files outside its own folder.
static bool names_a_path(const cf_node *node) {
    const cf_node *file = node->kind == CF_MAP ? cf_node_get(node, "file") : NULL;
    if (file && file->kind == CF_SCALAR && strpbrk(file->text, "/$")) return true;
    for (size_t i = 0; node->kind != CF_SCALAR && i < (node->kind == CF_MAP ? 2 : 1) * (size_t)node->count; i++)
        if (names_a_path(&node->items[i])) return true;
    return false;
}

static void require_same_values(const cf_program *a, const cf_program *b) {
    for (size_t i = 0; i < a->value_count; i++) {
        const cf_tensor *x = &a->values[i]->tensor, *y = &b->values[i]->tensor;
        for (size_t j = 0; j < x->count; j++)
            require((x->undefined && x->undefined[j]) || cf_get(x, j) == cf_get(y, j));
    }
}

static void run_entry(const cf_entry *entry, const cf_target *target) {
    cf_case tuned, scalar;
    if (!cf_case_open(&tuned, entry->document, entry->sweep, target, cf_isa_best())) {
        require_cause(&tuned.error);
        require(tuned.error.where.line);
    } else if (cf_case_elements(&tuned) <= MAX_ELEMENTS) {
        require(cf_case_open(&scalar, entry->document, entry->sweep, target, CF_ISA_SCALAR));
        const bool ran = cf_case_run(&tuned, NULL);
        require(cf_case_run(&scalar, NULL) == ran);
        if (ran) {
            require_same_values(&scalar.program, &tuned.program);
            cf_case_digest(&tuned);
            cf_judge(tuned.expectations, tuned.expectation_count, sink());
        } else {
            require_cause(&tuned.error);
        }
        cf_case_close(&scalar);
    }
    cf_case_close(&tuned);
}

static void read_as_cases(const uint8_t *bytes, size_t count, const cf_target *target) {
    cf_text path = input_file("case.yaml", bytes, count);
    cf_suite suite;
    cf_error error = {0};
    if (!cf_suite_load(&suite, (char *const[]){path.text}, 1, &error)) require_cause(&error);
    for (size_t i = 0; i < suite.count; i += cf_ceil_div(suite.count, MAX_CASES)) {
        const cf_entry *entry = &suite.entries[i];
        if (entry->error)
            require_cause(entry->error);
        else if (!names_a_path(entry->document))
            run_entry(entry, target);
    }
    cf_arena_release(&suite.arena);
}

static void read_as_target(const uint8_t *bytes, size_t count) {
    static const char products[] = "sweep: {T: [f16, bf16, f8e4m3fn], C: [f32]}\nop: matmul\ninputs:\n"
                                   "  a: {dtype: $T, shape: [2, 40], random: {dist: normal, seed: 1}}\n"
                                   "  b: {dtype: $T, shape: [40, 2], random: {dist: normal, seed: 2}}\n"
                                   "  c: {dtype: $C, shape: [2, 2], random: {dist: edges, seed: 3}}\n";
    cf_arena arena = {0};
    cf_error error = {0};
    const cf_target *target = cf_target_choose(input_file("target.yaml", bytes, count).text, &arena, &error);
    if (target)
        read_as_cases((const uint8_t *)products, strlen(products), target);
    else
        require_cause(&error);
    cf_arena_release(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    if (memmem(bytes, count, "like:", 5))
        read_as_target(bytes, count);
    else
        read_as_cases(bytes, count, cf_targets);
    return 0;
}
