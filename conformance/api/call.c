// Making a call: its op, attributes, tensors and buffers.
#include "conformance/api/call.h"

#include "conformance/case/target_file.h"

#include <stdlib.h>

conform_status cf_api_refuse(conform_call *call) {
    cf_error *error = &call->request.test.error;
    if (error->hint_names_file) error->hint[0] = '\0';
    call->failed = true;
    free(call->message);
    free(call->json);
    free(call->html);
    call->message = call->json = NULL;
    size_t size;
    FILE *stream = open_memstream(&call->message, &size);
    if (stream) {
        cf_error_print(error, stream);
        fclose(stream);
    }
    return CONFORM_ERROR;
}

bool cf_api_require(conform_call *call, const void *argument, const char *what) {
    return argument || cf_fail(&call->request.test.error, CF_NOWHERE, "%s is NULL", what);
}

bool cf_api_find_result(conform_call *call, const char *name, size_t *out_index) {
    if (!cf_api_require(call, name, "the result's name")) return false;
    const cf_op *op = call->request.op;
    const size_t role = cf_dump_role(&call->request, name);
    *out_index = role - CF_FIRST_RESULT;
    if (role >= CF_FIRST_RESULT && role != CF_NO_ROLE) return true;
    cf_suggestion suggestion = {.typed = name};
    for (size_t i = 0; op->results[i]; i++) cf_suggestion_offer(&suggestion, op->results[i]);
    cf_error_set(&call->request.test.error, CF_NOWHERE, "%s has no result '%.80s'", op->name, name);
    cf_suggestion_hint(&suggestion, &call->request.test.error);
    return false;
}

conform_call *conform_open(const char *op, const char *target) {
    conform_call *call = calloc(1, sizeof *call);
    if (!call) return NULL;
    cf_case *test = &call->request.test;
    const bool opened = cf_api_require(call, op, "the op's name") &&
                        cf_dump_open(&call->request, op, cf_targets, CF_ISA_SCALAR) &&
                        cf_isa_choose(&test->program.isa, &test->error);
    if (opened && target) test->program.target = cf_target_choose(target, &test->arena, &test->error);
    if (!opened || !test->program.target) cf_api_refuse(call);
    return call;
}

void conform_close(conform_call *call) {
    if (!call) return;
    cf_dump_close(&call->request);
    free(call->message);
    free(call->json);
    free(call);
}

const char *conform_name(const conform_call *call, conform_kind kind, size_t index) {
    const cf_op *op = call ? call->request.op : NULL;
    for (size_t i = 0; op && kind == CONFORM_REQUIRED_OPERAND && op->operands[i]; i++)
        if (!(op->optional_operands >> i & 1) && index-- == 0) return op->operands[i];
    if (!op || (unsigned)kind > CONFORM_ATTRIBUTE) return NULL;
    const char *const *const lists[] = {
        [CONFORM_OPERAND] = op->operands, [CONFORM_RESULT] = op->results, [CONFORM_ATTRIBUTE] = op->attributes};
    const char *const *name = lists[kind];
    for (; *name && index; index--) name++;
    return *name;
}

conform_status conform_set_attribute(conform_call *call, const char *name, const char *value) {
    if (!cf_api_usable(call)) return CONFORM_ERROR;
    const bool set = cf_api_require(call, name, "the attribute's name") &&
                     cf_api_require(call, value, cf_format("the value of %.80s", name).text) &&
                     cf_dump_set(&call->request, name, value);
    return set ? CONFORM_OK : cf_api_refuse(call);
}

static bool add_tensor(conform_call *call, const char *name, const char *dtype_name, size_t rank, const size_t *extents,
                       const void *data) {
    cf_error *error = &call->request.test.error;
    cf_tensor *tensor = cf_api_require(call, name, "the tensor's name") ? cf_dump_add(&call->request, name) : NULL;
    if (!tensor) return false;
    const cf_text what = cf_format("the dtype of '%s'", tensor->name);
    cf_dtype dtype = CF_NO_DTYPE;
    if (!cf_api_require(call, dtype_name, what.text) ||
        !cf_node_dtype(&(cf_node){.text = dtype_name}, what.text, &dtype, error) ||
        (rank && !cf_api_require(call, extents, cf_format("the shape of '%s'", tensor->name).text)))
        return false;
    cf_shape shape = {.rank = rank};
    for (size_t axis = 0; axis < CF_MIN(rank, (size_t)CF_MAX_RANK); axis++) shape.extent[axis] = extents[axis];
    if (!cf_tensor_describe(tensor, dtype, &shape, error)) return false;
    if (!tensor->count) return cf_tensor_allocate(tensor, &call->request.test.arena, error);
    tensor->data = (void *)data;
    if ((uintptr_t)data % cf_size(dtype))
        return cf_fail(error, CF_NOWHERE, "the data of '%s' is not aligned to %zu bytes", tensor->name, cf_size(dtype));
    return cf_api_require(call, data, cf_format("the data of '%s'", tensor->name).text);
}

conform_status conform_set_tensor(conform_call *call, const char *name, const char *dtype, size_t rank,
                                  const size_t *shape, const void *data) {
    if (!cf_api_usable(call)) return CONFORM_ERROR;
    return add_tensor(call, name, dtype, rank, shape, data) ? CONFORM_OK : cf_api_refuse(call);
}

conform_status conform_set_buffer(conform_call *call, const char *result, void *buffer, size_t bytes) {
    if (!cf_api_usable(call)) return CONFORM_ERROR;
    size_t index;
    if (!cf_api_find_result(call, result, &index) ||
        (bytes && !cf_api_require(call, buffer, cf_format("the buffer for '%s'", result).text)))
        return cf_api_refuse(call);
    call->buffers[index] = (cf_api_buffer){buffer, bytes, .given = true};
    return CONFORM_OK;
}

const char *conform_message(const conform_call *call) {
    if (call && call->message) return call->message;
    return cf_api_usable(call) ? "" : "conform: error: out of memory\n";
}

const char *conform_json(const conform_call *call) { return call ? call->json : NULL; }

void conform_want_html(conform_call *call) {
    if (call) call->draws = true;
}

const char *conform_html(const conform_call *call) { return call ? call->html : NULL; }
