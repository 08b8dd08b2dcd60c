// The numbers and structures of CUDA's two interfaces, so that conform builds without the toolkit.
// tests/driver/test_calls.py holds them against NVIDIA's headers.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { CF_CUDA_VERSION = 13000 }; // 13.0.

// Each status that the emulation can give: its number, its names in the driver and in the runtime, and its text.
// clang-format off
#define CF_STATUSES(STATUS) \
    STATUS(0,   SUCCESS,                              Success,                          "no error") \
    STATUS(1,   ERROR_INVALID_VALUE,                  ErrorInvalidValue,                "invalid argument") \
    STATUS(2,   ERROR_OUT_OF_MEMORY,                  ErrorMemoryAllocation,            "out of memory") \
    STATUS(3,   ERROR_NOT_INITIALIZED,                ErrorInitializationError,         "initialization error") \
    STATUS(100, ERROR_NO_DEVICE,                      ErrorNoDevice,                    "no CUDA-capable device is detected") \
    STATUS(101, ERROR_INVALID_DEVICE,                 ErrorInvalidDevice,               "invalid device ordinal") \
    STATUS(200, ERROR_INVALID_IMAGE,                  ErrorInvalidKernelImage,          "device kernel image is invalid") \
    STATUS(201, ERROR_INVALID_CONTEXT,                ErrorDeviceUninitialized,         "invalid device context") \
    STATUS(209, ERROR_NO_BINARY_FOR_GPU,              ErrorNoKernelImageForDevice,      "no kernel image is available for execution on the device") \
    STATUS(215, ERROR_UNSUPPORTED_LIMIT,              ErrorUnsupportedLimit,            "limit is not supported on this architecture") \
    STATUS(218, ERROR_INVALID_PTX,                    ErrorInvalidPtx,                  "a PTX JIT compilation failed") \
    STATUS(301, ERROR_FILE_NOT_FOUND,                 ErrorFileNotFound,                "file not found") \
    STATUS(400, ERROR_INVALID_HANDLE,                 ErrorInvalidResourceHandle,       "invalid resource handle") \
    STATUS(500, ERROR_NOT_FOUND,                      ErrorSymbolNotFound,              "named symbol not found") \
    STATUS(700, ERROR_ILLEGAL_ADDRESS,                ErrorIllegalAddress,              "an illegal memory access was encountered") \
    STATUS(702, ERROR_LAUNCH_TIMEOUT,                 ErrorLaunchTimeout,               "the launch timed out and was terminated") \
    STATUS(710, ERROR_ASSERT,                         ErrorAssert,                      "device-side assert triggered") \
    STATUS(712, ERROR_HOST_MEMORY_ALREADY_REGISTERED, ErrorHostMemoryAlreadyRegistered, "part or all of the requested memory range is already mapped") \
    STATUS(713, ERROR_HOST_MEMORY_NOT_REGISTERED,     ErrorHostMemoryNotRegistered,     "pointer does not correspond to a registered memory region") \
    STATUS(715, ERROR_ILLEGAL_INSTRUCTION,            ErrorIllegalInstruction,          "an illegal instruction was encountered") \
    STATUS(716, ERROR_MISALIGNED_ADDRESS,             ErrorMisalignedAddress,           "misaligned address") \
    STATUS(719, ERROR_LAUNCH_FAILED,                  ErrorLaunchFailure,               "unspecified launch failure") \
    STATUS(720, ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,   ErrorCooperativeLaunchTooLarge,   "too many blocks in cooperative launch") \
    STATUS(801, ERROR_NOT_SUPPORTED,                  ErrorNotSupported,                "operation not supported") \
    STATUS(912, ERROR_INVALID_CLUSTER_SIZE,           ErrorInvalidClusterSize,          "a kernel launch error has occurred due to cluster misconfiguration")

#define CF_RUNTIME_STATUSES(STATUS) \
    STATUS(9,   ERROR_INVALID_CONFIGURATION,          ErrorInvalidConfiguration,        "invalid configuration argument") \
    STATUS(12,  ERROR_INVALID_PITCH,                  ErrorInvalidPitchValue,           "invalid pitch argument") \
    STATUS(13,  ERROR_INVALID_SYMBOL,                 ErrorInvalidSymbol,               "invalid device symbol") \
    STATUS(21,  ERROR_INVALID_DIRECTION,              ErrorInvalidMemcpyDirection,      "invalid copy direction for memcpy") \
    STATUS(52,  ERROR_MISSING_CONFIGURATION,          ErrorMissingConfiguration,        "__global__ function call is not configured") \
    STATUS(98,  ERROR_INVALID_FUNCTION,               ErrorInvalidDeviceFunction,       "invalid device function")
// clang-format on

#define CF_STATUS_NUMBER(number, name, runtime_name, text) CU_##name = (number),
enum { CF_STATUSES(CF_STATUS_NUMBER) CF_RUNTIME_STATUSES(CF_STATUS_NUMBER) };

// CUdevice_attribute.
enum {
    CU_MAX_THREADS_PER_BLOCK = 1,
    CU_MAX_BLOCK_DIM_X = 2,
    CU_MAX_BLOCK_DIM_Y = 3,
    CU_MAX_BLOCK_DIM_Z = 4,
    CU_MAX_GRID_DIM_X = 5,
    CU_MAX_GRID_DIM_Y = 6,
    CU_MAX_GRID_DIM_Z = 7,
    CU_MAX_SHARED_MEMORY_PER_BLOCK = 8,
    CU_TOTAL_CONSTANT_MEMORY = 9,
    CU_WARP_SIZE = 10,
    CU_MAX_PITCH = 11,
    CU_MAX_REGISTERS_PER_BLOCK = 12,
    CU_CLOCK_RATE = 13,
    CU_TEXTURE_ALIGNMENT = 14,
    CU_GPU_OVERLAP = 15,
    CU_MULTIPROCESSOR_COUNT = 16,
    CU_CAN_MAP_HOST_MEMORY = 19,
    CU_CONCURRENT_KERNELS = 31,
    CU_MEMORY_CLOCK_RATE = 36,
    CU_GLOBAL_MEMORY_BUS_WIDTH = 37,
    CU_L2_CACHE_SIZE = 38,
    CU_MAX_THREADS_PER_MULTIPROCESSOR = 39,
    CU_ASYNC_ENGINE_COUNT = 40,
    CU_UNIFIED_ADDRESSING = 41,
    CU_TEXTURE_PITCH_ALIGNMENT = 51,
    CU_COMPUTE_CAPABILITY_MAJOR = 75,
    CU_COMPUTE_CAPABILITY_MINOR = 76,
    CU_STREAM_PRIORITIES_SUPPORTED = 78,
    CU_GLOBAL_L1_CACHE_SUPPORTED = 79,
    CU_LOCAL_L1_CACHE_SUPPORTED = 80,
    CU_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = 81,
    CU_MAX_REGISTERS_PER_MULTIPROCESSOR = 82,
    CU_MANAGED_MEMORY = 83,
    CU_CONCURRENT_MANAGED_ACCESS = 89,
    CU_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM = 91,
    CU_COOPERATIVE_LAUNCH = 95,
    CU_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
    CU_HOST_REGISTER_SUPPORTED = 99,
    CU_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED = 102,
    CU_MAX_BLOCKS_PER_MULTIPROCESSOR = 106,
    CU_RESERVED_SHARED_MEMORY_PER_BLOCK = 111,
    CU_READ_ONLY_HOST_REGISTER_SUPPORTED = 113,
    CU_MEMORY_POOLS_SUPPORTED = 115,
    CU_CLUSTER_LAUNCH = 120,
    CU_TENSOR_MAP_ACCESS_SUPPORTED = 127,
};

// CUfunction_attribute.
enum {
    CU_FUNC_MAX_THREADS_PER_BLOCK = 0,
    CU_FUNC_SHARED_SIZE_BYTES = 1,
    CU_FUNC_CONST_SIZE_BYTES = 2,
    CU_FUNC_LOCAL_SIZE_BYTES = 3,
    CU_FUNC_NUM_REGS = 4,
    CU_FUNC_PTX_VERSION = 5,
    CU_FUNC_BINARY_VERSION = 6,
    CU_FUNC_CACHE_MODE_CA = 7,
    CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    CU_FUNC_PREFERRED_SHARED_MEMORY_CARVEOUT = 9,
    CU_FUNC_CLUSTER_SIZE_MUST_BE_SET = 10,
    CU_FUNC_REQUIRED_CLUSTER_WIDTH = 11,
    CU_FUNC_REQUIRED_CLUSTER_HEIGHT = 12,
    CU_FUNC_REQUIRED_CLUSTER_DEPTH = 13,
    CU_FUNC_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14,
    CU_FUNC_CLUSTER_SCHEDULING_POLICY_PREFERENCE = 15,
    CF_FUNCTION_ATTRIBUTE_COUNT,
};

// CUpointer_attribute.
enum {
    CU_POINTER_CONTEXT = 1,
    CU_POINTER_MEMORY_TYPE = 2,
    CU_POINTER_DEVICE_POINTER = 3,
    CU_POINTER_HOST_POINTER = 4,
    CU_POINTER_SYNC_MEMOPS = 6,
    CU_POINTER_BUFFER_ID = 7,
    CU_POINTER_IS_MANAGED = 8,
    CU_POINTER_DEVICE_ORDINAL = 9,
    CU_POINTER_RANGE_START_ADDR = 11,
    CU_POINTER_RANGE_SIZE = 12,
    CU_POINTER_MAPPED = 13,
};

// CUlaunchAttributeID. The others are hints.
enum {
    CU_LAUNCH_COOPERATIVE = 2,
    CU_LAUNCH_CLUSTER_DIMENSION = 4,
    CU_LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
    CU_LAUNCH_PROGRAMMATIC_EVENT = 7,
    CU_LAUNCH_LAUNCH_COMPLETION_EVENT = 12,
};

// CUmemorytype.
enum { CU_MEMORYTYPE_HOST = 1, CU_MEMORYTYPE_DEVICE = 2, CU_MEMORYTYPE_ARRAY = 3, CU_MEMORYTYPE_UNIFIED = 4 };

// An address on the device, which the runtime declares as a pointer.
typedef uint64_t cu_address;

typedef struct {
    unsigned x, y, z;
} cu_dim3;

typedef struct {
    int type, id;
} cu_location;

typedef struct {
    int id;
    union {
        _Alignas(8) char bytes[64];
        int flag;
        cu_dim3 cluster;
        void *event;
    } value;
} cu_launch_attribute;

typedef struct {
    cu_dim3 grid, block;
    unsigned shared;
    void *stream;
    const cu_launch_attribute *attributes;
    unsigned attribute_count;
} cu_launch_config;

typedef struct {
    size_t x, y;
    int type;
    const void *host;
    cu_address device;
    void *array;
    size_t pitch;
} cu_copy_2d_side;

typedef struct {
    cu_copy_2d_side from, to;
    size_t width, height;
} cu_copy_2d;

typedef struct {
    size_t x, y, z, level;
    int type;
    const void *host;
    cu_address device;
    void *array, *context;
    size_t pitch, height;
} cu_copy_3d_side;

typedef struct {
    cu_copy_3d_side from, to;
    size_t width, height, depth;
} cu_copy_3d;

typedef void cu_host_function(void *data);
typedef void cu_stream_callback(void *stream, int status, void *data);
typedef void cu_log_callback(void *data, int level, char *text, size_t length);
typedef size_t cu_shared_for_block(int threads);

// The runtime's own.

typedef struct {
    cu_dim3 grid, block;
    size_t shared;
    void *stream;
    const cu_launch_attribute *attributes;
    unsigned attribute_count;
} cuda_launch_config;

typedef struct {
    size_t x, y, z; // The first is in bytes.
} cuda_extent;

typedef struct {
    cu_address address;
    size_t pitch, width, height;
} cuda_pitched;

typedef struct {
    void *array;
    cuda_extent position;
    cuda_pitched memory;
} cuda_copy_3d_side;

typedef struct {
    cuda_copy_3d_side from, to;
    cuda_extent extent;
    int direction;
} cuda_copy_3d;

typedef struct {
    int type, device;
    cu_address on_device, on_host;
} cuda_pointer_attributes;

typedef struct {
    size_t sizes[CU_FUNC_LOCAL_SIZE_BYTES]; // Shared, constant and local.
    int most_threads;
    int others[CF_FUNCTION_ATTRIBUTE_COUNT - CU_FUNC_NUM_REGS - 2]; // In the driver's order,
    int cluster_policy, allows_large_clusters;                      // but for these two.
} cuda_function_attributes;
