// Shared by the targets for tensor files. They also parse in place, since the sanitizer cannot see a read past the end
// of a mapped file.
#pragma once

#include "conformance/files/tensor_file.h"
#include "tests/fuzz/fuzz.h"

// If the tensor loads, it must read back the same from the files that the project writes.
void read_tensor_file(const char *path, const char *key, cf_dtype dtype);

void read_container(const char *name, const uint8_t *bytes, size_t count,
                    json_t *(*make_index)(cf_stored_tensor *stored, cf_error *error), cf_entry_selector *select);
