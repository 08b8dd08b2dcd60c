# The PTX executor against a GPU, on the same PTX. tests/kernels/make_hardware_ptx.py makes the files in ptx/.
name: executor-instruction
about: One line on hard values, as ptxas expands, fuses and folds it.
target: sm_90
sweep:
  VALUES: [bits, edges]
  LINE:
  - div.full.f32 d, a, b
  - div.full.ftz.f32 d, a, b
  - div.approx.f32 d, a, b
  - div.full.f32 d, a, 33.0
  - div.full.f32 d, a, b; add.f32 d, d, c
  - div.rz.f32 d, a, b
  - mul.f32 d, a, b; sub.f32 d, c, d
  - mul.f32 d, a, b; mul.f32 c, c, a; add.f32 d, d, c
  - mul.f32 d, a, 0.5; add.f32 d, d, c
  - mul.ftz.f32 d, a, b
  - fma.rn.ftz.f32 d, a, b, c
  - lg2.approx.f32 d, a
  - rsqrt.approx.f32 d, a
  - sin.approx.f32 d, a
  - cos.approx.f32 d, a
  - sqrt.rp.f32 d, a
  - cvt.rzi.s32.f32 d, a
  - cvt.rna.tf32.f32 d, a
  - neg.f32 d, a
  - div.s32 d, a, b
  - rem.u32 d, a, b
  - bfe.s32 d, a, b, c
  - prmt.b32 d, a, b, c
  - mad.lo.cc.u32 d, a, b, c; subc.u32 d, d, a
op: launch
attrs:
  grid: 64
  block: 256
  args: [a]
  ptx: |
    .version 7.0
    .target sm_80
    .address_size 64
    .visible .entry line(.param .u64 words) {
        .reg .b32 a, b, c, d;
        .reg .b64 at;
        mov.u32 a, %ctaid.x;
        mov.u32 b, %tid.x;
        mad.lo.u32 a, a, 256, b;
        ld.param.u64 at, [words];
        mad.wide.u32 at, a, 16, at;
        ld.v4.b32 {a, b, c, d}, [at];
        $LINE;
        st.b32 [at+12], d;
    }
inputs:
  a: {dtype: f32, shape: [16384, 4], random: {dist: $VALUES, seed: 1}}
---
name: executor-described-product
about: TMA in both directions, with swizzles and ragged boxes, and wgmma's descriptors.
target: sm_90
op: launch
attrs:
  ptx: {file: ptx/described_product.ptx}
  grid: [2, 2]
  shared: 49176
  args: [{tensor_map: a, box: [64, 64], swizzle: 128}, 100, 208, 208, 1,
         {tensor_map: b, box: [64, 64], swizzle: 128}, 208, 72, 72, 1,
         {tensor_map: c, box: [64, 32], swizzle: 128}, 100, 72, 72, 1, 208, null, null]
inputs:
  a: {dtype: f16, shape: [100, 208], random: {dist: normal, seed: 1}}
  b: {dtype: f16, shape: [208, 72], random: {dist: normal, seed: 2}}
  c: {dtype: f32, shape: [100, 72], fill: nan}
---
name: executor-attention
about: Triton's flash kernel, with wgmma from registers.
target: sm_90
op: launch
attrs: {ptx: {file: ptx/attention.ptx}, grid: [4, 2], shared: 57344, args: [a, b, c, d, 200, 0.18, null, null]}
inputs:
  a: {dtype: f16, shape: [2, 200, 64], random: {dist: normal, seed: 1}}
  b: {dtype: f16, shape: [2, 200, 64], random: {dist: normal, seed: 2}}
  c: {dtype: f16, shape: [2, 200, 64], random: {dist: normal, seed: 3}}
  d: {dtype: f16, shape: [2, 200, 64], fill: nan}
---
name: executor-softmax
target: sm_90
op: launch
attrs: {ptx: {file: ptx/softmax.ptx}, grid: 16, shared: 16, args: [a, b, 1000, null, null]}
inputs:
  a: {dtype: f32, shape: [16, 1000], random: {dist: normal, std: 30, seed: 1}}
  b: {dtype: f32, shape: [16, 1000], fill: nan}
