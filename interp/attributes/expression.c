#include "interp/attributes/expression.h"

#include "interp/numbers/exp2.h"
#include "interp/numbers/real.h"

#include <sleef.h>

// A NaN is skipped, and -0 ranks below +0.
static uint64_t extreme(cf_operator op, cf_dtype dtype, uint64_t a, uint64_t b) {
    if (cf_is_nan(dtype, a) || cf_is_nan(dtype, b)) return cf_is_nan(dtype, a) ? b : a;
    return (cf_rank(dtype, a) < cf_rank(dtype, b)) == (op == CF_MINIMUM) ? a : b;
}

static bool compare(cf_operator op, bool less, bool equal, bool greater) {
    switch (op) {
    case CF_LESS: return less;
    case CF_LESS_EQUAL: return less || equal;
    case CF_GREATER: return greater;
    case CF_GREATER_EQUAL: return greater || equal;
    default: return equal == (op == CF_EQUAL);
    }
}

// For + - * / on f32 and narrower operands, rounding to f64 on the way never changes the result.
static uint64_t apply_to_floats(cf_operator op, cf_dtype dtype, uint64_t a, uint64_t b) {
    const double x = cf_to_double(dtype, a), y = cf_to_double(dtype, b);
    switch (op) {
    case CF_NEGATE: return cf_from_double(dtype, -x);
    case CF_ABS: return cf_from_double(dtype, __builtin_fabs(x));
    case CF_TANH: return cf_from_double(dtype, Sleef_tanh_u10(x));
    case CF_EXP2: return cf_from_double(dtype, dtype == CF_F32 ? cf_exp2(CF_EXP2_EXACT, (float)x) : Sleef_exp2_u10(x));
    case CF_ADD: return cf_from_double(dtype, x + y);
    case CF_SUBTRACT: return cf_from_double(dtype, x - y);
    case CF_MULTIPLY: return cf_from_double(dtype, x * y);
    case CF_DIVIDE: return cf_from_double(dtype, x / y);
    default: return compare(op, (x < y), x == y, (x > y));
    }
}

static uint64_t apply_to_integers(cf_operator op, cf_dtype dtype, uint64_t a, uint64_t b) {
    const __int128 x = cf_is_signed(dtype) ? cf_to_int64(dtype, a) : (__int128)a;
    const __int128 y = cf_is_signed(dtype) ? cf_to_int64(dtype, b) : (__int128)b;
    switch (op) {
    case CF_NEGATE: return -a;
    case CF_NOT: return ~a;
    case CF_ABS: return x < 0 ? -a : a;
    case CF_ADD: return a + b;
    case CF_SUBTRACT: return a - b;
    case CF_MULTIPLY: return a * b;
    case CF_DIVIDE: return (uint64_t)(x / y);
    case CF_REMAINDER: return (uint64_t)(x % y);
    case CF_SHIFT_LEFT: return a << b;
    case CF_SHIFT_RIGHT: return (uint64_t)(x >> b);
    case CF_BIT_AND: return a & b;
    case CF_BIT_OR: return a | b;
    case CF_BIT_XOR: return a ^ b;
    default: return compare(op, (x < y), x == y, (x > y));
    }
}

uint64_t cf_apply(cf_operator op, cf_dtype dtype, uint64_t a, uint64_t b) {
    if (op == CF_MINIMUM || op == CF_MAXIMUM) return extreme(op, dtype, a, b);
    if (op == CF_IS_NAN) return cf_is_nan(dtype, a);
    if (cf_is_float(dtype)) return apply_to_floats(op, dtype, a, b);
    return apply_to_integers(op, dtype, a, b) & (dtype == CF_BOOL ? 1 : cf_all_bits(dtype));
}

// As in C, && || and ?: evaluate only what they need.
static uint64_t evaluate(const cf_term *terms, const cf_term *term, const uint64_t arguments[], const char **fault) {
    const cf_operator op = term->op;
    if (op <= CF_VARIABLE) return op == CF_CONSTANT ? term->value : arguments[term->value];
    const cf_term *left = &terms[term->operands[0]], *right = &terms[term->operands[1]];
    const uint64_t a = evaluate(terms, left, arguments, fault);
    if (op == CF_SELECT) return evaluate(terms, a ? right : &terms[term->operands[2]], arguments, fault);
    if (op == CF_AND || op == CF_OR) return a == (op == CF_OR) ? a : evaluate(terms, right, arguments, fault);
    const uint64_t b = op >= CF_ADD ? evaluate(terms, right, arguments, fault) : 0;
    if ((op == CF_DIVIDE || op == CF_REMAINDER) && !cf_is_float(left->dtype) && !b) *fault = "division by zero";
    if ((op == CF_SHIFT_LEFT || op == CF_SHIFT_RIGHT) && b >= 8 * cf_size(left->dtype))
        *fault = "a shift count out of range";
    return *fault ? 0 : cf_apply(op, left->dtype, a, b);
}

unsigned cf_expression_variables(const cf_expression *expression) {
    unsigned used = 0;
    for (size_t i = 0; i < expression->count; i++)
        if (expression->terms[i].op == CF_VARIABLE) used |= 1U << expression->terms[i].value;
    return used;
}

const char *cf_expression_evaluate(const cf_expression *expression, const uint64_t arguments[], uint64_t *out) {
    const cf_term *root = cf_expression_root(expression);
    const char *fault = NULL;
    *out = evaluate(expression->terms, root, arguments, &fault);
    if (root->op != CF_VARIABLE && cf_is_nan(root->dtype, *out)) *out = expression->nan;
    return fault;
}

static size_t define_run(const cf_expression *expression, const cf_run_argument arguments[], size_t first, size_t end,
                         void *out) {
    const size_t size = cf_size(expression->dtype), out_size = cf_size(cf_expression_root(expression)->dtype);
    for (size_t i = first; i < end; i++) {
        uint64_t values[CF_MAX_VARIABLES] = {0}, result;
        for (const cf_term *term = expression->terms; term < expression->terms + expression->count; term++)
            if (term->op == CF_VARIABLE)
                values[term->value] =
                    cf_load(size, arguments[term->value].data, arguments[term->value].broadcast ? 0 : i);
        if (cf_expression_evaluate(expression, values, &result)) return i;
        cf_store(out_size, out, i, result);
    }
    return end;
}

size_t cf_expression_run(cf_isa isa, const cf_expression *expression, const cf_run_argument arguments[], size_t count,
                         void *out) {
    const cf_term *root = cf_expression_root(expression);
    if (root->op == CF_VARIABLE && !arguments[root->value].broadcast) {
        memmove(out, arguments[root->value].data, count * cf_size(root->dtype));
        return count;
    }
    cf_expression_kernel *kernel = CF_SIMD_PICK(isa, cf_expression);
    if (root->op == CF_VARIABLE || expression->dtype == CF_BOOL || count < 3) kernel = NULL;
    for (size_t first = 0; first < count; first += CF_RUN_LENGTH) {
        const size_t end = CF_MIN(count, first + CF_RUN_LENGTH);
        if (kernel && kernel(expression, arguments, first, end - first, out)) continue;
        const size_t done = define_run(expression, arguments, first, end, out);
        if (done < end) return done;
    }
    return count;
}
