# Results that Fasi, Higham, Mikaitis and Pranesh observed on a V100, a T4 and an A100:
# "Numerical behavior of NVIDIA tensor cores" (2021).
name: mma-fasi-truncates
about: A small positive term is cut off, where nearest rounding would go up.
tags: [mma, published]
sweep: {GPU: [sm_75, sm_80]}
target: $GPU
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 2], data: [1, 1]}
  b: {dtype: f16, shape: [2, 1], data: [2, 0x3p-24]}
  c: {dtype: f32, data: [[0]]}
expect:
  d: {data: [2]}
---
name: mma-fasi-truncates-negative
about: The cut is toward zero, not downward.
tags: [mma, published]
sweep: {GPU: [sm_75, sm_80]}
target: $GPU
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 2], data: [1, 1]}
  b: {dtype: f16, shape: [2, 1], data: [-2, -0x3p-24]}
  c: {dtype: f32, data: [[0]]}
expect:
  d: {data: [-2]}
---
name: mma-fasi-no-guard-bit
about: Volta aligns c to 23 bits and loses its last one.
tags: [mma, published]
target: sm_70
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 1], data: [1]}
  b: {dtype: f16, shape: [1, 1], data: [1]}
  c: {dtype: f32, data: [[-0x0.ffffffp0]]}
expect:
  d: {data: [0x1p-23]}
---
name: mma-fasi-guard-bit
about: Later units keep one more bit, so the same sum is exact.
tags: [mma, published]
sweep: {GPU: [sm_75, sm_80]}
target: $GPU
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 1], data: [1]}
  b: {dtype: f16, shape: [1, 1], data: [1]}
  c: {dtype: f32, data: [[-0x0.ffffffp0]]}
expect:
  d: {data: [0x1p-24]}
---
name: mma-fasi-one-normalisation
about: Small terms add up before anything is rounded.
tags: [mma, published]
sweep: {GPU: [sm_75, sm_80]}
target: $GPU
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 4], data: [1, 1, 1, 1]}
  b: {dtype: f16, shape: [4, 1], data: [0x1p-24, 0x1p-24, 0x1p-24, 0x1p-24]}
  c: {dtype: f32, data: [[0x0.ffffffp0]]}
expect:
  d: {data: [0x1.000002p0]}
---
name: mma-fasi-carries
about: The adder has room for every carry.
tags: [mma, published]
sweep: {GPU: [sm_75, sm_80]}
target: $GPU
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 4], data: [1, 1, 1, 1]}
  b: {dtype: f16, shape: [4, 1], data: [1, 1.5, 1.75, 1.875]}
  c: {dtype: f32, data: [[1.875]]}
expect:
  d: {data: [8]}
---
name: mma-fasi-f16-nearest
about: An f16 result is rounded to nearest.
tags: [mma, published]
sweep: {GPU: [sm_75, sm_80]}
target: $GPU
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 2], data: [0x1p-24, 0x1p-24]}
  b: {dtype: f16, shape: [2, 1], data: [0.5, 0.25]}
  c: {dtype: f16, data: [[0]]}
expect:
  d: {data: [0x1p-24]}
---
name: mma-fasi-subnormal-c
about: A subnormal c passes through.
tags: [mma, published]
sweep: {GPU: [sm_75, sm_80]}
target: $GPU
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 1], data: [0]}
  b: {dtype: f16, shape: [1, 1], data: [0]}
  c: {dtype: f32, data: [[0x1p-149]]}
expect:
  d: {data: [0x1p-149]}
