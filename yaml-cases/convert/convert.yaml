name: convert-rounding-modes
about: bf16 has steps of 2 from 256 up, so 257 and 259 are ties.
tags: [convert]
inputs:
  value: {dtype: f32, data: [257, 259, -257, 3.4e38]}
steps:
- {op: convert, attrs: {to: bf16}, out: {result: nearest}}
- {op: convert, attrs: {to: bf16, rounding: toward_zero}, out: {result: truncated}}
- {op: convert, attrs: {to: bf16, rounding: up}, out: {result: up}}
- {op: convert, attrs: {to: bf16, rounding: down}, out: {result: down}}
expect:
  nearest: {data: [256, 260, -256, inf]}
  truncated: {data: [256, 258, -256, 0x1.fep127]}
  up: {data: [258, 260, -256, inf]}
  down: {data: [256, 258, -258, 0x1.fep127]}
---
name: convert-fp8-limits
about: e4m3 ends at 448 and has no Inf; its smallest subnormal is 2^-9.
tags: [convert]
inputs:
  value: {dtype: f16, data: [464, 480, -inf, 0x1p-9]}
steps:
- {op: convert, attrs: {to: f8e4m3fn}, out: {result: plain}}
- {op: convert, attrs: {to: f8e4m3fn, saturate: true, flush: true}, out: {result: limited}}
expect:
  plain: {data: [448, nan, nan, 0x1p-9]}
  limited: {data: [448, 448, -448, 0]}
---
name: convert-to-integers
about: Truncates, clamps, and turns NaN into 0.
tags: [convert]
op: convert
attrs: {to: i8}
inputs:
  value: {dtype: bf16, data: [2.75, -2.75, 300, -inf, nan]}
expect:
  result: {data: [2, -2, 127, -128, 0]}
---
name: bitcast-packs-low-half-first
tags: [convert]
op: bitcast
attrs: {to: u32}
inputs:
  value: {dtype: f16, data: [1, -2]}
expect:
  result: {bits: [0xc0003c00]}
