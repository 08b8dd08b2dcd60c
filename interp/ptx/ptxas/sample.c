// Which values no compiler can make a constant of, or a copy of another.
//
// ptxas reasons about ranges and known bits in more ways than a model can follow. So this pass looks for the opposite
// proof: it evaluates the routine on made-up inputs, and a value that takes two values varies. All others are unsure.
#include "interp/ptx/ptxas/model.h"

#include "interp/ptx/special.h"

// The first samples cover all that is live. The rest cover only what the values that still matter are made of.
enum { FULL_SAMPLES = 3, MOST_SAMPLES = 160, MOST_THREADS = 1024 };

typedef struct {
    cf_ptxas_model *model;
    uint32_t number;
} sample;

// SplitMix64's finaliser.
static uint64_t mix(uint64_t x) {
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

static uint64_t random_bits(const sample *at, uint64_t identity) { return mix(mix(identity + 1) + at->number); }

// Masks join many bounds, which all hold only if the places are small and the sizes large. So the samples take turns.
typedef enum { ANYTHING, SMALL_PLACES, SMALL_NUMBERS, MIXED_SIZES, SPECIAL_FLOATS, MOOD_COUNT } mood;

static uint64_t made_up_bits(const sample *at, uint64_t identity, bool is_place) {
    // Zero, and as an f32 or an f64, Inf and NaN.
    static const uint64_t special_floats[] = {0, 0, 0x7f800000, UINT64_C(0x7ff0000000000000), UINT64_MAX};
    const uint64_t bits = random_bits(at, identity), choice = mix(bits);
    switch ((mood)(at->number % MOOD_COUNT)) {
    case SMALL_PLACES: return is_place ? bits % 2 * (at->number / MOOD_COUNT % 2) : bits % 4096;
    case SMALL_NUMBERS: return bits % (2 + at->number / MOOD_COUNT % 8) - (choice % 8 == 0);
    case MIXED_SIZES: return bits >> (40 + choice % 24);
    case SPECIAL_FLOATS: return special_floats[choice % CF_COUNT(special_floats)];
    default: return bits;
    }
}

static bool is_special(const cf_register_row *row, const char *name) {
    return row->kind == CF_SPECIAL_ROW && row->value == cf_special_find(name, strlen(name));
}

// ptxas knows the range of a thread's place, and a block's size if the kernel states it.
static uint64_t sample_given(const sample *at, const cf_ssa_value *value) {
    const cf_kernel *kernel = at->model->compiler->kernel;
    const cf_register_row *row = &kernel->rows[value->row];
    const cf_function *entry = kernel->routines->function;
    if (value->row == cf_routine_in_hand(at->model->compiler)->frame.row) return 0;
    const uint64_t bits = made_up_bits(at, value->row, true);
    if (row->kind != CF_SPECIAL_ROW) return cf_extend(bits, row->bits, false);
    static const char *const places[] = {"%tid.x", "%tid.y", "%tid.z"}, *const sizes[] = {"%ntid.x", "%ntid.y",
                                                                                          "%ntid.z"};
    const uint64_t most = entry->most_threads ? entry->most_threads : MOST_THREADS;
    for (size_t axis = 0; axis < 3; axis++) {
        const uint64_t required = entry->entry.required_block[axis];
        if (is_special(row, places[axis])) return bits % (required ? required : most);
        if (is_special(row, sizes[axis])) return required ? required : 1 + bits % most;
    }
    if (is_special(row, "%laneid") || is_special(row, "%warpid")) return bits % CF_LANES;
    return bits % (is_special(row, "%ctaid.x") ? INT32_MAX : UINT16_MAX);
}

static void record(const sample *at, cf_ssa_value *value, uint64_t bits) {
    if (!at->number) value->first_sample = bits;
    value->varies |= bits != value->first_sample;
    value->bits = bits;
}

static uint64_t identity_of(const cf_ptxas_model *model, const cf_ssa_value *value) {
    const uint64_t place = value->step ? (uint64_t)(value->step - model->steps) : value->block->rank;
    return mix(place << 2 | value->kind) + value->row;
}

static void record_anything(const sample *at, cf_ssa_value *value, uint64_t bits) {
    const unsigned width = at->model->compiler->kernel->rows[value->row].bits;
    value->bits = width == 1 ? mix(bits + at->number) % 2 : cf_extend(bits, width, false);
    value->varies = true;
}

// ptxas does not reason about the results of float arithmetic, even for a factor of 0.
static bool is_float_arithmetic(const cf_form *form) {
    const bool only_moves = form->opcode == CF_OP_MOV || form->opcode == CF_OP_SELP;
    return !only_moves && form->to && (cf_is_float(form->to->dtype) || cf_is_float(form->from->dtype));
}

bool cf_has_varying_source(const cf_step *step) {
    for (size_t i = 0; i < step->statement->count; i++)
        if (step->reads[i] && step->reads[i]->same.value->varies) return true;
    return false;
}

static void note_copies(const sample *at, cf_ssa_value *value) {
    const cf_step *step = value->step;
    const unsigned width = step->statement->operands[value->item].bits;
    const uint64_t signs = width == 32 ? 0x80008000 : UINT64_C(1) << (width - 1); // With that of a lower f16.
    const uint64_t compared = step->statement->form->opcode == CF_OP_XOR ? ~signs : UINT64_MAX;
    if (!at->number) value->may_copy = UINT8_MAX;
    for (size_t i = 0; i < CF_MIN(step->statement->count, 8U); i++) {
        if (!step->reads[i] || (step->reads[i]->same.value->bits ^ value->bits) & compared)
            value->may_copy &= (uint8_t) ~(1U << i);
    }
}

// The value that the latest store in the text put at a local load's fixed address, or NULL.
static const cf_ssa_value *stored_value(const sample *at, const cf_ssa_value *loaded) {
    uint64_t wanted, slot;
    if (!cf_local_slot(loaded->step, loaded->item, &wanted)) return NULL;
    for (const cf_step *store = at->model->local_stores; store; store = store->next_local_store, at->model->work++)
        for (size_t i = 1; store < loaded->step && i < store->statement->count; i++)
            if (cf_local_slot(store, i, &slot) && slot == wanted) return store->reads[i]->same.value;
    return NULL;
}

static void sample_result(const sample *at, cf_ssa_value *value) {
    const cf_step *step = value->step;
    const cf_form *form = step->statement->form;
    const uint64_t identity = identity_of(at->model, value);
    if (is_float_arithmetic(form) && form->is_lanewise && cf_has_varying_source(step)) {
        value->may_copy = 0;
        record_anything(at, value,
                        at->number < FULL_SAMPLES ? random_bits(at, identity) : made_up_bits(at, identity, false));
    } else if (cf_can_evaluate(step->statement)) {
        record(at, value, cf_evaluate(step, value->item));
        note_copies(at, value);
    } else {
        const bool is_shuffled = form->opcode == CF_OP_SHFL && value->item == 0;
        const cf_ssa_value *source = is_shuffled ? cf_read_value(step, CF_O_A) : stored_value(at, value);
        if (source && !source->varies)
            record(at, value, source->bits);
        else
            record_anything(at, value, made_up_bits(at, identity, form->spaces[0] != CF_PARAM && at->number / 8 % 2));
    }
}

// A loop that may be unrolled fully is sampled in its first trip. A join takes each way in by turns.
static void sample_merge(const sample *at, cf_ssa_value *merge) {
    const cf_basic_block *block = merge->block;
    if (block->loop == block && !cf_may_unroll_fully(block)) {
        record_anything(at, merge, made_up_bits(at, identity_of(at->model, merge), true));
        return;
    }
    const cf_ssa_value *chosen = NULL;
    cf_ssa_value *const *input = merge->inputs;
    uint64_t ways = 0;
    for (const cf_edge *edge = block->in; edge; edge = edge->next_in, input++) {
        if (!edge->is_open || cf_goes_back(edge)) continue;
        ways++;
        if (random_bits(at, (uint64_t)block->rank << 32 | ways) % ways == 0) chosen = (*input)->same.value;
        merge->varies |= (*input)->same.value->varies;
    }
    record(at, merge, chosen ? chosen->bits : 0);
}

static bool is_wanted(const sample *at, const cf_ssa_value *value) {
    return at->number < FULL_SAMPLES ? value->is_live : value->is_sampled;
}

static void sample_step(const sample *at, const cf_step *step) {
    for (size_t i = 0; i < step->statement->count; i++) {
        cf_ssa_value *written = step->writes[i];
        if (!written) continue;
        if (is_wanted(at, cf_result_of(step, i))) sample_result(at, cf_result_of(step, i));
        if (written->kind != CF_MIXTURE || !is_wanted(at, written)) continue;
        const bool runs = step->guard->same.value->bits != step->statement->guard.negated;
        record(at, written, written->inputs[runs ? 0 : 1]->same.value->bits);
    }
}

// ptxas can count a loop's trips unless each of its exits varies, even in the first trip.
static void judge_loops(cf_ptxas_model *model) {
    CF_EACH_BLOCK(block, model) block->has_varying_exits = true;
    CF_EACH_BLOCK(block, model) {
        const cf_ssa_value *condition = block->is_reached ? cf_branch_condition(block) : NULL;
        if (!condition || condition->varies || condition->is_constant) continue;
        CF_EACH_WAY_OUT(edge, block)
            for (cf_basic_block *loop = block->loop; loop && !cf_is_in_loop(edge->to, loop); loop = loop->outer)
                loop->has_varying_exits = false;
    }
}

static void want(cf_ssa_value **pending, const cf_ssa_value *read) {
    cf_ssa_value *value = read ? read->same.value : NULL;
    if (!value || value->is_constant || value->is_sampled) return;
    value->is_sampled = true;
    value->next_to_visit = *pending;
    *pending = value;
}

static void want_if_unsure(cf_ssa_value **pending, const cf_ssa_value *read) {
    if (read && !read->same.value->varies) want(pending, read);
}

// Guards, selections and float sources matter. False if all of them are known to vary.
static bool choose_values(cf_ptxas_model *model) {
    cf_ssa_value *pending = NULL;
    CF_EACH_BLOCK(block, model) {
        CF_EACH_STEP(step, block) {
            if (!step->is_live) continue;
            const cf_form *form = step->statement->form;
            want_if_unsure(&pending, step->guard);
            if (form->opcode != CF_OP_SELP && !(is_float_arithmetic(form) && form->is_lanewise)) continue;
            for (size_t i = 0; i < step->statement->count; i++) want_if_unsure(&pending, step->reads[i]);
        }
    }
    const bool wants_any = pending;
    while (pending) {
        const cf_ssa_value *value = pending;
        pending = value->next_to_visit;
        for (size_t i = 0; i < value->input_count; i++) want(&pending, value->inputs[i]);
        if (!value->step) continue;
        want(&pending, value->step->guard);
        if (value->kind != CF_RESULT || (value->varies && is_float_arithmetic(value->step->statement->form))) continue;
        for (size_t i = 0; i < value->step->statement->count; i++) want(&pending, value->step->reads[i]);
    }
    return wants_any;
}

static void take_sample(const sample *at) {
    for (cf_ssa_value *value = at->model->given; value; value = value->next)
        if (!value->is_constant) record(at, value, sample_given(at, value));
    CF_EACH_BLOCK(block, at->model) {
        if (!block->is_reached) continue;
        for (cf_ssa_value *merge = block->merges; merge; merge = merge->next)
            if (is_wanted(at, merge)) sample_merge(at, merge);
        CF_EACH_STEP(step, block) sample_step(at, step);
    }
}

bool cf_sample(cf_ptxas_model *model) {
    for (cf_step *step = model->steps; step < model->steps + model->step_count; step++) {
        const cf_form *form = step->statement->form;
        if (!step->is_live || form->opcode != CF_OP_ST ||
            (form->spaces[0] != CF_LOCAL && form->spaces[0] != CF_GENERIC))
            continue;
        if (!cf_routine_in_hand(model->compiler)->frame_bytes) break;
        step->next_local_store = model->local_stores;
        model->local_stores = step;
    }
    for (sample at = {.model = model}; at.number < MOST_SAMPLES; at.number++) {
        if (at.number == FULL_SAMPLES && !choose_values(model)) break;
        take_sample(&at);
        judge_loops(model);
        if (!cf_spend(model, model->step_count)) return false;
    }
    return true;
}
