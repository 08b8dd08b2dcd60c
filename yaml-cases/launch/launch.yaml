# Each answer is worked out in its `about`.
name: launch-row-sums
about: The numbers from 0 to 63 add up to 2016, and each later row has 64 * 64 more.
tags: [launch]
target: sm_90
op: launch
attrs: {ptx: {file: row_sums.ptx}, grid: 3, block: 64, args: [a, b]}
inputs:
  a: {dtype: f32, shape: [3, 64], iota: true}
  b: {dtype: f32, shape: [3], fill: nan}
expect:
  b_out: {data: [2016, 6112, 10208]}
---
name: launch-fusion
about: (1 + 2^-12)^2 is 1 + 2^-11 + 2^-24. ptxas fuses the plain product with the subtraction, so its last term stays.
tags: [launch]
target: sm_90
op: launch
attrs:
  block: 1
  args: [a, {f32: 0x1.002p0}]
  ptx: |
    .version 7.0
    .target sm_75
    .address_size 64
    .visible .entry fusion(.param .u64 values, .param .f32 taken) {
        .reg .f32 x, y, c;
        .reg .b64 address;
        ld.param.u64 address, [values];
        ld.param.f32 c, [taken];
        ld.v2.f32 {x, y}, [address];
        mul.f32 x, x, x;
        sub.f32 x, x, c;
        mul.rn.f32 y, y, y;
        sub.f32 y, y, c;
        st.v2.f32 [address], {x, y};
    }
inputs:
  a: {dtype: f32, data: [0x1.001p0, 0x1.001p0]}
expect:
  a_out: {data: [0x1p-24, 0]}
---
name: launch-tensor-map
about: A box of 2 x 4 from row 1 of 2 has that row, and then zeros.
tags: [launch]
target: sm_90
op: launch
attrs:
  block: 1
  args: [{tensor_map: a, box: [2, 4]}, b]
  ptx: |
    .version 8.0
    .target sm_90
    .address_size 64
    .visible .entry load_box(.param .align 64 .b8 map[128], .param .u64 out) {
        .reg .pred done;
        .reg .b64 address;
        .shared .align 128 .b8 box[32];
        .shared .align 8 .b64 arrival;
        mov.u64 address, map;
        cvta.param.u64 address, address;
        mbarrier.init.shared.b64 [arrival], 1;
        fence.proxy.async;
        mbarrier.arrive.expect_tx.shared.b64 _, [arrival], 32;
        cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [box], [address, {4, 1}], [arrival];
    wait:
        mbarrier.try_wait.parity.shared.b64 done, [arrival], 0;
        @!done bra wait;
        ld.param.u64 address, [out];
        cp.async.bulk.global.shared::cta.bulk_group [address], [box], 32;
        cp.async.bulk.commit_group;
        cp.async.bulk.wait_group 0;
    }
inputs:
  a: {dtype: i32, shape: [2, 8], iota: true}
  b: {dtype: i32, shape: [2, 4], fill: -1}
expect:
  b_out: {data: [[12, 13, 14, 15], [0, 0, 0, 0]]}
