#include "conformance/explain/terms.h"

#include "conformance/families/family.h"
#include "ops/judging/tally.h"

// Fitting keeps a few dozen elements' terms in memory at once.
enum { MOST_TERMS = 1 << 19 };

static double read_height(const cf_model *model) {
    double sum = 0, height = 0;
    for (size_t i = 0; i < model->series->count; i++) {
        sum += model->terms.values[i];
        height = CF_MAX(height, fabs(sum));
    }
    return height;
}

static double read_count(const cf_model *model) {
    size_t count = 0;
    for (size_t i = 0; i < model->series->count; i++) count += model->terms.values[i] != 0;
    return (double)count;
}

static double read_best(const cf_model *model) {
    const size_t best = cf_best_term(model);
    return best == SIZE_MAX ? NAN : model->direction * model->terms.shares[best];
}

static const cf_gauge gauges_of_sums[] = {
    {"the number of terms that are not zero", read_count}, {"the largest running sum", read_height}, {0}};
static const cf_gauge gauges_of_choices[] = {{"the value that should win", read_best}, {0}};

static const cf_terms *terms_of(const cf_op *op) {
    for (const cf_terms *row = cf_family_of(op)->terms; row && row->ops; row++)
        if (cf_spelled(row->ops, op->name)) return row;
    return NULL;
}

bool cf_has_terms(const cf_op *op) { return terms_of(op); }

cf_model *cf_model_open(const cf_call *call, size_t result, cf_arena *arena, cf_error *error) {
    const cf_terms *row = terms_of(call->op);
    cf_model *model = row ? cf_alloc(arena, 1, sizeof *model, error) : NULL;
    if (!model) return NULL;
    *model = (cf_model){call, result, arena, error, .list = row->list};
    if (!row->open(model)) return NULL;
    if (model->kind == CF_SUM) model->gauges = gauges_of_sums;
    if (model->kind == CF_BEST && model->direction != 0) model->gauges = gauges_of_choices;
    model->term_count = cf_series_start(model, model->series_count);
    if (!model->series[0].count || model->term_count > MOST_TERMS) return NULL;
    model->terms.values = cf_alloc(arena, model->term_count, sizeof(double), error);
    model->terms.shares = cf_alloc(arena, model->term_count, sizeof(double), error);
    return model->terms.values && model->terms.shares ? model : NULL;
}

bool cf_model_combines(cf_model *model, cf_operator op, cf_dtype accumulator) {
    if (op == CF_ADD) {
        model->roundoff_of_step = cf_is_float(accumulator) ? cf_roundoff(accumulator) : 0;
        return true;
    }
    model->kind = CF_BEST;
    model->direction = op == CF_MAXIMUM ? 1 : -1;
    return op == CF_MAXIMUM || op == CF_MINIMUM;
}

cf_slip cf_slip_of(size_t way) {
    const size_t step = (size_t)1 << way % CF_SLIPPED_BITS;
    return (const cf_slip[]){
        {step}, {-step}, {0, step}, {.cleared = 2 * step - 1}, {.cleared = ~(2 * step - 1)}}[way / CF_SLIPPED_BITS];
}

cf_text cf_slip_text(cf_slip slip, const char *index) {
    if (slip.cleared & 1) return cf_format("%s rounded down to a multiple of %zu", index, slip.cleared + 1);
    if (slip.cleared) return cf_format("%s modulo %zu", index, ~slip.cleared + 1);
    if (slip.flips) return cf_format("%s xor %zu", index, slip.flips);
    const bool is_back = slip.shift > SIZE_MAX / 2;
    return cf_format("%s %c %zu", index, is_back ? '-' : '+', is_back ? -slip.shift : slip.shift);
}

bool cf_may_have_stale_tile(const cf_model *model, double *out_due) {
    return model->series->count <= CF_MOST_TERMS_FOR_STALE_TILES;
}

cf_slip cf_stale_tile_of(const cf_model *model, size_t way) {
    const size_t tile = (size_t)16 << way % CF_STALE_SIZES, lag = 1 + way / CF_STALE_SIZES % CF_STALE_LAGS;
    const size_t place = way / CF_STALE_SIZES / CF_STALE_LAGS, last = (model->series->count - 1) / tile;
    return (cf_slip){
        .shift = -(lag * tile), .first = (place ? lag + place - 1 : CF_MAX(last, lag)) * tile, .length = tile};
}

cf_text cf_stale_tile_text(const cf_model *model, size_t way, const char *subject) {
    const cf_slip slip = cf_stale_tile_of(model, way);
    const size_t last = CF_MIN(slip.first + slip.length, model->series->count) - 1;
    return cf_format(
        "a stale tile, as after a missing wait or barrier: where %s %zu to %zu is due, %s read at %zu to %zu",
        model->series->prefix, slip.first, last, subject, slip.first + slip.shift, last + slip.shift);
}

cf_position cf_position_of(const cf_model *model, size_t element) {
    if (model->locate) return model->locate(model, element);
    const cf_shape *shape = &model->call->out[model->result]->shape;
    const size_t row = shape->rank ? element / shape->extent[shape->rank - 1] : 0;
    return (cf_position){{{"row", (int64_t)row}}, 1, model->series->count};
}

size_t cf_hidden_series(const cf_model *model) {
    for (size_t i = 1; i < model->series_count; i++)
        if (model->series[i].hidden && model->series[i].prefix) return i;
    return 0;
}

size_t cf_series_start(const cf_model *model, size_t series) {
    size_t start = 0;
    for (size_t i = 0; i < series; i++) start += model->series[i].count;
    return start;
}

cf_term_sum cf_sum_terms(const cf_model *model, size_t first, size_t end) {
    const cf_term_list terms = model->terms;
    double values = 0, shares = 0, squares = 0;
#pragma omp simd reduction(+ : values, shares, squares)
    for (size_t i = first; i < end; i++) {
        values += terms.values[i];
        shares += terms.shares[i];
        squares += terms.values[i] * terms.values[i];
    }
    return (cf_term_sum){values, shares, squares};
}

cf_term_sum cf_sum_due_terms(const cf_model *model) {
    cf_term_sum total = {.shares = model->kind == CF_SUM};
    for (size_t i = 0, first = 0; i < model->series_count; first += model->series[i++].count) {
        if (model->series[i].hidden) continue;
        const cf_term_sum part = cf_sum_terms(model, first, first + model->series[i].count);
        total.values += part.values;
        total.shares += part.shares;
        total.squares += part.squares;
    }
    return total;
}

static bool is_hidden(const cf_model *model, size_t place) {
    const cf_series *series = model->series;
    for (; place >= series->count; series++) place -= series->count;
    return series->hidden;
}

size_t cf_best_term(const cf_model *model) {
    const double *ranks = model->terms.shares;
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < model->term_count; i++)
        if (!isnan(ranks[i]) && !is_hidden(model, i) && (best == SIZE_MAX || ranks[i] >= ranks[best])) best = i;
    return best;
}

bool cf_may_choose(const cf_model *model, size_t element, double value) {
    cf_model_list(model, element);
    const size_t best = cf_best_term(model);
    for (size_t i = 0; best != SIZE_MAX && i < model->term_count; i++)
        if (model->terms.shares[i] == model->terms.shares[best] && model->terms.values[i] == value) return true;
    return false;
}
