// Puts the questions to a runner, as plain matmul cases.
#include "conformance/probe/probe.h"

#include "conformance/case/digest.h"
#include "conformance/case/exchange.h"
#include "conformance/case/yaml_reader.h"
#include "conformance/files/output.h"

enum {
    SIZE = CF_PROBE_SIZE,
    CRAFTED_CASES = CF_CRAFTED_DOTS / SIZE,
    RANDOM_SIZE = 32,
    RANDOM_KINDS = 3,
    FITTING_CASES = CRAFTED_CASES + RANDOM_KINDS
};
enum { CASES = FITTING_CASES + 2 * RANDOM_KINDS, A = 0, B, C, A_SCALE, B_SCALE };

const cf_probed_form cf_probed_forms[CF_PROBED_FORMS] = {
    {"f16 -> f32", CF_F16, CF_F32, CF_IN_F16 | CF_TO_F32 | CF_BY_OTHERS},
    {"f16 -> f16", CF_F16, CF_F16, CF_IN_F16 | CF_TO_16_BITS | CF_BY_OTHERS},
    {"bf16 -> f32", CF_BF16, CF_F32, CF_IN_BF16 | CF_TO_F32 | CF_BY_OTHERS},
    {"tf32 -> f32", CF_F32, CF_F32, CF_IN_TF32 | CF_TO_F32 | CF_BY_OTHERS,
     "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"},
    {"fp8 -> f32", CF_E4M3FN, CF_F32, CF_IN_FP8 | CF_TO_F32 | CF_BY_OTHERS},
    {"fp8 -> f16", CF_E4M3FN, CF_F16, CF_IN_FP8 | CF_TO_16_BITS | CF_BY_OTHERS},
    {"mxfp8 -> f32", CF_E4M3FN, CF_F32, CF_IN_MXFP8 | CF_TO_F32 | CF_BY_OTHERS,
     "mma.sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.block_scale.scale_vec::1X.f32.e4m3.e4m3.f32.ue8m0", CF_E8M0},
    {"mxfp4 -> f32", CF_E2M1, CF_F32, CF_IN_FP4 | CF_TO_F32 | CF_BY_OTHERS,
     "mma.sync.aligned.m16n8k64.row.col.kind::mxf4.block_scale.scale_vec::2X.f32.e2m1.e2m1.f32.ue8m0", CF_E8M0},
    {0}};

typedef struct {
    const cf_runners *runners;
    const cf_probed_form *form;
    cf_isa isa;
    cf_origin *origin;
    cf_arena arena;
    cf_case cases[CASES];
    cf_probed_dot *witnesses;
    size_t count;
    cf_finding finding;
} interview;

static bool give_up(interview *at, cf_status status, const char *reason) {
    at->finding.outcome = status == CF_SKIP ? CF_FORM_SKIPPED : CF_FORM_FAILED;
    at->finding.reason = cf_format("%s", reason);
    return false;
}

// Ordinary values, values of many magnitudes, and values whose products lie about the accumulator's smallest.
static cf_text random_source(const cf_probed_form *form, size_t number, size_t operand) {
    const size_t kind = number % RANDOM_KINDS, seed = 3 * number + operand;
    const int lowest = cf_dtypes[form->accumulator].min_exponent, input_lowest = cf_dtypes[form->input].min_exponent;
    const int middle = operand == C ? lowest - 4 : CF_MAX(lowest / 2 - 4, input_lowest - 2);
    if (!kind || (form->scale && operand != C)) return cf_format("random: {dist: normal, seed: %zu}", seed);
    return cf_format("random: {dist: binades, seed: %zu, low: %d, high: %d}", seed, kind == 1 ? -6 : middle - 5,
                     kind == 1 ? 4 : middle + 3);
}

// The inputs that follow c. They get their values later, since no distribution has only powers of two.
static cf_text scale_inputs(const cf_probed_form *form, size_t size) {
    enum { BLOCKS = SIZE / CF_PROBED_BLOCK };
    const char *dtype = cf_dtype_name(form->scale);
    if (!form->scale) return (cf_text){0};
    return cf_format(
        ", a_scale: {dtype: %s, shape: [%zu, %d], fill: 1}, b_scale: {dtype: %s, shape: [%d, %zu], fill: 1}", dtype,
        size, BLOCKS, dtype, BLOCKS, size);
}

static bool open_case(interview *at, size_t number, size_t size) {
    const cf_probed_form *form = at->form;
    const cf_runner *runner = at->runners->items;
    const char *input = cf_dtype_name(form->input);
    cf_case *test = &at->cases[number];
    cf_error error;
    const char *text =
        cf_arena_format(&at->arena, &error,
                        "{op: matmul, attrs: {%s%s%s}, inputs: {a: {dtype: %s, shape: [%zu, %d], %s}, b: {dtype: %s, "
                        "shape: [%d, %zu], %s}, "
                        "c: {dtype: %s, shape: [%zu, %zu], %s}%s}}",
                        form->intrinsic ? "intrinsic: '" : "", form->intrinsic ? form->intrinsic : "",
                        form->intrinsic ? "'" : "", input, size, SIZE, random_source(form, number, A).text, input, SIZE,
                        size, random_source(form, number, B).text, cf_dtype_name(form->accumulator), size, size,
                        random_source(form, number, C).text, scale_inputs(form, size).text);
    const cf_node *document = text ? cf_yaml_parse(text, "probe", &at->arena, &error) : NULL;
    if (!document) return give_up(at, CF_ERROR, error.message);
    // Under `ieee`, a device runner would not use its matrix unit.
    const cf_target *target = runner->kind == CF_DEVICE_RUNNER ? runner->origin.target : cf_targets;
    if (runner->kind == CF_DEVICE_RUNNER && !target->architecture)
        return give_up(at, CF_SKIP, "the device has no matrix unit");
    if (!cf_case_open(test, document, (cf_sweep){0}, target, at->isa)) return give_up(at, CF_SKIP, test->error.message);
    return cf_case_run(test, NULL) || give_up(at, CF_ERROR, test->error.message);
}

static const cf_tensor *tensor_in(const cf_case *test, size_t which) { return &test->program.values[which]->tensor; }

// The same three kinds as the values have.
static void draw_scales(const cf_case *test, size_t number) {
    static const struct { int lowest, binades; } kinds[RANDOM_KINDS] = {{-2, 4}, {-14, 28}, {-72, 10}};
    for (size_t role = A_SCALE; role <= B_SCALE; role++) {
        const cf_tensor *scale = tensor_in(test, role);
        for (size_t i = 0; i < scale->count; i++) {
            const int above = (int)(cf_random_word(number, i, role) % (uint64_t)kinds[number % RANDOM_KINDS].binades);
            cf_set(scale, i, cf_from_double(scale->dtype, cf_pow2(kinds[number % RANDOM_KINDS].lowest + above)));
        }
    }
}

// Where the scale of this row of a, or column of b, lies for a group of products.
static size_t scale_index(size_t operand, size_t size, size_t line, size_t group) {
    const size_t block = group * CF_SCALE_GROUP / CF_PROBED_BLOCK;
    return operand == A ? line * (SIZE / CF_PROBED_BLOCK) + block : block * size + line;
}

static cf_dot_scales scales_of(const cf_probed_form *form, const cf_case *test, size_t size, size_t element) {
    cf_dot_scales scales = {0};
    for (size_t operand = A; form->scale && operand <= B; operand++)
        for (size_t group = 0; group < CF_COUNT(scales.of[0]); group++)
            scales.of[operand][group] = cf_to_double(
                form->scale, cf_get(tensor_in(test, A_SCALE + operand),
                                    scale_index(operand, size, operand == A ? element / size : element % size, group)));
    return scales;
}

// Dot product i lies on the diagonal.
static void craft(const interview *at, size_t number, bool *out_extreme) {
    const cf_case *test = &at->cases[number];
    memset(tensor_in(test, C)->data, 0, cf_tensor_bytes(tensor_in(test, C)));
    for (size_t i = 0; i < SIZE; i++) {
        double a[SIZE], b[SIZE], c;
        cf_dot_scales scales;
        cf_craft_dot(at->form, number * SIZE + i, a, b, &c, &scales, &out_extreme[i]);
        for (size_t operand = A; at->form->scale && operand <= B; operand++)
            for (size_t group = 0; group < CF_COUNT(scales.of[0]); group++)
                cf_set(tensor_in(test, A_SCALE + operand), scale_index(operand, SIZE, i, group),
                       cf_from_double(at->form->scale, scales.of[operand][group]));
        for (size_t k = 0; k < SIZE; k++) {
            cf_set(tensor_in(test, A), i * SIZE + k, cf_from_double(at->form->input, a[k]));
            cf_set(tensor_in(test, B), k * SIZE + i, cf_from_double(at->form->input, b[k]));
        }
        cf_set(tensor_in(test, C), i * SIZE + i, cf_from_double(at->form->accumulator, c));
    }
}

static bool call_runner(interview *at, cf_case *test, const char *name, const char *folder, cf_answer *out) {
    if (!cf_exchange_write_request(test, folder, name)) return give_up(at, CF_ERROR, test->error.message);
    const cf_reply reply = cf_runner_call(at->runners->items, folder, at->runners->timeout, NULL);
    if (reply.status != CF_PASS) return give_up(at, reply.status, reply.reason.message);
    return (cf_answer_read_origin(folder, cf_case_digest(test).text, at->origin, &test->error) &&
            cf_answer_read(test, folder, out)) ||
           give_up(at, CF_ERROR, test->error.message);
}

static bool ask(interview *at, size_t number) {
    const bool crafted = number < CRAFTED_CASES;
    const size_t size = crafted ? SIZE : RANDOM_SIZE;
    const cf_text name = cf_format("probe-%td-%zu", at->form - cf_probed_forms, number);
    cf_case *test = &at->cases[number];
    bool extreme[SIZE];
    char folder[PATH_MAX];
    cf_answer answer;
    if (!open_case(at, number, size)) return false;
    if (at->form->scale) draw_scales(test, number);
    if (crafted) craft(at, number, extreme);
    snprintf(folder, sizeof folder, "%s/%s", at->runners->scratch, name.text);
    const bool answered = call_runner(at, test, name.text, folder, &answer);
    cf_remove_tree(folder);
    if (!answered) return false;
    if (!answer.outputs->tensor.data || answer.outputs->tensor.data == tensor_in(test, test->input_count)->data)
        return give_up(at, CF_ERROR, "the runner gave only a digest");
    const cf_matrix a = {at->form->input, tensor_in(test, A)->data, SIZE, 1},
                    b = {at->form->input, tensor_in(test, B)->data, size, 1};
    for (size_t i = 0; i < size * size; i += crafted ? size + 1 : 1)
        at->witnesses[at->count++] = (cf_probed_dot){cf_matrix_at(a, i / size, 0),  cf_matrix_at(b, 0, i % size),
                                                     cf_get(tensor_in(test, C), i), cf_get(&answer.outputs->tensor, i),
                                                     !crafted || extreme[i / size], scales_of(at->form, test, size, i)};
    return true;
}

// A command may take f32 operands as they are, or overlook the scales, whatever instruction the case names.
static bool ignores_instruction(const interview *at) {
    const cf_mma_unit named = cf_unit_by_rule(at->form, &(cf_mma_rule){at->form->covers, CF_RULE_IEEE, .block = 1});
    cf_mma_unit plain = named;
    size_t nearer_to_plain = 0;
    plain.flags = 0;
    plain.scale = CF_NO_DTYPE;
    for (size_t i = 0; i < at->count && at->form->intrinsic; i++) {
        const cf_probed_dot *witness = &at->witnesses[i];
        nearer_to_plain += cf_ulp_distance(CF_F32, cf_probed_dot_result(&plain, witness), witness->d) <
                           cf_ulp_distance(CF_F32, cf_probed_dot_result(&named, witness), witness->d) / 16;
    }
    return nearer_to_plain > at->count / 4;
}

static void investigate(interview *at) {
    cf_finding *finding = &at->finding;
    for (size_t number = 0; number < FITTING_CASES; number++)
        if (!ask(at, number)) return;
    const size_t fitted = at->count;
    if (!cf_fit_rule(at->form, at->witnesses, fitted, &finding->rule)) {
        *finding = (cf_finding){CF_FORM_UNKNOWN, cf_format("no known form gives its answers")};
        if (ignores_instruction(at))
            give_up(at, CF_SKIP,
                    at->form->scale ? "the runner does not apply the scales" : "the runner does not cut f32 to tf32");
        return;
    }
    for (size_t number = FITTING_CASES; number < CASES; number++)
        if (!ask(at, number)) return;
    cf_mma_unit unit = cf_unit_by_rule(at->form, &finding->rule);
    if (!cf_unit_gives(&unit, at->witnesses + fitted, at->count - fitted, true)) {
        *finding =
            (cf_finding){CF_FORM_UNKNOWN, cf_format("no known form: the rule that fitted fails on fresh random cases")};
        return;
    }
    finding->fitted = fitted;
    finding->confirmed = at->count - fitted;
    finding->rule.evidence = CF_ASSUMED;
    if (at->origin->kind == CF_HARDWARE) finding->rule.evidence = CF_MEASURED;
    if (at->origin->kind == CF_SOFTWARE) finding->rule.evidence = CF_SOFTWARE_MEASURED;
    for (size_t i = 0; cf_targets[i].name; i++)
        if (cf_unit_by_target(at->form, &cf_targets[i], &unit) && cf_unit_gives(&unit, at->witnesses, at->count, true))
            finding->same_targets |= UINT64_C(1) << i;
}

cf_finding cf_probe_form(const cf_runners *runners, const cf_probed_form *form, cf_isa isa, cf_origin *origin) {
    interview at = {runners, form, isa, origin};
    cf_error error;
    const fenv_t callers = cf_enter_default_mode();
    at.witnesses = cf_alloc(&at.arena, (size_t)CASES * RANDOM_SIZE * RANDOM_SIZE, sizeof *at.witnesses, &error);
    if (at.witnesses)
        investigate(&at);
    else
        give_up(&at, CF_ERROR, error.message);
    fesetenv(&callers);
    for (size_t i = 0; i < CASES; i++) cf_case_close(&at.cases[i]);
    cf_arena_release(&at.arena);
    return at.finding;
}
