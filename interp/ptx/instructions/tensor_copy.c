// TMA's copies of boxes: tiles, four chosen rows, and the pixels of im2col.
#include "interp/machine/addresses.h"
#include "interp/ptx/instructions/copy.h"
#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/stored_map.h"
#include "interp/units/alu/instruction.h"

enum { RANK = CF_PTX_MAX_MAP_RANK, BOX_ALIGNMENT = 128, CHOSEN_ROWS = 4, WIDE_PIXELS = 128 };

// A box lies in the scratch memory row by row, as packed as in the tensor. Of each row that is inside the tensor, the
// same bytes are.
typedef struct {
    cf_bulk_copy copy;
    cf_stored_map map;
    const cf_map_type *type;
    cf_modifier mode; // None for a tile.
    int64_t corner[RANK], offsets[RANK - 2];
    int64_t first_byte; // Of each row, in the tensor's.
    uint32_t row_bytes, rows;
    uint32_t first_inside, bytes_inside;
    uint32_t overhang; // Those of them that a store writes past the end of the row.

    // Whole rows are moved up to 32 at a time.
    uint64_t addresses[CF_LANES];
    uint32_t rows_seen, rows_moved, inside;
} box;

static bool has_chosen_rows(cf_modifier mode) { return mode == CF_M_GATHER4 || mode == CF_M_SCATTER4; }
static bool is_wide(cf_modifier mode) { return mode == CF_M_IM2COL_W || mode == CF_M_IM2COL_W_128; }
static uint32_t axes_of(const cf_form *form) { return form->rank - CF_M_1D + 1; }
static int64_t step_along(const cf_stored_map *map, size_t axis) { return CF_MAX(map->element_strides[axis], 1); }
static bool is_within(const cf_stored_map *map, size_t axis, int64_t at) { return at >= 0 && at < map->sizes[axis]; }

static bool refuse(const box *tile, const char *reason) {
    return cf_fault(tile->copy.warp, tile->copy.statement, tile->copy.lane, CF_PTX_ILLEGAL, "%s", reason);
}

static bool move_rows(box *tile) {
    cf_access access = cf_bulk_access(&tile->copy, tile->copy.loads ? CF_READS : CF_WRITES);
    access.pieces = tile->inside;
    access.size = tile->bytes_inside;
    access.addresses = tile->addresses;
    access.data += (size_t)tile->rows_moved * tile->row_bytes + tile->first_inside;
    tile->rows_moved = tile->rows_seen;
    tile->inside = 0;
    return !access.size || cf_transfer(&access);
}

// That whole chunks are written was seen on an H100, in Triton's report 11583. It is borne only where the map describes
// a part of an argument, whose rows have room for that.
static bool check_overhang(const box *tile, uint64_t row_end) {
    const cf_bulk_copy *copy = &tile->copy;
    const cf_ptx_launch *launch = copy->warp->cluster->grid->launch;
    bool has_room = false;
    for (const cf_ptx_view *view = launch->views; view < launch->views + launch->view_count; view++) {
        uint64_t first[CF_MAX_VIEW_RANK], last[CF_MAX_VIEW_RANK];
        has_room |= view->rank > 1 && cf_index_in_view(view, row_end - tile->overhang - view->element_size, first) &&
                    cf_index_in_view(view, row_end - view->element_size, last) &&
                    memcmp(first, last, (view->rank - 1) * sizeof *first) == 0;
    }
#define OVERHANG                                                                                                       \
    "TMA writes whole chunks of 16 bytes, and the tensor's rows of %" PRIu32 " elements end %" PRIu32                  \
    " bytes before the end of one"
    if (!has_room)
        return cf_fault(copy->warp, copy->statement, copy->lane, CF_PTX_OUT_OF_BOUNDS,
                        "the store is out of bounds: " OVERHANG, tile->map.sizes[0], tile->overhang);
    cf_doubt(copy->warp, copy->statement,
             "writes past the end of the tensor's rows, with bytes that no recording shows");
    return cf_note(copy->warp, copy->statement, copy->lane, CF_PTX_CONTRACT, OVERHANG, tile->map.sizes[0],
                   tile->overhang);
}

static bool add_row(box *tile, uint64_t address, bool is_inside) {
    const uint32_t piece = tile->rows_seen++ - tile->rows_moved;
    tile->addresses[piece] = address + (uint64_t)tile->first_byte + tile->first_inside;
    tile->inside |= (uint32_t)is_inside << piece;
    if (is_inside && tile->overhang && !check_overhang(tile, tile->addresses[piece] + tile->bytes_inside)) return false;
    return (tile->bytes_inside == tile->row_bytes && piece + 1 < CF_LANES) || move_rows(tile);
}

static bool visit_tile(box *tile, size_t axis, uint64_t address, bool is_inside) {
    const cf_stored_map *map = &tile->map;
    if (!axis) return add_row(tile, address, is_inside);
    for (int64_t at = tile->corner[axis]; at < tile->corner[axis] + map->box[axis]; at += step_along(map, axis))
        if (!visit_tile(tile, axis - 1, address + (uint64_t)at * map->strides[axis - 1],
                        is_inside && is_within(map, axis, at)))
            return false;
    return true;
}

static bool visit_chosen_rows(box *tile) {
    const cf_stored_map *map = &tile->map;
    for (const int64_t *row = tile->corner + 1; row <= tile->corner + CHOSEN_ROWS; row++)
        if (!add_row(tile, map->address + (uint64_t)*row * map->strides[0], is_within(map, 1, *row))) return false;
    return true;
}

// A filter's corner runs between the map's two, first along axis 1, and then on to the next image. Each pixel lies at
// the offsets from it. In a wide map it runs along axis 1 alone, and its offsets are a halo and then the one offset.
static bool visit_pixels(box *tile) {
    const cf_stored_map *map = &tile->map;
    const size_t moving = is_wide(tile->mode) ? 1 : map->last_axis - 1U;
    const int64_t *offsets = tile->offsets + is_wide(tile->mode);
    int64_t filter[RANK];
    memcpy(filter, tile->corner, sizeof filter);
    for (uint32_t pixel = 0; pixel < tile->rows; pixel++) {
        uint64_t address = map->address;
        bool is_inside = true;
        for (size_t axis = 1; axis <= map->last_axis; axis++) {
            const int64_t at = filter[axis] + (axis <= moving ? offsets[axis - 1] : 0);
            address += (uint64_t)at * map->strides[axis - 1];
            is_inside &= is_within(map, axis, at);
        }
        if (!add_row(tile, address, is_inside)) return false;
        size_t axis = 1;
        for (; axis <= moving; axis++) {
            filter[axis] += step_along(map, axis);
            if (filter[axis] < (int64_t)map->sizes[axis] + map->upper_corner[axis - 1]) break;
            filter[axis] = map->lower_corner[axis - 1];
        }
        filter[map->last_axis] += axis > moving;
    }
    return true;
}

static bool move_global(box *tile) {
    if (!tile->mode) return visit_tile(tile, tile->map.last_axis, tile->map.address, true) && move_rows(tile);
    return (has_chosen_rows(tile->mode) ? visit_chosen_rows(tile) : visit_pixels(tile)) && move_rows(tile);
}

// Each chunk holds `held` bytes of the data, and its padding stays as it is.
static bool move_shared(const box *tile, cf_access access, uint32_t start, uint32_t held) {
    const cf_swizzle swizzle = cf_swizzle_of_map(&tile->map);
    const uint32_t pitch = cf_row_pitch(&tile->map), end = tile->row_bytes / tile->type->chunk_bytes * CF_CHUNK;
    // With a flip, the halves of each chunk change places in every other line.
    const uint32_t flip = tile->map.atom == CF_ATOM_OF_32_WITH_FLIP ? CF_CHUNK / 2 : 0, step = CF_CHUNK - flip;
    cf_batch pieces = {access};
    pieces.access.size = flip ? flip : held;
    pieces.access.alignment = step;
    for (uint32_t row = 0; row < tile->rows; row++, start += pitch)
        for (uint32_t at = start; at < start + end; at += step)
            if (!cf_add_to_batch(&pieces, cf_swizzled(at, swizzle) ^ at / CF_SWIZZLED_LINE % 2 * flip)) return false;
    return cf_finish_batch(&pieces);
}

static bool is_inside_tile(const box *tile) {
    for (size_t axis = 0; axis <= tile->map.last_axis; axis++)
        if (tile->corner[axis] < 0 || tile->corner[axis] + tile->map.box[axis] > tile->map.sizes[axis]) return false;
    return !tile->mode;
}

// Triton's tests expect a GPU to round normal numbers to nearest even. Nothing shows what becomes of the others.
static void convert(const box *tile, void *bytes, size_t count) {
    enum { DROPPED = 13, HALF = 1 << (DROPPED - 1), SMALLEST_NORMAL = 0x800000, INFINITE = 0x7f800000 };
    uint32_t *values = bytes;
    bool is_unusual = false;
    for (size_t i = 0; i < count; i++) {
        const uint32_t magnitude = values[i] & INT32_MAX;
        is_unusual |= magnitude > INFINITE || (magnitude && magnitude < SMALLEST_NORMAL);
        if (tile->type->is_tf32 && magnitude < INFINITE)
            values[i] = (values[i] + HALF - 1 + (values[i] >> DROPPED & 1)) >> DROPPED << DROPPED;
        if (tile->type->flushes) values[i] = (uint32_t)cf_flush_subnormal(CF_F32, values[i]);
    }
    if (is_unusual)
        cf_doubt(tile->copy.warp, tile->copy.statement,
                 "converts a NaN or a subnormal in a way that no recording shows");
}

// Elements outside the tensor load as zero or NaN. The mbarrier counts no padding.
static bool load_box(box *tile) {
    const cf_bulk_copy *copy = &tile->copy;
    const cf_dtype dtype = tile->type->dtype;
    uint8_t *bytes = copy->warp->cluster->scratch;
    const uint32_t total = tile->rows * tile->row_bytes;
    if (!is_inside_tile(tile)) memset(bytes, 0, total);
    if (!is_inside_tile(tile) && tile->map.fills_nan) {
        for (size_t i = 0; i < total / cf_size(dtype); i++) cf_store(cf_size(dtype), bytes, i, cf_ptx_nan(dtype));
        cf_doubt(copy->warp, copy->statement, "fills with a NaN whose pattern is not known");
    }
    if (!move_global(tile)) return false;
    if (tile->type->flushes || tile->type->is_tf32) convert(tile, bytes, total / sizeof(float));
    CF_EACH_LANE(rank, copy->ranks) {
        const cf_bulk_copy aimed = cf_bulk_copy_to(copy, rank);
        if (!move_shared(tile, cf_bulk_access(&aimed, CF_WRITES), aimed.to, tile->type->chunk_bytes) ||
            !cf_land_bulk_copy(&aimed, total))
            return false;
    }
    return true;
}

// A store takes each element of 6 bits from the low bits of a byte.
static void pack_sixes(const box *tile, uint8_t *bytes) {
    for (size_t group = 0; group < (size_t)tile->rows * tile->map.box[0] / 4; group++) {
        uint32_t packed = 0;
        for (size_t i = 0; i < 4; i++) packed |= (bytes[4 * group + i] & 0x3fU) << 6 * i;
        memcpy(bytes + 3 * group, &packed, 3);
    }
}
static void pack_masks(const void *tile, const cf_masks *masks) { pack_sixes(tile, masks->scratch); }

// The CUDA Programming Guide forbids a negative corner.
static bool check_store(const box *tile) {
    const cf_bulk_copy *copy = &tile->copy;
    for (size_t i = 0; i < cf_item_count(copy->statement, CF_O_COORDINATES); i++) {
        if (tile->corner[i] < 0)
            return cf_fault(copy->warp, copy->statement, copy->lane, CF_PTX_ILLEGAL,
                            "the corner of a box that is stored cannot be negative, but is %" PRId64 " on axis %zu",
                            tile->corner[i], CF_MIN(i, (size_t)tile->map.last_axis));
    }
    if (tile->type->bits == 4 && tile->type->chunk_bytes < CF_CHUNK)
        return refuse(tile, "TMA cannot store padded elements of 4 bits");
    if (!tile->type->dtype && copy->statement->form->operation)
        return refuse(tile, "TMA cannot reduce elements of 4 or 6 bits");
    return true;
}

static bool store_box(box *tile, uint32_t from) {
    cf_bulk_copy *copy = &tile->copy;
    if (!check_store(tile) || !move_shared(tile, cf_bulk_access(copy, CF_READS), from, CF_CHUNK)) return false;
    tile->overhang = -tile->bytes_inside % CF_CHUNK;
    tile->bytes_inside += tile->overhang;
    cf_reduce_in_bulk(copy, tile->type->dtype);
    if (tile->type->bits != 6) return move_global(tile);
    pack_sixes(tile, copy->warp->cluster->scratch);
    return cf_tell((cf_signal){copy->warp, copy->statement, 1U << copy->lane, CF_REWORKS, .rework = pack_masks,
                               .work = tile}) &&
           move_global(tile);
}

static uint64_t count_rows(const box *tile) {
    const cf_stored_map *map = &tile->map;
    if (has_chosen_rows(tile->mode)) return CHOSEN_ROWS;
    if (tile->mode == CF_M_IM2COL_W_128) return WIDE_PIXELS;
    if (tile->mode) return map->box[1] + (uint64_t)(is_wide(tile->mode) ? tile->offsets[0] : 0);
    uint64_t rows = 1;
    for (size_t axis = 1; axis <= map->last_axis; axis++)
        rows *= cf_ceil_div(map->box[axis], (size_t)step_along(map, axis));
    return rows;
}

static bool measure_box(box *tile) {
    const cf_bulk_copy *copy = &tile->copy;
    const int64_t bits = tile->type->bits;
    if (tile->corner[0] * bits / 8 % CF_CHUNK || tile->corner[0] * bits % 8)
        return cf_fault(copy->warp, copy->statement, copy->lane, CF_PTX_MISALIGNED,
                        "the box is misaligned: its rows start at element %" PRId64
                        ", which is no multiple of 16 bytes",
                        tile->corner[0]);
    const uint64_t rows = count_rows(tile);
    tile->first_byte = tile->corner[0] * bits / 8;
    tile->row_bytes = cf_row_bytes(&tile->map);
    tile->rows = (uint32_t)rows;
    const int64_t first = CF_MIN(CF_MAX(-tile->first_byte, 0), (int64_t)tile->row_bytes);
    const int64_t end = CF_MIN(tile->map.sizes[0] * bits / 8 - tile->first_byte, (int64_t)tile->row_bytes);
    tile->first_inside = (uint32_t)first;
    tile->bytes_inside = (uint32_t)CF_MAX(end - first, 0);
    return rows * tile->row_bytes <= CF_MAX_SHARED ||
           cf_fault(copy->warp, copy->statement, copy->lane, CF_PTX_OUT_OF_BOUNDS,
                    "the box is larger than shared memory");
}

static bool check_mode(const box *tile) {
    const cf_stored_map *map = &tile->map;
    const cf_bulk_copy *copy = &tile->copy;
    cf_ptx_map_mode wanted = is_wide(tile->mode) ? CF_MAP_OF_WIDE_PIXELS : CF_MAP_OF_PIXELS;
    if (!tile->mode || has_chosen_rows(tile->mode)) wanted = CF_MAP_OF_TILES;
    if (axes_of(copy->statement->form) != map->last_axis + 1U)
        return refuse(tile, "the tensor map has another number of axes");
    if (map->mode != wanted) return refuse(tile, "the tensor map was made for another mode of copy");
    if (has_chosen_rows(tile->mode) && map->box[1] != 1)
        return refuse(tile, "the tensor map needs a box of one row for this mode");
    if (tile->type->chunk_bytes < CF_CHUNK && tile->corner[0] % map->box[0])
        return refuse(tile, "a box of padded elements must start at a multiple of its width");
    if (tile->type->chunk_bytes < CF_CHUNK && map->atom == CF_ATOM_OF_32_WITH_FLIP)
        return refuse(tile, "padded elements have no swizzle with a flip");
    if (tile->mode == CF_M_IM2COL_W_128 && tile->offsets[0])
        return refuse(tile, "the executor does not know where .im2col::w::128 puts a halo");
    if (is_wide(tile->mode) || map->swizzle == CF_SWIZZLE_OF_96 || map->atom == CF_ATOM_OF_32_WITH_FLIP)
        cf_doubt(copy->warp, copy->statement, "has a layout that is known only from the words of the PTX manual");
    return true;
}

static void read_numbers(const cf_bulk_copy *copy, cf_operand_name operand, int64_t *out) {
    for (size_t i = 0; i < cf_item_count(copy->statement, operand); i++)
        out[i] = (int64_t)cf_lane_value(copy->warp, cf_items(copy->statement, operand) + i, copy->lane);
}

static bool copy_for_lane(cf_warp *warp, const cf_statement *statement, uint32_t lane) {
    box tile = {.mode = statement->form->pattern};
    if (!cf_begin_bulk_copy(warp, statement, lane, &tile.copy) || !cf_read_tensor_map(warp, statement, lane, &tile.map))
        return false;
    const uint32_t shared =
        (uint32_t)cf_address(warp, cf_items(statement, tile.copy.loads ? CF_O_TO : CF_O_FROM), lane);
    if (shared % BOX_ALIGNMENT) return cf_report_misaligned(warp, statement, lane, shared, BOX_ALIGNMENT);
    tile.type = cf_type_of_map(&tile.map);
    read_numbers(&tile.copy, CF_O_COORDINATES, tile.corner);
    read_numbers(&tile.copy, CF_O_OFFSETS, tile.offsets);
    return check_mode(&tile) && measure_box(&tile) && (tile.copy.loads ? load_box(&tile) : store_box(&tile, shared));
}

static bool run_tensor_copy(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    CF_EACH_LANE(lane, lanes) {
        if (!copy_for_lane(warp, statement, lane)) return false;
    }
    return true;
}

static bool accepts_box(const cf_statement *statement) {
    const cf_form *form = statement->form;
    const size_t offsets = form->pattern == CF_M_IM2COL ? axes_of(form) - 2 : 0;
    return cf_item_count(statement, CF_O_COORDINATES) ==
               (has_chosen_rows(form->pattern) ? 1 + CHOSEN_ROWS : axes_of(form)) &&
           cf_item_count(statement, CF_O_OFFSETS) == (is_wide(form->pattern) ? 2 : offsets);
}

// clang-format off
const cf_binding cf_tensor_bindings[] = {
    {CF_OP_CP_ASYNC_BULK_TENSOR, .run = run_tensor_copy, .accepts = accepts_box},
    {CF_OP_CP_REDUCE_ASYNC_BULK_TENSOR, .run = run_tensor_copy, .accepts = accepts_box},
    {CF_OP_CP_ASYNC_BULK_PREFETCH_TENSOR, .run = cf_run_nothing, .accepts = accepts_box},
    {0},
};
// clang-format on
