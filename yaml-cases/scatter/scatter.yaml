# Each answer is worked out in its `about`, or is plain from the inputs.
name: scatter-ragged-rows
about: Every column of a row that is no multiple of a vector gets all five updates.
tags: [scatter]
sweep: {T: [f16, bf16, f32], N: [1, 15, 33, 257, 1031]}
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: add}
inputs:
  updates: {dtype: $T, shape: [5, $N], fill: 3}
  indices: {dtype: i32, shape: [5], fill: 0}
  original: {dtype: $T, shape: [1, $N], fill: 1}
expect:
  result: {fill: 16}
---
name: scatter-permutation
about: A permutation touches each row once.
tags: [scatter]
sweep: {T: [f16, bf16], I: [u8, i32, i64]}
op: scatter
attrs: {dimension_map: [0], combiner: mul}
inputs:
  updates: {dtype: $T, shape: [67, 9], fill: 3}
  indices: {dtype: $I, shape: [67], random: {dist: permutation, seed: 1}}
  original: {dtype: $T, shape: [67, 9], fill: 2}
expect:
  result: {fill: 6}
---
name: scatter-contention-stalls-f16
about: From 2048 on, adding 1 is a tie that rounds back.
tags: [scatter]
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: add}
inputs:
  updates: {dtype: f16, shape: [5000], fill: 1}
  indices: {dtype: i32, shape: [5000], fill: 1}
  original: {dtype: f16, shape: [3], fill: 0}
expect:
  result: {data: [0, 2048, 0]}
---
name: scatter-contention-stalls-bf16
about: From 256 on, adding 1 is a tie that rounds back.
tags: [scatter]
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: add}
inputs:
  updates: {dtype: bf16, shape: [5000], fill: 1}
  indices: {dtype: i32, shape: [5000], fill: 1}
  original: {dtype: bf16, shape: [3], fill: 0}
expect:
  result: {data: [0, 256, 0]}
---
name: scatter-contention-exact
about: 250 ones never round, so one lost update shows.
tags: [scatter]
compare: allowed
sweep: {T: [f16, bf16, f32]}
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: add}
inputs:
  updates: {dtype: $T, shape: [250, 2], fill: 1}
  indices: {dtype: i32, shape: [250], fill: 0}
  original: {dtype: $T, shape: [1, 2], fill: 0}
expect:
  result: {fill: 250}
---
name: scatter-order-matters
about: In order the sum is 256. With the ones first it is 258, which is allowed.
tags: [scatter]
compare: allowed
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: add}
inputs:
  updates: {dtype: bf16, data: [256, 1, 1]}
  indices: {dtype: i32, shape: [3], fill: 0}
  original: {dtype: bf16, shape: [1], fill: 0}
expect:
  result: {data: [258], compare: allowed}
---
name: scatter-last-wins
about: Without a combiner, the last duplicate stays.
tags: [scatter]
sweep: {T: [f16, bf16]}
compare: allowed
op: scatter
attrs: {dimension_map: [0], unique_indices: false}
inputs:
  updates: {dtype: $T, data: [1, 2, 3]}
  indices: {dtype: i32, data: [1, 1, 0]}
  original: {dtype: $T, shape: [3], fill: 9}
expect:
  result: {data: [3, 2, 9]}
---
name: scatter-argument-order
about: The update is the left operand; 1 - 10, then 2 - -9.
tags: [scatter]
sweep: {T: [f16, bf16]}
compare: allowed
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: update - current}
inputs:
  updates: {dtype: $T, data: [1, 2]}
  indices: {dtype: i32, data: [0, 0]}
  original: {dtype: $T, data: [10]}
expect:
  result: {data: [11]}
---
name: scatter-specials-add
about: Opposed infinities give NaN, and only two negative zeros give -0.
tags: [scatter]
sweep: {T: [f16, bf16, f32]}
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: add}
inputs:
  updates: {dtype: $T, data: [inf, -inf, -0, -0, nan]}
  indices: {dtype: i32, data: [0, 0, 1, 2, 3]}
  original: {dtype: $T, data: [1, -0, 0, 1]}
expect:
  result: {data: [nan, -0, 0, nan]}
---
name: scatter-specials-max
about: max skips a NaN on either side and prefers +0.
tags: [scatter]
sweep: {T: [f16, bf16, f32]}
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: max}
inputs:
  updates: {dtype: $T, data: [nan, 2, 0, -0]}
  indices: {dtype: i32, data: [0, 1, 2, 3]}
  original: {dtype: $T, data: [1, nan, -0, 0]}
expect:
  result: {data: [1, 2, 0, 0]}
---
name: scatter-subnormals
about: Subnormals add as integers, up into the normal range.
tags: [scatter]
sweep: {T: [f16, bf16]}
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: add}
inputs:
  updates: {dtype: $T, bits: [0x0001, 0x007f, 0x8003]}
  indices: {dtype: i32, data: [0, 0, 1]}
  original: {dtype: $T, bits: [0x0001, 0x0001]}
expect:
  result: {bits: [0x0081, 0x8002]}
---
name: scatter-mask-bit-zero
about: Only bit 0 of the mask counts, and a masked index may be out of range.
tags: [scatter]
sweep: {T: [f16, bf16]}
op: scatter
attrs: {dimension_map: [0]}
inputs:
  updates: {dtype: $T, data: [1, 2, 3]}
  indices: {dtype: i32, data: [0, 99, 2]}
  mask: {dtype: i8, data: [1, 2, 3]}
  original: {dtype: $T, shape: [3], fill: 7}
expect:
  result: {data: [1, 7, 3]}
---
name: scatter-rotated-map
about: Index component i goes to axis dimension_map[i], so (1, 2, 0) names [0, 1, 2].
tags: [scatter]
sweep: {T: [f16, bf16]}
op: scatter
attrs: {dimension_map: [1, 2, 0]}
inputs:
  updates: {dtype: $T, data: [5]}
  indices: {dtype: i32, data: [[1, 2, 0]]}
  original: {dtype: $T, shape: [1, 2, 3], fill: 0}
expect:
  result: {data: [[[0, 0, 0], [0, 0, 5]]]}
---
name: scatter-no-batch-axes
about: One slice, named by one index.
tags: [scatter]
sweep: {T: [f16, bf16]}
op: scatter
attrs: {dimension_map: [0]}
inputs:
  updates: {dtype: $T, data: [1, 2]}
  indices: {dtype: i32, data: [1]}
  original: {dtype: $T, shape: [2, 2], fill: 0}
expect:
  result: {data: [[0, 0], [1, 2]]}
---
name: scatter-integers-wrap
about: 100 + 100 is -56 in i8.
tags: [scatter]
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: add}
inputs:
  updates: {dtype: i8, data: [100, 100]}
  indices: {dtype: i32, data: [0, 0]}
  original: {dtype: i8, data: [0]}
expect:
  result: {data: [-56]}
---
name: scatter-rounds-each-update
about: 2048 + 1 goes back to 2048, in either order. A kernel that sums in f32 gives 2050.
tags: [scatter]
sweep: {I: [i32, i64]}
compare: allowed
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: add}
inputs:
  updates: {dtype: f16, data: [[1], [1]]}
  indices: {dtype: $I, data: [0, 0]}
  original: {dtype: f16, data: [[2048]]}
expect:
  result: {fill: 2048}
---
name: scatter-rounds-each-operation
about: The square 1 + 2^-5 + 2^-12 loses its last term before the rest cancels.
tags: [scatter]
sweep: {T: [f16, bf16]}
op: scatter
attrs: {dimension_map: [0], combiner: update * update - current}
inputs:
  updates: {dtype: $T, data: [0x1.04p0]}
  indices: {dtype: i32, data: [0]}
  original: {dtype: $T, data: [0x1.08p0]}
expect:
  result: {fill: 0}
---
name: scatter-exp2-of-an-integer
about: A power of two is exact.
tags: [scatter]
sweep: {T: [f16, bf16]}
op: scatter
attrs: {dimension_map: [0], combiner: exp2(update)}
inputs:
  updates: {dtype: $T, data: [10]}
  indices: {dtype: i32, data: [0]}
  original: {dtype: $T, data: [0]}
expect:
  result: {fill: 1024}
---
name: scatter-remainder-of-the-lowest-integer
about: A remainder has the dividend's sign, although -128 is its own absolute value.
tags: [scatter]
op: scatter
attrs: {dimension_map: [0], combiner: update % current}
inputs:
  updates: {dtype: i8, data: [-128]}
  indices: {dtype: i32, data: [0]}
  original: {dtype: i8, data: [3]}
expect:
  result: {fill: -2}
---
name: scatter-accumulates-in-f32
about: In bf16, 256 + 1 + 1 stays 256. In f32 it is 258, which bf16 holds.
tags: [scatter]
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: add, accumulator: f32}
inputs:
  updates: {dtype: bf16, data: [1, 1]}
  indices: {dtype: i32, data: [0, 0]}
  original: {dtype: bf16, data: [256, 7]}
expect:
  result: {data: [258, 7]}
---
name: scatter-drops-padding-slots
about: The updates at -1 and at 3 are out of range, and are skipped. The others land.
tags: [scatter]
sweep: {INDEX: [i8, i32, i64]}
op: scatter
attrs: {dimension_map: [0], out_of_range: drop}
inputs:
  updates: {dtype: bf16, data: [1, 2, 3, 4, 5]}
  indices: {dtype: $INDEX, data: [2, -1, 3, 0, -1]}
  original: {dtype: bf16, data: [7, 8, 9]}
expect:
  result: {data: [4, 8, 1]}
---
name: scatter-index-add-on-the-last-axis
about: With dim and one axis of indices, each index names a slice across the other axes, as in PyTorch's index_add.
op: scatter
attrs: {dim: -1, combiner: add}
inputs:
  updates: {dtype: f16, data: [[1, 2, 4], [8, 16, 32]]}
  indices: {dtype: i64, data: [1, 0, 1]}
  original: {dtype: f16, data: [[64, 128], [256, 512]]}
expect:
  result: {data: [[66, 133], [272, 552]]}
---
name: scatter-reduce-without-self
about: Each element has its own index, updates beyond the indices are left out, and a slot without updates keeps its value.
op: scatter
attrs: {dim: 0, reduce: amax, include_self: false}
inputs:
  updates: {dtype: f32, data: [[-1, -2, 9], [-3, 4, 9]]}
  indices: {dtype: i32, data: [[0, 2], [0, 1]]}
  original: {dtype: f32, data: [[7, 7], [7, 7], [7, 7]]}
expect:
  result: {data: [[-1, 7], [7, 4], [7, -2]]}
---
name: scatter-reduce-amin-keeps-a-nan
about: Unlike the combiner min, PyTorch's amin gives NaN if any value is one.
op: scatter
attrs: {dim: 0, reduce: amin}
inputs:
  updates: {dtype: bf16, data: [1, nan, 0.5, 3]}
  indices: {dtype: i32, data: [0, 0, 0, 1]}
  original: {dtype: bf16, data: [2, 5]}
expect:
  result: {data: [nan, 3]}
