// conform eval
#include "conformance/case/exchange.h"
#include "conformance/cli/schedule.h"

typedef struct {
    const cf_options *options;
    int format;
    size_t written, failed;
} eval_state;

static void write_folder(const void *context, cf_case *test, cf_outcome *outcome, FILE *report) {
    const eval_state *eval = context;
    if (cf_exchange_write(test, eval->options->out, outcome->entry->name, (cf_exchange_format)eval->format))
        outcome->verdict.status = CF_UNCHECKED;
}

static void deliver(void *context, const cf_outcome *outcome) {
    eval_state *eval = context;
    if (outcome->verdict.status != CF_UNCHECKED) {
        eval->failed++;
        cf_refuse(&outcome->error);
        return;
    }
    eval->written++;
    if (eval->options->quiet) return;
    printf("wrote %s/%s  (%s", eval->options->out, outcome->entry->name, outcome->target->name);
    if (outcome->evidence) printf(" rule: %s", cf_evidence_name(outcome->evidence));
    puts(")");
    if (outcome->uncertain) fputs(outcome->uncertain, stdout);
}

static int eval_suite(eval_state *eval, const cf_suite *suite) {
    cf_error error;
    if (!cf_schedule(suite, eval->options, (cf_schedule_hooks){write_folder, deliver, eval}, &error))
        return cf_refuse(&error);
    printf("%zu written, %zu failed\n", eval->written, eval->failed);
    if (eval->failed) return CF_EXIT_BAD_INPUT;
    return eval->written ? CF_EXIT_OK : CF_EXIT_UNCHECKED;
}

int cf_command_eval(const cf_options *options) {
    static const char *const formats[] = {"safetensors", "npy", "raw bin", NULL};
    eval_state eval = {.options = options};
    cf_error error;
    if (!options->out) return cf_refuse_usage("eval needs --out DIR");
    if (options->format &&
        !cf_node_choice(&(cf_node){.text = options->format}, "--format", formats, &eval.format, &error))
        return cf_refuse(&error);
    cf_suite suite;
    const bool loaded = cf_select_cases(options, options->arguments, options->argument_count, &suite);
    const int status = loaded ? eval_suite(&eval, &suite) : CF_EXIT_BAD_INPUT;
    cf_arena_release(&suite.arena);
    return status;
}
