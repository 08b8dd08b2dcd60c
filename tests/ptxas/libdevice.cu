// A kernel for each function of CUDA's math library, of its complex numbers and of cuRAND's distributions.
// Each result meets an addition, as it would in a user's kernel, so a function that ends in a product can fuse.
#include <cuda/std/complex>
#include <curand_kernel.h>
#include <thrust/complex.h>

#define KERNEL(name, T, expression)                                                                                    \
    extern "C" __global__ void name(T *data, int n) {                                                                  \
        T *at = data + 4 * threadIdx.x;                                                                                \
        const T x = at[0], y = at[1], z = at[2];                                                                       \
        at[3] += expression;                                                                                           \
    }
#define REAL(function, ...)                                                                                            \
    KERNEL(function##_f32, float, function##f(__VA_ARGS__)) KERNEL(function##_f64, double, function(__VA_ARGS__))
#define COMPLEX(function, ...)                                                                                         \
    KERNEL(function##_thrust_f32, thrust::complex<float>, thrust::function(__VA_ARGS__))                               \
    KERNEL(function##_thrust_f64, thrust::complex<double>, thrust::function(__VA_ARGS__))                              \
    KERNEL(function##_std_f32, cuda::std::complex<float>, cuda::std::function(__VA_ARGS__))
#define RANDOM(function, ...)                                                                                          \
    extern "C" __global__ void function##_plus(curandStatePhilox4_32_10_t *state, float *out, double x) {              \
        out[threadIdx.x] += function(state + threadIdx.x, ##__VA_ARGS__);                                              \
    }

// clang-format off
REAL(acos, x) REAL(acosh, x) REAL(asin, x) REAL(asinh, x) REAL(atan, x) REAL(atan2, x, y) REAL(atanh, x) REAL(cbrt, x)
REAL(cos, x) REAL(cosh, x) REAL(cospi, x) REAL(cyl_bessel_i0, x) REAL(cyl_bessel_i1, x) REAL(erf, x) REAL(erfc, x)
REAL(erfcinv, x) REAL(erfcx, x) REAL(erfinv, x) REAL(exp, x) REAL(exp10, x) REAL(exp2, x) REAL(expm1, x)
REAL(fdim, x, y) REAL(fmod, x, y) REAL(hypot, x, y) REAL(j0, x) REAL(j1, x) REAL(jn, n, x) REAL(ldexp, x, n)
REAL(lgamma, x) REAL(log, x) REAL(log10, x) REAL(log1p, x) REAL(log2, x) REAL(logb, x) REAL(norm3d, x, y, z)
REAL(normcdf, x) REAL(normcdfinv, x) REAL(pow, x, y) REAL(rcbrt, x) REAL(remainder, x, y) REAL(rhypot, x, y)
REAL(rnorm3d, x, y, z) REAL(round, x) REAL(rsqrt, x) REAL(scalbn, x, n) REAL(sin, x) REAL(sinh, x) REAL(sinpi, x)
REAL(sqrt, x) REAL(tan, x) REAL(tanh, x) REAL(tgamma, x) REAL(y0, x) REAL(y1, x) REAL(yn, n, x)

COMPLEX(acos, x) COMPLEX(acosh, x) COMPLEX(asin, x) COMPLEX(asinh, x) COMPLEX(atan, x) COMPLEX(atanh, x)
COMPLEX(cos, x) COMPLEX(cosh, x) COMPLEX(exp, x) COMPLEX(log, x) COMPLEX(pow, x, y) COMPLEX(sin, x) COMPLEX(sinh, x)
COMPLEX(sqrt, x) COMPLEX(tan, x) COMPLEX(tanh, x)

RANDOM(curand_uniform) RANDOM(curand_uniform_double) RANDOM(curand_normal) RANDOM(curand_normal_double)
RANDOM(curand_log_normal, x, 2) RANDOM(curand_log_normal_double, x, 2) RANDOM(curand_poisson, x)
    // clang-format on
