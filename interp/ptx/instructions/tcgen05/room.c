// The arithmetic of tcgen05.mma, which is that of matmul, and the layouts of its metadata and scales.
#include "interp/ptx/instructions/tcgen05/room.h"

#include "interp/ptx/instructions/tcgen05/operands.h"
#include "interp/units/matrix/sparsity.h"

#include <math.h>

enum { MOST_STRIPS = CF_TENSOR_LANES / CF_TILE_ROWS };

static uint32_t rows_of_a(const cf_mma_work *work) {
    return work->has_a_in_tensor_memory ? work->shape.lanes : work->shape.rows;
}
static uint32_t depth_of_b(const cf_mma_shape *shape) { return shape->depth * (uint32_t)cf_spread(&shape->unit); }
static uint32_t groups_of(const cf_mma_shape *shape) {
    return shape->depth / (uint32_t)cf_kept_per_group(shape->unit.flags);
}

// As [rows][depth], whichever way it lies.
static cf_matrix factor(cf_dtype dtype, const cf_factor_shape *shape, uint8_t *packed, uint8_t *bytes, size_t rows,
                        size_t depth) {
    return (cf_matrix){dtype, shape->bits < 8 ? bytes : packed, shape->is_k_major ? depth : 1,
                       shape->is_k_major ? 1 : rows};
}

static cf_product whole_product(const cf_mma_work *work, cf_mma_room *room) {
    const cf_mma_shape *shape = &work->shape;
    const cf_mma_unit *unit = &shape->unit;
    cf_product product = {
        factor(unit->a, &shape->a, room->packed_a, room->a, rows_of_a(work), shape->depth),
        cf_transposed(factor(unit->b, &shape->b, room->packed_b, room->b, shape->n, depth_of_b(shape)))};
    if (unit->flags & CF_SPARSE) product.metadata = (cf_matrix){CF_U8, room->metadata, CF_MOST_GROUPS, 1};
    if (!unit->scale) return product;
    product.a_scale = product.b_scale = (cf_scales){.values = {unit->scale, room->a_scales, CF_MOST_SCALES, 1},
                                                    .lines = CF_MOST_N,
                                                    .blocks = shape->scales,
                                                    .line_block = 1,
                                                    .k_block = unit->scale_block,
                                                    .ignores_sign = unit->scale == CF_E4M3FN};
    product.b_scale.values.data = room->b_scales;
    return product;
}

// That of the lanes from this one to the end of its strip.
static cf_product product_at(const cf_mma_work *work, cf_product product, uint32_t lane) {
    const cf_mma_shape *shape = &work->shape;
    product.a = cf_matrix_at(product.a, lane % rows_of_a(work), 0);
    product.b = cf_matrix_at(product.b, 0, (size_t)(lane / shape->rows) * shape->width);
    if (product.metadata.data) product.metadata = cf_matrix_at(product.metadata, lane, 0);
    product.a_scale.first_line = lane;
    product.b_scale.first_line = (size_t)(lane / CF_LANES) * CF_MOST_N;
    return product;
}

// As CUTLASS has it. With 8 groups in a row, two rows that are 8 apart share two lanes: the first has the first four
// groups of both, and the second the others.
static void arrange_metadata(const cf_mma_shape *shape, cf_mma_room *room) {
    for (uint32_t lane = 0; lane < shape->lanes; lane++) {
        for (uint32_t group = 0; group < groups_of(shape); group++) {
            const uint32_t nibbles =
                cf_metadata_columns(shape) == 2
                    ? room->metadata_cells[2 * lane + group / 8] >> group % 8 * 4
                    : room->metadata_cells[(lane & ~8U) + group / 4 * 8] >> (lane / 8 % 2 * 16 + group % 4 * 4);
            room->metadata[lane][group] = nibbles & 0xf;
        }
    }
}

static void take_scales(uint32_t low, uint32_t high, uint32_t first, uint8_t *to) {
    const uint64_t bytes = ((uint64_t)high << 32 | low) >> 8 * first;
    memcpy(to, &bytes, CF_MOST_SCALES);
}

// Line i has its scales in lane i % 32 of each quarter, in the column i / 32.
static void arrange_scales(const cf_mma_shape *shape, cf_mma_room *room) {
    for (uint32_t lane = 0; lane < CF_TENSOR_LANES; lane++) {
        take_scales(room->a_scale_cells[0][lane], room->a_scale_cells[1][lane], shape->a.first_scale,
                    room->a_scales[lane]);
        for (uint32_t i = 0, cell = lane * cf_b_scale_columns(shape); i < cf_b_scale_columns(shape); i++, cell++)
            take_scales(room->b_scale_cells[0][cell], room->b_scale_cells[1][cell], shape->b.first_scale,
                        room->b_scales[lane / CF_LANES][i * CF_LANES + lane % CF_LANES]);
    }
}

// This only moves bits, so it serves their masks too.
static void arrange(const cf_mma_work *work, cf_mma_room *room) {
    const cf_mma_shape *shape = &work->shape;
    const size_t a_count = (size_t)rows_of_a(work) * shape->depth;
    if (work->has_a_in_tensor_memory && shape->a.bits < shape->a.slot_bits)
        for (size_t i = 0; i < a_count; i++)
            room->a[i] = (uint8_t)cf_extend(room->packed_a[i] >> cf_shift_in_byte(shape->a.bits), shape->a.bits, false);
    else
        cf_unpack(room->packed_a, shape->a.bits, a_count, room->a);
    cf_unpack(room->packed_b, shape->b.bits, (size_t)shape->n * depth_of_b(shape), room->b);
    if (shape->unit.flags & CF_SPARSE) arrange_metadata(shape, room);
    if (shape->scales) arrange_scales(shape, room);
    if (!work->keeps_sums) memset(room->sums, 0, (size_t)shape->lanes * shape->width * CF_CELL_BYTES);
    const cf_matrix b = whole_product(work, room).b;
    for (uint32_t column = 0; work->has_zero_columns && column < shape->n; column++)
        for (uint32_t k = 0; work->is_zero_column[column] && k < depth_of_b(shape); k++)
            cf_store(cf_size(b.dtype), cf_matrix_at(b, k, column).data, 0, 0);
}

static bool has_any(cf_matrix row, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (cf_matrix_get(row, 0, i)) return true;
    return false;
}

static bool has_any_scale(const cf_scales *scales, size_t line) {
    return scales->values.data && has_any(cf_matrix_at(scales->values, scales->first_line + line, 0), scales->blocks);
}

// A sum is undefined if anything in its row of A or its column of B is.
void cf_spread_masks_in_room(const void *context, const cf_masks *masks) {
    const cf_mma_work *work = context;
    const cf_mma_shape *shape = &work->shape;
    cf_mma_room *room = (cf_mma_room *)masks->scratch;
    const cf_product whole = whole_product(work, room);
    bool has_undefined[CF_MOST_N];
    *masks->end = CF_MAX(*masks->end, sizeof *room);
    arrange(work, room);
    for (uint32_t lane = 0; lane < shape->lanes; lane++) {
        const cf_product product = product_at(work, whole, lane);
        for (uint32_t i = 0; lane % CF_LANES == 0 && i < shape->width; i++)
            has_undefined[i] = has_any(cf_transposed(cf_matrix_at(product.b, 0, i)), depth_of_b(shape)) ||
                               has_any_scale(&product.b_scale, i);
        const bool is_undefined = has_any(product.a, shape->depth) || has_any_scale(&product.a_scale, 0) ||
                                  (product.metadata.data && has_any(product.metadata, groups_of(shape)));
        for (uint32_t column = 0; column < shape->width; column += CF_TILE_COLUMNS) {
            uint32_t *sums = cf_sums_at(room, shape, lane, column);
            for (uint32_t i = 0; i < cf_panel_width(shape, column); i++)
                sums[i] =
                    is_undefined || has_undefined[column + i] || sums[i] & cf_all_bits(shape->unit.d) ? UINT32_MAX : 0;
        }
    }
}

static bool check_metadata(const cf_mma_work *work, cf_product whole, cf_mma_room *room, uint32_t *out_lane) {
    const cf_mma_shape *shape = &work->shape;
    for (uint32_t lane = 0; lane < shape->lanes; lane++) {
        const cf_matrix row = product_at(work, whole, lane).a;
        *out_lane = lane;
        for (uint32_t group = 0; group < groups_of(shape); group++)
            if (!cf_settle_metadata(&shape->unit, row, group, &room->metadata[lane][group])) return false;
    }
    return true;
}

static void negate(cf_matrix matrix, size_t count) {
    const size_t size = cf_size(matrix.dtype);
    for (size_t i = 0; i < count; i++)
        cf_store(size, matrix.data, i, cf_load(size, matrix.data, i) ^ cf_sign_bit(matrix.dtype));
}

static void shift_sums(const cf_mma_work *work, cf_mma_room *room) {
    const cf_dtype dtype = work->shape.unit.d;
    const double factor = cf_pow2(-(int)work->shift_of_sums);
    for (uint32_t *sum = room->sums; sum < room->sums + (size_t)work->shape.lanes * work->shape.width; sum++)
        *sum = (uint32_t)cf_from_double(dtype, cf_to_double(dtype, *sum & cf_all_bits(dtype)) * factor);
}

// A strip's sums in one panel.
typedef struct {
    const cf_mma_unit *unit;
    cf_slab slab;
    uint32_t column, columns;
    uint32_t *cells;
} tile;

static void define_sum(const tile *at, uint32_t row, uint32_t column) {
    uint32_t *cell = &at->cells[row * at->columns + column];
    *cell = (uint32_t)cf_chain_element(at->unit, at->slab.product, row, at->column + column, 0, at->slab.depth,
                                       *cell & cf_all_bits(at->unit->d));
}

static void gather_sums(const tile *at, float *sums) {
    uint16_t halves[CF_TILE_SIZE];
    const bool has_halves = at->unit->d == CF_F16;
    if (at->columns < CF_TILE_COLUMNS) memset(sums, 0, CF_TILE_SIZE * sizeof *sums);
    for (size_t i = 0; has_halves && i < (size_t)CF_TILE_ROWS * at->columns; i++) halves[i] = (uint16_t)at->cells[i];
    cf_gather_matrix(at->slab.engine, (cf_matrix){at->unit->d, has_halves ? (void *)halves : at->cells, at->columns, 1},
                     CF_TILE_ROWS, at->columns, at->slab.engine->lane, sums, CF_TILE_COLUMNS);
}

// A method leaves NaN where the definition must decide.
static void scatter_sums(const tile *at, const float *sums) {
    const cf_mma_engine *engine = at->slab.engine;
    uint16_t halves[CF_TILE_SIZE];
    uint32_t words[CF_TILE_SIZE];
    const bool has_halves = at->unit->d == CF_F16;
    const size_t count = (size_t)CF_TILE_ROWS * at->columns;
    cf_scatter_matrix(engine, engine->lane, sums, CF_TILE_COLUMNS, CF_TILE_ROWS, at->columns,
                      (cf_matrix){at->unit->d, has_halves ? (void *)halves : words, at->columns, 1}, at->unit->nan);
    for (size_t i = 0; has_halves && i < count; i++) words[i] = halves[i];
    int has_nan = 0;
    for (size_t i = 0; i < CF_TILE_SIZE; i++) has_nan |= isnan(sums[i]) != 0;
    for (uint32_t i = 0; has_nan && engine->lane == CF_F32 && i < count; i++) {
        if (!isnan(sums[i / at->columns * CF_TILE_COLUMNS + i % at->columns])) continue;
        define_sum(at, i / at->columns, i % at->columns);
        words[i] = at->cells[i];
    }
    memcpy(at->cells, words, count * sizeof *words);
}

static void multiply_tile(const tile *at, const cf_tile_method *method, const void *strip, void *panel) {
    const bool is_final =
        method == &cf_engine_method && cf_is_plain_unit(at->unit) && (at->unit->fixes_nan || at->unit->d == CF_I32);
    if (is_final && at->columns == CF_TILE_COLUMNS && at->unit->d != CF_F16) {
        method->multiply(&at->slab, strip, panel, at->cells);
        return;
    }
    _Alignas(64) float sums[CF_TILE_SIZE];
    gather_sums(at, sums);
    method->multiply(&at->slab, strip, panel, sums);
    scatter_sums(at, sums);
}

static bool has_new_panel(const cf_mma_shape *shape, const cf_mma_room *room, uint32_t lane) {
    if (lane % shape->rows == 0) return true;
    if (!shape->scales || lane % CF_LANES) return false;
    for (uint32_t i = 0; i < shape->width; i++)
        if (memcmp(room->b_scales[lane / CF_LANES][i], room->b_scales[lane / CF_LANES - 1][i], shape->scales) != 0)
            return true;
    return false;
}

static void multiply(const cf_mma_work *work, cf_product whole, cf_mma_room *room, cf_isa isa) {
    const cf_mma_shape *shape = &work->shape;
    const cf_tile_method *method = cf_method_for(&shape->unit, isa);
    cf_mma_engine engine;
    if (method && (!cf_mma_engine_init(&engine, &shape->unit, isa) ||
                   sizeof *room + method->panel_bytes + MOST_STRIPS * method->strip_bytes > CF_SCRATCH_BYTES))
        method = NULL;
    for (uint32_t column = 0; column < shape->width; column += CF_TILE_COLUMNS) {
        for (uint32_t lane = 0; lane < shape->lanes; lane += CF_TILE_ROWS) {
            const cf_product product = product_at(work, whole, lane);
            const tile at = {&shape->unit,
                             {&engine, &product, 0, shape->depth},
                             column,
                             cf_panel_width(shape, column),
                             cf_sums_at(room, shape, lane, column)};
            for (uint32_t i = 0; !method && i < CF_TILE_ROWS * at.columns; i++)
                define_sum(&at, i / at.columns, i % at.columns);
            if (!method) continue;
            uint8_t *panel = room->method_memory,
                    *strip = panel + method->panel_bytes + lane / CF_TILE_ROWS * method->strip_bytes;
            if (!column) method->pack_strip(&at.slab, 0, CF_TILE_ROWS, strip);
            if (has_new_panel(shape, room, lane)) method->pack_panel(&at.slab, column, at.columns, panel);
            multiply_tile(&at, method, strip, panel);
        }
    }
}

bool cf_multiply_room(const cf_mma_work *work, cf_mma_room *room, cf_isa isa, uint32_t *out_lane) {
    const cf_mma_shape *shape = &work->shape;
    const cf_product whole = whole_product(work, room);
    arrange(work, room);
    if (whole.metadata.data && !check_metadata(work, whole, room, out_lane)) return false;
    // Only a product's sign counts, and B also serves the pair's other block.
    if (shape->a.is_negated != shape->b.is_negated) negate(whole.a, (size_t)rows_of_a(work) * shape->depth);
    if (work->shift_of_sums) shift_sums(work, room);
    multiply(work, whole, room, isa);
    return true;
}
