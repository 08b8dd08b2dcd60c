// A tensor map's bytes, whose layout CUDA leaves open, and what they say of a box.
#pragma once

#include "interp/ptx/instructions/descriptor.h"
#include "interp/ptx/instructions/tensor_map.h"

// As tensormap.replace numbers them.
enum { CF_SWIZZLE_OF_128 = 3, CF_SWIZZLE_OF_96 };
enum { CF_ATOM_OF_16, CF_ATOM_OF_32, CF_ATOM_OF_32_WITH_FLIP, CF_ATOM_OF_64 };

// Zeroed, it is what tensormap.replace starts from.
typedef union {
    struct {
        uint64_t address;
        uint64_t unused; // Triton and CUTLASS clear a bit of this word on some drivers.
        uint64_t strides[CF_PTX_MAX_MAP_RANK - 1];
        uint32_t sizes[CF_PTX_MAX_MAP_RANK], box[CF_PTX_MAX_MAP_RANK];
        uint8_t element_strides[CF_PTX_MAX_MAP_RANK], type, last_axis, interleave, swizzle, fills_nan, atom, mode;
        int16_t lower_corner[CF_PTX_MAX_MAP_RANK - 2], upper_corner[CF_PTX_MAX_MAP_RANK - 2];
    };
    uint8_t bytes[CF_PTX_TENSOR_MAP_SIZE];
} cf_stored_map;
_Static_assert(sizeof(cf_stored_map) == CF_PTX_TENSOR_MAP_SIZE, "a map has 128 bytes");

typedef struct {
    cf_dtype dtype; // None for fewer than 8 bits.
    uint32_t bits;
    uint32_t chunk_bytes;  // How many of its bytes take one chunk of shared memory.
    bool flushes, is_tf32; // These convert as they load.
} cf_map_type;

// False stops the cluster. A map that is read has no defect, so the other functions may be asked.
bool cf_read_tensor_map(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_stored_map *out);
const cf_map_type *cf_type_of_map(const cf_stored_map *map);
cf_swizzle cf_swizzle_of_map(const cf_stored_map *map);
// Of one row of the box, in global memory, and from one row to the next in shared memory.
uint32_t cf_row_bytes(const cf_stored_map *map);
uint32_t cf_row_pitch(const cf_stored_map *map);
