#include "conformance/driver/cuda/report.h"

enum { MAP_ALIGNMENT = 64 };

static int encode(const cf_ptx_tensor_map *map, void *out) {
    CF_ENTER();
    if (!out || (uintptr_t)out % MAP_ALIGNMENT)
        return cf_explain(CU_ERROR_INVALID_VALUE, "a CUtensorMap must be aligned to %d bytes", MAP_ALIGNMENT);
    return cf_ptx_tensor_map_encode(map, out, &cf_gpu.error) ? CU_SUCCESS : cf_explain_error(CU_ERROR_INVALID_VALUE);
}

static bool take_axes(cf_ptx_tensor_map *map, const uint64_t *sizes, const uint64_t *strides,
                      const uint32_t *element_strides) {
    const uint32_t rank = map->rank, least = map->mode == CF_MAP_OF_TILES ? 1 : 3;
    if (rank < least || rank > CF_PTX_MAX_MAP_RANK || !sizes || (rank > 1 && !strides) || !element_strides)
        return false;
    for (size_t axis = 0; axis < rank; axis++) {
        map->sizes[axis] = sizes[axis];
        map->element_strides[axis] = element_strides[axis];
        if (axis) map->strides[axis - 1] = strides[axis - 1];
    }
    return true;
}

int cuTensorMapEncodeTiled(void *out, int type, uint32_t rank, cu_address address, const uint64_t *sizes,
                           const uint64_t *strides, const uint32_t *box, const uint32_t *element_strides,
                           int interleave, int swizzle, int promotion, int fills_nan) {
    cf_ptx_tensor_map map = {
        (uint32_t)type,        rank, address, .interleave = (uint32_t)interleave, .swizzle = (uint32_t)swizzle,
        .fills_nan = fills_nan};
    if (!take_axes(&map, sizes, strides, element_strides) || !box) return CU_ERROR_INVALID_VALUE;
    memcpy(map.box, box, rank * sizeof *box);
    return encode(&map, out);
}

int cuTensorMapEncodeIm2col(void *out, int type, uint32_t rank, cu_address address, const uint64_t *sizes,
                            const uint64_t *strides, const int *lower, const int *upper, uint32_t channels,
                            uint32_t pixels, const uint32_t *element_strides, int interleave, int swizzle,
                            int promotion, int fills_nan) {
    cf_ptx_tensor_map map = {(uint32_t)type,
                             rank,
                             address,
                             .box = {channels, pixels},
                             .interleave = (uint32_t)interleave,
                             .swizzle = (uint32_t)swizzle,
                             .fills_nan = fills_nan,
                             .mode = CF_MAP_OF_PIXELS};
    if (!take_axes(&map, sizes, strides, element_strides) || !lower || !upper) return CU_ERROR_INVALID_VALUE;
    memcpy(map.lower_corner, lower, (rank - 2) * sizeof *lower);
    memcpy(map.upper_corner, upper, (rank - 2) * sizeof *upper);
    return encode(&map, out);
}

int cuTensorMapEncodeIm2colWide(void *out, int type, uint32_t rank, cu_address address, const uint64_t *sizes,
                                const uint64_t *strides, int lower, int upper, uint32_t channels, uint32_t pixels,
                                const uint32_t *element_strides, int interleave, int is_of_128, int swizzle,
                                int promotion, int fills_nan) {
    cf_ptx_tensor_map map = {(uint32_t)type,
                             rank,
                             address,
                             .box = {channels, is_of_128 ? 128 : pixels},
                             .interleave = (uint32_t)interleave,
                             .swizzle = (uint32_t)swizzle,
                             .fills_nan = fills_nan,
                             .mode = CF_MAP_OF_WIDE_PIXELS,
                             .lower_corner = {lower},
                             .upper_corner = {upper}};
    return take_axes(&map, sizes, strides, element_strides) ? encode(&map, out) : CU_ERROR_INVALID_VALUE;
}

int cuTensorMapReplaceAddress(void *bytes, cu_address address) {
    cf_ptx_tensor_map map;
    if (!bytes || !cf_ptx_tensor_map_decode(bytes, &map)) return CU_ERROR_INVALID_VALUE;
    map.address = address;
    return encode(&map, bytes);
}
