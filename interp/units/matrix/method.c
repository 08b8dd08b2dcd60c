#include "interp/units/matrix/method.h"

#include "interp/units/matrix/sparsity.h"

static bool is_aligned_method_better(const cf_mma_unit *unit) {
    const cf_mma_rule *rule = &unit->rule;
    const bool is_long = rule->block == CF_MAX_BLOCK, as_f16 = rule->kind == CF_RULE_NVIDIA_FP8_AS_F16;
    if ((rule->kind != CF_RULE_NVIDIA && !as_f16) || rule->alignment_bits > 25) return false;
    if (as_f16) return is_long && unit->flags & CF_SPARSE;
    if (unit->scale) return is_long;
    // The plain kernels need a block's sum to fit 32 bits.
    return unit->flags & CF_SPARSE ? rule->block >= 4 : is_long && rule->alignment_bits == 25;
}

const cf_tile_method *cf_method_for(const cf_mma_unit *unit, cf_isa isa) {
    enum { HIGHEST_IDLE_FLOOR = -100 }; // The kernels leave smaller sums to the definition.
    const cf_mma_rule *rule = &unit->rule;
    const bool is_usual = unit->d == CF_F32 && !cf_rule_is_unusual(rule) && rule->floor_f32 <= HIGHEST_IDLE_FLOOR;
    if (isa == CF_ISA_SCALAR || unit->k_order || unit->c != unit->d || cf_size(unit->d) > sizeof(float)) return NULL;
    if (is_usual && rule->kind == CF_RULE_NVIDIA_FP4 && !rule->dropped_bits) return CF_SIMD_PICK(isa, cf_fp4_method);
    if (is_usual && is_aligned_method_better(unit)) return CF_SIMD_PICK(isa, cf_aligned_method);
    return unit->scale && rule->kind != CF_RULE_IEEE ? NULL : &cf_engine_method;
}

static void cut_to_tf32(const cf_slab *slab, void *values, size_t count) {
    enum { IGNORED = (1 << 13) - 1 };
    for (size_t i = 0; slab->engine->unit.flags & CF_TF32 && i < count; i++)
        ((uint32_t *)values)[i] &= ~(uint32_t)IGNORED;
}

void cf_gather_rows(const cf_slab *slab, size_t row, size_t rows, float to[CF_TILE_ROWS][CF_SLAB]) {
    if (rows < CF_TILE_ROWS || slab->depth < CF_SLAB) memset(to, 0, CF_TILE_ROWS * sizeof *to);
    cf_gather_matrix(slab->engine, cf_matrix_at(slab->product->a, row, slab->first), rows, slab->depth,
                     slab->engine->lane, to, CF_SLAB);
    cut_to_tf32(slab, to, rows * CF_SLAB);
}

void cf_gather_columns(const cf_slab *slab, size_t column, size_t columns, float to[CF_SLAB][CF_TILE_COLUMNS]) {
    const size_t spread = cf_spread(&slab->engine->unit), depth = slab->depth * spread;
    memset(to + depth, 0, (cf_round_up(depth, CF_MAX_K) - depth) * sizeof *to);
    if (columns < CF_TILE_COLUMNS) memset(to, 0, depth * sizeof *to);
    cf_gather_matrix(slab->engine, cf_matrix_at(slab->product->b, slab->first * spread, column), depth, columns,
                     slab->engine->lane, to, CF_TILE_COLUMNS);
    cut_to_tf32(slab, to, depth * CF_TILE_COLUMNS);
}

void cf_gather_picks(const cf_slab *slab, size_t row, cf_picks to) {
    const size_t kept = cf_kept_per_group(slab->engine->unit.flags), depth = slab->depth;
    const cf_matrix metadata = cf_matrix_at(slab->product->metadata, row, slab->first / kept);
    if (kept == 2) { // The usual case, for which the compiler can do better.
        for (size_t k = 0; k < depth; k += 2) {
            const uint8_t nibble = ((const uint8_t *)metadata.data)[k / 2 * metadata.column_stride];
            to[k] = (uint8_t)(2 * k + (nibble & 3));
            to[k + 1] = (uint8_t)(2 * k + (nibble >> 2));
        }
    } else {
        for (size_t k = 0; k < depth; k++) to[k] = (uint8_t)cf_sparse_k(&slab->engine->unit, metadata, 0, k);
    }
    memset(to + depth, 0, sizeof(cf_picks) - depth);
}

void cf_gather_scales(const cf_slab *slab, const cf_scales *scales, size_t line, size_t step, float *to,
                      size_t stride) {
    float scale = 1;
    for (size_t k = slab->first, block_end = 0; k < slab->first + slab->depth; k += step, to += stride) {
        if (scales->values.data && k >= block_end) {
            scale = (float)cf_scale_at(scales, line, k);
            block_end = (k / scales->k_block + 1) * scales->k_block;
        }
        *to = scale;
    }
}
