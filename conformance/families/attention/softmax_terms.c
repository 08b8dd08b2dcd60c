// softmax and lse_merge as means, and the family's table of terms.
#include "conformance/families/attention/attention.h"
#include "conformance/families/attention/terms.h"
#include "ops/attention/lse_merge.h"
#include "ops/judging/axis.h"

static size_t row_of(const cf_model *model, size_t element) {
    const cf_rows_along *rows = model->call->plan;
    return element / rows->inner / rows->length * rows->inner + element % rows->inner;
}

static bool has_factor(const cf_model *model, double *out_due) {
    *out_due = 1;
    return true;
}

static cf_text describe_factor(const cf_model *model, double setting, double tolerance) {
    cf_text text = cf_format("the exponents are multiplied by %.4g", setting);
    if (fabs(M_LN2 / setting - 1) <= tolerance) cf_append(&text, ": exp2 is used where exp is due");
    return text;
}

static const cf_knob exponent_knobs[] = {{"wrong_scale", 0, has_factor, describe_factor}, {0}};

// The padding's share is that of a zero.
static double read_max(const cf_model *model) { return -log(model->terms.shares[model->term_count - 1]); }

static const cf_gauge gauges[] = {{"the row's largest value", read_max}, {0}};

// All elements of a row share their divisor, so one of them cannot confirm what another has shown about it.
static bool open_softmax(cf_model *model) {
    model->kind = CF_MEAN;
    model->knobs = exponent_knobs;
    model->gauges = gauges;
    model->group_of = row_of;

    cf_model_add(model, (cf_series){"divisor's terms", "position", ((const cf_rows_along *)model->call->plan)->length});
    cf_model_add(model, (cf_series){"the numerator", NULL, 1, .is_factor = true});
    cf_model_add(model, (cf_series){"padding of zeros", NULL, 1, true});
    return true;
}

static void list_softmax(const cf_model *model, size_t element, cf_term_list terms) {
    const cf_rows_along *rows = model->call->plan;
    const size_t row = row_of(model, element);
    const double factor = model->knob ? model->setting : 1;
    double max = -INFINITY;
    for (size_t j = 0; j < rows->length; j++) {
        terms.shares[j] = factor * cf_number_at(model->call->in[0], cf_element_of_row(rows, row, j));
        max = CF_MAX(max, terms.shares[j]);
    }
    for (size_t j = 0; j < rows->length; j++) terms.shares[j] = exp(terms.shares[j] - max);
    terms.values[rows->length] = terms.shares[element / rows->inner % rows->length];
    terms.shares[rows->length + 1] = exp(-max);
}

static size_t count_lses(const cf_model *model, const cf_knob *knob, size_t element, size_t *out_due) {
    const cf_lse_merge_plan *plan = model->call->plan;
    *out_due = cf_lse_index(plan, element / plan->width);
    return model->call->in[CF_LSE_A]->count;
}

// The parts have a bit for each side.
static const cf_knob merge_knobs[] = {
    {"wrong_scale", 0, has_factor, describe_factor},
    {"misread_operand", .count_sources = count_lses, "lse_a and lse_b come", "element", 1 | 2},
    {"misread_operand", .count_sources = count_lses, "lse_a comes", "element", 1},
    {"misread_operand", .count_sources = count_lses, "lse_b comes", "element", 2},
    {0}};

static cf_position locate_merged(const cf_model *model, size_t element) {
    const cf_lse_merge_plan *plan = model->call->plan;
    const size_t row = element / plan->width;
    return (cf_position){{{"token", (int64_t)(row / plan->heads % plan->tokens)},
                          {"head", (int64_t)(row % plan->heads)},
                          {"batch", (int64_t)(row / plan->heads / plan->tokens)}},
                         .naming = 2,
                         .length = 1};
}

static bool open_merge(cf_model *model) {
    model->kind = CF_MEAN;
    model->knobs = merge_knobs;
    model->locate = locate_merged;
    cf_model_add(model, (cf_series){"side a", NULL, 1});
    cf_model_add(model, (cf_series){"side b", NULL, 1});
    return !model->result;
}

static void list_merge(const cf_model *model, size_t element, cf_term_list terms) {
    const cf_lse_merge_plan *plan = model->call->plan;
    const cf_tensor *const *in = model->call->in;
    const size_t row = cf_lse_index(plan, element / plan->width);
    const int misread = model->knob ? model->knob->parts : 0;
    const double factor = model->knob && !misread ? model->setting : 1;
    double lse[] = {cf_number_at(in[CF_LSE_A], misread & 1 ? (size_t)model->setting : row),
                    cf_number_at(in[CF_LSE_B], misread & 2 ? (size_t)model->setting : row)};
    for (size_t side = 0; side < CF_COUNT(lse); side++) lse[side] = isinf(lse[side]) ? -INFINITY : lse[side];
    for (size_t side = 0; side < CF_COUNT(lse); side++) {
        const double distance = (lse[side] - fmax(lse[0], lse[1])) * plan->to_base2 * factor;
        terms.shares[side] = isinf(lse[side]) ? 0 : exp2(distance);
        terms.values[side] =
            isinf(lse[side]) ? 0 : terms.shares[side] * cf_number_at(in[side ? CF_OUTPUT_B : CF_OUTPUT_A], element);
    }
}

const cf_terms cf_attention_term_table[] = {{"attention", cf_open_keys, cf_list_keys},
                                            {"attention_backward", cf_open_gradients, cf_list_gradients},
                                            {"softmax", open_softmax, list_softmax},
                                            {"lse_merge", open_merge, list_merge},
                                            {0}};
