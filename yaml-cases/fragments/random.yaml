# tests/suite/expectations.py works out the expected values with numpy.
# A product's last bits depend on the target, so its expectation is the exact product, with a tolerance.
name: fragments-mma-sync
about: Load, multiply and store. A GPU's own instruction must agree with the layout tables.
tags: [fragments, random]
sweep: {T: [f16, bf16], K: [8, 16]}
inputs:
  a: {dtype: $T, shape: [2, 16, $K], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [$K, 8], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [2, 16, 8], random: {dist: normal, seed: 3}}
steps:
- op: fragment_load
  attrs:
    <<: &unit
      intrinsic: mma.sync.aligned.m16n8k$K.row.col.f32.$T.$T.f32
    operand: a
  in: {matrix: a}
  out: {fragment: fa}
- {op: fragment_load, attrs: {<<: *unit, operand: b}, in: {matrix: b}, out: {fragment: fb}}
- {op: fragment_load, attrs: {<<: *unit, operand: c}, in: {matrix: c}, out: {fragment: fc}}
- {op: mma, attrs: *unit, in: {a: fa, b: fb, c: fc}, out: {d: fd}}
- {op: fragment_store, attrs: *unit, in: {fragment: fd}}
expect:
  matrix: {file: expected.safetensors, key: "fragments-mma-sync-T=${T}-K=${K}", compare: {atol: 0.001}}
---
name: fragments-iree
about: The same under IREE's names, on 32 lanes and on 64.
tags: [fragments, random]
target: ieee # It has every vendor's instructions.
sweep: {T: [f16, bf16], UNIT: [MFMA, WMMAR3, WMMAR4]}
inputs:
  a: {dtype: $T, shape: [2, 16, 16], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [16, 16], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [2, 16, 16], random: {dist: normal, seed: 3}}
steps:
- op: fragment_load
  attrs:
    <<: &unit
      intrinsic: ${UNIT}_F32_16x16x16_$T
    operand: a
  in: {matrix: a}
  out: {fragment: fa}
- {op: fragment_load, attrs: {<<: *unit, operand: b}, in: {matrix: b}, out: {fragment: fb}}
- {op: fragment_load, attrs: {<<: *unit, operand: c}, in: {matrix: c}, out: {fragment: fc}}
- {op: mma, attrs: *unit, in: {a: fa, b: fb, c: fc}, out: {d: fd}}
- {op: fragment_store, attrs: *unit, in: {fragment: fd}}
expect:
  matrix: {file: expected.safetensors, key: "fragments-iree-T=${T}-UNIT=${UNIT}", compare: {atol: 0.001}}
---
name: fragments-wmma-f16
about: Opaque fragments, which only the store makes comparable.
tags: [fragments, random]
sweep: {T: [f16], LAYOUTS: [row.col, col.row]}
inputs:
  a: {dtype: $T, shape: [2, 16, 16], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [16, 16], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [2, 16, 16], random: {dist: normal, seed: 3}}
steps:
- op: fragment_load
  attrs:
    <<: &unit
      intrinsic: wmma.mma.sync.aligned.$LAYOUTS.m16n16k16.f32.f32
    operand: a
  in: {matrix: a}
  out: {fragment: fa}
- {op: fragment_load, attrs: {<<: *unit, operand: b}, in: {matrix: b}, out: {fragment: fb}}
- {op: fragment_load, attrs: {<<: *unit, operand: c}, in: {matrix: c}, out: {fragment: fc}}
- {op: mma, attrs: *unit, in: {a: fa, b: fb, c: fc}, out: {d: fd}}
- {op: fragment_store, attrs: *unit, in: {fragment: fd}}
expect:
  matrix: {file: expected.safetensors, key: "fragments-wmma-f16-T=${T}-LAYOUTS=${LAYOUTS}", compare: {atol: 0.001}}
---
name: fragments-wmma-tall
about: An opaque tile that is not square.
tags: [fragments, random]
sweep: {T: [bf16]}
inputs:
  a: {dtype: $T, shape: [2, 32, 16], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [16, 8], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [2, 32, 8], random: {dist: normal, seed: 3}}
steps:
- op: fragment_load
  attrs:
    <<: &unit
      intrinsic: wmma.mma.sync.aligned.row.col.m32n8k16.f32.bf16.bf16.f32
    operand: a
  in: {matrix: a}
  out: {fragment: fa}
- {op: fragment_load, attrs: {<<: *unit, operand: b}, in: {matrix: b}, out: {fragment: fb}}
- {op: fragment_load, attrs: {<<: *unit, operand: c}, in: {matrix: c}, out: {fragment: fc}}
- {op: mma, attrs: *unit, in: {a: fa, b: fb, c: fc}, out: {d: fd}}
- {op: fragment_store, attrs: *unit, in: {fragment: fd}}
expect:
  matrix: {file: expected.safetensors, key: "fragments-wmma-tall-T=${T}", compare: {atol: 0.001}}
---
name: fragments-in-registers
about: The registers as a kernel holds them, with no load or store to cancel a wrong layout.
tags: [fragments, random]
sweep: {T: [f16, bf16]}
op: mma
attrs: {intrinsic: mma.sync.aligned.m16n8k16.row.col.f32.$T.$T.f32}
inputs:
  a: {dtype: $T, shape: [3, 32, 8], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [3, 32, 4], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [3, 32, 4], random: {dist: normal, seed: 3}}
expect:
  d: {file: expected.safetensors, key: "fragments-in-registers-T=${T}", compare: {atol: 0.001}}
---
name: fragments-in-registers-iree
about: IREE's name for that instruction orders the slots of a differently.
tags: [fragments, random]
sweep: {T: [f16, bf16]}
op: mma
attrs: {intrinsic: NV_MMA_SYNC_F32_16x8x16_$T}
inputs:
  a: {dtype: $T, shape: [32, 8], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [32, 4], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [32, 4], random: {dist: normal, seed: 3}}
expect:
  d: {file: expected.safetensors, key: "fragments-in-registers-iree-T=${T}", compare: {atol: 0.001}}
---
name: fragments-load-strided
about: Flat memory with an odd stride and offset.
tags: [fragments, random]
target: ieee # It has every vendor's instructions.
sweep: {T: [f16, bf16], OPERAND: [a, b], LAYOUT: [row, col], UNIT: [NV_MMA_SYNC_F32_16x8x16, MFMA_F32_32x32x8]}
op: fragment_load
attrs: {intrinsic: "${UNIT}_$T", operand: $OPERAND, layout: $LAYOUT, stride: 35, offset: 3}
inputs:
  matrix: {dtype: $T, shape: [1200], random: {dist: bits, seed: 1}}
expect:
  fragment: {file: expected.safetensors, key: "fragments-load-strided-T=${T}-OPERAND=${OPERAND}-LAYOUT=${LAYOUT}-UNIT=${UNIT}"}
---
name: fragments-store-strided
about: The gaps between the rows keep what they held.
tags: [fragments, random]
sweep: {T: [f16, bf16], LAYOUT: [row, col]}
op: fragment_store
attrs: {intrinsic: mma.sync.aligned.m16n8k16.row.col.f32.$T.$T.f32, operand: a, layout: $LAYOUT, stride: 19, offset: 5}
inputs:
  fragment: {dtype: $T, shape: [32, 8], random: {dist: bits, seed: 1}}
  init_matrix: {dtype: $T, shape: [320], random: {dist: bits, seed: 2}}
expect:
  matrix: {file: expected.safetensors, key: "fragments-store-strided-T=${T}-LAYOUT=${LAYOUT}"}
