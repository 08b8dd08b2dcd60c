// The memory of a launch.
#include "ops/launch/plan.h"

static bool add_buffer(cf_call *call, cf_launch_buffer buffer, cf_location where) {
    cf_launch_plan *plan = call->plan;
    if (plan->buffer_count == CF_MAX_LAUNCH_BUFFERS)
        return cf_fail(call->error, where, "a launch has at most %d buffers", CF_MAX_LAUNCH_BUFFERS);
    plan->buffers = cf_grow(call->arena, plan->buffers, plan->buffer_count, sizeof buffer, call->error);
    if (plan->buffers) plan->buffers[plan->buffer_count++] = buffer;
    return plan->buffers;
}

static cf_launch_buffer *named(const cf_call *call, const char *name) {
    const cf_launch_plan *plan = call->plan;
    for (cf_launch_buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++)
        if (buffer->name && strcmp(buffer->name, name) == 0) return buffer;
    return NULL;
}

bool cf_launch_find_buffer(cf_call *call, const cf_node *name, size_t *out) {
    const cf_launch_plan *plan = call->plan;
    if (!cf_node_expect(name, CF_SCALAR, "an operand's name", call->error)) return false;
    const cf_launch_buffer *buffer = named(call, name->text);
    if (buffer) {
        *out = (size_t)(buffer - plan->buffers);
        return true;
    }
    cf_error_set(call->error, name->where, "the launch has no operand '%.80s'", name->text);
    return cf_hint(call->error, "an argument is a given operand from a to p, a part of one, a number, or null");
}

// [offset, bytes] within `size` bytes, from the item `first` of the list on.
static bool read_range(const cf_node *list, size_t first, size_t size, size_t range[2], cf_error *error) {
    int64_t offset = 0, bytes = 0;
    if (list->kind != CF_LIST || list->count != first + 2)
        return cf_fail(error, list->where, "expected [%soffset, bytes]", first ? "operand, " : "");
    if (!cf_node_int(&list->items[first], "the offset", 0, (int64_t)size, &offset, error) ||
        !cf_node_int(&list->items[first + 1], "the number of bytes", 0, (int64_t)size - offset, &bytes, error))
        return false;
    range[0] = (size_t)offset;
    range[1] = (size_t)bytes;
    return true;
}

static bool read_part(cf_call *call, const cf_node *name, const cf_node *place) {
    const cf_launch_plan *plan = call->plan;
    size_t whole, range[2];
    if (named(call, name->text)) return cf_fail(call->error, name->where, "'%.80s' is an operand already", name->text);
    if (place->kind != CF_LIST || !place->count)
        return cf_fail(call->error, place->where, "expected [operand, offset, bytes]");
    if (!cf_launch_find_buffer(call, place->items, &whole)) return false;
    if (whole >= CF_MAX_RESULTS)
        return cf_fail(call->error, place->where, "a part must lie in an operand, not in a part");
    if (!read_range(place, 1, plan->buffers[whole].size, range, call->error)) return false;
    plan->buffers[whole].is_used = true;
    return add_buffer(call, (cf_launch_buffer){name->text, whole, range[0], range[1]}, name->where);
}

static bool read_variable(cf_call *call, const cf_ptx_module *module, const cf_node *name, const cf_node *value) {
    const cf_launch_plan *plan = call->plan;
    const cf_ptx_region *variable = cf_module_variable(module, name->text);
    size_t index;
    if (!variable) return cf_fail(call->error, name->where, "the PTX has no variable '%.200s'", name->text);
    if (!cf_launch_find_buffer(call, value, &index)) return false;
    cf_launch_buffer *buffer = &plan->buffers[index];
    if (buffer->variable)
        return cf_fail(call->error, value->where, "%.80s is the value of two variables", buffer->name);
    if (buffer->size != variable->size)
        return cf_fail(call->error, value->where, "%.80s has %zu bytes, but the variable %.200s has %zu", buffer->name,
                       buffer->size, name->text, variable->size);
    buffer->variable = name->text;
    buffer->is_used = true;
    return true;
}

static bool read_unwritten(cf_call *call, const cf_node *name, const cf_node *ranges) {
    const cf_launch_plan *plan = call->plan;
    size_t index, range[2], end = 0;
    if (!cf_launch_find_buffer(call, name, &index) ||
        !cf_node_expect(ranges, CF_LIST, "what is unwritten", call->error))
        return false;
    for (const cf_node *item = ranges->items; item < ranges->items + ranges->count; item++) {
        if (!read_range(item, 0, plan->buffers[index].size, range, call->error)) return false;
        if (range[0] < end) return cf_fail(call->error, item->where, "unwritten ranges must be in ascending order");
        end = range[0] + range[1];
    }
    plan->buffers[index].unwritten = ranges;
    return true;
}

bool cf_launch_read_buffers(cf_call *call, const cf_ptx_module *module) {
    const cf_node *parts = cf_attribute(call, "parts"), *variables = cf_attribute(call, "variables"),
                  *unwritten = cf_attribute(call, "unwritten");
    if (!cf_node_expect(parts, CF_MAP, "parts", call->error) ||
        !cf_node_expect(variables, CF_MAP, "variables", call->error) ||
        !cf_node_expect(unwritten, CF_MAP, "unwritten", call->error))
        return false;
    // An absent operand keeps its place, so that the others keep their addresses.
    for (size_t i = 0; call->op->operands[i]; i++) {
        const cf_launch_buffer absent = {.is_used = true};
        const cf_tensor *operand = call->in[i];
        if (!add_buffer(call,
                        operand ? (cf_launch_buffer){call->op->operands[i], i, 0, cf_tensor_bytes(operand)} : absent,
                        call->where))
            return false;
    }
    for (size_t i = 0; parts && i < parts->count; i++)
        if (!read_part(call, cf_node_key(parts, i), cf_node_value(parts, i))) return false;
    for (size_t i = 0; variables && i < variables->count; i++)
        if (!read_variable(call, module, cf_node_key(variables, i), cf_node_value(variables, i))) return false;
    for (size_t i = 0; unwritten && i < unwritten->count; i++)
        if (!read_unwritten(call, cf_node_key(unwritten, i), cf_node_value(unwritten, i))) return false;
    return true;
}

static uint8_t *bytes_of(const cf_call *call, const cf_launch_buffer *buffer) {
    return (uint8_t *)call->out[buffer->operand]->data + buffer->offset;
}

static bool map_buffer(cf_call *call, cf_ptx_device *device, size_t index) {
    const cf_launch_buffer *buffer = &((const cf_launch_plan *)call->plan)->buffers[index];
    const uint64_t address = cf_launch_address(index);
    const char *name = index < CF_MAX_RESULTS && call->in[index] ? call->in[index]->name : buffer->name;
    const cf_ptx_region region = {name, address, bytes_of(call, buffer), buffer->size};
    if (!cf_ptx_device_map(device, region, !buffer->unwritten, call->error)) return false;
    if (!buffer->unwritten) return true;
    size_t start = 0, range[2] = {0};
    for (size_t i = 0; i < buffer->unwritten->count; i++) {
        read_range(&buffer->unwritten->items[i], 0, buffer->size, range, call->error);
        cf_ptx_device_note_write(device, address + start, range[0] - start);
        start = range[0] + range[1];
    }
    cf_ptx_device_note_write(device, address + start, buffer->size - start);
    return true;
}

bool cf_launch_place_buffers(cf_call *call, cf_ptx_device *device, const cf_ptx_module *module) {
    const cf_launch_plan *plan = call->plan;
    for (size_t i = 0; call->op->results[i]; i++)
        if (call->in[i]) cf_parallel_copy(call->out[i]->data, call->in[i]->data, cf_tensor_bytes(call->in[i]));
    for (const cf_launch_pointer *pointer = plan->pointers; pointer < plan->pointers + plan->pointer_count; pointer++)
        if (pointer->is_stored)
            memcpy(bytes_of(call, &plan->buffers[pointer->holder]) + pointer->holder_offset, pointer->bytes,
                   cf_launch_pointer_size(pointer));
    for (size_t i = 0; i < plan->buffer_count; i++) {
        const cf_launch_buffer *buffer = &plan->buffers[i];
        if (buffer->variable)
            memcpy(cf_module_variable(module, buffer->variable)->data, bytes_of(call, buffer), buffer->size);
        if (buffer->size && !map_buffer(call, device, i)) return false;
    }
    return true;
}

// A stored pointer's place gets its operand's bytes back, since an address differs from device to device.
void cf_launch_collect_buffers(cf_call *call, const cf_ptx_module *module) {
    const cf_launch_plan *plan = call->plan;
    for (const cf_launch_buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++)
        if (buffer->variable)
            memcpy(bytes_of(call, buffer), cf_module_variable(module, buffer->variable)->data, buffer->size);
    for (const cf_launch_pointer *pointer = plan->pointers; pointer < plan->pointers + plan->pointer_count; pointer++) {
        if (!pointer->is_stored) continue;
        const cf_launch_buffer *holder = &plan->buffers[pointer->holder];
        const uint8_t *first = (const uint8_t *)call->in[holder->operand]->data + holder->offset;
        memcpy(bytes_of(call, holder) + pointer->holder_offset, first + pointer->holder_offset,
               cf_launch_pointer_size(pointer));
    }
}
