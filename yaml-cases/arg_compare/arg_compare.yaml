# Each answer is worked out in its `about`, or is plain from the inputs.
name: arg-compare-last-of-ragged
about: A rising row ends on its last element, whatever the tail.
tags: [arg_compare]
sweep: {T: [f16, bf16], N: [1, 31, 33, 255], C: [max, candidate > best]}
op: arg_compare
attrs: {dimension: 0, index_base: 1, comparator: $C}
inputs:
  values: {dtype: $T, shape: [$N], iota: true}
expect:
  index: {fill: $N}
---
name: arg-compare-all-equal
about: The first of equals wins, along either axis.
tags: [arg_compare]
sweep: {T: [f16, bf16], D: [0, 1], C: [max, numpy_min]}
compare: allowed
op: arg_compare
attrs: {dimension: $D, comparator: $C}
inputs:
  values: {dtype: $T, shape: [70, 1030], fill: -3}
expect:
  value: {fill: -3}
  index: {fill: 0}
---
name: arg-compare-non-strict
about: A non-strict comparator keeps the last of equals.
tags: [arg_compare]
sweep: {T: [f16, bf16]}
compare: allowed
op: arg_compare
attrs: {dimension: 0, comparator: candidate >= best}
inputs:
  values: {dtype: $T, shape: [700], fill: 1}
expect:
  value: {fill: 1}
  index: {fill: 699}
---
name: arg-compare-signed-zeros
about: The zeros tie, and the winner keeps its sign.
tags: [arg_compare]
sweep: {T: [f16, bf16, f32]}
compare: allowed
op: arg_compare
attrs: {dimension: 1, comparator: max}
inputs:
  values: {dtype: $T, data: [[-1, -0, 0], [0, -0, -1]]}
expect:
  value: {data: [-0, 0]}
  index: {data: [1, 0]}
---
name: arg-compare-nan-loses
about: A number beats NaN even in first place; a row of NaNs gives its first.
tags: [arg_compare]
sweep: {T: [f16, bf16, f32]}
op: arg_compare
attrs: {dimension: 1, comparator: min}
inputs:
  values: {dtype: $T, data: [[nan, inf, nan], [2, nan, 1], [nan, nan, nan]]}
expect:
  value: {data: [inf, 1, nan]}
  index: {data: [1, 2, 0]}
---
name: arg-compare-nan-wins
about: Under numpy's rule the first NaN wins.
tags: [arg_compare]
sweep: {T: [f16, bf16], C: [numpy_max, numpy_min]}
compare: allowed
op: arg_compare
attrs: {dimension: 0, comparator: $C}
inputs:
  values: {dtype: $T, data: [inf, nan, -inf, nan]}
expect:
  value: {fill: nan}
  index: {fill: 1}
---
name: arg-compare-nan-sticks
about: A plain comparison never replaces a NaN.
tags: [arg_compare]
sweep: {T: [f16, bf16]}
compare: allowed
op: arg_compare
attrs: {dimension: 0, comparator: candidate > best}
inputs:
  values: {dtype: $T, data: [nan, 5]}
expect:
  value: {fill: nan}
  index: {fill: 0}
---
name: arg-compare-subnormals
about: A kernel that flushes would see three equal zeros.
tags: [arg_compare]
sweep: {T: [f16, bf16]}
op: arg_compare
attrs: {dimension: 0, comparator: max}
inputs:
  values: {dtype: $T, bits: [0x0001, 0x0003, 0x8004]}
expect:
  value: {bits: [0x0003]}
  index: {fill: 1}
---
name: arg-compare-magnitude
about: The original element is returned, not what the comparator saw.
tags: [arg_compare]
sweep: {T: [f16, bf16]}
op: arg_compare
attrs: {dimension: 0, comparator: abs(candidate) > abs(best)}
inputs:
  values: {dtype: $T, data: [[1, -7], [-4, 6]]}
expect:
  value: {data: [-4, -7]}
  index: {data: [1, 0]}
---
name: arg-compare-init-holds
about: An init that ties comes back unchanged, without index_base.
tags: [arg_compare]
sweep: {T: [f16, bf16], N: [0, 5]}
compare: allowed
op: arg_compare
attrs: {dimension: 0, comparator: max, index_base: 100}
inputs:
  values: {dtype: $T, shape: [$N], fill: -inf}
  init_value: {dtype: $T, data: -inf}
  init_index: {dtype: i64, data: 7}
expect:
  value: {fill: -inf}
  index: {fill: 7}
---
name: arg-compare-explicit-indices
about: Position breaks the tie, not the index value.
tags: [arg_compare]
sweep: {T: [f16, bf16]}
compare: allowed
op: arg_compare
attrs: {dimension: 0, comparator: max}
inputs:
  values: {dtype: $T, data: [2, 5, 5]}
  indices: {dtype: i32, data: [10, 30, 20]}
expect:
  value: {fill: 5}
  index: {fill: 30}
---
name: arg-compare-wide-integers
about: These differ only below the precision of f64.
tags: [arg_compare]
op: arg_compare
attrs: {dimension: 0, comparator: max}
inputs:
  values: {dtype: u64, data: [18446744073709551614, 18446744073709551615, 1]}
expect:
  value: {fill: 18446744073709551615}
  index: {fill: 1}
---
name: arg-compare-keeps-nan-pattern
about: The winner is copied, with its sign and payload.
tags: [arg_compare]
sweep: {T: [f16, bf16]}
op: arg_compare
attrs: {dimension: 0, comparator: numpy_max}
inputs:
  values: {dtype: $T, bits: [0x0000, 0xffc1]}
expect:
  value: {bits: [0xffc1]}
  index: {fill: 1}
