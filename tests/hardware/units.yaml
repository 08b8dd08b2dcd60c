# One line on seeded values, for a GPU to be compared with the executor. Each thread reads a, b, c and d, and writes d.
name: launch-function
about: The function unit, on hard values.
tags: [launch]
target: sm_90
sweep:
  VALUES: [bits, edges]
  LINE:
  - tanh.approx.f32 d, a
  - sqrt.approx.f32 d, a
  - sqrt.approx.ftz.f32 d, a
  - ex2.approx.f16x2 d, a
  - tanh.approx.f16x2 d, a
op: launch
attrs:
  block: 256
  args: [a]
  ptx: |
    .version 7.0
    .target sm_80
    .address_size 64
    .visible .entry line(.param .u64 words) {
        .reg .b32 a, b, c, d;
        .reg .b32 i; .reg .b64 at; .reg .b16 h, g;
        mov.u32 i, %tid.x;
        ld.param.u64 at, [words];
        mad.wide.u32 at, i, 16, at;
        ld.global.v4.b32 {a, b, c, d}, [at];
        $LINE;
        st.global.b32 [at+12], d;
    }
inputs:
  a: {dtype: f32, shape: [256, 4], random: {dist: $VALUES, seed: 1}}
---
name: launch-function-bf16
about: The same in bf16.
tags: [launch]
target: sm_90
sweep:
  VALUES: [bits, edges]
  LINE:
  - ex2.approx.ftz.bf16x2 d, a
  - tanh.approx.bf16x2 d, a
op: launch
attrs:
  block: 256
  args: [a]
  ptx: |
    .version 7.8
    .target sm_90
    .address_size 64
    .visible .entry line(.param .u64 words) {
        .reg .b32 a, b, c, d;
        .reg .b32 i; .reg .b64 at; .reg .b16 h, g;
        mov.u32 i, %tid.x;
        ld.param.u64 at, [words];
        mad.wide.u32 at, i, 16, at;
        ld.global.v4.b32 {a, b, c, d}, [at];
        $LINE;
        st.global.b32 [at+12], d;
    }
inputs:
  a: {dtype: bf16, shape: [256, 8], random: {dist: $VALUES, seed: 1}}
---
name: launch-f64
about: The approximations in f64, and the NaNs that it passes on.
tags: [launch]
target: sm_90
sweep:
  VALUES: [bits, edges]
  LINE:
  - rcp.approx.ftz.f64 d, a
  - rsqrt.approx.ftz.f64 d, a
  - rsqrt.approx.f64 d, a
  - neg.f64 d, a
  - sub.f64 d, 1.0, a
  - cvt.rn.ftz.f32.f64 x, a; cvt.f64.f32 d, x
op: launch
attrs:
  block: 256
  args: [a]
  ptx: |
    .version 7.0
    .target sm_75
    .address_size 64
    .visible .entry line(.param .u64 words) {
        .reg .b64 a, b, c, d;
        .reg .b32 i, x; .reg .b64 at;
        mov.u32 i, %tid.x;
        ld.param.u64 at, [words];
        mad.wide.u32 at, i, 32, at;
        ld.global.v2.b64 {a, b}, [at];
        ld.global.v2.b64 {c, d}, [at+16];
        $LINE;
        st.global.b64 [at+24], d;
    }
inputs:
  a: {dtype: f64, shape: [256, 4], random: {dist: $VALUES, seed: 1}}
---
name: launch-blackwell
about: Stochastic rounding, and sums of two types.
tags: [launch]
target: sm_100
sweep:
  VALUES: [bits, edges]
  LINE:
  - cvt.rs.f16x2.f32 d, a, b, c
  - cvt.rs.relu.satfinite.bf16x2.f32 d, a, b, c
  - 'cvt.rs.satfinite.e4m3x4.f32 d, {a, b, c, d}, c'
  - 'cvt.rs.satfinite.e2m1x4.f32 h, {a, b, c, d}, c; cvt.u32.u16 d, h'
  - 'mov.b32 {g, h}, a; add.f32.bf16 d, h, b'
  - 'mov.b32 {g, h}, a; fma.rz.f32.f16 d, h, g, b'
op: launch
attrs:
  block: 256
  args: [a]
  ptx: |
    .version 8.7
    .target sm_100a
    .address_size 64
    .visible .entry line(.param .u64 words) {
        .reg .b32 a, b, c, d;
        .reg .b32 i; .reg .b64 at; .reg .b16 h, g;
        mov.u32 i, %tid.x;
        ld.param.u64 at, [words];
        mad.wide.u32 at, i, 16, at;
        ld.global.v4.b32 {a, b, c, d}, [at];
        $LINE;
        st.global.b32 [at+12], d;
    }
inputs:
  a: {dtype: f32, shape: [256, 4], random: {dist: $VALUES, seed: 1}}
---
name: launch-bytes
about: The matrices of bytes, and a product in which e2m1's padding is not zero.
tags: [launch]
target: sm_120
sweep:
  LINE:
  - 'ldmatrix.sync.aligned.m8n16.x4.shared.b8x16.b4x16_p64 {a, b, c, d}, [row]'
  - 'ldmatrix.sync.aligned.m8n16.x4.shared.b8x16.b6x16_p32 {a, b, c, d}, [row]'
  - 'ldmatrix.sync.aligned.m16n16.x2.trans.shared.b8 {a, b, c, d}, [row]'
  - 'ldmatrix.sync.aligned.m16n16.x2.trans.shared.b8x16.b6x16_p32 {a, b, c, d}, [row]'
  - 'mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e2m1.f32 {a, b, c, d}, {a, b, c, d}, {b, c}, {z, z, z, z}'
op: launch
attrs:
  block: 32
  args: [a]
  ptx: |
    .version 8.7
    .target sm_120a
    .address_size 64
    .visible .entry line(.param .u64 words) {
        .reg .b32 a, b, c, d, z, i, row;
        .reg .b64 at;
        .shared .align 16 .b8 rows[512];
        mov.b32 z, 0;
        mov.u32 i, %tid.x;
        ld.param.u64 at, [words];
        mad.wide.u32 at, i, 16, at;
        mov.u32 row, rows;
        mad.lo.u32 row, i, 16, row;
        ld.global.v4.b32 {a, b, c, d}, [at];
        st.shared.v4.b32 [row], {a, b, c, d};
        bar.warp.sync -1;
        $LINE;
        st.global.v4.b32 [at], {a, b, c, d};
    }
inputs:
  a: {dtype: u32, shape: [32, 4], random: {dist: bits, seed: 1}}
