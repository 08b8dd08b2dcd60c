// arg_compare on a device.
#include "conformance/families/arg_compare/arg_compare.h"
#include "conformance/runners/device/device.h"
#include "ops/arg_compare/arg_compare.h"

enum { SEARCH_TEAM = 32 };

void cf_plan_arg_compare(cf_job *job) {
    const cf_call *call = job->call;
    const cf_arg_plan *plan = call->plan;
    // A tree needs an associative comparator. A plain > is not one once it meets a NaN.
    const size_t team = plan->is_preset ? SEARCH_TEAM : 1;
    cf_define_dtype(job, "T", call->out[0]->dtype);
    cf_define_dtype(job, "INDEX_T", call->out[1]->dtype);
    cf_define_region(job, "COMPARATOR", &plan->comparator, (const char *[]){"candidate", "best"});
    cf_pass_operands(job);
    cf_pass_tensor(job, "VALUE", call->out[0]);
    cf_pass_tensor(job, "INDEX", call->out[1]);
    cf_pass(job, "BASE", cf_add_constants(job, &plan->index_base, sizeof plan->index_base));
    cf_pass(job, "TEAM", team);
    cf_pass(job, "LENGTH", plan->length);
    cf_pass(job, "INNER", plan->inner);
    cf_pass(job, "COUNT", call->out[0]->count);
    cf_include(job, "exchange");
    job->work += (double)call->in[CF_VALUES]->count;
    cf_launch_invocations(job, "arg_compare", call->out[0]->count * team);
}
