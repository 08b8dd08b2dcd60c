# Each answer is worked out in its `about`.
name: launch-cluster-exchange
about: Each block reads the value of the next in its cluster, and st.async sends that block ten times its own. So block 0 has 1 + 10 * 3.
tags: [launch]
target: sm_90
op: launch
attrs:
  grid: 8
  block: 1
  args: [a]
  ptx: |
    .version 8.1
    .target sm_90
    .address_size 64
    .visible .entry exchange(.param .u64 values) .reqnctapercluster 4, 1, 1 {
        .reg .pred done;
        .reg .b32 block, next, x, y, there, arrival_there;
        .reg .b64 address;
        .shared .align 4 .b32 own, sent;
        .shared .align 8 .b64 arrival;
        mov.u32 block, %ctaid.x;
        mov.u32 next, %cluster_ctarank;
        add.u32 next, next, 1;
        and.b32 next, next, 3;
        ld.param.u64 address, [values];
        mad.wide.u32 address, block, 4, address;
        ld.global.b32 x, [address];
        st.shared.b32 [own], x;
        mbarrier.init.shared.b64 [arrival], 1;
        mbarrier.arrive.expect_tx.shared.b64 _, [arrival], 4;
        barrier.cluster.arrive;
        barrier.cluster.wait;
        mul.lo.u32 x, x, 10;
        mapa.shared::cluster.u32 there, sent, next;
        mapa.shared::cluster.u32 arrival_there, arrival, next;
        st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [there], x, [arrival_there];
        mapa.shared::cluster.u32 there, own, next;
        ld.shared::cluster.b32 x, [there];
    wait:
        mbarrier.try_wait.parity.acquire.cluster.shared.b64 done, [arrival], 0;
        @!done bra wait;
        ld.shared.b32 y, [sent];
        add.u32 x, x, y;
        st.global.b32 [address], x;
        barrier.cluster.arrive;
        barrier.cluster.wait;
    }
inputs:
  a: {dtype: i32, shape: [8], iota: true}
expect:
  a_out: {data: [31, 2, 13, 20, 75, 46, 57, 64]}
---
name: launch-multicast-gather
about: Block 0 gathers the rows 2, 0, 5 and 1 of 3 into both blocks, and block 1 stores them. Row 5 is outside, and so has zeros.
tags: [launch]
target: sm_100
op: launch
attrs:
  grid: 2
  block: 1
  args: [{tensor_map: a, box: [1, 4]}, b]
  ptx: |
    .version 8.6
    .target sm_100a
    .address_size 64
    .visible .entry gather(.param .align 64 .b8 map[128], .param .u64 out) .reqnctapercluster 2, 1, 1 {
        .reg .pred done, leads;
        .reg .b32 rank;
        .reg .b64 address;
        .shared .align 128 .b8 box[64];
        .shared .align 8 .b64 arrival;
        mov.u32 rank, %cluster_ctarank;
        setp.eq.u32 leads, rank, 0;
        cvta.param.u64 address, map;
        mbarrier.init.shared.b64 [arrival], 1;
        mbarrier.arrive.expect_tx.shared.b64 _, [arrival], 64;
        fence.proxy.async;
        barrier.cluster.arrive;
        barrier.cluster.wait;
        @leads cp.async.bulk.tensor.2d.tile::gather4.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
            [box], [address, {0, 2, 0, 5, 1}], [arrival], 3;
    wait:
        mbarrier.try_wait.parity.shared.b64 done, [arrival], 0;
        @!done bra wait;
        ld.param.u64 address, [out];
        @!leads cp.async.bulk.global.shared::cta.bulk_group [address], [box], 64;
        cp.async.bulk.commit_group;
        cp.async.bulk.wait_group 0;
        barrier.cluster.arrive;
        barrier.cluster.wait;
    }
inputs:
  a: {dtype: i32, shape: [3, 4], iota: true}
  b: {dtype: i32, shape: [4, 4], fill: -1}
expect:
  b_out: {data: [[8, 9, 10, 11], [0, 1, 2, 3], [0, 0, 0, 0], [4, 5, 6, 7]]}
---
name: launch-tcgen05-product
about: >-
  Every factor is 2^-13, so each of 16 products is 2^-26. That is below the grid of a sum that starts as 1, which stays. A sum that starts as 2^-4 keeps
  them all, and gains 2^-22. Even lanes start with the first, and odd lanes with the second.
tags: [launch]
target: sm_100
op: launch
attrs:
  block: 128
  args: [a]
  ptx: |
    .version 8.6
    .target sm_100a
    .address_size 64
    .visible .entry product(.param .u64 sums) {
        .reg .pred first, allocates, done, stores;
        .reg .b32 thread, x, cells;
        .reg .b64 address, factors;
        .shared .align 128 .b32 tile[128];
        .shared .align 8 .b64 arrival;
        .shared .align 4 .b32 slot;
        mov.u32 thread, %tid.x;
        setp.eq.u32 first, thread, 0;
        setp.lt.u32 allocates, thread, 32;
        @allocates tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], 32;
        @first mbarrier.init.shared.b64 [arrival], 1;
        mov.u32 x, tile;
        shr.u32 cells, x, 4;
        cvt.u64.u32 factors, cells;
        or.b64 factors, factors, 0x400000000000;
        mad.lo.u32 x, thread, 4, x;
        st.shared.b32 [x], 0x08000800;
        fence.proxy.async;
        bar.sync 0;
        ld.shared.b32 cells, [slot];
        and.b32 x, thread, 96;
        mad.lo.u32 cells, x, 0x10000, cells;
        ld.param.u64 address, [sums];
        and.b32 x, thread, 1;
        mad.wide.u32 address, x, 4, address;
        ld.global.b32 x, [address];
        tcgen05.st.sync.aligned.32x32b.x8.b32 [cells], {x, x, x, x, x, x, x, x};
        tcgen05.wait::st.sync.aligned;
        tcgen05.fence::before_thread_sync;
        bar.sync 0;
        tcgen05.fence::after_thread_sync;
        @first tcgen05.mma.cta_group::1.kind::f16 [cells], factors, factors, 0x8020010, 1;
        @first tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [arrival];
    wait:
        mbarrier.try_wait.parity.shared.b64 done, [arrival], 0;
        @!done bra wait;
        tcgen05.fence::after_thread_sync;
        tcgen05.ld.sync.aligned.32x32b.x1.b32 {x}, [cells + 7];
        tcgen05.wait::ld.sync.aligned;
        setp.ge.u32 stores, thread, 126;
        @stores st.global.b32 [address], x;
        tcgen05.fence::before_thread_sync;
        bar.sync 0;
        @allocates tcgen05.dealloc.cta_group::1.sync.aligned.b32 cells, 32;
    }
inputs:
  a: {dtype: f32, data: [1, 0x1p-4]}
expect:
  a_out: {data: [1, 0x1.00004p-4]}
