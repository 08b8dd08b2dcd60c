name: attention-worked-recipes
about: >
  Each recipe, tile size and order of tiles gives other bits here. They are worked out in exact fractions by
  tests/suite/attention_model.py, which shares no code with the interpreter.
tags: [attention]
target: ieee
inputs:
  query:
    dtype: f16
    data: [[2.375, -0.5], [0.25, 1.625], [-2.375, 1.125]]
  key:
    dtype: f16
    data: [[-0.625, -2.125], [-1.25, -1.625], [0.375, 1.25], [-0.625, 0.5], [1.75, -1.75], [2, -0.625], [-2.5,
      -0.875], [0.75, -0.375], [-1.125, 0.5], [-1.25, -2], [-1.5, 2.375], [2.375, 1], [-1.5, -1.5], [-2.5, -2.5],
      [-0.875, -0.875], [-1.25, -1.25], [-0.25, 0], [-1, 1.75], [2.5, -0.875], [-1.125, -1], [0.5, -0.125], [-2.375,
      0.375], [0.75, -1.25], [-1.375, -0.5]]
  value:
    dtype: f16
    data: [[-2.5, -0.375], [-0.625, 1.75], [1.625, -3], [1.75, 2.375], [2.625, -0.375], [-2.5, -0.625], [-0.25,
      -0.625], [0.75, 2.5], [-0.5, -1.625], [0.75, 0.75], [2.625, -1.625], [-2.625, -1], [-2.875, 2.875], [-0.25,
      0.125], [-2.875, 1.375], [0.25, -0.125], [0, 1.625], [-3, 0.5], [-2.75, 2.625], [-1.625, 1.875], [-1.5,
      -2.125], [3, -1.125], [0.625, -0.25], [1, -0.25]]
steps:
- op: attention
  attrs: {recipe: iree, kv_tile: 8, scale: 0.75, exp2: exact, out_dtype: f32}
  out: {result: iree_8}
- op: attention
  attrs: {recipe: iree, kv_tile: 16, scale: 0.75, exp2: exact, out_dtype: f32}
  out: {result: iree_16}
- op: attention
  attrs: {recipe: iree, kv_tile: 24, scale: 0.75, exp2: exact, out_dtype: f32}
  out: {result: iree_24}
- op: attention
  attrs: {recipe: flash2, kv_tile: 8, scale: 0.75, exp2: exact, out_dtype: f32}
  out: {result: flash2_8}
- op: attention
  attrs: {recipe: flash2, kv_tile: 16, scale: 0.75, exp2: exact, out_dtype: f32}
  out: {result: flash2_16}
- op: attention
  attrs: {recipe: flash2, kv_tile: 24, scale: 0.75, exp2: exact, out_dtype: f32}
  out: {result: flash2_24}
- op: attention
  attrs: {recipe: flash2, kv_tile: 8, fuse_scale: false, scale: 0.75, exp2: exact, out_dtype: f32}
  out: {result: unfused_8}
expect:
  iree_8: {bits: [[0xbfd23a44, 0x3f5384ee], [0x3e6774ad, 0xbf5a5c7b], [0x3fb6886b, 0xbf5b8c0e]]}
  iree_16: {bits: [[0xbfd23859, 0x3f538505], [0x3e676952, 0xbf5a5a5f], [0x3fb68869, 0xbf5b8bd5]]}
  iree_24: {bits: [[0xbfd233f8, 0x3f538372], [0x3e676952, 0xbf5a5a5f], [0x3fb68869, 0xbf5b8bd5]]}
  flash2_8: {bits: [[0xbfd235d8, 0x3f537932], [0x3e67b47c, 0xbf5a746d], [0x3fb68bcb, 0xbf5b9a3f]]}
  flash2_16: {bits: [[0xbfd235d8, 0x3f537931], [0x3e67b47e, 0xbf5a746e], [0x3fb68bcd, 0xbf5b9a40]]}
  flash2_24: {bits: [[0xbfd235d8, 0x3f537932], [0x3e67b60e, 0xbf5a756c], [0x3fb68a2f, 0xbf5b974d]]}
  unfused_8: {bits: [[0xbfd235d8, 0x3f537932], [0x3e67b47c, 0xbf5a746d], [0x3fb68bca, 0xbf5b9a3e]]}
---
name: attention-pytorch-keeps-subnormals
about: >
  With scale = ln 2, c is 1, and the second key's weight is 2^-130. PyTorch's build keeps it, as the square of exp2(-65),
  and it brings in 2^-130 of the value 2^120. Fast math flushes it.
tags: [attention]
target: sm_90
inputs:
  query: {dtype: bf16, data: [[1]]}
  key: {dtype: bf16, data: [[0], [-130]]}
  value: {dtype: bf16, data: [[0], [0x1p120]]}
steps:
- {op: attention, attrs: {recipe: pytorch, scale: 0.69314718}, out: {result: kept}}
- {op: attention, attrs: {recipe: flash2, scale: 0.69314718}, out: {result: flushed}}
expect:
  kept: {data: [[0x1p-10]]}
  flushed: {data: [[0]]}
---
name: attention-pytorch-divides-exactly
about: >
  Equal scores give the sum N, and the values add up to 1. So the result is the correctly rounded 1 / N.
tags: [attention]
target: sm_90
op: attention
attrs: {recipe: pytorch, causal: top_left, out_dtype: f32}
inputs:
  query: {dtype: f16, shape: [16, 1], fill: 0}
  key: {dtype: f16, shape: [16, 1], fill: 0}
  value: {dtype: f16, shape: [16, 1], data: [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]}
expect:
  result:
    data: [1, 0.5, 0.333333333333, 0.25, 0.2, 0.166666666667, 0.142857142857, 0.125, 0.111111111111, 0.1,
           0.0909090909091, 0.0833333333333, 0.0769230769231, 0.0714285714286, 0.0666666666667, 0.0625]
    shape: [16, 1]
