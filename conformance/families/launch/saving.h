// A program's launch as a case, for `conform emulate --save`.
#pragma once

#include "conform.h"
#include "interp/base/arena.h"
#include "interp/device/device.h"

typedef struct {
    const conform_view *views;
    const char *const *dtypes;
    size_t count;
} cf_offered_views;

typedef struct {
    size_t at; // In its argument or its buffer.
    size_t buffer, offset;
    bool is_map;
    cf_ptx_tensor_map map;
} cf_found_pointer;

typedef struct {
    cf_found_pointer *items; // In ascending order.
    size_t count;
} cf_found_pointers;

typedef struct {
    cf_ptx_region region;
    bool is_variable;
    uint8_t *before; // NULL if the launch is too large to copy.
    cf_found_pointers pointers;
    size_t (*unwritten)[2]; // Each is an offset and a number of bytes.
    size_t unwritten_count;
} cf_snapshot_buffer;

// All that a launch can reach, as it was before the launch ran.
typedef struct {
    const char *ptx;
    const cf_ptx_launch *launch;
    cf_offered_views offered;
    cf_arena *arena;
    bool (*holds_pointer)(const uint8_t *word);
    cf_error error;
    cf_found_pointers *in_arguments;
    cf_snapshot_buffer *buffers;
    size_t buffer_count, bytes;
} cf_snapshot;

typedef struct {
    const char *folder, *target; // The target is a name or a path.
    size_t bytes;                // That the folder holds. Saving adds to it.
    const char *path;            // The case's, once it is there. It lives in the snapshot's arena.
} cf_save_place;

typedef enum { CF_SAVED, CF_SAVED_BEFORE, CF_NO_ROOM, CF_NOT_WRITTEN } cf_save_outcome;

// After the launch. With CF_NOT_WRITTEN, the snapshot has the error.
cf_save_outcome cf_save_launch(cf_snapshot *snapshot, cf_ptx_fault fault, cf_save_place *place);
