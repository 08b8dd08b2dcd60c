#include "conformance/runners/trial.h"

#include "conformance/case/digest.h"
#include "conformance/case/exchange.h"
#include "conformance/explain/explain.h"
#include "conformance/files/output.h"
#include "conformance/results/observation.h"

#include <omp.h>
#include <unistd.h>

// A recording keeps an output whole up to this size, and beyond it too if it differs from the interpreter's.
enum { WHOLE_OUTPUT_BYTES = 256 };

typedef struct {
    const cf_trial_settings *settings;
    const cf_entry *entry;
    cf_case *given;  // Under the case's own target, or the default one.
    cf_case other;   // Under a runner's, if `other.document` is set.
    bool has_target; // Then no runner's own counts.
    cf_text digest;
    // Of the runner in hand.
    const cf_runner *runner;
    cf_trial *trial;
    FILE *report;
} context;

static bool conclude(const context *at, cf_status status, const char *message) {
    at->trial->verdict.status = status;
    snprintf(at->trial->message, sizeof at->trial->message, "%s", message);
    return false;
}

static bool not_for_runner(const context *at, const char *reason) {
    at->trial->omitted = at->runner->automatic;
    return conclude(at, CF_SKIP, reason);
}

static bool refuse_target(const context *at, const cf_target *own) {
    return not_for_runner(
        at, cf_format("the case is for %s, but this runner's target is %s", at->given->program.target->name, own->name)
                .text);
}

// The case, run under another target. NULL, with the error in `other`, if that target cannot take it.
static cf_case *under_target(context *at, const cf_target *target) {
    if (target == at->given->program.target) return at->given;
    if (at->other.document && at->other.program.target == target) return &at->other;
    cf_case_close(&at->other);
    if (cf_case_open(&at->other, at->entry->document, at->entry->sweep, target, at->given->program.isa)) {
        for (size_t i = 0; i < at->given->input_count; i++)
            at->other.program.values[i]->tensor.data = at->given->program.values[i]->tensor.data;
        if (cf_program_run(&at->other.program, NULL)) return &at->other;
    }
    at->other.document = NULL;
    return NULL;
}

// The case under the target that the answer in the folder states.
static cf_case *case_for_answer(context *at, cf_case *test, const char *folder) {
    cf_error error;
    if (!cf_answer_read_origin(folder, at->digest.text, &at->trial->origin, &error)) {
        conclude(at, CF_ERROR, error.message);
        return NULL;
    }
    const cf_target *stated = at->trial->origin.target;
    if (!stated || stated == cf_built_in_target(test->program.target)) return test;
    if (at->has_target) {
        refuse_target(at, stated);
        return NULL;
    }
    test = under_target(at, stated);
    if (!test) conclude(at, CF_ERROR, at->other.error.message);
    return test;
}

static bool record(const context *at, cf_case *test, const cf_answer *answer) {
    const char *folder = cf_arena_format(&test->arena, &test->error, "%s/%s", at->settings->record, at->entry->name);
    const cf_tensor **outputs = cf_alloc(&test->arena, answer->count, sizeof(cf_tensor *), &test->error);
    bool *by_digest = cf_alloc(&test->arena, answer->count, sizeof(bool), &test->error);
    if (!folder || !outputs || !by_digest) return false;
    for (size_t i = 0; i < answer->count; i++) {
        const cf_expectation *output = &answer->outputs[i];
        const cf_call *call = output->value->producer;
        const size_t bytes = cf_tensor_bytes(&output->tensor);
        // Only bits that the definition fixes can stand as a digest: a later interpreter may choose others.
        const bool fixed =
            !output->value->tensor.undefined && !(call->op->bounded_results >> output->value->result & 1);
        outputs[i] = &output->tensor;
        if (!outputs[i]->data) return cf_fail(&test->error, CF_NOWHERE, "cannot record '%s'", outputs[i]->name);
        by_digest[i] =
            fixed && bytes > WHOLE_OUTPUT_BYTES && memcmp(outputs[i]->data, output->value->tensor.data, bytes) == 0;
    }
    return cf_answer_write(folder, &at->trial->origin, at->digest.text, outputs, by_digest, answer->count,
                           &test->error);
}

static bool read_answer(context *at, cf_case **test, const char *folder, cf_answer *out) {
    *test = case_for_answer(at, *test, folder);
    if (!*test) return false;
    at->trial->origin.target = (*test)->program.target;
    at->trial->evidence = cf_program_evidence(&(*test)->program);
    return cf_answer_read(*test, folder, out) || conclude(at, CF_ERROR, (*test)->error.message);
}

// A later repeat replaces what an earlier one left.
static void observe(const context *at, cf_case *test, const cf_answer *answer) {
    json_t *row = at->trial->observed;
    cf_observe_reference(row, test);
    cf_observe_outputs(row, answer->outputs, answer->count);
    if (at->trial->verdict.status == CF_FAIL)
        cf_journal_note_failure(
            at->settings->journal, row,
            &(cf_failure){at->entry->name, at->runner->name, test, &at->trial->origin, answer->outputs, answer->count});
}

static bool judge(const context *at, cf_case *test, const cf_answer *answer) {
    if (at->settings->record && !record(at, test, answer)) return conclude(at, CF_ERROR, test->error.message);
    at->trial->verdict = cf_judge(answer->outputs, answer->count, at->report);
    if (at->trial->verdict.status == CF_ERROR) return conclude(at, CF_ERROR, test->error.message);
    if (at->trial->verdict.status == CF_UNCHECKED) return conclude(at, CF_SKIP, "no output has a defined value");
    const bool passes = at->trial->verdict.status == CF_PASS;
    if (at->settings->journal) observe(at, test, answer);
    if (at->settings->explains == CF_EXPLAIN_ALL || (at->settings->explains && !passes)) {
        json_decref(at->trial->explanation);
        at->trial->explanation = cf_explain(test, answer->outputs, answer->count);
    }
    return passes;
}

static void try_folder(context *at) {
    char folder[PATH_MAX];
    cf_case *test = at->given;
    cf_answer answer;
    snprintf(folder, sizeof folder, "%s/%s", at->runner->argument, at->entry->name);
    if (access(folder, F_OK) != 0)
        not_for_runner(at, "there is no folder for this case");
    else if (read_answer(at, &test, folder, &answer))
        judge(at, test, &answer);
}

// The name of an output whose compared bits are not the same in both answers, or NULL.
static const char *varying_output(const cf_answer *first, const cf_answer *later) {
    for (size_t i = 0; i < CF_MIN(first->count, later->count); i++) {
        const cf_expectation *a = &first->outputs[i], *b = &later->outputs[i];
        const cf_tensor *result = &b->value->tensor;
        if (b->rule.kind != CF_BY_BITS || a->value != b->value || !a->tensor.data || !b->tensor.data) continue;
        for (size_t element = 0; element < result->count; element++) {
            const uint64_t x = cf_get(&a->tensor, element), y = cf_get(&b->tensor, element);
            const bool both_nan = result->loose_nans && cf_is_nan(result->dtype, x) && cf_is_nan(result->dtype, y);
            if (x != y && !both_nan && !(result->undefined && result->undefined[element])) return result->name;
        }
    }
    return NULL;
}

static bool get_answer(context *at, cf_case **test, const char *folder, cf_answer *out) {
    cf_remove_tree(folder);
    if (!cf_exchange_write_request(*test, folder, at->entry->name))
        return conclude(at, CF_ERROR, (*test)->error.message);
    const cf_reply reply = cf_runner_call(at->runner, folder, at->settings->runners->timeout, at->report);
    if (reply.status == CF_FAIL && at->settings->explains && !at->trial->explanation)
        at->trial->explanation = cf_explain_overrun();
    return (reply.status == CF_PASS || conclude(at, reply.status, reply.reason.message)) &&
           read_answer(at, test, folder, out);
}

static void repeat(context *at, cf_case *test, const char *folder) {
    cf_answer first, later;
    at->trial->origin.target = test->program.target;
    if (!get_answer(at, &test, folder, &first)) return;
    bool passes = judge(at, test, &first);
    at->has_target = true; // `first` points into this case, so a later answer cannot bring another target.
    for (size_t run = 2; run <= at->settings->repeats && get_answer(at, &test, folder, &later); run++) {
        const char *varying = varying_output(&first, &later);
        if (passes) passes = judge(at, test, &later);
        if (!varying) continue;
        conclude(at, CF_FLAKY, cf_format("'%s' differs between runs 1 and %zu", varying, run).text);
        return;
    }
    if (at->trial->verdict.status == CF_SKIP && at->trial->verdict.compared) at->trial->verdict.status = CF_FLAKY;
}

// Any device can follow `ieee`. It does so where the case asks, and where its own target cannot serve the case.
static void try_device(context *at, const char *folder) {
    const cf_target *own = at->runner->origin.target, *wanted = cf_built_in_target(at->given->program.target);
    if (at->has_target && wanted != own && wanted != cf_targets) {
        refuse_target(at, own);
        return;
    }
    cf_case *test = at->has_target ? NULL : under_target(at, own);
    if (test && test != at->given) {
        repeat(at, test, folder);
        if (at->trial->verdict.status != CF_SKIP) return;
        at->trial->message[0] = '\0';
    }
    repeat(at, at->given, folder);
}

static void try_live(context *at) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/%s", at->settings->runners->scratch, at->entry->name);
    if (at->runner->kind == CF_DEVICE_RUNNER)
        try_device(at, folder);
    else
        repeat(at, at->given, folder);
    cf_remove_tree(folder);
}

void cf_try_runners(const cf_trial_settings *settings, const cf_entry *entry, cf_case *test, cf_trial *out_trials) {
    context at = {settings, entry, test, .digest = cf_case_digest(test)};
    for (size_t i = 0; i < settings->runners->count; i++) {
        const double start = omp_get_wtime();
        size_t size;
        at.has_target = settings->has_target || cf_case_part(test->document, "target");
        at.runner = &settings->runners->items[i];
        at.trial = &out_trials[i];
        *at.trial = (cf_trial){.origin = at.runner->origin};
        if (settings->journal) {
            at.trial->observed = json_object();
            cf_observe_case(at.trial->observed, test, at.digest.text, true);
        }
        at.report = open_memstream(&at.trial->report, &size);
        if (!at.report) {
            conclude(&at, CF_ERROR, "out of memory");
            continue;
        }
        (at.runner->kind == CF_FOLDER_RUNNER ? try_folder : try_live)(&at);
        fclose(at.report);
        at.trial->seconds = omp_get_wtime() - start;
    }
    cf_case_close(&at.other);
}

const char *cf_trial_basis(const cf_runner *runner, const cf_trial *trial) {
    static const char *const bases[][3] = {
        [CF_FOLDER_RUNNER] = {"files of unstated origin", "recording", "recording of a software driver"},
        [CF_COMMAND_RUNNER] = {"command", "command on hardware", "command on software"},
        [CF_DEVICE_RUNNER] = {"device of unstated kind", "device", "software driver"},
    };
    return bases[runner->kind][trial->origin.kind];
}
