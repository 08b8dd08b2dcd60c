# The files beside this one were written from it by version 1 of every format. None of them may ever be edited.
name: product
op: matmul
inputs:
  a: {dtype: f16, shape: [16, 32], random: {dist: normal, seed: 1}}
  b: {dtype: f16, shape: [32, 8], random: {dist: normal, seed: 2}}
---
name: attend
sweep: {RECIPE: [flash2, iree]}
op: attention
attrs: {recipe: $RECIPE, kv_tile: 16, causal: top_left}
inputs:
  query: {dtype: bf16, shape: [2, 8, 16], random: {dist: normal, seed: 3}}
  key: {dtype: bf16, shape: [2, 40, 16], random: {dist: normal, seed: 4}}
  value: {dtype: bf16, shape: [2, 40, 16], random: {dist: normal, seed: 5}}
---
name: atomic
compare: allowed
op: scatter
attrs: {dimension_map: [0], unique_indices: false, combiner: add}
inputs:
  updates: {dtype: f16, data: [2048, 1, 1]}
  indices: {dtype: i32, data: [0, 0, 0]}
  original: {dtype: f16, data: [0]}
---
name: search
op: arg_compare
inputs:
  values: {dtype: f16, shape: [3, 50], random: {dist: normal, seed: 6}}
---
name: sum
op: subgroup_reduce
attrs: {combiner: add}
inputs:
  value: {dtype: f16, shape: [32], random: {dist: normal, seed: 7}}
---
name: wrong-expectation
op: convert
attrs: {to: f16}
inputs: {value: {dtype: f32, data: [2049]}}
expect: {result: {data: [2050]}}
