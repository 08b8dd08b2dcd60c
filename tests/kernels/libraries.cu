// Kernels built on NVIDIA's own libraries, for test_libraries.py. Each takes an input and an output.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/barrier>
#include <mma.h>

namespace groups = cooperative_groups;
using namespace nvcuda;
#define KERNEL extern "C" __global__ void
enum { THREADS = 128, ITEMS = 4 };

template <typename T> __device__ void load(const T *in, T (&items)[ITEMS]) {
    for (int i = 0; i < ITEMS; i++) items[i] = in[ITEMS * threadIdx.x + i];
}

KERNEL sort_and_scan(const int *in, int *out) {
    int items[ITEMS];
    load(in, items);
    cub::BlockRadixSort<int, THREADS, ITEMS>().Sort(items);
    cub::BlockScan<int, THREADS>().InclusiveSum(items, items);
    for (int i = 0; i < ITEMS; i++) out[ITEMS * threadIdx.x + i] = items[i];
}

KERNEL histogram(const int *in, int *out) {
    __shared__ unsigned counts[THREADS];
    int items[ITEMS];
    load(in, items);
    cub::BlockHistogram<int, THREADS, ITEMS, THREADS, cub::BLOCK_HISTO_ATOMIC>().Histogram(items, counts);
    __syncthreads();
    out[threadIdx.x] = counts[threadIdx.x];
}

KERNEL sums_of_eight(const int *in, int *out) {
    __shared__ alignas(16) int copy[THREADS];
    __shared__ cuda::barrier<cuda::thread_scope_block> arrival;
    const groups::thread_block block = groups::this_thread_block();
    if (threadIdx.x == 0) init(&arrival, THREADS);
    block.sync();
    cuda::memcpy_async(block, copy, in, cuda::aligned_size_t<16>(sizeof copy), arrival);
    arrival.arrive_and_wait();
    out[threadIdx.x] = groups::reduce(groups::tiled_partition<8>(block), copy[threadIdx.x], groups::plus<int>());
}

// The square of a matrix of 16 x 16.
KERNEL square(const half *in, float *out) {
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> b;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> d;
    wmma::load_matrix_sync(a, in, 16);
    wmma::load_matrix_sync(b, in, 16);
    wmma::fill_fragment(d, 0);
    wmma::mma_sync(d, a, b, d);
    wmma::store_matrix_sync(out, d, 16, wmma::mem_row_major);
}

#if __CUDA_ARCH__ >= 800
// The first 8 x 4 numbers times the first 4 x 8. nvcc writes this product with a rounding.
KERNEL multiply_doubles(const double *in, double *out) {
    wmma::fragment<wmma::matrix_a, 8, 8, 4, double, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, 8, 8, 4, double, wmma::row_major> b;
    wmma::fragment<wmma::accumulator, 8, 8, 4, double> d;
    wmma::load_matrix_sync(a, in, 4);
    wmma::load_matrix_sync(b, in, 8);
    wmma::fill_fragment(d, 0);
    wmma::mma_sync(d, a, b, d);
    wmma::store_matrix_sync(out, d, 8, wmma::mem_row_major);
}
#endif

// A large argument takes sin's slow path, with its calls, tables and local memory.
template <typename T> __device__ void functions(const T *in, T *out) {
    const T x = in[threadIdx.x], results[] = {sin(x), sin(x * T(0x1p60)), exp(x), log(x), tanh(x), pow(x, x), cbrt(x)};
    for (int i = 0; i < 7; i++) out[i * THREADS + threadIdx.x] = results[i];
}
KERNEL functions_f32(const float *in, float *out) { functions(in, out); }
KERNEL functions_f64(const double *in, double *out) { functions(in, out); }

KERNEL print(const int *in, int *out) { printf("%3d %.2f %s %llx\n", *in, *in / 4.0, "text", 1ULL << 40); }
