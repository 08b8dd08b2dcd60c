// A program as it is written for a GPU. Its argument names what it does, and it prints what came of that.
#include <cooperative_groups.h>
#include <cstdio>
#include <cstring>
#include <cuda_runtime.h>

#define CHECK(call) if (cudaError_t status = (call)) return printf("%s\n", cudaGetErrorName(status)), 1

__constant__ int factor;
__device__ int total;
__managed__ int calls;

constexpr int ROWS = 20, WIDTH = 32;

struct Table {
    char tag;
    int **rows;
    int *sums;
};

__global__ void fill(int *row, int value) { row[threadIdx.x] = value; }

__global__ void add_rows(Table table) {
    int sum = table.tag;
    for (int row = 0; row < ROWS; row++) sum += factor * table.rows[row][threadIdx.x];
    table.sums[threadIdx.x] = sum;
    atomicAdd(&total, sum);
    if (threadIdx.x == 0) calls++;
}

__global__ void count_blocks() {
    int *own = (int *)malloc(sizeof *own);
    *own = 1;
    atomicAdd(&total, *own);
    free(own);
    cooperative_groups::this_grid().sync();
    if (blockIdx.x == 0) printf("%d blocks\n", total);
}

// More buffers than a case has operands, behind a table in a structure.
static int sum(bool fills_all) {
    int *rows[ROWS], three = 3, result = 0;
    Table table = {1};
    for (int row = 0; row < ROWS; row++) {
        CHECK(cudaMalloc(&rows[row], WIDTH * sizeof(int)));
        if (fills_all || row != 17) fill<<<1, WIDTH>>>(rows[row], row % 2);
    }
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMallocAsync(&table.rows, sizeof rows, stream));
    CHECK(cudaMallocManaged(&table.sums, (WIDTH + 1) * sizeof(int)));
    table.sums++;
    CHECK(cudaMemcpyAsync(table.rows, rows, sizeof rows, cudaMemcpyHostToDevice, stream));
    CHECK(cudaMemcpyToSymbol(factor, &three, sizeof three));
    add_rows<<<1, WIDTH, 0, stream>>>(table);
    CHECK(cudaLaunchHostFunc(stream, [](void *sums) { printf("each %d, ", *(int *)sums); }, table.sums));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaMemcpyFromSymbol(&result, total, sizeof result));
    printf("total %d, calls %d\n", result, calls);
    return 0;
}

int main(int count, char **arguments) {
    const auto is = [&](const char *name) { return strcmp(arguments[1], name) == 0; };
    if (is("sum") || is("unwritten")) return sum(is("sum"));
    int *row;
    CHECK(cudaMalloc(&row, WIDTH * sizeof *row));
    if (is("ignored-overrun")) return fill<<<1, WIDTH + 1>>>(row, 0), 0;
    if (is("overrun")) fill<<<1, WIDTH + 1>>>(row, 0);
    if (is("too-wide")) fill<<<1, 2048>>>(row, 0);
    if (is("cooperative")) CHECK(cudaLaunchCooperativeKernel((void *)count_blocks, 5, 1, nullptr));
    if (is("graph")) CHECK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    if (is("time")) {
        cudaEvent_t event;
        float milliseconds;
        CHECK(cudaEventCreate(&event));
        CHECK(cudaEventRecord(event));
        CHECK(cudaEventElapsedTime(&milliseconds, event, event));
    }
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
}
