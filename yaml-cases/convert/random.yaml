# tests/suite/expectations.py works out the expected values with numpy.
name: convert-random
about: From the subnormals of f16 to beyond its largest value.
tags: [convert, random]
sweep: {T: [f16, bf16], MODE: [nearest_even, toward_zero, up, down, nearest_away]}
op: convert
attrs: {to: $T, rounding: $MODE}
inputs:
  value: {dtype: f32, shape: [4001], random: {dist: binades, low: -27, high: 18, seed: 1}}
expect:
  result: {file: expected.safetensors, key: "convert-random-T=${T}-MODE=${MODE}"}
---
name: convert-random-narrow
about: Sources with few bits, so that ties are common.
tags: [convert, random]
sweep: {FROM: [f16, bf16], TO: [f16, bf16, f8e4m3fn, f8e5m2, f8e4m3fnuz]}
op: convert
attrs: {to: $TO}
inputs:
  value: {dtype: $FROM, shape: [4001], random: {dist: bits, seed: 1}}
expect:
  result: {file: expected.safetensors, key: "convert-random-narrow-FROM=${FROM}-TO=${TO}"}
---
name: bitcast-random
tags: [convert, random]
sweep: {T: [f16, bf16], TO: [u8, u32]}
op: bitcast
attrs: {to: $TO}
inputs:
  value: {dtype: $T, shape: [7, 38], random: {dist: bits, seed: 1}}
expect:
  result: {file: expected.safetensors, key: "bitcast-random-T=${T}-TO=${TO}"}
