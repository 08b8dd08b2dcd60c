# The sparse instructions of Ampere to Hopper, whose arithmetic is assumed. They take the target of the device that runs them.
name: sparse-f16
about: Sparse f16 into f32, with each valid nibble.
tags: [mma]
sweep:
  I:
  - 'mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32'
  - 'mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32'
  - 'wgmma.mma_async.sp.sync.aligned.m64n16k32.f32.f16.f16'
inputs:
  a_close: {dtype: f16, shape: [64, 64], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: f16, shape: [128, 16], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -1, high: 4, seed: 3}}
  metadata_close: {dtype: u8, shape: [64, 32], random: {dist: integers, low: 12, high: 15, seed: 20}}
  a_wide: {dtype: f16, shape: [64, 64], random: {dist: binades, low: -14, high: 8, seed: 4}}
  b_wide: {dtype: f16, shape: [128, 16], random: {dist: binades, low: -14, high: 8, seed: 5}}
  c_wide: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -14, high: 10, seed: 6}}
  metadata_wide: {dtype: u8, shape: [64, 32], random: {dist: integers, low: 8, high: 10, seed: 21}}
  a_tiny: {dtype: f16, shape: [64, 64], random: {dist: binades, low: -24, high: -10, seed: 7}}
  b_tiny: {dtype: f16, shape: [128, 16], random: {dist: binades, low: -24, high: -10, seed: 8}}
  c_tiny: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -50, high: -20, seed: 9}}
  metadata_tiny: {dtype: u8, shape: [64, 32], fill: 4}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close, metadata: metadata_close}, out: {d: close}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide, metadata: metadata_wide}, out: {d: wide}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny, metadata: metadata_tiny}, out: {d: tiny}, attrs: {intrinsic: "$I"}}
---
name: sparse-f16-f16
about: Sparse f16 into f16, with each valid nibble.
tags: [mma]
sweep:
  I:
  - 'mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f16.f16.f16.f16'
  - 'mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16'
  - 'wgmma.mma_async.sp.sync.aligned.m64n16k32.f16.f16.f16'
inputs:
  a_close: {dtype: f16, shape: [64, 64], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: f16, shape: [128, 16], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: f16, shape: [64, 16], random: {dist: binades, low: -1, high: 4, seed: 3}}
  metadata_close: {dtype: u8, shape: [64, 32], random: {dist: integers, low: 12, high: 15, seed: 20}}
  a_wide: {dtype: f16, shape: [64, 64], random: {dist: binades, low: -10, high: 4, seed: 4}}
  b_wide: {dtype: f16, shape: [128, 16], random: {dist: binades, low: -10, high: 4, seed: 5}}
  c_wide: {dtype: f16, shape: [64, 16], random: {dist: binades, low: -14, high: 10, seed: 6}}
  metadata_wide: {dtype: u8, shape: [64, 32], random: {dist: integers, low: 8, high: 10, seed: 21}}
  a_tiny: {dtype: f16, shape: [64, 64], random: {dist: binades, low: -14, high: -8, seed: 7}}
  b_tiny: {dtype: f16, shape: [128, 16], random: {dist: binades, low: -14, high: -8, seed: 8}}
  c_tiny: {dtype: f16, shape: [64, 16], random: {dist: binades, low: -24, high: -14, seed: 9}}
  metadata_tiny: {dtype: u8, shape: [64, 32], fill: 4}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close, metadata: metadata_close}, out: {d: close}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide, metadata: metadata_wide}, out: {d: wide}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny, metadata: metadata_tiny}, out: {d: tiny}, attrs: {intrinsic: "$I"}}
---
name: sparse-bf16
about: Sparse bf16 into f32, with each valid nibble.
tags: [mma]
sweep:
  I:
  - 'mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.bf16.bf16.f32'
  - 'mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32'
  - 'wgmma.mma_async.sp.sync.aligned.m64n16k32.f32.bf16.bf16'
inputs:
  a_close: {dtype: bf16, shape: [64, 64], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: bf16, shape: [128, 16], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -1, high: 4, seed: 3}}
  metadata_close: {dtype: u8, shape: [64, 32], random: {dist: integers, low: 12, high: 15, seed: 20}}
  a_wide: {dtype: bf16, shape: [64, 64], random: {dist: binades, low: -14, high: 8, seed: 4}}
  b_wide: {dtype: bf16, shape: [128, 16], random: {dist: binades, low: -14, high: 8, seed: 5}}
  c_wide: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -14, high: 10, seed: 6}}
  metadata_wide: {dtype: u8, shape: [64, 32], random: {dist: integers, low: 8, high: 10, seed: 21}}
  a_tiny: {dtype: bf16, shape: [64, 64], random: {dist: binades, low: -75, high: -62, seed: 7}}
  b_tiny: {dtype: bf16, shape: [128, 16], random: {dist: binades, low: -75, high: -62, seed: 8}}
  c_tiny: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -149, high: -124, seed: 9}}
  metadata_tiny: {dtype: u8, shape: [64, 32], fill: 4}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close, metadata: metadata_close}, out: {d: close}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide, metadata: metadata_wide}, out: {d: wide}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny, metadata: metadata_tiny}, out: {d: tiny}, attrs: {intrinsic: "$I"}}
---
name: sparse-tf32
about: Sparse f32 into f32, with each valid nibble.
tags: [mma]
sweep:
  I:
  - 'mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f32.tf32.tf32.f32'
  - 'mma.sp::ordered_metadata.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32'
  - 'wgmma.mma_async.sp.sync.aligned.m64n16k16.f32.tf32.tf32'
inputs:
  a_close: {dtype: f32, shape: [64, 64], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: f32, shape: [128, 16], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -1, high: 4, seed: 3}}
  metadata_close: {dtype: u8, shape: [64, 64], fill: 14}
  a_wide: {dtype: f32, shape: [64, 64], random: {dist: binades, low: -14, high: 8, seed: 4}}
  b_wide: {dtype: f32, shape: [128, 16], random: {dist: binades, low: -14, high: 8, seed: 5}}
  c_wide: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -14, high: 10, seed: 6}}
  metadata_wide: {dtype: u8, shape: [64, 64], fill: 4}
  a_tiny: {dtype: f32, shape: [64, 64], random: {dist: binades, low: -75, high: -62, seed: 7}}
  b_tiny: {dtype: f32, shape: [128, 16], random: {dist: binades, low: -75, high: -62, seed: 8}}
  c_tiny: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -149, high: -124, seed: 9}}
  metadata_tiny: {dtype: u8, shape: [64, 64], fill: 14}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close, metadata: metadata_close}, out: {d: close}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide, metadata: metadata_wide}, out: {d: wide}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny, metadata: metadata_tiny}, out: {d: tiny}, attrs: {intrinsic: "$I"}}
---
name: sparse-e4m3
about: Sparse f8e4m3fn into f32, with each valid nibble.
tags: [mma]
sweep:
  I:
  - 'mma.sp::ordered_metadata.sync.aligned.m16n8k64.row.col.f32.e4m3.e4m3.f32'
  - 'wgmma.mma_async.sp.sync.aligned.m64n16k64.f32.e4m3.e4m3'
inputs:
  a_close: {dtype: f8e4m3fn, shape: [64, 64], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: f8e4m3fn, shape: [128, 16], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -1, high: 4, seed: 3}}
  metadata_close: {dtype: u8, shape: [64, 32], random: {dist: integers, low: 12, high: 15, seed: 20}}
  a_wide: {dtype: f8e4m3fn, shape: [64, 64], random: {dist: binades, low: -9, high: 8, seed: 4}}
  b_wide: {dtype: f8e4m3fn, shape: [128, 16], random: {dist: binades, low: -9, high: 8, seed: 5}}
  c_wide: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -14, high: 10, seed: 6}}
  metadata_wide: {dtype: u8, shape: [64, 32], random: {dist: integers, low: 8, high: 10, seed: 21}}
  a_tiny: {dtype: f8e4m3fn, shape: [64, 64], random: {dist: binades, low: -9, high: -5, seed: 7}}
  b_tiny: {dtype: f8e4m3fn, shape: [128, 16], random: {dist: binades, low: -9, high: -5, seed: 8}}
  c_tiny: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -24, high: -10, seed: 9}}
  metadata_tiny: {dtype: u8, shape: [64, 32], fill: 4}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close, metadata: metadata_close}, out: {d: close}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide, metadata: metadata_wide}, out: {d: wide}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny, metadata: metadata_tiny}, out: {d: tiny}, attrs: {intrinsic: "$I"}}
---
name: sparse-e5m2
about: Sparse f8e5m2 into f32, with each valid nibble.
tags: [mma]
sweep:
  I:
  - 'mma.sp::ordered_metadata.sync.aligned.m16n8k64.row.col.f32.e5m2.e5m2.f32'
  - 'wgmma.mma_async.sp.sync.aligned.m64n16k64.f32.e5m2.e5m2'
inputs:
  a_close: {dtype: f8e5m2, shape: [64, 64], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: f8e5m2, shape: [128, 16], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -1, high: 4, seed: 3}}
  metadata_close: {dtype: u8, shape: [64, 32], random: {dist: integers, low: 12, high: 15, seed: 20}}
  a_wide: {dtype: f8e5m2, shape: [64, 64], random: {dist: binades, low: -14, high: 14, seed: 4}}
  b_wide: {dtype: f8e5m2, shape: [128, 16], random: {dist: binades, low: -14, high: 14, seed: 5}}
  c_wide: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -14, high: 10, seed: 6}}
  metadata_wide: {dtype: u8, shape: [64, 32], random: {dist: integers, low: 8, high: 10, seed: 21}}
  a_tiny: {dtype: f8e5m2, shape: [64, 64], random: {dist: binades, low: -16, high: -12, seed: 7}}
  b_tiny: {dtype: f8e5m2, shape: [128, 16], random: {dist: binades, low: -16, high: -12, seed: 8}}
  c_tiny: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -40, high: -24, seed: 9}}
  metadata_tiny: {dtype: u8, shape: [64, 32], fill: 4}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close, metadata: metadata_close}, out: {d: close}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide, metadata: metadata_wide}, out: {d: wide}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny, metadata: metadata_tiny}, out: {d: tiny}, attrs: {intrinsic: "$I"}}
---
name: sparse-e4m3-f16
about: Sparse f8e4m3fn into f16, with each valid nibble.
tags: [mma]
sweep:
  I:
  - 'wgmma.mma_async.sp.sync.aligned.m64n16k64.f16.e4m3.e4m3'
inputs:
  a_close: {dtype: f8e4m3fn, shape: [64, 64], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: f8e4m3fn, shape: [128, 16], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: f16, shape: [64, 16], random: {dist: binades, low: -1, high: 4, seed: 3}}
  metadata_close: {dtype: u8, shape: [64, 32], random: {dist: integers, low: 12, high: 15, seed: 20}}
  a_wide: {dtype: f8e4m3fn, shape: [64, 64], random: {dist: binades, low: -9, high: 4, seed: 4}}
  b_wide: {dtype: f8e4m3fn, shape: [128, 16], random: {dist: binades, low: -9, high: 4, seed: 5}}
  c_wide: {dtype: f16, shape: [64, 16], random: {dist: binades, low: -14, high: 10, seed: 6}}
  metadata_wide: {dtype: u8, shape: [64, 32], random: {dist: integers, low: 8, high: 10, seed: 21}}
  a_tiny: {dtype: f8e4m3fn, shape: [64, 64], random: {dist: binades, low: -9, high: -5, seed: 7}}
  b_tiny: {dtype: f8e4m3fn, shape: [128, 16], random: {dist: binades, low: -9, high: -5, seed: 8}}
  c_tiny: {dtype: f16, shape: [64, 16], random: {dist: binades, low: -24, high: -10, seed: 9}}
  metadata_tiny: {dtype: u8, shape: [64, 32], fill: 4}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close, metadata: metadata_close}, out: {d: close}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide, metadata: metadata_wide}, out: {d: wide}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny, metadata: metadata_tiny}, out: {d: tiny}, attrs: {intrinsic: "$I"}}
---
name: sparse-i8
about: Sparse i8 into i32, with each valid nibble.
tags: [mma]
sweep:
  I:
  - 'mma.sp::ordered_metadata.sync.aligned.m16n8k64.row.col.s32.s8.s8.s32'
  - 'mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32'
  - 'mma.sp::ordered_metadata.sync.aligned.m16n8k64.row.col.satfinite.s32.s8.s8.s32'
  - 'wgmma.mma_async.sp.sync.aligned.m64n16k64.s32.s8.s8'
inputs:
  a_any: {dtype: i8, shape: [64, 64], random: {dist: bits, seed: 1}}
  b_any: {dtype: i8, shape: [128, 16], random: {dist: bits, seed: 2}}
  c_any: {dtype: i32, shape: [64, 16], random: {dist: bits, seed: 3}}
  metadata_any: {dtype: u8, shape: [64, 32], random: {dist: integers, low: 12, high: 15, seed: 20}}
  a_high: {dtype: i8, shape: [64, 64], random: {dist: bits, seed: 4}}
  b_high: {dtype: i8, shape: [128, 16], random: {dist: bits, seed: 5}}
  c_high: {dtype: i32, shape: [64, 16], random: {dist: integers, low: 2147400000, high: 2147483647, seed: 6}}
  metadata_high: {dtype: u8, shape: [64, 32], random: {dist: integers, low: 8, high: 10, seed: 21}}
  a_small: {dtype: i8, shape: [64, 64], random: {dist: bits, seed: 7}}
  b_small: {dtype: i8, shape: [128, 16], random: {dist: bits, seed: 8}}
  c_small: {dtype: i32, shape: [64, 16], random: {dist: integers, high: 9, seed: 9}}
  metadata_small: {dtype: u8, shape: [64, 32], fill: 4}
steps:
- {op: matmul, in: {a: a_any, b: b_any, c: c_any, metadata: metadata_any}, out: {d: any}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_high, b: b_high, c: c_high, metadata: metadata_high}, out: {d: high}, attrs: {intrinsic: "$I"}}
- {op: matmul, in: {a: a_small, b: b_small, c: c_small, metadata: metadata_small}, out: {d: small}, attrs: {intrinsic: "$I"}}
