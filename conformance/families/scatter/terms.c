// An element of a scatter as a sum or a choice of its updates.
#include "conformance/explain/terms.h"

#include "conformance/families/scatter/scatter.h"

#include "ops/scatter/scatter.h"

static cf_text describe_original(const cf_model *model, double weight, const char **id) {
    *id = weight == 0 ? "ignored_addend" : "wrong_weights";
    if (weight == 0) return cf_format("'original' is left out: the updates start from zero");
    return cf_format("'original' is counted %.4g times", weight);
}

// The way's lowest bit says whether an update goes to another slot, or takes another update's values.
static cf_text describe_slip(const cf_model *model, double setting, double tolerance) {
    const size_t way = (size_t)setting;
    const cf_text place = cf_slip_text(cf_slip_of(way / 2), "i");
    if (way % 2) return cf_format("the indices are misread: an update for slot i goes to slot %s", place.text);
    return cf_format("the updates are out of step with the indices: index i gets update %s", place.text);
}

static const cf_knob knobs[] = {{"misread_operand", (size_t)2 * CF_SLIPS, NULL, describe_slip}, {0}};

static cf_position locate(const cf_model *model, size_t element) {
    const cf_scatter_plan *plan = model->call->plan;
    return (cf_position){{{"slot", (int64_t)(element / plan->slice)}}, 1, plan->updates};
}

static bool open_scatter(cf_model *model) {
    const cf_scatter_plan *plan = model->call->plan;
    const cf_operator op = plan->op;
    cf_model_add(model, (cf_series){"updates", "number", plan->updates});
    cf_model_add(model, (cf_series){"'original'", NULL, 1, false, describe_original});
    model->knobs = knobs;
    model->locate = locate;
    model->lost_id = "lost_updates";
    if (op == CF_ADD) cf_model_add(model, (cf_series){"updates for other slots", "number", plan->updates, true});
    if (op != CF_VARIABLE) return plan->destinations && cf_model_combines(model, op, plan->combiner.dtype);
    model->kind = CF_BEST;
    return plan->destinations;
}

static void list_scatter(const cf_model *model, size_t element, cf_term_list terms) {
    const cf_scatter_plan *plan = model->call->plan;
    const size_t way = model->knob ? (size_t)model->setting : 0, slot = element / plan->slice;
    const cf_slip slip = model->knob ? cf_slip_of(way / 2) : (cf_slip){0};
    const cf_slip of_slot = way % 2 ? slip : (cf_slip){0}, of_update = way % 2 ? (cf_slip){0} : slip;
    bool has_update = false;
    for (size_t i = 0; i < plan->updates; i++) {
        const size_t source = cf_slipped(of_update, i), destination = plan->destinations[i];
        const bool lands =
            destination != CF_MASKED && cf_slipped(of_slot, destination) == slot && source < plan->updates;
        cf_put_term(model, i,
                    lands ? cf_number_at(model->call->in[CF_UPDATES], source * plan->slice + element % plan->slice) : 0,
                    lands);
        has_update |= lands;
        if (model->wants_hidden && cf_hidden_series(model))
            terms.values[plan->updates + 1 + i] =
                lands ? 0 : cf_number_at(model->call->in[CF_UPDATES], i * plan->slice + element % plan->slice);
        // Where an update replaces, any of them may be the last.
        if (lands && model->kind == CF_BEST && !model->direction) terms.shares[i] = 1;
    }
    cf_put_term(model, plan->updates, cf_number_at(model->call->in[CF_ORIGINAL], element),
                !(plan->omits_original && has_update));
}

const cf_terms cf_scatter_term_table[] = {{"scatter", open_scatter, list_scatter}, {0}};
