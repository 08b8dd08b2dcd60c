__device__ int factor = 10;

static __device__ int bias = 200;
template <class T> __device__ __noinline__ T doubled(T x) { return x + x; }

__device__ int scaled(int x) { return factor * doubled(x) + bias++; }

__global__ void overrun(int *x) { x[1] = 0; }
