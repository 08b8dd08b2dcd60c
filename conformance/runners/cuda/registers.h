// Registers in inline PTX, by their size in bytes.
#pragma once

#include <stddef.h>

static inline const char *cf_register_constraint(size_t size) {
    if (size <= 2) return "h";
    return size == 4 ? "r" : "l";
}

static inline const char *cf_register_type(size_t size) {
    if (size <= 2) return "u16";
    return size == 4 ? "uint" : "u64";
}
