# Each answer is worked out in its `about`, or is plain from the inputs.
name: map-scatter-transpose
about: Rows become columns.
tags: [map_scatter]
sweep: {T: [f16, bf16, f32]}
op: map_scatter
attrs: {mapping: [i1, i0]}
inputs:
  input: {dtype: $T, shape: [2, 3], iota: true}
  output: {dtype: $T, shape: [3, 2], fill: -1}
expect:
  result: {data: [[0, 3], [1, 4], [2, 5]]}
---
name: map-scatter-ragged-tiles
about: Five elements in tiles of four; the padding keeps its value.
tags: [map_scatter]
sweep: {T: [f16, bf16]}
op: map_scatter
attrs: {mapping: [i0 / 4, i0 % 4]}
inputs:
  input: {dtype: $T, shape: [5], iota: true}
  output: {dtype: $T, shape: [2, 4], fill: -1}
expect:
  result: {data: [[0, 1, 2, 3], [4, -1, -1, -1]]}
---
name: map-scatter-swizzle
about: The XOR swizzle of shared memory.
tags: [map_scatter]
sweep: {T: [f16, bf16]}
op: map_scatter
attrs: {mapping: [i0, i1 ^ i0]}
inputs:
  input: {dtype: $T, shape: [2, 4], iota: true}
  output: {dtype: $T, shape: [2, 4], fill: -1}
expect:
  result: {data: [[0, 1, 2, 3], [5, 4, 7, 6]]}
---
name: map-scatter-masked-tail
about: Masked elements may map out of range, or divide by zero.
tags: [map_scatter]
sweep: {T: [f16, bf16]}
op: map_scatter
attrs: {mapping: [6 / i0 - 2], mask: i0 > 1 && i0 < 4}
inputs:
  input: {dtype: $T, shape: [9], iota: true}
  output: {dtype: $T, shape: [3], fill: -1}
expect:
  result: {data: [3, 2, -1]}
---
name: map-scatter-long
about: Many runs, the last one short.
tags: [map_scatter]
sweep: {T: [f16, bf16]}
op: map_scatter
attrs: {mapping: [(i0 * 37 + i1 + 500) % 1073]}
inputs:
  input: {dtype: $T, shape: [29, 37], fill: 4}
  output: {dtype: $T, shape: [1073], fill: -1}
expect:
  result: {fill: 4}
---
name: map-scatter-copies-bits
about: Signalling NaNs, subnormals and -0 move unchanged.
tags: [map_scatter]
sweep: {T: [f16, bf16]}
op: map_scatter
attrs: {mapping: [3 - i0]}
inputs:
  input: {dtype: $T, bits: [0x7f81, 0x7c01, 0x0001, 0x8000]}
  output: {dtype: $T, shape: [4], fill: 1}
expect:
  result: {bits: [0x8000, 0x0001, 0x7c01, 0x7f81]}
