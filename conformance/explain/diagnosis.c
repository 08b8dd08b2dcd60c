#include "conformance/explain/diagnosis.h"

#include "conformance/explain/faults/fault.h"
#include "conformance/explain/terms.h"
#include "conformance/families/family.h"
#include "conformance/files/json.h"
#include "ops/judging/tally.h"

#include <math.h>

#define EVERY_STEP SIZE_MAX

typedef struct {
    enum { NO_FIT, SAME_NANS, WITHIN_ROUNDING, WITHIN_ALLOWED, SAME_BITS } kind;
    double misfit;
    cf_text text;
} fit;

static bool is_better(const fit *a, const fit *b) {
    return a->kind != b->kind ? a->kind > b->kind : a->misfit < b->misfit;
}

enum { MOST_PROBES = 512 };

typedef struct {
    cf_inquiry *inquiry;
    const cf_symptoms *symptoms;
    cf_selection selection;
    size_t probes[MOST_PROBES], probe_count; // Some of the wrong elements.
    bool only_nans, all_nans;                // Among the wrong elements, and in the whole output.
    cf_residual residual;                    // Of the interpreter's own result.
    unsigned absent;                         // Flags whose rows are not worth trying.
    const cf_family *family;                 // Whose fault it is; NULL for a fault of any op.
    const cf_known_fault *fault;
} examination;

static bool concerns(const examination *exam, const cf_call *call) {
    if (exam->family && exam->family != cf_family_of(call->op)) return false;
    return !exam->fault->ops || cf_spelled(exam->fault->ops, call->op->name);
}

// Near means a few roundings from the outputs, and clearly nearer than the interpreter's own result is.
enum { NEAR_ROUNDINGS = 16, TIMES_NEARER = 3 };
// Misread memory gives errors as large as the values vary. A tenth of the values is the least that counts as gross.
// Large inputs are costly to read anew, so there the squared errors must reach half the variance too.
static const double GROSS_ERROR = 0.1;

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
    return !left.unpaired && left.largest <= NEAR_ROUNDINGS * roundoff * left.largest_size &&
           left.largest < exam->residual.largest / TIMES_NEARER;
}

// Errors of a sixteenth of the values are beyond any rounding. Large inputs cannot afford to give f16 that much room.
static bool is_gross(const examination *exam) {
    enum { MOST_ROUNDINGS = 32 };
    const cf_expectation *wrong = exam->symptoms->wrong;
    const bool is_f16 = wrong->value->producer->in[0]->dtype == CF_F16 && wrong->tensor.dtype != CF_BF16;
    const double limit = exam->inquiry->is_large && is_f16 ? MOST_ROUNDINGS * cf_roundoff(CF_F16) : 1.0 / 16;
    return exam->residual.squares > limit * limit * exam->residual.size_squares;
}

// The judge costs as much as a check. This spares it an attempt that does not halve their squared error.
static bool comes_nearer(const examination *exam, const cf_attempt *attempt) {
    const cf_expectation *wrong = exam->symptoms->wrong;
    const size_t output = (size_t)(wrong - exam->inquiry->outputs);
    const cf_tensor *tried = cf_attempt_result(attempt, output), *theirs = &attempt->outputs[output];
    if (tried->dtype != wrong->tensor.dtype || theirs->dtype != tried->dtype || tried->count != theirs->count)
        return true;
    double before = 0, after = 0;
    bool has_changed = theirs->data != wrong->tensor.data;
    for (const size_t *i = exam->probes; i < exam->probes + exam->probe_count; i++) {
        const double own = cf_number_at(&wrong->value->tensor, *i), x = cf_number_at(tried, *i),
                     y = cf_number_at(theirs, *i);
        const double old_error = own - cf_number_at(&wrong->tensor, *i);
        if (x == y || !isfinite(old_error) || !isfinite(y)) continue;
        has_changed |= x != own;
        before += old_error * old_error;
        after += (x - y) * (x - y);
    }
    // A declaration changes no result, and a vague fault need only give errors of the right size.
    const bool is_vague = exam->fault->vagueness && !(exam->fault->flags & CF_OF_SAVING);
    return after <= before / 2 || ((!has_changed || is_vague) && !is_gross(exam));
}

static void measure_fit(const examination *exam, cf_attempt *attempt, fit *out) {
    const unsigned flags = exam->fault->flags;
    if (exam->probe_count && !comes_nearer(exam, attempt)) return;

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

// Keeps in `best` the variant that fits best with the fault in this step.
static void try_variants(const examination *exam, size_t step, fit *best) {
    const size_t rows = exam->inquiry->rows;
    for (size_t variant = 0; variant < exam->fault->variants && best->kind != SAME_BITS; variant++) {
        if (rows && !try_once(exam, variant, step, rows).kind) continue;
        const fit found = try_once(exam, variant, step, 0);
        if (is_better(&found, best)) *best = found;
    }
}

// In every step that the fault concerns, or else in one.
static fit try_fault(const examination *exam) {
    const cf_program *program = &exam->inquiry->test->program;
    size_t concerned = 0;
    fit best = {NO_FIT};
    for (size_t step = 0; step < program->step_count; step++) concerned += concerns(exam, program->steps[step]);
    if (concerned) try_variants(exam, EVERY_STEP, &best);
    for (size_t step = 0; concerned > 1 && step < program->step_count; step++)
        if (concerns(exam, program->steps[step])) try_variants(exam, step, &best);
    return best;
}

static bool is_wrong(const cf_symptoms *symptoms, size_t index) {
    if (symptoms->region.output) return symptoms->region.wrong[index];
    return cf_get(&symptoms->wrong->tensor, index) != cf_get(&symptoms->wrong->value->tensor, index);
}

static void look_for_nans(examination *exam) {
    const cf_tensor *theirs = &exam->symptoms->wrong->tensor;
    exam->only_nans = exam->all_nans = !exam->symptoms->allowed;
    for (size_t i = 0; i < theirs->count && exam->only_nans; i++) {
        if (cf_is_nan(theirs->dtype, cf_get(theirs, i))) continue;
        exam->all_nans = false;
        exam->only_nans = !is_wrong(exam->symptoms, i);
    }
}

// Those around the worst, whose row every sample has.
static void choose_probes(examination *exam) {
    const cf_symptoms *symptoms = exam->symptoms;
    if (symptoms->allowed || !symptoms->region.output) return;
    // Where the order is free, legal results may lie far apart.
    if (!cf_call_unit(symptoms->wrong->value->producer)) return;
    for (size_t i = symptoms->worst - CF_MIN(symptoms->worst, MOST_PROBES / 2U);
         i < symptoms->wrong->tensor.count && exam->probe_count < MOST_PROBES; i++)
        if (symptoms->region.wrong[i]) exam->probes[exam->probe_count++] = i;
}

static void examine_errors(examination *exam) {
    const cf_expectation *wrong = exam->symptoms->wrong;
    exam->absent = CF_GROSS | CF_DIFFUSE;
    if (!wrong) return;
    look_for_nans(exam);
    choose_probes(exam);
    exam->residual = cf_residual_of(&wrong->value->tensor, &wrong->tensor);
    const cf_residual *errors = &exam->residual;
    const double variation = errors->size_squares - errors->sum * errors->sum / (double)wrong->tensor.count;
    if (errors->unpaired || !(errors->squares < fmax(GROSS_ERROR * GROSS_ERROR * errors->size_squares,
                                                     exam->inquiry->is_large ? variation / 2 : 0)))
        exam->absent = CF_DIFFUSE;
    if (wrong->tensor.count < CF_CONVINCING_ELEMENTS || exam->only_nans) exam->absent |= CF_OF_SAVING;
    if (exam->inquiry->is_large && is_gross(exam)) exam->absent |= CF_SLIGHT;
    const bool can_infer = exam->inquiry->test->program.step_count == 1 && cf_has_terms(wrong->value->producer->op) &&
                           !exam->symptoms->allowed;
    if (can_infer && exam->inquiry->is_large) exam->absent |= CF_COSTLY;
    if (can_infer && is_gross(exam) && exam->selection.flags != CF_INFERRED) exam->absent |= CF_INFERRED;
    if (exam->selection.vaguest == CF_MOST_VAGUE && !exam->residual.unpaired &&
        (exam->selection.admits_uneven_errors || cf_errors_are_diffuse(wrong)))
        exam->absent &= ~(unsigned)CF_DIFFUSE;
}

static bool is_worth_trying(const examination *exam, const cf_known_fault *fault) {
    const cf_symptoms *symptoms = exam->symptoms;
    if (fault->flags & exam->absent) return false;
    if (!symptoms->allowed) return true;
    if (symptoms->violates_rule) return !fault->vagueness && !(fault->flags & CF_OF_SAVING);
    return fault->flags & CF_LEGAL || (fault->flags & CF_SUBTLE && symptoms->differing >= CF_CONVINCING_ELEMENTS);
}

// Keeps only fits of the best kind, the very best in front, and each fault once.
static void note_fit(json_t *faults, const cf_known_fault *fault, const fit *found, fit *best) {
    static const char *const kinds[] = {NULL, "nans", "rounding", "allowed", "bits"};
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
    json_t *faults;
    fit best;
} search;

static void try_table(examination *exam, const cf_known_fault *table, search *state) {
    for (exam->fault = table; exam->fault->id; exam->fault++) {
        const bool selected = !exam->selection.flags || exam->fault->flags & exam->selection.flags;
        if (exam->fault->vagueness != state->vagueness || !selected || !is_worth_trying(exam, exam->fault)) continue;
        fit found = try_fault(exam);
        // Any fault that lets in a NaN gives NaNs. For a fault of NaNs, where they fall is the evidence.
        if (found.kind && exam->only_nans && (exam->all_nans || !(exam->fault->flags & CF_OF_NANS)))
            found.kind = SAME_NANS;
        note_fit(state->faults, exam->fault, &found, &state->best);
    }
}

json_t *cf_fitting_faults(cf_inquiry *inquiry, const cf_symptoms *symptoms, cf_selection selection) {
    examination exam = {inquiry, symptoms, selection};
    search state = {selection.sharpest, json_array()};
    examine_errors(&exam);
    for (; state.vagueness <= selection.vaguest && !state.best.kind; state.vagueness++) {
        for (size_t i = 0; (exam.family = cf_families[i]); i++)
            for (const cf_known_fault *const *table = exam.family->faults; *table; table++)
                try_table(&exam, *table, &state);
        try_table(&exam, cf_rounding_faults, &state);
        try_table(&exam, cf_saving_faults, &state);
    }
    return state.faults;
}
