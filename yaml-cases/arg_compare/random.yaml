# No expectations: runners check these cases against the interpreter.
name: arg-compare-random
about: Edge values repeat, so ties, NaN and both zeros meet in every part of a tree.
tags: [arg_compare, random]
sweep: {T: [f16, bf16], COMPARATOR: [max, min, numpy_max, numpy_min], AXIS: [0, 1], DIST: [normal, edges]}
op: arg_compare
attrs: {dimension: $AXIS, comparator: $COMPARATOR}
inputs:
  values: {dtype: $T, shape: [11, 131], random: {dist: $DIST, seed: 1}}
---
name: arg-compare-random-inits
about: A middle axis, with inits that sometimes win.
tags: [arg_compare, random]
sweep: {T: [f16, bf16], COMPARATOR: [max, abs(candidate) >= abs(best)]}
op: arg_compare
attrs: {dimension: 1, index_base: 1000, comparator: $COMPARATOR}
inputs:
  values: {dtype: $T, shape: [3, 35, 5], random: {dist: integers, low: -20, high: 20, seed: 1}}
  init_value: {dtype: $T, shape: [3, 5], random: {dist: integers, low: 16, high: 22, seed: 2}}
  init_index: {dtype: i64, shape: [3, 5], random: {dist: bits, seed: 3}}
