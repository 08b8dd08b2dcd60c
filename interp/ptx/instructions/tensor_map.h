// What a CUtensorMap holds. Its bytes are conform's own, and mean nothing to a GPU.
#pragma once

#include "interp/base/error.h"

enum { CF_PTX_TENSOR_MAP_SIZE = 128, CF_PTX_MAX_MAP_RANK = 5 };

// Which of cuTensorMapEncodeTiled, cuTensorMapEncodeIm2col and cuTensorMapEncodeIm2colWide makes the map.
typedef enum { CF_MAP_OF_TILES, CF_MAP_OF_PIXELS, CF_MAP_OF_WIDE_PIXELS } cf_ptx_map_mode;

// Their arguments, with the numbers of CUDA's enumerations. Axis 0 is the innermost.
typedef struct {
    // CUtensorMapDataType: u8 u16 u32 i32 u64 i64 f16 f32 f64 bf16 f32_ftz tf32 tf32_ftz, and then 4 bits, 4 bits that
    // are padded in shared memory, and 6 bits.
    uint32_t type;
    uint32_t rank;
    uint64_t address; // As the kernel sees it.
    uint64_t sizes[CF_PTX_MAX_MAP_RANK];
    uint64_t strides[CF_PTX_MAX_MAP_RANK - 1];     // In bytes, of axes 1 and up.
    uint32_t box[CF_PTX_MAX_MAP_RANK];             // For pixels, the channels of each and then their number.
    uint32_t element_strides[CF_PTX_MAX_MAP_RANK]; // 0 counts as 1.
    uint32_t interleave;                           // Only 0.
    // 0 for none; 1, 2 and 3 for 32, 64 and 128 bytes; 4, 5 and 6 for 128 in atoms of 32, of 32 with a flip, and of 64.
    uint32_t swizzle;
    bool fills_nan; // Elements outside the tensor load as NaN, not as zero.
    cf_ptx_map_mode mode;
    int32_t lower_corner[CF_PTX_MAX_MAP_RANK - 2],
        upper_corner[CF_PTX_MAX_MAP_RANK - 2]; // For pixels, of axes 1 and up.
} cf_ptx_tensor_map;

// Checks the fields as the driver does, and writes the bytes that a kernel takes as an argument or finds in memory.
bool cf_ptx_tensor_map_encode(const cf_ptx_tensor_map *map, uint8_t out[CF_PTX_TENSOR_MAP_SIZE], cf_error *error);
// False unless cf_ptx_tensor_map_encode could have written these bytes.
bool cf_ptx_tensor_map_decode(const uint8_t bytes[CF_PTX_TENSOR_MAP_SIZE], cf_ptx_tensor_map *out);
