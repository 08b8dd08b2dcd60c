// A verified launch.
#pragma once

#include "interp/device/device.h"
#include "interp/program/op.h"

// Memory with bounds of its own: an operand, or one of the `parts` of an operand.
typedef struct {
    const char *name;
    size_t operand, offset, size;
    bool is_used;
    const char *variable;     // NULL, or the module's variable whose value it is.
    const cf_node *unwritten; // NULL, or a verified list of [offset, bytes].
} cf_launch_buffer;

// A pointer or a tensor map, whose bytes depend on where a buffer lies.
typedef struct {
    size_t buffer;
    int64_t offset;
    const cf_ptx_tensor_map *map; // NULL for a plain pointer.
    uint8_t *bytes;               // Part of an argument, unless it `is_stored`.
    bool is_stored;               // It stands in the buffer `holder` while the kernel runs.
    size_t holder, holder_offset;
} cf_launch_pointer;

// A module does not live in the arena, so `prepare` and `run` each parse the text for themselves.
typedef struct {
    const char *text, *entry;
    cf_ptx_options options;
    bool has_default_options; // Also in its text.
    cf_ptx_launch launch;     // Without its entry.
    cf_launch_buffer *buffers;
    size_t buffer_count;
    cf_launch_pointer *pointers;
    size_t pointer_count;
} cf_launch_plan;

// How a case spells CUtensorMapSwizzle, in its order.
#define CF_MAP_SWIZZLES "0", "32", "64", "128", "128_atom_32", "128_atom_32_flip_8", "128_atom_64"
// The same for cf_ptx_map_mode.
#define CF_MAP_MODES "tiled", "im2col", "im2col_wide"

enum { CF_MAX_LAUNCH_BUFFERS = 4096 };

// Where the kernel sees a buffer. The addresses are the same on every run, and too far apart for a stray index to
// reach from one into another.
static inline uint64_t cf_launch_address(size_t buffer) { return (uint64_t)(buffer + 1) << 44; }

static inline size_t cf_launch_pointer_size(const cf_launch_pointer *pointer) {
    return pointer->map ? CF_PTX_TENSOR_MAP_SIZE : sizeof(uint64_t);
}

// Reads `parts`, `variables` and `unwritten`.
bool cf_launch_read_buffers(cf_call *call, const cf_ptx_module *module);
bool cf_launch_find_buffer(cf_call *call, const cf_node *name, size_t *out);
// Turns `args` into the bytes of the entry's parameters, and notes the pointers among them and in `stored`.
bool cf_launch_read_arguments(cf_call *call, const cf_ptx_entry *entry);

// Gives the device the results' memory, as the plan says it starts, and afterwards takes the variables back.
bool cf_launch_place_buffers(cf_call *call, cf_ptx_device *device, const cf_ptx_module *module);
void cf_launch_collect_buffers(cf_call *call, const cf_ptx_module *module);
