// Fast paths for floats that take more than one expression. Each leaves rare operands to the form's definition.
#include "interp/numbers/exp2.h"
#include "interp/ptx/instructions/lanes.h"
#include "interp/ptx/instructions/reduction.h"

enum { SIGN = INT32_MIN, SMALLEST_NORMAL = 0x00800000, FRACTION_BITS = 23 };

CF_INLINE bool any_lane(const u32 flags[CF_LANES], uint32_t lanes) {
    u32 any = 0;
    EACH(i) any |= flags[i] & lanes >> i;
    return any & 1;
}

// cf_nvidia_rcp, for magnitudes from 2^-126 up to 2^126.
CF_INLINE void reciprocals(const u32 *x, u32 *out) {
    enum { SQUARER_BITS = 17, BIAS = 0x47e7 };
    u32 squares[CF_LANES] = {0};
    s32 coefficients[3][CF_LANES];
    EACH(i) {
        const int32_t *row = cf_nvidia_rcp_table[x[i] >> 16 & 127];
        for (size_t k = 0; k < 3; k++) coefficients[k][i] = row[k];
    }
    UNROLLED for (int bit = 2; bit < SQUARER_BITS; bit++) {
        EACH(i) {
            const u32 u = 2 * (x[i] & 0xffff);
            squares[i] += u >> (18 - bit) & -(u >> bit & 1);
        }
    }
    EACH(i) {
        const s64 sum = ((s64)coefficients[0][i] << 13) + (s64)coefficients[1][i] * (s32)(x[i] & 0xffff) +
                        (s64)coefficients[2][i] * (s32)(squares[i] >> 1) + BIAS;
        // The significand's leading bit adds 1 to the field, so 2^e gives 2^(-e - 1) times 1 to 2.
        const u32 exponent = (252U << FRACTION_BITS) - (x[i] & INFINITY_BITS);
        out[i] = (exponent + (u32)(sum >> 15)) | (x[i] & SIGN);
    }
}

bool CF_OF_THIS_ISA(cf_divide_approximately)(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const bool is_reciprocal = statement->form->opcode == CF_OP_RCP;
    const u32 *dividends = ROW(u32, 1U), *divisors = ROW(u32, 2U);
    u32 is_rare[CF_LANES], results[CF_LANES];
    EACH(i) is_rare[i] = (divisors[i] & MAGNITUDE) - SMALLEST_NORMAL >= 252U << FRACTION_BITS;
    if (any_lane(is_rare, lanes)) return statement->form->run(warp, statement, lanes);
    reciprocals(divisors, results);
    if (!is_reciprocal && cf_has(statement->form, CF_M_FTZ))
        EACH(i) results[i] = flushed_product(normal(dividends[i]), real(results[i]));
    else if (!is_reciprocal)
        EACH(i) results[i] = kept(real(dividends[i]) * real(results[i]));
    store_u32(ROW(u32, 0U), results, lanes);
    return true;
}

// Not inlined, so that none of its arithmetic can move across the change of rounding mode.
__attribute__((noinline)) static void fuse_all(const f32 sources[3][CF_LANES], f32 *out) {
    EACH(i) out[i] = fmaf(sources[0][i], sources[1][i], sources[2][i]);
}

// CUDA's exp reduces its argument so. A result near zero is rare, and this mode may have flushed it.
bool CF_OF_THIS_ISA(cf_fuse_directed)(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const u32 signs[] = {(u32)statement->negates_product << 31, 0, (u32)statement->negates_sum << 31};
    const bool flushes = cf_has(statement->form, CF_M_FTZ);
    f32 sources[3][CF_LANES], sums[CF_LANES];
    u32 is_rare[CF_LANES], results[CF_LANES];
    for (unsigned item = 0; item < 3; item++) {
        const u32 *given = ROW(u32, item + 1);
        EACH(i) sources[item][i] = real((flushes ? flush(given[i]) : given[i]) ^ signs[item]);
    }
    const uint64_t mode = v_enter_mode(statement->form->mode == CF_DOWN ? V_DOWNWARD : V_TOWARD_ZERO);
    fuse_all((const f32(*)[CF_LANES])sources, sums);
    v_leave_mode(mode);
    EACH(i) results[i] = kept(sums[i]), is_rare[i] = (results[i] & MAGNITUDE) <= SMALLEST_NORMAL;
    if (any_lane(is_rare, lanes)) return statement->form->run(warp, statement, lanes);
    store_u32(ROW(u32, 0U), results, lanes);
    return true;
}

// The host and the GPU differ only in which NaN they give.
bool CF_OF_THIS_ISA(cf_compute_doubles)(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_opcode opcode = statement->form->opcode;
    const u64 product_sign = (u64)statement->negates_product << 63;
    const u64 sum_sign = (u64)(statement->negates_sum || opcode == CF_OP_SUB) << 63;
    const u64 *a = ROW(u64, 1U), *b = ROW(u64, 2U), *c = ROW(u64, 3U);
    double factors[CF_LANES], addends[CF_LANES];
    u64 results[CF_LANES];
    u32 is_rare[CF_LANES];
    EACH(i) factors[i] = opcode == CF_OP_ADD || opcode == CF_OP_SUB ? 1 : cf_f64_from_bits(b[i]);
    EACH(i) addends[i] = opcode == CF_OP_MUL ? -0.0 : cf_f64_from_bits(c[i] ^ sum_sign);
    EACH(i) {
        const double sum = fma(cf_f64_from_bits(a[i] ^ product_sign), factors[i], addends[i]);
        results[i] = cf_f64_bits(sum);
        is_rare[i] = isnan(sum) != 0;
    }
    if (any_lane(is_rare, lanes)) return statement->form->run(warp, statement, lanes);
    store_u64(ROW(u64, 0U), results, lanes);
    return true;
}

CF_INLINE void widen(cf_dtype dtype, const u32 *words, unsigned shift, f32 *out) {
    for (size_t i = 0; i < CF_LANES; i += LANES) {
        const vu32 halves = *(const vu32 *)(words + i) >> shift & 0xffff;
        *(vf32 *)(out + i) = dtype == CF_F16 ? v_widen_f16(halves) : (vf32)(halves << 16);
    }
}

// The sum, with its last bit set if it is inexact. Rounding that again to 16 bits is then as good as rounding once.
// Knuth's two-sum gives the error.
CF_INLINE u32 sum_rounded_to_odd(f32 x, f32 y) {
    const f32 sum = x + y, share = sum - x, error = (x - (sum - share)) + (y - share);
    const u32 bits = cf_f32_bits(sum), is_inexact = fabsf(error) > 0;
    const u32 is_too_large = is_inexact & (cf_f32_bits(error) ^ bits) >> 31;
    return (bits - is_too_large) | is_inexact;
}

// add, sub and mul are the fma of a, 1 and b or -b, and of a, b and -0. f32 holds a product of halves exactly, unless
// it leaves the range.
CF_INLINE bool fuse_half(cf_warp *warp, const cf_statement *statement, uint32_t lanes, unsigned shift, uint16_t *out) {
    const cf_opcode opcode = statement->form->opcode;
    const cf_dtype dtype = statement->form->to->dtype;
    f32 a[CF_LANES], b[CF_LANES], c[CF_LANES];
    u32 sums[CF_LANES], is_rare[CF_LANES];
    widen(dtype, ROW(u32, 1U), shift, a);
    widen(dtype, ROW(u32, 2U), shift, b);
    widen(dtype, ROW(u32, 3U), shift, c);
    if (opcode == CF_OP_ADD || opcode == CF_OP_SUB) EACH(i) b[i] = 1;
    if (opcode == CF_OP_MUL) EACH(i) c[i] = -0.0F;
    const u32 product_sign = (u32)statement->negates_product << 31;
    const u32 sum_sign = (u32)(statement->negates_sum || opcode == CF_OP_SUB) << 31;
    EACH(i) {
        const f32 product = real(cf_f32_bits(a[i] * b[i]) ^ product_sign), addend = real(cf_f32_bits(c[i]) ^ sum_sign);
        const bool is_tiny = (fabsf(product) < 0x1p-100F) & (a[i] != 0) & (b[i] != 0);
        is_rare[i] = is_tiny | !(fabsf(product) < 0x1p126F) | !(fabsf(addend) < 0x1p126F);
        sums[i] = sum_rounded_to_odd(product, addend);
    }
    for (size_t i = 0; i < CF_LANES; i += LANES) v_store_float(dtype, out + i, *(const vf32 *)(sums + i), 0x7fff);
    return !any_lane(is_rare, lanes);
}

bool CF_OF_THIS_ISA(cf_fuse_halves)(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    uint16_t low[CF_LANES], high[CF_LANES] = {0};
    u32 results[CF_LANES];
    if (!fuse_half(warp, statement, lanes, 0, low) ||
        (statement->form->to->lanes == 2 && !fuse_half(warp, statement, lanes, 16, high)))
        return statement->form->run(warp, statement, lanes);
    EACH(i) results[i] = low[i] | (u32)high[i] << 16;
    store_u32(ROW(u32, 0U), results, lanes);
    return true;
}

// f32 has more than twice the bits of either half, so a sum of two may be rounded twice.
CF_INLINE void add_into(cf_dtype dtype, bool flushes, uint8_t *memory, const uint8_t *given) {
    vf32 old = v_load_float(dtype, memory), added = v_load_float(dtype, given);
    if (flushes) {
        old = v_select_f32(v_abs_f32(old) < 0x1p-126F, (vf32)((vi32)old & SIGN), old);
        added = v_select_f32(v_abs_f32(added) < 0x1p-126F, (vf32)((vi32)added & SIGN), added);
    }
    vf32 sum = old + added;
    if (flushes) sum = v_select_f32(v_abs_f32(sum) < 0x1p-126F, (vf32)((vi32)sum & SIGN), sum);
    v_store_float(dtype, memory, sum, dtype == CF_F32 ? MAGNITUDE : 0x7fff);
}

void CF_OF_THIS_ISA(cf_add_floats)(const cf_reducer *reducer, uint8_t *memory, const uint8_t *given, size_t size) {
    const size_t step = LANES * reducer->element_size;
    for (; size >= step; size -= step, memory += step, given += step)
        add_into(reducer->dtype, reducer->flushes, memory, given);
    if (!size) return;
    uint8_t last[2][VECTOR_BYTES] = {0};
    add_into(reducer->dtype, reducer->flushes, memcpy(last[0], memory, size), memcpy(last[1], given, size));
    memcpy(memory, last[0], size);
}
