// Acting on a call. Each action prepares a dump of its own, and releases it before it returns.
#include "conformance/api/call.h"
#include "conformance/api/isolation.h"
#include "conformance/report/picture.h"
#include "conformance/verdict/verdict.h"

#include <stdlib.h>

typedef struct action {
    conform_call *call;
    conform_status (*perform)(struct action *self, cf_dump *dump, FILE *report);
    const char *rule;
    bool explains;
    const char *path;
    conform_status status;
} action;

static bool prepare_copy(const cf_dump *request, cf_dump *dump) {
    if (!cf_dump_open(dump, request->op->name, request->test.program.target, request->test.program.isa)) return false;
    memcpy(dump->pairs, request->pairs, sizeof dump->pairs);
    memcpy(dump->tensors, request->tensors, sizeof dump->tensors);
    dump->attributes.count = request->attributes.count;
    dump->foreign = request->foreign;
    return cf_dump_prepare(dump);
}

conform_status conform_describe(conform_call *call, const char *result, const char **out_dtype, size_t *out_rank,
                                const size_t **out_shape) {
    if (!cf_api_usable(call)) return CONFORM_ERROR;
    size_t index;
    if (!cf_api_find_result(call, result, &index)) return cf_api_refuse(call);
    cf_dump dump;
    const bool prepared = prepare_copy(&call->request, &dump);
    if (prepared) {
        const cf_tensor *tensor = cf_dump_call(&dump)->out[index];
        call->described = tensor->shape;
        if (out_dtype) *out_dtype = cf_dtype_name(tensor->dtype);
        if (out_rank) *out_rank = call->described.rank;
        if (out_shape) *out_shape = call->described.extent;
    }
    call->request.test.error = dump.test.error;
    cf_dump_close(&dump);
    return prepared ? CONFORM_OK : cf_api_refuse(call);
}

static bool check_bools(cf_dump *dump) {
    for (const cf_tensor *tensor = dump->tensors; tensor < dump->tensors + CF_ROLE_COUNT; tensor++) {
        if (tensor->dtype != CF_BOOL) continue;
        const uint8_t *bytes = tensor->data;
        uint8_t all = 0;
        for (size_t i = 0; i < tensor->count; i++) all |= bytes[i];
        for (size_t i = 0; all > 1 && i < tensor->count; i++)
            if (bytes[i] > 1)
                return cf_fail(&dump->test.error, CF_NOWHERE, "%s%s is %d, which is not a bool", tensor->name,
                               cf_coordinates_text(&tensor->shape, i).text, bytes[i]);
    }
    return true;
}

static void perform_on_copy(void *context) {
    action *self = context;
    conform_call *call = self->call;
    cf_dump dump;
    size_t size;
    FILE *report = open_memstream(&call->message, &size);
    if (!report) return;
    if (prepare_copy(&call->request, &dump) && check_bools(&dump)) self->status = self->perform(self, &dump, report);
    if (fclose(report) != 0)
        self->status = CONFORM_ERROR;
    else if (dump.test.error.message[0])
        call->request.test.error = dump.test.error;
    cf_dump_close(&dump);
}

static conform_status act(action self) {
    conform_call *call = self.call;
    if (!cf_api_usable(call)) return CONFORM_ERROR;
    free(call->message);
    free(call->json);
    free(call->html);
    call->message = call->json = call->html = NULL;
    self.status = CONFORM_ERROR;
    cf_error_set(&call->request.test.error, CF_NOWHERE, "out of memory"); // Unless something says otherwise.
    cf_run_isolated(perform_on_copy, &self, &call->request.test.error);
    return self.status == CONFORM_ERROR ? cf_api_refuse(call) : self.status;
}

static bool check_apart(const cf_tensor *result, const cf_tensor *other, cf_error *error) {
    const uintptr_t ours = (uintptr_t)result->data, theirs = (uintptr_t)other->data;
    return CF_MAX(ours, theirs) >= CF_MIN(ours + cf_tensor_bytes(result), theirs + cf_tensor_bytes(other)) ||
           cf_fail(error, CF_NOWHERE, "the buffer for '%s' overlaps '%s'", result->name, other->name);
}

static bool bind_buffer(const cf_api_buffer *buffer, cf_dump *dump, size_t index) {
    cf_tensor *const *results = cf_dump_call(dump)->out, *result = results[index];
    cf_error *error = &dump->test.error;
    if (buffer->bytes != cf_tensor_bytes(result))
        return cf_fail(error, CF_NOWHERE, "the buffer for '%s' has %zu bytes, but %s needs %zu", result->name,
                       buffer->bytes, cf_tensor_text(result).text, cf_tensor_bytes(result));
    if (!buffer->bytes) return true;
    if ((uintptr_t)buffer->data % cf_size(result->dtype))
        return cf_fail(error, CF_NOWHERE, "the buffer for '%s' is not aligned to %zu bytes", result->name,
                       cf_size(result->dtype));
    result->data = buffer->data;
    for (size_t role = 0; role < CF_ROLE_COUNT; role++)
        if (!check_apart(result, &dump->tensors[role], error)) return false;
    for (size_t earlier = 0; earlier < index; earlier++)
        if (results[earlier]->data && !check_apart(result, results[earlier], error)) return false;
    return true;
}

static void report_undefined(const cf_tensor *result, FILE *report) {
    size_t count = 0;
    for (size_t i = 0; result->undefined && i < result->count; i++) count += result->undefined[i];
    if (!count) return;
    const size_t first = (size_t)((uint8_t *)memchr(result->undefined, 1, result->count) - result->undefined);
    fprintf(report, "%s: %zu of %zu elements are undefined, the first at %s\n", result->name, count, result->count,
            cf_coordinates_text(&result->shape, first).text);
}

// Its giver may take it for a buffer, and its dtype would change the op's.
static bool check_no_result_given(cf_dump *dump) {
    for (const cf_tensor *given = dump->tensors + CF_FIRST_RESULT; given < dump->tensors + CF_ROLE_COUNT; given++)
        if (given->name)
            return cf_fail(&dump->test.error, CF_NOWHERE,
                           "'%s' is a result of %s: a kernel's result can be checked or explained, but not filled in",
                           given->name, dump->op->name);
    return true;
}

static conform_status run(action *self, cf_dump *dump, FILE *report) {
    const cf_api_buffer *buffers = self->call->buffers;
    if (!check_no_result_given(dump)) return CONFORM_ERROR;
    for (size_t i = 0; dump->op->results[i]; i++)
        if (buffers[i].given && !bind_buffer(&buffers[i], dump, i)) return CONFORM_ERROR;
    if (!cf_program_run(&dump->test.program, NULL)) return CONFORM_ERROR;
    for (size_t i = 0; dump->op->results[i]; i++) report_undefined(cf_dump_call(dump)->out[i], report);
    return CONFORM_OK;
}

static bool draw(conform_call *call, cf_dump *dump, const json_t *verdict, FILE *report) {
    size_t size;
    FILE *page = fflush(report) == 0 ? open_memstream(&call->html, &size) : NULL;
    if (!page) return false;
    const bool is_drawn =
        cf_picture_print(dump->outputs, dump->output_count, verdict, call->message, page, &dump->test.error);
    return fclose(page) == 0 && is_drawn;
}

static conform_status judge(action *self, cf_dump *dump, FILE *report) {
    if ((self->rule && !cf_dump_set_rule(dump, self->rule)) || !cf_dump_match_outputs(dump)) return CONFORM_ERROR;
    if (self->call->draws &&
        !cf_picture_prepare(dump->outputs, dump->output_count, &dump->test.arena, &dump->test.error))
        return CONFORM_ERROR;
    json_t *verdict = cf_dump_check(dump, self->explains, NULL, report);
    cf_status status = CF_ERROR;
    self->call->json = json_dumps(verdict, JSON_INDENT(2));
    if (self->call->json && (!self->call->draws || draw(self->call, dump, verdict, report)))
        cf_status_find(json_string_value(json_object_get(verdict, "status")), &status);
    json_decref(verdict);
    switch (status) {
    case CF_PASS: return CONFORM_OK;
    case CF_FAIL: return CONFORM_FAILED;
    case CF_UNCHECKED: return CONFORM_UNCHECKED;
    default: return CONFORM_ERROR;
    }
}

static conform_status save(action *self, cf_dump *dump, FILE *report) {
    bool has_result = false;
    for (size_t role = CF_FIRST_RESULT; role < CF_ROLE_COUNT; role++) has_result |= dump->tensors[role].name != NULL;
    if (!has_result && self->rule && !cf_dump_set_rule(dump, self->rule)) return CONFORM_ERROR;
    const conform_status verdict = has_result ? judge(self, dump, report) : CONFORM_UNCHECKED;
    return verdict != CONFORM_ERROR && cf_dump_save(dump, self->path, verdict == CONFORM_OK) ? CONFORM_OK
                                                                                             : CONFORM_ERROR;
}

conform_status conform_save(conform_call *call, const char *rule, const char *path) {
    if (cf_api_usable(call) && !cf_api_require(call, path, "the path")) return cf_api_refuse(call);
    return act((action){call, save, rule, .path = path});
}

conform_status conform_run(conform_call *call) { return act((action){call, run}); }

conform_status conform_check(conform_call *call, const char *rule) { return act((action){call, judge, rule}); }

conform_status conform_explain(conform_call *call, const char *rule) {
    return act((action){call, judge, rule, .explains = true});
}
