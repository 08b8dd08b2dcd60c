# For flash_attention.py. With fewer heads PyTorch would split the keys, which flash2 does not model.
name: torch-flash-head-64
sweep: {T: [f16, bf16], CAUSAL: [none, top_left]}
op: attention
attrs: {recipe: flash2, fuse_scale: false, kv_tile: 128, causal: $CAUSAL, layout: bhsd}
inputs:
  query: {dtype: $T, shape: [1, 128, 140, 64], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: $T, shape: [1, 128, 140, 64], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [1, 128, 140, 64], random: {dist: normal, seed: 3}}
---
name: torch-flash-head-128
sweep: {T: [f16, bf16]}
op: attention
attrs: {recipe: flash2, fuse_scale: false, kv_tile: 64, layout: bhsd}
inputs:
  query: {dtype: $T, shape: [1, 256, 5, 128], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: $T, shape: [1, 256, 203, 128], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [1, 256, 203, 128], random: {dist: normal, seed: 3}}
---
name: torch-flash-one-tile
sweep: {T: [f16, bf16]}
op: attention
attrs: {recipe: flash2, fuse_scale: false, kv_tile: 128, layout: bhsd}
inputs:
  query: {dtype: $T, shape: [1, 2, 33, 64], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: $T, shape: [1, 2, 77, 64], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [1, 2, 77, 64], random: {dist: normal, seed: 3}}
