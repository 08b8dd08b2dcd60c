#include "conformance/runners/trial.h"

#include "conformance/case/digest.h"
#include "conformance/case/exchange.h"
#include "conformance/case/retarget.h"
#include "conformance/explain/explain.h"
#include "conformance/files/output.h"
#include "conformance/results/observation.h"
#include "conformance/runners/recording.h"

#include <omp.h>
#include <unistd.h>

typedef struct {
    const cf_trial_settings *settings;
    const cf_entry *entry;
    cf_retargeted cases;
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

// Conform's own failure to write says nothing of the runner, so the case counts as not tried.
static bool conclude_error(const context *at, const cf_error *error) {
    at->trial->cannot_write = error->code == CF_CANNOT_WRITE;
    return conclude(at, at->trial->cannot_write ? CF_SKIP : CF_ERROR, error->message);
}

static bool not_for_runner(const context *at, const char *reason) {
    at->trial->omitted = at->runner->automatic;
    return conclude(at, CF_SKIP, reason);
}

static bool refuse_target(const context *at, const cf_target *own) {
    return not_for_runner(at, cf_format("the case is for %s, but this runner's target is %s",
                                        at->cases.given->program.target->name, own->name)
                                  .text);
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
    test = cf_case_under(&at->cases, stated);
    if (!test) conclude(at, CF_ERROR, at->cases.other.error.message);
    return test;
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
    if (at->settings->record &&
        !cf_record_answer(at->settings->record, at->entry->name, test, &at->trial->origin, at->digest.text, answer))
        return conclude_error(at, &test->error);
    at->trial->verdict = cf_judge(answer->outputs, answer->count, at->report);
    if (at->trial->verdict.status == CF_ERROR) return conclude(at, CF_ERROR, test->error.message);
    if (cf_has_nothing_to_compare(&at->trial->verdict)) return conclude(at, CF_SKIP, "no output has a defined value");
    const bool passes = at->trial->verdict.status == CF_PASS;
    if (at->settings->journal) observe(at, test, answer);
    const bool fails = at->trial->verdict.status == CF_FAIL;
    if (at->settings->explains == CF_EXPLAIN_ALL || (at->settings->explains && fails)) {
        json_decref(at->trial->explanation);
        at->trial->explanation = cf_explain(test, answer->outputs, NULL, answer->count);
    }
    return passes;
}

static void try_folder(context *at) {
    char folder[PATH_MAX];
    cf_case *test = at->cases.given;
    cf_answer answer = {0};
    snprintf(folder, sizeof folder, "%s/%s", at->runner->argument, at->entry->name);
    if (access(folder, F_OK) != 0)
        not_for_runner(at, "there is no folder for this case");
    else if (read_answer(at, &test, folder, &answer))
        judge(at, test, &answer);
}

// A runner that left no answer is not to blame if our scratch folder has no room for one.
static void check_room(const context *at, const cf_case *test, const char *folder) {
    enum { HEADERS = 1 << 14 }; // The safetensors header and runner.json, each rounded up to blocks.
    size_t bytes = HEADERS;
    for (size_t i = 0; i < test->program.value_count; i++)
        if (cf_case_is_output(test, test->program.values[i]))
            bytes += cf_tensor_bytes(&test->program.values[i]->tensor);
    cf_error error;
    if (!cf_check_room(folder, bytes, &error)) conclude_error(at, &error);
}

static bool get_answer(context *at, cf_case **test, const char *folder, cf_answer *out) {
    const cf_case *asked = *test;
    cf_remove_tree(folder);
    if (!cf_exchange_write_request(*test, folder, at->entry->name)) return conclude_error(at, &asked->error);
    const cf_reply reply = cf_runner_call(at->runner, folder, at->settings->runners->timeout, at->report);
    if (reply.status == CF_FAIL && at->settings->explains && !at->trial->explanation)
        at->trial->explanation = cf_explain_overrun();
    if (reply.status == CF_PASS && read_answer(at, test, folder, out)) return true;
    if (reply.status != CF_PASS) conclude(at, reply.status, reply.reason.message);
    if (at->trial->verdict.status == CF_ERROR || reply.status == CF_CRASH) check_room(at, asked, folder);
    return false;
}

static void repeat(context *at, cf_case *test, const char *folder) {
    cf_answer first = {0}, later = {0};
    at->trial->origin.target = test->program.target;
    if (!get_answer(at, &test, folder, &first)) return;
    bool passes = judge(at, test, &first);
    at->has_target = true; // `first` points into this case, so a later answer cannot bring another target.
    for (size_t run = 2; run <= at->settings->repeats && get_answer(at, &test, folder, &later); run++) {
        const char *varying = cf_answer_varying_output(&first, &later);
        if (passes) passes = judge(at, test, &later);
        if (!varying) continue;
        conclude(at, CF_FLAKY, cf_format("'%s' differs between runs 1 and %zu", varying, run).text);
        return;
    }
    const bool skipped_later = at->trial->verdict.status == CF_SKIP && at->trial->verdict.compared;
    if (skipped_later && !at->trial->cannot_write) at->trial->verdict.status = CF_FLAKY;
}

// Any device can follow `ieee`. It does so where the case asks, and where its own target cannot serve the case.
static void try_device(context *at, const char *folder) {
    const cf_target *own = at->runner->origin.target, *wanted = cf_built_in_target(at->cases.given->program.target);
    if (at->runner->follows_nvidia_targets && wanted->sm) own = wanted;
    if (at->has_target && wanted != own && wanted != cf_targets) {
        refuse_target(at, own);
        return;
    }
    cf_case *test = at->has_target ? NULL : cf_case_under(&at->cases, own);
    if (test && test != at->cases.given) {
        repeat(at, test, folder);
        if (at->trial->verdict.status != CF_SKIP || at->trial->cannot_write) return;
        at->trial->message[0] = '\0';
    }
    repeat(at, at->cases.given, folder);
}

static void try_live(context *at) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/%s", at->settings->runners->scratch, at->entry->name);
    if (at->runner->kind == CF_DEVICE_RUNNER)
        try_device(at, folder);
    else
        repeat(at, at->cases.given, folder);
    cf_remove_tree(folder);
}

void cf_try_runners(const cf_trial_settings *settings, const cf_entry *entry, cf_case *test, cf_trial *out_trials) {
    context at = {settings, entry, {entry, test}, .digest = cf_case_digest(test)};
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
    cf_retargeted_close(&at.cases);
}

const char *cf_trial_basis(const cf_runner *runner, const cf_trial *trial) {
    static const char *const bases[][3] = {
        [CF_FOLDER_RUNNER] = {"files of unstated origin", "recording", "recording of a software driver"},
        [CF_COMMAND_RUNNER] = {"command", "command on hardware", "command on software"},
        [CF_DEVICE_RUNNER] = {"device of unstated kind", "device", "software driver"},
    };
    return bases[runner->kind][trial->origin.kind];
}
