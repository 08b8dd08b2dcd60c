# These answers hold for any correct kernel, whatever its tiles and their order.
name: attention-tile-edges
about: Equal scores average a constant V, so one unmasked padding key or one lost key shows.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], R: [iree, flash2], N: [1, 63, 64, 65, 127, 129, 300]}
op: attention
attrs: {recipe: $R, kv_tile: 64}
inputs:
  query: {dtype: $T, shape: [3, 40], fill: 0}
  key: {dtype: $T, shape: [$N, 40], random: {dist: normal, seed: 1}}
  value: {dtype: $T, shape: [$N, 24], fill: 1}
expect:
  result: {fill: 1}
---
name: attention-ragged-queries
about: One key gives every query its value, on any hardware.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], R: [iree, flash2], M: [1, 65], GPU: [sm_80, sm_90, gfx942]}
target: $GPU
op: attention
attrs: {recipe: $R, scale: 0.125}
inputs:
  query: {dtype: $T, shape: [2, $M, 64], fill: 0}
  key: {dtype: $T, shape: [2, 1, 64], random: {dist: normal, seed: 2}}
  value: {dtype: $T, shape: [2, 1, 64], fill: -1.5}
expect:
  result: {fill: -1.5}
---
name: attention-decode
about: One token under bottom_right sees all 129 keys, whose values 0 to 128 average 64.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], R: [iree, flash2]}
op: attention
attrs: {recipe: $R, causal: bottom_right}
inputs:
  query: {dtype: $T, shape: [1, 128], fill: 0}
  key: {dtype: $T, shape: [129, 128], random: {dist: normal, seed: 3}}
  value: {dtype: $T, shape: [129, 1], iota: true}
expect:
  result: {fill: 64}
  lse: {data: [4.8598124]}
---
name: attention-causal-top-left
about: Query i averages the values 0 to i.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], R: [iree, flash2]}
op: attention
attrs: {recipe: $R, causal: top_left}
inputs:
  query: {dtype: $T, shape: [4, 8], fill: 0}
  key: {dtype: $T, shape: [6, 8], random: {dist: normal, seed: 4}}
  value: {dtype: $T, shape: [6, 1], iota: true}
expect:
  result: {data: [0, 0.5, 1, 1.5]}
---
name: attention-causal-bottom-right
about: With more queries than keys, the first rows see nothing.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], R: [iree, flash2]}
op: attention
attrs: {recipe: $R, causal: bottom_right, empty_row: zero}
inputs:
  query: {dtype: $T, shape: [4, 8], fill: 0}
  key: {dtype: $T, shape: [2, 8], random: {dist: normal, seed: 5}}
  value: {dtype: $T, data: [[2], [4]]}
expect:
  result: {data: [0, 0, 2, 3]}
---
name: attention-window
about: Each query averages its two neighbours and itself.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], R: [iree, flash2]}
op: attention
attrs: {recipe: $R, window: [1, 1]}
inputs:
  query: {dtype: $T, shape: [4, 8], fill: 0}
  key: {dtype: $T, shape: [4, 8], random: {dist: normal, seed: 6}}
  value: {dtype: $T, data: [[0], [3], [6], [12]]}
expect:
  result: {data: [1.5, 3, 7, 9]}
---
name: attention-empty-row-nan
about: A fully masked row is NaN when asked for.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], R: [iree, flash2]}
op: attention
attrs: {recipe: $R, empty_row: nan}
inputs:
  query: {dtype: $T, shape: [2, 8], fill: 0}
  key: {dtype: $T, shape: [2, 8], random: {dist: normal, seed: 7}}
  value: {dtype: $T, data: [[2], [4]]}
  mask: {dtype: bool, data: [[0, 0], [0, 1]]}
expect:
  result: {data: [nan, 4]}
---
name: attention-masked-tiles
about: The window hides whole tiles on both sides of the only visible key.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], R: [iree, flash2]}
op: attention
attrs: {recipe: $R, kv_tile: 16, window: [0, 0]}
inputs:
  query: {dtype: $T, shape: [200, 8], fill: 0}
  key: {dtype: $T, shape: [200, 8], random: {dist: normal, seed: 8}}
  value: {dtype: $T, shape: [200, 1], iota: true}
expect:
  result: {iota: true}
---
name: attention-large-scores
about: A score of 20000 overflows unless the maximum is subtracted, and leaves the others no weight.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], R: [iree, flash2]}
op: attention
attrs: {recipe: $R, scale: 1, kv_tile: 8}
inputs:
  query: {dtype: $T, data: [[200]]}
  key: {dtype: $T, shape: [11, 1], data: [1, 1, 1, 1, 1, 1, 1, 1, 1, 100, 1]}
  value: {dtype: $T, shape: [11, 1], iota: true}
expect:
  result: {fill: 9}
---
name: attention-very-negative-scores
about: The running maximum must start below -32768.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], R: [iree, flash2]}
op: attention
attrs: {recipe: $R, scale: 1}
inputs:
  query: {dtype: $T, data: [[256]]}
  key: {dtype: $T, data: [[-128], [-128]]}
  value: {dtype: $T, data: [[2], [4]]}
expect:
  result: {fill: 3}
---
name: attention-nan-in-unused-keys
about: Keys past kv_length are left out, per batch.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], R: [iree, flash2]}
op: attention
attrs: {recipe: $R}
inputs:
  query: {dtype: $T, shape: [2, 1, 1, 1], fill: 0}
  key: {dtype: $T, shape: [2, 1, 3, 1], data: [1, nan, nan, 1, 1, nan]}
  value: {dtype: $T, shape: [2, 1, 3, 1], data: [5, nan, inf, 2, 4, nan]}
  kv_length: {dtype: i32, data: [1, 2]}
expect:
  result: {data: [5, 3]}
---
name: attention-grouped-heads
about: Query heads 0 and 1 use key head 0.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], R: [iree, flash2]}
op: attention
attrs: {recipe: $R, layout: bshd}
inputs:
  query: {dtype: $T, shape: [1, 1, 4, 8], fill: 0}
  key: {dtype: $T, shape: [1, 2, 2, 8], random: {dist: normal, seed: 9}}
  value: {dtype: $T, shape: [1, 2, 2, 1], data: [1, 10, 3, 30]}
expect:
  result: {data: [2, 2, 20, 20]}
---
name: attention-additive-mask
about: Adding -Inf hides a key.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], R: [iree, flash2]}
op: attention
attrs: {recipe: $R}
inputs:
  query: {dtype: $T, shape: [1, 8], fill: 0}
  key: {dtype: $T, shape: [3, 8], random: {dist: normal, seed: 10}}
  value: {dtype: $T, data: [[2], [100], [4]]}
  mask: {dtype: $T, data: [0, -inf, 0]}
expect:
  result: {fill: 3}
---
name: attention-softcap
about: Both scores saturate at the cap, and so weigh the same.
tags: [attention, any-schedule]
sweep: {T: [f16, bf16], R: [iree, flash2]}
op: attention
attrs: {recipe: $R, scale: 1, softcap: 2}
inputs:
  query: {dtype: $T, data: [[64]]}
  key: {dtype: $T, data: [[1], [2]]}
  value: {dtype: $T, data: [[2], [4]]}
expect:
  result: {fill: 3}
