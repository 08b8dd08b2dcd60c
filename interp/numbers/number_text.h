// Elements to and from text.
#pragma once

#include "interp/base/text.h"
#include "interp/numbers/dtype.h"

// Rounds the written number once, to nearest even. An integer dtype takes whole numbers in its range only.
bool cf_parse_number(cf_dtype dtype, const char *text, uint64_t *out_bits, cf_location where, cf_error *error);

// A bit pattern of the dtype's width, in hexadecimal, binary or decimal.
bool cf_parse_bits(cf_dtype dtype, const char *text, uint64_t *out_bits, cf_location where, cf_error *error);

// A short decimal that reads back as the same element.
cf_text cf_number_text(cf_dtype dtype, uint64_t bits);
cf_text cf_bits_text(cf_dtype dtype, uint64_t bits);
