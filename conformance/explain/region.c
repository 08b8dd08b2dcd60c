#include "conformance/explain/region.h"

#include "conformance/explain/attempt.h"
#include "conformance/explain/terms.h"
#include "conformance/families/family.h"

enum { LISTED_RANGES = 6 };

static bool differs(const cf_tensor *own, const cf_tensor *theirs, size_t i) {
    const uint64_t a = cf_get(own, i), b = cf_get(theirs, i);
    return a != b && !(cf_is_nan(own->dtype, a) && cf_is_nan(own->dtype, b));
}

// Marks the positions of one run along the last axis.
static void mark_line(cf_region *region, size_t first, size_t length) {
    const cf_shape *shape = &region->output->tensor.shape;
    if (!shape->rank || !memchr(region->wrong + first, 1, length)) return;
    for (size_t i = 0; i < length; i++) region->hit[shape->rank - 1][i] |= region->wrong[first + i];
    for (size_t axis = shape->rank - 1, line = first / length; axis-- > 0; line /= shape->extent[axis])
        region->hit[axis][line % shape->extent[axis]] = true;
}

bool cf_region_find(cf_region *region, const cf_expectation *output, const uint8_t *rejected, cf_arena *arena,
                    cf_error *error) {
    const cf_tensor *own = &output->value->tensor;
    const cf_shape *shape = &own->shape;
    *region = (cf_region){output, cf_alloc(arena, own->count, 1, error)};
    if (!region->wrong) return false;
    for (size_t axis = 0; axis < shape->rank; axis++) {
        region->hit[axis] = cf_alloc(arena, shape->extent[axis], sizeof(bool), error);
        if (!region->hit[axis]) return false;
    }
    for (size_t i = 0; i < own->count; i++) {
        if (own->undefined && own->undefined[i]) continue;
        region->wrong[i] = rejected ? rejected[i] != 0 : differs(own, &output->tensor, i);
        region->wrong_count += region->wrong[i];
        region->defined_count++;
    }
    const size_t length = shape->rank ? shape->extent[shape->rank - 1] : 1;
    for (size_t first = 0; first < own->count; first += length) mark_line(region, first, length);
    for (size_t axis = 0; axis < shape->rank; axis++)
        for (size_t i = 0; i < shape->extent[axis]; i++) region->hit_count[axis] += region->hit[axis][i];
    return true;
}

static double error_at(const cf_expectation *output, size_t i) {
    return fabs(cf_number_at(&output->value->tensor, i) - cf_number_at(&output->tensor, i));
}

bool cf_region_drop_strays(cf_region *region, cf_arena *arena, cf_error *error) {
    enum { SMALLER_BY = 16 };
    const cf_tensor *own = &region->output->value->tensor;
    const size_t length = own->shape.rank ? own->shape.extent[own->shape.rank - 1] : 1;
    double total = 0;
    size_t strays = 0;
    if (!cf_call_unit(region->output->value->producer)) return true;
    for (size_t i = 0; i < own->count; i++)
        if (region->wrong[i]) total += error_at(region->output, i);
    const double limit = total / (double)region->wrong_count / SMALLER_BY;
    uint8_t *kept = cf_alloc(arena, own->count, 1, error);
    if (!kept) return false;
    for (size_t first = 0; first < own->count; first += length) {
        bool is_stray = true;
        for (size_t i = first; is_stray && i < first + length; i++)
            is_stray = !region->wrong[i] || error_at(region->output, i) < limit;
        if (!is_stray) memcpy(kept + first, region->wrong + first, length);
        for (size_t i = first; is_stray && i < first + length; i++) strays += region->wrong[i];
    }
    if (!strays || !isfinite(limit)) return true;
    const bool found = cf_region_find(region, region->output, kept, arena, error);
    region->stray_count = strays;
    return found;
}

bool cf_region_of_large_errors(cf_region *region, const cf_expectation *output, cf_arena *arena, cf_error *error) {
    const cf_tensor *own = &output->value->tensor;
    const cf_residual residual = cf_residual_of(own, &output->tensor);
    const double least = sqrt(residual.squares / (double)own->count) / 2;
    uint8_t *is_large = cf_alloc(arena, own->count, 1, error);
    for (size_t i = 0; is_large && i < own->count; i++) is_large[i] = isnan(cf_number_at(&output->tensor, i));
    const bool has_nans = is_large && memchr(is_large, 1, own->count);
    for (size_t i = 0; is_large && !has_nans && i < own->count; i++)
        is_large[i] = differs(own, &output->tensor, i) && !(error_at(output, i) < least);
    return is_large && cf_region_find(region, output, is_large, arena, error);
}

bool cf_region_holds(const cf_region *region, size_t element) {
    const cf_shape *shape = &region->output->tensor.shape;
    for (size_t axis = shape->rank; axis-- > 0; element /= shape->extent[axis])
        if (!region->hit[axis][element % shape->extent[axis]]) return false;
    return region->wrong_count;
}

bool cf_region_is_whole(const cf_region *region) {
    const cf_shape *shape = &region->output->tensor.shape;
    for (size_t axis = 0; axis < shape->rank; axis++)
        if (region->hit_count[axis] < shape->extent[axis]) return false;
    return true;
}

cf_text cf_axis_name(const cf_value *value, size_t axis) {
    const cf_text name = cf_call_axis_name(value->producer, CF_FIRST_RESULT + value->result, axis);
    const cf_op *op = value->producer->op;
    const size_t from_end = value->tensor.shape.rank - axis;
    if (name.text[0]) return name;
    const cf_family *family = cf_family_of(op);
    const char *noun = family->axis_noun ? family->axis_noun(value->producer, value->result, axis) : NULL;
    if (noun) return cf_format("%s", noun);
    if (op->locate && op->locate(value->producer, 1).slot == 1 && from_end <= 2)
        return cf_format(from_end == 2 ? "lanes" : "slots");
    const cf_setting *lane_axis = cf_call_setting(value->producer, "axis");
    if (op->locate && lane_axis && (size_t)lane_axis->integer == axis) return cf_format("lanes");
    return cf_format("positions on axis %zu", axis);
}

cf_text cf_singular(const char *plural) {
    const char *end = strstr(plural, " on ") ? strstr(plural, " on ") : plural + strlen(plural);
    const int length = (int)(end - plural);
    if (length > 3 && strncmp(end - 3, "ies", 3) == 0) return cf_format("%.*sy%s", length - 3, plural, end);
    return cf_format("%.*s%s", length - (length > 3 && strncmp(end - 3, "hes", 3) == 0 ? 2 : 1), plural, end);
}

// The smallest period, seen at least twice, in which the same places are hit; 0 if there is none.
static size_t period_of(const bool *hit, size_t extent) {
    for (size_t period = 2; period <= CF_LARGEST_TILE && 2 * period <= extent; period *= 2)
        if (memcmp(hit, hit + period, extent - period) == 0) return period;
    return 0;
}

cf_text cf_positions_text(const bool *hit, size_t extent) {
    const size_t period = period_of(hit, extent), length = period ? period : extent;
    cf_text text = {0};
    size_t ranges = 0;
    for (size_t first = 0, end; first < length && ranges <= LISTED_RANGES; first = end + 1) {
        for (end = first; end < length && hit[end];) end++;
        if (end == first) continue;
        if (ranges++ == LISTED_RANGES) {
            cf_append(&text, ", ...");
            break;
        }
        cf_append(&text, "%s%zu", ranges > 1 ? ", " : "", first);
        if (end > first + 1) cf_append(&text, "-%zu", end - 1);
    }
    if (period) cf_append(&text, " of every %zu", period);
    return text;
}

static cf_text part_text(const cf_region *region, size_t axis) {
    const bool *hit = region->hit[axis];
    const size_t extent = region->output->tensor.shape.extent[axis];
    cf_text name = cf_axis_name(region->output->value, axis);
    if (region->hit_count[axis] == 1) name = cf_singular(name.text);
    if (period_of(hit, extent) == 2) return cf_format("the %s %s", hit[0] ? "even" : "odd", name.text);
    const bool needs_at = period_of(hit, extent) || strchr(name.text, ' ');
    return cf_format(needs_at ? "the %s at %s" : "%s %s", name.text, cf_positions_text(hit, extent).text);
}

cf_text cf_region_text(const cf_region *region) {
    const cf_shape *shape = &region->output->tensor.shape;
    cf_text text = {0};
    for (size_t axis = 0; axis < shape->rank; axis++)
        if (region->hit_count[axis] < shape->extent[axis])
            cf_append(&text, "%s%s", text.text[0] ? " and " : "", part_text(region, axis).text);
    return text;
}

static void append_tile(cf_text *text, const bool *hit, size_t extent, size_t count) {
    const size_t first = (size_t)((const bool *)memchr(hit, 1, extent) - hit), end = first + count;
    if (count < 2 || memchr(hit + first, 0, count)) return;
    size_t tile = CF_SMALLEST_TILE;
    while (tile < count) tile *= 2;
    if (tile > CF_LARGEST_TILE || first % tile) return;
    if (end == extent)
        cf_append(text, ", which is the last%s tile of %zu", count < tile ? ", partial" : "", tile);
    else if (count == tile)
        cf_append(text, ", which is one tile of %zu", tile);
}

cf_text cf_region_axis_text(const cf_region *region, size_t axis) {
    const size_t extent = region->output->tensor.shape.extent[axis], count = region->hit_count[axis];
    if (!count || count == extent) return (cf_text){0};
    cf_text text = cf_format("%s: %zu of %zu, at %s", cf_axis_name(region->output->value, axis).text, count, extent,
                             cf_positions_text(region->hit[axis], extent).text);
    append_tile(&text, region->hit[axis], extent, count);
    return text;
}
