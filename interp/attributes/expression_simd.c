// Evaluates a region a term at a time over a run of elements. Floats are held in f32 or f64 lanes and rounded after
// each operation; integers in 64-bit lanes and wrapped. A truth value is a lane of all ones or zero.
#include "interp/attributes/expression.h"
#include "interp/numbers/conversion.h"
#include "interp/numbers/exp2.h"
#include "interp/simd.h"

#include <sleef.h>

typedef union {
    _Alignas(64) vi32 bits[CF_RUN_LENGTH / WIDE_LANES];
    float f32[CF_RUN_LENGTH];
    double f64[CF_RUN_LENGTH];
    int32_t i32[CF_RUN_LENGTH];
    int64_t i64[CF_RUN_LENGTH];
} column;

typedef struct {
    cf_dtype dtype;
    size_t count, vectors;
    const column *a, *b, *c;
    column *out;
} operation;

// Sets each vector of the result to `value`, in which x and y are the operands' vectors.
#define EACH(type, value)                                                                                              \
    for (size_t i = 0; i < run.vectors; i++) {                                                                         \
        const type x = (type)run.a->bits[i], y = (type)run.b->bits[i];                                                 \
        (void)y;                                                                                                       \
        run.out->bits[i] = (vi32)(value);                                                                              \
    }

#define COMPARISONS(type)                                                                                              \
    case CF_LESS: EACH(type, x < y) return true;                                                                       \
    case CF_LESS_EQUAL: EACH(type, x <= y) return true;                                                                \
    case CF_GREATER: EACH(type, x > y) return true;                                                                    \
    case CF_GREATER_EQUAL: EACH(type, x >= y) return true;                                                             \
    case CF_EQUAL: EACH(type, x == y) return true;                                                                     \
    case CF_NOT_EQUAL: EACH(type, x != y) return true

// Equal operands differ at most in the sign of zero, which `ties` settles.
#define EXTREME(wins, ties, is_nan)                                                                                    \
    v_select_i32((vi32)(x == y), (vi32)x ties(vi32) y, v_select_i32((vi32)((wins) | is_nan(y)), (vi32)x, (vi32)y))

// Returns whether the result needs no rounding.
#define FLOAT_OPERATIONS(type, abs, is_nan)                                                                            \
    switch (op) {                                                                                                      \
    case CF_NEGATE: EACH(type, -x) return true;                                                                        \
    case CF_ABS: EACH(type, abs(x)) return true;                                                                       \
    case CF_IS_NAN: EACH(type, is_nan(x)) return true;                                                                 \
    case CF_MINIMUM: EACH(type, EXTREME(x < y, |, is_nan)) return true;                                                \
    case CF_MAXIMUM: EACH(type, EXTREME(x > y, &, is_nan)) return true;                                                \
    case CF_ADD: EACH(type, x + y) return false;                                                                       \
    case CF_SUBTRACT: EACH(type, x - y) return false;                                                                  \
    case CF_MULTIPLY: EACH(type, (x)*y) return false;                                                                  \
    case CF_DIVIDE: EACH(type, x / y) return false; COMPARISONS(type);                                                 \
    default: return true;                                                                                              \
    }

CF_INLINE bool operate_on_f32(cf_operator op, operation run) { FLOAT_OPERATIONS(vf32, v_abs_f32, v_is_nan_f32); }
CF_INLINE bool operate_on_f64(cf_operator op, operation run) { FLOAT_OPERATIONS(vf64, v_abs_f64, v_is_nan_f64); }

static void by_definition(cf_operator op, operation run) {
    for (size_t i = 0; i < run.count; i++) {
        const double x = run.dtype == CF_F64 ? run.a->f64[i] : run.a->f32[i];
        const double result = cf_to_double(run.dtype, cf_apply(op, run.dtype, cf_from_double(run.dtype, x), 0));
        if (run.dtype == CF_F64)
            run.out->f64[i] = result;
        else
            run.out->f32[i] = (float)result;
    }
}

static void operate_on_floats(cf_operator op, operation run) {
    if (op == CF_TANH && run.dtype == CF_F32) { // Attention's scores.
        for (size_t i = 0; i < run.count; i += WIDE_LANES)
            v_store_f64_as_f32(run.out->f32 + i, V_TANH_F64(v_load_f32_as_f64(run.a->f32 + i)));
        return;
    }
    if (op == CF_TANH || op == CF_EXP2) {
        by_definition(op, run);
        return;
    }
    const bool exact = run.dtype == CF_F64 ? operate_on_f64(op, run) : operate_on_f32(op, run);
    if (exact && cf_has_negative_zero(run.dtype)) return;
    run.a = run.b = run.out;
    if (run.dtype == CF_F16) EACH(vf32, v_round_float(CF_F16, x))
    if (run.dtype == CF_BF16) EACH(vf32, v_round_float(CF_BF16, x))
    const bool gives_element = op != CF_IS_NAN && op < CF_LESS;
    for (size_t i = 0; cf_size(run.dtype) == 1 && gives_element && i < run.count; i++)
        run.out->f32[i] = (float)cf_to_double(run.dtype, cf_from_double(run.dtype, run.out->f32[i]));
}

static bool divide_or_shift(cf_operator op, operation run) {
    const bool shifts = op == CF_SHIFT_LEFT || op == CF_SHIFT_RIGHT;
    const uint64_t all = cf_all_bits(run.dtype);
    for (size_t i = 0; i < run.count; i++) {
        const uint64_t a = (uint64_t)run.a->i64[i], b = (uint64_t)run.b->i64[i];
        if (shifts ? b >= 8 * cf_size(run.dtype) : !b) return false;
        if (!shifts && (a | b) <= UINT32_MAX) // The usual case, in index arithmetic, and much the quickest.
            run.out->i64[i] = op == CF_DIVIDE ? (uint32_t)a / (uint32_t)b : (uint32_t)a % (uint32_t)b;
        else
            run.out->i64[i] = cf_to_int64(run.dtype, cf_apply(op, run.dtype, a & all, b & all));
    }
    return true;
}

static bool operate_on_integers(cf_operator op, operation run) {
    const uint64_t all = cf_all_bits(run.dtype), sign = cf_is_signed(run.dtype) ? cf_sign_bit(run.dtype) : 0;
    const int64_t flip = run.dtype == CF_U64 ? INT64_MIN : 0;
#define WRAPPED(value) ((((value)&all) ^ sign) - sign)
    switch (op) {
    case CF_NEGATE: EACH(vu64, WRAPPED(-x)) return true;
    case CF_NOT: EACH(vu64, WRAPPED(~x)) return true;
    case CF_ABS: EACH(vu64, WRAPPED((vu64)v_select_i32((vi32)((x & sign) != 0), (vi32)-x, (vi32)x))) return true;
    case CF_IS_NAN: EACH(vu64, x & 0) return true;
    case CF_ADD: EACH(vu64, WRAPPED(x + y)) return true;
    case CF_SUBTRACT: EACH(vu64, WRAPPED(x - y)) return true;
    case CF_MULTIPLY: EACH(vu64, WRAPPED(x * y)) return true;
    case CF_MINIMUM: EACH(vi64, v_select_i32((vi32)((x ^ flip) < (y ^ flip)), (vi32)x, (vi32)y)) return true;
    case CF_MAXIMUM: EACH(vi64, v_select_i32((vi32)((x ^ flip) > (y ^ flip)), (vi32)x, (vi32)y)) return true;
    default: break;
    }
    if (op < CF_LESS) return divide_or_shift(op, run);
    if (flip) switch (op) {
            COMPARISONS(vu64);
        default: break;
        }
    switch (op) {
        COMPARISONS(vi64);
    default: return true;
    }
}

static bool operate(cf_operator op, operation run, bool on_truths) {
    switch (op) {
    case CF_AND:
    case CF_BIT_AND: EACH(vi32, x & y) return true;
    case CF_OR:
    case CF_BIT_OR: EACH(vi32, x | y) return true;
    case CF_BIT_XOR: EACH(vi32, x ^ y) return true;
    case CF_SELECT: EACH(vi32, v_select_i32(x, y, run.c->bits[i])) return true;
    default: break;
    }
    if (on_truths && op == CF_NOT)
        EACH(vi32, ~x)
    else if (on_truths)
        EACH(vi32, op == CF_EQUAL ? ~(x ^ y) : x ^ y)
    else if (cf_is_float(run.dtype))
        operate_on_floats(op, run);
    else
        return operate_on_integers(op, run);
    return true;
}

static cf_dtype lane_of(cf_dtype dtype) { return cf_is_float(dtype) ? cf_usual_accumulator(dtype) : CF_I64; }

static void fill(operation run, cf_dtype dtype, uint64_t bits) {
    uint64_t lane = dtype == CF_BOOL ? -bits : (uint64_t)cf_to_int64(dtype, bits);
    if (lane_of(dtype) == CF_F32) lane = cf_f32_bits((float)cf_to_double(dtype, bits)) * UINT64_C(0x100000001);
    for (size_t i = 0; i < run.vectors; i++) run.out->bits[i] = (vi32)((vu64){0} + lane);
}

CF_INLINE void move_integers(size_t size, bool in, uint64_t sign, void *elements, column *lanes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (in)
            lanes->i64[i] = (int64_t)((cf_load(size, elements, i) ^ sign) - sign);
        else
            cf_store(size, elements, i, (uint64_t)lanes->i64[i]);
    }
}

CF_INLINE void move_any_integers(cf_dtype dtype, bool in, void *elements, column *lanes, size_t count) {
    const uint64_t sign = cf_is_signed(dtype) ? cf_sign_bit(dtype) : 0;
    switch (cf_size(dtype)) {
    case 1: move_integers(1, in, sign, elements, lanes, count); break;
    case 2: move_integers(2, in, sign, elements, lanes, count); break;
    case 4: move_integers(4, in, sign, elements, lanes, count); break;
    default: move_integers(8, in, sign, elements, lanes, count);
    }
}

static void load(operation run, cf_run_argument argument, size_t first) {
    const size_t size = cf_size(run.dtype);
    void *elements = (char *)argument.data + (argument.broadcast ? 0 : first * size);
    run.out->bits[run.vectors - 1] = (vi32){0};
    if (argument.broadcast)
        fill(run, run.dtype, cf_load(size, elements, 0));
    else if (cf_is_float(run.dtype))
        cf_cast_run(CF_THIS_ISA, run.dtype, elements, lane_of(run.dtype), run.out, run.count);
    else
        move_any_integers(run.dtype, true, elements, run.out, run.count);
}

static void store(const cf_expression *expression, operation run, void *restrict elements) {
    const cf_dtype lane = lane_of(run.dtype);
    if (cf_expression_root(expression)->dtype == CF_BOOL) {
        uint8_t *truths = elements;
        for (size_t i = 0; lane == CF_F32 && i < run.count; i++) truths[i] = run.out->i32[i] & 1;
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): a region has at least one term.
        for (size_t i = 0; lane != CF_F32 && i < run.count; i++) truths[i] = run.out->i64[i] & 1;
    } else if (lane == CF_I64) {
        move_any_integers(run.dtype, false, elements, run.out, run.count);
    } else {
        run.a = run.b = run.out;
        if (run.dtype == CF_F32) EACH(vf32, v_select_i32(v_is_nan_f32(x), v_i32((int32_t)expression->nan), (vi32)x))
        if (run.dtype == CF_F64) EACH(vf64, v_select_f64(v_is_nan_f64(x), v_f64(cf_f64_from_bits(expression->nan)), x))
        cf_convert_run(CF_THIS_ISA, &(cf_conversion){lane, run.dtype, .nan = expression->nan}, run.out, elements,
                       run.count);
    }
}

CF_INLINE void add_floats(cf_dtype dtype, size_t size, const char *a, const char *b, char *out, size_t count,
                          uint64_t nan) {
    for (size_t i = 0; i < count * size; i += LANES * size)
        v_store_float(dtype, out + i, v_load_float(dtype, a + i) + v_load_float(dtype, b + i), (uint32_t)nan);
}

// The commonest region, `x + y`, in one pass over whole vectors.
static bool add_directly(const cf_expression *expression, const cf_run_argument arguments[], size_t first, size_t count,
                         char *out) {
    const cf_term *terms = expression->terms;
    const cf_dtype dtype = expression->dtype;
    const size_t size = cf_size(dtype);
    if (expression->count != 3 || terms[2].op != CF_ADD || terms[0].op != CF_VARIABLE || terms[1].op != CF_VARIABLE ||
        count % (cf_is_float(dtype) ? LANES : VECTOR_BYTES / size))
        return false;
    const cf_run_argument left = arguments[terms[0].value], right = arguments[terms[1].value];
    if (left.broadcast || right.broadcast) return false;
    const char *a = (const char *)left.data + first * size, *b = (const char *)right.data + first * size;
#define ADD_INTEGERS(type)                                                                                             \
    for (size_t i = 0; i < count * size; i += VECTOR_BYTES)                                                            \
    *(type *)(out + i) = *(const type *)(a + i) + *(const type *)(b + i)
    switch (dtype) {
    case CF_F32: add_floats(CF_F32, 4, a, b, out, count, expression->nan); return true;
    case CF_F16: add_floats(CF_F16, 2, a, b, out, count, expression->nan); return true;
    case CF_BF16: add_floats(CF_BF16, 2, a, b, out, count, expression->nan); return true;
    case CF_I8:
    case CF_U8: ADD_INTEGERS(vu8); return true;
    case CF_I16:
    case CF_U16: ADD_INTEGERS(vu16); return true;
    case CF_I32:
    case CF_U32: ADD_INTEGERS(vu32); return true;
    default: return false;
    }
}

bool CF_OF_THIS_ISA(cf_expression)(const cf_expression *expression, const cf_run_argument arguments[], size_t first,
                                   size_t count, void *out) {
    const cf_term *terms = expression->terms;
    out = (char *)out + first * cf_size(cf_expression_root(expression)->dtype);
    if (add_directly(expression, arguments, first, count, out)) return true;

    column variables[CF_MAX_VARIABLES], results[CF_MAX_NESTING];
    column *stack[CF_MAX_NESTING + 2];
    unsigned loaded = 0;
    operation run = {expression->dtype, count,
                     cf_ceil_div(count, lane_of(expression->dtype) == CF_F32 ? LANES : WIDE_LANES), .out = results};
    for (const cf_term *term = terms; term < terms + expression->count; term++) {
        column **top = &stack[term->level];
        run.out = term->op == CF_VARIABLE ? &variables[term->value] : &results[term->level];
        if (term->op == CF_CONSTANT) {
            fill(run, term->dtype, term->value);
        } else if (term->op == CF_VARIABLE) {
            if (!(loaded >> term->value & 1)) load(run, arguments[term->value], first);
            loaded |= 1U << term->value;
        } else {
            run.a = top[0]; // NOLINT(clang-analyzer-core.uninitialized.Assign): operands come before their term.
            run.b = top[term->op >= CF_ADD];
            run.c = top[term->op == CF_SELECT ? 2 : 0];
            if (!operate(term->op, run, terms[term->operands[0]].dtype == CF_BOOL)) return false;
        }
        *top = run.out;
    }
    store(expression, run, out);
    return true;
}
