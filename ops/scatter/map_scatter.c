// map_scatter: copies each element to the place that expressions of its coordinates name.
#include "ops/scatter/ops.h"
#include "ops/scatter/scatter.h"

enum { INPUT, OUTPUT };

static bool prepare(cf_call *call) {
    static const char *const names[CF_MAX_RANK] = {"i0", "i1", "i2", "i3", "i4",  "i5",
                                                   "i6", "i7", "i8", "i9", "i10", "i11"};
    cf_map_scatter_plan *plan = call->plan;
    const cf_tensor *input = call->in[INPUT], *output = call->in[OUTPUT];
    const cf_node *mapping = cf_attribute(call, "mapping");
    if (input->dtype != output->dtype)
        return cf_fail_dtype(call, INPUT, "'input' is %s, but 'output' is %s", cf_dtype_name(input->dtype),
                             cf_dtype_name(output->dtype));
    if (!input->shape.rank) return cf_fail_operand(call, INPUT, "'input' has rank 0, but it needs at least 1 axis");
    if (!cf_attribute_required(call, "mapping") || !cf_node_expect(mapping, CF_LIST, "mapping", call->error))
        return false;
    if (mapping->count != output->shape.rank)
        return cf_fail(call->error, mapping->where, "mapping has %" PRIu32 " expressions, but 'output' has %zu axes",
                       mapping->count, output->shape.rank);
    const char *variables[CF_MAX_RANK + 1] = {0};
    memcpy(variables, names, input->shape.rank * sizeof names[0]);
    for (size_t axis = 0; axis < mapping->count; axis++)
        if (!cf_expression_parse(&plan->mapping[axis], NULL, &mapping->items[axis],
                                 &(cf_region_type){"mapping", variables, CF_I64, CF_I64}, call->arena, call->error))
            return false;
    call->out[0]->loose_nans = input->loose_nans || output->loose_nans;
    return cf_attribute_region(call, &(cf_region_type){"mask", variables, CF_I64, CF_BOOL}, "true", &plan->mask,
                               NULL) &&
           cf_call_result(call, 0, output->dtype, &output->shape);
}

// A run of input elements.
typedef struct {
    size_t count;
    size_t sources[CF_RUN_LENGTH], places[CF_RUN_LENGTH];
    uint64_t coordinates[CF_MAX_RANK][CF_RUN_LENGTH];
} run_of_elements;

static bool evaluate(cf_call *call, const cf_expression *expression, const run_of_elements *run, void *out) {
    cf_run_argument arguments[CF_MAX_RANK];
    for (size_t axis = 0; axis < CF_MAX_RANK; axis++) arguments[axis] = (cf_run_argument){run->coordinates[axis]};
    const size_t done = cf_expression_run(call->isa, expression, arguments, run->count, out);
    if (done == run->count) return true;
    const cf_shape *shape = &call->in[INPUT]->shape;
    uint64_t at[CF_MAX_RANK], unused;
    for (size_t axis = 0; axis < shape->rank; axis++) at[axis] = run->coordinates[axis][done];
    return cf_fail(call->error, expression->where, "'%.80s': %s at input%s", expression->text,
                   cf_expression_evaluate(expression, at, &unused),
                   cf_coordinates_text(shape, run->sources[done]).text);
}

// Starts a run with the elements from `first` on that the mask keeps.
static bool select_elements(cf_call *call, size_t first, run_of_elements *run) {
    const cf_tensor *input = call->in[INPUT];
    const size_t rank = input->shape.rank, *extent = input->shape.extent;
    size_t position[CF_MAX_RANK];
    for (size_t axis = rank, rest = first; axis-- > 0; rest /= extent[axis]) position[axis] = rest % extent[axis];
    run->count = CF_MIN(input->count - first, (size_t)CF_RUN_LENGTH);
    for (size_t i = 0; i < run->count; i++) {
        run->sources[i] = first + i;
        for (size_t axis = 0; axis < rank; axis++) run->coordinates[axis][i] = position[axis];
        for (size_t axis = rank; axis-- > 0 && ++position[axis] == extent[axis];) position[axis] = 0;
    }
    uint8_t keep[CF_RUN_LENGTH];
    if (!evaluate(call, &((const cf_map_scatter_plan *)call->plan)->mask, run, keep)) return false;
    size_t kept = 0;
    for (size_t i = 0; i < run->count; kept += keep[i++]) {
        run->sources[kept] = run->sources[i];
        for (size_t axis = 0; kept != i && axis < rank; axis++)
            run->coordinates[axis][kept] = run->coordinates[axis][i];
    }
    run->count = kept;
    return true;
}

static bool place_elements(cf_call *call, size_t first, run_of_elements *run) {
    const cf_shape *shape = &call->out[0]->shape;
    if (!select_elements(call, first, run)) return false;
    memset(run->places, 0, sizeof run->places);
    for (size_t axis = 0; axis < shape->rank; axis++) {
        const cf_expression *mapping = &((const cf_map_scatter_plan *)call->plan)->mapping[axis];
        int64_t indices[CF_RUN_LENGTH];
        if (!evaluate(call, mapping, run, indices)) return false;
        for (size_t i = 0; i < run->count; i++) {
            if ((size_t)indices[i] >= shape->extent[axis])
                return cf_fail(call->error, mapping->where,
                               "mapping sends input%s to %" PRId64
                               ", out of range: axis %zu of 'output' has extent %zu",
                               cf_coordinates_text(&call->in[INPUT]->shape, run->sources[i]).text, indices[i], axis,
                               shape->extent[axis]);
            run->places[i] = run->places[i] * shape->extent[axis] + (size_t)indices[i];
        }
    }
    return true;
}

static bool refuse_duplicate(cf_call *call, size_t source, size_t place, run_of_elements *run) {
    const cf_shape *shape = &call->in[INPUT]->shape;
    for (size_t first = 0; place_elements(call, first, run); first += CF_RUN_LENGTH)
        for (size_t i = 0; i < run->count; i++)
            if (run->places[i] == place)
                return cf_fail_attribute(
                    call, "mapping", "mapping sends both input%s and input%s to output%s, so the result is undefined",
                    cf_coordinates_text(shape, run->sources[i]).text, cf_coordinates_text(shape, source).text,
                    cf_coordinates_text(&call->out[0]->shape, place).text);
    return false;
}

static bool run_map(cf_call *call) {
    const cf_tensor *input = call->in[INPUT], *result = call->out[0];
    uint8_t *written = cf_alloc(call->arena, cf_ceil_div(result->count, 8), 1, call->error);
    run_of_elements *run = cf_alloc(call->arena, 1, sizeof *run, call->error);
    if (!written || !run) return false;
    cf_parallel_copy(result->data, call->in[OUTPUT]->data, cf_tensor_bytes(result));
    for (size_t first = 0; first < input->count; first += CF_RUN_LENGTH) {
        if (!place_elements(call, first, run)) return false;
        for (size_t i = 0; i < run->count; i++) {
            const size_t place = run->places[i];
            if (written[place / 8] >> place % 8 & 1) return refuse_duplicate(call, run->sources[i], place, run);
            written[place / 8] |= (uint8_t)(1 << place % 8);
            cf_set(result, place, cf_get(input, run->sources[i]));
        }
    }
    return true;
}

// The output's axes stay whole, since the mapping reaches into them.
static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    return role == INPUT ? cf_format("values of i%zu", axis) : (cf_text){0};
}

const cf_op cf_op_map_scatter = {
    .name = "map_scatter",
    .alias = "map_store",
    .summary = "copies each element to a place computed from its coordinates",
    .operands = {"input", "output"},
    .results = {"result"},
    .attributes = {"mapping", "mask"},
    .plan_size = sizeof(cf_map_scatter_plan),
    .prepare = prepare,
    .run = run_map,
    .name_axis = name_axis,
};
