// TMA: tensor maps, and the copies of boxes that they describe.
#include "interp/ptx/instructions/copy.h"
#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/mbarrier.h"
#include "interp/ptx/instructions/tensor_map.h"

enum { RANK = CF_PTX_MAX_MAP_RANK, MAX_BOX = 256, MAX_ELEMENT_STRIDE = 8, MAP_ALIGNMENT = 64, BOX_ALIGNMENT = 128 };

// A map's bytes, whose layout CUDA leaves open. Zeroed, it is what tensormap.replace starts from.
typedef struct {
    uint64_t address;
    uint64_t unused; // Triton clears a bit of this word on some drivers.
    uint64_t strides[RANK - 1];
    uint32_t sizes[RANK], box[RANK];
    uint8_t element_strides[RANK], type, last_axis, interleave, swizzle, fills_nan;
} stored_map;
_Static_assert(sizeof(stored_map) <= CF_PTX_TENSOR_MAP_SIZE, "a map has 128 bytes");

// In the order of CUtensorMapDataType. The last three convert as they load.
static const cf_dtype element_types[] = {CF_U8,  CF_U16, CF_U32,  CF_I32, CF_U64, CF_I64, CF_F16,
                                         CF_F32, CF_F64, CF_BF16, CF_F32, CF_F32, CF_F32};
enum { F64_TYPE = 8, F32_FTZ_TYPE = 10, TF32_TYPE = 11 };

static size_t swizzle_bytes(const stored_map *map) { return (size_t)CF_CHUNK << map->swizzle; }

// NULL, or what is wrong with it.
static const char *defect_of(const stored_map *map) {
    if (map->type >= CF_COUNT(element_types) || map->last_axis >= RANK)
        return "has an unknown type, or more than 5 axes";
    if (map->interleave || map->swizzle > 3) return "has an interleave or a swizzle that the executor lacks";
    if (map->address % CF_CHUNK) return "has an address that is no multiple of 16";
    for (size_t axis = 0; axis <= map->last_axis; axis++) {
        if (!map->box[axis] || map->box[axis] > MAX_BOX) return "needs a box with extents from 1 to 256";
        if (map->element_strides[axis] > MAX_ELEMENT_STRIDE) return "has an element stride above 8";
        if (axis && map->strides[axis - 1] % CF_CHUNK) return "has a stride that is no multiple of 16 bytes";
    }
    const size_t row_bytes = map->box[0] * cf_size(element_types[map->type]);
    if (row_bytes % CF_CHUNK) return "has a box whose rows are no multiple of 16 bytes";
    return map->swizzle && row_bytes > swizzle_bytes(map) ? "has a box whose rows are longer than its swizzle" : NULL;
}

static uint8_t narrow(uint64_t value) { return (uint8_t)CF_MIN(value, UINT8_MAX); }

bool cf_ptx_tensor_map_encode(const cf_ptx_tensor_map *map, uint8_t out[CF_PTX_TENSOR_MAP_SIZE], cf_error *error) {
    stored_map stored;
    memset(&stored, 0, sizeof stored);
    stored.address = map->address;
    stored.type = narrow(map->type);
    stored.last_axis = narrow(map->rank - 1);
    stored.interleave = narrow(map->interleave);
    stored.swizzle = narrow(map->swizzle);
    stored.fills_nan = map->fills_nan;
    for (size_t axis = 0; axis < CF_MIN(map->rank, (uint32_t)RANK); axis++) {
        if (!map->sizes[axis] || map->sizes[axis] > UINT32_MAX)
            return cf_fail(error, CF_NOWHERE, "the tensor map needs sizes from 1 to 2^32 - 1");
        stored.sizes[axis] = (uint32_t)map->sizes[axis];
        stored.box[axis] = map->box[axis];
        stored.element_strides[axis] = narrow(map->element_strides[axis]);
        if (axis) stored.strides[axis - 1] = map->strides[axis - 1];
    }
    memset(out, 0, CF_PTX_TENSOR_MAP_SIZE);
    memcpy(out, &stored, sizeof stored);
    return !defect_of(&stored) || cf_fail(error, CF_NOWHERE, "the tensor map %s", defect_of(&stored));
}

typedef union {
    stored_map map;
    uint8_t bytes[CF_PTX_TENSOR_MAP_SIZE];
} map_bytes;

static bool read_map(const cf_accessor *by, uint32_t lane, uint64_t address, map_bytes *out) {
    for (size_t done = 0; done < sizeof *out; done += MAP_ALIGNMENT)
        if (!cf_read_memory(by, lane, address + done, MAP_ALIGNMENT, out->bytes + done)) return false;
    return true;
}

static bool write_map(const cf_accessor *by, uint32_t lane, uint64_t address, const map_bytes *map) {
    for (size_t done = 0; done < sizeof *map; done += MAP_ALIGNMENT)
        if (!cf_write_memory(by, lane, address + done, MAP_ALIGNMENT, map->bytes + done)) return false;
    return true;
}

// tensormap.replace numbers three of the types in another order.
static uint8_t host_type(uint64_t code) {
    if (code == F64_TYPE) return F32_FTZ_TYPE;
    return narrow(code > F64_TYPE && code <= F32_FTZ_TYPE ? code - 1 : code);
}

static void replace_field(const cf_form *form, stored_map *map, size_t axis, uint64_t value) {
    if (form->field == CF_M_GLOBAL_ADDRESS) map->address = value;
    if (form->field == CF_M_RANK) map->last_axis = narrow(value);
    if (form->field == CF_M_BOX_DIM) map->box[axis] = (uint32_t)value;
    if (form->field == CF_M_GLOBAL_DIM) map->sizes[axis] = (uint32_t)value;
    if (form->field == CF_M_GLOBAL_STRIDE && axis < RANK - 1) map->strides[axis] = value;
    if (form->field == CF_M_ELEMENT_STRIDE) map->element_strides[axis] = narrow(value);
    if (form->field == CF_M_ELEMTYPE) map->type = host_type(value);
    if (form->field == CF_M_INTERLEAVE_LAYOUT) map->interleave = narrow(value);
    if (form->field == CF_M_SWIZZLE_MODE) map->swizzle = narrow(value);
    if (form->field == CF_M_FILL_MODE) map->fills_nan = value != 0;
}

static bool run_replace(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_accessor by = cf_accessor_of(warp, statement, warp->number);
    CF_EACH_LANE(lane, lanes) {
        const uint64_t address =
            cf_to_generic(statement->form->spaces[0], cf_address(warp, cf_items(statement, CF_O_MAP), lane));
        const uint64_t axis =
            cf_item_count(statement, CF_O_AXIS) ? cf_lane_value(warp, cf_items(statement, CF_O_AXIS), lane) : 0;
        map_bytes stored;
        if (axis >= RANK)
            return cf_fault(warp, statement, lane, CF_PTX_ILLEGAL, "a tensor map has no axis %" PRIu64, axis);
        if (!read_map(&by, lane, address, &stored)) return false;
        replace_field(statement->form, &stored.map, axis, cf_lane_value(warp, cf_items(statement, CF_O_A), lane));
        if (!write_map(&by, lane, address, &stored)) return false;
    }
    return true;
}

static bool run_publish(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_accessor by = cf_accessor_of(warp, statement, warp->number);
    const uint32_t lane = (uint32_t)__builtin_ctz(lanes);
    map_bytes stored;
    return read_map(&by, lane, cf_to_generic(CF_SHARED, cf_address(warp, cf_items(statement, CF_O_FROM), lane)),
                    &stored) &&
           write_map(&by, lane, cf_address(warp, cf_items(statement, CF_O_TO), lane), &stored);
}

typedef struct {
    cf_accessor by;
    uint32_t lane;
    const stored_map *map;
    cf_dtype dtype;
    int64_t corner[RANK];
    uint32_t shared; // Where the next row of the box goes, before the swizzle.
    uint32_t bytes;  // So far.
    bool loads;
} transfer;

// Elements outside the tensor load as zero or NaN.
static bool load_chunk(const transfer *copy, uint32_t to, uint64_t from, size_t inside) {
    const size_t size = cf_size(copy->dtype);
    _Alignas(8) uint8_t bytes[CF_CHUNK] = {0};
    for (size_t i = 0; copy->map->fills_nan && inside < CF_CHUNK && i < CF_CHUNK / size; i++) {
        cf_store(size, bytes, i, cf_ptx_nan(copy->dtype));
        cf_doubt(copy->by.warp, copy->by.statement, "fills with a NaN whose pattern is not known");
    }
    if (inside && !cf_read_global(&copy->by, copy->lane, from, inside, bytes)) return false;
    for (size_t i = 0; copy->map->type >= F32_FTZ_TYPE && i < CF_CHUNK / size; i++) {
        const cf_rounding rounding = {CF_NEAREST_EVEN,
                                      copy->map->type == TF32_TYPE ? CF_KEEP_SUBNORMALS : CF_FLUSH_AFTER_ROUNDING,
                                      .dropped_bits = copy->map->type >= TF32_TYPE ? 13 : 0};
        cf_store(size, bytes, i, cf_round(CF_F32, cf_decode(CF_F32, cf_load(size, bytes, i)), rounding));
        cf_doubt(copy->by.warp, copy->by.statement, "converts its elements in a way that no recording shows");
    }
    return cf_write_shared(&copy->by, copy->lane, to, CF_CHUNK, bytes);
}

// With a swizzle, a row takes its whole width.
static bool copy_row(transfer *copy, uint64_t address, bool is_inside) {
    const stored_map *map = copy->map;
    const int64_t size = (int64_t)cf_size(copy->dtype), row_bytes = map->box[0] * size;
    for (int64_t done = 0; done < row_bytes; done += CF_CHUNK) {
        const int64_t start = copy->corner[0] * size + done,
                      left = is_inside && start >= 0 ? map->sizes[0] * size - start : 0;
        const size_t inside = (size_t)CF_MAX(CF_MIN(left, CF_CHUNK), 0);
        const uint32_t shared = cf_swizzled(copy->shared + (uint32_t)done, (uint32_t)swizzle_bytes(map));
        const uint64_t global = address + (uint64_t)start;
        if (copy->loads ? !load_chunk(copy, shared, global, inside)
                        : inside && !cf_store_chunk(&copy->by, copy->lane, shared, global, inside, copy->dtype))
            return false;
    }
    copy->shared += (uint32_t)(map->swizzle ? (int64_t)swizzle_bytes(map) : row_bytes);
    copy->bytes += (uint32_t)row_bytes;
    return copy->bytes <= CF_MAX_SHARED || cf_fault(copy->by.warp, copy->by.statement, copy->lane, CF_PTX_OUT_OF_BOUNDS,
                                                    "the box is larger than shared memory");
}

static bool copy_box(transfer *copy, size_t axis, uint64_t address, bool is_inside) {
    const stored_map *map = copy->map;
    if (!axis) return copy_row(copy, address, is_inside);
    for (int64_t i = 0; i < map->box[axis]; i += CF_MAX(map->element_strides[axis], 1)) {
        const int64_t at = copy->corner[axis] + i;
        if (!copy_box(copy, axis - 1, address + (uint64_t)at * map->strides[axis - 1],
                      is_inside && at >= 0 && at < map->sizes[axis]))
            return false;
    }
    return true;
}

static bool copy_for_lane(cf_warp *warp, const cf_statement *statement, uint32_t lane, bool loads) {
    const cf_register *place = cf_items(statement, CF_O_MAP);
    const uint32_t mbarrier = loads ? (uint32_t)cf_address(warp, cf_items(statement, CF_O_MBARRIER), lane) : 0;
    map_bytes stored;
    transfer copy = {cf_accessor_of(warp, statement,
                                    loads ? cf_mbarrier_agent(warp->block, mbarrier) : cf_agent(warp, CF_BULK_AGENT)),
                     lane, &stored.map,
                     .shared = (uint32_t)cf_address(warp, cf_items(statement, loads ? CF_O_TO : CF_O_FROM), lane),
                     .loads = loads};
    if (!read_map(&copy.by, lane, cf_address(warp, place, lane), &stored) ||
        !cf_check_alignment(&copy.by, lane, copy.shared, BOX_ALIGNMENT) || !cf_check_multicast(&copy.by, lane))
        return false;
    const char *defect = defect_of(copy.map);
    if (!defect && cf_item_count(statement, CF_O_COORDINATES) != copy.map->last_axis + 1U)
        defect = "has another number of axes";
    if (defect) return cf_fault(warp, statement, lane, CF_PTX_ILLEGAL, "the tensor map %s", defect);
    copy.dtype = element_types[copy.map->type];
    for (size_t axis = 0; axis <= copy.map->last_axis; axis++)
        copy.corner[axis] = (int64_t)cf_lane_value(warp, cf_items(statement, CF_O_COORDINATES) + axis, lane);
    if (copy.corner[0] * (int64_t)cf_size(copy.dtype) % CF_CHUNK)
        return cf_fault(warp, statement, lane, CF_PTX_MISALIGNED,
                        "the box is misaligned: its rows start at element %" PRId64
                        ", which is no multiple of 16 bytes",
                        copy.corner[0]);
    return copy_box(&copy, copy.map->last_axis, copy.map->address, true) &&
           (!loads || cf_complete_transaction(warp, statement, lane, mbarrier, copy.bytes));
}

static bool run_tensor_copy(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    if (statement->form->operation && !cf_take_turn(warp)) return false;
    CF_EACH_LANE(lane, lanes)
    if (!copy_for_lane(warp, statement, lane, statement->form->spaces[0] == CF_SHARED)) return false;
    return true;
}

// clang-format off
const cf_binding cf_tensor_bindings[] = {
    {CF_OP_CP_ASYNC_BULK_TENSOR, .run = run_tensor_copy},
    {CF_OP_CP_REDUCE_ASYNC_BULK_TENSOR, .run = run_tensor_copy},
    {CF_OP_TENSORMAP_REPLACE, .run = run_replace},
    {CF_OP_TENSORMAP_CP_FENCEPROXY, .run = run_publish, .flow = CF_OF_WARP},
    {0},
};
// clang-format on
