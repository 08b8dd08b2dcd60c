# Chains of ordinary operations.
name: mma-ieee-rounds-each-sum
about: 2048 + 1 is a tie that goes back to 2048, twice.
tags: [mma]
target: ieee
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 2], data: [1, 1]}
  b: {dtype: f16, shape: [2, 1], data: [1, 1]}
  c: {dtype: f16, data: [[2048]]}
expect:
  d: {data: [2048]}
---
name: mma-ieee-rounds-the-product
about: (1 + 2^-12)^2 loses its 2^-24 before c cancels the rest.
tags: [mma]
target: ieee
op: matmul
inputs:
  a: {dtype: f32, shape: [1, 1], data: [0x1.001p0]}
  b: {dtype: f32, shape: [1, 1], data: [0x1.001p0]}
  c: {dtype: f32, data: [[-0x1.002p0]]}
expect:
  d: {data: [0]}
---
name: mma-gpu-f32-is-fused
about: The same terms through a fused multiply-add.
tags: [mma]
sweep: {GPU: [sm_90, gfx942]}
target: $GPU
op: matmul
inputs:
  a: {dtype: f32, shape: [1, 1], data: [0x1.001p0]}
  b: {dtype: f32, shape: [1, 1], data: [0x1.001p0]}
  c: {dtype: f32, data: [[-0x1.002p0]]}
expect:
  d: {data: [0x1p-24]}
---
name: mma-integers-wrap
about: 2^31 - 1 + 1 wraps.
tags: [mma]
sweep: {GPU: [ieee, sm_80, gfx942]}
target: $GPU
op: matmul
inputs:
  a: {dtype: i8, shape: [1, 1], data: [1]}
  b: {dtype: i8, shape: [1, 1], data: [1]}
  c: {dtype: i32, data: [[2147483647]]}
expect:
  d: {data: [-2147483648]}
