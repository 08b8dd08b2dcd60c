# 104,857,600 hard dot products of 32 terms. They are compared, but not recorded.
name: stress-into-f32
about: Close exponents cancel, and far ones are cut by the alignment.
sweep: {T: [f16, bf16], LOW: [1, -2, -6, -14, -24], SEED: [1, 2]}
op: matmul
inputs:
  a: {dtype: $T, shape: [2048, 32], random: {dist: binades, low: $LOW, high: 3, seed: "1$SEED"}}
  b: {dtype: $T, shape: [32, 2048], random: {dist: binades, low: $LOW, high: 3, seed: "2$SEED"}}
  c: {dtype: f32, shape: [2048, 2048], random: {dist: binades, low: $LOW, high: 9, seed: "3$SEED"}}
---
name: stress-into-f16
sweep: {LOW: [-1, -6, -16]}
op: matmul
inputs:
  a: {dtype: f16, shape: [2048, 32], random: {dist: binades, low: $LOW, high: 1, seed: 1}}
  b: {dtype: f16, shape: [32, 2048], random: {dist: binades, low: $LOW, high: 1, seed: 2}}
  c: {dtype: f16, shape: [2048, 2048], random: {dist: binades, low: -24, high: 4, seed: 3}}
---
name: stress-underflow
op: matmul
inputs:
  a: {dtype: bf16, shape: [2048, 32], random: {dist: binades, low: -80, high: -62, seed: 1}}
  b: {dtype: bf16, shape: [32, 2048], random: {dist: binades, low: -80, high: -62, seed: 2}}
  c: {dtype: f32, shape: [2048, 2048], random: {dist: binades, low: -149, high: -122, seed: 3}}
---
name: stress-overflow
op: matmul
inputs:
  a: {dtype: bf16, shape: [2048, 32], random: {dist: binades, low: 58, high: 64, seed: 1}}
  b: {dtype: bf16, shape: [32, 2048], random: {dist: binades, low: 58, high: 64, seed: 2}}
  c: {dtype: f32, shape: [2048, 2048], random: {dist: binades, low: 120, high: 127, seed: 3}}
