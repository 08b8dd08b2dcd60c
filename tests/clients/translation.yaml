# Corners of the clients' own translation that the suite does not reach.
name: translation-integers
about: Every integer operator, without parentheses, and divisions and shifts that a condition steps round.
sweep:
  T: [i8, u32]
  REGION:
  - update + current * 3 - -update / 7 % 5 ^ ~current >> 2 | +update << 1 & 0x7e
  - "current != 0 && update / current > 1 || !(update <= 9) == (current >= 1) ? min(update, 3) : max(abs(current), 2)"
  - "current < 0 || current > 7 ? update % (current | 1) : update << current"
op: scatter
attrs: {dimension_map: [0], combiner: $REGION}
inputs:
  updates: {dtype: $T, shape: [200], random: {dist: edges, seed: 1}}
  indices: {dtype: u8, shape: [200], random: {dist: permutation, seed: 2}}
  original: {dtype: $T, shape: [200], random: {dist: edges, seed: 3}}
---
name: translation-numbers
about: The first number lies just above a tie in f16, and on the tie once it is an f64.
op: scatter
attrs:
  dimension_map: [0]
  combiner: "update < 1 ? 1.00048828125000000001 : update < 2 ? -0x1.8p-23 : update < 3 ? -0 : update < 4 ? 1e5 : -inf"
inputs:
  updates: {dtype: f16, shape: [5], iota: true}
  indices: {dtype: i32, shape: [5], iota: true}
  original: {dtype: f16, shape: [5], fill: 7}
---
name: translation-indices
about: Two index components in a rotated order, a mask, and no slice.
sweep: {COMBINER: [ADD, replace]}
compare: allowed
op: scatter
attrs: {dimension_map: [1, 2, 0], unique_indices: false, combiner: $COMBINER}
inputs:
  updates: {dtype: f32, shape: [4, 5], random: {dist: normal, seed: 1}}
  indices: {dtype: i16, shape: [4, 5, 3], random: {dist: integers, high: 3, seed: 2}}
  mask: {dtype: u8, shape: [4, 5], random: {dist: bits, seed: 3}}
  original: {dtype: f32, shape: [3, 4, 5], random: {dist: normal, seed: 4}}
---
name: translation-axes
about: Two key axes, a group after the sequence, and a float mask under a causal one.
compare: allowed
op: attention
attrs: {maps: {query: mgk, key: ijk, value: jni, mask: jg, output: ngm}, causal: bottom_right}
inputs:
  query: {dtype: f16, shape: [5, 2, 8], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: f16, shape: [3, 4, 8], random: {dist: normal, seed: 2}}
  value: {dtype: f16, shape: [4, 6, 3], random: {dist: normal, seed: 3}}
  mask: {dtype: f16, shape: [4, 2], random: {dist: normal, seed: 4}}
---
name: translation-long-ordered-sum
about: Enough updates, with two index components, for PyTorch to share them among its CPU threads.
op: scatter
attrs: {dimension_map: [0, 1], unique_indices: false, combiner: add}
inputs:
  updates: {dtype: f32, shape: [100000], random: {dist: normal, seed: 1}}
  indices: {dtype: i32, shape: [100000, 2], random: {dist: integers, high: 8, seed: 2}}
  original: {dtype: f32, shape: [8, 8], fill: 0}
