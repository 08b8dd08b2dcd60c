#include "conformance/families/launch/saving.h"

#include "conformance/case/digest.h"
#include "conformance/case/draft.h"
#include "conformance/files/json.h"
#include "conformance/files/output.h"
#include "ops/launch/ops.h"
#include "ops/launch/plan.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// A launch without a fault is saved if it is small and the folder has room. Faults have further room.
#define LARGEST_CASE ((size_t)32 << 20)
#define FOLDER_LIMIT ((size_t)256 << 20)
#define FOLDER_LIMIT_FOR_FAULTS ((size_t)4 << 30)

// With more buffers than operands, the last operand holds all the rest as parts, each aligned as an allocation is.
enum { OPERANDS = CF_MAX_RESULTS, LAST_OPERAND = OPERANDS - 1, PART_ALIGNMENT = 256 };

static bool is_part(const cf_snapshot *snapshot, size_t buffer) {
    return snapshot->buffer_count > OPERANDS && buffer >= LAST_OPERAND;
}

static cf_text name_of(const cf_snapshot *snapshot, size_t buffer) {
    return is_part(snapshot, buffer) ? cf_format("part%zu", buffer) : cf_format("%s", cf_op_launch.operands[buffer]);
}

// In its operand. One past the last buffer gives the size of the operand that has the parts.
static size_t offset_of(const cf_snapshot *snapshot, size_t buffer) {
    size_t offset = 0;
    for (size_t i = LAST_OPERAND; is_part(snapshot, i) && i < buffer; i++)
        offset += cf_round_up(snapshot->buffers[i].region.size, PART_ALIGNMENT);
    return offset;
}

static json_t *integer(uint64_t value) { return json_integer((json_int_t)value); }

static json_t *extents_json(const uint32_t extents[3]) {
    return json_pack("[o, o, o]", integer(extents[0]), integer(extents[1]), integer(extents[2]));
}

static json_t *map_json(const cf_ptx_tensor_map *map) {
    static const char *const swizzles[] = {CF_MAP_SWIZZLES};
    json_t *shape = json_array(), *box = json_array(), *steps = json_array(), *strides = json_array();
    for (size_t axis = map->rank; axis-- > 0;) {
        json_array_append_new(shape, integer(map->sizes[axis]));
        if (map->mode == CF_MAP_OF_TILES || axis < 2) json_array_append_new(box, integer(map->box[axis]));
        json_array_append_new(steps, integer(CF_MAX(map->element_strides[axis], 1U)));
        if (axis) json_array_append_new(strides, integer(map->strides[axis - 1]));
    }
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:s, s:s}", "type", integer(map->type), "shape", shape, "byte_strides",
                     strides, "box", box, "steps", steps, "swizzle", swizzles[map->swizzle], "fill",
                     map->fills_nan ? "nan" : "zero");
}

static json_t *im2col_json(const cf_ptx_tensor_map *map) {
    static const char *const modes[] = {CF_MAP_MODES};
    const int32_t *lower = map->lower_corner, *upper = map->upper_corner;
    return json_pack("{s:s, s:[[i, i, i], [i, i, i]]}", "mode", modes[map->mode], "corners", lower[0], lower[1],
                     lower[2], upper[0], upper[1], upper[2]);
}

static json_t *view_json(const cf_ptx_view *view) {
    json_t *shape = json_array(), *strides = json_array();
    for (size_t axis = 0; axis < view->rank; axis++) {
        json_array_append_new(shape, integer(view->extents[axis]));
        json_array_append_new(strides, integer(view->strides[axis]));
    }
    return json_pack("{s:o, s:o, s:o, s:o}", "name", cf_json_text(view->name), "element_bytes",
                     integer(view->element_size), "shape", shape, "strides", strides);
}

static json_t *pointer_json(const cf_snapshot *snapshot, const cf_found_pointer *pointer, const cf_ptx_view *view) {
    const cf_text name = name_of(snapshot, pointer->buffer);
    if (!pointer->is_map && !pointer->offset && !view) return json_string(name.text);
    json_t *fields = json_pack("{s:s}", pointer->is_map ? "tensor_map" : "pointer", name.text);
    if (pointer->offset) json_object_set_new(fields, "offset", integer(pointer->offset));
    if (pointer->is_map) json_object_update_new(fields, map_json(&pointer->map));
    if (pointer->is_map && pointer->map.mode != CF_MAP_OF_TILES)
        json_object_update_new(fields, im2col_json(&pointer->map));
    if (view) json_object_update_new(fields, view_json(view));
    return fields;
}

static size_t size_of(const cf_found_pointer *pointer) {
    return pointer->is_map ? CF_PTX_TENSOR_MAP_SIZE : sizeof(uint64_t);
}

static void append_bytes(json_t *fields, const uint8_t *bytes, size_t size) {
    enum { BYTES_IN_A_FIELD = 32 };
    for (size_t start = 0; start < size; start += BYTES_IN_A_FIELD) {
        cf_text digits = {0};
        for (size_t at = start; at < CF_MIN(size, start + BYTES_IN_A_FIELD); at++)
            cf_append(&digits, "%02x", bytes[at]);
        json_array_append_new(fields, json_pack("{s:s}", "hex", digits.text));
    }
}

static json_t *argument_json(const cf_snapshot *snapshot, size_t index) {
    const cf_ptx_launch *launch = snapshot->launch;
    const cf_ptx_argument *argument = &launch->arguments[index];
    const cf_found_pointers *pointers = &snapshot->in_arguments[index];
    const uint8_t *bytes = argument->data;
    if (pointers->count == 1 && size_of(pointers->items) == argument->size) {
        const cf_ptx_view *view = NULL;
        for (size_t i = 0; i < launch->view_count; i++)
            if (launch->views[i].parameter == index) view = &launch->views[i];
        return pointer_json(snapshot, pointers->items, view);
    }
    if (!launch->entry->parameters[index].is_array && argument->size <= sizeof(uint64_t)) {
        uint64_t bits = 0;
        memcpy(&bits, bytes, argument->size);
        return json_pack("{s:s}", cf_format("u%zu", 8 * argument->size).text, cf_format("%" PRIu64, bits).text);
    }
    json_t *fields = json_array();
    size_t done = 0;
    for (const cf_found_pointer *pointer = pointers->items; pointer < pointers->items + pointers->count; pointer++) {
        append_bytes(fields, bytes + done, pointer->at - done);
        json_array_append_new(fields, pointer_json(snapshot, pointer, NULL));
        done = pointer->at + size_of(pointer);
    }
    append_bytes(fields, bytes + done, argument->size - done);
    return fields;
}

// Takes the value, and leaves it out if it is empty.
static void set_unless_empty(json_t *attributes, const char *name, json_t *value) {
    if (json_array_size(value) || json_object_size(value)) json_object_set(attributes, name, value);
    json_decref(value);
}

static void describe_memory(const cf_snapshot *snapshot, json_t *attributes) {
    json_t *parts = json_object(), *variables = json_object(), *stored = json_array();
    for (size_t i = 0; i < snapshot->buffer_count; i++) {
        const cf_snapshot_buffer *buffer = &snapshot->buffers[i];
        const cf_text name = name_of(snapshot, i);
        if (is_part(snapshot, i))
            json_object_set_new(parts, name.text,
                                json_pack("[s, o, o]", cf_op_launch.operands[LAST_OPERAND],
                                          integer(offset_of(snapshot, i)), integer(buffer->region.size)));
        if (buffer->is_variable) json_object_set_new(variables, buffer->region.name, json_string(name.text));
        for (const cf_found_pointer *pointer = buffer->pointers.items;
             pointer < buffer->pointers.items + buffer->pointers.count; pointer++)
            json_array_append_new(
                stored, json_pack("[s, o, o]", name.text, integer(pointer->at), pointer_json(snapshot, pointer, NULL)));
    }
    set_unless_empty(attributes, "parts", parts);
    set_unless_empty(attributes, "variables", variables);
    set_unless_empty(attributes, "stored", stored);
}

static json_t *unwritten_json(const cf_snapshot *snapshot) {
    json_t *all = json_object();
    for (size_t i = 0; i < snapshot->buffer_count; i++) {
        const cf_snapshot_buffer *buffer = &snapshot->buffers[i];
        json_t *ranges = json_array();
        for (size_t run = 0; run < buffer->unwritten_count; run++)
            json_array_append_new(ranges, cf_json_integers(buffer->unwritten[run], 2));
        set_unless_empty(all, name_of(snapshot, i).text, ranges);
    }
    return all;
}

static json_t *attributes_json(const cf_snapshot *snapshot, const char *ptx_file) {
    const cf_ptx_launch *launch = snapshot->launch;
    json_t *arguments = json_array(), *ignored = json_array();
    json_t *attributes =
        json_pack("{s:{s:s}, s:o, s:o, s:o}", "ptx", "file", ptx_file, "entry", cf_json_text(launch->entry->name),
                  "grid", extents_json(launch->grid), "block", extents_json(launch->block));
    if (launch->cluster[0]) json_object_set_new(attributes, "cluster", extents_json(launch->cluster));
    if (launch->shared) json_object_set_new(attributes, "shared", integer(launch->shared));
    if (launch->seed) json_object_set_new(attributes, "seed", integer(launch->seed));
    if (launch->budget) json_object_set_new(attributes, "budget", integer(launch->budget));
    if (launch->is_cooperative) json_object_set_new(attributes, "cooperative", json_string("true"));
    if (launch->is_strict) json_object_set_new(attributes, "strict", json_string("true"));
    for (cf_ptx_fault kind = CF_PTX_NO_FAULT + 1; kind < CF_PTX_FAULT_COUNT; kind++)
        if (launch->ignored >> kind & 1) json_array_append_new(ignored, json_string(cf_ptx_fault_name(kind)));
    for (size_t i = 0; i < launch->argument_count; i++) json_array_append_new(arguments, argument_json(snapshot, i));
    set_unless_empty(attributes, "ignore", ignored);
    set_unless_empty(attributes, "args", arguments);
    describe_memory(snapshot, attributes);
    return attributes;
}

// Launches are distinct if they differ in more than the contents of their memory.
static cf_text digest_of(const cf_snapshot *snapshot, json_t *attributes) {
    json_t *sizes = json_array();
    for (size_t i = 0; i < snapshot->buffer_count; i++)
        json_array_append_new(sizes, integer(snapshot->buffers[i].region.size));
    json_t *all = json_pack("[O, o, s]", attributes, sizes, snapshot->launch->target->name);
    char *text = json_dumps(all, JSON_COMPACT);
    const cf_text digest = text ? cf_bytes_digest(text, strlen(text)) : (cf_text){0};
    free(text);
    json_decref(all);
    return digest;
}

// That of a tensor in the buffer, so that a difference is shown in its numbers.
static cf_dtype dtype_of(const cf_snapshot *snapshot, const cf_ptx_region *region) {
    for (size_t i = 0; i < snapshot->offered.count; i++) {
        cf_dtype dtype = CF_NO_DTYPE;
        if (snapshot->offered.views[i].address - region->address < region->size &&
            cf_node_dtype(&(cf_node){.text = snapshot->offered.dtypes[i]}, "", &dtype, &(cf_error){0}) &&
            cf_size(dtype) > 1 && region->size % cf_size(dtype) == 0)
            return dtype;
    }
    return region->size % cf_size(CF_U32) ? CF_U8 : CF_U32;
}

static void copy_without_pointers(const cf_snapshot_buffer *buffer, const uint8_t *from, uint8_t *to) {
    memcpy(to, from, buffer->region.size);
    for (size_t i = 0; i < buffer->pointers.count; i++)
        memset(to + buffer->pointers.items[i].at, 0, size_of(&buffer->pointers.items[i]));
}

static bool make_operand(cf_snapshot *snapshot, size_t operand, bool is_afterwards, cf_tensor *out) {
    const bool has_parts = is_part(snapshot, operand);
    const cf_snapshot_buffer *first = &snapshot->buffers[operand];
    const cf_dtype dtype = has_parts ? CF_U32 : dtype_of(snapshot, &first->region);
    const size_t size = has_parts ? offset_of(snapshot, snapshot->buffer_count) : first->region.size;
    *out = (cf_tensor){.name = (is_afterwards ? cf_op_launch.results : cf_op_launch.operands)[operand]};
    if (!cf_tensor_describe(out, dtype, &(cf_shape){1, {size / cf_size(dtype)}}, &snapshot->error)) return false;
    if (!first->before && !has_parts && !first->pointers.count) return (out->data = first->region.data);
    if (!cf_tensor_allocate(out, snapshot->arena, &snapshot->error)) return false;
    for (size_t i = operand; i < (has_parts ? snapshot->buffer_count : operand + 1); i++) {
        const cf_snapshot_buffer *buffer = &snapshot->buffers[i];
        copy_without_pointers(buffer, is_afterwards || !buffer->before ? buffer->region.data : buffer->before,
                              (uint8_t *)out->data + offset_of(snapshot, i));
    }
    return true;
}

// What the kernel changed is expected, unless it wrote addresses there, which no replay has.
static bool is_worth_expecting(const cf_snapshot *snapshot, const cf_tensor *before, const cf_tensor *after) {
    const size_t size = cf_tensor_bytes(after);
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t))
        if (snapshot->holds_pointer((const uint8_t *)after->data + at)) return false;
    return memcmp(before->data, after->data, size) != 0;
}

static void count_file(cf_save_place *place, const char *path) {
    struct stat facts;
    if (stat(path, &facts) == 0) place->bytes += (size_t)facts.st_size;
}

static bool write_ptx(cf_snapshot *snapshot, cf_save_place *place, const char *name) {
    const char *path = cf_arena_format(snapshot->arena, &snapshot->error, "%s/%s", place->folder, name);
    if (path && access(path, F_OK) == 0) return true;
    cf_output file;
    if (!path || !cf_output_open(&file, &snapshot->error, "%s", path)) return false;
    fputs(snapshot->ptx, file.stream);
    if (!cf_output_commit(&file, &snapshot->error)) return false;
    count_file(place, path);
    return true;
}

static json_t *header_json(const cf_snapshot *snapshot, cf_ptx_fault fault, const char *target) {
    const bool is_late = snapshot->buffer_count && !snapshot->buffers->before;
    const cf_text about =
        fault ? cf_format("A launch that had the fault %s.%s", cf_ptx_fault_name(fault),
                          is_late ? " It was too large to copy first, so its memory is as the fault left it." : "")
              : cf_format(
                    "A saved launch. What it expects is a regression snapshot of the emulation, and no GPU's result.");
    return json_pack("{s:s, s:[s, s], s:o}", "about", about.text, "tags", "launch", fault ? "fault" : "saved", "target",
                     cf_json_text(target));
}

static bool write_case(cf_snapshot *snapshot, json_t *attributes, cf_ptx_fault fault, cf_save_place *place,
                       const char *path) {
    cf_tensor inputs[OPERANDS];
    cf_expectation expected[OPERANDS];
    json_t *in = json_object();
    cf_draft draft = {header_json(snapshot, fault, place->target),
                      json_pack("[{s:s, s:O, s:o}]", "op", cf_op_launch.name, "attrs", attributes, "in", in), inputs,
                      .expected = expected};
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < CF_MIN(snapshot->buffer_count, OPERANDS); i++) {
        cf_tensor *after = &expected[draft.expected_count].tensor;
        json_object_set_new(in, cf_op_launch.operands[i], json_string(cf_op_launch.operands[i]));
        is_whole = make_operand(snapshot, i, false, &inputs[draft.input_count++]) &&
                   (fault || make_operand(snapshot, i, true, after));
        // A kernel that changes nothing is expected to leave its first operand alone.
        if (is_whole && !fault &&
            (is_worth_expecting(snapshot, &inputs[i], after) ||
             (!i && !memcmp(inputs->data, after->data, cf_tensor_bytes(after)))))
            draft.expected_count++;
    }
    cf_data_file data;
    const bool is_written = is_whole && cf_draft_write(&draft, path, &data);
    if (is_whole && !is_written) snapshot->error = draft.error;
    cf_draft_release(&draft);
    if (!is_written) return false;
    count_file(place, path);
    if (data.is_new) count_file(place, data.path);
    return true;
}

static bool has_room(const cf_snapshot *snapshot, cf_ptx_fault fault, const cf_save_place *place) {
    const size_t used = place->bytes + strlen(snapshot->ptx);
    if (fault) return used + snapshot->bytes <= FOLDER_LIMIT_FOR_FAULTS;
    return snapshot->bytes <= LARGEST_CASE && used + 2 * snapshot->bytes <= FOLDER_LIMIT; // Inputs and expectations.
}

static cf_save_outcome save_if_new(cf_snapshot *snapshot, json_t *attributes, const char *ptx_file, cf_ptx_fault fault,
                                   cf_save_place *place) {
    const cf_text kind = fault ? cf_format("-%s", cf_ptx_fault_name(fault)) : (cf_text){0};
    const char *path = cf_arena_format(snapshot->arena, &snapshot->error, "%s/%.60s-%.10s%s.yaml", place->folder,
                                       snapshot->launch->entry->name, digest_of(snapshot, attributes).text, kind.text);
    if (!path) return CF_NOT_WRITTEN;
    const bool is_new = access(path, F_OK) != 0;
    if (is_new && !has_room(snapshot, fault, place)) return CF_NO_ROOM;
    if (fault) set_unless_empty(attributes, "unwritten", unwritten_json(snapshot));
    if (is_new && !(write_ptx(snapshot, place, ptx_file) && write_case(snapshot, attributes, fault, place, path)))
        return CF_NOT_WRITTEN;
    place->path = path;
    return is_new ? CF_SAVED : CF_SAVED_BEFORE;
}

cf_save_outcome cf_save_launch(cf_snapshot *snapshot, cf_ptx_fault fault, cf_save_place *place) {
    const cf_text ptx_file = cf_format("%.16s.ptx", cf_bytes_digest(snapshot->ptx, strlen(snapshot->ptx)).text);
    json_t *attributes = attributes_json(snapshot, ptx_file.text);
    const cf_save_outcome outcome = save_if_new(snapshot, attributes, ptx_file.text, fault, place);
    json_decref(attributes);
    return outcome;
}
