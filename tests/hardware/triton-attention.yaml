# For triton_attention.py. The verdict is `allowed`, and the recording keeps the bits, beside the kernel's PTX.
name: triton-many-tiles
about: Nine tiles of keys, the last of them short.
sweep: {T: [f16, bf16], HEAD: [64, 128], CAUSAL: [none, top_left]}
op: attention
attrs: {recipe: triton, kv_tile: 64, causal: $CAUSAL, layout: bhsd}
compare: allowed
inputs:
  query: {dtype: $T, shape: [1, 1, 555, $HEAD], random: {dist: normal, std: 2, seed: 1}}
  key: {dtype: $T, shape: [1, 1, 555, $HEAD], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [1, 1, 555, $HEAD], random: {dist: normal, seed: 3}}
