// A tensor as a case writes it. Describing comes first and is cheap, so that errors show before any data is made.
#pragma once

#include "conformance/files/tensor_file.h"
#include "interp/attributes/node.h"
#include "interp/tensors/random.h"

typedef struct {
    enum { CF_FROM_DATA, CF_FROM_BITS, CF_FROM_FILL, CF_FROM_IOTA, CF_FROM_RANDOM, CF_FROM_FILE } kind;
    const cf_node *node; // The value of the key that names the source.
    cf_tensor *tensor;
    union {
        cf_random random;
        cf_stored_tensor stored;
    };
} cf_tensor_source;

// `tensor` has its name. An expectation passes the result whose dtype and shape it takes.
bool cf_source_describe(cf_tensor_source *source, const cf_node *node, cf_tensor *tensor, const cf_tensor *result,
                        cf_arena *arena, cf_error *error);
bool cf_source_load(const cf_tensor_source *source, cf_arena *arena, cf_error *error);
