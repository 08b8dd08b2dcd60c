# Each answer is worked out from docs/scaled-products.md.
name: mma-sparse-gathers
about: 12 picks rows 0 and 3 of its group, and 9 rows 1 and 2. The NaNs are not picked.
tags: [mma]
sweep: {GPU: [ieee, sm_80, sm_90, gfx942, gfx1201]}
target: $GPU
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 4], data: [1, 2, 3, 4]}
  b: {dtype: f16, shape: [8, 1], data: [1, nan, nan, 10, nan, 100, 1000, nan]}
  metadata: {dtype: u8, shape: [1, 2], data: [12, 9]}
expect:
  d: {data: [4321]}
---
name: mma-sparse-tf32
about: tf32 keeps one of two. 14 picks the second, and 4 the first.
tags: [mma]
target: sm_90
op: matmul
attrs: {intrinsic: tf32}
inputs:
  a: {dtype: f32, shape: [1, 2], data: [1, 2]}
  b: {dtype: f32, shape: [4, 1], data: [nan, 10, 100, nan]}
  metadata: {dtype: u8, shape: [1, 2], data: [14, 4]}
expect:
  d: {data: [210]}
---
name: mma-sparse-fp4-pairs
about: 13 picks pairs 1 and 3, which are rows 2, 3, 6 and 7. The sum 1 + 1 + 6 - 4 is then doubled.
tags: [mma]
sweep: {GPU: [sm_100, sm_120]}
target: $GPU
op: matmul
inputs:
  a: {dtype: f4e2m1fn, shape: [1, 4], data: [1, 2, 3, 4]}
  b: {dtype: f4e2m1fn, shape: [8, 1], data: [6, 6, 1, 0.5, 6, 6, 2, -1]}
  a_scale: {dtype: f8e8m0fnu, data: [[2]]}
  metadata: {dtype: u8, data: [[13]]}
expect:
  d: {data: [8]}
---
name: mma-sparse-one-block
about: All 16 stored products share a block, so the last two are cut off by the first two, which cancel. Dense steps would keep them.
tags: [mma]
target: sm_90
op: matmul
inputs:
  a: {dtype: f16, shape: [1, 16], data: [8192, -8192, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1]}
  b: {dtype: f16, shape: [32, 1], data: [8192, 8192, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1]}
  metadata: {dtype: u8, shape: [1, 8], fill: 4}
expect:
  d: {data: [0]}
---
name: mma-sparse-fragments
about: Every group picks rows 1 and 3, and b's row k holds 8 * k + n. So column n gets 8 * (1 + 3 + ... + 15) + 8 * n.
tags: [mma]
inputs:
  a: {dtype: f16, shape: [32, 4], fill: 1}
  matrix: {dtype: f16, shape: [16, 8], iota: true}
  c: {dtype: f32, shape: [32, 4], fill: 0}
  metadata: {dtype: u8, shape: [32, 8], fill: 13}
steps:
- {op: fragment_load, attrs: {intrinsic: &i 'mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32', operand: b}, out: {fragment: b}}
- {op: mma, attrs: {intrinsic: *i}}
- {op: fragment_store, attrs: {intrinsic: *i}, in: {fragment: d}, out: {matrix: product}}
expect:
  product:
    data: [
      512, 520, 528, 536, 544, 552, 560, 568, 512, 520, 528, 536, 544, 552, 560, 568,
      512, 520, 528, 536, 544, 552, 560, 568, 512, 520, 528, 536, 544, 552, 560, 568,
      512, 520, 528, 536, 544, 552, 560, 568, 512, 520, 528, 536, 544, 552, 560, 568,
      512, 520, 528, 536, 544, 552, 560, 568, 512, 520, 528, 536, 544, 552, 560, 568,
      512, 520, 528, 536, 544, 552, 560, 568, 512, 520, 528, 536, 544, 552, 560, 568,
      512, 520, 528, 536, 544, 552, 560, 568, 512, 520, 528, 536, 544, 552, 560, 568,
      512, 520, 528, 536, 544, 552, 560, 568, 512, 520, 528, 536, 544, 552, 560, 568,
      512, 520, 528, 536, 544, 552, 560, 568, 512, 520, 528, 536, 544, 552, 560, 568]
