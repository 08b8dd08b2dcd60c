# For kernels that choose their own tiles and order. No expectations: runners check these cases.
name: attention-allowed
about: Ragged sides, grouped heads, and scores that are far from flat.
tags: [attention, random]
sweep: {T: [f16, bf16, f32], CAUSAL: [none, top_left, bottom_right]}
compare: allowed
op: attention
attrs: {causal: $CAUSAL, layout: bshd}
inputs:
  query: {dtype: $T, shape: [1, 19, 4, 16], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: $T, shape: [1, 70, 2, 16], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [1, 70, 2, 16], random: {dist: normal, seed: 3}}
---
name: attention-allowed-masked
about: A mask for each head within a window. The bool mask leaves some rows empty.
tags: [attention, random]
sweep: {T: [f16, bf16], MASK: [bool, i8]}
compare: allowed
op: attention
attrs: {window: [2, 1], layout: bhsd}
inputs:
  query: {dtype: $T, shape: [2, 2, 21, 16], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: $T, shape: [2, 1, 21, 16], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [2, 1, 21, 8], random: {dist: normal, seed: 3}}
  mask: {dtype: $MASK, shape: [2, 21, 21], random: {dist: bits, seed: 4}}
---
name: attention-allowed-biased
about: An additive mask, and a value that is stored transposed.
tags: [attention, random]
sweep: {T: [f16, bf16]}
compare: allowed
op: attention
attrs: {maps: {query: mbk, key: bjk, value: bnj, mask: mj, output: bmn}}
inputs:
  query: {dtype: $T, shape: [17, 2, 16], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: $T, shape: [2, 35, 16], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [2, 8, 35], random: {dist: normal, seed: 3}}
  mask: {dtype: $T, shape: [17, 35], random: {dist: normal, seed: 4}}
---
name: attention-allowed-capped
about: A softcap that most scores feel.
tags: [attention, random]
sweep: {T: [f16, bf16]}
compare: allowed
op: attention
attrs: {softcap: 3}
inputs:
  query: {dtype: $T, shape: [9, 16], random: {dist: normal, std: 3, seed: 1}}
  key: {dtype: $T, shape: [35, 16], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [35, 8], random: {dist: normal, seed: 3}}
---
name: attention-allowed-online
about: A state that has seen some keys takes in more.
tags: [attention, random]
sweep: {T: [f16, bf16], CAUSAL: [none, bottom_right]}
compare: allowed
op: online_attention
attrs: {causal: $CAUSAL}
inputs:
  query: {dtype: $T, shape: [2, 13, 16], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: $T, shape: [2, 37, 16], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [2, 37, 8], random: {dist: normal, seed: 3}}
  init_output: {dtype: f32, shape: [2, 13, 8], random: {dist: normal, seed: 4}}
  init_max: {dtype: f32, shape: [2, 13], random: {dist: uniform, low: 3, high: 9, seed: 5}}
  init_sum: {dtype: f32, shape: [2, 13], random: {dist: uniform, low: 1, high: 4, seed: 6}}
