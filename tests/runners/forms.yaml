# Paths of the runners' kernels that no case of the suite takes. Those tagged `portable` need no tensor core.
name: to-integer
tags: [portable]
sweep: {ROUNDING: [nearest_even, toward_zero, up, down, nearest_away]}
op: convert
attrs: {to: i16, rounding: $ROUNDING}
inputs:
  value: {dtype: f16, shape: [4000], random: {dist: bits, seed: 1}}
---
name: to-wide-integer
tags: [portable]
sweep: {T: [u32, i64]}
op: convert
attrs: {to: $T}
inputs:
  value: {dtype: f32, shape: [4000], random: {dist: bits, seed: 1}}
---
name: scatter-in-f64
tags: [portable]
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: add, accumulator: f64}
inputs:
  updates: {dtype: bf16, shape: [100, 8], random: {dist: normal, seed: 1}}
  indices: {dtype: i32, shape: [100], random: {dist: integers, high: 30, seed: 2}}
  original: {dtype: bf16, shape: [30, 8], fill: 1}
---
name: sparse-nvfp4-in-runs
about: A run starts further on in the scales that the instruction applies.
tags: [portable]
op: matmul
target: ieee
attrs: {k_splits: 2}
inputs:
  a: {dtype: f4e2m1fn, shape: [19, 160], random: {dist: normal, seed: 1}}
  b: {dtype: f4e2m1fn, shape: [320, 11], random: {dist: normal, seed: 2}}
  a_scale: {dtype: f8e4m3fn, shape: [19, 10], random: {dist: uniform, low: 0.01, high: 9, seed: 3}}
  b_scale: {dtype: f8e4m3fn, shape: [10, 11], random: {dist: uniform, low: 0.01, high: 9, seed: 4}}
  metadata: {dtype: u8, shape: [19, 40], random: {dist: integers, low: 12, high: 15, seed: 5}}
---
name: sparse-nvfp4-in-runs-on-blackwell
about: The same by tcgen05, as sm_103 spells it, and by mma.sp.
sweep: {GPU: [sm_103, sm_120]}
target: $GPU
op: matmul
attrs: {k_splits: 2}
inputs:
  a: {dtype: f4e2m1fn, shape: [19, 160], random: {dist: normal, seed: 1}}
  b: {dtype: f4e2m1fn, shape: [320, 11], random: {dist: normal, seed: 2}}
  a_scale: {dtype: f8e4m3fn, shape: [19, 10], random: {dist: uniform, low: 0.01, high: 9, seed: 3}}
  b_scale: {dtype: f8e4m3fn, shape: [10, 11], random: {dist: uniform, low: 0.01, high: 9, seed: 4}}
  metadata: {dtype: u8, shape: [19, 40], random: {dist: integers, low: 12, high: 15, seed: 5}}
---
name: attention-by-tcgen05
about: A block takes and frees its tensor memory for each product.
target: sm_100
op: attention
attrs: {recipe: flash2, kv_tile: 16, causal: top_left, intrinsic: tcgen05}
inputs:
  query: {dtype: f16, shape: [40, 24], random: {dist: normal, seed: 1}}
  key: {dtype: f16, shape: [40, 24], random: {dist: normal, seed: 2}}
  value: {dtype: f16, shape: [40, 20], random: {dist: normal, seed: 3}}
---
name: scaled-sparse-fragments
about: One instruction with every operand, of which b and its scales broadcast.
tags: [portable]
target: ieee
inputs:
  a: {dtype: f4e2m1fn, shape: [2, 32, 32], random: {dist: normal, seed: 1}}
  b: {dtype: f4e2m1fn, shape: [32, 32], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [2, 32, 4], random: {dist: normal, seed: 3}}
  of_rows: {dtype: f8e4m3fn, shape: [2, 16, 4], random: {dist: normal, seed: 4}}
  of_columns: {dtype: f8e4m3fn, shape: [4, 8], random: {dist: normal, seed: 5}}
  metadata: {dtype: u8, shape: [2, 32, 8], random: {dist: integers, low: 12, high: 15, seed: 6}}
steps:
- op: fragment_load
  attrs:
    <<: &unit
      intrinsic: mma.sp::ordered_metadata.sync.aligned.m16n8k128.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3
    operand: a_scale
  in: {matrix: of_rows}
  out: {fragment: a_scale}
- {op: fragment_load, attrs: {<<: *unit, operand: b_scale}, in: {matrix: of_columns}, out: {fragment: b_scale}}
- {op: mma, attrs: *unit}
