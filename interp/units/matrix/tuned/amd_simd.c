// AMD's rules into f32 other than gfx942's, for data that stays clear of overflow and underflow.
#include "interp/units/matrix/tuned/grid.h"
#include "interp/units/matrix/tuned/narrow.h"

enum { VECTORS = CF_NARROW_VECTORS, WIDTH = VECTORS * LANES };
// A product has at most 22 bits, and no grid lies more than 26 below it. So from here up, every sum stays above
// CF_LOWEST.
enum { SAFE_EXPONENT = CF_LOWEST + 26 };

// gfx90a's pairwise f32 sums. Products are exact, so an FMA adds a pair. Packing has flushed the factors.
CF_INLINE void cdna2_rows(const cf_narrow_job *job, size_t length, size_t row, size_t column) {
    vf32 c[2][VECTORS];
    memcpy(c[0], job->before + row * CF_TILE_COLUMNS + column, sizeof c[0]);
    memcpy(c[1], job->before + (row + 1) * CF_TILE_COLUMNS + column, sizeof c[1]);
    for (size_t k = 0; k < job->strip->depth; k += length) {
        UNROLLED for (size_t i = 0; i < 2; i++) {
            const cf_terms terms = cf_terms_at(job->strip, job->panel, row + i, k, column);
            UNROLLED for (size_t v = 0; v < VECTORS; v++) {
                vf32 pairs[2];
                UNROLLED for (size_t j = 0; j < length; j += 2) {
                    const vf32 *b = (const vf32 *)(terms.b + j * CF_TILE_COLUMNS) + v;
                    pairs[j / 2] = v_fma_f32(v_f32(terms.a[j]), b[0], terms.a[j + 1] * b[CF_TILE_COLUMNS / LANES]);
                }
                c[i][v] += length == 4 ? pairs[0] + pairs[1] : pairs[0];
            }
        }
    }
    memcpy(job->after + row * CF_TILE_COLUMNS + column, c[0], sizeof c[0]);
    memcpy(job->after + (row + 1) * CF_TILE_COLUMNS + column, c[1], sizeof c[1]);
}

CF_INLINE void cdna2_tile(const cf_narrow_job *job, size_t length) {
    for (size_t column = 0; column < job->panel->width; column += WIDTH)
        for (size_t row = 0; row < job->strip->width; row += 2) cdna2_rows(job, length, row, column);
}

// gfx1100 counts in steps of its grid, as if c were positive. A product of the other sign loses one more step.
CF_INLINE void rdna3_step(cf_terms terms, const vf32 *c, vf32 *d) {
    const vu8 largest = cf_largest_exponents(terms, 2, 0);
    UNROLLED for (size_t v = 0; v < VECTORS; v++) {
        // The grid is 24 bits below the products' exponent, or 26 below c's.
        const vi32 power = v_max_i32(cf_power_in_byte(largest, v), ((vi32)c[v] & CF_EXPONENT_FIELD) - (2 << 23));
        const vu32 sign = (vu32)c[v] & 0x80000000;
        const vi32 usable = v_max_i32(power, v_i32(CF_LOWEST_BITS));
        const vf32 scale = (vf32)((vu32)cf_scale_to_grid(usable, 24) | sign),
                   grid = (vf32)((vu32)(usable - (24 << 23)) | sign);
        vi32 total = v_truncate_to_i32(c[v] * scale);
        UNROLLED for (size_t k = 0; k < 2; k++) {
            const vf32 product = terms.a[k] * ((const vf32 *)(terms.b + k * CF_TILE_COLUMNS))[v] * scale;
            total += v_truncate_to_i32(product) + ((vi32)product >> 31);
        }
        d[v] = v_fma_f32(v_i32_to_f32(total & (power > 0)), grid, v_f32(0));
    }
}

static void rdna3_tile(cf_narrow_job job) {
    const cf_packed strip = *job.strip, panel = *job.panel;
    // Rows are innermost: they do not wait for each other, and share a block of B that stays in the first cache.
    for (size_t column = 0; column < panel.width; column += WIDTH)
        for (size_t k = 0; k < strip.depth; k += 2)
            for (size_t row = 0, at = column; row < strip.width; row++, at += CF_TILE_COLUMNS)
                rdna3_step(cf_terms_at(&strip, &panel, row, k, column), cf_sums_so_far(&job, k, at),
                           (vf32 *)(job.after + at));
}

// The other rules keep their sums in f64.

typedef struct {
    _Alignas(64) double values[4][WIDTH];
} wide_factors;

CF_INLINE vf64 wide_at(const wide_factors *b, size_t k, size_t i) { return *(const vf64 *)(b->values[k] + i); }

// gfx908 rounds the exact sum once. The FMAs give it, unless they raise the inexact flag.
CF_INLINE void cdna1_step(cf_terms terms, size_t length, const wide_factors *b, double *c) {
    vf64 a[4];
    UNROLLED for (size_t k = 0; k < length; k++) a[k] = v_f64(terms.a[k]);
    UNROLLED for (size_t i = 0; i < WIDTH; i += WIDE_LANES) {
        vf64 sum = *(const vf64 *)(c + i);
        UNROLLED for (size_t k = 0; k < length; k++) sum = v_fma_f64(a[k], wide_at(b, k, i), sum);
        *(vf64 *)(c + i) = v_nearest_normal_f32(sum);
    }
}

// gfx1201 floors each pair of products to the pair's own grid, and then to the block's. The larger product lies on the
// first grid, so that is one floor of their sum. Rounding is downward, so adding 1.5 * 2^52 steps floors.
CF_INLINE void rdna4_step(cf_terms terms, const wide_factors *b, double *c) {
    const vu8 largest = cf_largest_exponents(terms, 4, 0);
    vi32 power[VECTORS];
    vf64 a[4];
    UNROLLED for (size_t k = 0; k < 4; k++) a[k] = v_f64(terms.a[k]);
    UNROLLED for (size_t v = 0; v < VECTORS; v++) power[v] = cf_power_in_byte(largest, v);
    UNROLLED for (size_t i = 0; i < WIDTH; i += WIDE_LANES) {
        const vf64 old = *(const vf64 *)(c + i), of_products = v_load_f32_as_f64((const float *)power + i) * 0x1p-24;
        const vf64 offset = v_max_f64(of_products, v_lead(old) * 0x1p-26) * 0x1.8p52;
        vf64 sum = offset + (vf64)((vi64)old & (v_abs_f64(old) >= of_products));
        UNROLLED for (size_t k = 0; k < 4; k += 2) sum +=
            v_fma_f64(a[k], wide_at(b, k, i), a[k + 1] * wide_at(b, k + 1, i));
        *(vf64 *)(c + i) = v_nearest_normal_f32(sum - offset);
    }
}

CF_INLINE void wide_tile(const cf_narrow_job *job, cf_rule_kind kind, size_t length, double *sums) {
    const cf_packed strip = *job->strip, panel = *job->panel;
    for (size_t column = 0; column < panel.width; column += WIDTH) {
        for (size_t place = 0; place < strip.depth; place += length) {
            const size_t k = cf_mma_k(job->unit, place);
            wide_factors b;
            for (size_t j = 0; j < length; j++)
                for (size_t i = 0; i < WIDTH; i += WIDE_LANES)
                    *(vf64 *)(b.values[j] + i) = v_load_f32_as_f64(cf_terms_at(&strip, &panel, 0, k + j, column).b + i);
            for (size_t row = 0; row < strip.width; row++) {
                const cf_terms terms = cf_terms_at(&strip, &panel, row, k, column);
                double *c = sums + row * CF_TILE_COLUMNS + column;
                if (kind == CF_RULE_CDNA1) cdna1_step(terms, length, &b, c);
                if (kind == CF_RULE_RDNA4) rdna4_step(terms, &b, c);
            }
        }
    }
}

__attribute__((noinline)) static void add_in_f64(const cf_narrow_job *job) {
    _Alignas(64) double sums[CF_TILE_SIZE];
    const cf_mma_rule *rule = &job->unit->rule;
    const size_t count = job->strip->width * CF_TILE_COLUMNS;
    for (size_t i = 0; i < count; i += WIDE_LANES) *(vf64 *)(sums + i) = v_load_f32_as_f64(job->before + i);
    if (rule->kind == CF_RULE_RDNA4)
        wide_tile(job, CF_RULE_RDNA4, 4, sums);
    else if (rule->block == 4)
        wide_tile(job, CF_RULE_CDNA1, 4, sums);
    else
        wide_tile(job, CF_RULE_CDNA1, 2, sums);
    for (size_t i = 0; i < count; i += WIDE_LANES) {
        const vf64 sum = *(const vf64 *)(sums + i);
        // Downward, x - x is -0.
        v_store_f64_as_f32(job->after + i, rule->kind == CF_RULE_CDNA1 ? sum : (vf64)((vi64)sum & (sum != 0)));
    }
}

bool CF_OF_THIS_ISA(cf_narrow_amd)(const cf_narrow_job *job) {
    const cf_mma_rule *rule = &job->unit->rule;
    if (job->lowest < SAFE_EXPONENT) return false;
    if (rule->kind == CF_RULE_RDNA3) rdna3_tile(*job);
    if (rule->kind == CF_RULE_CDNA2 && rule->block == 4) cdna2_tile(job, 4);
    if (rule->kind == CF_RULE_CDNA2 && rule->block != 4) cdna2_tile(job, 2);
    if (rule->kind == CF_RULE_RDNA3 || rule->kind == CF_RULE_CDNA2) return true;
    const uint64_t mode = v_enter_mode(rule->kind == CF_RULE_CDNA1 ? V_NEAREST : V_DOWNWARD);
    add_in_f64(job);
    const bool lost_bits = rule->kind == CF_RULE_CDNA1 && v_was_inexact();
    v_leave_mode(mode);
    return !lost_bits;
}
