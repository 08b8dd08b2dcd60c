# tests/suite/matrix_model.py works out the expected bits, from the rules of docs/targets.md.
name: mma-scaled-random-mx
about: Ragged tiles with MX scales, and a transposed b.
tags: [mma]
sweep: {T: [f8e4m3fn, f6e3m2fn, f4e2m1fn]}
target: sm_120
op: matmul
attrs: {transpose_b: true}
inputs:
  a: {dtype: $T, shape: [19, 96], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [11, 96], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [19, 11], random: {dist: normal, seed: 3}}
  a_scale: {dtype: f8e8m0fnu, shape: [19, 3], random: {dist: uniform, low: 0.01, high: 9, seed: 4}}
  b_scale: {dtype: f8e8m0fnu, shape: [11, 3], random: {dist: uniform, low: 0.01, high: 9, seed: 5}}
expect:
  d: {file: expected.safetensors, key: "mma-scaled-random-mx-T=${T}"}
---
name: mma-scaled-random-nvfp4
about: Batches of NVFP4, with swizzled scales for a.
tags: [mma]
target: sm_120
op: matmul
attrs: {a_scale_layout: 128x4}
inputs:
  a: {dtype: f4e2m1fn, shape: [2, 19, 96], random: {dist: normal, seed: 1}}
  b: {dtype: f4e2m1fn, shape: [96, 11], random: {dist: normal, seed: 2}}
  a_scale: {dtype: f8e4m3fn, shape: [2, 1024], random: {dist: uniform, low: 0.01, high: 9, seed: 4}}
  b_scale: {dtype: f8e4m3fn, shape: [6, 11], random: {dist: uniform, low: 0.01, high: 9, seed: 5}}
expect:
  d: {file: expected.safetensors, key: mma-scaled-random-nvfp4}
---
name: mma-f8f6f4-random
about: fp4 and fp6 in bytes, without scales.
tags: [mma]
sweep: {T: [f32, f16]}
target: sm_120
op: matmul
inputs:
  a: {dtype: f4e2m1fn, shape: [19, 40], random: {dist: normal, seed: 1}}
  b: {dtype: f6e2m3fn, shape: [40, 11], random: {dist: normal, seed: 2}}
  c: {dtype: $T, shape: [19, 11], random: {dist: normal, seed: 3}}
expect:
  d: {file: expected.safetensors, key: "mma-f8f6f4-random-T=${T}"}
---
name: mma-sparse-random
about: Ragged tiles, and a last instruction that is partly padding.
tags: [mma]
sweep: {T: [f16, bf16, f8e4m3fn]}
target: sm_90
op: matmul
inputs:
  a: {dtype: $T, shape: [19, 44], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [88, 11], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [19, 11], random: {dist: normal, seed: 3}}
  metadata: {dtype: u8, shape: [19, 22], random: {dist: integers, low: 12, high: 15, seed: 9}}
expect:
  d: {file: expected.safetensors, key: "mma-sparse-random-T=${T}"}
---
name: mma-sparse-random-wgmma
about: The same on a warpgroup.
tags: [mma]
sweep: {T: [f16, f8e4m3fn]}
target: sm_90
op: matmul
attrs: {intrinsic: wgmma}
inputs:
  a: {dtype: $T, shape: [67, 44], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [88, 11], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [67, 11], random: {dist: normal, seed: 3}}
  metadata: {dtype: u8, shape: [67, 22], random: {dist: integers, low: 12, high: 15, seed: 9}}
expect:
  d: {file: expected.safetensors, key: "mma-sparse-random-wgmma-T=${T}"}
---
name: mma-sparse-random-nvfp4
about: A scale covers 16 stored values, and 32 rows of b.
tags: [mma]
target: sm_120
op: matmul
inputs:
  a: {dtype: f4e2m1fn, shape: [19, 96], random: {dist: normal, seed: 1}}
  b: {dtype: f4e2m1fn, shape: [192, 11], random: {dist: normal, seed: 2}}
  a_scale: {dtype: f8e4m3fn, shape: [19, 6], random: {dist: uniform, low: 0.01, high: 9, seed: 3}}
  b_scale: {dtype: f8e4m3fn, shape: [6, 11], random: {dist: uniform, low: 0.01, high: 9, seed: 4}}
  metadata: {dtype: u8, shape: [19, 24], random: {dist: integers, low: 12, high: 15, seed: 9}}
expect:
  d: {file: expected.safetensors, key: mma-sparse-random-nvfp4}
---
name: mma-tcgen05-random
about: Two ragged tiles each way, and a last instruction that is partly padding.
tags: [mma]
sweep: {T: [f16, bf16, f8e5m2]}
target: sm_100
op: matmul
attrs: {intrinsic: tcgen05}
inputs:
  a: {dtype: $T, shape: [131, 40], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [40, 19], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [131, 19], random: {dist: normal, seed: 3}}
expect:
  d: {file: expected.safetensors, key: "mma-tcgen05-random-T=${T}"}
---
name: mma-tcgen05-random-tf32
about: The low 13 bits of each factor are ignored.
tags: [mma]
target: sm_100
op: matmul
attrs: {intrinsic: 'tcgen05.mma.cta_group::1.kind::tf32'}
inputs:
  a: {dtype: f32, shape: [35, 20], random: {dist: normal, seed: 1}}
  b: {dtype: f32, shape: [20, 11], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [35, 11], random: {dist: normal, seed: 3}}
expect:
  d: {file: expected.safetensors, key: mma-tcgen05-random-tf32}
---
name: mma-tcgen05-random-bytes
about: A signed factor meets an unsigned one.
tags: [mma]
target: sm_100
op: matmul
attrs: {intrinsic: tcgen05}
inputs:
  a: {dtype: i8, shape: [35, 40], random: {dist: bits, seed: 1}}
  b: {dtype: u8, shape: [40, 11], random: {dist: bits, seed: 2}}
  c: {dtype: i32, shape: [35, 11], random: {dist: bits, seed: 3}}
expect:
  d: {file: expected.safetensors, key: mma-tcgen05-random-bytes}
---
name: mma-tcgen05-random-f8f6f4
about: fp4 and fp6 lie in shared memory without gaps, 16 values to a chunk.
tags: [mma]
sweep: {T: [f32, f16]}
target: sm_100
op: matmul
attrs: {intrinsic: tcgen05}
inputs:
  a: {dtype: f4e2m1fn, shape: [35, 40], random: {dist: normal, seed: 1}}
  b: {dtype: f6e2m3fn, shape: [40, 11], random: {dist: normal, seed: 2}}
  c: {dtype: $T, shape: [35, 11], random: {dist: normal, seed: 3}}
expect:
  d: {file: expected.safetensors, key: "mma-tcgen05-random-f8f6f4-T=${T}"}
---
name: mma-tcgen05-random-mx
about: The rows fill all four columns of scales in tensor memory.
tags: [mma]
sweep: {T: [f8e4m3fn, f6e3m2fn, f4e2m1fn]}
target: sm_100
op: matmul
attrs: {intrinsic: tcgen05}
inputs:
  a: {dtype: $T, shape: [101, 96], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [96, 11], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [101, 11], random: {dist: normal, seed: 3}}
  a_scale: {dtype: f8e8m0fnu, shape: [101, 3], random: {dist: uniform, low: 0.01, high: 9, seed: 4}}
  b_scale: {dtype: f8e8m0fnu, shape: [3, 11], random: {dist: uniform, low: 0.01, high: 9, seed: 5}}
expect:
  d: {file: expected.safetensors, key: "mma-tcgen05-random-mx-T=${T}"}
---
name: mma-tcgen05-random-sparse
about: Rows of 16-bit values share their lanes of metadata, and rows of bytes do not.
tags: [mma]
sweep: {T: [f16, f8e4m3fn]}
target: sm_100
op: matmul
attrs: {intrinsic: tcgen05}
inputs:
  a: {dtype: $T, shape: [35, 44], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [88, 11], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [35, 11], random: {dist: normal, seed: 3}}
  metadata: {dtype: u8, shape: [35, 22], random: {dist: integers, low: 12, high: 15, seed: 9}}
expect:
  d: {file: expected.safetensors, key: "mma-tcgen05-random-sparse-T=${T}"}
---
name: mma-tcgen05-random-sparse-nvfp4
about: Four scales and 16 groups of metadata for each instruction.
tags: [mma]
target: sm_100
op: matmul
attrs: {intrinsic: tcgen05}
inputs:
  a: {dtype: f4e2m1fn, shape: [35, 96], random: {dist: normal, seed: 1}}
  b: {dtype: f4e2m1fn, shape: [192, 11], random: {dist: normal, seed: 2}}
  a_scale: {dtype: f8e4m3fn, shape: [35, 6], random: {dist: uniform, low: 0.01, high: 9, seed: 3}}
  b_scale: {dtype: f8e4m3fn, shape: [6, 11], random: {dist: uniform, low: 0.01, high: 9, seed: 4}}
  metadata: {dtype: u8, shape: [35, 24], random: {dist: integers, low: 12, high: 15, seed: 9}}
expect:
  d: {file: expected.safetensors, key: mma-tcgen05-random-sparse-nvfp4}
