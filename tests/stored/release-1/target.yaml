# Probed from a runner that names no device
version: 1
name: probed
like: sm_120
rules:
  - {inputs: f16, accumulator: f32, form: nvidia, block: 4, alignment_bits: 22, rounding: toward_zero, subnormals: kept, evidence: assumed}
  - {inputs: f16, accumulator: f16, form: nvidia, block: 8, alignment_bits: 24, floor: -20, rounding: nearest_even, subnormals: kept, evidence: assumed}
  - {inputs: bf16, accumulator: f32, form: nvidia, block: 8, alignment_bits: 24, floor: -132, rounding: toward_zero, subnormals: kept, evidence: assumed}
  - {inputs: tf32, accumulator: f32, form: nvidia, block: 4, alignment_bits: 24, floor: -132, rounding: toward_zero, subnormals: kept, evidence: assumed}
