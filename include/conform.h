// The public interface of libconform; docs/api.md has examples. Headers elsewhere in the tree are internal.
//
// Errors are returned, never printed. The first one sticks to its call: every later function does nothing and returns
// CONFORM_ERROR, so it is enough to test the last. conform_message says what went wrong.
//
// Strings and shapes are copied. Tensor data and buffers are borrowed until conform_close. A pointer that the library
// returns is its own, and lasts until the next function that takes that call as non-const.
//
// One thread uses a call at a time, and different calls share nothing. The library works after a fork, and neither
// depends on nor changes the caller's floating-point mode or locale.
#ifndef CONFORM_H
#define CONFORM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// An op with its attributes and tensors.
typedef struct conform_call conform_call;

// These are the command's exit statuses.
typedef enum {
    CONFORM_OK = 0,
    CONFORM_FAILED = 1,   // The kernel's results break the rule, or a launched kernel has a fault.
    CONFORM_ERROR = 2,    // Bad input, or no memory.
    CONFORM_UNCHECKED = 3 // Inconclusive: a wrong output would pass too. Or no element is defined.
} conform_status;

typedef enum {
    CONFORM_OPERAND = 0,
    CONFORM_RESULT = 1,
    CONFORM_ATTRIBUTE = 2,
    CONFORM_REQUIRED_OPERAND = 3 // The operands without the optional ones.
} conform_kind;

// The library's version, as "major.minor.patch".
const char *conform_version(void);

// `target` is a name such as "sm_90", the path of a target file, or NULL for "ieee". The call is NULL only if memory
// ran out, and every function takes that as a call with an error.
conform_call *conform_open(const char *op, const char *target);
void conform_close(conform_call *call);

// The op's names of that kind, in order. NULL past the last, or if the op is unknown. These strings last for ever.
const char *conform_name(const conform_call *call, conform_kind kind, size_t index);

// The value is text, as for --set: "top_left", "[0, 1]", "update + current".
conform_status conform_set_attribute(conform_call *call, const char *name, const char *value);

// Gives an operand, or a result that the kernel under test produced. `dtype` is a name such as "bf16". The data is
// dense, row-major and aligned for one element. It is never written, and is read anew by each run, check or
// explanation.
conform_status conform_set_tensor(conform_call *call, const char *name, const char *dtype, size_t rank,
                                  const size_t *shape, const void *data);

// Says what a result will be, given the operands and attributes so far. Any of the three outputs may be NULL.
conform_status conform_describe(conform_call *call, const char *result, const char **out_dtype, size_t *out_rank,
                                const size_t **out_shape);

// Says where conform_run is to put a result. The buffer has exactly the result's size, is aligned for one element, and
// overlaps no other buffer or tensor.
conform_status conform_set_buffer(conform_call *call, const char *result, void *buffer, size_t bytes);

// Computes the target's exact bits, straight into the buffers. A result without a buffer is dropped. The call must
// have no kernel's result.
conform_status conform_run(conform_call *call);

// Judge the kernel's results, as the commands of these names do. `rule` is "allowed" (or NULL), "bits", "ulp=N" or
// "atol=X,rtol=Y". conform_explain also searches for the settings or the fault that give those bits, which takes
// longer.
conform_status conform_check(conform_call *call, const char *rule);
conform_status conform_explain(conform_call *call, const char *rule);

// Writes the call as a case file, whose name ends in .yaml or .yml; large tensors go to a file beside it. `rule` is as
// above. If the kernel's results are given and pass, the case expects them. The status is CONFORM_OK either way.
conform_status conform_save(conform_call *call, const char *rule, const char *path);

// Lines for people: the error, or the report of the last check or explanation. After conform_run they count the
// elements that the hardware leaves undefined, if there are any. Never NULL.
const char *conform_message(const conform_call *call);
// The last check or explanation as --json prints it, or NULL.
const char *conform_json(const conform_call *call);
// After conform_want_html, each check or explanation also makes the page that --html writes. Otherwise it is NULL.
void conform_want_html(conform_call *call);
const char *conform_html(const conform_call *call);

// Running compiled kernels; docs/kernels.md has an example.

// Parsed PTX, with its global variables. One thread uses it at a time. Only an error in the text sticks to it.
typedef struct conform_ptx conform_ptx;

enum { CONFORM_NO_FMAD = 1, CONFORM_NO_OPTIMISATION = 2 }; // As ptxas's --fmad=false and -O0.

// `name` stands for the text in messages, and may be NULL. The result is NULL only if memory ran out, and every
// function takes that as PTX with an error.
conform_ptx *conform_ptx_open(const char *text, const char *name, unsigned flags);
void conform_ptx_close(conform_ptx *ptx);

// The bytes of one parameter, as cuLaunchKernel takes them. A pointer is passed as its 8 bytes.
typedef struct {
    const void *data;
    size_t bytes;
} conform_argument;

// Memory that the kernel may touch. Any other access is a fault.
typedef struct {
    void *data;
    size_t bytes;
    const char *name; // For messages. It may be NULL.
    int read_only;
    uint64_t address; // Where the kernel sees it, below 2^57. 0: at `data`.
} conform_memory;

// Zero is the default of each field but the first extent of the grid and of the block.
typedef struct {
    const char *entry;  // NULL: the only kernel.
    const char *target; // NULL: the one in the PTX's .target line, or sm_90 if conform does not know that.
    uint32_t grid[3], block[3];
    size_t shared; // Dynamic shared memory, in bytes.
    const conform_argument *arguments;
    size_t argument_count;
    const conform_memory *memory;
    size_t memory_count;
    uint64_t seed;       // Any but 0 chooses another legal order of blocks, warps and lanes.
    uint64_t budget;     // The instructions that a block may execute.
    int ignores_hazards; // Turns off every check after which a kernel could go on, such as that for races.
} conform_launch;

// Runs the kernel to its end, writing the memory in place. CONFORM_FAILED means a fault of the kernel.
conform_status conform_ptx_launch(conform_ptx *ptx, const conform_launch *launch);

// A strided tensor among the arguments. The kernel must keep to its elements, and messages name them.
enum { CONFORM_MAX_VIEW_RANK = 8 };
typedef struct {
    const char *name;
    uint64_t address; // The argument's value.
    uint32_t element_bytes, rank;
    uint64_t shape[CONFORM_MAX_VIEW_RANK], strides[CONFORM_MAX_VIEW_RANK]; // The strides are in elements.
} conform_view;

// Zero is the default of each field.
typedef struct {
    uint32_t cluster[3];        // Its blocks. By default they are what the kernel requires, or else one.
    int cooperative;            // All blocks are resident at once.
    int dependent;              // It may start before the device's previous launch has ended.
    int strict;                 // Each note is a fault.
    const char *const *ignored; // Kinds of fault or note, each as "race" or "race:KERNEL".
    size_t ignored_count;
    const conform_view *views; // In the order of the arguments.
    size_t view_count;
    const int *interrupt; // Another thread or a signal's handler stops the launch, with an error, by setting this.
} conform_launch_options;

conform_status conform_ptx_launch_with(conform_ptx *ptx, const conform_launch *launch,
                                       const conform_launch_options *options);

// Makes conform_ptx_json give an NVIDIA target's compute capability and limits.
conform_status conform_ptx_describe_target(conform_ptx *ptx, const char *name);
// Makes conform_ptx_json list the kernel's parameters.
conform_status conform_ptx_describe(conform_ptx *ptx, const char *entry);

// A GPU whose memory lasts from one launch to the next, so that faults across launches are found. PTX from
// conform_ptx_open has one to itself. One thread at a time uses a device and all its PTX, which must be closed first.
typedef struct conform_device conform_device;

conform_device *conform_device_open(void); // NULL if memory ran out.
void conform_device_close(conform_device *device);
conform_ptx *conform_ptx_open_on(conform_device *device, const char *text, const char *name, unsigned flags);

// Lets every launch touch the memory until it is unmapped. It must overlap no other. Unless `is_written`, it is a fault
// to use a byte before a kernel has written it, or conform_device_note_write has named it.
conform_status conform_device_map(conform_device *device, const conform_memory *memory, int is_written);
conform_status conform_device_unmap(conform_device *device, uint64_t address);
void conform_device_note_write(conform_device *device, uint64_t address, size_t bytes);

// The arguments of cuTensorMapEncodeTiled, with the numbers of CUDA's enumerations. Axis 0 is the innermost.
typedef struct {
    uint32_t type, rank;
    uint64_t address;              // As the kernel sees it.
    uint64_t sizes[5], strides[4]; // The strides are in bytes, and start at axis 1.
    uint32_t box[5], element_strides[5];
    uint32_t swizzle;
    int fills_nan;
} conform_tensor_map;

// Writes the 128 bytes that stand for a CUtensorMap. They are conform's own, and mean nothing to a GPU.
conform_status conform_ptx_encode_map(conform_ptx *ptx, const conform_tensor_map *map, void *out);

// Lines for people: the error or the fault, or the last launch's evidence, uncertain lines and notes. Never NULL.
const char *conform_ptx_message(const conform_ptx *ptx);
// The last launch's report, with what the kernel printed, or the last description. Else NULL.
const char *conform_ptx_json(const conform_ptx *ptx);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
