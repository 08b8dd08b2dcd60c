# For flash_attention.py. PyTorch splits the keys, which these cases do not ask for, unless the heads times the blocks
# of 64 queries reach 1.6 times the GPU's multiprocessors: 237 on a B200.
name: torch-flash-head-64
sweep: {T: [f16, bf16], CAUSAL: [none, top_left]}
op: attention
attrs: {recipe: pytorch, kv_tile: 128, causal: $CAUSAL, layout: bhsd}
inputs:
  query: {dtype: $T, shape: [1, 80, 140, 64], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: $T, shape: [1, 80, 140, 64], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [1, 80, 140, 64], random: {dist: normal, seed: 3}}
---
name: torch-flash-head-128
sweep: {T: [f16, bf16]}
op: attention
attrs: {recipe: pytorch, kv_tile: 64, layout: bhsd}
inputs:
  query: {dtype: $T, shape: [1, 256, 5, 128], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: $T, shape: [1, 256, 203, 128], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [1, 256, 203, 128], random: {dist: normal, seed: 3}}
---
name: torch-flash-one-tile
sweep: {T: [f16, bf16]}
op: attention
attrs: {recipe: pytorch, kv_tile: 128, layout: bhsd}
inputs:
  query: {dtype: $T, shape: [1, 2, 33, 64], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: $T, shape: [1, 2, 77, 64], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [1, 2, 77, 64], random: {dist: normal, seed: 3}}
---
name: torch-flash-many-tiles-head-64
about: Eight tiles of keys, the last of them short.
sweep: {T: [f16, bf16]}
op: attention
attrs: {recipe: pytorch, kv_tile: 128, layout: bhsd}
inputs:
  query: {dtype: $T, shape: [1, 240, 3, 64], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: $T, shape: [1, 240, 1000, 64], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [1, 240, 1000, 64], random: {dist: normal, seed: 3}}
---
name: torch-flash-many-tiles-head-128
about: Scores that lie far apart, so that some weights and factors are subnormal.
sweep: {T: [f16, bf16]}
op: attention
attrs: {recipe: pytorch, kv_tile: 64, layout: bhsd}
inputs:
  query: {dtype: $T, shape: [1, 240, 3, 128], random: {dist: normal, std: 20, seed: 1}}
  key: {dtype: $T, shape: [1, 240, 600, 128], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [1, 240, 600, 128], random: {dist: normal, seed: 3}}
---
name: torch-flash-many-tiles-causal
op: attention
attrs: {recipe: pytorch, kv_tile: 128, causal: top_left, layout: bhsd}
inputs:
  query: {dtype: bf16, shape: [1, 24, 600, 64], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: bf16, shape: [1, 24, 600, 64], random: {dist: normal, seed: 2}}
  value: {dtype: bf16, shape: [1, 24, 600, 64], random: {dist: normal, seed: 3}}
