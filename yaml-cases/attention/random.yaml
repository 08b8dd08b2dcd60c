# No expectations: runners check these cases against the interpreter.
name: attention-random
about: Several tiles with a ragged last one, so that the state is rescaled.
tags: [attention, random]
sweep: {T: [f16, bf16], RECIPE: [iree, flash2], CAUSAL: [none, bottom_right], QUERIES: [1, 21]}
op: attention
attrs: {recipe: $RECIPE, kv_tile: 16, causal: $CAUSAL, layout: bshd}
inputs:
  query: {dtype: $T, shape: [1, $QUERIES, 2, 24], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: $T, shape: [1, 53, 1, 24], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [1, 53, 1, 10], random: {dist: normal, seed: 3}}
---
name: attention-random-masked
about: A boolean mask, a window and a length for each batch. The f32 result shows the last bits.
tags: [attention, random]
sweep: {T: [f16, bf16], RECIPE: [iree, flash2]}
op: attention
attrs: {recipe: $RECIPE, kv_tile: 8, window: [9, 4], empty_row: zero, out_dtype: f32, layout: bhsd}
inputs:
  query: {dtype: $T, shape: [2, 1, 19, 16], random: {dist: normal, seed: 1}}
  key: {dtype: $T, shape: [2, 1, 27, 16], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [2, 1, 27, 8], random: {dist: normal, seed: 3}}
  mask: {dtype: bool, shape: [19, 27], random: {dist: bits, seed: 4}}
  kv_length: {dtype: i32, data: [27, 10]}
---
name: attention-random-capped
about: A softcap, then an additive mask.
tags: [attention, random]
sweep: {T: [f16, bf16], RECIPE: [iree, flash2]}
op: attention
attrs: {recipe: $RECIPE, kv_tile: 16, softcap: 3, out_dtype: f32}
inputs:
  query: {dtype: $T, shape: [9, 16], random: {dist: normal, std: 3, seed: 1}}
  key: {dtype: $T, shape: [35, 16], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [35, 8], random: {dist: normal, seed: 3}}
  mask: {dtype: $T, shape: [9, 35], random: {dist: normal, seed: 4}}
---
name: attention-random-fast-tanh
about: A softcap alone, for which FlashAttention takes the function unit's tanh on NVIDIA's GPUs.
tags: [attention, random]
sweep: {RECIPE: [flash2, flash3]}
op: attention
attrs: {recipe: $RECIPE, kv_tile: 16, softcap: 3, out_dtype: f32}
inputs:
  query: {dtype: f16, shape: [9, 16], random: {dist: normal, std: 3, seed: 1}}
  key: {dtype: f16, shape: [35, 16], random: {dist: normal, seed: 2}}
  value: {dtype: f16, shape: [35, 8], random: {dist: normal, seed: 3}}
---
name: attention-random-unfused
about: As PyTorch builds the kernel.
tags: [attention, random]
sweep: {T: [f16, bf16]}
op: attention
attrs: {recipe: flash2, fuse_scale: false, kv_tile: 16, out_dtype: f32}
inputs:
  query: {dtype: $T, shape: [9, 24], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: $T, shape: [35, 24], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [35, 8], random: {dist: normal, seed: 3}}
---
name: attention-random-merged
about: Two parts of the keys run apart, one of them in two calls, and their states are merged.
tags: [attention, random]
sweep: {T: [f16, bf16]}
inputs:
  query: {dtype: $T, shape: [29, 16], random: {dist: normal, std: 2, seed: 1}}
  k1: {dtype: $T, shape: [21, 16], random: {dist: normal, seed: 2}}
  k2: {dtype: $T, shape: [21, 16], random: {dist: normal, seed: 3}}
  k3: {dtype: $T, shape: [21, 16], random: {dist: normal, seed: 5}}
  value: {dtype: $T, shape: [21, 8], random: {dist: normal, seed: 4}}
steps:
- {op: online_attention, in: {query: query, key: k1, value: value}, out: {output: output_a, max: max_a, sum: sum_a}}
- {op: online_attention, in: {query: query, key: k2, value: value}, out: {output: o, max: m, sum: s}, attrs: {kv_tile: 8}}
- op: online_attention
  in: {query: query, key: k3, value: value, init_output: o, init_max: m, init_sum: s}
  out: {output: output_b, max: max_b, sum: sum_b}
- {op: attention_merge}
- {op: attention_finish, attrs: {out_dtype: $T}}
---
name: attention-random-backward
about: Two heads share their keys. The tiles are ragged, some are wholly hidden, and dQ has two parts.
tags: [attention, random]
sweep: {T: [f16, bf16], CAUSAL: [none, bottom_right]}
inputs:
  query: {dtype: $T, shape: [1, 21, 2, 24], random: {dist: normal, seed: 1}}
  key: {dtype: $T, shape: [1, 37, 1, 24], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [1, 37, 1, 10], random: {dist: normal, seed: 3}}
  output: {dtype: $T, shape: [1, 21, 2, 10], random: {dist: normal, std: 0.3, seed: 4}}
  lse: {dtype: f32, shape: [1, 2, 21], random: {dist: uniform, low: 3, high: 4, seed: 5}}
  grad_output: {dtype: $T, shape: [1, 21, 2, 10], random: {dist: normal, seed: 6}}
op: attention_backward
attrs: {layout: bshd, causal: $CAUSAL, q_tile: 8, kv_tile: 12, kv_splits: 2, out_dtype: f32}
---
name: attention-random-backward-packed
about: Packed sequences, of which one has no query, with a window, a softcap and ALiBi.
tags: [attention, random]
inputs:
  query: {dtype: bf16, shape: [23, 2, 16], random: {dist: normal, seed: 1}}
  key: {dtype: bf16, shape: [40, 2, 16], random: {dist: normal, seed: 2}}
  value: {dtype: bf16, shape: [40, 2, 40], random: {dist: normal, seed: 3}}
  output: {dtype: f32, shape: [23, 2, 40], random: {dist: normal, std: 0.3, seed: 4}}
  lse: {dtype: f32, shape: [2, 23], random: {dist: uniform, low: 2, high: 3, seed: 5}}
  grad_output: {dtype: bf16, shape: [23, 2, 40], random: {dist: normal, seed: 6}}
  alibi_slopes: {dtype: f32, data: [0.25, 0.1]}
  cu_seqlens_q: {dtype: i32, data: [0, 18, 18, 23]}
  cu_seqlens_k: {dtype: i32, data: [0, 25, 31, 40]}
op: attention_backward
attrs: {window: [9, 2], softcap: 1.5, q_tile: 16, kv_tile: 16}
