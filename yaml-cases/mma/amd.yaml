# Each answer is worked out from the rule in docs/targets.md.
name: mma-gfx908-rounds-once
about: 1 + 2^-24 + 2^-48 is just above a tie, which only an exact sum can see.
tags: [mma]
target: gfx908
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 2], data: [0x1p-12, 0x1p-24]}
  b: {dtype: f16, shape: [2, 1], data: [0x1p-12, 0x1p-24]}
  c: {dtype: f32, data: [[1]]}
expect:
  d: {data: [0x1.000002p0]}
---
name: mma-gfx90a-flushes-inputs
about: The subnormal factor counts as zero.
tags: [mma]
target: gfx90a
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 1], data: [0x1p-15]}
  b: {dtype: f16, shape: [1, 1], data: [1024]}
  c: {dtype: f32, data: [[1]]}
expect:
  d: {data: [1]}
---
name: mma-gfx90a-adds-pairs
about: (1 + 0) + (2^-24 + 2^-24) keeps what a chain of additions would lose.
tags: [mma]
target: gfx90a
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 4], data: [1, 0, 0x1p-12, 0x1p-12]}
  b: {dtype: f16, shape: [4, 1], data: [1, 0, 0x1p-12, 0x1p-12]}
  c: {dtype: f32, data: [[0]]}
expect:
  d: {data: [0x1.000002p0]}
---
name: mma-gfx942-floors-c
about: c = -2^-30 is floored to -2^-24, one step of its grid.
tags: [mma]
target: gfx942
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 1], data: [1]}
  b: {dtype: f16, shape: [1, 1], data: [1]}
  c: {dtype: f32, data: [[-0x1p-30]]}
expect:
  d: {data: [0x0.ffffffp0]}
---
name: mma-gfx942-huge-products
about: Each product reaches 2^128 and counts as Inf, so they cancel to NaN.
tags: [mma]
target: gfx942
op: matmul
inputs:
  a: {dtype: bf16, shape: [1, 2], data: [0x1p64, 0x1p64]}
  b: {dtype: bf16, shape: [2, 1], data: [0x1p64, -0x1p64]}
  c: {dtype: f32, data: [[0]]}
expect:
  d: {bits: [0xffc00000]}
---
name: mma-gfx1100-small-integers
about: -1 + 3 * 8 + 8 * 4 is one ULP above 55, as ROCm's rocjitsu recorded for the two-product step.
tags: [mma]
target: gfx1100
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 2], data: [3, 8]}
  b: {dtype: f16, shape: [2, 1], data: [8, 4]}
  c: {dtype: f32, data: [[-1]]}
expect:
  d: {bits: [0x425c0001]}
---
name: mma-gfx1201-vendor-k-order
about: k = 8 runs before k = 4, so it cancels c first and the small product survives.
tags: [mma]
target: gfx1201
op: matmul
attrs: {intrinsic: v_wmma_f32_16x16x16_f16}
inputs:
  a: {dtype: f16, shape: [1, 9], data: [0, 0, 0, 0, 0x1p-13, 0, 0, 0, 1]}
  b: {dtype: f16, shape: [9, 1], data: [0, 0, 0, 0, 0x1p-13, 0, 0, 0, -1]}
  c: {dtype: f32, data: [[1]]}
expect:
  d: {data: [0x1p-26]}
---
name: mma-gfx1201-iree-k-order
about: Under IREE's numbering k = 4 runs first, and is rounded away.
tags: [mma]
target: gfx1201
op: matmul
attrs: {intrinsic: WMMAR4_F32_16x16x16_F16}
inputs:
  a: {dtype: f16, shape: [1, 9], data: [0, 0, 0, 0, 0x1p-13, 0, 0, 0, 1]}
  b: {dtype: f16, shape: [9, 1], data: [0, 0, 0, 0, 0x1p-13, 0, 0, 0, -1]}
  c: {dtype: f32, data: [[1]]}
expect:
  d: {data: [0]}
---
name: mma-gfx1201-nan-factor
about: A NaN factor has a pattern of its own.
tags: [mma]
sweep: {GPU: [gfx1100, gfx1201]}
target: $GPU
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 1], data: [nan]}
  b: {dtype: f16, shape: [1, 1], data: [1]}
  c: {dtype: f32, data: [[0]]}
expect:
  d: {bits: [0xffc00a3d]}
---
name: mma-rdna4-fp8-rounds-once-for-eight
about: >
  Eight products of 2^-26 lie on the grid beside a c of 1, and add up to 2^-23. One by one, each would be lost.
tags: [mma]
target: gfx1201
op: matmul
attrs: {intrinsic: v_wmma_f32_16x16x16_bf8_bf8}
inputs:
  a: {dtype: f8e5m2, data: [[0x1p-13, 0x1p-13, 0x1p-13, 0x1p-13, 0x1p-13, 0x1p-13, 0x1p-13, 0x1p-13]]}
  b: {dtype: f8e5m2, data: [[0x1p-13], [0x1p-13], [0x1p-13], [0x1p-13], [0x1p-13], [0x1p-13], [0x1p-13], [0x1p-13]]}
  c: {dtype: f32, data: [[1]]}
expect:
  d: {data: [[0x1.000002p0]]}
---
name: mma-rdna3-f16-rounds-each-pair
about: >
  A pair adds 2 to 2048. One by one, each 1 would be a tie that goes back to 2048.
tags: [mma]
target: gfx1100
op: matmul
attrs: {intrinsic: v_wmma_f16_16x16x16_f16}
inputs:
  a: {dtype: f16, data: [[1, 1]]}
  b: {dtype: f16, data: [[1], [1]]}
  c: {dtype: f16, data: [[2048]]}
expect:
  d: {data: [[2050]]}
---
name: mma-rdna4-f16-rounds-each-block
about: >
  Four products of 1/2 add 2 to 2048.
tags: [mma]
target: gfx1201
op: matmul
attrs: {intrinsic: v_wmma_f16_16x16x16_f16}
inputs:
  a: {dtype: f16, data: [[0.5, 0.5, 0.5, 0.5]]}
  b: {dtype: f16, data: [[1], [1], [1], [1]]}
  c: {dtype: f16, data: [[2048]]}
expect:
  d: {data: [[2050]]}
---
name: mma-rdna4-bf16-truncates
about: >
  259 lies between 258 and 260. The top 16 bits of its f32 give 258, where a tie would go to 260.
tags: [mma]
target: gfx1201
op: matmul
attrs: {intrinsic: v_wmma_bf16_16x16x16_bf16}
inputs:
  a: {dtype: bf16, data: [[3]]}
  b: {dtype: bf16, data: [[1]]}
  c: {dtype: bf16, data: [[256]]}
expect:
  d: {data: [[258]]}
