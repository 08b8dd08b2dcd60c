// Running a statement that ptxas changes, or may change. Other statements never come here.
#include "interp/ptx/choice.h"

#include "interp/machine/machine.h"
#include "interp/units/alu/approximate.h"
#include "interp/units/alu/instruction.h"

typedef struct {
    uint64_t of[2];
} sources;

static sources sources_of(const cf_warp *warp, const cf_statement *statement, uint32_t lane) {
    const cf_register *a = cf_items(statement, CF_O_A), *b = cf_items(statement, CF_O_B);
    return (sources){
        {cf_lane_value(warp, a, lane), cf_item_count(statement, CF_O_B) ? cf_lane_value(warp, b, lane) : 0}};
}

static float as_f32(uint64_t bits) { return cf_f32_from_bits((uint32_t)bits); }

bool cf_run_scaled(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_register *result = cf_items(statement, CF_O_D);
    CF_EACH_LANE(lane, lanes) {
        const sources in = sources_of(warp, statement, lane);
        const float scale = statement->choice->scale;
        cf_assign(warp, result, lane, cf_scaled_product(statement->form, as_f32(in.of[0]), as_f32(in.of[1]), scale));
    }
    return true;
}

bool cf_run_folded(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_register *result = cf_items(statement, CF_O_D);
    CF_EACH_LANE(lane, lanes) {
        const sources in = sources_of(warp, statement, lane);
        cf_assign(warp, result, lane, cf_approximate(statement->form, in.of[0], in.of[1], CF_BY_PTXAS));
    }
    return true;
}

static void copy_register(cf_warp *warp, const cf_register *to, const cf_register *from, uint32_t lanes) {
    if (lanes == CF_ALL_LANES && to->bits == from->bits && !from->negated)
        memcpy(warp->rows[to->row], warp->rows[from->row], sizeof *warp->rows * cf_ceil_div(to->bits, 32));
    else
        CF_EACH_LANE(lane, lanes) cf_assign(warp, to, lane, cf_lane_value(warp, from, lane));
}

static void keep_factors(cf_warp *warp, const cf_choice *choice, uint32_t lanes) {
    const cf_statement *written = &choice->written;
    for (size_t trip = choice->kept_trips - 1; trip > 0; trip--)
        for (size_t i = 0; i < 2; i++) copy_register(warp, &choice->kept[trip][i], &choice->kept[trip - 1][i], lanes);
    const cf_register *kept = choice->kept[0];
    if (!cf_ends_in_product(written->form)) {
        copy_register(warp, &kept[0], cf_items(written, CF_O_A), lanes);
        if (cf_item_count(written, CF_O_B)) copy_register(warp, &kept[1], cf_items(written, CF_O_B), lanes);
        return;
    }
    CF_EACH_LANE(lane, lanes) {
        const sources in = sources_of(warp, written, lane);
        float factors[2];
        cf_find_factors(written->form, in.of[0], in.of[1], choice->run == cf_run_folded ? CF_BY_PTXAS : CF_BY_UNIT,
                        factors);
        for (size_t i = 0; i < 2; i++) cf_assign(warp, &kept[i], lane, cf_f32_bits(factors[i]));
    }
}

// One element of each register that a choice involves.
typedef struct {
    sources in, factors;
    uint64_t result;
} elements;

static uint64_t element_of(const cf_word_type *type, uint64_t bits, unsigned place) {
    return bits >> (cf_element_bits(type) * place) & cf_all_bits(type->dtype);
}

// Whether the factors' product is what arrived, and would have given other bits had the statement taken it in.
static bool differs_if_taken(const cf_choice *choice, const cf_rival *rival, elements at) {
    const cf_form *form = choice->written.form, *of_product = rival->product->written.form;
    const cf_dtype dtype = form->to->dtype;
    const uint64_t a = at.factors.of[0], b = at.factors.of[1], sign = cf_sign_bit(dtype);
    const uint64_t product = dtype == CF_F32 && !of_product->mode
                                 ? cf_scaled_product(of_product, as_f32(a), as_f32(b), 1)
                                 : element_of(form->to, cf_ptx_execute(of_product, (uint64_t[]){a, b, 0}), 0);
    const uint64_t arrived = at.in.of[rival->side], other = at.in.of[!rival->side];
    if ((arrived ^ product) & ~sign || cf_is_nan(dtype, arrived)) return false;
    const uint64_t signed_a = a ^ arrived ^ product;
    if (form->opcode == CF_OP_MUL)
        return cf_scaled_product(form, as_f32(signed_a), as_f32(b), as_f32(other)) != at.result;
    const uint64_t minus = form->opcode == CF_OP_SUB ? sign : 0;
    const uint64_t terms[] = {rival->side ? signed_a ^ minus : signed_a, b, rival->side ? other : other ^ minus};
    const uint64_t fused = element_of(form->to, cf_ptx_execute(choice->fused_form, terms), 0);
    return fused != at.result && !cf_is_nan(dtype, other);
}

// The route may have moved the elements of a pair, so each of the product's is tried at each place.
static bool rival_differs(const cf_warp *warp, const cf_choice *choice, const cf_rival *rival, sources in,
                          uint64_t result, uint32_t lane) {
    const cf_word_type *type = choice->written.form->to;
    for (size_t trip = 0; trip < rival->product->kept_trips; trip++) {
        for (unsigned place = 0; place < type->lanes; place++) {
            for (unsigned origin = 0; origin < type->lanes; origin++) {
                elements at = {.result = element_of(type, result, place)};
                for (size_t i = 0; i < 2; i++) {
                    at.in.of[i] = element_of(type, in.of[i], place);
                    at.factors.of[i] =
                        element_of(type, cf_lane_value(warp, &rival->product->kept[trip][i], lane), origin);
                }
                if (differs_if_taken(choice, rival, at)) return true;
            }
        }
    }
    return false;
}

static bool differs_if_folded(const cf_choice *choice, sources in, uint64_t result) {
    const cf_form *form = choice->written.form;
    if (cf_approximate(form, in.of[0], in.of[1], CF_BY_PTXAS) != result) return true;
    if (!choice->kept_trips || !cf_ends_in_product(form) || cf_is_nan(CF_F32, result)) return false;
    // An addition has taken the factors, and so sees more of them than the result does.
    float by_unit[2], by_ptxas[2];
    cf_find_factors(form, in.of[0], in.of[1], CF_BY_UNIT, by_unit);
    cf_find_factors(form, in.of[0], in.of[1], CF_BY_PTXAS, by_ptxas);
    return by_unit[1] != by_ptxas[1];
}

// NULL, or why the lane's result is not certain.
static const char *find_doubt(const cf_warp *warp, const cf_choice *choice, sources in, uint64_t result,
                              uint32_t lane) {
    if (choice->may_be_folded && differs_if_folded(choice, in, result))
        return "may have an operand that ptxas finds to be constant, and would then be rounded correctly";
    const cf_form *form = choice->written.form;
    bool differs = choice->rival_count && cf_ptx_execute(form, (uint64_t[]){in.of[0], in.of[1], 0}) != result;
    for (size_t i = 0; !differs && i < choice->rival_count; i++)
        differs = rival_differs(warp, choice, &choice->rivals[i], in, result, lane);
    return differs ? "may or may not be fused with a product, as ptxas simplifies or unrolls, and the two choices gave "
                     "different bits"
                   : NULL;
}

static bool is_doubted(const cf_warp *warp, const cf_statement *statement) {
    const cf_grid *grid = warp->cluster->grid;
    return __atomic_load_n(&grid->doubts[statement - grid->kernel->code], __ATOMIC_RELAXED);
}

bool cf_run_with_choice(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_choice *choice = statement->choice;
    if (choice->kept_trips) keep_factors(warp, choice, lanes);
    if ((!choice->rival_count && !choice->may_be_folded) || is_doubted(warp, statement))
        return choice->run(warp, statement, lanes);
    sources in[CF_LANES];
    CF_EACH_LANE(lane, lanes) in[lane] = sources_of(warp, &choice->written, lane);
    if (!choice->run(warp, statement, lanes)) return false;
    CF_EACH_LANE(lane, lanes) {
        const char *doubt =
            find_doubt(warp, choice, in[lane], cf_lane_value(warp, cf_items(statement, CF_O_D), lane), lane);
        if (!doubt) continue;
        cf_doubt(warp, statement, doubt);
        break;
    }
    return true;
}
