name: mma-ragged
about: Sums of small integers never round, so every tail must be counted exactly once.
tags: [mma]
sweep: {GPU: [ieee, sm_80, sm_90, gfx942], T: [f16, bf16], M: [1, 17], K: [1, 33, 257]}
target: $GPU
op: matmul
inputs:
  a: {dtype: $T, shape: [$M, $K], fill: 2}
  b: {dtype: $T, shape: [$K, 65], fill: 5}
expect:
  d: {fill: "${K}0"}
---
name: mma-transposed-and-broadcast
about: Two matrices a, stored transposed, share one b and one row of c.
tags: [mma]
op: matmul
attrs: {transpose_a: true, transpose_b: true, out_dtype: bf16}
inputs:
  a: {dtype: bf16, data: [[[1, 2], [3, 4]], [[1, 0], [0, 1]]]}
  b: {dtype: bf16, data: [[5, 6], [7, 8]]}
  c: {dtype: f32, data: [100, 200]}
expect:
  d: {data: [[[123, 231], [134, 246]], [[105, 207], [106, 208]]]}
---
name: mma-wmma-strided
about: Loads, multiplies and stores through padded memory. Each element of d is 16 * 2 * 3 + 4, and so is the padding.
tags: [mma, fragments]
sweep: {SHAPE: [m16n16k16, m32n8k16, m8n32k16], LAYOUT: [row, col]}
target: sm_80
inputs:
  a: {dtype: f16, shape: [1600], fill: 2}
  b: {dtype: f16, shape: [1600], fill: 3}
  c: {dtype: f32, shape: [1600], fill: 4}
  memory: {dtype: f32, shape: [1600], fill: 100}
steps:
- op: fragment_load
  attrs:
    <<: &wmma {intrinsic: wmma.mma.sync.aligned.$LAYOUT.$LAYOUT.$SHAPE.f32.f32}
    operand: a
    stride: 48
  in: {matrix: a}
  out: {fragment: fa}
- {op: fragment_load, attrs: {<<: *wmma, operand: b, stride: 48, offset: 16}, in: {matrix: b}, out: {fragment: fb}}
- {op: fragment_load, attrs: {<<: *wmma, operand: c, layout: $LAYOUT}, in: {matrix: c}, out: {fragment: fc}}
- {op: mma, attrs: *wmma, in: {a: fa, b: fb, c: fc}, out: {d: fd}}
- op: fragment_store
  attrs: {<<: *wmma, operand: c, layout: $LAYOUT, stride: 48}
  in: {fragment: fd, init_matrix: memory}
expect:
  matrix: {fill: 100}
---
name: mma-fragment-from-columns
about: Lane l holds row l / 4, column l % 4, which lies at 3 + row + 10 * column.
tags: [mma, fragments]
target: sm_80
op: fragment_load
attrs: {intrinsic: mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64, operand: a, layout: col, stride: 10, offset: 3}
inputs:
  matrix: {dtype: f64, shape: [41], iota: true}
expect:
  fragment:
    data: [3, 13, 23, 33, 4, 14, 24, 34, 5, 15, 25, 35, 6, 16, 26, 36,
           7, 17, 27, 37, 8, 18, 28, 38, 9, 19, 29, 39, 10, 20, 30, 40]
---
name: mma-fragment-into-rows
about: Rows of four land five apart from element 1, and the gaps keep what they held.
tags: [mma, fragments]
target: sm_80
op: fragment_store
attrs: {intrinsic: mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64, operand: a, layout: row, stride: 5, offset: 1}
inputs:
  fragment: {dtype: f64, shape: [32, 1], iota: true}
  init_matrix: {dtype: f64, shape: [40], fill: -1}
expect:
  matrix:
    data: [-1, 0, 1, 2, 3, -1, 4, 5, 6, 7, -1, 8, 9, 10, 11, -1, 12, 13, 14, 15,
           -1, 16, 17, 18, 19, -1, 20, 21, 22, 23, -1, 24, 25, 26, 27, -1, 28, 29, 30, 31]
