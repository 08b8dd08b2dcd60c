#include "conformance/explain/diagnosis.h"

#include "conformance/explain/faults/fault.h"
#include "conformance/families/family.h"
#include "conformance/files/json.h"

#include <math.h>

#define EVERY_STEP SIZE_MAX

typedef struct {
    enum { NO_FIT, WITHIN_ROUNDING, WITHIN_ALLOWED, SAME_BITS } kind;
    double misfit;
    cf_text text;
} fit;

static bool is_better(const fit *a, const fit *b) {
    return a->kind != b->kind ? a->kind > b->kind : a->misfit < b->misfit;
}

typedef struct {
    cf_inquiry *inquiry;
    const cf_symptoms *symptoms;
    cf_residual residual;    // Of the interpreter's own result.
    unsigned absent;         // Flags whose rows are not worth trying.
    const cf_family *family; // Whose fault it is; NULL for a fault of any op.
    const cf_fault *fault;
} examination;

static bool concerns(const examination *exam, const cf_call *call) {
    if (exam->family && exam->family != cf_family_of(call->op)) return false;
    return !exam->fault->ops || cf_spelled(exam->fault->ops, call->op->name);
}

// Near means a few roundings from the outputs, and clearly nearer than the interpreter's own result is.
static bool is_near(const examination *exam, cf_attempt *attempt, double *out_misfit) {
    const cf_program *program = &exam->inquiry->test->program;
    const cf_call *call = &attempt->calls[program->step_count - 1];
    const cf_value *wrong = exam->symptoms->wrong->value;
    const bool is_of_last_step = wrong->producer == cf_original_call(attempt, call);
    const size_t result = is_of_last_step ? wrong->result : 0;
    const cf_tensor *theirs = cf_attempt_output(attempt, call, result);
    if (!theirs) return false;
    const cf_residual left = cf_residual_of(call->out[result], theirs);
    *out_misfit = left.squares;
    const double roundoff =
        cf_pow2(-CF_MIN(cf_dtypes[call->in[0]->dtype].fraction_bits, cf_dtypes[theirs->dtype].fraction_bits) - 1);
    return !left.unpaired && left.largest <= 16 * roundoff * left.largest_size &&
           left.largest < exam->residual.largest / 3;
}

static void measure_fit(const examination *exam, cf_attempt *attempt, fit *out) {
    const unsigned flags = exam->fault->flags;
    if (!cf_attempt_distance(attempt)) out->kind = SAME_BITS;
    if (out->kind || exam->symptoms->allowed || flags & CF_EXACT_ONLY) return;
    if (flags & CF_OR_NEAR)
        out->kind = is_near(exam, attempt, &out->misfit) ? WITHIN_ROUNDING : NO_FIT;
    else
        out->kind = cf_attempt_is_allowed(attempt, &out->misfit) && isfinite(out->misfit) ? WITHIN_ALLOWED : NO_FIT;
}

static fit try_once(const examination *exam, size_t variant, size_t faulty_step, size_t sample_step) {
    const cf_program *program = &exam->inquiry->test->program;
    cf_attempt attempt;
    fit found = {NO_FIT};
    bool ran = cf_attempt_open(&attempt, exam->inquiry, program->target, sample_step), committed = false;
    for (size_t step = 0; ran && step < program->step_count; step++) {
        cf_suspect suspect = {&attempt, cf_attempt_step(&attempt, step), variant, exam->fault->parameter,
                              cf_format("%s", exam->fault->text)};
        if (suspect.call && concerns(exam, suspect.call) && (faulty_step == EVERY_STEP || faulty_step == step)) {
            if (exam->fault->commit(&suspect) && cf_attempt_run(&attempt, suspect.call)) {
                committed = true;
                found.text = suspect.text;
                if (faulty_step == step && program->step_count > 1) cf_append(&found.text, ", in step %zu", step + 1);
                continue;
            }
            suspect.call = cf_attempt_step(&attempt, step);
        }
        const bool hopeless = !committed && (step == faulty_step || step + 1 == program->step_count);
        ran = !hopeless && suspect.call && cf_attempt_run(&attempt, suspect.call);
    }
    if (ran && committed) measure_fit(exam, &attempt, &found);
    cf_attempt_close(&attempt);
    return found;
}

// The variant that fits best, in every step that the fault concerns or else in one.
static fit try_fault(const examination *exam) {
    const cf_program *program = &exam->inquiry->test->program;
    const size_t rows = exam->inquiry->rows;
    size_t concerned = 0;
    fit best = {NO_FIT};
    for (size_t step = 0; step < program->step_count; step++) concerned += concerns(exam, program->steps[step]);
    for (size_t step = EVERY_STEP; concerned && step != (concerned > 1 ? program->step_count : 0); step++) {
        if (step != EVERY_STEP && !concerns(exam, program->steps[step])) continue;
        for (size_t variant = 0; variant < exam->fault->variants; variant++) {
            if (rows && !try_once(exam, variant, step, rows).kind) continue;
            const fit found = try_once(exam, variant, step, 0);
            if (found.kind == SAME_BITS) return found;
            if (is_better(&found, &best)) best = found;
        }
    }
    return best;
}

static void examine_errors(examination *exam) {
    const cf_expectation *wrong = exam->symptoms->wrong;
    exam->absent = CF_GROSS | CF_DIFFUSE;
    if (!wrong) return;
    exam->residual = cf_residual_of(&wrong->value->tensor, &wrong->tensor);
    if (exam->residual.unpaired || !(exam->residual.squares < 0.01 * exam->residual.size_squares))
        exam->absent = CF_DIFFUSE;
    if (wrong->tensor.count < CF_CONVINCING_ELEMENTS) exam->absent |= CF_OF_SAVING;
    if (!exam->residual.unpaired && cf_errors_are_diffuse(wrong)) exam->absent &= ~(unsigned)CF_DIFFUSE;
}

static bool is_worth_trying(const examination *exam, const cf_fault *fault) {
    const cf_symptoms *symptoms = exam->symptoms;
    if (fault->flags & exam->absent) return false;
    if (!symptoms->allowed) return true;
    if (symptoms->violates_rule) return !fault->vagueness && !(fault->flags & CF_OF_SAVING);
    return fault->flags & CF_LEGAL || (fault->flags & CF_SUBTLE && symptoms->differing >= CF_CONVINCING_ELEMENTS);
}

// Keeps only fits of the best kind, the very best in front, and each fault once.
static void note_fit(json_t *faults, const cf_fault *fault, const fit *found, fit *best) {
    static const char *const kinds[] = {NULL, "rounding", "allowed", "bits"};
    const bool leads = is_better(found, best);
    if (!found->kind || found->kind < best->kind) return;
    if (found->kind > best->kind) json_array_clear(faults);
    for (size_t i = json_array_size(faults); i-- > 0;) {
        if (strcmp(json_string_value(json_object_get(json_array_get(faults, i), "id")), fault->id) != 0) continue;
        if (!leads) return;
        json_array_remove(faults, i);
    }
    json_array_insert_new(faults, leads ? 0 : json_array_size(faults),
                          json_pack("{s:s, s:o, s:s, s:b}", "id", fault->id, "text", cf_json_text(found->text.text),
                                    "fit", kinds[found->kind], "legal", fault->flags & CF_LEGAL));
    if (leads) *best = *found;
}

typedef struct {
    int vagueness;
    unsigned flags; // If there are any, a row must have one of them.
    json_t *faults;
    fit best;
} search;

static void try_table(examination *exam, const cf_fault *table, search *state) {
    for (exam->fault = table; exam->fault->id; exam->fault++) {
        const bool selected = !state->flags || exam->fault->flags & state->flags;
        if (exam->fault->vagueness != state->vagueness || !selected || !is_worth_trying(exam, exam->fault)) continue;
        const fit found = try_fault(exam);
        note_fit(state->faults, exam->fault, &found, &state->best);
    }
}

json_t *cf_fitting_faults(cf_inquiry *inquiry, const cf_symptoms *symptoms, unsigned flags) {
    examination exam = {inquiry, symptoms};
    search state = {.flags = flags, .faults = json_array()};
    examine_errors(&exam);
    for (; state.vagueness <= CF_MOST_VAGUE && !state.best.kind; state.vagueness++) {
        for (size_t i = 0; (exam.family = cf_families[i]); i++)
            for (const cf_fault *const *table = exam.family->faults; *table; table++) try_table(&exam, *table, &state);
        try_table(&exam, cf_rounding_faults, &state);
        try_table(&exam, cf_saving_faults, &state);
    }
    return state.faults;
}
