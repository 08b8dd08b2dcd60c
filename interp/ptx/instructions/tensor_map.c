// Tensor maps: how the host encodes them, and how a kernel reads and changes them.
#include "interp/machine/access.h"
#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/stored_map.h"

enum { RANK = CF_PTX_MAX_MAP_RANK, MAX_BOX = 256, MAX_PIXELS = 1024, MAX_ELEMENT_STRIDE = 8, MAP_ALIGNMENT = 64 };

// In the order of CUtensorMapDataType.
// clang-format off
static const cf_map_type types[] = {
    {CF_U8, 8, 16}, {CF_U16, 16, 16}, {CF_U32, 32, 16}, {CF_I32, 32, 16}, {CF_U64, 64, 16}, {CF_I64, 64, 16},
    {CF_F16, 16, 16}, {CF_F32, 32, 16}, {CF_F64, 64, 16}, {CF_BF16, 16, 16},
    {CF_F32, 32, 16, .flushes = true}, {CF_F32, 32, 16, .is_tf32 = true}, {CF_F32, 32, 16, .flushes = true, .is_tf32 = true},
    {CF_NO_DTYPE, 4, 16}, {CF_NO_DTYPE, 4, 8}, {CF_NO_DTYPE, 6, 12},
};
// clang-format on

const cf_map_type *cf_type_of_map(const cf_stored_map *map) { return &types[map->type]; }

// Rows of 96 bytes have the pattern of those of 32.
cf_swizzle cf_swizzle_of_map(const cf_stored_map *map) {
    static const uint32_t widths[] = {CF_CHUNK, 32, 64, 128, 32}, atoms[] = {CF_CHUNK, 32, 32, 64};
    return (cf_swizzle){widths[map->swizzle], atoms[map->atom]};
}

uint32_t cf_row_bytes(const cf_stored_map *map) { return map->box[0] * types[map->type].bits / 8; }

static uint32_t padded_row_bytes(const cf_stored_map *map) {
    return cf_row_bytes(map) / types[map->type].chunk_bytes * CF_CHUNK;
}

// With a swizzle, a row takes its whole width.
uint32_t cf_row_pitch(const cf_stored_map *map) {
    if (map->swizzle == CF_SWIZZLE_OF_96) return 96;
    return map->swizzle ? cf_swizzle_of_map(map).width : padded_row_bytes(map);
}

// sm_103 also stores rows of 64 elements of 6 bits, so those are let through.
static const char *defect_of_small_type(const cf_stored_map *map) {
    enum { PADDED_ROW = 128 };
    const cf_map_type *type = &types[map->type];
    if (map->fills_nan) return "cannot fill elements of 4 or 6 bits with NaN";
    if (type->chunk_bytes == CF_CHUNK)
        return map->sizes[0] % 2 ? "needs an even number of 4-bit elements in a row" : NULL;
    const bool has_half_rows = type->bits == 6 && map->box[0] == PADDED_ROW / 2;
    if (!has_half_rows && map->box[0] != PADDED_ROW) return "needs a box with rows of 128 padded elements";
    return map->sizes[0] % map->box[0] ? "needs rows with a multiple of 128 padded elements" : NULL;
}

static const char *defect_of_box(const cf_stored_map *map) {
    if (map->mode != CF_MAP_OF_TILES && map->last_axis < 2) return "needs at least 3 axes for im2col";
    const size_t box_axes = map->mode == CF_MAP_OF_TILES ? map->last_axis + 1U : 2;
    for (size_t axis = 0; axis < box_axes; axis++) {
        const bool counts_pixels = axis && map->mode != CF_MAP_OF_TILES;
        if (!map->box[axis] || map->box[axis] > (counts_pixels ? MAX_PIXELS : MAX_BOX))
            return counts_pixels ? "needs from 1 to 1024 pixels" : "needs a box with extents from 1 to 256";
    }
    if (map->box[0] * types[map->type].bits % (8 * types[map->type].chunk_bytes))
        return "has a box whose rows are no multiple of 16 bytes";
    return padded_row_bytes(map) > cf_row_pitch(map) ? "has a box whose rows are longer than its swizzle" : NULL;
}

// NULL, or what is wrong with it.
static const char *defect_of(const cf_stored_map *map) {
    if (map->type >= CF_COUNT(types) || map->last_axis >= RANK) return "has an unknown type, or more than 5 axes";
    if (map->mode > CF_MAP_OF_WIDE_PIXELS) return "has an unknown mode";
    if (map->interleave) return "has an interleave, which the executor lacks";
    if (map->swizzle > CF_SWIZZLE_OF_96 || map->atom > (map->swizzle == CF_SWIZZLE_OF_128 ? CF_ATOM_OF_64 : 0))
        return "has an unknown swizzle";
    if (map->address % CF_CHUNK) return "has an address that is no multiple of 16";
    for (size_t axis = 0; axis <= map->last_axis; axis++) {
        if (map->element_strides[axis] > MAX_ELEMENT_STRIDE) return "has an element stride above 8";
        if (axis && map->strides[axis - 1] % CF_CHUNK) return "has a stride that is no multiple of 16 bytes";
    }
    if (defect_of_box(map)) return defect_of_box(map);
    return types[map->type].dtype ? NULL : defect_of_small_type(map);
}

static uint8_t narrow(uint64_t value) { return (uint8_t)CF_MIN(value, UINT8_MAX); }

// The axes between the channels and the images share 16 bits for each corner. A wide map has only the first.
static bool encode_corners(const cf_ptx_tensor_map *map, cf_stored_map *stored, cf_error *error) {
    if (map->mode == CF_MAP_OF_TILES) return true;
    const uint32_t axes = map->mode == CF_MAP_OF_WIDE_PIXELS ? 1 : map->rank - 2;
    const int32_t limit = (1 << 16 / axes) / 2;
    for (size_t i = 0; i < axes; i++) {
        const int32_t lower = map->lower_corner[i], upper = map->upper_corner[i];
        if (CF_MIN(lower, upper) < -limit || CF_MAX(lower, upper) >= limit)
            return cf_fail(error, CF_NOWHERE, "the tensor map needs corners from %" PRId32 " to %" PRId32, -limit,
                           limit - 1);
        if ((int64_t)map->sizes[i + 1] + upper <= lower)
            return cf_fail(error, CF_NOWHERE, "the tensor map's corners leave no pixel between them");
        stored->lower_corner[i] = (int16_t)lower;
        stored->upper_corner[i] = (int16_t)upper;
    }
    return true;
}

bool cf_ptx_tensor_map_encode(const cf_ptx_tensor_map *map, uint8_t out[CF_PTX_TENSOR_MAP_SIZE], cf_error *error) {
    cf_stored_map stored;
    memset(&stored, 0, sizeof stored);
    stored.address = map->address;
    stored.type = narrow(map->type);
    stored.last_axis = narrow(map->rank - 1);
    stored.interleave = narrow(map->interleave);
    stored.swizzle = narrow(CF_MIN(map->swizzle, (uint32_t)CF_SWIZZLE_OF_128));
    stored.atom = narrow(map->swizzle - stored.swizzle);
    stored.fills_nan = map->fills_nan;
    stored.mode = (uint8_t)map->mode;
    for (size_t axis = 0; axis < CF_MIN(map->rank, (uint32_t)RANK); axis++) {
        if (!map->sizes[axis] || map->sizes[axis] > UINT32_MAX)
            return cf_fail(error, CF_NOWHERE, "the tensor map needs sizes from 1 to 2^32 - 1");
        stored.sizes[axis] = (uint32_t)map->sizes[axis];
        stored.box[axis] = map->box[axis];
        stored.element_strides[axis] = narrow(map->element_strides[axis]);
        if (axis) stored.strides[axis - 1] = map->strides[axis - 1];
    }
    if (defect_of(&stored)) return cf_fail(error, CF_NOWHERE, "the tensor map %s", defect_of(&stored));
    if (!encode_corners(map, &stored, error)) return false;
    memcpy(out, &stored, sizeof stored);
    return true;
}

bool cf_ptx_tensor_map_decode(const uint8_t bytes[CF_PTX_TENSOR_MAP_SIZE], cf_ptx_tensor_map *out) {
    cf_stored_map stored;
    memcpy(&stored, bytes, sizeof stored);
    if (defect_of(&stored)) return false;
    *out = (cf_ptx_tensor_map){.type = stored.type,
                               .rank = stored.last_axis + 1U,
                               .address = stored.address,
                               .swizzle = (uint32_t)stored.swizzle + stored.atom,
                               .fills_nan = stored.fills_nan,
                               .mode = stored.mode};
    for (size_t axis = 0; axis < out->rank; axis++) {
        out->sizes[axis] = stored.sizes[axis];
        out->box[axis] = stored.box[axis];
        out->element_strides[axis] = stored.element_strides[axis];
        if (axis) out->strides[axis - 1] = stored.strides[axis - 1];
    }
    for (size_t i = 0; i < RANK - 2; i++) {
        out->lower_corner[i] = stored.lower_corner[i];
        out->upper_corner[i] = stored.upper_corner[i];
    }
    uint8_t again[CF_PTX_TENSOR_MAP_SIZE];
    const size_t start = offsetof(cf_stored_map, strides);
    return cf_ptx_tensor_map_encode(out, again, &(cf_error){0}) &&
           memcmp(again + start, bytes + start, sizeof again - start) == 0;
}

static bool move_map(cf_warp *warp, const cf_statement *statement, uint32_t lanes, cf_access_kind kind,
                     uint64_t generic, cf_stored_map *map) {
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

bool cf_read_tensor_map(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_stored_map *out) {
    if (!move_map(warp, statement, 1U << lane, CF_READS, cf_address(warp, cf_items(statement, CF_O_MAP), lane), out))
        return false;
    const char *defect = defect_of(out);
    return !defect || cf_fault(warp, statement, lane, CF_PTX_ILLEGAL, "the tensor map %s", defect);
}

// tensormap.replace numbers three of the types in another order.
static uint8_t host_type(uint64_t code) {
    enum { F64_TYPE = 8, F32_FTZ_TYPE = 10 };
    if (code == F64_TYPE) return F32_FTZ_TYPE;
    return narrow(code > F64_TYPE && code <= F32_FTZ_TYPE ? code - 1 : code);
}

static void replace_field(const cf_form *form, cf_stored_map *map, size_t axis, uint64_t value) {
    if (form->field == CF_M_GLOBAL_ADDRESS) map->address = value;
    if (form->field == CF_M_RANK) map->last_axis = narrow(value);
    if (form->field == CF_M_BOX_DIM) map->box[axis] = (uint32_t)value;
    if (form->field == CF_M_GLOBAL_DIM) map->sizes[axis] = (uint32_t)value;
    if (form->field == CF_M_GLOBAL_STRIDE && axis < RANK - 1) map->strides[axis] = value;
    if (form->field == CF_M_ELEMENT_STRIDE) map->element_strides[axis] = narrow(value);
    if (form->field == CF_M_ELEMTYPE) map->type = host_type(value);
    if (form->field == CF_M_INTERLEAVE_LAYOUT) map->interleave = narrow(value);
    if (form->field == CF_M_SWIZZLE_MODE) map->swizzle = narrow(value);
    if (form->field == CF_M_SWIZZLE_ATOMICITY) map->atom = narrow(value);
    if (form->field == CF_M_FILL_MODE) map->fills_nan = value != 0;
}

static bool run_replace(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    CF_EACH_LANE(lane, lanes) {
        const uint64_t address =
            cf_to_generic(statement->form->spaces[0], cf_address(warp, cf_items(statement, CF_O_MAP), lane));
        const uint64_t axis =
            cf_item_count(statement, CF_O_AXIS) ? cf_lane_value(warp, cf_items(statement, CF_O_AXIS), lane) : 0;
        cf_stored_map map;
        if (axis >= RANK)
            return cf_fault(warp, statement, lane, CF_PTX_ILLEGAL, "a tensor map has no axis %" PRIu64, axis);
        if (!move_map(warp, statement, 1U << lane, CF_READS, address, &map)) return false;
        replace_field(statement->form, &map, axis, cf_lane_value(warp, cf_items(statement, CF_O_A), lane));
        if (!move_map(warp, statement, 1U << lane, CF_WRITES, address, &map)) return false;
    }
    return true;
}

static bool run_publish(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const uint32_t lane = cf_first_lane(lanes);
    const uint64_t from = cf_to_generic(CF_SHARED, cf_address(warp, cf_items(statement, CF_O_FROM), lane));
    cf_stored_map map;
    return move_map(warp, statement, lanes, CF_READS, from, &map) &&
           move_map(warp, statement, lanes, CF_WRITES, cf_address(warp, cf_items(statement, CF_O_TO), lane), &map);
}

// clang-format off
const cf_binding cf_tensor_map_bindings[] = {
    {CF_OP_TENSORMAP_REPLACE, .run = run_replace},
    {CF_OP_TENSORMAP_CP_FENCEPROXY, .run = run_publish, .flow = CF_OF_WARP},
    {0},
};
// clang-format on
