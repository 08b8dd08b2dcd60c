# Each answer is worked out in its `about`, or is plain from the inputs.
name: attention-chained
about: A second call adds two more keys of equal weight to the state.
tags: [attention, any-tiling]
sweep: {T: [f16, bf16]}
inputs:
  q: {dtype: $T, shape: [1, 8], fill: 0}
  k: {dtype: $T, shape: [2, 8], random: {dist: normal, seed: 1}}
  v: {dtype: $T, data: [[1], [3]]}
  w: {dtype: $T, data: [[5], [7]]}
steps:
- {op: online_attention, in: {query: q, key: k, value: v}, out: {output: o1, max: m1, sum: s1}}
- {op: online_attention, in: {query: q, key: k, value: w, init_output: o1, init_max: m1, init_sum: s1}}
- {op: attention_finish}
expect:
  output: {fill: 16}
  sum: {fill: 4}
  result: {fill: 4}
---
name: attention-merged
about: Maxima are in base-2 units, so a gap of 1 halves a side. A side at -Inf has no weight.
tags: [attention]
op: attention_merge
inputs:
  output_a: {dtype: f32, data: [[8], [0]]}
  max_a: {dtype: f32, data: [1, -inf]}
  sum_a: {dtype: f32, data: [2, 0]}
  output_b: {dtype: f32, data: [[3], [5]]}
  max_b: {dtype: f32, data: [2, -9]}
  sum_b: {dtype: f32, data: [1, 1]}
expect:
  output: {data: [7, 5]}
  max: {data: [2, -9]}
  sum: {data: [2, 1]}
---
name: attention-splits
about: Five tiles in three runs, the last one short.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16]}
op: attention
attrs: {kv_tile: 16, kv_splits: 3}
inputs:
  query: {dtype: $T, shape: [2, 8], fill: 0}
  key: {dtype: $T, shape: [65, 8], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [65, 1], iota: true}
expect:
  result: {fill: 32}
---
name: attention-scale-dtype
about: log2 e is 1.4453125 in bf16, and the maximum shows it.
tags: [attention, any-tiling]
op: online_attention
attrs: {scale: 1, scale_dtype: bf16}
inputs:
  query: {dtype: bf16, data: [[1]]}
  key: {dtype: bf16, data: [[1]]}
  value: {dtype: bf16, data: [[1]]}
expect:
  max: {fill: 1.4453125}
---
name: attention-masked-nan-spreads
about: iree masks by adding -Inf, so a hidden NaN score still spoils the row.
tags: [attention, any-tiling]
sweep: {T: [f16, bf16]}
op: attention
attrs: {causal: top_left}
inputs:
  query: {dtype: $T, shape: [1, 1], fill: 1}
  key: {dtype: $T, data: [[1], [nan]]}
  value: {dtype: $T, data: [[2], [4]]}
expect:
  result: {fill: nan}
---
name: attention-sequence-major-state
about: The batches see one and two keys, so a sum that went to the wrong row would show.
tags: [attention]
inputs:
  query: {dtype: f16, shape: [2, 2, 1], fill: 0}
  key: {dtype: f16, shape: [2, 2, 1], fill: 0}
  value: {dtype: f16, shape: [2, 2, 3], fill: 1}
  kv_length: {dtype: i32, data: [1, 2]}
steps:
- {op: online_attention, attrs: {maps: {query: mbk, key: jbk, value: jbn, output: mbn}}}
- {op: attention_finish}
expect:
  result: {fill: 1}
---
name: attention-sequence-before-group
about: The causal mask runs along m, although the group axis comes after it.
tags: [attention, any-schedule]
op: attention
attrs: {maps: {query: mgk, key: jk, value: jn, output: mgn}, causal: top_left}
inputs:
  query: {dtype: f16, shape: [2, 2, 1], fill: 0}
  key: {dtype: f16, shape: [2, 1], fill: 0}
  value: {dtype: f16, data: [[2], [4]]}
expect:
  result: {data: [2, 2, 3, 3]}
