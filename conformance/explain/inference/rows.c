#include "conformance/explain/inference/rows.h"

static size_t line_start(const cf_row_walk *walk, size_t element) {
    const cf_shape *shape = &walk->inference->own->shape;
    const size_t stride = cf_axis_stride(shape, walk->axis);
    return element - element / stride % shape->extent[walk->axis] * stride;
}

void cf_extend_row(cf_row_walk *walk, size_t element) {
    // Half of a large fit is enough for a few unknowns. The matrix unit's own roundings are a few of the output's.
    enum { USUAL_LENGTH = CF_LARGEST_FIT / 2, ROUNDINGS = 8, LEAST_FALL = 16 };
    const cf_inference *inference = walk->inference;
    const cf_shape *shape = &inference->own->shape;
    const size_t first = line_start(walk, element), stride = cf_axis_stride(shape, walk->axis);
    const size_t wanted =
        CF_MIN(inference->affordable, inference->model->table_count ? (size_t)CF_LARGEST_FIT : USUAL_LENGTH);
    for (size_t i = 0; i < shape->extent[walk->axis] && walk->sample.count < wanted; i++) {
        const size_t index = first + i * stride;
        if (inference->region->hit[walk->axis][i] && !cf_is_held(inference, index))
            walk->witnesses[walk->sample.count++] = cf_witness_at(inference, index);
    }
    walk->misfit = cf_mean_misfit(inference, NULL, walk->sample, SIZE_MAX);
    walk->limit = fmin(walk->misfit / LEAST_FALL, pow(ROUNDINGS * inference->roundoff, 2));
}

// A row of zeros or NaNs says nothing about its terms.
static bool take_row(cf_row_walk *walk, size_t element, bool is_wrong) {
    const cf_inference *inference = walk->inference;
    const cf_shape *shape = &inference->own->shape;
    const size_t first = line_start(walk, element), stride = cf_axis_stride(shape, walk->axis);
    const size_t number = walk->wrong_count + walk->right_count;
    bool has_wrong = false, has_number = false;
    for (size_t i = 0; i < number; i++)
        if (walk->starts[i] == first) return false;
    for (size_t i = 0; i < shape->extent[walk->axis]; i++) {
        has_wrong |= inference->region->wrong[first + i * stride];
        has_number |= isnormal(cf_number_at(inference->theirs, first + i * stride));
    }
    if (has_wrong != is_wrong || !has_number) return false;
    walk->starts[number] = first;
    walk->is_wrong = is_wrong;
    walk->at = cf_position_of(inference->model, element);
    walk->sample = (cf_sample){walk->witnesses};
    cf_extend_row(walk, element);
    return walk->sample.count;
}

bool cf_next_row(cf_row_walk *walk) {
    // A step that is coprime to the count comes to every element, in an order that covers the whole output early.
    enum { PRIME_STEP = 7919 };
    const cf_inference *inference = walk->inference;
    if (!cf_has_sums(inference) || inference->model->group_of || inference->model->kind == CF_LOG ||
        walk->axis >= inference->own->shape.rank)
        return false;
    const cf_sample wrong = inference->fitted,
                    right = inference->outside.count ? inference->outside : inference->inside;
    while (walk->next < wrong.count + right.count && walk->right_count < CF_RIGHT_ROWS) {
        if (walk->wrong_count == CF_WRONG_ROWS) walk->next = CF_MAX(walk->next, wrong.count);
        const bool is_wrong = walk->next < wrong.count;
        const cf_sample from = is_wrong ? wrong : right;
        if (!from.count) break;
        if (!take_row(walk, from.items[walk->next++ * PRIME_STEP % from.count].index, is_wrong)) continue;
        ++*(is_wrong ? &walk->wrong_count : &walk->right_count);
        return true;
    }
    return false;
}

double cf_row_tolerance(const cf_row_walk *walk, double least) {
    const double by_chance = CF_SIGMAS * CF_SIGMAS / (double)walk->sample.count;
    return least * (1 + 2 * by_chance) + pow(walk->inference->roundoff / CF_SIGMAS, 2);
}

cf_text cf_row_name(const cf_position *at) {
    cf_text text = {0};
    for (size_t i = 0; i < at->naming; i++)
        cf_append(&text, "%s%s %" PRId64, i ? " of " : "", at->indices[i].name, at->indices[i].value);
    return text;
}

cf_text cf_list_text(const double *values, size_t count) {
    enum { LISTED = 8 };
    cf_text text = {0};
    for (size_t i = 0; i < CF_MIN(count, (size_t)LISTED); i++) cf_append(&text, "%s%.3g", i ? ", " : "", values[i]);
    if (count > LISTED) cf_append(&text, ", ...");
    return text;
}
