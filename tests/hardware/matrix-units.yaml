# NVIDIA's matrix instructions on four kinds of input each. They take the target of the device that runs them.
name: unit-f16
about: f16 into f32.
tags: [mma]
sweep:
  I:
  - mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
  - mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32
  - mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32
  - mma.sync.aligned.m8n8k4.col.row.f32.f16.f16.f32
  - wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32
  - wmma.mma.sync.aligned.row.col.m32n8k16.f32.f32
  - wmma.mma.sync.aligned.row.col.m8n32k16.f32.f32
  - wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16
inputs:
  a_close: {dtype: f16, shape: [64, 32], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: f16, shape: [32, 32], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: f32, shape: [64, 32], random: {dist: binades, low: -1, high: 4, seed: 3}}
  a_wide: {dtype: f16, shape: [64, 32], random: {dist: binades, low: -14, high: 8, seed: 4}}
  b_wide: {dtype: f16, shape: [32, 32], random: {dist: binades, low: -14, high: 8, seed: 5}}
  c_wide: {dtype: f32, shape: [64, 32], random: {dist: binades, low: -24, high: 16, seed: 6}}
  a_tiny: {dtype: f16, shape: [64, 32], random: {dist: binades, low: -24, high: -10, seed: 7}}
  b_tiny: {dtype: f16, shape: [32, 32], random: {dist: binades, low: -24, high: -10, seed: 8}}
  c_tiny: {dtype: f32, shape: [64, 32], random: {dist: binades, low: -50, high: -20, seed: 9}}
  a_edges: {dtype: f16, shape: [64, 2], random: {dist: edges, seed: 10}}
  b_edges: {dtype: f16, shape: [2, 32], random: {dist: edges, seed: 11}}
  c_edges: {dtype: f32, shape: [64, 32], random: {dist: edges, seed: 12}}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close}, out: {d: close},
   attrs: &unit {intrinsic: "$I"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide}, out: {d: wide}, attrs: *unit}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny}, out: {d: tiny}, attrs: *unit}
- {op: matmul, in: {a: a_edges, b: b_edges, c: c_edges}, out: {d: edges}, attrs: *unit}
---
name: unit-f16-f16
about: f16 into f16.
tags: [mma]
sweep:
  I:
  - mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16
  - mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16
  - mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16
  - mma.sync.aligned.m8n8k4.col.row.f16.f16.f16.f16
  - wmma.mma.sync.aligned.row.col.m16n16k16.f16.f16
  - wmma.mma.sync.aligned.row.col.m32n8k16.f16.f16
  - wmma.mma.sync.aligned.row.col.m8n32k16.f16.f16
  - wgmma.mma_async.sync.aligned.m64n16k16.f16.f16.f16
inputs:
  a_close: {dtype: f16, shape: [64, 32], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: f16, shape: [32, 32], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: f16, shape: [64, 32], random: {dist: binades, low: -1, high: 4, seed: 3}}
  a_wide: {dtype: f16, shape: [64, 32], random: {dist: binades, low: -10, high: 5, seed: 4}}
  b_wide: {dtype: f16, shape: [32, 32], random: {dist: binades, low: -10, high: 5, seed: 5}}
  c_wide: {dtype: f16, shape: [64, 32], random: {dist: binades, low: -16, high: 10, seed: 6}}
  a_tiny: {dtype: f16, shape: [64, 32], random: {dist: binades, low: -16, high: -6, seed: 7}}
  b_tiny: {dtype: f16, shape: [32, 32], random: {dist: binades, low: -16, high: -6, seed: 8}}
  c_tiny: {dtype: f16, shape: [64, 32], random: {dist: binades, low: -24, high: -12, seed: 9}}
  a_edges: {dtype: f16, shape: [64, 2], random: {dist: edges, seed: 10}}
  b_edges: {dtype: f16, shape: [2, 32], random: {dist: edges, seed: 11}}
  c_edges: {dtype: f16, shape: [64, 32], random: {dist: edges, seed: 12}}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close}, out: {d: close},
   attrs: &unit {intrinsic: "$I"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide}, out: {d: wide}, attrs: *unit}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny}, out: {d: tiny}, attrs: *unit}
- {op: matmul, in: {a: a_edges, b: b_edges, c: c_edges}, out: {d: edges}, attrs: *unit}
---
name: unit-wmma-widens
about: C is f16, and D f32.
tags: [mma]
sweep:
  SHAPE: [m16n16k16, m32n8k16, m8n32k16]
inputs:
  a_close: {dtype: f16, shape: [64, 16], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: f16, shape: [16, 32], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: f16, shape: [64, 32], random: {dist: binades, low: -1, high: 4, seed: 3}}
  a_wide: {dtype: f16, shape: [64, 16], random: {dist: binades, low: -10, high: 5, seed: 4}}
  b_wide: {dtype: f16, shape: [16, 32], random: {dist: binades, low: -10, high: 5, seed: 5}}
  c_wide: {dtype: f16, shape: [64, 32], random: {dist: binades, low: -16, high: 10, seed: 6}}
  a_tiny: {dtype: f16, shape: [64, 16], random: {dist: binades, low: -16, high: -6, seed: 7}}
  b_tiny: {dtype: f16, shape: [16, 32], random: {dist: binades, low: -16, high: -6, seed: 8}}
  c_tiny: {dtype: f16, shape: [64, 32], random: {dist: binades, low: -24, high: -12, seed: 9}}
  a_edges: {dtype: f16, shape: [64, 2], random: {dist: edges, seed: 10}}
  b_edges: {dtype: f16, shape: [2, 32], random: {dist: edges, seed: 11}}
  c_edges: {dtype: f16, shape: [64, 32], random: {dist: edges, seed: 12}}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close}, out: {d: close},
   attrs: &unit {intrinsic: "wmma.mma.sync.aligned.row.col.$SHAPE.f32.f16"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide}, out: {d: wide}, attrs: *unit}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny}, out: {d: tiny}, attrs: *unit}
- {op: matmul, in: {a: a_edges, b: b_edges, c: c_edges}, out: {d: edges}, attrs: *unit}
---
name: unit-wmma-narrows
about: C is f32, and D f16.
tags: [mma]
sweep:
  SHAPE: [m16n16k16, m32n8k16, m8n32k16]
inputs:
  a_close: {dtype: f16, shape: [64, 16], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: f16, shape: [16, 32], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: f32, shape: [64, 32], random: {dist: binades, low: -1, high: 4, seed: 3}}
  a_wide: {dtype: f16, shape: [64, 16], random: {dist: binades, low: -10, high: 5, seed: 4}}
  b_wide: {dtype: f16, shape: [16, 32], random: {dist: binades, low: -10, high: 5, seed: 5}}
  c_wide: {dtype: f32, shape: [64, 32], random: {dist: binades, low: -16, high: 10, seed: 6}}
  a_tiny: {dtype: f16, shape: [64, 16], random: {dist: binades, low: -16, high: -6, seed: 7}}
  b_tiny: {dtype: f16, shape: [16, 32], random: {dist: binades, low: -16, high: -6, seed: 8}}
  c_tiny: {dtype: f32, shape: [64, 32], random: {dist: binades, low: -24, high: -12, seed: 9}}
  a_edges: {dtype: f16, shape: [64, 2], random: {dist: edges, seed: 10}}
  b_edges: {dtype: f16, shape: [2, 32], random: {dist: edges, seed: 11}}
  c_edges: {dtype: f32, shape: [64, 32], random: {dist: edges, seed: 12}}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close}, out: {d: close},
   attrs: &unit {intrinsic: "wmma.mma.sync.aligned.row.col.$SHAPE.f16.f32"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide}, out: {d: wide}, attrs: *unit}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny}, out: {d: tiny}, attrs: *unit}
- {op: matmul, in: {a: a_edges, b: b_edges, c: c_edges}, out: {d: edges}, attrs: *unit}
---
name: unit-bf16
about: The tiny terms reach the exponent floor and the subnormals of f32.
tags: [mma]
sweep:
  I:
  - mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32
  - mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32
  - wmma.mma.sync.aligned.row.col.m16n16k16.f32.bf16.bf16.f32
  - wmma.mma.sync.aligned.row.col.m32n8k16.f32.bf16.bf16.f32
  - wmma.mma.sync.aligned.row.col.m8n32k16.f32.bf16.bf16.f32
  - wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16
inputs:
  a_close: {dtype: bf16, shape: [64, 32], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: bf16, shape: [32, 32], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: f32, shape: [64, 32], random: {dist: binades, low: -1, high: 4, seed: 3}}
  a_wide: {dtype: bf16, shape: [64, 32], random: {dist: binades, low: -20, high: 20, seed: 4}}
  b_wide: {dtype: bf16, shape: [32, 32], random: {dist: binades, low: -20, high: 20, seed: 5}}
  c_wide: {dtype: f32, shape: [64, 32], random: {dist: binades, low: -30, high: 40, seed: 6}}
  a_tiny: {dtype: bf16, shape: [64, 32], random: {dist: binades, low: -78, high: -62, seed: 7}}
  b_tiny: {dtype: bf16, shape: [32, 32], random: {dist: binades, low: -78, high: -62, seed: 8}}
  c_tiny: {dtype: f32, shape: [64, 32], random: {dist: binades, low: -149, high: -124, seed: 9}}
  a_edges: {dtype: bf16, shape: [64, 2], random: {dist: edges, seed: 10}}
  b_edges: {dtype: bf16, shape: [2, 32], random: {dist: edges, seed: 11}}
  c_edges: {dtype: f32, shape: [64, 32], random: {dist: edges, seed: 12}}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close}, out: {d: close},
   attrs: &unit {intrinsic: "$I"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide}, out: {d: wide}, attrs: *unit}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny}, out: {d: tiny}, attrs: *unit}
- {op: matmul, in: {a: a_edges, b: b_edges, c: c_edges}, out: {d: edges}, attrs: *unit}
---
name: unit-tf32
about: The low 13 bits are set.
tags: [mma]
sweep:
  I:
  - mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32
  - mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32
  - wmma.mma.sync.aligned.row.col.m16n16k8.f32.tf32.tf32.f32
  - wgmma.mma_async.sync.aligned.m64n16k8.f32.tf32.tf32
inputs:
  a_close: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: f32, shape: [16, 32], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: f32, shape: [64, 32], random: {dist: binades, low: -1, high: 4, seed: 3}}
  a_wide: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -20, high: 20, seed: 4}}
  b_wide: {dtype: f32, shape: [16, 32], random: {dist: binades, low: -20, high: 20, seed: 5}}
  c_wide: {dtype: f32, shape: [64, 32], random: {dist: binades, low: -30, high: 40, seed: 6}}
  a_tiny: {dtype: f32, shape: [64, 16], random: {dist: binades, low: -78, high: -62, seed: 7}}
  b_tiny: {dtype: f32, shape: [16, 32], random: {dist: binades, low: -78, high: -62, seed: 8}}
  c_tiny: {dtype: f32, shape: [64, 32], random: {dist: binades, low: -149, high: -124, seed: 9}}
  a_edges: {dtype: f32, shape: [64, 2], random: {dist: edges, seed: 10}}
  b_edges: {dtype: f32, shape: [2, 32], random: {dist: edges, seed: 11}}
  c_edges: {dtype: f32, shape: [64, 32], random: {dist: edges, seed: 12}}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close}, out: {d: close},
   attrs: &unit {intrinsic: "$I"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide}, out: {d: wide}, attrs: *unit}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny}, out: {d: tiny}, attrs: *unit}
- {op: matmul, in: {a: a_edges, b: b_edges, c: c_edges}, out: {d: edges}, attrs: *unit}
---
name: unit-fp8
about: mma.sync on fp8.
tags: [mma]
sweep:
  K: [16, 32]
  A: [e4m3, e5m2]
  B: [e4m3, e5m2]
  C: [f16, f32]
inputs:
  a_close: {dtype: $A, shape: [64, 32], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: $B, shape: [32, 32], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: $C, shape: [64, 32], random: {dist: binades, low: -1, high: 4, seed: 3}}
  a_wide: {dtype: $A, shape: [64, 32], random: {dist: binades, low: -9, high: 6, seed: 4}}
  b_wide: {dtype: $B, shape: [32, 32], random: {dist: binades, low: -9, high: 6, seed: 5}}
  c_wide: {dtype: $C, shape: [64, 32], random: {dist: binades, low: -14, high: 12, seed: 6}}
  a_tiny: {dtype: $A, shape: [64, 32], random: {dist: binades, low: -9, high: -4, seed: 7}}
  b_tiny: {dtype: $B, shape: [32, 32], random: {dist: binades, low: -9, high: -4, seed: 8}}
  c_tiny: {dtype: $C, shape: [64, 32], random: {dist: binades, low: -24, high: -8, seed: 9}}
  a_edges: {dtype: $A, shape: [64, 2], random: {dist: edges, seed: 10}}
  b_edges: {dtype: $B, shape: [2, 32], random: {dist: edges, seed: 11}}
  c_edges: {dtype: $C, shape: [64, 32], random: {dist: edges, seed: 12}}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close}, out: {d: close},
   attrs: &unit {intrinsic: "mma.sync.aligned.m16n8k$K.row.col.$C.$A.$B.$C"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide}, out: {d: wide}, attrs: *unit}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny}, out: {d: tiny}, attrs: *unit}
- {op: matmul, in: {a: a_edges, b: b_edges, c: c_edges}, out: {d: edges}, attrs: *unit}
---
name: unit-fp8-wgmma
about: wgmma on fp8.
tags: [mma]
sweep:
  A: [e4m3, e5m2]
  B: [e4m3, e5m2]
  C: [f16, f32]
inputs:
  a_close: {dtype: $A, shape: [64, 32], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: $B, shape: [32, 32], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: $C, shape: [64, 32], random: {dist: binades, low: -1, high: 4, seed: 3}}
  a_wide: {dtype: $A, shape: [64, 32], random: {dist: binades, low: -9, high: 6, seed: 4}}
  b_wide: {dtype: $B, shape: [32, 32], random: {dist: binades, low: -9, high: 6, seed: 5}}
  c_wide: {dtype: $C, shape: [64, 32], random: {dist: binades, low: -14, high: 12, seed: 6}}
  a_tiny: {dtype: $A, shape: [64, 32], random: {dist: binades, low: -9, high: -4, seed: 7}}
  b_tiny: {dtype: $B, shape: [32, 32], random: {dist: binades, low: -9, high: -4, seed: 8}}
  c_tiny: {dtype: $C, shape: [64, 32], random: {dist: binades, low: -24, high: -8, seed: 9}}
  a_edges: {dtype: $A, shape: [64, 2], random: {dist: edges, seed: 10}}
  b_edges: {dtype: $B, shape: [2, 32], random: {dist: edges, seed: 11}}
  c_edges: {dtype: $C, shape: [64, 32], random: {dist: edges, seed: 12}}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close}, out: {d: close},
   attrs: &unit {intrinsic: "wgmma.mma_async.sync.aligned.m64n16k32.$C.$A.$B"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide}, out: {d: wide}, attrs: *unit}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny}, out: {d: tiny}, attrs: *unit}
- {op: matmul, in: {a: a_edges, b: b_edges, c: c_edges}, out: {d: edges}, attrs: *unit}
---
name: unit-f64
about: A chain of FMAs.
tags: [mma]
sweep:
  I:
  - mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64
  - mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64
  - mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64
  - mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64
  - wmma.mma.sync.aligned.row.col.m8n8k4.f64.f64.f64.f64
inputs:
  a_close: {dtype: f64, shape: [64, 16], random: {dist: binades, low: -1, high: 1, seed: 1}}
  b_close: {dtype: f64, shape: [16, 32], random: {dist: binades, low: -1, high: 1, seed: 2}}
  c_close: {dtype: f64, shape: [64, 32], random: {dist: binades, low: -1, high: 4, seed: 3}}
  a_wide: {dtype: f64, shape: [64, 16], random: {dist: binades, low: -40, high: 40, seed: 4}}
  b_wide: {dtype: f64, shape: [16, 32], random: {dist: binades, low: -40, high: 40, seed: 5}}
  c_wide: {dtype: f64, shape: [64, 32], random: {dist: binades, low: -60, high: 80, seed: 6}}
  a_tiny: {dtype: f64, shape: [64, 16], random: {dist: binades, low: -540, high: -510, seed: 7}}
  b_tiny: {dtype: f64, shape: [16, 32], random: {dist: binades, low: -540, high: -510, seed: 8}}
  c_tiny: {dtype: f64, shape: [64, 32], random: {dist: binades, low: -1022, high: -1015, seed: 9}}
  a_edges: {dtype: f64, shape: [64, 2], random: {dist: edges, seed: 10}}
  b_edges: {dtype: f64, shape: [2, 32], random: {dist: edges, seed: 11}}
  c_edges: {dtype: f64, shape: [64, 32], random: {dist: edges, seed: 12}}
steps:
- {op: matmul, in: {a: a_close, b: b_close, c: c_close}, out: {d: close},
   attrs: &unit {intrinsic: "$I"}}
- {op: matmul, in: {a: a_wide, b: b_wide, c: c_wide}, out: {d: wide}, attrs: *unit}
- {op: matmul, in: {a: a_tiny, b: b_tiny, c: c_tiny}, out: {d: tiny}, attrs: *unit}
- {op: matmul, in: {a: a_edges, b: b_edges, c: c_edges}, out: {d: edges}, attrs: *unit}
---
name: unit-integers
about: Sums that cross the ends of i32.
tags: [mma]
sweep:
  SHAPE: [m8n8k16, m16n8k16, m16n8k32]
  A: [s8, u8]
inputs:
  a_wraps: {dtype: $A, shape: [64, 64], random: {dist: bits, seed: 1}}
  b_wraps: {dtype: s8, shape: [64, 32], random: {dist: bits, seed: 2}}
  c_wraps: {dtype: i32, shape: [64, 32], random: {dist: edges, seed: 3}}
steps:
- {op: matmul, in: {a: a_wraps, b: b_wraps, c: c_wraps}, out: {d: wraps},
   attrs: &unit {intrinsic: "mma.sync.aligned.$SHAPE.row.col.s32.$A.s8.s32"}}
---
name: unit-integers-others
about: The same, saturating or through other instructions.
tags: [mma]
sweep:
  I:
  - mma.sync.aligned.m16n8k32.row.col.satfinite.s32.s8.s8.s32
  - wmma.mma.sync.aligned.row.col.m16n16k16.s32.s8.s8.s32
  - wgmma.mma_async.sync.aligned.m64n16k32.s32.s8.s8
inputs:
  a_wraps: {dtype: s8, shape: [64, 64], random: {dist: bits, seed: 1}}
  b_wraps: {dtype: s8, shape: [64, 32], random: {dist: bits, seed: 2}}
  c_wraps: {dtype: i32, shape: [64, 32], random: {dist: edges, seed: 3}}
steps:
- {op: matmul, in: {a: a_wraps, b: b_wraps, c: c_wraps}, out: {d: wraps},
   attrs: &unit {intrinsic: "$I"}}
