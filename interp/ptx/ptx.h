// A module of PTX and its kernels. An error's location is a line of the PTX, and its file is the module's `name`.
#pragma once

#include "interp/base/text.h"
#include "interp/targets/target.h"

typedef struct cf_ptx_module cf_ptx_module;

// What ptxas would be told. Zeroed, these are its defaults.
typedef struct {
    bool no_fmad;            // --fmad=false: no multiplication is fused with an addition.
    bool has_host_addresses; // A global variable's address is that of its bytes, and so differs from run to run.
    bool no_optimisation;    // -O0 or -g: nothing is fused, and no constant is folded.
} cf_ptx_options;

// Texts that are linked may each have had other options. These lines give one to the text in which they stand.
#define CF_NO_FMAD_PRAGMA "\"conform --fmad=false\""
#define CF_NO_OPTIMISATION_PRAGMA "\"conform -O0\""

// The text is copied and needs no terminator. `name` is not copied: it must outlive the module and its errors.
// An instruction that the executor lacks fails only the launch of a kernel that contains it or may call it.
cf_ptx_module *cf_ptx_module_parse(const char *text, size_t length, const char *name, cf_ptx_options options,
                                   cf_error *error);
void cf_ptx_module_free(cf_ptx_module *module);
// The number in the `.target` line, such as 90 for sm_90a.
int cf_ptx_module_sm(const cf_ptx_module *module);
// Whether ptxas would need no option to compile it as the executor does.
bool cf_ptx_module_has_default_options(const cf_ptx_module *module);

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
    uint32_t required_block[3];   // From `.reqntid`, else zeros.
    uint32_t required_cluster[3]; // From `.reqnctapercluster`, else zeros.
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
