// TMA: tensor maps, and the copies of boxes that they describe.
#include "interp/ptx/instructions/copy.h"
#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/mbarrier.h"
#include "interp/ptx/instructions/tensor_map.h"
#include "interp/units/alu/instruction.h"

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

bool cf_ptx_tensor_map_decode(const uint8_t bytes[CF_PTX_TENSOR_MAP_SIZE], cf_ptx_tensor_map *out) {
    stored_map stored;
    memcpy(&stored, bytes, sizeof stored);
    if (defect_of(&stored)) return false;
    *out = (cf_ptx_tensor_map){.type = stored.type,
                               .rank = stored.last_axis + 1U,
                               .address = stored.address,
                               .interleave = stored.interleave,
                               .swizzle = stored.swizzle,
                               .fills_nan = stored.fills_nan};
    for (size_t axis = 0; axis < out->rank; axis++) {
        out->sizes[axis] = stored.sizes[axis];
        out->box[axis] = stored.box[axis];
        out->element_strides[axis] = stored.element_strides[axis];
        if (axis) out->strides[axis - 1] = stored.strides[axis - 1];
    }
    uint8_t again[CF_PTX_TENSOR_MAP_SIZE];
    const size_t start = offsetof(stored_map, strides);
    return cf_ptx_tensor_map_encode(out, again, &(cf_error){0}) &&
           memcmp(again + start, bytes + start, sizeof again - start) == 0;
}

typedef union {
    stored_map map;
    uint8_t bytes[CF_PTX_TENSOR_MAP_SIZE];
} map_bytes;

static bool move_map(cf_warp *warp, const cf_statement *statement, uint32_t lanes, cf_access_kind kind,
                     uint64_t generic, map_bytes *map) {
    const uint64_t addresses[CF_LANES] = {generic};
    return cf_transfer(&(cf_access){.warp = warp,
                                    .statement = statement,
                                    .lanes = lanes,
                                    .kind = kind,
                                    .owner = CF_ALL_TOGETHER,
                                    .pieces = 1,
                                    .size = sizeof *map,
                                    .alignment = MAP_ALIGNMENT,
                                    .addresses = addresses,
                                    .data = map->bytes});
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
    CF_EACH_LANE(lane, lanes) {
        const uint64_t address =
            cf_to_generic(statement->form->spaces[0], cf_address(warp, cf_items(statement, CF_O_MAP), lane));
        const uint64_t axis =
            cf_item_count(statement, CF_O_AXIS) ? cf_lane_value(warp, cf_items(statement, CF_O_AXIS), lane) : 0;
        map_bytes stored;
        if (axis >= RANK)
            return cf_fault(warp, statement, lane, CF_PTX_ILLEGAL, "a tensor map has no axis %" PRIu64, axis);
        if (!move_map(warp, statement, 1U << lane, CF_READS, address, &stored)) return false;
        replace_field(statement->form, &stored.map, axis, cf_lane_value(warp, cf_items(statement, CF_O_A), lane));
        if (!move_map(warp, statement, 1U << lane, CF_WRITES, address, &stored)) return false;
    }
    return true;
}

static bool run_publish(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const uint32_t lane = cf_first_lane(lanes);
    const uint64_t from = cf_to_generic(CF_SHARED, cf_address(warp, cf_items(statement, CF_O_FROM), lane));
    map_bytes stored;
    return move_map(warp, statement, lanes, CF_READS, from, &stored) &&
           move_map(warp, statement, lanes, CF_WRITES, cf_address(warp, cf_items(statement, CF_O_TO), lane), &stored);
}

// A box lies in the scratch memory row by row. Of each row that is inside the tensor, the same bytes are.
typedef struct {
    cf_bulk_copy copy;
    const stored_map *map;
    cf_dtype dtype;
    int64_t corner[RANK];
    uint32_t row_bytes, rows;
    uint32_t first_inside, bytes_inside;

    // Whole rows are moved up to 32 at a time.
    uint64_t addresses[CF_LANES];
    uint32_t rows_seen, rows_moved, inside;
} box;

static bool move_rows(box *tile) {
    cf_access access = cf_bulk_access(&tile->copy, CF_GLOBAL);
    access.pieces = tile->inside;
    access.size = tile->bytes_inside;
    access.addresses = tile->addresses;
    access.data += (size_t)tile->rows_moved * tile->row_bytes + tile->first_inside;
    tile->rows_moved = tile->rows_seen;
    tile->inside = 0;
    return !access.size || cf_transfer(&access);
}

static bool visit_rows(box *tile, size_t axis, uint64_t address, bool is_inside) {
    const stored_map *map = tile->map;
    if (!axis) {
        const uint32_t piece = tile->rows_seen++ - tile->rows_moved;
        tile->addresses[piece] = address + (uint64_t)tile->corner[0] * cf_size(tile->dtype) + tile->first_inside;
        tile->inside |= (uint32_t)is_inside << piece;
        return (tile->bytes_inside == tile->row_bytes && piece + 1 < CF_LANES) || move_rows(tile);
    }
    for (int64_t i = 0; i < map->box[axis]; i += CF_MAX(map->element_strides[axis], 1)) {
        const int64_t at = tile->corner[axis] + i;
        if (!visit_rows(tile, axis - 1, address + (uint64_t)at * map->strides[axis - 1],
                        is_inside && at >= 0 && at < map->sizes[axis]))
            return false;
    }
    return true;
}

static bool move_global(box *tile) {
    return visit_rows(tile, tile->map->last_axis, tile->map->address, true) && move_rows(tile);
}

// With a swizzle, a row takes its whole width.
static bool move_shared(const box *tile, uint32_t start) {
    const uint32_t width = (uint32_t)swizzle_bytes(tile->map), pitch = tile->map->swizzle ? width : tile->row_bytes;
    cf_batch chunks = {cf_bulk_access(&tile->copy, CF_SHARED)};
    chunks.access.size = CF_CHUNK;
    for (uint32_t row = 0; row < tile->rows; row++)
        for (uint32_t byte = 0; byte < tile->row_bytes; byte += CF_CHUNK)
            if (!cf_add_to_batch(&chunks, cf_swizzled(start + row * pitch + byte, width))) return false;
    return cf_finish_batch(&chunks);
}

static bool lies_inside(const box *tile) {
    for (size_t axis = 0; axis <= tile->map->last_axis; axis++)
        if (tile->corner[axis] < 0 || tile->corner[axis] + tile->map->box[axis] > tile->map->sizes[axis]) return false;
    return true;
}

// Elements outside the tensor load as zero or NaN.
static bool load_box(box *tile, uint32_t to) {
    const cf_bulk_copy *copy = &tile->copy;
    const stored_map *map = tile->map;
    uint8_t *bytes = copy->warp->cluster->scratch;
    const size_t size = cf_size(tile->dtype), total = (size_t)tile->rows * tile->row_bytes;
    if (!lies_inside(tile)) memset(bytes, 0, total);
    if (!lies_inside(tile) && map->fills_nan) {
        for (size_t i = 0; i < total / size; i++) cf_store(size, bytes, i, cf_ptx_nan(tile->dtype));
        cf_doubt(copy->warp, copy->statement, "fills with a NaN whose pattern is not known");
    }
    if (!move_global(tile)) return false;
    if (map->type >= F32_FTZ_TYPE) {
        const cf_rounding rounding = {CF_NEAREST_EVEN,
                                      map->type == TF32_TYPE ? CF_KEEP_SUBNORMALS : CF_FLUSH_AFTER_ROUNDING,
                                      .dropped_bits = map->type >= TF32_TYPE ? 13 : 0};
        for (size_t i = 0; i < total / size; i++)
            cf_store(size, bytes, i, cf_round(CF_F32, cf_decode(CF_F32, cf_load(size, bytes, i)), rounding));
        cf_doubt(copy->warp, copy->statement, "converts its elements in a way that no recording shows");
    }
    return move_shared(tile, to) &&
           cf_complete_transaction(copy->warp, copy->statement, copy->lane, copy->mbarrier, (uint32_t)total);
}

// The CUDA Programming Guide forbids a negative corner. That whole chunks are written was seen on an H100, in Triton's
// report 11583.
static bool store_box(box *tile, uint32_t from) {
    const cf_bulk_copy *copy = &tile->copy;
    bool touches_tensor = true;
    for (size_t axis = 0; axis <= tile->map->last_axis; axis++) {
        if (tile->corner[axis] < 0)
            return cf_fault(copy->warp, copy->statement, copy->lane, CF_PTX_ILLEGAL,
                            "the corner of a box that is stored cannot be negative, but is %" PRId64 " on axis %zu",
                            tile->corner[axis], axis);
        touches_tensor &= tile->corner[axis] < tile->map->sizes[axis];
    }
    if (touches_tensor && tile->bytes_inside % CF_CHUNK)
        return cf_fault(
            copy->warp, copy->statement, copy->lane, CF_PTX_OUT_OF_BOUNDS,
            "the store is out of bounds: TMA writes whole chunks of 16 bytes, and the tensor's rows of %" PRIu32
            " elements end %" PRIu32 " bytes before the end of one",
            tile->map->sizes[0], CF_CHUNK - tile->bytes_inside % CF_CHUNK);
    cf_reduce_in_bulk(&tile->copy, tile->dtype);
    return move_shared(tile, from) && move_global(tile);
}

static bool measure_box(box *tile) {
    const cf_bulk_copy *copy = &tile->copy;
    const stored_map *map = tile->map;
    const int64_t size = (int64_t)cf_size(tile->dtype), start = tile->corner[0] * size;
    if (start % CF_CHUNK)
        return cf_fault(copy->warp, copy->statement, copy->lane, CF_PTX_MISALIGNED,
                        "the box is misaligned: its rows start at element %" PRId64
                        ", which is no multiple of 16 bytes",
                        tile->corner[0]);
    uint64_t rows = 1;
    for (size_t axis = 1; axis <= map->last_axis; axis++)
        rows *= cf_ceil_div(map->box[axis], CF_MAX(map->element_strides[axis], 1U));
    tile->row_bytes = map->box[0] * (uint32_t)size;
    tile->rows = (uint32_t)rows;
    const int64_t first = CF_MIN(CF_MAX(-start, 0), (int64_t)tile->row_bytes);
    const int64_t end = CF_MIN(map->sizes[0] * size - start, (int64_t)tile->row_bytes);
    tile->first_inside = (uint32_t)first;
    tile->bytes_inside = (uint32_t)CF_MAX(end - first, 0);
    return rows * tile->row_bytes <= CF_MAX_SHARED ||
           cf_fault(copy->warp, copy->statement, copy->lane, CF_PTX_OUT_OF_BOUNDS,
                    "the box is larger than shared memory");
}

static bool copy_for_lane(cf_warp *warp, const cf_statement *statement, uint32_t lane) {
    map_bytes stored;
    box tile = {.map = &stored.map};
    if (!cf_begin_bulk_copy(warp, statement, lane, &tile.copy) ||
        !move_map(warp, statement, 1U << lane, CF_READS, cf_address(warp, cf_items(statement, CF_O_MAP), lane),
                  &stored))
        return false;
    const uint32_t shared =
        (uint32_t)cf_address(warp, cf_items(statement, tile.copy.loads ? CF_O_TO : CF_O_FROM), lane);
    if (shared % BOX_ALIGNMENT) return cf_report_misaligned(warp, statement, lane, shared, BOX_ALIGNMENT);
    const char *defect = defect_of(tile.map);
    if (!defect && cf_item_count(statement, CF_O_COORDINATES) != tile.map->last_axis + 1U)
        defect = "has another number of axes";
    if (defect) return cf_fault(warp, statement, lane, CF_PTX_ILLEGAL, "the tensor map %s", defect);
    tile.dtype = element_types[tile.map->type];
    for (size_t axis = 0; axis <= tile.map->last_axis; axis++)
        tile.corner[axis] = (int64_t)cf_lane_value(warp, cf_items(statement, CF_O_COORDINATES) + axis, lane);
    return measure_box(&tile) && (tile.copy.loads ? load_box(&tile, shared) : store_box(&tile, shared));
}

static bool run_tensor_copy(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    CF_EACH_LANE(lane, lanes) {
        if (!copy_for_lane(warp, statement, lane)) return false;
    }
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
