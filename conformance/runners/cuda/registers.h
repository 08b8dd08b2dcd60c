// Registers in inline PTX, by their size in bytes.
#pragma once

#include <stddef.h>

static inline const char *cf_register_constraint(size_t size) { return size == 2 ? "h" : size == 4 ? "r" : "l"; }
static inline const char *cf_register_type(size_t size) { return size == 2 ? "u16" : size == 4 ? "uint" : "u64"; }
