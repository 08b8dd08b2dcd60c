name: attention-packed
about: >
  Equal scores average the visible values. The first sequence's one query sees 2 and 4, the second is empty, and the
  third's two queries see 8, and then 8 and 16. The second head's values are negated.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], RECIPE: [iree, flash2]}
op: attention
attrs: {recipe: $RECIPE, causal: true}
inputs:
  query: {dtype: $T, shape: [3, 2, 1], fill: 0}
  key: {dtype: $T, shape: [4, 2, 1], fill: 1}
  value: {dtype: $T, shape: [4, 2, 1], data: [2, -2, 4, -4, 8, -8, 16, -16]}
  cu_seqlens_q: {dtype: i32, data: [0, 1, 1, 3]}
  cu_seqlens_k: {dtype: i32, data: [0, 2, 2, 4]}
expect:
  result: {shape: [3, 2, 1], data: [3, -3, 8, -8, 12, -12]}
---
name: attention-paged
about: The first sequence averages pages 2 and 0, so 8, 16, 1 and 3. The second has one key, in page 3. The rest is NaN.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], INDEX: [i32, i64]}
op: attention
inputs:
  query: {dtype: $T, shape: [2, 1, 1, 1], fill: 0}
  key: {dtype: $T, shape: [4, 2, 1, 1], data: [1, 1, nan, nan, 1, 1, 1, nan]}
  value: {dtype: $T, shape: [4, 2, 1, 1], data: [1, 3, nan, nan, 8, 16, 5, nan]}
  kv_length: {dtype: $INDEX, data: [4, 1]}
  block_table: {dtype: $INDEX, data: [[2, 0], [3, -1]]}
expect:
  result: {shape: [2, 1, 1, 1], data: [7, 5]}
---
name: attention-paged-flat-table
about: The same sequences, as FlashInfer lists their pages.
tags: [attention, any-schedule]
op: attention
inputs:
  query: {dtype: f16, shape: [2, 1, 1], fill: 0}
  key: {dtype: f16, shape: [4, 2, 1, 1], data: [1, 1, nan, nan, 1, 1, 1, nan]}
  value: {dtype: f16, shape: [4, 2, 1, 1], data: [1, 3, nan, nan, 8, 16, 5, nan]}
  cu_seqlens_k: {dtype: i32, data: [0, 2, 3]}
  block_table: {dtype: i32, data: [2, 0, 3]}
  last_page_len: {dtype: i32, data: [2, 1]}
expect:
  result: {shape: [2, 1, 1], data: [7, 5]}
---
name: attention-sinks
about: A sink of 0 weighs as much as the one key, and so halves its value. A sink of -Inf weighs nothing.
tags: [attention, any-schedule]
sweep: {RECIPE: [iree, flash2]}
op: attention
attrs: {recipe: $RECIPE}
inputs:
  query: {dtype: bf16, shape: [2, 1, 1], fill: 0}
  key: {dtype: bf16, shape: [1, 1, 1], fill: 1}
  value: {dtype: bf16, shape: [1, 1, 1], fill: 6}
  sinks: {dtype: f32, data: [0, -inf]}
expect:
  result: {shape: [2, 1, 1], data: [3, 6]}
---
name: attention-alibi
about: A slope of ln 2 halves the weight at each step back, so the result is (7 + 2 * 14 + 4 * 28) / 7. A slope of 0 averages.
tags: [attention, any-schedule]
sweep: {RECIPE: [iree, flash2]}
op: attention
attrs: {recipe: $RECIPE}
inputs:
  query: {dtype: f16, shape: [2, 1, 1], fill: 0}
  key: {dtype: f16, shape: [2, 3, 1], fill: 1}
  value: {dtype: f16, shape: [2, 3, 1], data: [7, 14, 28, 3, 6, 9]}
  alibi_slopes: {dtype: f32, data: [0.6931472, 0]}
expect:
  result: {shape: [2, 1, 1], data: [21, 6]}
---
name: attention-fp8-cache
about: With k_scale, the scores are 0 and ln 2. The values 3 and 6 then give (3 + 2 * 6) / 3, times v_scale.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16, f32], RECIPE: [iree, flash2]}
op: attention
attrs: {recipe: $RECIPE, scale: 0.6931472, out_dtype: bf16}
inputs:
  query: {dtype: $T, data: [[1]]}
  key: {dtype: f8e4m3fn, data: [[0], [4]]}
  value: {dtype: f8e4m3fn, data: [[3], [6]]}
  k_scale: {dtype: f32, data: 0.25}
  v_scale: {dtype: f32, data: 0.5}
expect:
  result: {data: [[2.5]]}
---
name: attention-index-regions
about: >
  Head 0 sees the even keys and head 1 the odd ones. Key 3 gains ln 3, so head 0 gives (1 + 5) / 2, and head 1
  (2 + 3 * 10) / 4.
tags: [attention, any-schedule]
sweep: {RECIPE: [iree, flash2]}
op: attention
attrs: {recipe: $RECIPE, mask_mod: kv_idx % 2 == h, score_mod: "kv_idx == kv_len - 1 ? s + 1.0986123 : s"}
inputs:
  query: {dtype: f16, shape: [2, 1, 1], fill: 0}
  key: {dtype: f16, shape: [1, 4, 1], fill: 1}
  value: {dtype: f16, shape: [1, 4, 1], data: [1, 2, 5, 10]}
expect:
  result: {shape: [2, 1, 1], data: [3, 8], compare: {ulp: 1}}
---
name: attention-all-forms
about: Packed queries of grouped heads, on a paged fp8 cache, with sinks, slopes and a window.
tags: [attention, random]
sweep: {RECIPE: [iree, flash2]}
op: attention
attrs: {recipe: $RECIPE, kv_tile: 16, causal: true, window: [30, 0]}
inputs:
  query: {dtype: bf16, shape: [21, 4, 16], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: f8e4m3fn, shape: [12, 10, 2, 16], random: {dist: normal, seed: 2}}
  value: {dtype: f8e4m3fn, shape: [12, 10, 2, 16], random: {dist: normal, seed: 3}}
  kv_length: {dtype: i32, data: [37, 0, 23]}
  sinks: {dtype: bf16, data: [0.5, -1, 2, 3]}
  alibi_slopes: {dtype: f32, shape: [3, 4], random: {dist: uniform, high: 0.25, seed: 4}}
  k_scale: {dtype: f32, shape: [3, 2], random: {dist: uniform, low: 0.5, seed: 5}}
  v_scale: {dtype: f32, data: 1.7}
  cu_seqlens_q: {dtype: i32, data: [0, 18, 18, 21]}
  block_table: {dtype: i32, shape: [3, 4], random: {dist: permutation, seed: 6}}
---
name: attention-backward
about: >
  Two heads share two keys, and P is 1/2 everywhere. dP is 2 dO and 6 dO, and D is 4 dO, so dS is -dO and dO. dQ is dS K,
  dK the heads' sum of dS Q, and dV their sum of dO / 2.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16]}
op: attention_backward
attrs: {scale: 1}
inputs:
  query: {dtype: $T, data: [[[1, 0]], [[2, 0]]]}
  key: {dtype: $T, data: [[[0, 1], [0, 4]]]}
  value: {dtype: $T, data: [[[2], [6]]]}
  output: {dtype: $T, shape: [2, 1, 1], fill: 4}
  lse: {dtype: f32, shape: [2, 1], fill: 0.6931472}
  grad_output: {dtype: $T, data: [[[1]], [[3]]]}
expect:
  grad_query: {data: [[[0, 3]], [[0, 9]]]}
  grad_key: {data: [[[-7, 0], [7, 0]]]}
  grad_value: {data: [[[2], [2]]]}
---
name: lse-merge
about: In base 2, lse 1 and 1 weigh alike, and an empty side is not read. Two empty sides give 0 and -Inf.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16]}
op: lse_merge
attrs: {base: 2}
inputs:
  output_a: {dtype: $T, data: [[2], [nan], [nan]]}
  lse_a: {dtype: f32, data: [1, -inf, -inf]}
  output_b: {dtype: $T, data: [[5], [7], [nan]]}
  lse_b: {dtype: f32, data: [1, 3, inf]}
expect:
  output: {data: [[3.5], [7], [0]]}
  lse: {data: [2, 3, -inf]}
---
name: softmax
about: Equal values share the weight, however large they are, and -Inf gets none.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16, f32]}
op: softmax
attrs: {axis: 0}
inputs:
  value: {dtype: $T, data: [[1000, 3], [1000, -inf], [1000, 3], [1000, -inf]]}
expect:
  result: {data: [[0.25, 0.5], [0.25, 0], [0.25, 0.5], [0.25, 0]]}
---
name: softmax-long
tags: [attention, random]
sweep: {COMPARE: [bits, allowed]}
op: softmax
compare: $COMPARE
inputs:
  value: {dtype: bf16, shape: [3, 1000], random: {dist: normal, std: 3, seed: 1}}
