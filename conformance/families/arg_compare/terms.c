// A search as a choice among its candidates.
#include "conformance/explain/terms.h"

#include "conformance/families/arg_compare/arg_compare.h"
#include "ops/arg_compare/arg_compare.h"

// A comparator of the user's own is taken to rank as it ranks 1 and 0. If it does not, the terms will not give the
// interpreter's result, and are not used.
static bool open_search(cf_model *model) {
    const cf_arg_plan *plan = model->call->plan;
    const cf_dtype dtype = model->call->in[CF_VALUES]->dtype;
    uint64_t one_wins = 0;
    cf_expression_evaluate(&plan->comparator, (const uint64_t[]){cf_from_int64(dtype, 1), cf_from_int64(dtype, 0)},
                           &one_wins);
    cf_model_add(model, (cf_series){"candidates", "position", plan->length});
    if (model->call->in[CF_INIT_VALUE]) cf_model_add(model, (cf_series){"the initial value", NULL, 1});
    return cf_model_combines(model, one_wins ? CF_MAXIMUM : CF_MINIMUM, dtype);
}

static void list_search(const cf_model *model, size_t element, cf_term_list terms) {
    const cf_call *call = model->call;
    for (size_t i = 0; i < model->term_count; i++) {
        const size_t position = i < model->series->count ? i : CF_FROM_INIT;
        cf_put_term(model, i, cf_number(call->out[0]->dtype, cf_arg_value(call, element, position)), true);
        if (model->result) terms.values[i] = cf_number(call->out[1]->dtype, cf_arg_index(call, element, position));
    }
}

const cf_terms cf_arg_compare_term_table[] = {{"arg_compare", open_search, list_search}, {0}};
