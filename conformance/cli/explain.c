// conform explain
#include "conformance/cli/command.h"
#include "ops/registry.h"

#include <unistd.h>

int cf_command_explain(const cf_options *options) {
    const char *first = options->arguments[0];
    if (!options->runners.count) {
        if (access(first, F_OK) == 0 && !cf_op_find(first, CF_NOWHERE, &(cf_error){0}))
            return cf_refuse_usage("give an op before a dump's tensors, or --runner R with a case");
        if (options->filters.count || options->tags.count)
            return cf_refuse_usage("--filter and --tag go with --runner");
        return cf_judge_dump(options, true);
    }
    if (options->settings.count || options->compare || options->ignored.count || options->save || options->html)
        return cf_refuse_usage("--set, --compare, --ignore, --save and --html go with a dump, not with --runner");
    return cf_run_suite(options, true);
}
