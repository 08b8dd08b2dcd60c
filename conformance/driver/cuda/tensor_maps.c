#include "conformance/driver/cuda/report.h"

enum { MAP_ALIGNMENT = 64 };

static int encode(const cf_ptx_tensor_map *map, void *out) {
    CF_ENTER();
    if (!out || (uintptr_t)out % MAP_ALIGNMENT)
        return cf_explain(CU_ERROR_INVALID_VALUE, "a CUtensorMap must be aligned to %d bytes", MAP_ALIGNMENT);
    return cf_ptx_tensor_map_encode(map, out, &cf_gpu.error) ? CU_SUCCESS : cf_explain_error(CU_ERROR_INVALID_VALUE);
}

int cuTensorMapEncodeTiled(void *out, int type, uint32_t rank, cu_address address, const uint64_t *sizes,
                           const uint64_t *strides, const uint32_t *box, const uint32_t *element_strides,
                           int interleave, int swizzle, int promotion, int fills_nan) {
    if (rank < 1 || rank > CF_PTX_MAX_MAP_RANK || !sizes || (rank > 1 && !strides) || !box || !element_strides)
        return CU_ERROR_INVALID_VALUE;
    cf_ptx_tensor_map map = {.type = (uint32_t)type,
                             .rank = rank,
                             .address = address,
                             .interleave = (uint32_t)interleave,
                             .swizzle = (uint32_t)swizzle,
                             .fills_nan = fills_nan};
    for (size_t axis = 0; axis < rank; axis++) {
        map.sizes[axis] = sizes[axis];
        map.box[axis] = box[axis];
        map.element_strides[axis] = element_strides[axis];
        if (axis) map.strides[axis - 1] = strides[axis - 1];
    }
    return encode(&map, out);
}

int cuTensorMapReplaceAddress(void *bytes, cu_address address) {
    cf_ptx_tensor_map map;
    if (!bytes || !cf_ptx_tensor_map_decode(bytes, &map)) return CU_ERROR_INVALID_VALUE;
    map.address = address;
    return encode(&map, bytes);
}
