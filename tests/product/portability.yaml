# For scripts/portability: where CPUs and compilers differ. x86-64 makes a negative NaN and aarch64 a positive one, they
# pass on other payloads, and they cast a float that is out of range to other integers.
name: cast
sweep:
  FROM: [f64, f32, f16, bf16, f8e4m3fn, i8, i64, u64]
  TO: [f64, f32, f16, f8e5m2fnuz, i8, i32, i64, u32, u64, bool]
  DIST: [edges, bits]
op: convert
attrs: {to: $TO}
inputs:
  value: {dtype: $FROM, shape: [300], random: {dist: $DIST, seed: 1}}
---
name: float-region
sweep:
  T: [f64, f32, f16, bf16]
  DIST: [edges, bits]
  REGION: [add, mul, min, max, update / current, -update - abs(current), tanh(update), exp2(update)]
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: $REGION}
inputs:
  updates: {dtype: $T, shape: [400], random: {dist: $DIST, seed: 1}}
  indices: {dtype: i32, shape: [400], random: {dist: integers, high: 300, seed: 2}}
  original: {dtype: $T, shape: [300], random: {dist: $DIST, seed: 3}}
---
name: integer-region
sweep:
  T: [i8, u8, i32, i64]
  REGION: [mul, min, update / (current | 1), update % (current | 1), update >> (current & 7), abs(update)]
op: scatter
attrs: {dimension_map: [0], combiner: $REGION}
inputs:
  updates: {dtype: $T, shape: [300], random: {dist: edges, seed: 1}}
  indices: {dtype: i32, shape: [300], iota: true}
  original: {dtype: $T, shape: [300], random: {dist: edges, seed: 2}}
---
name: unary
sweep:
  INSTR: [ex2.approx.f32, ex2.approx.ftz.f32, rcp.approx.f32, rcp.rz.f32, neg.f32, cvt.rna.tf32.f32]
  DIST: [edges, bits]
op: alu
attrs: {instr: $INSTR}
inputs:
  a: {dtype: f32, shape: [3000], random: {dist: $DIST, seed: 1}}
---
name: binary
sweep: {OP: [add.rn, mul.rn, min], T: [f64, f32, f16]}
op: alu
attrs: {instr: $OP.$T}
inputs:
  a: {dtype: $T, shape: [40, 1], random: {dist: edges, seed: 1}}
  b: {dtype: $T, shape: [40], random: {dist: edges, seed: 2}}
---
name: product
sweep: {GPU: [ieee, sm_70, sm_90, gfx908, gfx90a, gfx942, gfx1100, gfx1201], DIST: [edges, bits]}
target: $GPU
op: matmul
inputs:
  a: {dtype: f16, shape: [20, 3], random: {dist: $DIST, seed: 1}}
  b: {dtype: f16, shape: [3, 20], random: {dist: $DIST, seed: 2}}
  c: {dtype: f32, shape: [20, 20], random: {dist: $DIST, seed: 3}}
---
name: wide-product
sweep: {GPU: [ieee, gfx942], T: [f64, f32]}
target: $GPU
op: matmul
inputs:
  a: {dtype: $T, shape: [20, 3], random: {dist: edges, seed: 1}}
  b: {dtype: $T, shape: [3, 20], random: {dist: edges, seed: 2}}
---
name: reduction
sweep: {T: [f64, f32, f16], COMBINER: [add, mul, min, max]}
op: quad_reduce
attrs: {combiner: $COMBINER}
inputs:
  value: {dtype: $T, shape: [400], random: {dist: edges, seed: 1}}
---
name: attention
sweep:
  RECIPE: [iree, flash2]
  EXP2: [exact, portable, native]
  GPU: [sm_90, gfx942]
  DIST: [edges, bits]
target: $GPU
op: attention
attrs: {recipe: $RECIPE, exp2: $EXP2, out_dtype: f32}
inputs:
  query: {dtype: f16, shape: [30, 4, 2], random: {dist: $DIST, seed: 1}}
  key: {dtype: f16, shape: [30, 3, 2], random: {dist: $DIST, seed: 2}}
  value: {dtype: f16, shape: [30, 3, 2], random: {dist: $DIST, seed: 3}}
---
name: attention-state
sweep: {EXP2: [exact, portable], DIST: [edges, bits]}
inputs:
  output_a: {dtype: f32, shape: [300, 2], random: {dist: $DIST, seed: 1}}
  max_a: {dtype: f32, shape: [300], random: {dist: $DIST, seed: 2}}
  sum_a: {dtype: f32, shape: [300], random: {dist: $DIST, seed: 3}}
  output_b: {dtype: f32, shape: [300, 2], random: {dist: $DIST, seed: 4}}
  max_b: {dtype: f32, shape: [300], random: {dist: $DIST, seed: 5}}
  sum_b: {dtype: f32, shape: [300], random: {dist: $DIST, seed: 6}}
steps:
  - {op: attention_merge, attrs: {exp2: $EXP2}}
  - {op: attention_finish}
