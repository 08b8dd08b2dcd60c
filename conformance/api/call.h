// What is behind the public handle.
#pragma once

#include "conform.h"
#include "conformance/check/dump.h"

typedef struct {
    void *data;
    size_t bytes;
    bool given;
} cf_api_buffer;

struct conform_call {
    // What the user gave, and the error. It is never prepared, so the user may add to it and act on it many times.
    cf_dump request;
    cf_api_buffer buffers[CF_MAX_RESULTS];
    bool failed;
    cf_shape described;
    bool draws;
    char *message, *json, *html; // From malloc.
};

static inline bool cf_api_usable(const conform_call *call) { return call && !call->failed; }
// Makes the request's error stick.
conform_status cf_api_refuse(conform_call *call);
// False, with an error, if the argument is NULL.
bool cf_api_require(conform_call *call, const void *argument, const char *what);
bool cf_api_find_result(conform_call *call, const char *name, size_t *out_index);
