# Two published models of gfx942's fp8 unit differ, and no recording decides. These inputs would.
# Against the steps of docs/targets.md, MMA-Sim 2.1.1 floors the fp8 total to grid t - 32, and then applies step 3.
# For bf16, it never takes the leading one of step 3 to be below 2^-126.
name: cdna3-fp8-grid-of-the-products
about: >
  conform floors the products' total to a grid of 2^-7 here, and gives 0xcb800000. MMA-Sim 2.1.1 floors it to 2^-8,
  and gives 0xcb7fffff.
tags: [mma]
target: gfx942
op: matmul
attrs: {intrinsic: v_mfma_f32_16x16x32_fp8_fp8}
inputs:
  a: {dtype: f8e4m3fnuz, data: [[0.5, 0x1p-4]]}
  b: {dtype: f8e4m3fnuz, data: [[1], [0x1p-4]]}
  c: {dtype: f32, data: [[-0x1p24]]}
---
name: cdna3-bf16-subnormal-result
about: >
  conform gives 2^-149. MMA-Sim 2.1.1 keeps 31 bits below 2^-126 rather than below the leading one, and gives 0.
tags: [mma]
target: gfx942
op: matmul
attrs: {intrinsic: v_mfma_f32_16x16x16_bf16}
inputs:
  a: {dtype: bf16, data: [[0x1p-75, 0x1p-79]]}
  b: {dtype: bf16, data: [[0x1p-75], [0x1p-79]]}
  c: {dtype: f32, data: [[0]]}
