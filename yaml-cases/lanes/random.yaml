# No expectations: runners check these cases against the interpreter.
name: quad-swap-random
about: Vectors of three, with some lanes inactive.
tags: [lanes, random]
sweep: {T: [f16, bf16], DIRECTION: [horizontal, vertical, diagonal]}
op: quad_swap
attrs: {direction: $DIRECTION, axis: 1}
inputs:
  value: {dtype: $T, shape: [5, 12, 3], random: {dist: bits, seed: 1}}
  active: {dtype: bool, data: [1, 1, 1, 1, 1, 0, 1, 1, 0, 1, 1, 1]}
---
name: quad-broadcast-random
tags: [lanes, random]
sweep: {T: [f16, bf16], INDEX: [0, 3]}
op: quad_broadcast
attrs: {index: $INDEX}
inputs:
  value: {dtype: $T, shape: [5, 32], random: {dist: bits, seed: 1}}
---
name: shuffle-xor-random
about: The larger masks reach beyond a device's own subgroup.
tags: [lanes, random]
sweep: {T: [f16, bf16], MASK: [5, 16, 43]}
op: shuffle_xor
attrs: {mask: $MASK}
inputs:
  value: {dtype: $T, shape: [3, 64], random: {dist: bits, seed: 1}}
---
name: quad-reduce-random
about: The order of the swaps decides the bits.
tags: [lanes, random]
sweep: {T: [f16, bf16], COMBINER: [add, mul], ORDER: [[horizontal, vertical], [vertical, horizontal], [diagonal, horizontal], sequential]}
op: quad_reduce
attrs: {combiner: $COMBINER, order: $ORDER}
inputs:
  value: {dtype: $T, shape: [9, 32], random: {dist: normal, seed: 1}}
---
name: quad-reduce-random-edges
tags: [lanes, random]
sweep: {T: [f16, bf16], COMBINER: [add, mul, min, max]}
op: quad_reduce
attrs: {combiner: $COMBINER}
inputs:
  value: {dtype: $T, shape: [33, 32], random: {dist: edges, seed: 1}}
---
name: subgroup-reduce-random
about: Half of the lanes are inactive, and are left out.
tags: [lanes, random]
sweep: {T: [f16, bf16], COMBINER: [add, max], CLUSTER: [8, 32, 64]}
op: subgroup_reduce
attrs: {combiner: $COMBINER, cluster: $CLUSTER}
inputs:
  value: {dtype: $T, shape: [5, 64], random: {dist: normal, seed: 1}}
  active: {dtype: bool, shape: [5, 64], random: {dist: bits, seed: 2}}
---
name: subgroup-reduce-random-descending
about: The usual CUDA butterfly, from the widest step down.
tags: [lanes, random]
sweep: {T: [f16, bf16, f32]}
op: subgroup_reduce
attrs: {combiner: add, order: [16, 8, 4, 2, 1]}
inputs:
  value: {dtype: $T, shape: [5, 32], random: {dist: normal, seed: 1}}
