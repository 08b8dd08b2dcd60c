// The PTX executor: runs a compiled kernel on the CPU, with the bits that a GPU gives. docs/kernels.md is its manual.
//
// A function that fails sets the error's code to CF_KERNEL_FAULT if the kernel did something wrong. The error's
// location is a line of the PTX, and its file is the `name` that the module was parsed with.
#pragma once

#include "interp/base/isa.h"
#include "interp/base/parallel.h"
#include "interp/base/text.h"
#include "interp/targets/target.h"

typedef struct cf_ptx_module cf_ptx_module;

// What ptxas would be told. Zeroed, these are its defaults.
typedef struct {
    bool no_fmad; // --fmad=false: no multiplication is fused with an addition.
} cf_ptx_options;

// The text is copied and needs no terminator. `name` is not copied: it must outlive the module and its errors.
// An instruction that the executor lacks fails only the launch of a kernel that contains it or may call it.
cf_ptx_module *cf_ptx_module_parse(const char *text, size_t length, const char *name, cf_ptx_options options,
                                   cf_error *error);
void cf_ptx_module_free(cf_ptx_module *module);
// The number in the `.target` line, such as 90 for sm_90a.
int cf_ptx_module_sm(const cf_ptx_module *module);

typedef struct {
    const char *name;
    const char *type; // As declared, without the dot: "u64", "f32", or "b8" for a structure.
    size_t size, alignment;
    bool is_array;
} cf_ptx_parameter;

// A kernel. It lives as long as its module.
typedef struct {
    const char *name;
    const cf_ptx_parameter *parameters;
    size_t parameter_count;
    uint32_t required_block[3]; // From `.reqntid`, else zeros.
} cf_ptx_entry;

// A NULL name picks the module's only kernel.
const cf_ptx_entry *cf_ptx_entry_find(const cf_ptx_module *module, const char *name, cf_error *error);

// Memory that a kernel may touch; it can reach no other. The caller chooses the address that the kernel sees, from
// 4096 up to CF_PTX_ADDRESS_LIMIT: the host's own, or a made-up one that is the same on every run. Regions may overlap
// if they map the shared addresses to the same bytes.
#define CF_PTX_ADDRESS_LIMIT (UINT64_C(1) << 57)
typedef struct {
    const char *name; // For messages, such as "argument 2". It may be NULL.
    uint64_t address;
    void *data;
    size_t size;
    bool read_only;
} cf_ptx_region;

// The bytes of one parameter. A pointer is the 8 bytes of a region's address, or of an address inside it.
typedef struct {
    const void *data;
    size_t size;
} cf_ptx_argument;

// Instructions that one block may execute, each counted once for a warp.
#define CF_PTX_DEFAULT_BUDGET UINT64_C(100000000)
#define CF_PTX_MAX_BUDGET UINT64_C(4000000000) // The checks keep time in 32 bits.

typedef struct {
    const cf_ptx_entry *entry;
    uint32_t grid[3], block[3]; // All at least 1.
    size_t shared;              // Dynamic shared memory, in bytes.
    const cf_ptx_argument *arguments;
    size_t argument_count;
    const cf_ptx_region *regions;
    size_t region_count;
    const cf_target *target; // An NVIDIA one.
    cf_isa isa;
    uint64_t seed;   // 0: blocks, warps and lanes take turns in ascending order. Others choose another legal schedule.
    uint64_t budget; // 0: CF_PTX_DEFAULT_BUDGET.
    bool ignores_hazards;        // Turns off the checks for races, unwritten shared memory and missing waits.
    FILE *output;                // For the kernel's printf. NULL discards it.
    const cf_progress *progress; // May be NULL.
} cf_ptx_launch;

typedef enum {
    CF_PTX_NO_FAULT,
    CF_PTX_OUT_OF_BOUNDS, // Also a store to read-only memory.
    CF_PTX_MISALIGNED,
    CF_PTX_UNWRITTEN_SHARED,
    CF_PTX_RACE,
    CF_PTX_MISSING_WAIT,
    CF_PTX_DEADLOCK,
    CF_PTX_OVER_BUDGET,
    CF_PTX_TRAP,    // Also a failed assert.
    CF_PTX_ILLEGAL, // Any other use of an instruction that PTX leaves undefined.
} cf_ptx_fault;

// A word or two, such as "race" or "out_of_bounds".
const char *cf_ptx_fault_name(cf_ptx_fault fault);

// A line that ran, and whose bits are not certain.
typedef struct {
    uint32_t line;
    cf_text source; // Such as "kernels.py:12", or empty.
    cf_text reason; // A sentence without its full stop, which starts with the instruction.
} cf_ptx_doubt;

enum { CF_PTX_MAX_DOUBTS = 32 };

typedef struct {
    cf_evidence evidence;                   // The weakest of the instructions that ran.
    cf_text weakest;                        // The first instruction with that evidence, and its line.
    cf_ptx_doubt doubts[CF_PTX_MAX_DOUBTS]; // The first ones in the text.
    size_t doubt_count, omitted_doubts;
    uint64_t instructions; // Each counted once for a warp.
    cf_ptx_fault fault;    // With CF_KERNEL_FAULT. The error's message names the threads and the address.
} cf_ptx_report;

// Runs the kernel to its end, writing the regions in place. `report` is filled in even on failure. A module runs one
// launch at a time, and its `.global` variables keep their values from one to the next.
bool cf_ptx_run(cf_ptx_module *module, const cf_ptx_launch *launch, cf_ptx_report *report, cf_error *error);

// The arguments of cuTensorMapEncodeTiled, with the numbers of CUDA's enumerations. Axis 0 is the innermost.
enum { CF_PTX_TENSOR_MAP_SIZE = 128, CF_PTX_MAX_MAP_RANK = 5 };
typedef struct {
    uint32_t type; // CUtensorMapDataType: u8 u16 u32 i32 u64 i64 f16 f32 f64 bf16 f32_ftz tf32 tf32_ftz.
    uint32_t rank;
    uint64_t address; // As the kernel sees it.
    uint64_t sizes[CF_PTX_MAX_MAP_RANK];
    uint64_t strides[CF_PTX_MAX_MAP_RANK - 1]; // In bytes, of axes 1 and up.
    uint32_t box[CF_PTX_MAX_MAP_RANK];
    uint32_t element_strides[CF_PTX_MAX_MAP_RANK]; // 0 counts as 1.
    uint32_t interleave;                           // Only 0.
    uint32_t swizzle;                              // 0 for none; 1, 2 and 3 for 32, 64 and 128 bytes.
    bool fills_nan;                                // Elements outside the tensor load as NaN, not as zero.
} cf_ptx_tensor_map;

// Checks the fields as the driver does, and writes the bytes that a kernel takes as an argument or finds in memory.
bool cf_ptx_tensor_map_encode(const cf_ptx_tensor_map *map, uint8_t out[CF_PTX_TENSOR_MAP_SIZE], cf_error *error);
