# Each answer is worked out in its `about`, or is plain from the inputs.
name: quad-swap-horizontal
about: Lane XOR 1.
tags: [lanes]
sweep: {T: [f16, bf16, f32, i32]}
op: quad_swap
attrs: {direction: horizontal}
inputs:
  value: {dtype: $T, shape: [8], iota: true}
expect:
  result: {data: [1, 0, 3, 2, 5, 4, 7, 6]}
---
name: quad-swap-vertical
about: Lane XOR 2.
tags: [lanes]
sweep: {T: [f16, bf16, f32, i32]}
op: quad_swap
attrs: {direction: vertical}
inputs:
  value: {dtype: $T, shape: [8], iota: true}
expect:
  result: {data: [2, 3, 0, 1, 6, 7, 4, 5]}
---
name: quad-swap-diagonal-vectors
about: Lane XOR 3, with two components in each lane.
tags: [lanes]
sweep: {T: [f16, bf16, f32, i32]}
op: quad_swap
attrs: {direction: 2, axis: 0}
inputs:
  value: {dtype: $T, shape: [4, 2], iota: true}
expect:
  result: {data: [[6, 7], [4, 5], [2, 3], [0, 1]]}
---
name: quad-swap-bools
about: Bools move like any value.
tags: [lanes]
op: quad_swap
attrs: {direction: 0, scope: Subgroup}
inputs:
  value: {dtype: bool, data: [true, false, false, false]}
expect:
  result: {data: [false, true, false, false]}
---
name: quad-swap-keeps-bits
about: Neither NaN payloads nor subnormals change.
tags: [lanes]
sweep: {T: [f16, bf16]}
op: quad_swap
attrs: {direction: 0}
inputs:
  value: {dtype: $T, bits: [0x7f81, 0x7c01, 0x0001, 0x8000]}
expect:
  result: {bits: [0x7c01, 0x7f81, 0x8000, 0x0001]}
---
name: quad-swap-inactive
about: Lane 1 is inactive and lane 0 reads it, so their expected values do not count.
tags: [lanes]
sweep: {T: [f16, bf16]}
op: quad_swap
attrs: {direction: 0}
inputs:
  value: {dtype: $T, shape: [4], iota: true}
  active: {dtype: bool, data: [1, 0, 1, 1]}
expect:
  result: {data: [99, 99, 3, 2]}
---
name: quad-broadcast
about: Each quad reads its own lane 2.
tags: [lanes]
sweep: {T: [f16, bf16]}
op: quad_broadcast
attrs: {index: 2}
inputs:
  value: {dtype: $T, shape: [8], iota: true}
expect:
  result: {data: [2, 2, 2, 2, 6, 6, 6, 6]}
---
name: shuffle-xor
about: A mask that crosses quads.
tags: [lanes]
sweep: {T: [f16, bf16]}
op: shuffle_xor
attrs: {mask: 5}
inputs:
  value: {dtype: $T, shape: [8], iota: true}
expect:
  result: {data: [5, 4, 7, 6, 1, 0, 3, 2]}
---
name: quad-reduce-horizontal-first
about: 2048 + 1 rounds to 2048, and -2048 + 1 is exact.
tags: [lanes]
op: quad_reduce
attrs: {combiner: add, order: [horizontal, vertical]}
inputs:
  value: {dtype: f16, data: [2048, 1, -2048, 1]}
expect:
  result: {fill: 1}
---
name: quad-reduce-vertical-first
about: The large values cancel before anything rounds.
tags: [lanes]
op: quad_reduce
attrs: {combiner: add, order: [vertical, horizontal]}
inputs:
  value: {dtype: f16, data: [2048, 1, -2048, 1]}
expect:
  result: {fill: 2}
---
name: quad-reduce-sequential
about: Both ones are lost against 256.
tags: [lanes]
op: quad_reduce
attrs: {combiner: add, order: sequential}
inputs:
  value: {dtype: bf16, data: [256, 1, 1, -256]}
expect:
  result: {fill: 0}
---
name: quad-reduce-specials
about: min skips NaN and prefers -0.
tags: [lanes]
sweep: {T: [f16, bf16]}
op: quad_reduce
attrs: {combiner: min}
inputs:
  value: {dtype: $T, data: [[nan, 0, -0, inf], [nan, nan, nan, nan]]}
expect:
  result: {data: [[-0, -0, -0, -0], [nan, nan, nan, nan]]}
---
name: subgroup-reduce-every-size
about: Each lane counts once.
tags: [lanes]
sweep: {T: [f16, bf16], N: [4, 8, 16, 32, 64, 128]}
op: subgroup_reduce
attrs: {combiner: add}
inputs:
  value: {dtype: $T, shape: [3, $N], fill: 1}
expect:
  result: {fill: $N}
---
name: subgroup-reduce-wave64
about: A kernel written for 32 lanes misses the upper half.
tags: [lanes]
sweep: {T: [f16, bf16]}
op: subgroup_reduce
attrs: {combiner: max}
inputs:
  value: {dtype: $T, shape: [64], random: {dist: permutation, seed: 2}}
expect:
  result: {fill: 63}
---
name: subgroup-reduce-wave32-clusters
about: Two clusters of 32 in a subgroup of 64 stay apart.
tags: [lanes]
sweep: {T: [f16, bf16]}
op: subgroup_reduce
attrs: {combiner: add, cluster: 32}
inputs:
  value: {dtype: $T, shape: [64], fill: 1}
expect:
  result: {fill: 32}
---
name: subgroup-reduce-inactive
about: Without an order, inactive lanes are left out, NaN and all.
tags: [lanes]
sweep: {T: [f16, bf16]}
compare: allowed
op: subgroup_reduce
attrs: {combiner: mul}
inputs:
  value: {dtype: $T, data: [2, nan, 3, 0, 5, inf, 1, 1]}
  active: {dtype: bool, data: [1, 0, 1, 0, 1, 0, 1, 1]}
expect:
  result: {fill: 30}
---
name: subgroup-reduce-undefined-spreads
about: With an order, one inactive lane spoils its cluster but not the next.
tags: [lanes]
sweep: {T: [f16, bf16]}
op: subgroup_reduce
attrs: {combiner: add, cluster: 4, order: [2, 1]}
inputs:
  value: {dtype: $T, shape: [8], iota: true}
  active: {dtype: bool, data: [1, 1, 1, 0, 1, 1, 1, 1]}
expect:
  result: {data: [99, 99, 99, 99, 22, 22, 22, 22]}
---
name: quad-reduce-accumulates-in-f32
about: In f16, both 2048 + 1 and the sum of the pairs would be ties that go back to 2048.
tags: [lanes]
op: quad_reduce
attrs: {accumulator: f32}
inputs:
  value: {dtype: f16, data: [2048, 1, 1, 0]}
expect:
  result: {fill: 2050}
---
name: reduce-orders
about: >
  In bf16, 256 + 1 is a tie, and goes to 256. One by one, all four ones are lost. By pairs, ((256 + 1) + (1 + 1)) + 1 is
  258 + 1, a tie that goes to 260. In f32 the sum is exact.
tags: [lanes]
inputs:
  value: {dtype: bf16, data: [[256, 1, 1, 1, 1]]}
steps:
- {op: reduce, attrs: {order: sequential}, out: {result: one_by_one}}
- {op: reduce, out: {result: by_pairs}}
- {op: reduce, attrs: {out_dtype: f32}, out: {result: wide}}
expect:
  one_by_one: {data: [256]}
  by_pairs: {data: [260]}
  wide: {data: [260]}
---
name: reduce-long
about: Column c of 0, 1, 2... adds up to 2 * (299 * 300 / 2) + 300 c, which f32 holds exactly.
tags: [lanes, any-schedule]
op: reduce
attrs: {axis: 0}
inputs:
  value: {dtype: f32, shape: [300, 2], iota: true}
expect:
  result: {data: [89700, 90000]}
