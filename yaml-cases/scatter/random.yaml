# No expectations: runners check these cases against the interpreter.
name: scatter-random-ordered
about: Many duplicates, which must combine in order.
tags: [scatter, random]
sweep: {T: [f16, bf16], COMBINER: [replace, add, mul, min, max], SLICE: [1, 37]}
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: $COMBINER}
inputs:
  updates: {dtype: $T, shape: [67, $SLICE], random: {dist: normal, seed: 1}}
  indices: {dtype: i32, shape: [67], random: {dist: integers, high: 9, seed: 2}}
  original: {dtype: $T, shape: [11, $SLICE], random: {dist: normal, seed: 3}}
---
name: scatter-random-atomic
about: The updates race, and any order may win. Neighbouring slots share a 32-bit word.
tags: [scatter, random]
sweep: {T: [f16, bf16, f32], COMBINER: [replace, add, mul], SLOTS: [7, 150]}
compare: allowed
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: $COMBINER}
inputs:
  updates: {dtype: $T, shape: [300], random: {dist: uniform, low: 0.75, high: 1.25, seed: 1}}
  indices: {dtype: i64, shape: [300], random: {dist: integers, high: $SLOTS, seed: 2}}
  original: {dtype: $T, shape: [$SLOTS], random: {dist: normal, seed: 3}}
---
name: scatter-random-histogram
about: Integer sums have one answer in any order, so a lost update shows.
tags: [scatter, random]
sweep: {T: [u8, i16, i32]}
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: add}
inputs:
  updates: {dtype: $T, shape: [4099], random: {dist: bits, seed: 1}}
  indices: {dtype: i32, shape: [4099], random: {dist: integers, high: 5, seed: 2}}
  original: {dtype: $T, shape: [5], fill: 0}
---
name: scatter-random-region
about: Two batch axes, a mask, a permuted index and a combiner that rounds three times.
tags: [scatter, random]
sweep: {T: [f16, bf16], DIST: [normal, edges]}
op: scatter
attrs: {dimension_map: [1, 0], unique_indices: false, combiner: "update < 0 ? current / 3 : 0.9 * current + update * update"}
inputs:
  updates: {dtype: $T, shape: [3, 7, 5], random: {dist: $DIST, seed: 1}}
  indices: {dtype: i32, shape: [3, 7, 2], random: {dist: integers, high: 3, seed: 2}}
  mask: {dtype: i8, shape: [3, 7], random: {dist: bits, seed: 3}}
  original: {dtype: $T, shape: [3, 4, 5], random: {dist: $DIST, seed: 4}}
---
name: scatter-random-functions
about: Each update lands alone, so the result is the function of it.
tags: [scatter, random]
sweep: {T: [f16, bf16], F: [tanh, exp2]}
op: scatter
attrs: {dimension_map: [0], combiner: $F(update)}
inputs:
  updates: {dtype: $T, shape: [1001], random: {dist: binades, low: -12, high: 5, seed: 1}}
  indices: {dtype: i32, shape: [1001], random: {dist: permutation, seed: 2}}
  original: {dtype: $T, shape: [1001], fill: 0}
