// What a CUtensorMap holds. Its bytes are conform's own, and mean nothing to a GPU.
#pragma once

#include "interp/base/error.h"

// The arguments of cuTensorMapEncodeTiled, with the numbers of CUDA's enumerations. Axis 0 is the innermost.
enum { CF_PTX_TENSOR_MAP_SIZE = 128, CF_PTX_MAX_MAP_RANK = 5 };
typedef struct {
    uint32_t type; // CUtensorMapDataType: u8 u16 u32 i32 u64 i64 f16 f32 f64 bf16 f32_ftz tf32 tf32_ftz.
    uint32_t rank;
    uint64_t address; // As the kernel sees it.
    uint64_t sizes[CF_PTX_MAX_MAP_RANK];
    uint64_t strides[CF_PTX_MAX_MAP_RANK - 1]; // In bytes, of axes 1 and up.
    uint32_t box[CF_PTX_MAX_MAP_RANK];
    uint32_t element_strides[CF_PTX_MAX_MAP_RANK]; // 0 counts as 1.
    uint32_t interleave;                           // Only 0.
    uint32_t swizzle;                              // 0 for none; 1, 2 and 3 for 32, 64 and 128 bytes.
    bool fills_nan;                                // Elements outside the tensor load as NaN, not as zero.
} cf_ptx_tensor_map;

// Checks the fields as the driver does, and writes the bytes that a kernel takes as an argument or finds in memory.
bool cf_ptx_tensor_map_encode(const cf_ptx_tensor_map *map, uint8_t out[CF_PTX_TENSOR_MAP_SIZE], cf_error *error);
// False unless cf_ptx_tensor_map_encode could have written these bytes.
bool cf_ptx_tensor_map_decode(const uint8_t bytes[CF_PTX_TENSOR_MAP_SIZE], cf_ptx_tensor_map *out);
