// The products that can reach each addition, directly or through steps that ptxas may remove.
#include "interp/ptx/ptxas/model.h"

#include <math.h>

// Where a search stands. It goes backwards, from the addition.
typedef struct {
    cf_ssa_value *value;
    cf_set_member *stretches; // Those that a product must be in. NULL if only one that travels will do.
    size_t trips;
    bool is_unsure;
    bool is_packed;
} position;

typedef struct {
    cf_ptxas_model *model;
    cf_step *reader;
    size_t side;
    position *pending;
    size_t pending_count, capacity;
} search;

bool cf_is_packing(const cf_statement *statement) {
    return statement->form->opcode == CF_OP_MOV && cf_item_count(statement, CF_O_D) != cf_item_count(statement, CF_O_A);
}

bool cf_local_slot(const cf_step *step, size_t item, uint64_t *out) {
    const cf_statement *statement = step->statement;
    const cf_form *form = statement->form;
    if (form->opcode != CF_OP_LD && form->opcode != CF_OP_ST) return false;
    const cf_ssa_value *base = cf_read_value(step, CF_O_ADDRESS);
    const uint64_t address = base->bits + (uint64_t)cf_items(statement, CF_O_ADDRESS)->offset;
    const size_t element = form->opcode == CF_OP_ST ? item - 1 : item;
    *out = (uint32_t)address + element * form->to->bits / 8;
    const cf_space space = form->spaces[0] == CF_GENERIC ? cf_space_of(address) : form->spaces[0];
    return space == CF_LOCAL && !base->varies && element < form->vector;
}

bool cf_may_pass_on(const cf_step *reader, size_t item) {
    const cf_statement *statement = reader->statement;
    const cf_form *form = statement->form;
    switch (form->opcode) {
    case CF_OP_ST: return cf_local_slot(reader, item, &(uint64_t){0});
    case CF_OP_MOV: return cf_rejoined_value(reader);
    case CF_OP_SELP: return item < 3 && !cf_source_value(reader, 2)->varies;
    case CF_OP_SHFL: {
        const cf_ssa_value *distance = cf_read_value(reader, CF_O_B);
        const bool is_source = &statement->operands[item] == cf_items(statement, CF_O_A);
        return is_source && form->pattern != CF_M_IDX && !distance->varies && distance->bits % CF_LANES == 0;
    }
    default: break;
    }
    if (form->opcode == CF_OP_MUL && cf_is_float(form->to->dtype)) {
        const cf_ssa_value *factor = cf_source_value(reader, 2 - item);
        return !factor->varies && fabs(cf_to_double(form->to->dtype, factor->bits & cf_all_bits(form->to->dtype))) == 1;
    }
    const cf_ssa_value *result = reader->writes[0] ? cf_result_of(reader, 0) : NULL;
    return result && item < 8 && result->may_copy >> item & 1;
}

static bool go_to(search *work, position next, const cf_ssa_value *read) {
    next.value = read->same.value;
    // A value is visited again only if more products could be found from it than before.
    const uint32_t visit = work->model->visit + (next.stretches != NULL) + next.is_unsure;
    if (next.value->is_constant || next.value->kind == CF_GIVEN || next.value->visit >= visit) return true;
    next.value->visit = visit;
    if (work->pending_count == work->capacity) {
        position *grown = cf_grow(&work->model->arena, work->pending, work->capacity++, sizeof *grown,
                                  work->model->compiler->lexer.error);
        if (!grown) return false;
        work->pending = grown;
    }
    work->pending[work->pending_count++] = next;
    return cf_spend(work->model, 1);
}

static bool note_arrival(search *work, position at, cf_step *product) {
    const cf_form *form = work->reader->statement->form;
    const bool fits = form->opcode == CF_OP_MUL
                          ? product->statement->form->to == form->to && !product->statement->form->mode
                          : cf_may_take(work->model, work->reader, product);
    const bool is_near = form->opcode == CF_OP_MUL || work->reader->is_invariant || product->is_invariant ||
                         cf_is_cheap_to_repeat(work->reader, work->side, product) || cf_may_travel(product) ||
                         at.stretches == cf_set_of(product->stretch);
    if (!fits || !is_near || (at.is_packed && !at.is_unsure)) return true;
    cf_arrival *arrival = cf_model_alloc(work->model, 1, sizeof *arrival);
    if (!arrival) return false;
    *arrival = (cf_arrival){.product = product, .side = work->side, .trips = at.trips, .next = work->reader->arrivals};
    work->reader->arrivals = arrival;
    product->product.is_on_unsure_route |= at.is_unsure;
    return true;
}

static bool go_through_merge(search *work, position at) {
    const cf_basic_block *block = at.value->block;
    cf_ssa_value *const *input = at.value->inputs;
    for (const cf_edge *edge = block->in; edge; edge = edge->next_in, input++) {
        position next = at;
        next.is_unsure = true;
        if (!edge->is_open || !cf_merge_may_vanish(edge)) continue;
        if (cf_goes_back(edge)) {
            next.stretches =
                at.stretches == cf_set_of(block->first_stretch) ? cf_set_of(edge->from->last_stretch) : NULL;
            next.trips = CF_MIN(at.trips + 1, (size_t)CF_MAX_KEPT_TRIPS);
        }
        if (!go_to(work, next, *input)) return false;
    }
    return true;
}

// An address that only ptxas may find to be constant can be any slot.
static bool go_through_local_memory(search *work, position at) {
    const cf_step *load = at.value->step;
    uint64_t wanted, slot;
    if (!cf_local_slot(load, at.value->item, &wanted)) return true;
    at.is_unsure = true;
    at.trips = load->block->loop ? CF_MAX_KEPT_TRIPS : 1;
    for (const cf_step *store = work->model->local_stores; store; store = store->next_local_store) {
        const bool is_known =
            cf_read_value(load, CF_O_ADDRESS)->is_constant && cf_read_value(store, CF_O_ADDRESS)->is_constant;
        for (size_t i = 1; i < store->statement->count; i++)
            if (cf_local_slot(store, i, &slot) && (!is_known || slot == wanted) && !go_to(work, at, store->reads[i]))
                return false;
        if (!cf_spend(work->model, 1)) return false;
    }
    return true;
}

static bool go_through_step(search *work, position at) {
    const cf_step *step = at.value->step;
    const cf_form *form = step->statement->form;
    if (form->opcode == CF_OP_LD) return go_through_local_memory(work, at);
    // Behind an unsure step, a negation was not seen to be that of a product.
    const bool is_negation = form->opcode == CF_OP_NEG && cf_is_float(form->to->dtype);
    for (size_t i = 0; i < step->statement->count; i++) {
        if (!step->reads[i]) continue;
        position next = at;
        if (cf_may_pass_on(step, i))
            next.is_unsure = true;
        else if (is_negation || cf_is_packing(step->statement))
            next.is_packed = true;
        else
            continue;
        if (!go_to(work, next, step->reads[i])) return false;
    }
    return true;
}

static bool go_through(search *work, position at) {
    if (at.value->kind == CF_MERGE) return go_through_merge(work, at);
    if (at.value->kind == CF_MIXTURE) {
        at.is_unsure = true;
        return at.value->step->guard->same.value->varies ||
               (go_to(work, at, at.value->inputs[0]) && go_to(work, at, at.value->inputs[1]));
    }
    cf_step *product = cf_product_of(work->model, at.value);
    return (!product || note_arrival(work, at, product)) && go_through_step(work, at);
}

static bool search_from(search *work, cf_step *reader, size_t side) {
    enum { KINDS_OF_VISIT = 3 };
    work->reader = reader;
    work->side = side;
    work->model->visit += KINDS_OF_VISIT;
    if (!go_to(work, (position){.stretches = cf_set_of(reader->stretch), .trips = 1}, reader->reads[1 + side]))
        return false;
    while (work->pending_count)
        if (!go_through(work, work->pending[--work->pending_count])) return false;
    return true;
}

bool cf_find_routes(cf_ptxas_model *model) {
    search work = {.model = model};
    CF_EACH_BLOCK(block, model)
        CF_EACH_STEP(step, block)
            for (size_t side = 0; step->is_live && side < 2; side++)
                if ((cf_is_addition(step->statement) || cf_scale_of(step, side) != 0) &&
                    !search_from(&work, step, side))
                    return false;
    return true;
}
