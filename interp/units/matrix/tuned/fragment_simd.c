// The narrow kernel's steps, with a warp's lanes as the vector's lanes.
//
// Lane 4g + t sums rows g and g + 8 against columns 2t and 2t + 1: its four registers are the kernel's four vectors. A
// factor of A is in one of the lane's own quad, so a shuffle within quads fetches it. B is reordered once, so that the
// four factors that every quad needs lie together.
#include "interp/units/matrix/tuned/fragment.h"
#include "interp/units/matrix/tuned/narrow.h"

enum { WARP = 32, HALF = WARP / 2, QUAD = 4, MOST_SLOTS = 4 }; // A slot is one element of each lane's registers of B.

typedef struct {
    _Alignas(64) float a[MOST_SLOTS][2][WARP]; // By the row's half.
    float b[MOST_SLOTS][WARP];                 // By the column's parity, then the quad's lane that held it, then t.
    uint32_t a_exponents[MOST_SLOTS][WARP], b_exponents[MOST_SLOTS][HALF]; // A byte for each of the four sums.
    cf_exponent_range seen;
} factors;

CF_INLINE void widen(cf_dtype dtype, const uint32_t *from, size_t element, float *to) {
    UNROLLED for (size_t i = 0; i < WARP; i += LANES) {
        const vu32 bits = *(const vu32 *)(from + i);
        const vu32 upper = dtype == CF_F32 ? bits & 0xffffe000 : (bits << (element ? 0 : 16)) & 0xffff0000;
        *(vf32 *)(to + i) = dtype == CF_F16 ? v_widen_f16(upper >> 16) : (vf32)upper;
    }
}

CF_INLINE void load_slot(cf_dtype dtype, const uint32_t *const a[2], const uint32_t *b, size_t slot, size_t element,
                         factors *all) {
    const int min_exponent = dtype == CF_F16 ? -14 : -126;
    widen(dtype, a[0], element, all->a[slot][0]);
    widen(dtype, a[1], element, all->a[slot][1]);
    widen(dtype, b, element, all->b[slot]);
    UNROLLED for (size_t i = 0; i < WARP; i += LANES) {
        const vu32 upper =
            (vu32)cf_exponents_of(all->a[slot][0] + i, min_exponent, 128 - CF_NARROW_CEILING, &all->seen);
        const vu32 lower =
            (vu32)cf_exponents_of(all->a[slot][1] + i, min_exponent, 128 - CF_NARROW_CEILING, &all->seen);
        const vu32 both = upper | lower << 16;
        *(vu32 *)(all->a_exponents[slot] + i) = ~(both | both << 8);
    }
    UNROLLED for (size_t i = 0; i < HALF; i += LANES) {
        const vu32 even = (vu32)cf_exponents_of(all->b[slot] + i, min_exponent, CF_NARROW_CEILING, &all->seen);
        const vu32 odd = (vu32)cf_exponents_of(all->b[slot] + HALF + i, min_exponent, CF_NARROW_CEILING, &all->seen);
        const vu32 both = even | odd << 8;
        *(vu32 *)(all->b_exponents[slot] + i) = both | both << 16;
    }
}

CF_INLINE void load_factors(cf_dtype dtype, const cf_fragments *given, factors *all) {
    const size_t elements = dtype == CF_F32 ? 1 : 2;
    for (size_t i = 0; i < given->b_count; i++) {
        uint32_t reordered[WARP];
        for (size_t parity = 0; parity < 2; parity++)
            v_transpose_4x4((const float *)given->b[i] + QUAD * parity, (size_t)2 * QUAD,
                            (float *)reordered + HALF * parity, QUAD);
        UNROLLED for (size_t element = 0; element < elements; element++)
            load_slot(dtype, given->a + 2 * i, reordered, i * elements + element, element, all);
    }
}

// One block of the rule, which has `slots` from `first` on, for one vector of lanes.
CF_INLINE void add_block(const factors *all, size_t first, size_t slots, size_t lane, int bits,
                         vf32 sums[CF_NARROW_VECTORS], cf_hazards *seen) {
    vu8 largest = {0};
    vi32 totals[CF_NARROW_VECTORS] = {{0}};
    vf32 scale[CF_NARROW_VECTORS];
    for (size_t slot = first; slot < first + slots; slot++)
        UNROLLED for (size_t member = 0; member < QUAD; member++) largest =
            v_max_u8(largest, v_subtract_or_zero_u8((vu8)v_in_every_quad(all->b_exponents[slot] + QUAD * member),
                                                    (vu8)v_from_own_quad(all->a_exponents[slot] + lane, member)));
    cf_nvidia_scales(largest, sums, bits, scale, seen);
    for (size_t slot = first; slot < first + slots; slot++)
        UNROLLED for (size_t member = 0; member < QUAD; member++)
            UNROLLED for (size_t v = 0; v < CF_NARROW_VECTORS; v++) totals[v] +=
            v_truncate_to_i32(v_from_own_quad(all->a[slot][v / 2] + lane, member) *
                              v_in_every_quad(all->b[slot] + HALF * (v % 2) + QUAD * member) * scale[v]);
    cf_nvidia_sums(totals, scale, sums, true, -1, sums, seen);
}

// Not inlined, so that none of its arithmetic can move across the change of rounding mode.
__attribute__((noinline)) static void add_toward_zero(const cf_mma_rule *rule, const factors *all, size_t slots,
                                                      const cf_fragments *given, float results[CF_NARROW_VECTORS][WARP],
                                                      cf_hazards *out_seen) {
    const size_t per_block = (size_t)rule->block / QUAD;
    cf_hazards seen = {.smallest_power = v_i32(INT32_MAX)};
    for (size_t lane = 0; lane < WARP; lane += LANES) {
        vf32 sums[CF_NARROW_VECTORS];
        UNROLLED for (size_t v = 0; v < CF_NARROW_VECTORS; v++) sums[v] = *(const vf32 *)(given->c[v] + lane);
        for (size_t first = 0; first < slots; first += per_block)
            add_block(all, first, per_block, lane, rule->alignment_bits, sums, &seen);
        UNROLLED for (size_t v = 0; v < CF_NARROW_VECTORS; v++) * (vf32 *)(results[v] + lane) = sums[v];
    }
    *out_seen = seen;
}

bool CF_OF_THIS_ISA(cf_fragment)(const cf_mma_unit *unit, const cf_fragments *fragments) {
    factors all;
    cf_exponent_range of_c = all.seen = cf_empty_range();
    if (unit->a == CF_F16)
        load_factors(CF_F16, fragments, &all);
    else if (unit->a == CF_BF16)
        load_factors(CF_BF16, fragments, &all);
    else
        load_factors(CF_F32, fragments, &all);
    for (size_t v = 0; v < CF_NARROW_VECTORS; v++)
        for (size_t i = 0; i < WARP; i += LANES) cf_exponents_of(fragments->c[v] + i, 0, 0, &of_c);
    if (v_any((all.seen.highest >= (CF_NARROW_CEILING + 1 + 127) << 23) | (of_c.highest > CF_LARGEST_SUM_BITS)))
        return false;

    _Alignas(64) float results[CF_NARROW_VECTORS][WARP];
    cf_hazards seen;
    const uint64_t mode = v_enter_mode(V_TOWARD_ZERO);
    add_toward_zero(&unit->rule, &all, fragments->b_count * (unit->a == CF_F32 ? 1 : 2), fragments, results, &seen);
    v_leave_mode(mode);

    const bool tiny_terms = v_any((all.seen.lowest < (CF_LOWEST / 2 + 127) << 23) | (of_c.lowest < CF_LOWEST_BITS));
    if (cf_is_unusable(&seen, tiny_terms)) return false;
    for (size_t v = 0; v < CF_NARROW_VECTORS; v++) memcpy(fragments->d[v], results[v], sizeof results[v]);
    return true;
}

typedef float eight VECTOR(8 * sizeof(float));

// Two registers hold the even and the odd columns of 8 x 8 sums, a row in each quad. Four hold 16 x 8.
CF_INLINE float *patch_of(float *tile, size_t first_register) {
    return tile + first_register / 2 % 2 * 8 * CF_TILE_COLUMNS + first_register / 4 * 8;
}

void CF_OF_THIS_ISA(cf_sums_to_tile)(float *const *registers, size_t count, float *tile) {
    for (size_t i = 0; i < count; i += 2) {
        const eight *evens = (const eight *)registers[i], *odds = (const eight *)registers[i + 1];
        float *row = patch_of(tile, i);
        UNROLLED for (size_t pair = 0; pair < WARP / 8; pair++, row += (size_t)2 * CF_TILE_COLUMNS) {
            const eight e = evens[pair], o = odds[pair];
            *(eight *)row = (eight){e[0], o[0], e[1], o[1], e[2], o[2], e[3], o[3]};
            *(eight *)(row + CF_TILE_COLUMNS) = (eight){e[4], o[4], e[5], o[5], e[6], o[6], e[7], o[7]};
        }
    }
}

void CF_OF_THIS_ISA(cf_sums_from_tile)(float *const *registers, size_t count, float *tile) {
    for (size_t i = 0; i < count; i += 2) {
        eight *evens = (eight *)registers[i], *odds = (eight *)registers[i + 1];
        const float *row = patch_of(tile, i);
        UNROLLED for (size_t pair = 0; pair < WARP / 8; pair++, row += (size_t)2 * CF_TILE_COLUMNS) {
            const eight a = *(const eight *)row, b = *(const eight *)(row + CF_TILE_COLUMNS);
            evens[pair] = (eight){a[0], a[2], a[4], a[6], b[0], b[2], b[4], b[6]};
            odds[pair] = (eight){a[1], a[3], a[5], a[7], b[1], b[3], b[5], b[7]};
        }
    }
}
