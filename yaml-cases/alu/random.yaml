# No expectations: runners check these cases against the interpreter.
name: alu-random
about: Random bit patterns in both halves of a register.
tags: [alu, random]
sweep: {OP: [add.rn, sub.rn, mul.rn, min, max, max.NaN, min.xorsign.abs], T: [f16, bf16]}
op: alu
attrs: {instr: "$OP.${T}x2"}
inputs:
  a: {dtype: u32, shape: [2001], random: {dist: bits, seed: 1}}
  b: {dtype: u32, shape: [2001], random: {dist: bits, seed: 2}}
---
name: alu-random-fma
about: Operands of like size, so that sums cancel and round.
tags: [alu, random]
sweep: {T: [f16, bf16, f32]}
op: alu
attrs: {instr: fma.rn.$T}
inputs:
  a: {dtype: $T, shape: [4001], random: {dist: normal, seed: 1}}
  b: {dtype: $T, shape: [4001], random: {dist: normal, seed: 2}}
  c: {dtype: $T, shape: [4001], random: {dist: binades, low: -24, high: 2, seed: 3}}
---
name: alu-random-fma-edges
about: Edge values, each against the others by broadcasting.
tags: [alu, random]
sweep: {T: [f16, bf16]}
op: alu
attrs: {instr: fma.rn.$T}
inputs:
  a: {dtype: $T, shape: [24, 1, 1], random: {dist: edges, seed: 1}}
  b: {dtype: $T, shape: [24, 1], random: {dist: edges, seed: 2}}
  c: {dtype: $T, shape: [24], random: {dist: edges, seed: 3}}
---
name: alu-random-pack
tags: [alu, random]
sweep: {T: [f16, bf16]}
op: alu
attrs: {instr: "cvt.rn.${T}x2.f32"}
inputs:
  a: {dtype: f32, shape: [2001], random: {dist: binades, low: -27, high: 18, seed: 1}}
  b: {dtype: f32, shape: [2001], random: {dist: edges, seed: 2}}
