#include "conformance/report/picture.h"

#include "conformance/explain/region.h"
#include "conformance/files/json.h"
#include "conformance/report/page_parts.h"
#include "conformance/verdict/verdict.h"

#include <math.h>

CF_EMBED(cf_picture_html, "conformance/report/picture.html");
CF_EMBED(cf_picture_js, "conformance/report/picture.js");

// A cell is one character, and stands for the worst of its elements. So many leave half of the 2 MB for the rest.
enum { MOST_CELLS = 1000 * 1000, LONGEST_SIDE = 512, MOST_CHOICES = 256 };

// A cell's level, which picture.js reads from the JSON. Between EXACT and DOUBTED, each level doubles the share, and a
// share above 1 is above AT_ALLOWANCE. The characters from FIRST_CHARACTER on need no escape, in JSON or in HTML.
enum { UNDEFINED, EXACT, AT_ALLOWANCE = 11, DOUBTED = 27, NO_SCALE, FIRST_CHARACTER = '?' };

static int level_of(float share) {
    if (share == 0) return EXACT;
    if (!isfinite(share)) return NO_SCALE;
    int exponent;
    // A power of two belongs to the level that it ends.
    const int doublings = frexpf(share, &exponent) == 0.5f ? exponent - 1 : exponent;
    return CF_MAX(CF_MIN(AT_ALLOWANCE + doublings, DOUBTED - 1), EXACT + 1);
}

bool cf_picture_prepare(cf_expectation *outputs, size_t count, cf_arena *arena, cf_error *error) {
    for (cf_expectation *output = outputs; output < outputs + count; output++) {
        output->rule.shares = cf_alloc(arena, output->tensor.count, sizeof(float), error);
        output->rule.doubted = cf_alloc(arena, output->tensor.count, 1, error);
        if (!output->rule.shares || !output->rule.doubted) return false;
    }
    return true;
}

// The picture runs down the axis that kernels cut into tiles, and across the last. The others are chosen from lists.
static size_t vertical_axis(const cf_value *value, const cf_shape *shape) {
    size_t found = 0;
    for (size_t axis = 0; axis + 1 < shape->rank; axis++) {
        if (shape->extent[axis] < 2) continue;
        if (cf_spelled("queries tokens keys", cf_axis_name(value, axis).text)) return axis;
        found = axis;
    }
    return found;
}

// Doubles the steps until the cells fit. Heads and batches stay apart for as long as they can.
static void choose_steps(const cf_shape *shape, size_t vertical, size_t most_cells, size_t steps[]) {
    enum { SHORTEST_SIDE = 32 };
    for (size_t axis = 0; axis < shape->rank; axis++) {
        const size_t longest = axis == vertical || axis + 1 == shape->rank ? LONGEST_SIDE : MOST_CHOICES;
        for (steps[axis] = 1; steps[axis] * longest < shape->extent[axis];) steps[axis] *= 2;
    }
    for (;;) {
        size_t cells = 1, coarsest = 0, most = 0;
        for (size_t axis = 0; axis < shape->rank; axis++) {
            const size_t count = cf_ceil_div(shape->extent[axis], steps[axis]);
            const bool is_long_side = (axis == vertical || axis + 1 == shape->rank) && count > SHORTEST_SIDE;
            const size_t urgency = count + (is_long_side ? MOST_CHOICES : 0);
            cells *= count;
            if (urgency > most) coarsest = axis;
            most = CF_MAX(most, urgency);
        }
        if (cells <= most_cells) return;
        steps[coarsest] *= 2;
    }
}

// A doubted element comes between those that pass and those that fail.
static int rank_of(int level) { return level == DOUBTED ? 2 * AT_ALLOWANCE + 1 : 2 * level; }

static void fill_cells(const cf_expectation *output, const cf_shape *shape, const size_t steps[], char *cells) {
    const size_t last = shape->rank - 1, length = shape->extent[last];
    const uint8_t *undefined = output->value->tensor.undefined;
    for (size_t first = 0; first < output->tensor.count; first += length) {
        size_t start = 0;
        for (size_t axis = 0; axis < last; axis++)
            start = (start + first / cf_axis_stride(shape, axis) % shape->extent[axis] / steps[axis]) *
                    cf_ceil_div(shape->extent[axis + 1], steps[axis + 1]);
        for (size_t i = 0; i < length; i++) {
            if (undefined && undefined[first + i]) continue;
            const float share = output->rule.shares[first + i];
            const int level = output->rule.doubted[first + i] && share <= 1 ? DOUBTED : level_of(share);
            char *cell = &cells[start + i / steps[last]];
            if (rank_of(level) > rank_of(*cell)) *cell = (char)level;
        }
    }
}

static json_t *describe_output(const cf_expectation *output, size_t most_cells, cf_arena *arena, cf_error *error) {
    const cf_shape *own = &output->value->tensor.shape, shape = own->rank ? *own : (cf_shape){1, {1}};
    const size_t vertical = shape.rank > 1 ? vertical_axis(output->value, &shape) : SIZE_MAX;
    size_t steps[CF_MAX_RANK], count = 1;
    choose_steps(&shape, vertical, most_cells, steps);
    json_t *axes = json_array();
    for (size_t axis = 0; axis < shape.rank; axis++) {
        const cf_text name = own->rank ? cf_axis_name(output->value, axis) : cf_format("elements");
        count *= cf_ceil_div(shape.extent[axis], steps[axis]);
        json_array_append_new(axes, json_pack("{s:s, s:s, s:I, s:I, s:b}", "name", name.text, "one",
                                              cf_singular(name.text).text, "extent", (json_int_t)shape.extent[axis],
                                              "step", (json_int_t)steps[axis], "vertical", axis == vertical));
    }
    char *cells = cf_alloc(arena, count + 1, 1, error);
    if (cells) fill_cells(output, &shape, steps, cells);
    for (size_t i = 0; cells && i < count; i++) cells[i] += FIRST_CHARACTER;
    return json_pack("{s:s, s:o, s:s}", "name", output->tensor.name, "axes", axes, "cells", cells);
}

// Another rule has not asked the judge yet.
static bool find_shares(const cf_expectation *outputs, size_t count, const cf_expectation *output) {
    cf_expectation judged = *output;
    cf_comparison comparison;
    judged.rule = (cf_compare_rule){CF_BY_ALLOWED, .detail = CF_TERSE, .shares = output->rule.shares,
                                    .doubted = output->rule.doubted};
    return output->rule.kind == CF_BY_ALLOWED || cf_compare_among(outputs, count, &judged, &comparison);
}

bool cf_picture_print(const cf_expectation *outputs, size_t count, const json_t *verdict, const char *text, FILE *out,
                      cf_error *error) {
    // Of the report, whose notes may name any number of unused keys.
    enum { LONGEST_TEXT = 50 * 1000 };
    cf_arena arena = {0};
    json_t *described = json_array();
    const char *shown = cf_arena_format(&arena, error, "%.*s", LONGEST_TEXT, text);
    bool ok = shown;
    for (const cf_expectation *output = outputs; ok && output < outputs + count; output++)
        ok = !output->tensor.count ||
             (find_shares(outputs, count, output) &&
              json_array_append_new(described, describe_output(output, MOST_CELLS / count, &arena, error)) == 0);
    if (ok) {
        const json_t *explanation = json_object_get(verdict, "explanation");
        const char *rest = cf_page_print_until(cf_picture_html, "/* data */", out);
        cf_page_print_json(json_pack("{s:O, s:O, s:O?, s:O?, s:o, s:O, s:{s:i, s:i, s:i, s:i, s:i}}", "op",
                                     json_object_get(verdict, "op"), "status", json_object_get(verdict, "status"),
                                     "summary", json_object_get(explanation, "summary"), "rows",
                                     json_object_get(explanation, "rows"), "text", cf_json_text(shown), "outputs",
                                     described, "levels", "first", FIRST_CHARACTER, "exact", EXACT, "allowance",
                                     AT_ALLOWANCE, "doubted", DOUBTED, "noScale", NO_SCALE),
                           out);
        rest = cf_page_print_until(rest, "/* picture.js */", out);
        fputs(cf_picture_js, out);
        fputs(rest, out);
    }
    json_decref(described);
    cf_arena_release(&arena);
    return ok;
}
