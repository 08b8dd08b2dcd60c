# Conversions of fp4, fp6 and ue8m0. The first source lands in the high half.
name: alu-cvt-to-fp4
about: 2.5 and 5 are ties that go to 2 (code 4) and 4 (code 6). -Inf saturates to code 15, and NaN gives 6 (code 7).
tags: [alu]
target: sm_120
op: alu
attrs: {instr: cvt.rn.satfinite.e2m1x2.f32}
inputs:
  a: {dtype: f32, data: [2.5, -inf]}
  b: {dtype: f32, data: [5, nan]}
expect:
  d: {bits: [0x46, 0xf7]}
---
name: alu-cvt-from-fp4
about: The low nibble 1 is 0.5, and the high nibble 15 is -6.
tags: [alu]
target: sm_120
op: alu
attrs: {instr: cvt.rn.f16x2.e2m1x2}
inputs:
  a: {dtype: u8, data: [241]}
expect:
  d: {bits: [0xc6003800]}
---
name: alu-cvt-to-fp6
about: Each takes the low six bits of a byte. 100 saturates to 28 (code 31), and -1 is code 44.
tags: [alu]
target: sm_120
op: alu
attrs: {instr: cvt.rn.satfinite.e3m2x2.f32}
inputs:
  a: {dtype: f32, data: [100]}
  b: {dtype: f32, data: [-1]}
expect:
  d: {bits: [0x1f2c]}
---
name: alu-cvt-from-fp6
about: Code 1 is 0.125, and code 31 is 7.5.
tags: [alu]
target: sm_120
op: alu
attrs: {instr: cvt.rn.f16x2.e2m3x2}
inputs:
  a: {dtype: u16, data: [7937]}
expect:
  d: {bits: [0x47803000]}
---
name: alu-cvt-to-ue8m0
about: The magnitude is rounded up, so 3 gives 4 (code 129) and -0.75 gives 1. Zero gives code 0, and Inf saturates.
tags: [alu]
target: sm_120
op: alu
attrs: {instr: cvt.rp.satfinite.ue8m0x2.f32}
inputs:
  a: {dtype: f32, data: [3, 0]}
  b: {dtype: f32, data: [-0.75, inf]}
expect:
  d: {bits: [0x817f, 0x00fe]}
---
name: alu-cvt-from-ue8m0
about: Code 0 is 2^-127, a subnormal bf16, and code 128 is 2.
tags: [alu]
target: sm_120
op: alu
attrs: {instr: cvt.rn.bf16x2.ue8m0x2}
inputs:
  a: {dtype: u16, data: [32768]}
expect:
  d: {bits: [0x40000040]}
