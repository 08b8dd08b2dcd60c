// A safetensors file. Text that begins with '{' is a header and its data, to which the header's length is added: few
// changes to a header would get past the check of that length.
#include "tests/fuzz/tensor_files.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    uint8_t *file = NULL;
    if (count && bytes[0] == '{') {
        const uint8_t *last = memmem(bytes, count, "}}", 2);
        const uint64_t length = last ? (size_t)(last - bytes) + 2 : count;
        file = malloc(sizeof length + count);
        require(file);
        memcpy(file, &length, sizeof length);
        memcpy(file + sizeof length, bytes, count);
        count += sizeof length;
    }
    read_container("x.safetensors", file ? file : bytes, count, cf_safetensors_index, cf_safetensors_select);
    free(file);
    return 0;
}
