# Each answer is worked out from the rule in docs/targets.md.
name: mma-nvidia-25-bits-kept
about: With c = 1 the grid is 2^-25, so four products of 2^-25 make one ULP.
tags: [mma]
sweep: {GPU: [sm_90, sm_100, sm_120]}
target: $GPU
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 4], data: [0x1p-12, 0x1p-12, 0x1p-12, 0x1p-12]}
  b: {dtype: f16, shape: [4, 1], data: [0x1p-13, 0x1p-13, 0x1p-13, 0x1p-13]}
  c: {dtype: f32, data: [[1]]}
expect:
  d: {data: [0x1.000002p0]}
---
name: mma-nvidia-25-bits-lost
about: On a grid of 2^-24 or 2^-23 each of those products is cut to zero.
tags: [mma]
sweep: {GPU: [sm_70, sm_80, sm_89]}
target: $GPU
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 4], data: [0x1p-12, 0x1p-12, 0x1p-12, 0x1p-12]}
  b: {dtype: f16, shape: [4, 1], data: [0x1p-13, 0x1p-13, 0x1p-13, 0x1p-13]}
  c: {dtype: f32, data: [[1]]}
expect:
  d: {data: [1]}
---
name: mma-nvidia-product-not-normalised
about: 1.5 * 1.5 has exponent 0, not 1, so the grid is 2^-24 and the last product survives.
tags: [mma]
target: sm_80
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 3], data: [1.5, 1.5, 0x1p-12]}
  b: {dtype: f16, shape: [3, 1], data: [1.5, -1.5, 0x1p-12]}
  c: {dtype: f32, data: [[0]]}
expect:
  d: {data: [0x1p-24]}
---
name: mma-nvidia-block-of-8
about: The first block truncates 1 + 2^-24 to 1, and the second cancels it.
tags: [mma]
target: sm_80
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 9], data: [0x1p-12, 0, 0, 0, 0, 0, 0, 0, 1]}
  b: {dtype: f16, shape: [9, 1], data: [0x1p-12, 0, 0, 0, 0, 0, 0, 0, -1]}
  c: {dtype: f32, data: [[1]]}
expect:
  d: {data: [0]}
---
name: mma-nvidia-block-of-16
about: The same terms share one block, and the small one survives.
tags: [mma]
target: sm_90
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 9], data: [0x1p-12, 0, 0, 0, 0, 0, 0, 0, 1]}
  b: {dtype: f16, shape: [9, 1], data: [0x1p-12, 0, 0, 0, 0, 0, 0, 0, -1]}
  c: {dtype: f32, data: [[1]]}
expect:
  d: {data: [0x1p-24]}
---
name: mma-nvidia-short-instruction
about: An instruction with K = 8 ends its block there, on any target.
tags: [mma]
target: sm_90
op: matmul
attrs: {intrinsic: mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32}
inputs:
  a: {dtype: f16, shape: [1, 9], data: [0x1p-12, 0, 0, 0, 0, 0, 0, 0, 1]}
  b: {dtype: f16, shape: [9, 1], data: [0x1p-12, 0, 0, 0, 0, 0, 0, 0, -1]}
  c: {dtype: f32, data: [[1]]}
expect:
  d: {data: [0]}
---
name: mma-nvidia-sum-past-32-bits
about: 16 * (255/128)^2 + 1.5 = 65.0009765625 is above 2^31 steps of the grid, and exact.
tags: [mma]
target: sm_90
op: matmul
inputs:
  a: {dtype: bf16, shape: [1, 16], data: [0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0]}
  b: {dtype: bf16, shape: [16, 1], data: [0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0, 0x1.fep0]}
  c: {dtype: f32, data: [[1.5]]}
expect:
  d: {data: [65.0009765625]}
---
name: mma-nvidia-zero-is-positive
about: IEEE arithmetic would give -0.
tags: [mma]
sweep: {GPU: [sm_70, sm_80, sm_90, sm_100, sm_120]}
target: $GPU
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 1], data: [-1]}
  b: {dtype: f16, shape: [1, 1], data: [0]}
  c: {dtype: f32, data: [[-0]]}
expect:
  d: {data: [0]}
---
name: mma-nvidia-nan
about: Inf * 0 gives the all-ones NaN.
tags: [mma]
sweep: {GPU: [sm_80, sm_90]}
target: $GPU
op: matmul
inputs:
  a: {dtype: bf16, shape: [1, 1], data: [inf]}
  b: {dtype: bf16, shape: [1, 1], data: [0]}
  c: {dtype: f32, data: [[1]]}
expect:
  d: {bits: [0x7fffffff]}
---
name: mma-nvidia-overflow
about: 2^128 gives Inf although the rounding is toward zero.
tags: [mma]
sweep: {GPU: [sm_80, sm_90]}
target: $GPU
op: matmul
inputs:
  a: {dtype: bf16, shape: [1, 1], data: [0x1p64]}
  b: {dtype: bf16, shape: [1, 1], data: [0x1p64]}
  c: {dtype: f32, data: [[0]]}
expect:
  d: {data: [inf]}
---
name: mma-nvidia-tf32-low-bits
about: 2^-11 lies in the 13 bits that tf32 ignores.
tags: [mma]
sweep: {GPU: [sm_80, sm_90]}
target: $GPU
op: matmul
attrs: {intrinsic: mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32}
inputs:
  a: {dtype: f32, shape: [1, 1], data: [0x1.006p0]}
  b: {dtype: f32, shape: [1, 1], data: [1]}
  c: {dtype: f32, data: [[0]]}
expect:
  d: {data: [0x1.004p0]}
---
name: mma-nvidia-fp8-13-bits
about: On a grid of 2^-13, c = 2^-14 is lost.
tags: [mma]
target: sm_89
op: matmul
inputs:
  a: {dtype: f8e4m3fn, shape: [1, 1], data: [1]}
  b: {dtype: f8e4m3fn, shape: [1, 1], data: [1]}
  c: {dtype: f32, data: [[0x1p-14]]}
expect:
  d: {data: [1]}
---
name: mma-nvidia-fp8-adds-c-last
about: c enters by a nearest-even addition, so 1 + 0.75 ULP goes up.
tags: [mma]
target: sm_100
op: matmul
inputs:
  a: {dtype: f8e4m3fn, shape: [1, 1], data: [1]}
  b: {dtype: f8e4m3fn, shape: [1, 1], data: [1]}
  c: {dtype: f32, data: [[0x3p-25]]}
expect:
  d: {data: [0x1.000002p0]}
---
name: mma-saturating-integers
about: 2^31 - 2 + 127 is clamped.
tags: [mma]
target: sm_80
op: matmul
attrs: {intrinsic: mma.sync.aligned.m16n8k32.row.col.satfinite.s32.s8.s8.s32}
inputs:
  a: {dtype: i8, shape: [1, 1], data: [127]}
  b: {dtype: i8, shape: [1, 1], data: [1]}
  c: {dtype: i32, data: [[2147483646]]}
expect:
  d: {data: [2147483647]}
---
name: mma-turing-quad-pairs-align-as-volta
about: >
  Volta's grid is 2^-23 beside a c of 1, so it loses two products of 2^-24. Turing's other forms keep them.
tags: [mma]
target: sm_75
op: matmul
attrs: {intrinsic: mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32}
inputs:
  a: {dtype: f16, data: [[0x1p-12, 0x1p-12]]}
  b: {dtype: f16, data: [[0x1p-12], [0x1p-12]]}
  c: {dtype: f32, data: [[1]]}
expect:
  d: {data: [[1]]}
---
name: mma-scalar-quad-pairs-add-c-last
about: >
  The products add up to 3 * 2^-24 first. With c that is a tie, which goes to even; a matrix unit would truncate.
tags: [mma]
target: sm_80
op: matmul
attrs: {intrinsic: mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32}
inputs:
  a: {dtype: f16, data: [[0x1p-12, 0x1p-12, 0x1p-12]]}
  b: {dtype: f16, data: [[0x1p-12], [0x1p-12], [0x1p-12]]}
  c: {dtype: f32, data: [[1]]}
expect:
  d: {data: [[0x1.000004p0]]}
---
name: mma-scalar-quad-pairs-add-c-first
about: >
  Into f16, c meets the first pair in f32, where 2048 + 2^-14 is 2048. The second pair then cancels it.
tags: [mma]
target: sm_80
op: matmul
attrs: {intrinsic: mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16}
inputs:
  a: {dtype: f16, data: [[0x1p-7, 0, -2048]]}
  b: {dtype: f16, data: [[0x1p-7], [0], [1]]}
  c: {dtype: f16, data: [[2048]]}
expect:
  d: {data: [[0]]}
---
name: mma-tf32-wmma-has-two-blocks
about: >
  Each block of four adds 2^-24 to a c of 1, and is truncated. One block of eight would keep their 2^-23.
tags: [mma]
target: sm_90
op: matmul
attrs: {intrinsic: wmma.mma.sync.aligned.row.col.m16n16k8.f32.tf32.tf32.f32}
inputs:
  a: {dtype: f32, data: [[0x1p-12, 0, 0, 0, 0x1p-12]]}
  b: {dtype: f32, data: [[0x1p-12], [0x1p-12], [0x1p-12], [0x1p-12], [0x1p-12]]}
  c: {dtype: f32, data: [[1]]}
expect:
  d: {data: [[1]]}
