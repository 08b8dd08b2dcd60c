// The kernels of CUB and Thrust that add floats. The host functions only make the compiler emit them.
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cuda_fp16.h>
#include <thrust/adjacent_difference.h>
#include <thrust/complex.h>
#include <thrust/execution_policy.h>
#include <thrust/inner_product.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/transform_scan.h>

enum { THREADS = 128, ITEMS = 4 };

template <typename T> struct square {
    __host__ __device__ T operator()(T x) const { return x * x; }
};

template <typename T> void use_thrust(T *x, T *y, int *keys, int n) {
    *y = thrust::inner_product(thrust::device, x, x + n, y, T());
    thrust::transform_inclusive_scan(thrust::device, x, x + n, y, square<T>(), cuda::std::plus<T>());
    thrust::reduce_by_key(thrust::device, keys, keys + n, x, keys, y);
    thrust::adjacent_difference(thrust::device, x, x + n, y);
    size_t bytes = 0;
    cub::DeviceSegmentedReduce::Sum(nullptr, bytes, x, y, n, keys, keys + 1);
}
template void use_thrust(float *, float *, int *, int);
template void use_thrust(double *, double *, int *, int);
template void use_thrust(thrust::complex<float> *, thrust::complex<float> *, int *, int);

template <typename T, cub::BlockReduceAlgorithm SUM, cub::BlockScanAlgorithm SCAN>
__global__ void sum_and_scan_products(T *x, const T *y, int valid) {
    T items[ITEMS];
    for (int i = 0; i < ITEMS; i++) items[i] = x[ITEMS * threadIdx.x + i] * y[ITEMS * threadIdx.x + i];
    const T sum = cub::BlockReduce<T, THREADS, SUM>().Sum(items[0] * items[1], valid);
    cub::BlockScan<T, THREADS, SCAN>().InclusiveSum(items, items);
    for (int i = 0; i < ITEMS; i++) x[ITEMS * threadIdx.x + i] = items[i] / y[i] - sum * y[i];
}

#define USE_CUB(T)                                                                                                     \
    template __global__ void sum_and_scan_products<T, cub::BLOCK_REDUCE_RAKING, cub::BLOCK_SCAN_RAKING>(               \
        T *, const T *, int);                                                                                          \
    template __global__ void sum_and_scan_products<T, cub::BLOCK_REDUCE_WARP_REDUCTIONS, cub::BLOCK_SCAN_WARP_SCANS>(  \
        T *, const T *, int);
USE_CUB(float)
USE_CUB(double)
USE_CUB(half)
USE_CUB(half2)
