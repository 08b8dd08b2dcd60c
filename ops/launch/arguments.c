// A launch's `args`.
#include "ops/launch/plan.h"

enum { POINTER_SIZE = 8, MAP_ALIGNMENT = 64 };

// A parameter's bytes, filled from the start as C lays out a structure.
typedef struct {
    cf_call *call;
    const cf_ptx_parameter *parameter;
    uint8_t *bytes;
    size_t size;
    unsigned used_operands;
} packer;

static void put(packer *to, const void *bytes, size_t size, size_t alignment) {
    const size_t start = cf_round_up(to->size, alignment);
    to->size = start + size;
    if (to->size <= to->parameter->size) memcpy(to->bytes + start, bytes, size);
}

static bool find_operand(packer *to, const cf_node *name, size_t *out) {
    cf_call *call = to->call;
    if (!cf_node_expect(name, CF_SCALAR, "an operand's name", call->error)) return false;
    for (*out = 0; call->op->operands[*out]; ++*out) {
        if (!call->in[*out] || strcmp(call->op->operands[*out], name->text) != 0) continue;
        to->used_operands |= 1U << *out;
        return true;
    }
    cf_error_set(call->error, name->where, "the launch has no operand '%.80s'", name->text);
    return cf_hint(call->error, "an argument is a given operand from a to p, a number, or null");
}

// For the bytes that were put last.
static bool note_pointer(packer *to, size_t size, size_t operand, const cf_ptx_tensor_map *map) {
    cf_call *call = to->call;
    cf_launch_plan *plan = call->plan;
    if (to->size > to->parameter->size) return true; // The argument will be refused.
    plan->pointers = cf_grow(call->arena, plan->pointers, plan->pointer_count, sizeof *plan->pointers, call->error);
    cf_ptx_tensor_map *kept = map ? cf_alloc(call->arena, 1, sizeof *map, call->error) : NULL;
    if (!plan->pointers || (map && !kept)) return false;
    if (map) *kept = *map;
    plan->pointers[plan->pointer_count++] = (cf_operand_pointer){to->bytes + to->size - size, operand, kept};
    return true;
}

static bool put_pointer(packer *to, const cf_node *node) {
    const bool is_null = !node->text[0] || cf_spelled("null", node->text); // YAML's null is read as empty.
    size_t operand = 0;
    if (!is_null && !find_operand(to, node, &operand)) return false;
    put(to, &(uint64_t){is_null ? 0 : cf_launch_address(operand)}, POINTER_SIZE, POINTER_SIZE);
    return is_null || note_pointer(to, POINTER_SIZE, operand, NULL);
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

static bool put_tensor_map(packer *to, const cf_node *node) {
    static const char *const keys[] = {"tensor_map", "box", "swizzle", "fill", NULL};
    static const char *const swizzles[] = {"0", "32", "64", "128", NULL}, *const fills[] = {"zero 0", "nan", NULL};
    cf_error *error = to->call->error;
    const cf_node *box = cf_node_get(node, "box");
    size_t operand;
    int swizzle = 0, fill = 0;
    if (!cf_node_check_keys(node, keys, "a tensor map", error) ||
        !find_operand(to, cf_node_get(node, "tensor_map"), &operand) ||
        !cf_node_choice(cf_node_get(node, "swizzle"), "swizzle", swizzles, &swizzle, error) ||
        !cf_node_choice(cf_node_get(node, "fill"), "fill", fills, &fill, error))
        return false;
    const cf_tensor *tensor = to->call->in[operand];
    const size_t rank = tensor->shape.rank;
    if (rank > CF_PTX_MAX_MAP_RANK)
        return cf_fail(error, node->where, "a tensor map has at most %d axes", CF_PTX_MAX_MAP_RANK);
    if (!box || box->kind != CF_LIST || box->count != rank)
        return cf_fail(error, node->where, "a tensor map needs a box with one extent for each axis of %s",
                       cf_tensor_text(tensor).text);
    cf_ptx_tensor_map map = {.type = map_type(tensor->dtype),
                             .rank = (uint32_t)rank,
                             .address = cf_launch_address(operand),
                             .swizzle = (uint32_t)swizzle,
                             .fills_nan = fill};
    for (size_t axis = 0; axis < rank; axis++) {
        const size_t from_inside = rank - 1 - axis;
        int64_t extent = 0;
        if (!cf_node_int(&box->items[axis], "a box's extent", 1, UINT32_MAX, &extent, error)) return false;
        map.box[from_inside] = (uint32_t)extent;
        map.sizes[from_inside] = tensor->shape.extent[axis];
        if (from_inside)
            map.strides[from_inside - 1] = cf_shape_span(&tensor->shape, axis + 1, rank) * cf_size(tensor->dtype);
    }
    uint8_t bytes[CF_PTX_TENSOR_MAP_SIZE];
    if (!cf_ptx_tensor_map_encode(&map, bytes, error)) {
        error->where = node->where;
        return false;
    }
    put(to, bytes, sizeof bytes, MAP_ALIGNMENT);
    return note_pointer(to, sizeof bytes, operand, &map);
}

static bool put_field(packer *to, const cf_node *node) {
    cf_error *error = to->call->error;
    if (node->kind == CF_SCALAR) {
        const bool is_number = strspn(node->text, "+-.0123456789") || cf_spelled("inf nan true false", node->text);
        return is_number ? put_plain_number(to, node) : put_pointer(to, node);
    }
    if (node->kind == CF_MAP && cf_node_get(node, "tensor_map")) return put_tensor_map(to, node);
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

cf_ptx_argument *cf_launch_arguments(cf_call *call, const cf_ptx_entry *entry) {
    const cf_node *list = cf_attribute(call, "args");
    if (!cf_node_expect(list, CF_LIST, "args", call->error)) return NULL;
    const size_t count = list ? list->count : 0;
    if (count != entry->parameter_count) {
        cf_error_set(call->error, cf_attribute_location(call, "args"), "%.200s has %zu parameters, but args gives %zu",
                     entry->name, entry->parameter_count, count);
        return NULL;
    }
    cf_ptx_argument *arguments = cf_alloc(call->arena, count + 1, sizeof *arguments, call->error);
    if (!arguments) return NULL;
    packer to = {.call = call};
    for (size_t i = 0; i < count; i++) {
        to.parameter = &entry->parameters[i];
        to.size = 0;
        to.bytes = cf_alloc(call->arena, to.parameter->size + 1, 1, call->error);
        if (!to.bytes || !put_argument(&to, &list->items[i])) return NULL;
        arguments[i] = (cf_ptx_argument){to.bytes, to.size};
    }
    for (size_t i = 0; call->op->operands[i]; i++) {
        if (!call->in[i] || to.used_operands >> i & 1) continue;
        cf_error_set(call->error, cf_attribute_location(call, "args"), "no argument gives the kernel the operand '%s'",
                     call->op->operands[i]);
        return NULL;
    }
    return arguments;
}
