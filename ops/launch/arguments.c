// A launch's `args`, and the pointers that are `stored` in its memory.
#include "ops/launch/plan.h"

#include <ctype.h>
#include <stdlib.h>

enum { POINTER_SIZE = 8, MAP_ALIGNMENT = 64 };

// A parameter's bytes, filled from the start as C lays out a structure.
typedef struct {
    cf_call *call;
    const cf_ptx_parameter *parameter;
    uint8_t *bytes;
    size_t size;
    size_t number; // Of the parameter.
} packer;

static void put(packer *to, const void *bytes, size_t size, size_t alignment) {
    const size_t start = cf_round_up(to->size, alignment);
    to->size = start + size;
    if (to->size <= to->parameter->size) memcpy(to->bytes + start, bytes, size);
}

// Reads a buffer's name, and the offset into it that `fields` may give.
static bool read_target(packer *to, const cf_node *name, const cf_node *fields, cf_launch_pointer *out) {
    cf_call *call = to->call;
    const cf_launch_plan *plan = call->plan;
    if (!cf_launch_find_buffer(call, name, &out->buffer)) return false;
    plan->buffers[out->buffer].is_used = true;
    return cf_node_int(cf_node_get(fields, "offset"), "offset", 0, (int64_t)plan->buffers[out->buffer].size,
                       &out->offset, call->error);
}

static uint64_t address_of(const cf_launch_pointer *pointer) {
    return cf_launch_address(pointer->buffer) + (uint64_t)pointer->offset;
}

// For the bytes that were put last.
static bool note_pointer(packer *to, cf_launch_pointer pointer) {
    cf_call *call = to->call;
    cf_launch_plan *plan = call->plan;
    if (to->size > to->parameter->size) return true; // The argument will be refused.
    plan->pointers = cf_grow(call->arena, plan->pointers, plan->pointer_count, sizeof *plan->pointers, call->error);
    if (!plan->pointers) return false;
    pointer.bytes = to->bytes + to->size - cf_launch_pointer_size(&pointer);
    plan->pointers[plan->pointer_count++] = pointer;
    return true;
}

// A list of `count` whole numbers. A NULL node leaves them as they are.
static bool read_numbers(const cf_node *list, const char *what, size_t count, int64_t low, uint64_t *out,
                         cf_error *error) {
    if (list && (list->kind != CF_LIST || list->count != count))
        return cf_fail(error, list->where, "%s needs one number for each of the %zu axes", what, count);
    for (size_t i = 0; list && i < count; i++) {
        int64_t number = 0;
        if (!cf_node_int(&list->items[i], what, low, INT64_C(1) << 48, &number, error)) return false;
        out[i] = (uint64_t)number;
    }
    return true;
}

static bool read_view(packer *to, const cf_node *node, const cf_launch_pointer *pointer) {
    cf_call *call = to->call;
    cf_launch_plan *plan = call->plan;
    const cf_node *shape = cf_node_get(node, "shape"), *strides = cf_node_get(node, "strides");
    const cf_launch_buffer *buffer = &plan->buffers[pointer->buffer];
    if (!shape || shape->kind != CF_LIST || shape->count > CF_MAX_VIEW_RANK || !strides || to->parameter->is_array)
        return cf_fail(call->error, node->where,
                       "a view is a whole argument, with a shape and strides of at most %d axes", CF_MAX_VIEW_RANK);
    int64_t size = (int64_t)cf_size(call->in[buffer->operand]->dtype);
    cf_ptx_view view = {buffer->name, to->number, address_of(pointer), .rank = shape->count};
    if (!cf_node_text(cf_node_get(node, "name"), "name", &view.name, call->error) ||
        !cf_node_int(cf_node_get(node, "element_bytes"), "element_bytes", 1, 16, &size, call->error) ||
        !read_numbers(shape, "shape", view.rank, 0, view.extents, call->error) ||
        !read_numbers(strides, "strides", view.rank, 0, view.strides, call->error))
        return false;
    view.element_size = (uint32_t)size;
    cf_ptx_view *views =
        cf_grow(call->arena, (void *)plan->launch.views, plan->launch.view_count, sizeof view, call->error);
    if (views) views[plan->launch.view_count++] = view;
    plan->launch.views = views;
    return views;
}

// The node is a name, null, or a map with `pointer`.
static bool put_pointer(packer *to, const cf_node *node) {
    static const char *const keys[] = {"pointer", "offset", "name", "shape", "strides", "element_bytes", NULL};
    const cf_node *fields = node->kind == CF_MAP ? node : NULL;
    if (!fields && (!node->text[0] || cf_spelled("null", node->text))) { // YAML's null is read as empty.
        put(to, &(uint64_t){0}, POINTER_SIZE, POINTER_SIZE);
        return true;
    }
    cf_launch_pointer pointer = {0};
    if (!cf_node_check_keys(fields, keys, "a pointer", to->call->error) ||
        !read_target(to, fields ? cf_node_get(fields, "pointer") : node, fields, &pointer))
        return false;
    put(to, &(uint64_t){address_of(&pointer)}, POINTER_SIZE, POINTER_SIZE);
    const bool is_view = fields && fields->count > (cf_node_get(fields, "offset") ? 2 : 1);
    return note_pointer(to, pointer) && (!is_view || read_view(to, fields, &pointer));
}

static bool put_hex(packer *to, const cf_node *node) {
    const char *digits = "";
    if (!cf_node_text(node, "hex", &digits, to->call->error)) return false;
    for (; *digits; digits += 2) {
        if (!isxdigit((unsigned char)digits[0]) || !isxdigit((unsigned char)digits[1]))
            return cf_fail(to->call->error, node->where, "hex takes two digits for each byte");
        put(to, &(uint8_t){(uint8_t)strtoul((char[]){digits[0], digits[1], '\0'}, NULL, 16)}, 1, 1);
    }
    return true;
}

static bool put_number(packer *to, const cf_node *node, cf_dtype dtype) {
    uint64_t bits = 0;
    if (!cf_node_number(node, "an argument", dtype, &bits, to->call->error)) return false;
    put(to, &bits, cf_size(dtype), cf_size(dtype));
    return true;
}

// Compilers declare a signed integer as .u32 or .b32, so only the width and the kind count.
static bool put_plain_number(packer *to, const cf_node *node) {
    const char *type = to->parameter->type;
    char kind = node->text[0] == '-' ? 'i' : 'u';
    if (type[0] == 'f') kind = 'f';
    const cf_text name = cf_format("%c%zu", kind, 8 * to->parameter->size);
    cf_dtype dtype = CF_NO_DTYPE;
    cf_error *error = to->call->error;
    if (to->parameter->is_array || !cf_node_dtype(&(cf_node){.text = name.text}, "", &dtype, error))
        cf_error_set(error, node->where, "the parameter %.80s does not say what type %.40s has", to->parameter->name,
                     node->text);
    else if (put_number(to, node, dtype))
        return true;
    return cf_hint(error, "give the number its dtype, as in {f32: 0.5} or {i32: 7}");
}

// CUDA's number for the element type. A copy moves bits, so the others go by their width.
static uint32_t map_type(cf_dtype dtype) {
    static const uint32_t unsigned_of_size[] = {[1] = 0, [2] = 1, [4] = 2, [8] = 4};
    switch (dtype) {
    case CF_I32: return 3;
    case CF_I64: return 5;
    case CF_F16: return 6;
    case CF_F32: return 7;
    case CF_F64: return 8;
    case CF_BF16: return 9;
    default: return unsigned_of_size[cf_size(dtype)];
    }
}

// The fields are in the order of the tensor's axes, and those that are absent are the operand's.
static bool read_map_axes(const cf_node *node, const cf_tensor *tensor, cf_ptx_tensor_map *map, cf_error *error) {
    const cf_node *shape = cf_node_get(node, "shape"), *box = cf_node_get(node, "box");
    const size_t rank = shape && shape->kind == CF_LIST ? shape->count : tensor->shape.rank;
    uint64_t sizes[CF_PTX_MAX_MAP_RANK], extents[CF_PTX_MAX_MAP_RANK], steps[CF_PTX_MAX_MAP_RANK],
        strides[CF_PTX_MAX_MAP_RANK];
    if (rank < 1 || rank > CF_PTX_MAX_MAP_RANK)
        return cf_fail(error, node->where, "a tensor map has at most %d axes, and at least one", CF_PTX_MAX_MAP_RANK);
    const size_t box_rank = map->mode == CF_MAP_OF_TILES ? rank : 2; // Else it is [pixels, channels].
    if (!box || box->kind != CF_LIST || box->count != box_rank)
        return cf_fail(error, node->where, "a tensor map needs a box with one extent for each axis of %s",
                       shape ? "its shape" : cf_tensor_text(tensor).text);
    for (size_t axis = 0; axis < rank; axis++) {
        sizes[axis] = tensor->shape.extent[axis];
        steps[axis] = 1;
    }
    if (!read_numbers(shape, "shape", rank, 1, sizes, error)) return false;
    strides[rank - 1] = cf_size(tensor->dtype);
    for (size_t axis = rank - 1; axis; axis--) strides[axis - 1] = strides[axis] * sizes[axis];
    if (!read_numbers(box, "a box's extent", box_rank, 1, extents, error) ||
        !read_numbers(cf_node_get(node, "steps"), "steps", rank, 1, steps, error) ||
        !read_numbers(cf_node_get(node, "byte_strides"), "byte_strides", rank - 1, 0, strides, error))
        return false;
    map->rank = (uint32_t)rank;
    for (size_t axis = 0; axis < box_rank; axis++)
        map->box[box_rank - 1 - axis] = (uint32_t)CF_MIN(extents[axis], UINT32_MAX);
    for (size_t axis = 0; axis < rank; axis++) {
        const size_t from_inside = rank - 1 - axis;
        map->sizes[from_inside] = sizes[axis];
        map->element_strides[from_inside] = (uint32_t)CF_MIN(steps[axis], UINT32_MAX);
        if (from_inside) map->strides[from_inside - 1] = strides[axis];
    }
    return true;
}

// `corners` is the lower and the upper corner of an im2col map, each in the order of CUDA's arguments.
static bool read_im2col(const cf_node *node, cf_ptx_tensor_map *map, cf_error *error) {
    static const char *const modes[] = {CF_MAP_MODES, NULL};
    const cf_node *corners = cf_node_get(node, "corners");
    int32_t *const sides[] = {map->lower_corner, map->upper_corner};
    int mode = CF_MAP_OF_TILES;
    if (!cf_node_choice(cf_node_get(node, "mode"), "mode", modes, &mode, error)) return false;
    map->mode = (cf_ptx_map_mode)mode;
    if (!corners) return true;
    if (mode == CF_MAP_OF_TILES || corners->kind != CF_LIST || corners->count != CF_COUNT(sides))
        return cf_fail(error, corners->where, "corners are two lists, for a map whose mode is im2col");
    for (size_t side = 0; side < CF_COUNT(sides); side++) {
        const cf_node *corner = &corners->items[side];
        if (corner->kind != CF_LIST || corner->count > CF_COUNT(map->lower_corner))
            return cf_fail(error, corner->where, "a corner is a list of at most %zu numbers",
                           CF_COUNT(map->lower_corner));
        for (size_t axis = 0; axis < corner->count; axis++) {
            int64_t number = 0;
            if (!cf_node_int(&corner->items[axis], "a corner", INT32_MIN, INT32_MAX, &number, error)) return false;
            sides[side][axis] = (int32_t)number;
        }
    }
    return true;
}

static bool put_tensor_map(packer *to, const cf_node *node) {
    static const char *const keys[] = {"tensor_map",   "box",   "swizzle", "fill", "offset",  "shape",
                                       "byte_strides", "steps", "type",    "mode", "corners", NULL};
    static const char *const swizzles[] = {CF_MAP_SWIZZLES, NULL}, *const fills[] = {"zero 0", "nan", NULL};
    cf_call *call = to->call;
    cf_error *error = call->error;
    cf_ptx_tensor_map *map = cf_alloc(call->arena, 1, sizeof *map, error);
    cf_launch_pointer pointer = {.map = map};
    int swizzle = 0, fill = 0;
    if (!map || !cf_node_check_keys(node, keys, "a tensor map", error) ||
        !read_target(to, cf_node_get(node, "tensor_map"), node, &pointer) ||
        !cf_node_choice(cf_node_get(node, "swizzle"), "swizzle", swizzles, &swizzle, error) ||
        !cf_node_choice(cf_node_get(node, "fill"), "fill", fills, &fill, error))
        return false;
    const cf_tensor *tensor = call->in[((const cf_launch_plan *)call->plan)->buffers[pointer.buffer].operand];
    int64_t type = map_type(tensor->dtype);
    if (!cf_node_int(cf_node_get(node, "type"), "type", 0, UINT8_MAX, &type, error)) return false;
    *map = (cf_ptx_tensor_map){
        .type = (uint32_t)type, .address = address_of(&pointer), .swizzle = (uint32_t)swizzle, .fills_nan = fill};
    uint8_t bytes[CF_PTX_TENSOR_MAP_SIZE];
    if (!read_im2col(node, map, error) || !read_map_axes(node, tensor, map, error)) return false;
    if (!cf_ptx_tensor_map_encode(map, bytes, error)) {
        error->where = node->where;
        return false;
    }
    put(to, bytes, sizeof bytes, MAP_ALIGNMENT);
    return note_pointer(to, pointer);
}

static bool put_field(packer *to, const cf_node *node) {
    cf_error *error = to->call->error;
    if (node->kind == CF_SCALAR) {
        const bool is_number = strspn(node->text, "+-.0123456789") || cf_spelled("inf nan true false", node->text);
        return is_number ? put_plain_number(to, node) : put_pointer(to, node);
    }
    if (node->kind == CF_MAP && cf_node_get(node, "tensor_map")) return put_tensor_map(to, node);
    if (node->kind == CF_MAP && cf_node_get(node, "pointer")) return put_pointer(to, node);
    if (node->kind == CF_MAP && node->count == 1 && cf_node_get(node, "hex"))
        return put_hex(to, cf_node_value(node, 0));
    if (node->kind != CF_MAP || node->count != 1)
        return cf_fail(error, node->where, "expected an operand, null, a number such as {f32: 0.5}, or a tensor map");
    cf_dtype dtype = CF_NO_DTYPE;
    return cf_node_dtype(cf_node_key(node, 0), "an argument's dtype", &dtype, error) &&
           put_number(to, cf_node_value(node, 0), dtype);
}

static bool put_argument(packer *to, const cf_node *node) {
    const cf_ptx_parameter *parameter = to->parameter;
    if (node->kind == CF_LIST) {
        for (size_t i = 0; i < node->count; i++)
            if (!put_field(to, &node->items[i])) return false;
        to->size = cf_round_up(to->size, CF_MAX(parameter->alignment, (size_t)1));
    } else if (!put_field(to, node)) {
        return false;
    }
    return to->size == parameter->size ||
           cf_fail(to->call->error, node->where, "this argument has %zu bytes, but the parameter %.80s has %zu",
                   to->size, parameter->name, parameter->size);
}

// An item is [buffer, offset, pointer or tensor map].
static bool read_stored(cf_call *call, const cf_node *item) {
    static const cf_ptx_parameter room = {.type = "b8", .size = CF_PTX_TENSOR_MAP_SIZE, .is_array = true};
    cf_launch_plan *plan = call->plan;
    const size_t count = plan->pointer_count;
    size_t holder;
    int64_t offset = 0;
    packer to = {call, &room, cf_alloc(call->arena, room.size, 1, call->error)};
    if (item->kind != CF_LIST || item->count != 3)
        return cf_fail(call->error, item->where, "expected [operand, offset, pointer or tensor map]");
    if (!to.bytes || !cf_launch_find_buffer(call, &item->items[0], &holder) || !put_field(&to, &item->items[2]))
        return false;
    if (plan->pointer_count == count)
        return cf_fail(call->error, item->items[2].where, "expected a pointer or a tensor map");
    const int64_t last = (int64_t)plan->buffers[holder].size - (int64_t)to.size;
    if (!cf_node_int(&item->items[1], "the offset", 0, last, &offset, call->error)) return false;
    plan->pointers[count].is_stored = true;
    plan->pointers[count].holder = holder;
    plan->pointers[count].holder_offset = (size_t)offset;
    return true;
}

bool cf_launch_read_arguments(cf_call *call, const cf_ptx_entry *entry) {
    cf_launch_plan *plan = call->plan;
    const cf_node *list = cf_attribute(call, "args"), *stored = cf_attribute(call, "stored");
    if (!cf_node_expect(list, CF_LIST, "args", call->error) || !cf_node_expect(stored, CF_LIST, "stored", call->error))
        return false;
    const size_t count = list ? list->count : 0;
    if (count != entry->parameter_count)
        return cf_fail_attribute(call, "args", "%.200s has %zu parameters, but args gives %zu", entry->name,
                                 entry->parameter_count, count);
    cf_ptx_argument *arguments = cf_alloc(call->arena, count + 1, sizeof *arguments, call->error);
    if (!arguments) return false;
    for (size_t i = 0; i < count; i++) {
        packer to = {call, &entry->parameters[i], cf_alloc(call->arena, entry->parameters[i].size + 1, 1, call->error),
                     .number = i};
        if (!to.bytes || !put_argument(&to, &list->items[i])) return false;
        arguments[i] = (cf_ptx_argument){to.bytes, to.size};
    }
    plan->launch.arguments = arguments;
    plan->launch.argument_count = count;
    for (size_t i = 0; stored && i < stored->count; i++)
        if (!read_stored(call, &stored->items[i])) return false;
    for (size_t i = 0; i < plan->buffer_count; i++)
        if (!plan->buffers[i].is_used)
            return cf_fail_attribute(call, "args", "no argument gives the kernel the operand '%.80s'",
                                     plan->buffers[i].name);
    return true;
}
