# PTX arithmetic that no recording confirms: NaN patterns, signs of zero, .ftz, .sat and .relu. In the cases on edge
# values, broadcasting sets each against the others.
name: ptx-binary
tags: [alu]
sweep: {OP: [add, mul], T: [f16, f32], MODIFIER: [rn, rn.ftz, rn.sat, rn.ftz.sat]}
op: alu
attrs: {instr: $OP.$MODIFIER.$T}
inputs:
  a: {dtype: $T, shape: [96, 1], random: {dist: edges, seed: 1}}
  b: {dtype: $T, shape: [96], random: {dist: edges, seed: 2}}
---
name: ptx-binary-others
tags: [alu]
sweep: {OP: [add, sub, mul], T: [bf16, f64]}
op: alu
attrs: {instr: $OP.rn.$T}
inputs:
  a: {dtype: $T, shape: [96, 1], random: {dist: edges, seed: 1}}
  b: {dtype: $T, shape: [96], random: {dist: edges, seed: 2}}
---
name: ptx-directed
tags: [alu]
sweep: {OP: [sub, mul], MODE: [rz, rm, rp.ftz, rm.ftz]}
op: alu
attrs: {instr: $OP.$MODE.f32}
inputs:
  a: {dtype: f32, shape: [96, 1], random: {dist: edges, seed: 1}}
  b: {dtype: f32, shape: [96], random: {dist: edges, seed: 2}}
---
name: ptx-fma
tags: [alu]
sweep: {T: [f16, f32], MODIFIER: [rn, rn.ftz, rn.sat]}
op: alu
attrs: {instr: fma.$MODIFIER.$T}
inputs:
  a: {dtype: $T, shape: [48, 1, 1], random: {dist: edges, seed: 1}}
  b: {dtype: $T, shape: [48, 1], random: {dist: edges, seed: 2}}
  c: {dtype: $T, shape: [48], random: {dist: edges, seed: 3}}
---
name: ptx-fma-directed
tags: [alu]
sweep: {MODE: [rz, rm, rp.ftz, rm.ftz]}
op: alu
attrs: {instr: fma.$MODE.f32}
inputs:
  a: {dtype: f32, shape: [48, 1, 1], random: {dist: edges, seed: 1}}
  b: {dtype: f32, shape: [48, 1], random: {dist: edges, seed: 2}}
  c: {dtype: f32, shape: [48], random: {dist: edges, seed: 3}}
---
name: ptx-fma-relu
tags: [alu]
sweep: {T: [f16, bf16]}
op: alu
attrs: {instr: fma.rn.relu.$T}
inputs:
  a: {dtype: $T, shape: [48, 1, 1], random: {dist: edges, seed: 1}}
  b: {dtype: $T, shape: [48, 1], random: {dist: edges, seed: 2}}
  c: {dtype: $T, shape: [48], random: {dist: edges, seed: 3}}
---
name: ptx-fma-packed
tags: [alu]
sweep: {FORM: [f16x2, ftz.f16x2, sat.f16x2, ftz.relu.f16x2, bf16x2, relu.bf16x2]}
op: alu
attrs: {instr: fma.rn.$FORM}
inputs:
  a: {dtype: u32, shape: [65536], random: {dist: bits, seed: 1}}
  b: {dtype: u32, shape: [65536], random: {dist: bits, seed: 2}}
  c: {dtype: u32, shape: [65536], random: {dist: bits, seed: 3}}
---
name: ptx-extremes
tags: [alu]
sweep: {T: [f16, bf16, f32], FORM: [min, max, max.NaN, min.xorsign.abs, max.NaN.xorsign.abs]}
op: alu
attrs: {instr: $FORM.$T}
inputs:
  a: {dtype: $T, shape: [96, 1], random: {dist: edges, seed: 1}}
  b: {dtype: $T, shape: [96], random: {dist: edges, seed: 2}}
---
name: ptx-extremes-flushed
tags: [alu]
sweep: {T: [f16, f32]}
op: alu
attrs: {instr: min.ftz.$T}
inputs:
  a: {dtype: $T, shape: [96, 1], random: {dist: edges, seed: 1}}
  b: {dtype: $T, shape: [96], random: {dist: edges, seed: 2}}
---
name: ptx-from-f16
about: Every f16.
tags: [alu]
sweep:
  INSTR: [neg.f16, abs.ftz.f16, cvt.f32.f16, cvt.ftz.sat.f32.f16, cvt.f64.f16, cvt.rn.bf16.f16, cvt.rz.bf16.f16]
op: alu
attrs: {instr: $INSTR}
inputs:
  a: {dtype: u16, shape: [65536], iota: true}
---
name: ptx-from-bf16
about: Every bf16, and every pair of fp8.
tags: [alu]
sweep:
  INSTR: [abs.bf16, cvt.f32.bf16, cvt.ftz.f32.bf16, cvt.rn.f16.bf16, cvt.rp.f16.bf16, cvt.rn.f16x2.e4m3x2,
          cvt.rn.relu.f16x2.e5m2x2]
op: alu
attrs: {instr: $INSTR}
inputs:
  a: {dtype: u16, shape: [65536], iota: true}
---
name: ptx-half-exp2
about: Every input, against the documented bound.
tags: [alu]
sweep: {FORM: [f16, ftz.bf16]}
compare: allowed
op: alu
attrs: {instr: ex2.approx.$FORM}
inputs:
  a: {dtype: u16, shape: [65536], iota: true}
---
name: ptx-from-f32
tags: [alu]
sweep:
  INSTR: [neg.ftz.f32, cvt.rn.f16.f32, cvt.rm.ftz.f16.f32, cvt.rp.ftz.f16.f32, cvt.rz.sat.f16.f32, cvt.rn.relu.f16.f32,
          cvt.rn.satfinite.f16.f32, cvt.rn.bf16.f32, cvt.rp.ftz.bf16.f32, cvt.rz.relu.satfinite.bf16.f32,
          cvt.rna.tf32.f32, cvt.rna.satfinite.tf32.f32, cvt.rn.tf32.f32, cvt.rz.relu.tf32.f32, cvt.ftz.sat.f32.f32,
          cvt.ftz.f64.f32, rcp.rn.f32, rcp.rm.ftz.f32, rcp.approx.f32, rcp.approx.ftz.f32, ex2.approx.f32,
          ex2.approx.ftz.f32]
inputs:
  edges: {dtype: f32, shape: [128], random: {dist: edges, seed: 1}}
  patterns: {dtype: f32, shape: [32768], random: {dist: bits, seed: 2}}
steps:
- {op: alu, attrs: {instr: $INSTR}, in: {a: edges}, out: {d: of_edges}}
- {op: alu, attrs: {instr: $INSTR}, in: {a: patterns}, out: {d: of_patterns}}
---
name: ptx-from-f64
tags: [alu]
sweep: {FORM: [rn.f32, rp.ftz.f32, rn.f16, rm.bf16]}
inputs:
  edges: {dtype: f64, shape: [128], random: {dist: edges, seed: 1}}
  spread: {dtype: f64, shape: [32768], random: {dist: binades, low: -152, high: 130, seed: 2}}
steps:
- {op: alu, attrs: {instr: cvt.$FORM.f64}, in: {a: edges}, out: {d: of_edges}}
- {op: alu, attrs: {instr: cvt.$FORM.f64}, in: {a: spread}, out: {d: of_spread}}
---
name: ptx-packing
tags: [alu]
sweep: {FORM: [rn.relu.f16x2, rz.satfinite.bf16x2, rn.satfinite.e4m3x2, rn.relu.satfinite.e4m3x2, rn.satfinite.e5m2x2]}
op: alu
attrs: {instr: cvt.$FORM.f32}
inputs:
  a: {dtype: f32, shape: [16384], random: {dist: binades, low: -27, high: 18, seed: 1}}
  b: {dtype: f32, shape: [16384], random: {dist: edges, seed: 2}}
