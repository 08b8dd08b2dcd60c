// cudaDeviceProp, which lost some fields in CUDA 13.
#pragma once

#include "conformance/runners/cuda/abi.h"

#if CF_RUNTIME_VERSION < 13000
#define CF_BEFORE_13(field) field
#else
#define CF_BEFORE_13(field)
#endif

// The fields after totalGlobalMem: a FIELD has the value of a device attribute, and ZEROS stands for a run of 4-byte
// fields, from the one named, whose features the emulated GPU lacks.
// clang-format off
#define CF_PROPERTIES(FIELD, ZEROS) \
    FIELD(size_t, sharedMemPerBlock, CU_MAX_SHARED_MEMORY_PER_BLOCK) \
    FIELD(int, regsPerBlock, CU_MAX_REGISTERS_PER_BLOCK) \
    FIELD(int, warpSize, CU_WARP_SIZE) \
    FIELD(size_t, memPitch, CU_MAX_PITCH) \
    FIELD(int, maxThreadsPerBlock, CU_MAX_THREADS_PER_BLOCK) \
    FIELD(int, maxThreadsDim, CU_MAX_BLOCK_DIM_X) \
    FIELD(int, maxThreadsDim_1, CU_MAX_BLOCK_DIM_Y) \
    FIELD(int, maxThreadsDim_2, CU_MAX_BLOCK_DIM_Z) \
    FIELD(int, maxGridSize, CU_MAX_GRID_DIM_X) \
    FIELD(int, maxGridSize_1, CU_MAX_GRID_DIM_Y) \
    FIELD(int, maxGridSize_2, CU_MAX_GRID_DIM_Z) \
    CF_BEFORE_13(FIELD(int, clockRate, CU_CLOCK_RATE)) \
    FIELD(size_t, totalConstMem, CU_TOTAL_CONSTANT_MEMORY) \
    FIELD(int, major, CU_COMPUTE_CAPABILITY_MAJOR) \
    FIELD(int, minor, CU_COMPUTE_CAPABILITY_MINOR) \
    FIELD(size_t, textureAlignment, CU_TEXTURE_ALIGNMENT) \
    FIELD(size_t, texturePitchAlignment, CU_TEXTURE_PITCH_ALIGNMENT) \
    CF_BEFORE_13(FIELD(int, deviceOverlap, CU_GPU_OVERLAP)) \
    FIELD(int, multiProcessorCount, CU_MULTIPROCESSOR_COUNT) \
    CF_BEFORE_13(ZEROS(kernelExecTimeoutEnabled, 1)) \
    ZEROS(integrated, 1) \
    FIELD(int, canMapHostMemory, CU_CAN_MAP_HOST_MEMORY) \
    CF_BEFORE_13(ZEROS(computeMode, 1)) \
    ZEROS(maxTexture1D, 2) \
    CF_BEFORE_13(ZEROS(maxTexture1DLinear, 1)) \
    ZEROS(maxTexture2D, 37) \
    FIELD(size_t, surfaceAlignment, CU_TEXTURE_ALIGNMENT) \
    FIELD(int, concurrentKernels, CU_CONCURRENT_KERNELS) \
    ZEROS(ECCEnabled, 5) \
    FIELD(int, asyncEngineCount, CU_ASYNC_ENGINE_COUNT) \
    FIELD(int, unifiedAddressing, CU_UNIFIED_ADDRESSING) \
    CF_BEFORE_13(FIELD(int, memoryClockRate, CU_MEMORY_CLOCK_RATE)) \
    FIELD(int, memoryBusWidth, CU_GLOBAL_MEMORY_BUS_WIDTH) \
    FIELD(int, l2CacheSize, CU_L2_CACHE_SIZE) \
    ZEROS(persistingL2CacheMaxSize, 1) \
    FIELD(int, maxThreadsPerMultiProcessor, CU_MAX_THREADS_PER_MULTIPROCESSOR) \
    FIELD(int, streamPrioritiesSupported, CU_STREAM_PRIORITIES_SUPPORTED) \
    FIELD(int, globalL1CacheSupported, CU_GLOBAL_L1_CACHE_SUPPORTED) \
    FIELD(int, localL1CacheSupported, CU_LOCAL_L1_CACHE_SUPPORTED) \
    FIELD(size_t, sharedMemPerMultiprocessor, CU_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) \
    FIELD(int, regsPerMultiprocessor, CU_MAX_REGISTERS_PER_MULTIPROCESSOR) \
    FIELD(int, managedMemory, CU_MANAGED_MEMORY) \
    ZEROS(isMultiGpuBoard, 3) \
    CF_BEFORE_13(ZEROS(singleToDoublePrecisionPerfRatio, 1)) \
    ZEROS(pageableMemoryAccess, 1) \
    FIELD(int, concurrentManagedAccess, CU_CONCURRENT_MANAGED_ACCESS) \
    ZEROS(computePreemptionSupported, 1) \
    FIELD(int, canUseHostPointerForRegisteredMem, CU_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) \
    FIELD(int, cooperativeLaunch, CU_COOPERATIVE_LAUNCH) \
    CF_BEFORE_13(ZEROS(cooperativeMultiDeviceLaunch, 1)) \
    FIELD(size_t, sharedMemPerBlockOptin, CU_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) \
    ZEROS(pageableMemoryAccessUsesHostPageTables, 2) \
    FIELD(int, maxBlocksPerMultiProcessor, CU_MAX_BLOCKS_PER_MULTIPROCESSOR) \
    ZEROS(accessPolicyMaxWindowSize, 1) \
    FIELD(size_t, reservedSharedMemPerBlock, CU_RESERVED_SHARED_MEMORY_PER_BLOCK) \
    FIELD(int, hostRegisterSupported, CU_HOST_REGISTER_SUPPORTED) \
    ZEROS(sparseCudaArraySupported, 1) \
    FIELD(int, hostRegisterReadOnlySupported, CU_READ_ONLY_HOST_REGISTER_SUPPORTED) \
    ZEROS(timelineSemaphoreInteropSupported, 1) \
    FIELD(int, memoryPoolsSupported, CU_MEMORY_POOLS_SUPPORTED) \
    ZEROS(gpuDirectRDMASupported, 6) \
    FIELD(int, clusterLaunch, CU_CLUSTER_LAUNCH) \
    ZEROS(unifiedFunctionPointers, 64)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): these are declarations.
#define CF_PROPERTY_FIELD(type, name, attribute) type name;
#define CF_PROPERTY_ZEROS(name, count) int name[count];
// NOLINTEND(bugprone-macro-parentheses)

typedef struct {
    char name[256], uuid[16], luid[8];
    unsigned luidDeviceNodeMask;
    size_t totalGlobalMem;
    CF_PROPERTIES(CF_PROPERTY_FIELD, CF_PROPERTY_ZEROS)
} cuda_properties;
