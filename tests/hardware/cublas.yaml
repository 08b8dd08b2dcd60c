# For cublas.py. cuBLAS picks its own kernel, so the verdict is `allowed`, and the recording keeps the bits for `explain`.
name: cublas-linear
about: A layer's product. Few rows and a long K invite a split of K.
sweep: {T: [f16, bf16], M: [1, 16, 128], K: [64, 1024, 4096]}
op: matmul
attrs: {transpose_b: true, out_dtype: $T}
compare: allowed
inputs:
  a: {dtype: $T, shape: [$M, $K], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [256, $K], random: {dist: normal, seed: 2}}
---
name: cublas-ragged
about: Odd sizes reach the kernels for unaligned data. f32 uses no tensor core.
sweep: {T: [f16, bf16, f32]}
op: matmul
attrs: {out_dtype: $T}
compare: allowed
inputs:
  a: {dtype: $T, shape: [67, 531], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [531, 93], random: {dist: normal, seed: 2}}
---
name: cublas-batched
sweep: {T: [f16, bf16]}
op: matmul
attrs: {out_dtype: $T}
compare: allowed
inputs:
  a: {dtype: $T, shape: [8, 64, 256], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [8, 256, 64], random: {dist: normal, seed: 2}}
