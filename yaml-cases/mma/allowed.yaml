# For kernels that choose their own instruction and order. No expectations: runners check these cases.
name: mma-allowed
about: Ragged sides and a result in the inputs' dtype, as a library's product has it.
tags: [mma, random]
sweep: {T: [f16, bf16, f32], M: [1, 19], K: [7, 300]}
compare: allowed
op: matmul
attrs: {out_dtype: $T}
inputs:
  a: {dtype: $T, shape: [$M, $K], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [$K, 41], random: {dist: normal, seed: 2}}
---
name: mma-allowed-batched
about: Batches broadcast from both sides, and the terms do not cancel.
tags: [mma, random]
sweep: {T: [f16, bf16], TRANSPOSED: [false, true]}
compare: allowed
op: matmul
attrs: {transpose_a: $TRANSPOSED, transpose_b: $TRANSPOSED, out_dtype: $T}
inputs:
  a: {dtype: $T, shape: [2, 1, 21, 21], random: {dist: uniform, seed: 1}}
  b: {dtype: $T, shape: [3, 21, 21], random: {dist: uniform, seed: 2}}
