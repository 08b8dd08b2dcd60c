# What ptxas does to the bits. Each answer is worked out from the machine code of ptxas 12.9, 13.0 and 13.4.
name: launch-fused
about: (1 + 2^-12)^2 - (1 + 2^-11) is 2^-24 in an FFMA. A product with a constant factor fuses even across blocks.
tags: [launch]
target: sm_90
sweep:
  LINE:
  - 'mul.f32 t, a, b; bar.sync 0; add.f32 d, t, c'
  - 'mul.f32 t, a, 0f3F800800; @p st.global.b32 [out], u; add.f32 d, t, c'
  - 'mul.f32 t, a, b; mul.f32 t, t, 0f3F800000; add.f32 d, t, c'
op: launch
attrs:
  block: 1
  args: [a, b]
  ptx: |
    .version 7.0
    .target sm_80
    .address_size 64
    .visible .entry line(.param .u64 given, .param .u64 result) {
        .reg .b32 a, b, c, d, t, u;
        .reg .b16 h;
        .reg .b64 in, out;
        .reg .pred p;
        ld.param.u64 in, [given];
        ld.param.u64 out, [result];
        ld.global.v4.b32 {a, b, c, u}, [in];
        setp.ne.u32 p, u, 0;
        $LINE;
        st.global.b32 [out], d;
    }
inputs:
  a: {dtype: u32, data: [0x3f800800, 0x3f800800, 0xbf801000, 1]}
  b: {dtype: u32, data: [7]}
expect:
  b_out: {data: [0x33800000]}
---
name: launch-unfused
about: The same is 0 if the product is rounded first. A guarded access or an expanded division ends a block.
tags: [launch]
target: sm_90
sweep:
  LINE:
  - 'mul.f32 t, a, b; @p ld.global.b32 c, [in+8]; add.f32 d, t, c'
  - 'mul.f32 t, a, b; div.rn.f32 c, c, 0f3F800000; add.f32 d, t, c'
  - 'mul.f32 t, a, b; membar.gl; add.f32 d, t, c'
op: launch
attrs:
  block: 1
  args: [a, b]
  ptx: |
    .version 7.0
    .target sm_80
    .address_size 64
    .visible .entry line(.param .u64 given, .param .u64 result) {
        .reg .b32 a, b, c, d, t, u;
        .reg .b16 h;
        .reg .b64 in, out;
        .reg .pred p;
        ld.param.u64 in, [given];
        ld.param.u64 out, [result];
        ld.global.v4.b32 {a, b, c, u}, [in];
        setp.ne.u32 p, u, 0;
        $LINE;
        st.global.b32 [out], d;
    }
inputs:
  a: {dtype: u32, data: [0x3f800800, 0x3f800800, 0xbf801000, 1]}
  b: {dtype: u32, data: [7]}
expect:
  b_out: {data: [0]}
---
name: launch-scaled
about: 2^64 * 2^64 / 2 is 2^127, since the factor joins the product before it is rounded.
tags: [launch]
target: sm_90
sweep:
  LINE:
  - 'mul.f32 t, a, b; mul.f32 d, t, 0f3F000000'
op: launch
attrs:
  block: 1
  args: [a, b]
  ptx: |
    .version 7.0
    .target sm_80
    .address_size 64
    .visible .entry line(.param .u64 given, .param .u64 result) {
        .reg .b32 a, b, c, d, t, u;
        .reg .b16 h;
        .reg .b64 in, out;
        .reg .pred p;
        ld.param.u64 in, [given];
        ld.param.u64 out, [result];
        ld.global.v4.b32 {a, b, c, u}, [in];
        setp.ne.u32 p, u, 0;
        $LINE;
        st.global.b32 [out], d;
    }
inputs:
  a: {dtype: u32, data: [0x5f800000, 0x5f800000, 0, 0]}
  b: {dtype: u32, data: [7]}
expect:
  b_out: {data: [0x7f000000]}
---
name: launch-clamped
about: A clamp to [0, 1] becomes a saturation, which makes 0 of a NaN.
tags: [launch]
target: sm_90
sweep:
  LINE:
  - 'min.f32 t, a, 0f3F800000; max.f32 d, t, 0f00000000'
op: launch
attrs:
  block: 1
  args: [a, b]
  ptx: |
    .version 7.0
    .target sm_80
    .address_size 64
    .visible .entry line(.param .u64 given, .param .u64 result) {
        .reg .b32 a, b, c, d, t, u;
        .reg .b16 h;
        .reg .b64 in, out;
        .reg .pred p;
        ld.param.u64 in, [given];
        ld.param.u64 out, [result];
        ld.global.v4.b32 {a, b, c, u}, [in];
        setp.ne.u32 p, u, 0;
        $LINE;
        st.global.b32 [out], d;
    }
inputs:
  a: {dtype: u32, data: [0x7fc00000, 0, 0, 0]}
  b: {dtype: u32, data: [7]}
expect:
  b_out: {data: [0]}
---
name: launch-copied
about: These become copies, which keep a NaN as it is.
tags: [launch]
target: sm_90
sweep:
  LINE:
  - 'mul.f32 d, a, 0f3F800000'
  - 'cvt.f32.f32 d, a'
  - 'max.f32 d, a, a'
  - 'rcp.approx.ftz.f32 t, a; rcp.approx.ftz.f32 d, t'
op: launch
attrs:
  block: 1
  args: [a, b]
  ptx: |
    .version 7.0
    .target sm_80
    .address_size 64
    .visible .entry line(.param .u64 given, .param .u64 result) {
        .reg .b32 a, b, c, d, t, u;
        .reg .b16 h;
        .reg .b64 in, out;
        .reg .pred p;
        ld.param.u64 in, [given];
        ld.param.u64 out, [result];
        ld.global.v4.b32 {a, b, c, u}, [in];
        setp.ne.u32 p, u, 0;
        $LINE;
        st.global.b32 [out], d;
    }
inputs:
  a: {dtype: u32, data: [0x7fc10000, 0, 0, 0]}
  b: {dtype: u32, data: [7]}
expect:
  b_out: {data: [0x7fc10000]}
---
name: launch-folded
about: ptxas rounds sin 1 correctly, where the unit gives 0x3f576aa3.
tags: [launch]
target: sm_90
sweep:
  LINE:
  - 'sin.approx.f32 d, 0f3F800000'
op: launch
attrs:
  block: 1
  args: [a, b]
  ptx: |
    .version 7.0
    .target sm_80
    .address_size 64
    .visible .entry line(.param .u64 given, .param .u64 result) {
        .reg .b32 a, b, c, d, t, u;
        .reg .b16 h;
        .reg .b64 in, out;
        .reg .pred p;
        ld.param.u64 in, [given];
        ld.param.u64 out, [result];
        ld.global.v4.b32 {a, b, c, u}, [in];
        setp.ne.u32 p, u, 0;
        $LINE;
        st.global.b32 [out], d;
    }
inputs:
  a: {dtype: u32, data: [0, 0, 0, 0]}
  b: {dtype: u32, data: [7]}
expect:
  b_out: {data: [0x3f576aa4]}
---
name: launch-flushed
about: Each result is 2^-126 * (1 - 2^-24). That has 24 bits, so it stays below the smallest normal, and is flushed.
tags: [launch]
target: sm_90
sweep:
  LINE:
  - 'div.rn.ftz.f32 d, a, b'
  - 'mul.ftz.f32 d, a, c'
  - 'fma.rn.ftz.f32 d, a, c, u'
op: launch
attrs:
  block: 1
  args: [a, b]
  ptx: |
    .version 7.0
    .target sm_80
    .address_size 64
    .visible .entry line(.param .u64 given, .param .u64 result) {
        .reg .b32 a, b, c, d, t, u;
        .reg .b16 h;
        .reg .b64 in, out;
        .reg .pred p;
        ld.param.u64 in, [given];
        ld.param.u64 out, [result];
        ld.global.v4.b32 {a, b, c, u}, [in];
        setp.ne.u32 p, u, 0;
        $LINE;
        st.global.b32 [out], d;
    }
inputs:
  a: {dtype: u32, data: [0x00ffffff, 0x40000000, 0x3f000000, 0]}
  b: {dtype: u32, data: [7]}
expect:
  b_out: {data: [0]}
---
name: launch-unflushed
about: 2^-126 * (1 + 2^-23) * (1 - 2^-23) rounds to 2^-126 in 24 bits, so it is kept, as the ptxv project saw on a GB300.
tags: [launch]
target: sm_90
sweep:
  LINE:
  - 'mul.ftz.f32 d, a, b'
  - 'fma.rn.ftz.f32 d, a, b, c'
op: launch
attrs:
  block: 1
  args: [a, b]
  ptx: |
    .version 7.0
    .target sm_80
    .address_size 64
    .visible .entry line(.param .u64 given, .param .u64 result) {
        .reg .b32 a, b, c, d, t, u;
        .reg .b16 h;
        .reg .b64 in, out;
        .reg .pred p;
        ld.param.u64 in, [given];
        ld.param.u64 out, [result];
        ld.global.v4.b32 {a, b, c, u}, [in];
        setp.ne.u32 p, u, 0;
        $LINE;
        st.global.b32 [out], d;
    }
inputs:
  a: {dtype: u32, data: [0x00800001, 0x3f7ffffe, 0, 0]}
  b: {dtype: u32, data: [7]}
expect:
  b_out: {data: [0x00800000]}
