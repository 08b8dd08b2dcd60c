// What every file needs.
#pragma once

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define CF_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CF_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CF_MAX(a, b) ((a) > (b) ? (a) : (b))
#define CF_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
// For a body that its callers specialise by passing constants.
#define CF_INLINE static inline __attribute__((always_inline))

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensor files are mapped as they are: little-endian");

static inline size_t cf_ceil_div(size_t value, size_t divisor) { return value / divisor + (value % divisor != 0); }
static inline size_t cf_round_up(size_t value, size_t step) { return cf_ceil_div(value, step) * step; }

// clang-format off
static inline uint32_t cf_f32_bits(float x) { return (union { float f; uint32_t u; }){.f = x}.u; }
static inline uint64_t cf_f64_bits(double x) { return (union { double f; uint64_t u; }){.f = x}.u; }
static inline float cf_f32_from_bits(uint32_t x) { return (union { uint32_t u; float f; }){.u = x}.f; }
static inline double cf_f64_from_bits(uint64_t x) { return (union { uint64_t u; double f; }){.u = x}.f; }
// clang-format on

// 2^exponent, for an exponent in f64's normal range.
static inline double cf_pow2(int exponent) { return cf_f64_from_bits((uint64_t)(exponent + 1023) << 52); }
