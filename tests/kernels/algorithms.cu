// CUB's and Thrust's algorithms over a whole device, against the standard library's. They order blocks by look-back,
// fences and atomics, and leave parts of their tiles unwritten, so they try the checks for false alarms.
#include <cub/cub.cuh>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/find.h>
#include <thrust/merge.h>
#include <thrust/partition.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/set_operations.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

using Host = std::vector<int>;
using Device = thrust::device_vector<int>;

struct IsOdd {
    __host__ __device__ bool operator()(int x) const { return x & 1; }
};
struct ByLastDigit {
    __host__ __device__ bool operator()(int a, int b) const { return a % 10 < b % 10; }
};

static int failures;

static void expect(const char *name, const Device &got, const Host &wanted) {
    Host copy(wanted.size());
    thrust::copy_n(got.begin(), wanted.size(), copy.begin());
    if (copy != wanted) printf("%s is wrong\n", name), failures++;
}

static void with_thrust(const Host &given) {
    const Device input(given.begin(), given.end());
    Device out(2 * given.size()), sorted = input, other(given.size());
    Host wanted = given, in_order = given;

    thrust::inclusive_scan(input.begin(), input.end(), out.begin());
    std::partial_sum(given.begin(), given.end(), wanted.begin());
    expect("scan", out, wanted);
    expect("reduce", Device(1, thrust::reduce(input.begin(), input.end())), {wanted.back()});
    const int found = thrust::find(input.begin(), input.end(), given.back()) - input.begin();
    expect("find", Device(1, found), {int(std::find(given.begin(), given.end(), given.back()) - given.begin())});

    thrust::sort(sorted.begin(), sorted.end());
    std::sort(in_order.begin(), in_order.end());
    expect("radix sort", sorted, in_order);

    other = input, wanted = given;
    thrust::stable_sort(other.begin(), other.end(), ByLastDigit());
    std::stable_sort(wanted.begin(), wanted.end(), ByLastDigit());
    expect("merge sort", other, wanted);

    other = input, wanted = given;
    thrust::stable_partition(other.begin(), other.end(), IsOdd());
    std::stable_partition(wanted.begin(), wanted.end(), IsOdd());
    expect("partition", other, wanted);

    wanted.clear();
    thrust::unique_copy(sorted.begin(), sorted.end(), out.begin());
    std::unique_copy(in_order.begin(), in_order.end(), std::back_inserter(wanted));
    expect("unique", out, wanted);

    for (int &key : wanted) key *= std::count(given.begin(), given.end(), key);
    thrust::reduce_by_key(sorted.begin(), sorted.end(), sorted.begin(), other.begin(), out.begin());
    expect("reduce by key", out, wanted);

    wanted.resize(2 * given.size());
    thrust::merge(sorted.begin(), sorted.end(), sorted.begin(), sorted.end(), out.begin());
    std::merge(in_order.begin(), in_order.end(), in_order.begin(), in_order.end(), wanted.begin());
    expect("merge", out, wanted);

    thrust::set_union(sorted.begin(), sorted.end(), sorted.begin(), sorted.end(), out.begin());
    expect("union", out, in_order);
}

static void with_cub(const Host &given, int levels) {
    const Device input(given.begin(), given.end());
    Device counts(levels);
    Host wanted(levels);
    for (int value : given) wanted[value]++;
    void *room = nullptr;
    size_t bytes = 0;
    for (int pass = 0; pass < 2; pass++) {
        if (pass) cudaMalloc(&room, bytes);
        cub::DeviceHistogram::HistogramEven(room, bytes, input.data().get(), counts.data().get(), levels + 1, 0, levels,
                                            int(given.size()));
    }
    cudaFree(room);
    expect("histogram", counts, wanted);
}

int main() {
    const int levels = 200;
    std::mt19937 random(1);
    for (int count : {1, 77, 5003, 60001}) {
        Host given(count);
        for (int &value : given) value = random() % levels;
        with_thrust(given);
        with_cub(given, levels);
    }
    return failures;
}
