// With linked_second.cu, a program of relocatable device code. Both have a static `bias` and the template `doubled`.
#include <cstdio>

extern __device__ int factor;
__device__ int scaled(int x);

static __device__ int bias = 1;
template <class T> __device__ __noinline__ T doubled(T x) { return x + x; }

__global__ void combine(int *x) { *x = scaled(doubled(*x) + bias++) + factor; }

// With an argument, the kernel of the second file overruns.
__global__ void overrun(int *x);

int main(int count, char **) {
    int *x;
    cudaMallocManaged(&x, sizeof *x);
    *x = 3;
    if (count > 1) overrun<<<1, 1>>>(x);
    combine<<<1, 1>>>(x);
    if (cudaDeviceSynchronize() == cudaSuccess) printf("%d\n", *x);
}
