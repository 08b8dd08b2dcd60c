// A .npy file, or a .npz archive of them.
#include "tests/fuzz/tensor_files.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    if (count && bytes[0] == 'P') {
        read_container("x.npz", bytes, count, cf_npz_index, cf_npz_select);
        return 0;
    }
    cf_stored_tensor stored = {.path = "x.npy", .bytes = bytes, .byte_count = count};
    if (cf_npy_parse(&stored, &(cf_error){0})) require(stored.bytes + stored.byte_count == bytes + count);
    const cf_text path = input_file("x.npy", bytes, count);
    read_tensor_file(path.text, NULL, CF_NO_DTYPE);
    if (count) read_tensor_file(path.text, NULL, (cf_dtype)(bytes[count - 1] % CF_DTYPE_COUNT));
    return 0;
}
