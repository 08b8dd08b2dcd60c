// MPFR as the judge of rounding. It has its own description of each format, and calls none of the interpreter's code.
#pragma once

#include "interp/numbers/real.h"

#include <stdio.h>

#include <mpfr.h>

enum { ORACLE_PRECISION = 4400 }; // Holds a * b + c exactly for any f64.

void oracle_decode(mpfr_t out, cf_dtype dtype, uint64_t bits);
mpfr_rnd_t oracle_mode(cf_rounding_mode mode);

// Whether `bits` is `exact`, correctly rounded to the float dtype. Any NaN matches a NaN.
bool oracle_accepts(const mpfr_t exact, cf_dtype dtype, cf_rounding rounding, uint64_t bits);
