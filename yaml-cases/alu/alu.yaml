# Each answer is worked out in its `about`, or is plain from the inputs.
name: alu-fma.rn.f16
about: 3 * 683 = 2049 is a tie, and the smallest subnormal breaks it. Rounding through f32 gives 2048.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: fma.rn.f16}
inputs:
  a: {dtype: f16, data: [3]}
  b: {dtype: f16, data: [683]}
  c: {dtype: f16, bits: [1]}
expect:
  d: {data: [2050]}
---
name: alu-fma.rn.bf16
about: 7 * 37 = 259 is a tie, and a c far below f64's last bit breaks it.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: fma.rn.bf16}
inputs:
  a: {dtype: bf16, data: [7]}
  b: {dtype: bf16, data: [37]}
  c: {dtype: bf16, data: [-0x1p-100]}
expect:
  d: {data: [258]}
---
name: alu-add.rn.f16x2
about: The halves are independent; 1 + 2 low, and Inf - Inf high.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: add.rn.f16x2}
inputs:
  a: {dtype: u32, bits: [0x7c003c00]}
  b: {dtype: u32, bits: [0xfc004000]}
expect:
  d: {bits: [0x7fff4200]}
---
name: alu-mul.rn.bf16x2
about: 1.5 * (1 + 2^-7) is a tie that goes up to even; the subnormal doubles.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: mul.rn.bf16x2}
inputs:
  a: {dtype: u32, bits: [0x00013fc0]}
  b: {dtype: u32, bits: [0x40003f81]}
expect:
  d: {bits: [0x00023fc2]}
---
name: alu-add.rn.ftz.f16
about: Subnormal inputs and results become zeros of their sign.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: add.rn.ftz.f16}
inputs:
  a: {dtype: f16, bits: [0x0400, 0x0400]}
  b: {dtype: f16, bits: [0x03ff, 0x8401]}
expect:
  d: {bits: [0x0400, 0x8000]}
---
name: alu-add.sat.f16
about: Clamps to [0, 1], and NaN gives +0.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: add.sat.f16}
inputs:
  a: {dtype: f16, data: [3, -3, 0.25, nan]}
  b: {dtype: f16, data: [0.25]}
expect:
  d: {data: [1, 0, 0.5, 0]}
---
name: alu-fma.rn.relu.bf16
about: A negative result gives 0, and NaN the canonical NaN.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: fma.rn.relu.bf16}
inputs:
  a: {dtype: bf16, data: [-2, 1, nan]}
  b: {dtype: bf16, data: [2]}
  c: {dtype: bf16, data: [1]}
expect:
  d: {bits: [0, 0x4040, 0x7fff]}
---
name: alu-add.rm.f32
about: Rounds down, and x - x is -0.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: add.rm.f32}
inputs:
  a: {dtype: f32, data: [1, -1, 1]}
  b: {dtype: f32, data: [0x1p-40, -0x1p-40, -1]}
expect:
  d: {data: [1, -0x1.000002p0, -0]}
---
name: alu-mul.rn.ftz.f32
about: The product is just below the smallest normal. A shader interpreter's test saw 0 on sm_75.
tags: [alu]
target: sm_75
op: alu
attrs: {instr: mul.rn.ftz.f32}
inputs:
  a: {dtype: f32, bits: [0x00800000]}
  b: {dtype: f32, bits: [0x3f7fffff]}
expect:
  d: {data: [0]}
---
name: alu-min.f16
about: Skips one NaN and prefers -0.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: min.f16}
inputs:
  a: {dtype: f16, data: [nan, 0, nan]}
  b: {dtype: f16, data: [1, -0, nan]}
expect:
  d: {bits: [0x3c00, 0x8000, 0x7fff]}
---
name: alu-max.NaN.bf16
about: Any NaN gives the canonical NaN.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: max.NaN.bf16}
inputs:
  a: {dtype: bf16, data: [nan, 1]}
  b: {dtype: bf16, data: [2]}
expect:
  d: {bits: [0x7fff, 0x4000]}
---
name: alu-max.xorsign.abs.f16
about: The larger magnitude, with the product of the signs.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: max.xorsign.abs.f16}
inputs:
  a: {dtype: f16, data: [-3, -3]}
  b: {dtype: f16, data: [2, -2]}
expect:
  d: {data: [-3, 3]}
---
name: alu-cvt.rn.bf16x2.f32
about: The first source lands in the high half.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: cvt.rn.bf16x2.f32}
inputs:
  a: {dtype: f32, data: [1]}
  b: {dtype: f32, data: [2]}
expect:
  d: {bits: [0x3f804000]}
---
name: alu-cvt.rz.f16.f32
about: Toward zero, a finite value never becomes Inf.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: cvt.rz.f16.f32}
inputs:
  a: {dtype: f32, data: [1e9, 2051.9, -inf]}
expect:
  d: {data: [65504, 2050, -inf]}
---
name: alu-cvt.rn.satfinite.e4m3x2.f32
about: Inf becomes 448, and NaN stays NaN.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: cvt.rn.satfinite.e4m3x2.f32}
inputs:
  a: {dtype: f32, data: [-inf]}
  b: {dtype: f32, data: [nan]}
expect:
  d: {bits: [0xfe7f]}
---
name: alu-cvt.rn.f16x2.e5m2x2
about: e5m2 is the high byte of an f16.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: cvt.rn.f16x2.e5m2x2}
inputs:
  a: {dtype: u16, bits: [0x3cc1]}
expect:
  d: {bits: [0x3c00c100]}
---
name: alu-cvt.rna.tf32.f32
about: A tie goes away from zero.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: cvt.rna.tf32.f32}
inputs:
  a: {dtype: f32, data: [0x1.002p0, -0x1.002p0]}
expect:
  d: {data: [0x1.004p0, -0x1.004p0]}
---
name: alu-ex2.approx.ftz.f32
about: Recorded on a GB200, as reported in the flash-attention project.
tags: [alu]
target: sm_100
op: alu
attrs: {instr: ex2.approx.ftz.f32}
inputs:
  a: {dtype: f32, bits: [0xc1238d46, 0xc14b10e0, 0xc1478f28, 0xc190ac65, 0xc106949b]}
expect:
  d: {bits: [0x3a5b7d5c, 0x391e8128, 0x39388261, 0x36717d95, 0x3b408029]}
---
name: alu-ex2.approx.f32
about: Without .ftz a subnormal result is kept.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: ex2.approx.f32}
inputs:
  a: {dtype: f32, data: [-140, -inf, -0, 128]}
expect:
  d: {data: [0x1p-140, 0, 1, inf]}
---
name: alu-rcp.approx.ftz.f32
about: Subnormal inputs and results count as zero.
tags: [alu]
target: sm_90
op: alu
attrs: {instr: rcp.approx.ftz.f32}
inputs:
  a: {dtype: f32, data: [4, -0x1p-127, 0x1p127, -inf]}
expect:
  d: {data: [0.25, -inf, 0, -0]}
---
name: alu-ex2.approx.f16
about: One ULP above sqrt(2) is within the bound of 2^-9.9.
tags: [alu]
target: sm_90
compare: allowed
op: alu
attrs: {instr: ex2.approx.f16}
inputs:
  a: {dtype: f16, data: [0.5]}
expect:
  d: {bits: [0x3da9], compare: allowed}
---
name: alu-cvt.rna.tf32.f32-masks-a-nan
about: ptxas only clears the low 13 bits of a NaN, so one whose payload lies there becomes Inf.
tags: [alu]
target: sm_80
op: alu
attrs: {instr: cvt.rna.tf32.f32}
inputs:
  a: {dtype: f32, bits: [0x7f800001, 0xff801fff, 0x7fffffff, 0x7f7ff000]}
expect:
  d: {bits: [0x7f800000, 0xff800000, 0x7fffe000, 0x7f800000]}
