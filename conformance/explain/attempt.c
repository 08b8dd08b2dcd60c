#include "conformance/explain/attempt.h"

#include "conformance/case/yaml_reader.h"

#include <math.h>
#include <stdarg.h>

// A sample is a block of 64 rows. Some 200 samples make a search, so with fewer blocks that costs more than a run.
enum { CHUNK = 1024, SAMPLED_ROWS = 64, MANY_ROWS = 200 * SAMPLED_ROWS, LARGE_INPUTS = 1 << 20 };

bool cf_inquiry_open(cf_inquiry *inquiry, cf_case *test, const cf_expectation *outputs, size_t count) {
    *inquiry = (cf_inquiry){test, outputs, count};
    inquiry->copies = cf_alloc(&inquiry->arena, count * cf_worker_count(), sizeof(void *), &inquiry->error);
    if (!inquiry->copies) return false;
    const cf_call *call = test->program.steps[0];
    size_t elements = 0;
    for (size_t i = 0; i < test->input_count; i++) elements += test->program.values[i]->tensor.count;
    inquiry->is_large = elements >= LARGE_INPUTS;
    if (test->program.step_count > 1 || !call->op->row_of || !call->out[0]->count) return true;
    const size_t rows = call->op->row_of(call, call->out[0]->count - 1) + 1;
    inquiry->has_long_rows = inquiry->is_large && rows < MANY_ROWS;
    if (rows <= SAMPLED_ROWS && !inquiry->is_large) return true;
    inquiry->rows = rows;
    inquiry->focus = rows - CF_MIN(rows, 16U); // Late rows see the most keys.
    return cf_inquiry_copy_outputs(inquiry, 1);
}

bool cf_inquiry_copy_outputs(cf_inquiry *inquiry, size_t workers) {
    for (size_t i = 0; inquiry->rows && i < workers * inquiry->count; i++) {
        cf_tensor copy = inquiry->outputs[i % inquiry->count].tensor;
        if (inquiry->copies[i]) continue;
        if (!cf_tensor_convert(&copy, copy.dtype, CF_NEAREST, &inquiry->arena, &inquiry->error)) return false;
        inquiry->copies[i] = copy.data;
    }
    return true;
}

bool cf_attempt_open(cf_attempt *attempt, cf_inquiry *inquiry, const cf_target *target, size_t sample_step) {
    const cf_program *program = &inquiry->test->program;
    *attempt = (cf_attempt){inquiry, target, sample_step};
    attempt->calls = cf_alloc(&attempt->arena, program->step_count, sizeof(cf_call), &attempt->error);
    attempt->values = cf_alloc(&attempt->arena, program->value_count, sizeof(cf_tensor), &attempt->error);
    attempt->outputs = cf_alloc(&attempt->arena, inquiry->count, sizeof(cf_tensor), &attempt->error);
    if (!attempt->calls || !attempt->values || !attempt->outputs) return false;
    for (size_t i = 0; i < inquiry->test->input_count; i++) attempt->values[i] = program->values[i]->tensor;
    return true;
}

void cf_attempt_close(cf_attempt *attempt) {
    const cf_inquiry *inquiry = attempt->inquiry;
    for (size_t i = 0; attempt->sample_step && attempt->calls && attempt->calls->plan && i < inquiry->count; i++) {
        const cf_tensor *output = &inquiry->outputs[i].tensor;
        if (attempt->calls->out[0]->data)
            memcpy(inquiry->copies[attempt->worker * inquiry->count + i], output->data, cf_tensor_bytes(output));
    }
    cf_arena_release(&attempt->arena);
}

// NULL for a result that the program drops.
static cf_tensor *counterpart(const cf_attempt *attempt, const cf_tensor *tensor) {
    const cf_program *program = &attempt->inquiry->test->program;
    for (size_t i = 0; i < program->value_count; i++)
        if (&program->values[i]->tensor == tensor) return &attempt->values[i];
    return NULL;
}

cf_call *cf_attempt_step(cf_attempt *attempt, size_t step) {
    const cf_inquiry *inquiry = attempt->inquiry;
    const cf_call *given = inquiry->test->program.steps[step];
    cf_call *call = &attempt->calls[step];
    *call = (cf_call){given->op,
                      attempt->target,
                      given->where,
                      given->attributes,
                      .isa = given->isa,
                      .arena = &attempt->arena,
                      .error = &attempt->error,
                      .sample = {inquiry->focus, attempt->sample_step}};
    for (size_t i = 0; i < CF_MAX_OPERANDS; i++) call->in[i] = counterpart(attempt, given->in[i]);
    for (size_t i = 0; given->op->results[i]; i++) {
        call->out[i] = counterpart(attempt, given->out[i]);
        if (!call->out[i]) call->out[i] = cf_alloc(call->arena, 1, sizeof(cf_tensor), call->error);
        if (!call->out[i]) return NULL;
        *call->out[i] = (cf_tensor){.name = given->out[i]->name};
    }
    for (size_t i = 0; i < inquiry->count; i++)
        if (inquiry->outputs[i].value->producer == given) attempt->outputs[i] = inquiry->outputs[i].tensor;
    return call;
}

cf_tensor *cf_attempt_output(cf_attempt *attempt, const cf_call *call, size_t result) {
    for (size_t i = 0; i < attempt->inquiry->count; i++) {
        const cf_value *value = attempt->inquiry->outputs[i].value;
        if (value->producer == cf_original_call(attempt, call) && value->result == result) return &attempt->outputs[i];
    }
    return NULL;
}

const cf_tensor *cf_attempt_result(const cf_attempt *attempt, size_t output) {
    return counterpart(attempt, &attempt->inquiry->outputs[output].value->tensor);
}

bool cf_attempt_prepare(cf_call *call) { return call->plan || cf_call_prepare(call); }

// Gives a sampled result the outputs' values.
static bool fill_in(cf_attempt *attempt, size_t output) {
    const cf_inquiry *inquiry = attempt->inquiry;
    cf_tensor *own = counterpart(attempt, &inquiry->outputs[output].value->tensor), theirs = attempt->outputs[output];
    if (own->count != theirs.count) return false;
    if (own->dtype == theirs.dtype && theirs.data == inquiry->outputs[output].tensor.data)
        theirs.data = inquiry->copies[attempt->worker * inquiry->count + output];
    else if (!cf_tensor_convert(&theirs, own->dtype, CF_NEAREST, &attempt->arena, &attempt->error))
        return false;
    own->data = theirs.data;
    return true;
}

bool cf_attempt_run(cf_attempt *attempt, cf_call *call) {
    if (call->out[0]->data) return true;
    if (!cf_attempt_prepare(call)) return false;
    for (size_t i = 0; attempt->sample_step && i < attempt->inquiry->count; i++)
        if (!fill_in(attempt, i)) return false;
    return cf_call_run(call);
}

bool cf_attempt_set(cf_call *call, const char *format, ...) {
    cf_text pairs;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(pairs.text, sizeof pairs.text, format, arguments);
    va_end(arguments);
    const cf_node *changes = cf_yaml_parse(cf_format("{%s}", pairs.text).text, NULL, call->arena, call->error);
    const cf_node *old = call->attributes;
    if (!changes) return false;
    cf_node *map =
        cf_alloc(call->arena, 1 + 2 * (size_t)(changes->count + (old ? old->count : 0)), sizeof *map, call->error);
    if (!map) return false;
    *map = (cf_node){.kind = CF_MAP, .items = map + 1};
    for (size_t i = 0; old && i < old->count; i++)
        if (!cf_node_get(changes, cf_node_key(old, i)->text))
            memcpy(map + 1 + (size_t)2 * map->count++, cf_node_key(old, i), 2 * sizeof *map);
    for (size_t i = 0; i < changes->count; i++)
        if (cf_case_part(changes, cf_node_key(changes, i)->text))
            memcpy(map + 1 + (size_t)2 * map->count++, cf_node_key(changes, i), 2 * sizeof *map);
    call->attributes = map;
    return true;
}

cf_tensor *cf_attempt_operand(cf_call *call, size_t operand) {
    cf_tensor *own = call->in[operand] ? cf_alloc(call->arena, 1, sizeof *own, call->error) : NULL;
    if (!own) return NULL;
    *own = *call->in[operand];
    call->in[operand] = own;
    return own;
}

// The attempt's result for an output, if the two can be compared.
static bool value_for(const cf_attempt *attempt, size_t output, cf_value *out) {
    const cf_program *program = &attempt->inquiry->test->program;
    const cf_value *given = attempt->inquiry->outputs[output].value;
    size_t step = 0;
    while (program->steps[step] != given->producer) step++;
    *out = (cf_value){*counterpart(attempt, &given->tensor), &attempt->calls[step], given->result};
    out->tensor.undefined = given->tensor.undefined;
    return out->tensor.dtype == attempt->outputs[output].dtype && out->tensor.count == attempt->outputs[output].count;
}

static bool allows(const cf_attempt *attempt, const cf_value *own, size_t output, double *misfit) {
    const cf_expectation *outputs = attempt->inquiry->outputs;
    const cf_tensor *theirs[CF_MAX_RESULTS] = {0};
    for (size_t i = 0; i < attempt->inquiry->count; i++)
        if (outputs[i].value->producer == outputs[output].value->producer)
            theirs[outputs[i].value->result] = &attempt->outputs[i];
    cf_comparison comparison;
    if (!cf_compare(&(cf_compare_rule){CF_BY_ALLOWED, .detail = CF_TERSE}, own, theirs, &comparison)) return false;
    *misfit += comparison.allowance.misfit;
    return !comparison.mismatches && !cf_is_inconclusive(&comparison);
}

static bool same_chunk(const cf_tensor *a, const cf_tensor *b, size_t first) {
    return memcmp(cf_element(a, first), cf_element(b, first),
                  CF_MIN(a->count - first, (size_t)CHUNK) * cf_size(a->dtype)) == 0;
}

static uint64_t distance_between(const cf_tensor *own, const cf_tensor *theirs) {
    uint64_t total = 0;
    for (size_t first = 0; first < own->count; first += CHUNK) {
        if (same_chunk(own, theirs, first)) continue;
        for (size_t i = first; i < CF_MIN(first + CHUNK, own->count); i++) {
            const uint64_t a = cf_get(own, i), b = cf_get(theirs, i);
            const bool loose =
                (own->loose_nans || theirs->loose_nans) && cf_is_nan(own->dtype, a) && cf_is_nan(own->dtype, b);
            if (a == b || loose || (own->undefined && own->undefined[i])) continue;
            total += (uint64_t)(64 - __builtin_clzll(cf_ulp_distance(own->dtype, a, b) | 1));
        }
    }
    return total;
}

static bool is_bounded(const cf_value *value) { return value->producer->op->bounded_results >> value->result & 1; }

uint64_t cf_attempt_distance(const cf_attempt *attempt) {
    uint64_t total = 0;
    size_t exact_outputs = 0;
    cf_value own;
    for (size_t i = 0; i < attempt->inquiry->count; i++) {
        if (!value_for(attempt, i, &own)) return CF_FAR;
        if (is_bounded(&own)) continue;
        total += distance_between(&own.tensor, &attempt->outputs[i]);
        exact_outputs++;
    }
    for (size_t i = 0; !total && i < attempt->inquiry->count; i++)
        if (value_for(attempt, i, &own) && is_bounded(&own)) total += !allows(attempt, &own, i, &(double){0});
    return exact_outputs ? total : CF_FAR;
}

bool cf_attempt_is_allowed(const cf_attempt *attempt, double *misfit) {
    cf_value own;
    for (size_t i = 0; i < attempt->inquiry->count; i++)
        if (!value_for(attempt, i, &own) || !allows(attempt, &own, i, misfit)) return false;
    return true;
}

cf_residual cf_residual_of(const cf_tensor *own, const cf_tensor *theirs) {
    cf_residual sum = {0};
    for (size_t first = 0; first < own->count; first += CHUNK) {
        if (same_chunk(own, theirs, first)) continue;
        for (size_t i = first; i < CF_MIN(first + CHUNK, own->count); i++) {
            const double x = cf_to_double(own->dtype, cf_get(own, i)), y = cf_to_double(own->dtype, cf_get(theirs, i));
            sum.unpaired += !isfinite(x) != !isfinite(y);
            if (!isfinite(x) || !isfinite(y)) continue;
            sum.squares += (x - y) * (x - y);
            sum.largest = fmax(sum.largest, fabs(x - y));
            sum.sum += x;
            sum.size_squares += x * x;
            sum.largest_size = fmax(sum.largest_size, fabs(x));
        }
    }
    return sum;
}
