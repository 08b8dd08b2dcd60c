// conform probe
#include "conformance/probe/probe.h"

#include "conformance/case/target_file.h"
#include "conformance/cli/command.h"
#include "conformance/cli/signals.h"
#include "conformance/files/json.h"
#include "conformance/files/output.h"

#include <ctype.h>

typedef struct {
    const cf_options *options;
    cf_origin origin;
    cf_mma_rule rules[CF_PROBED_FORMS];
    size_t found, unexplained;
    uint64_t same_targets; // For every rule found.
    json_t *forms;
} survey;

// Lines are comments, so that the standard output is a target file as it stands.
static void note(survey *all, const cf_probed_form *form, const cf_finding *finding) {
    static const char *const outcomes[] = {"found", "no known form", "skipped", "error"};
    const bool found = finding->outcome == CF_FORM_FOUND;
    json_array_append_new(all->forms,
                          json_pack("{s:s, s:s, s:o*, s:o*, s:I, s:I}", "form", form->name, "outcome",
                                    outcomes[finding->outcome], "rule", found ? cf_rule_json(&finding->rule) : NULL,
                                    "reason", found ? NULL : cf_json_text(finding->reason.text), "fitted",
                                    (json_int_t)finding->fitted, "confirmed", (json_int_t)finding->confirmed));
    all->unexplained += finding->outcome == CF_FORM_UNKNOWN || finding->outcome == CF_FORM_FAILED;
    if (found) {
        all->rules[all->found++] = finding->rule;
        all->same_targets &= finding->same_targets;
    }
    if (all->options->json) return;
    printf("# %-12s ", form->name);
    if (found)
        printf("fitted to %zu dot products, confirmed on %zu fresh ones\n", finding->fitted, finding->confirmed);
    else
        printf("%s%s\n", finding->outcome == CF_FORM_UNKNOWN ? "" : cf_format("%s: ", outcomes[finding->outcome]).text,
               finding->reason.text);
    fflush(stdout);
}

static cf_text name_for(const cf_origin *origin) {
    cf_text name = {"probed"};
    for (const char *c = origin->device.text; *c && strlen(name.text) < 48; c++)
        if (isalnum((unsigned char)*c))
            cf_append(&name, "%s%c", c == origin->device.text || !isalnum((unsigned char)c[-1]) ? "-" : "",
                      tolower((unsigned char)*c));
    return name;
}

// The target whose instructions the device is taken to have. Without a clue, it is one that has every probed form.
static const cf_target *model_for(const survey *all) {
    if (all->origin.target && all->origin.target->architecture) return all->origin.target;
    for (size_t i = 0; cf_targets[i].name; i++)
        if (all->same_targets >> i & 1 && cf_targets[i].evidence_at_best != CF_ASSUMED) return &cf_targets[i];
    return cf_target_find("sm_120", CF_NOWHERE, &(cf_error){0});
}

static bool write_target(const survey *all, json_t *same_as, cf_error *error) {
    const cf_text name = name_for(&all->origin);
    const cf_target target = {name.text, .rules = all->rules, .like = model_for(all)};
    cf_text remark = cf_format("Probed from %s",
                               all->origin.device.text[0] ? all->origin.device.text : "a runner that names no device");
    for (size_t i = 0; cf_targets[i].name; i++) {
        if (!(all->same_targets >> i & 1)) continue;
        cf_append(&remark, "%s%s", json_array_size(same_as) ? ", " : "; in these forms it answers as ",
                  cf_targets[i].name);
        json_array_append_new(same_as, json_string(cf_targets[i].name));
    }
    if (!all->options->json) cf_target_file_write(&target, remark.text, stdout);
    if (!all->options->out) return true;
    cf_output file;
    if (!cf_output_open(&file, error, "%s", all->options->out)) return false;
    cf_target_file_write(&target, remark.text, file.stream);
    return cf_output_commit(&file, error);
}

static bool has_fp8(const survey *all) {
    for (size_t i = 0; i < all->found; i++)
        if (all->rules[i].covers & CF_IN_FP8) return true;
    return false;
}

static int probe(const cf_options *options, const cf_runners *runners) {
    survey all = {options, runners->items->origin, .same_targets = UINT64_MAX, .forms = json_array()};
    for (const cf_probed_form *form = cf_probed_forms; form->name; form++) {
        const cf_finding finding = form->scale && !has_fp8(&all)
                                       ? (cf_finding){CF_FORM_SKIPPED, {"no rule was found for plain fp8"}}
                                       : cf_probe_form(runners, form, options->isa, &all.origin);
        note(&all, form, &finding);
    }
    json_t *same_as = json_array();
    cf_error error;
    const bool written = !all.found || write_target(&all, same_as, &error);
    json_t *report = json_pack("{s:i, s:o, s:o, s:o}", "version", 1, "device", cf_origin_json(&all.origin), "forms",
                               all.forms, "same_as", same_as);
    if (options->json)
        cf_json_print(report, JSON_INDENT(2), stdout);
    else
        json_decref(report);
    if (!all.found && !options->json) puts("# no rule was found, so there is no target file");
    if (!written) return cf_refuse(&error);
    if (all.unexplained) return CF_EXIT_FAILED;
    return all.found ? CF_EXIT_OK : CF_EXIT_UNCHECKED;
}

int cf_command_probe(const cf_options *options) {
    const char *option = options->runners.count == 1 ? options->runners.items[0] : "none";
    if (cf_spelled("auto none", option) || strncmp(option, "dir:", 4) == 0)
        return cf_refuse_usage("probe needs exactly one --runner that can be asked: cuda, vulkan or cmd:COMMAND");
    cf_runners runners = {.timeout = options->timeout};
    cf_error error;
    const cf_runner_state state = cf_runners_add(&runners, option, &(cf_suite){0}, &error);
    if (state != CF_RUNNER_READY) cf_refuse(&error);
    cf_stop_runners_on_signals(&runners);
    int status = state == CF_RUNNER_INVALID ? CF_EXIT_BAD_INPUT : CF_EXIT_UNCHECKED;
    if (state == CF_RUNNER_READY) status = probe(options, &runners);
    cf_stop_runners_on_signals(NULL);
    cf_runners_close(&runners);
    return status;
}
