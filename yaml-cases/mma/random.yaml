# No expectations: runners check these cases against the interpreter.
name: mma-random
about: Every side is ragged, and nearly every sum rounds.
tags: [mma, random]
sweep: {T: [f16, bf16], M: [1, 19], N: [1, 41], K: [7, 70]}
op: matmul
inputs:
  a: {dtype: $T, shape: [$M, $K], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [$K, $N], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [$M, $N], random: {dist: normal, seed: 3}}
---
name: mma-random-binades
about: Terms of very different sizes, so that alignment cuts them.
tags: [mma, random]
sweep: {T: [f16, bf16], LOW: [-3, -12, -24]}
op: matmul
inputs:
  a: {dtype: $T, shape: [24, 48], random: {dist: binades, low: $LOW, high: 4, seed: 1}}
  b: {dtype: $T, shape: [48, 24], random: {dist: binades, low: $LOW, high: 4, seed: 2}}
  c: {dtype: f32, shape: [24, 24], random: {dist: binades, low: $LOW, high: 8, seed: 3}}
---
name: mma-random-edges
about: Zeros, subnormals, the largest values, Inf and NaN, two products at a time.
tags: [mma, random]
sweep: {T: [f16, bf16]}
op: matmul
inputs:
  a: {dtype: $T, shape: [48, 2], random: {dist: edges, seed: 1}}
  b: {dtype: $T, shape: [2, 48], random: {dist: edges, seed: 2}}
  c: {dtype: f32, shape: [48, 48], random: {dist: edges, seed: 3}}
---
name: mma-random-f16-accumulator
about: The sum rounds to f16 as it goes; the small terms reach its subnormals.
tags: [mma, random]
sweep: {LOW: [-2, -14], K: [8, 45]}
op: matmul
inputs:
  a: {dtype: f16, shape: [17, $K], random: {dist: binades, low: $LOW, high: 1, seed: 1}}
  b: {dtype: f16, shape: [$K, 17], random: {dist: binades, low: $LOW, high: 1, seed: 2}}
  c: {dtype: f16, shape: [17, 17], random: {dist: binades, low: -20, high: 1, seed: 3}}
---
name: mma-random-batched
about: Batches broadcast from both sides, and d is rounded once at the end.
tags: [mma, random]
sweep: {T: [f16, bf16], TRANSPOSE_A: [false, true], TRANSPOSE_B: [false, true]}
op: matmul
attrs: {transpose_a: $TRANSPOSE_A, transpose_b: $TRANSPOSE_B, out_dtype: $T}
inputs:
  a: {dtype: $T, shape: [2, 1, 21, 21], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [3, 21, 21], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [21], random: {dist: normal, seed: 3}}
---
name: mma-random-other-floats
tags: [mma, random]
sweep: {T: [f8e4m3fn, f8e5m2, f32, f64]}
op: matmul
inputs:
  a: {dtype: $T, shape: [18, 40], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [40, 10], random: {dist: normal, seed: 2}}
---
name: mma-random-integers
tags: [mma, random]
sweep: {T: [i8, u8]}
op: matmul
inputs:
  a: {dtype: $T, shape: [18, 40], random: {dist: bits, seed: 1}}
  b: {dtype: i8, shape: [40, 10], random: {dist: bits, seed: 2}}
  c: {dtype: i32, shape: [18, 10], random: {dist: bits, seed: 3}}
---
name: mma-random-split
about: Runs of whole instructions, of which the last is short, and a promotion inside each.
tags: [mma, random]
op: matmul
attrs: {k_splits: 3, partial_dtype: bf16, promote_every: 32}
inputs:
  a: {dtype: f16, shape: [2, 18, 150], random: {dist: normal, seed: 1}}
  b: {dtype: f16, shape: [150, 10], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [10], random: {dist: normal, seed: 3}}
---
name: mma-random-block-scales
about: f32 scales for blocks of k, which cut instructions apart and end in a short one. The fp4 weights are widened.
tags: [mma, random]
sweep: {ORDER: [together, a_first, b_first]}
op: matmul
attrs: {scale_block: 24, scale_order: $ORDER}
inputs:
  a: {dtype: bf16, shape: [2, 18, 80], random: {dist: normal, seed: 1}}
  b: {dtype: f4e2m1fn, shape: [80, 30], random: {dist: normal, seed: 2}}
  c: {dtype: bf16, shape: [30], random: {dist: normal, seed: 3}}
  a_scale: {dtype: f32, shape: [2, 18, 4], random: {dist: uniform, low: 0.1, high: 3, seed: 4}}
  b_scale: {dtype: f32, shape: [4, 2], random: {dist: uniform, low: 0.1, high: 3, seed: 5}}
  alpha: {dtype: f32, data: 0.7}
---
name: mma-random-sparse-split
about: Each run starts further on in a, in its metadata, and twice as far in b.
tags: [mma, random]
op: matmul
attrs: {k_splits: 2}
inputs:
  a: {dtype: f16, shape: [18, 44], random: {dist: normal, seed: 1}}
  b: {dtype: f16, shape: [88, 10], random: {dist: normal, seed: 2}}
  metadata: {dtype: u8, shape: [18, 22], random: {dist: integers, low: 12, high: 15, seed: 3}}
