// NVIDIA's aligned sums in 32-bit lanes. A product of two 16-bit inputs is exact in f32, so each costs a multiply, a
// scaling to the grid, a truncating conversion and an integer add.
#include "interp/units/matrix/tuned/narrow.h"

enum { VECTORS = CF_NARROW_VECTORS, F16_MIN_BITS = (127 - 14) << 23, F16_OVERFLOW_BITS = (127 + 16) << 23 };

// One block for all of a strip's rows, against VECTORS vectors of columns. Rows are CF_TILE_COLUMNS apart in c and d.
typedef struct {
    cf_terms first_row;
    size_t rows, depth;
    const float *c;
    float *d;
} block;

CF_INLINE cf_terms terms_of(block at, size_t row) {
    at.first_row.a += row * at.depth;
    at.first_row.a_exponents += row * at.depth;
    return at.first_row;
}

// A sum of more than 24 bits first loses its last seven, and keeps one bit that says whether any was set. It then fits
// f32, and rounds to f16 as it would have.
CF_INLINE vf32 sticky_f32(vi32 total) {
    const vi32 lost = ((vu32)total + (1U << 24) > 1U << 25) & 0x7f;
    return v_i32_to_f32((vi32)(((vu32)total | (((vu32)total & (vu32)lost) + (vu32)lost)) & ~(vu32)lost));
}

CF_INLINE void scales_for_f16(vu8 largest, const vf32 *c, const cf_mma_rule *rule, vf32 *scale, cf_hazards *seen) {
    const vi32 floor = v_i32((CF_MAX(rule->floor_f16, CF_LOWEST) + 127) << 23);
    UNROLLED for (size_t v = 0; v < VECTORS; v++) {
        const vi32 own = (vi32)c[v] & CF_EXPONENT_FIELD, of_c = v_max_i32(own, (own > 0) & F16_MIN_BITS);
        seen->overflow = v_max_i32(seen->overflow, (own >= F16_OVERFLOW_BITS) & INT32_MAX);
        scale[v] =
            cf_scale_to_grid(v_max_i32(v_max_i32(cf_power_in_byte(largest, v), of_c), floor), rule->alignment_bits);
    }
}

CF_INLINE void sums_to_f16(const vi32 *sums, const vf32 *scale, const vf32 *c, vf32 *d, cf_hazards *seen) {
    UNROLLED for (size_t v = 0; v < VECTORS; v++) {
        const vi32 total = cf_add_watching(sums[v], v_truncate_to_i32(c[v] * scale[v]), seen);
        d[v] = v_round_to_f16(sticky_f32(total) * cf_scale_to_grid((vi32)scale[v], 0)) + 0.0F;
    }
}

// Into f32 it needs rounding toward zero, and into f16 to nearest. Each of the three steps waits for the last one's
// result, so each runs over all rows before the next begins. That keeps the CPU's units busy.
CF_INLINE void add_block(block at, bool to_f16, size_t length, size_t gap, const cf_mma_rule *rule, cf_hazards *seen) {
    _Alignas(64) vf32 scales[CF_TILE_ROWS][VECTORS];
    _Alignas(64) vi32 sums[CF_TILE_ROWS][VECTORS];
    _Alignas(64) vu8 exponents[CF_TILE_ROWS];
    for (size_t row = 0; row < at.rows; row += 2) { // Two rows share each load of the panel. Strips are padded.
        const vu8 first = cf_largest_exponents(terms_of(at, row), length, gap);
        exponents[row + 1] = cf_largest_exponents(terms_of(at, row + 1), length, gap);
        exponents[row] = first;
    }
    for (size_t row = 0; row < at.rows; row++) {
        const vu8 largest = exponents[row];
        const vf32 *c = (const vf32 *)(at.c + row * CF_TILE_COLUMNS);
        if (to_f16)
            scales_for_f16(largest, c, rule, scales[row], seen);
        else
            cf_nvidia_scales(largest, c, rule->alignment_bits, scales[row], seen);
    }
    for (size_t row = 0; row < at.rows; row++) cf_sum_products(terms_of(at, row), length, gap, scales[row], sums[row]);
    for (size_t row = 0; row < at.rows; row++) {
        const vf32 *c = (const vf32 *)(at.c + row * CF_TILE_COLUMNS);
        vf32 *d = (vf32 *)(at.d + row * CF_TILE_COLUMNS);
        if (to_f16)
            sums_to_f16(sums[row], scales[row], c, d, seen);
        else
            cf_nvidia_sums(sums[row], scales[row], c, length >= 16, -(1 << rule->dropped_bits), d, seen);
    }
}

CF_INLINE block block_at(const cf_narrow_job *job, size_t k, size_t column, const float *c, float *d) {
    return (block){cf_terms_at(job->strip, job->panel, 0, k, column), job->strip->width, job->strip->depth, c + column,
                   d + column};
}

CF_INLINE cf_hazards add_blocks(const cf_narrow_job *job, bool to_f16, size_t length) {
    const cf_mma_rule rule = job->unit->rule; // No store can change a copy.
    cf_hazards seen = {.smallest_power = v_i32(INT32_MAX)};
    for (size_t k = 0; k < job->strip->depth; k += length)
        for (size_t column = 0; column < job->panel->width; column += VECTORS * LANES)
            add_block(block_at(job, k, column, k ? job->after : job->before, job->after), to_f16, length, 0, &rule,
                      &seen);
    return seen;
}

__attribute__((noinline)) static void add_all_blocks(const cf_narrow_job *job, cf_hazards *seen) {
    const bool to_f16 = job->unit->accumulator == CF_F16;
    switch (job->unit->rule.block) {
    case 4: *seen = to_f16 ? add_blocks(job, true, 4) : add_blocks(job, false, 4); break;
    case 8: *seen = to_f16 ? add_blocks(job, true, 8) : add_blocks(job, false, 8); break;
    case 16: *seen = to_f16 ? add_blocks(job, true, 16) : add_blocks(job, false, 16); break;
    default: *seen = to_f16 ? add_blocks(job, true, 32) : add_blocks(job, false, 32);
    }
}

// An fp8 instruction on the f16 unit is two blocks of 16 from zero, which take alternate pairs of k.
CF_INLINE void sum_halves(const cf_narrow_job *job, bool to_f16, size_t k, float *sums, cf_hazards *out_seen) {
    const cf_mma_rule rule = job->unit->rule;
    cf_hazards seen = *out_seen;
    memset(sums, 0, job->strip->width * CF_TILE_COLUMNS * sizeof *sums);
    for (size_t column = 0; column < job->panel->width; column += VECTORS * LANES)
        for (size_t half = 0; half < 2; half++)
            add_block(block_at(job, k + 2 * half, column, sums, sums), to_f16, 16, 2, &rule, &seen);
    *out_seen = seen;
}

__attribute__((noinline)) static void sum_instruction(const cf_narrow_job *job, size_t k, float *sums,
                                                      cf_hazards *seen) {
    if (job->unit->accumulator == CF_F16)
        sum_halves(job, true, k, sums, seen);
    else
        sum_halves(job, false, k, sums, seen);
}

// The last addition rounds to nearest. In f16 it may round twice, which changes nothing for a sum.
__attribute__((noinline)) static void add_sums(const cf_narrow_job *job, size_t k, const float *sums) {
    const cf_dtype dtype = job->unit->accumulator == CF_F16 ? CF_F16 : CF_F32;
    for (size_t row = 0; row < job->strip->width; row++)
        for (size_t at = row * CF_TILE_COLUMNS;
             at < row * CF_TILE_COLUMNS + cf_round_up(job->panel->width, VECTORS * LANES); at += LANES)
            *(vf32 *)(job->after + at) = v_round_float(dtype, *(const vf32 *)(sums + at) + *cf_sums_so_far(job, k, at));
}

static bool is_finite(const cf_narrow_job *job) {
    cf_exponent_range seen = cf_empty_range();
    for (size_t row = 0; row < job->strip->width; row++)
        for (size_t column = 0; column < job->panel->width; column += LANES)
            cf_exponents_of(job->after + row * CF_TILE_COLUMNS + column, 0, 0, &seen);
    return !v_any(seen.highest >= CF_EXPONENT_FIELD);
}

bool CF_OF_THIS_ISA(cf_narrow_nvidia)(const cf_narrow_job *job) {
    const cf_mma_rule *rule = &job->unit->rule;
    const bool to_f16 = job->unit->accumulator == CF_F16, by_halves = rule->kind == CF_RULE_NVIDIA_FP8_AS_F16;
    const int length = by_halves ? 16 : rule->block;
    const bool sums_fit = rule->alignment_bits <= CF_MOST_ALIGNMENT_BITS - (length > 16);
    if (!sums_fit || length < 4 || (rule->dropped_bits && length < 16) || (by_halves && rule->block != 32))
        return false;
    cf_hazards seen = {.smallest_power = v_i32(INT32_MAX)};
    _Alignas(64) float sums[CF_TILE_SIZE];
    for (size_t k = 0; k < (by_halves ? job->strip->depth : 1); k += 32) {
        const uint64_t mode = v_enter_mode(to_f16 ? V_NEAREST : V_TOWARD_ZERO);
        if (by_halves)
            sum_instruction(job, k, sums, &seen);
        else
            add_all_blocks(job, &seen);
        v_leave_mode(mode);
        if (by_halves) add_sums(job, k, sums);
    }
    return !cf_is_unusable(&seen, job->lowest < CF_LOWEST) && (!to_f16 || is_finite(job));
}
