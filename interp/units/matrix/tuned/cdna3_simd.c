// gfx942's rules, dense and sparse. Products are summed in 32-bit lanes, as NVIDIA's are.
#include "interp/units/matrix/tuned/grid.h"
#include "interp/units/matrix/tuned/narrow.h"

enum { VECTORS = CF_NARROW_VECTORS, WIDTH = VECTORS * LANES, ALIGNMENT_BITS = 24, FP8_BLOCK = 16 };

// What the compiler makes a kernel of its own for.
typedef struct {
    size_t length, stride; // An aligned sum takes so many k, so far apart.
    bool sparse;
} form;

// One row's aligned sum from `first` on, against VECTORS vectors of columns.
typedef struct {
    const cf_narrow_job *job;
    size_t row, first, column;
} block;

CF_INLINE cf_terms terms_of(form shape, block at) {
    cf_terms terms = cf_terms_at(at.job->strip, at.job->panel, at.row, at.first, at.column);
    if (shape.sparse) { // Picks count from the panel's first row.
        terms.b -= at.first * CF_TILE_COLUMNS;
        terms.b_exponents -= at.first * CF_TILE_COLUMNS;
    }
    return terms;
}

CF_INLINE size_t b_row(form shape, block at, size_t k) {
    return shape.sparse ? (at.job->picks.rows + at.row * at.job->picks.stride + at.first)[k] : k;
}

CF_INLINE vu8 largest_exponents(form shape, block at) {
    const cf_terms terms = terms_of(shape, at);
    vu8 largest[2] = {{0}, {0}};
    UNROLLED for (size_t i = 0; i < shape.length; i++) {
        const size_t k = i * shape.stride;
        const vu8 b = *(const vu8 *)(terms.b_exponents + b_row(shape, at, k) * CF_TILE_COLUMNS);
        const vu8 sum = v_subtract_or_zero_u8(b, (vu8)v_i32(terms.a_exponents[k]));
        largest[i & 1] = i < 2 ? sum : v_max_u8(largest[i & 1], sum);
    }
    return v_max_u8(largest[0], largest[1]);
}

// In steps of the grid that lies ALIGNMENT_BITS below `largest`.
CF_INLINE void sum_products(form shape, block at, vu8 largest, vi32 out[VECTORS]) {
    // The biased exponent of 2^(24 - e) is 2 * 127 + 24 less that of 2^e. It fits a byte, though the constant does not.
    const vu8 exponents = (uint8_t)(2 * 127 + ALIGNMENT_BITS) - v_max_u8(largest, (vu8){0} + (CF_LOWEST + 127));
    const cf_terms terms = terms_of(shape, at);
    vf32 scales[VECTORS];
    vi32 sums[VECTORS] = {{0}};
    UNROLLED for (size_t v = 0; v < VECTORS; v++) scales[v] = (vf32)cf_power_in_byte(exponents, v);
    _Pragma("GCC unroll 4") for (size_t i = 0; i < shape.length; i++) {
        const size_t k = i * shape.stride;
        const vf32 a = v_f32(terms.a[k]), *b = (const vf32 *)(terms.b + b_row(shape, at, k) * CF_TILE_COLUMNS);
        UNROLLED for (size_t v = 0; v < VECTORS; v++) sums[v] += v_truncate_to_i32(a * b[v] * scales[v]);
    }
    UNROLLED for (size_t v = 0; v < VECTORS; v++) out[v] = sums[v];
}

// Each step waits for the last one's result, so each runs over all rows before the next begins.
CF_INLINE void sum_rows(form shape, block at, vu8 largest[CF_TILE_ROWS], vi32 sums[CF_TILE_ROWS][VECTORS]) {
    const size_t rows = at.job->strip->width;
    for (at.row = 0; at.row < rows; at.row++) largest[at.row] = largest_exponents(shape, at);
    for (at.row = 0; at.row < rows; at.row++) sum_products(shape, at, largest[at.row], sums[at.row]);
}

// f16, bf16 and xf32 keep their sums in f64. Rounding is downward, so adding 1.5 * 2^52 grid steps floors a value to
// the grid.
CF_INLINE vf64 add_in_f64(vf64 units, vf64 e, vf64 c) {
    const vf64 t = v_max_f64(e, v_lead(c));
    vf64 sum = v_fma_f64(t, v_f64(0x1.8p28), c);         // c, on grid t - 24
    sum = v_fma_f64(t, v_f64(0x1.8p20 - 0x1.8p28), sum); // the offset is now that of grid t - 32
    sum = v_fma_f64(t, v_f64(-0x1.8p20), v_fma_f64(units, e * 0x1p-24, sum));
    const vf64 lead = v_lead(sum);
    return v_nearest_normal_f32(v_fma_f64(lead, v_f64(-0x1.8p21), v_fma_f64(lead, v_f64(0x1.8p21), sum)));
}

CF_INLINE void add_block(form shape, block at, double *c, cf_hazards *seen) {
    const size_t rows = at.job->strip->width;
    _Alignas(64) vu8 largest[CF_TILE_ROWS];
    _Alignas(64) vi32 sums[CF_TILE_ROWS][VECTORS], powers[CF_TILE_ROWS][VECTORS];
    sum_rows(shape, at, largest, sums);
    for (size_t row = 0; row < rows; row++) {
        UNROLLED for (size_t v = 0; v < VECTORS; v++) {
            powers[row][v] = cf_power_in_byte(largest[row], v);
            seen->smallest_power = v_min_i32(seen->smallest_power, powers[row][v]);
        }
    }
    for (size_t row = 0; row < rows; row++, c += CF_TILE_COLUMNS)
        UNROLLED for (size_t i = 0; i < WIDTH; i += WIDE_LANES) {
            *(vf64 *)(c + i) = add_in_f64(v_load_i32_as_f64((const int32_t *)sums[row] + i),
                                          v_load_f32_as_f64((const float *)powers[row] + i), *(const vf64 *)(c + i));
        }
}

CF_INLINE cf_hazards add_blocks(form shape, const cf_narrow_job *job, double *sums) {
    cf_hazards seen = {.smallest_power = v_i32(INT32_MAX)};
    for (size_t column = 0; column < job->panel->width; column += WIDTH)
        for (size_t k = 0; k < job->strip->depth; k += shape.length)
            add_block(shape, (block){job, 0, k, column}, sums + column, &seen);
    return seen;
}

// The copies tell the compiler that no store changes them.
__attribute__((noinline)) static void wide_tile(cf_narrow_job job, cf_hazards *seen) {
    const cf_packed strip = *job.strip, panel = *job.panel;
    const size_t count = strip.width * CF_TILE_COLUMNS;
    const bool is_long = job.unit->rule.block == 8;
    _Alignas(64) double sums[CF_TILE_SIZE];
    job.strip = &strip;
    job.panel = &panel;
    for (size_t i = 0; i < count; i += WIDE_LANES) *(vf64 *)(sums + i) = v_load_f32_as_f64(job.before + i);
    if (job.picks.rows)
        *seen = is_long ? add_blocks((form){8, 1, true}, &job, sums) : add_blocks((form){4, 1, true}, &job, sums);
    else
        *seen = is_long ? add_blocks((form){8, 1}, &job, sums) : add_blocks((form){4, 1}, &job, sums);
    for (size_t i = 0; i < count; i += WIDE_LANES) {
        const vf64 sum = *(const vf64 *)(sums + i);
        v_store_f64_as_f32(job.after + i, (vf64)((vi64)sum & (sum != 0))); // Downward, x - x is -0.
    }
}

// fp8 stays in 32-bit lanes, and rounds to nearest.

CF_INLINE vi32 byte_of(vu8 bytes, size_t v) { return (vi32)((vu32)bytes >> 8 * v & 0xff); }

// c is floored to the grid, but dropped if it is below half a step.
CF_INLINE vi32 steps_of_c(vf32 c, vf32 scale) {
    const vf32 negated = c * -scale, just_below_half = v_f32(0x1.fffffep-2F);
    const vi32 whole = v_truncate_to_i32(negated);
    return (negated > v_max_f32(v_i32_to_f32(whole), just_below_half)) - whole;
}

// `products` counts steps of grid e - 24, and e is biased. The sum counts steps of grid t - 24, with a fraction of
// seven bits. That is more than a lane holds, so it is cut into two parts that are exact as f32, whose addition rounds
// it.
CF_INLINE vf32 add_to_fp8_products(vi32 products, vi32 e, vf32 c) {
    enum { FRACTION_BITS = 7, LOW_BITS = 8 };
    const vi32 t = v_max_i32(e, (vi32)v_abs_f32(c) >> 23), below = v_min_i32(t - e, v_i32(FRACTION_BITS));
    const vi32 floored = products >> v_min_i32(t - e - below, v_i32(31)); // `below` of its bits are a fraction.
    const vf32 scale = cf_scale_to_grid(t << 23, ALIGNMENT_BITS);
    const vi32 addend = steps_of_c(c, scale), high = ((floored >> below) + addend) & -(1 << LOW_BITS);
    const vu32 wrapped = ((vu32)floored << (vu32)(FRACTION_BITS - below)) + ((vu32)addend << FRACTION_BITS);
    const vi32 low = (vi32)wrapped & ((1 << (LOW_BITS + FRACTION_BITS)) - 1);
    const vf32 sum = v_fma_f32(v_i32_to_f32(low), v_f32(1.0F / (1 << FRACTION_BITS)), v_i32_to_f32(high));
    return sum * cf_scale_to_grid((vi32)scale, 0);
}

// The even and the odd k have a sum each, and both are floored to the coarser of their grids.
CF_INLINE void add_fp8_block(bool sparse, block at) {
    const form half = {FP8_BLOCK / 2, 2, sparse};
    _Alignas(64) vu8 largest[2][CF_TILE_ROWS];
    _Alignas(64) vi32 sums[2][CF_TILE_ROWS][VECTORS];
    for (size_t parity = 0; parity < 2; parity++)
        sum_rows(half, (block){at.job, 0, at.first + parity, at.column}, largest[parity], sums[parity]);
    for (size_t row = 0, place = at.column; row < at.job->strip->width; row++, place += CF_TILE_COLUMNS) {
        const vu8 e = v_max_u8(v_max_u8(largest[0][row], largest[1][row]), (vu8){0} + (CF_LOWEST + 127));
        const vu8 furthest = v_subtract_or_zero_u8(e, (vu8){0} + 31); // No shift may be longer.
        const vu8 even = e - v_max_u8(largest[0][row], furthest), odd = e - v_max_u8(largest[1][row], furthest);
        const vf32 *c = cf_sums_so_far(at.job, at.first, place);
        UNROLLED for (size_t v = 0; v < VECTORS; v++) {
            const vi32 products = (sums[0][row][v] >> byte_of(even, v)) + (sums[1][row][v] >> byte_of(odd, v));
            ((vf32 *)(at.job->after + place))[v] = add_to_fp8_products(products, byte_of(e, v), c[v]);
        }
    }
}

CF_INLINE void fp8_tile(bool sparse, cf_narrow_job job) {
    const cf_packed strip = *job.strip, panel = *job.panel;
    job.strip = &strip;
    job.panel = &panel;
    for (size_t column = 0; column < panel.width; column += WIDTH)
        for (size_t k = 0; k < strip.depth; k += FP8_BLOCK) add_fp8_block(sparse, (block){&job, 0, k, column});
}

bool CF_OF_THIS_ISA(cf_narrow_cdna3)(const cf_narrow_job *job) {
    if (job->unit->rule.kind == CF_RULE_CDNA3_FP8) {
        if (job->lowest < CF_LOWEST) return false; // Only a c can be so small.
        if (job->picks.rows)
            fp8_tile(true, *job);
        else
            fp8_tile(false, *job);
        return true;
    }
    cf_hazards seen;
    const uint64_t mode = v_enter_mode(V_DOWNWARD);
    wide_tile(*job, &seen);
    v_leave_mode(mode);
    return !cf_is_unusable(&seen, job->lowest < CF_LOWEST);
}
