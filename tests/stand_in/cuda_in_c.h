// Lets a C compiler read the CUDA runner's kernels unchanged.
#include "kernel_interface.h"

#include <stdbool.h>

// The first operand only keeps the list from being empty.
#define LIST(...) __VA_OPT__(, ) __VA_ARGS__
#define PTX(text, results, operands) stand_in_ptx(text, (stand_in_operand[]){{0} LIST results LIST operands} + 1)
#define IN(kind, x) ((stand_in_operand){x, 0, sizeof(x)})
#define OUT(kind, x) ((stand_in_operand){0, &(x), sizeof(x)})
#define BOTH(kind, x) ((stand_in_operand){x, &(x), sizeof(x)})
#define ENTRY STAND_IN_EXPORT __attribute__((externally_visible))

#define int(x) ((int)(x))
#define uint(x) ((uint)(x))
#define word(x) ((word)(x))
#define float(x) ((float)(x))
#define double(x) ((double)(x))

#define __shared__ static __attribute__((section("shared_memory")))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define blockIdx ((struct { unsigned x; }){stand_in_block()})
#define threadIdx ((struct { unsigned x; }){stand_in_thread()})
#define __syncthreads stand_in_barrier
#define __cvta_generic_to_shared stand_in_shared_address

#define REINTERPRET(from, to, x)                                                                                       \
    ((union {                                                                                                          \
         from given;                                                                                                   \
         to wanted;                                                                                                    \
     }){x}                                                                                                             \
         .wanted)
#define __uint_as_float(x) REINTERPRET(unsigned, float, x)
#define __float_as_uint(x) REINTERPRET(float, unsigned, x)
#define __longlong_as_double(x) REINTERPRET(long long, double, x)
#define __double_as_longlong(x) REINTERPRET(double, long long, x)

#define fma __builtin_fma
#define fmaf __builtin_fmaf
#define logf __builtin_logf
#define rintf __builtin_rintf

// A block must not find what the one before it left.
ENTRY void poison_shared_memory(void) {
    extern char __start_shared_memory[], __stop_shared_memory[];
    __builtin_memset(__start_shared_memory, 0xcd, (unsigned long)(__stop_shared_memory - __start_shared_memory));
}
