# Single instructions, with answers that are worked out. tests/hardware/units.yaml has the same ones on seeded values.
name: launch-approximate
about: By the coefficients that were fitted to a GB300, sqrt(1.5) is 1 ULP too low, and tanh(0.5) 80 ULP.
tags: [launch]
target: sm_90
op: launch
attrs:
  block: 1
  args: [a]
  ptx: |
    .version 7.0
    .target sm_75
    .address_size 64
    .visible .entry line(.param .u64 words) {
        .reg .b32 a, b;
        .reg .b64 at;
        ld.param.u64 at, [words];
        ld.global.v2.b32 {a, b}, [at];
        sqrt.approx.f32 a, a;
        tanh.approx.f32 b, b;
        st.global.v2.b32 [at], {a, b};
    }
inputs:
  a: {dtype: u32, data: [0x3fc00000, 0x3f000000]}
expect:
  a_out: {data: [0x3f9cc470, 0x3eec9a50]}
---
name: launch-stochastic
about: f16 drops the bits 0x1000 of 1 + 2^-11. With the random bits 0x1000 they carry, and with 0x0fff they do not.
  The bf16 1 plus 2^-23 is exact in f32.
tags: [launch]
target: sm_100
op: launch
attrs:
  block: 1
  args: [a]
  ptx: |
    .version 8.7
    .target sm_100a
    .address_size 64
    .visible .entry line(.param .u64 words) {
        .reg .b32 a, b, c, d;
        .reg .b16 low, high;
        .reg .b64 at;
        ld.param.u64 at, [words];
        ld.global.v4.b32 {a, b, c, d}, [at];
        cvt.rs.f16x2.f32 a, a, a, b;
        mov.b32 {low, high}, c;
        add.f32.bf16 b, low, d;
        st.global.v4.b32 [at], {a, b, 0, 0};
    }
inputs:
  a: {dtype: u32, data: [0x3f801000, 0x10000fff, 0x3f80, 0x34000000]}
expect:
  a_out: {data: [0x3c013c00, 0x3f800001, 0, 0]}
---
name: launch-nibbles
about: Each row has the nibbles 0 to 15, and then padding. Lane i gets 4i to 4i + 3, each in the low half of a byte.
tags: [launch]
target: sm_120
op: launch
attrs:
  block: 32
  args: [a]
  ptx: |
    .version 8.7
    .target sm_120a
    .address_size 64
    .visible .entry line(.param .u64 words) {
        .reg .b32 a, b, c, d, i, row;
        .reg .b64 at;
        .reg .pred is_first;
        .shared .align 16 .b8 rows[512];
        ld.param.u64 at, [words];
        ld.global.v4.b32 {a, b, c, d}, [at];
        mov.u32 i, %tid.x;
        mov.u32 row, rows;
        mad.lo.u32 row, i, 16, row;
        st.shared.v4.b32 [row], {a, b, c, d};
        bar.warp.sync -1;
        ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.b4x16_p64 {a}, [row];
        setp.lt.u32 is_first, i, 4;
        mad.wide.u32 at, i, 4, at;
        @is_first st.global.b32 [at], a;
    }
inputs:
  a: {dtype: u32, data: [0x76543210, 0xfedcba98, 0xffffffff, 0xffffffff]}
expect:
  a_out: {data: [0x03020100, 0x07060504, 0x0b0a0908, 0x0f0e0d0c]}
