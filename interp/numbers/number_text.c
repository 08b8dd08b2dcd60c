#include "interp/numbers/number_text.h"

#include "interp/numbers/real.h"

#include <ctype.h>
#include <errno.h>
#include <fenv.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

static const char *skip_sign(const char *text) { return text + (*text == '-' || *text == '+'); }

// strtod in the given rounding mode, whatever the caller's mode and locale. NaN if the text is not all one number.
static double read_double(const char *text, int mode) {
    const int callers_mode = fegetround();
    const locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end;
    fesetround(mode);
    const double value = strtod_l(text, &end, c_locale);
    fesetround(callers_mode);
    freelocale(c_locale);
    return *end || end == text ? NAN : value;
}

// The written value, exact enough to round to any dtype but f64.
static bool read_real(const char *text, cf_real *out) {
    const double nearest = read_double(text, FE_TONEAREST);
    if (isnan(nearest)) return false;
    *out = cf_real_from_double(nearest);
    // Rounding twice is harmless unless the first rounding lands on a tie of the second, or on a whole number.
    if (cf_f64_bits(nearest) & 0xfffffff && nearest != trunc(nearest)) return true;
    const double below = read_double(text, FE_DOWNWARD), above = read_double(text, FE_UPWARD);
    if (below == above) return true;
    *out = cf_real_from_double(fabs(below) < fabs(above) ? below : above);
    out->significand = out->significand << 16 | 1;
    out->exponent -= 16;
    return true;
}

// A whole number in decimal (a leading zero is not octal), or after 0x, 0o or 0b.
static bool read_whole(const char *text, cf_real *out) {
    const char *digits = skip_sign(text);
    const int prefix = digits[0] == '0' ? tolower((unsigned char)digits[1]) : 0;
    int base = 10;
    if (prefix == 'x') base = 16;
    if (prefix == 'o') base = 8;
    if (prefix == 'b') base = 2;
    if (base != 10) digits += 2;
    if (!isxdigit((unsigned char)*digits)) return false;
    char *end;
    errno = 0;
    const uint64_t magnitude = strtoull(digits, &end, base);
    *out = (cf_real){.significand = magnitude, .negative = *text == '-', .infinite = errno == ERANGE};
    return !*end;
}

// Refuses a value that a format without Inf, NaN or zero could keep only by changing its nature.
static bool check_in_range(cf_dtype dtype, const char *text, cf_real value, cf_location where, cf_error *error) {
    const char *name = cf_dtype_name(dtype);
    if (value.nan) return cf_has_nan(dtype) || cf_fail(error, where, "%s has no NaN", name);
    if (!cf_has_zero(dtype) && (value.negative || !(value.significand || value.infinite)))
        return cf_fail(error, where, "%.80s does not fit %s, which has only positive powers of two", text, name);
    bool overflows = cf_is_nan(dtype, cf_round(dtype, value, CF_NEAREST));
    const double largest = cf_to_double(dtype, cf_dtypes[dtype].max_finite);
    if (!cf_has_nan(dtype)) {
        const double half_step = (largest - cf_to_double(dtype, cf_dtypes[dtype].max_finite - 1)) / 2;
        overflows = fabs(cf_f64_from_bits(cf_round(CF_F64, value, CF_NEAREST))) >= largest + half_step;
    }
    return !overflows ||
           cf_fail(error, where, "%.80s does not fit %s, which has no infinity and ends at %g", text, name, largest);
}

static bool parse_float(cf_dtype dtype, const char *text, uint64_t *out_bits, cf_location where, cf_error *error) {
    const char *word = skip_sign(text);
    const bool nan = cf_spelled("nan .nan", word);
    cf_real value = {.nan = nan, .infinite = !nan, .negative = *text == '-'};
    if (!nan && !cf_spelled("inf .inf infinity", word)) {
        if (isspace((unsigned char)*text) || !read_real(text, &value))
            return cf_fail(error, where, "'%.80s' is not a number", text);
        if (dtype == CF_F64) value = cf_real_from_double(read_double(text, FE_TONEAREST));
    }
    *out_bits = cf_round(dtype, value, CF_NEAREST);
    return check_in_range(dtype, text, value, where, error);
}

static bool parse_integer(cf_dtype dtype, const char *text, uint64_t *out_bits, cf_location where, cf_error *error) {
    cf_real value;
    if (!read_whole(text, &value)) {
        const double below = read_double(text, FE_DOWNWARD);
        if (below != read_double(text, FE_UPWARD) || below != trunc(below))
            return cf_fail(error, where, "'%.80s' is not a whole number", text);
        value = cf_real_from_double(below);
    }
    *out_bits = cf_round(dtype, value, CF_NEAREST);
    cf_real stored = cf_decode(dtype, *out_bits);
    stored.negative = !stored.negative;
    const cf_real difference = cf_real_add(value, stored, CF_NEAREST_EVEN);
    if (!difference.significand && !difference.infinite) return true;
    const uint64_t lowest = cf_round(dtype, (cf_real){.infinite = true, .negative = true}, CF_NEAREST);
    const uint64_t highest = cf_round(dtype, (cf_real){.infinite = true}, CF_NEAREST);
    return cf_fail(error, where, "%.80s does not fit %s (%s to %s)", text, cf_dtype_name(dtype),
                   cf_number_text(dtype, lowest).text, cf_number_text(dtype, highest).text);
}

bool cf_parse_number(cf_dtype dtype, const char *text, uint64_t *out_bits, cf_location where, cf_error *error) {
    if (cf_is_float(dtype)) return parse_float(dtype, text, out_bits, where, error);
    if (cf_is_integer(dtype)) return parse_integer(dtype, text, out_bits, where, error);
    *out_bits = cf_spelled("true 1 yes on", text);
    return *out_bits || cf_spelled("false 0 no off", text) ||
           cf_fail(error, where, "'%.80s' is not true or false", text);
}

bool cf_parse_bits(cf_dtype dtype, const char *text, uint64_t *out_bits, cf_location where, cf_error *error) {
    cf_real value;
    if (!read_whole(text, &value) || value.negative)
        return cf_fail(error, where, "'%.80s' is not a bit pattern such as 0x3c00", text);
    if (value.infinite || value.significand > (dtype == CF_BOOL ? 1 : cf_all_bits(dtype)))
        return cf_fail(error, where, "%.80s has more bits than %s", text, cf_dtype_name(dtype));
    *out_bits = (uint64_t)value.significand;
    return true;
}

cf_text cf_number_text(cf_dtype dtype, uint64_t bits) {
    if (dtype == CF_BOOL) return cf_format("%s", bits ? "true" : "false");
    if (cf_is_signed(dtype)) return cf_format("%" PRId64, cf_to_int64(dtype, bits));
    if (!cf_is_float(dtype)) return cf_format("%" PRIu64, bits);
    if (cf_is_nan(dtype, bits)) return cf_format("nan");
    const double value = cf_to_double(dtype, bits);
    for (int digits = 6;; digits++) {
        const cf_text text = cf_format("%.*g", digits, value);
        if (digits == 17 || cf_from_double(dtype, read_double(text.text, FE_TONEAREST)) == bits) return text;
    }
}

cf_text cf_bits_text(cf_dtype dtype, uint64_t bits) { return cf_format("0x%0*" PRIx64, 2 * (int)cf_size(dtype), bits); }
