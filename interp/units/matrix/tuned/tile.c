#include "interp/units/matrix/tuned/tile.h"

#include "interp/numbers/conversion.h"
#include "interp/units/matrix/tuned/kernels.h"

#include <math.h>

static bool has_narrow_kernel(const cf_mma_unit *unit) {
    const bool to_f32 = unit->accumulator == CF_F32;
    switch (unit->rule.kind) {
    case CF_RULE_NVIDIA:
    case CF_RULE_NVIDIA_FP8_AS_F16: return to_f32 || unit->accumulator == CF_F16;
    case CF_RULE_CDNA1:
    case CF_RULE_CDNA2: return to_f32 && (unit->rule.block == 2 || unit->rule.block == 4);
    case CF_RULE_CDNA3:
    case CF_RULE_RDNA3: return to_f32;
    case CF_RULE_CDNA3_FP8: return to_f32 && unit->rule.block == 16;
    case CF_RULE_RDNA4: return to_f32 && unit->rule.block == 4;
    default: return false;
    }
}

bool cf_mma_engine_init(cf_mma_engine *engine, const cf_mma_unit *unit, cf_isa isa) {
    *engine = (cf_mma_engine){
        .unit = *unit,
        .isa = isa,
        .lane = cf_is_narrow_float(unit->accumulator) ? CF_F32 : unit->accumulator,
        .narrow = has_narrow_kernel(unit),
        .pack = CF_SIMD_PICK(isa, cf_pack),
    };
    return engine->pack;
}

static size_t padded_depth(const cf_mma_engine *engine, size_t depth) {
    return cf_round_up(depth, engine->unit.period);
}

size_t cf_strip_bytes(const cf_mma_engine *engine, size_t depth) {
    return CF_TILE_ROWS * padded_depth(engine, depth) * (cf_size(engine->lane) + (engine->narrow ? 4 : 0));
}

size_t cf_panel_bytes(const cf_mma_engine *engine, size_t depth) {
    return CF_TILE_COLUMNS * padded_depth(engine, depth) * (cf_size(engine->lane) + (engine->narrow ? 1 : 0));
}

// Reads columns, which are contiguous, and turns them into rows.
static void gather_transposed(const cf_mma_engine *engine, cf_matrix from, size_t rows, size_t columns, cf_dtype dtype,
                              uint32_t *to, size_t stride) {
    enum { BAND = 16, LENGTH = 128 };
    _Alignas(64) uint32_t band[BAND][LENGTH];
    for (size_t column = 0; column < columns; column += BAND) {
        for (size_t row = 0; row < rows; row += LENGTH) {
            const size_t width = CF_MIN(columns - column, (size_t)BAND), length = CF_MIN(rows - row, (size_t)LENGTH);
            const bool is_one_run = from.column_stride == length;
            if (is_one_run)
                cf_cast_run(engine->isa, from.dtype, cf_matrix_at(from, row, column).data, dtype, band, width * length);
            for (size_t i = 0; !is_one_run && i < width; i++)
                cf_cast_run(engine->isa, from.dtype, cf_matrix_at(from, row, column + i).data, dtype, band[i], length);
            engine->pack->transpose(band, is_one_run ? length : LENGTH, width, length, to + row * stride + column,
                                    stride);
        }
    }
}

// Short rows that lie far apart defeat the CPU's own prefetching.
enum { ROWS_AHEAD = 8, CACHE_LINE = 64 };

static void prefetch(const char *start, size_t bytes) {
    for (size_t i = 0; i < bytes; i += CACHE_LINE) __builtin_prefetch(start + i);
}

void cf_gather_matrix(const cf_mma_engine *engine, cf_matrix from, size_t rows, size_t columns, cf_dtype dtype,
                      void *to, size_t stride) {
    const cf_conversion conversion = {.from = from.dtype, .to = dtype};
    const size_t size = cf_size(dtype);
    if (from.row_stride == 1 && (from.column_stride != 1 || columns == 1) && size == 4) {
        gather_transposed(engine, from, rows, columns, dtype, to, stride);
        return;
    }
    if (from.row_stride == 1 && from.dtype == dtype && size == 8) {
        for (size_t column = 0; column < columns; column++)
            for (size_t row = 0; row < rows; row++)
                ((uint64_t *)to)[row * stride + column] =
                    ((const uint64_t *)from.data)[column * from.column_stride + row];
        return;
    }
    if (from.column_stride == 1 && from.row_stride == columns && stride == columns) {
        cf_convert_run(engine->isa, &conversion, from.data, to, rows * columns);
        return;
    }
    for (size_t row = 0; row < rows; row++) {
        char *line = (char *)to + row * stride * size;
        if (from.column_stride == 1 && row + ROWS_AHEAD < rows)
            prefetch(cf_matrix_at(from, row + ROWS_AHEAD, 0).data, columns * cf_size(from.dtype));
        if (from.column_stride == 1)
            cf_convert_run(engine->isa, &conversion, cf_matrix_at(from, row, 0).data, line, columns);
        else
            for (size_t i = 0; i < columns; i++)
                cf_store(size, line, i, cf_convert_one(&conversion, cf_matrix_get(from, row, i)));
    }
}

void cf_scatter_matrix(const cf_mma_engine *engine, cf_dtype dtype, const void *from, size_t stride, size_t rows,
                       size_t columns, cf_matrix to, uint64_t nan) {
    const cf_conversion conversion = {.from = dtype, .to = to.dtype, .nan = nan};
    const size_t to_size = cf_size(to.dtype);
    for (size_t row = 0; row < rows; row++) {
        const char *line = (const char *)from + row * stride * cf_size(dtype);
        void *start = cf_matrix_at(to, row, 0).data;
        if (to.column_stride == 1) {
            cf_convert_run(engine->isa, &conversion, line, start, columns);
            continue;
        }
        uint64_t converted[CF_TILE_COLUMNS];
        cf_convert_run(engine->isa, &conversion, line, converted, columns);
        for (size_t i = 0; i < columns; i++)
            cf_store(to_size, start, i * to.column_stride, cf_load(to_size, converted, i));
    }
}

// Fills [all_rows][stride] with the matrix and zeros, and returns the end.
static void *pack_values(const cf_mma_engine *engine, cf_matrix from, size_t rows, size_t columns, size_t all_rows,
                         size_t stride, void *memory) {
    const size_t count = all_rows * stride, bytes = count * cf_size(engine->lane);
    if (rows < all_rows || columns < stride) memset(memory, 0, bytes);
    cf_gather_matrix(engine, from, rows, columns, engine->lane, memory, stride);
    if (engine->unit.flags & CF_TF32) {
#pragma omp simd
        for (size_t i = 0; i < count; i++) ((uint32_t *)memory)[i] &= 0xffffe000;
    }
    if (engine->unit.rule.kind == CF_RULE_CDNA2) { // Its two factors have one dtype, and lose their subnormals.
        const int32_t smallest = (engine->unit.a_min_exponent + 127) << 23;
        int32_t *bits = memory;
#pragma omp simd
        for (size_t i = 0; i < count; i++) bits[i] &= (bits[i] & INT32_MAX) < smallest ? INT32_MIN : -1;
    }
    return (char *)memory + bytes;
}

cf_packed cf_pack_strip(const cf_mma_engine *engine, cf_matrix a, size_t rows, size_t depth, void *memory) {
    cf_packed strip = {.width = rows, .depth = padded_depth(engine, depth), .values = memory};
    strip.exponents = pack_values(engine, a, rows, depth, cf_padded_rows(&strip), strip.depth, memory);
    if (engine->narrow) engine->pack->index_strip(&strip, engine->unit.a_min_exponent);
    return strip;
}

cf_packed cf_pack_panel(const cf_mma_engine *engine, cf_matrix b, size_t depth, size_t columns, void *memory) {
    cf_packed panel = {.width = columns, .depth = padded_depth(engine, depth), .values = memory};
    panel.exponents = pack_values(engine, b, depth, columns, panel.depth, CF_TILE_COLUMNS, memory);
    if (engine->narrow) engine->pack->index_panel(&panel, engine->unit.b_min_exponent);
    return panel;
}

// Recomputes by the definition each element that the wide kernel left as NaN.
static size_t settle(const cf_mma_unit *unit, const cf_packed *strip, const cf_packed *panel, const uint32_t *before,
                     uint32_t *tile) {
    const cf_matrix a = {CF_F32, strip->values, strip->depth, 1}, b = {CF_F32, panel->values, CF_TILE_COLUMNS, 1};
    const cf_conversion in = {.from = CF_F32, .to = unit->accumulator}, out = {.from = unit->accumulator, .to = CF_F32};
    size_t settled = 0;
    for (size_t row = 0; row < strip->width; row++) {
        for (size_t column = 0; column < panel->width; column++) {
            const size_t i = row * CF_TILE_COLUMNS + column;
            if (!isnan(cf_f32_from_bits(tile[i]))) continue;
            const uint64_t c = cf_convert_one(&in, before[i]);
            const uint64_t d = cf_dot(unit, cf_matrix_at(a, row, 0), cf_matrix_at(b, 0, column), strip->depth, c);
            tile[i] = (uint32_t)cf_convert_one(&out, d);
            settled++;
        }
    }
    return settled;
}

size_t cf_multiply_tile(const cf_mma_engine *engine, const cf_packed *strip, const cf_packed *panel, void *tile) {
    cf_tile_kernel *const narrow = CF_SIMD_PICK(engine->isa, cf_narrow);
    cf_tile_kernel *const chain = CF_SIMD_PICK(engine->isa, cf_chain);
    cf_tile_kernel *const wide = CF_SIMD_PICK(engine->isa, cf_wide);
    if (!narrow || !chain || !wide) return 0;
    if ((engine->narrow ? narrow : chain)(engine, strip, panel, tile)) return 0;
    uint32_t before[CF_TILE_SIZE];
    memcpy(before, tile, sizeof before);
    if (cf_rule_is_unusual(&engine->unit.rule))
        memset(tile, 0xff, strip->width * CF_TILE_COLUMNS * sizeof(float));
    else
        wide(engine, strip, panel, tile);
    return settle(&engine->unit, strip, panel, before, tile);
}
