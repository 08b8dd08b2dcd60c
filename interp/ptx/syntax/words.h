// The words of PTX's mnemonics, apart from the types.
#pragma once

// clang-format off
#define CF_OPCODES(X)                                                                                                  \
    X(CF_OP_ADD, "add") X(CF_OP_SUB, "sub") X(CF_OP_MUL, "mul") X(CF_OP_MAD, "mad") X(CF_OP_MUL24, "mul24")            \
    X(CF_OP_MAD24, "mad24") X(CF_OP_SAD, "sad") X(CF_OP_DIV, "div") X(CF_OP_REM, "rem") X(CF_OP_ABS, "abs")            \
    X(CF_OP_NEG, "neg") X(CF_OP_MIN, "min") X(CF_OP_MAX, "max") X(CF_OP_DP4A, "dp4a") X(CF_OP_DP2A, "dp2a")            \
    X(CF_OP_ADDC, "addc") X(CF_OP_SUBC, "subc") X(CF_OP_MADC, "madc")                                                  \
    X(CF_OP_VADD, "vadd") X(CF_OP_VSUB, "vsub") X(CF_OP_VABSDIFF, "vabsdiff") X(CF_OP_VMIN, "vmin")                    \
    X(CF_OP_VMAX, "vmax") X(CF_OP_VSHL, "vshl") X(CF_OP_VSHR, "vshr") X(CF_OP_VADD2, "vadd2") X(CF_OP_VSUB2, "vsub2")  \
    X(CF_OP_VABSDIFF2, "vabsdiff2") X(CF_OP_VMIN2, "vmin2") X(CF_OP_VMAX2, "vmax2") X(CF_OP_VADD4, "vadd4")            \
    X(CF_OP_VSUB4, "vsub4") X(CF_OP_VABSDIFF4, "vabsdiff4") X(CF_OP_VMIN4, "vmin4") X(CF_OP_VMAX4, "vmax4")            \
    X(CF_OP_AND, "and") X(CF_OP_OR, "or") X(CF_OP_XOR, "xor") X(CF_OP_NOT, "not") X(CF_OP_CNOT, "cnot")                \
    X(CF_OP_LOP3, "lop3") X(CF_OP_SHL, "shl") X(CF_OP_SHR, "shr") X(CF_OP_SHF, "shf") X(CF_OP_BMSK, "bmsk")            \
    X(CF_OP_SZEXT, "szext") X(CF_OP_POPC, "popc") X(CF_OP_CLZ, "clz") X(CF_OP_BFIND, "bfind") X(CF_OP_FNS, "fns")      \
    X(CF_OP_BREV, "brev") X(CF_OP_BFE, "bfe") X(CF_OP_BFI, "bfi") X(CF_OP_PRMT, "prmt")                                \
    X(CF_OP_FMA, "fma") X(CF_OP_EX2, "ex2") X(CF_OP_RCP, "rcp") X(CF_OP_SQRT, "sqrt") X(CF_OP_RSQRT, "rsqrt")          \
    X(CF_OP_LG2, "lg2") X(CF_OP_SIN, "sin") X(CF_OP_COS, "cos") X(CF_OP_TANH, "tanh") X(CF_OP_COPYSIGN, "copysign")    \
    X(CF_OP_TESTP, "testp")                                                                                            \
    X(CF_OP_SETP, "setp") X(CF_OP_SET, "set") X(CF_OP_SELP, "selp") X(CF_OP_SLCT, "slct")                              \
    X(CF_OP_MOV, "mov") X(CF_OP_CVT, "cvt") X(CF_OP_CVT_PACK, "cvt.pack") X(CF_OP_CVTA, "cvta")                        \
    X(CF_OP_ISSPACEP, "isspacep") X(CF_OP_MAPA, "mapa") X(CF_OP_GETCTARANK, "getctarank")                              \
    X(CF_OP_CREATEPOLICY, "createpolicy")                                                                              \
    X(CF_OP_BRA, "bra") X(CF_OP_BRX_IDX, "brx.idx") X(CF_OP_CALL, "call") X(CF_OP_RET, "ret") X(CF_OP_EXIT, "exit")    \
    X(CF_OP_TRAP, "trap") X(CF_OP_BRKPT, "brkpt") X(CF_OP_ALLOCA, "alloca") X(CF_OP_STACKSAVE, "stacksave")            \
    X(CF_OP_STACKRESTORE, "stackrestore") X(CF_OP_NANOSLEEP, "nanosleep") X(CF_OP_GRIDDEPCONTROL, "griddepcontrol")    \
    X(CF_OP_SETMAXNREG, "setmaxnreg") X(CF_OP_PMEVENT, "pmevent")                                                      \
    X(CF_OP_LD, "ld") X(CF_OP_LDU, "ldu") X(CF_OP_ST, "st") X(CF_OP_ATOM, "atom") X(CF_OP_RED, "red")                  \
    X(CF_OP_PREFETCH, "prefetch") X(CF_OP_PREFETCHU, "prefetchu") X(CF_OP_APPLYPRIORITY, "applypriority")              \
    X(CF_OP_DISCARD, "discard")                                                                                        \
    X(CF_OP_FENCE, "fence") X(CF_OP_FENCE_PROXY, "fence.proxy") X(CF_OP_FENCE_MBARRIER_INIT, "fence.mbarrier_init")    \
    X(CF_OP_MEMBAR, "membar") X(CF_OP_MEMBAR_PROXY, "membar.proxy")                                                    \
    X(CF_OP_SHFL, "shfl") X(CF_OP_VOTE, "vote") X(CF_OP_MATCH, "match") X(CF_OP_REDUX, "redux")                        \
    X(CF_OP_ELECT, "elect") X(CF_OP_ACTIVEMASK, "activemask")                                                          \
    X(CF_OP_BAR, "bar") X(CF_OP_BARRIER, "barrier") X(CF_OP_BAR_WARP_SYNC, "bar.warp.sync")                            \
    X(CF_OP_BARRIER_CLUSTER_ARRIVE, "barrier.cluster.arrive") X(CF_OP_BARRIER_CLUSTER_WAIT, "barrier.cluster.wait")    \
    X(CF_OP_MBARRIER_INIT, "mbarrier.init") X(CF_OP_MBARRIER_INVAL, "mbarrier.inval")                                  \
    X(CF_OP_MBARRIER_ARRIVE, "mbarrier.arrive") X(CF_OP_MBARRIER_ARRIVE_DROP, "mbarrier.arrive_drop")                  \
    X(CF_OP_MBARRIER_EXPECT_TX, "mbarrier.expect_tx") X(CF_OP_MBARRIER_COMPLETE_TX, "mbarrier.complete_tx")            \
    X(CF_OP_MBARRIER_TEST_WAIT, "mbarrier.test_wait") X(CF_OP_MBARRIER_TRY_WAIT, "mbarrier.try_wait")                  \
    X(CF_OP_MBARRIER_PENDING_COUNT, "mbarrier.pending_count")                                                          \
    X(CF_OP_CP_ASYNC, "cp.async") X(CF_OP_CP_ASYNC_COMMIT_GROUP, "cp.async.commit_group")                              \
    X(CF_OP_CP_ASYNC_WAIT_GROUP, "cp.async.wait_group") X(CF_OP_CP_ASYNC_WAIT_ALL, "cp.async.wait_all")                \
    X(CF_OP_CP_ASYNC_MBARRIER_ARRIVE, "cp.async.mbarrier.arrive")                                                      \
    X(CF_OP_CP_ASYNC_BULK, "cp.async.bulk") X(CF_OP_CP_ASYNC_BULK_COMMIT_GROUP, "cp.async.bulk.commit_group")          \
    X(CF_OP_CP_ASYNC_BULK_WAIT_GROUP, "cp.async.bulk.wait_group")                                                      \
    X(CF_OP_CP_ASYNC_BULK_PREFETCH, "cp.async.bulk.prefetch") X(CF_OP_CP_REDUCE_ASYNC_BULK, "cp.reduce.async.bulk")    \
    X(CF_OP_CP_ASYNC_BULK_TENSOR, "cp.async.bulk.tensor")                                                              \
    X(CF_OP_CP_ASYNC_BULK_PREFETCH_TENSOR, "cp.async.bulk.prefetch.tensor")                                            \
    X(CF_OP_CP_REDUCE_ASYNC_BULK_TENSOR, "cp.reduce.async.bulk.tensor")                                                \
    X(CF_OP_TENSORMAP_REPLACE, "tensormap.replace") X(CF_OP_TENSORMAP_CP_FENCEPROXY, "tensormap.cp_fenceproxy")        \
    X(CF_OP_ST_BULK, "st.bulk") X(CF_OP_TRY_CANCEL, "clusterlaunchcontrol.try_cancel")                                 \
    X(CF_OP_QUERY_CANCEL, "clusterlaunchcontrol.query_cancel") X(CF_OP_TCGEN05_ALLOC, "tcgen05.alloc")                 \
    X(CF_OP_TCGEN05_DEALLOC, "tcgen05.dealloc") X(CF_OP_TCGEN05_RELINQUISH, "tcgen05.relinquish_alloc_permit")         \
    X(CF_OP_TCGEN05_LD, "tcgen05.ld") X(CF_OP_TCGEN05_ST, "tcgen05.st") X(CF_OP_TCGEN05_WAIT_LD, "tcgen05.wait::ld")   \
    X(CF_OP_TCGEN05_WAIT_ST, "tcgen05.wait::st") X(CF_OP_TCGEN05_CP, "tcgen05.cp")                                     \
    X(CF_OP_TCGEN05_SHIFT, "tcgen05.shift") X(CF_OP_TCGEN05_MMA, "tcgen05.mma")                                        \
    X(CF_OP_TCGEN05_COMMIT, "tcgen05.commit") X(CF_OP_TCGEN05_FENCE_BEFORE, "tcgen05.fence::before_thread_sync")       \
    X(CF_OP_TCGEN05_FENCE_AFTER, "tcgen05.fence::after_thread_sync")                                                   \
    X(CF_OP_MMA, "mma") X(CF_OP_LDMATRIX, "ldmatrix") X(CF_OP_STMATRIX, "stmatrix") X(CF_OP_MOVMATRIX, "movmatrix")    \
    X(CF_OP_WMMA_MMA, "wmma.mma") X(CF_OP_WMMA_LOAD_A, "wmma.load.a") X(CF_OP_WMMA_LOAD_B, "wmma.load.b")              \
    X(CF_OP_WMMA_LOAD_C, "wmma.load.c") X(CF_OP_WMMA_STORE_D, "wmma.store.d")                                          \
    X(CF_OP_WGMMA_MMA_ASYNC, "wgmma.mma_async") X(CF_OP_WGMMA_FENCE, "wgmma.fence")                                    \
    X(CF_OP_WGMMA_COMMIT_GROUP, "wgmma.commit_group") X(CF_OP_WGMMA_WAIT_GROUP, "wgmma.wait_group")

// The modifiers of one group exclude each other. Each group is a field of cf_form.
#define CF_GROUPED_MODIFIERS(X)                                                                                        \
    X(rounding, CF_M_RN, "rn") X(rounding, CF_M_RZ, "rz") X(rounding, CF_M_RP, "rp") X(rounding, CF_M_RM, "rm")        \
    X(rounding, CF_M_RNI, "rni") X(rounding, CF_M_RZI, "rzi") X(rounding, CF_M_RPI, "rpi")                             \
    X(rounding, CF_M_RMI, "rmi") X(rounding, CF_M_RNA, "rna") X(rounding, CF_M_RS, "rs")                               \
    X(accuracy, CF_M_APPROX, "approx") X(accuracy, CF_M_FULL, "full")                                                  \
    X(part, CF_M_LO, "lo") X(part, CF_M_HI, "hi") X(part, CF_M_WIDE, "wide")                                           \
    X(test, CF_M_EQ, "eq") X(test, CF_M_NE, "ne") X(test, CF_M_LT, "lt") X(test, CF_M_LE, "le") X(test, CF_M_GT, "gt") \
    X(test, CF_M_GE, "ge") X(test, CF_M_LS, "ls") X(test, CF_M_HS, "hs") X(test, CF_M_EQU, "equ")                      \
    X(test, CF_M_NEU, "neu") X(test, CF_M_LTU, "ltu") X(test, CF_M_LEU, "leu") X(test, CF_M_GTU, "gtu")                \
    X(test, CF_M_GEU, "geu") X(test, CF_M_NUM, "num") X(test, CF_M_NAN, "nan") X(test, CF_M_FINITE, "finite")          \
    X(test, CF_M_INFINITE, "infinite") X(test, CF_M_NUMBER, "number") X(test, CF_M_NOT_A_NUMBER, "notanumber")         \
    X(test, CF_M_NORMAL, "normal") X(test, CF_M_SUBNORMAL, "subnormal")                                                \
    X(operation, CF_M_ADD, "add") X(operation, CF_M_AND, "and") X(operation, CF_M_OR, "or")                            \
    X(operation, CF_M_XOR, "xor") X(operation, CF_M_MIN, "min") X(operation, CF_M_MAX, "max")                          \
    X(operation, CF_M_INC, "inc") X(operation, CF_M_DEC, "dec") X(operation, CF_M_CAS, "cas")                          \
    X(operation, CF_M_EXCH, "exch") X(operation, CF_M_POPC, "popc")                                                    \
    X(semantics, CF_M_WEAK, "weak") X(semantics, CF_M_VOLATILE, "volatile") X(semantics, CF_M_RELAXED, "relaxed")      \
    X(semantics, CF_M_ACQUIRE, "acquire") X(semantics, CF_M_RELEASE, "release") X(semantics, CF_M_ACQ_REL, "acq_rel")  \
    X(semantics, CF_M_SC, "sc")                                                                                        \
    X(scope, CF_M_CTA, "cta") X(scope, CF_M_CLUSTER, "cluster") X(scope, CF_M_GPU, "gpu") X(scope, CF_M_GL, "gl")      \
    X(scope, CF_M_SYS, "sys")                                                                                          \
    X(space, CF_M_GLOBAL, "global") X(space, CF_M_LOCAL, "local") X(space, CF_M_CONST, "const")                        \
    X(space, CF_M_PARAM, "param") X(space, CF_M_PARAM_ENTRY, "param::entry") X(space, CF_M_PARAM_FUNC, "param::func")  \
    X(space, CF_M_SHARED, "shared") X(space, CF_M_SHARED_CTA, "shared::cta")                                           \
    X(space, CF_M_SHARED_CLUSTER, "shared::cluster")                                                                   \
    X(proxy, CF_M_ALIAS, "alias") X(proxy, CF_M_ASYNC, "async") X(proxy, CF_M_ASYNC_GENERIC, "async::generic")         \
    X(proxy, CF_M_TENSORMAP_GENERIC, "tensormap::generic")                                                             \
    X(completion, CF_M_BULK_GROUP, "bulk_group") X(completion, CF_M_BY_MBARRIER, "mbarrier::complete_tx::bytes")       \
    X(action, CF_M_ARRIVE, "arrive") X(action, CF_M_RED, "red") X(action, CF_M_WAIT, "wait")                           \
    X(action, CF_M_LAUNCH_DEPENDENTS, "launch_dependents")                                                             \
    X(pattern, CF_M_UP, "up") X(pattern, CF_M_DOWN, "down") X(pattern, CF_M_BFLY, "bfly") X(pattern, CF_M_IDX, "idx")  \
    X(pattern, CF_M_ALL, "all") X(pattern, CF_M_ANY, "any") X(pattern, CF_M_UNI, "uni")                                \
    X(pattern, CF_M_BALLOT, "ballot") X(pattern, CF_M_F4E, "f4e") X(pattern, CF_M_B4E, "b4e")                          \
    X(pattern, CF_M_RC8, "rc8") X(pattern, CF_M_ECL, "ecl") X(pattern, CF_M_ECR, "ecr") X(pattern, CF_M_RC16, "rc16")  \
    X(width, CF_M_V2, "v2") X(width, CF_M_V4, "v4") X(width, CF_M_V8, "v8") X(width, CF_M_X1, "x1")                    \
    X(width, CF_M_X2, "x2") X(width, CF_M_X4, "x4")                                                                    \
    X(rank, CF_M_1D, "1d") X(rank, CF_M_2D, "2d") X(rank, CF_M_3D, "3d") X(rank, CF_M_4D, "4d") X(rank, CF_M_5D, "5d") \
    X(field, CF_M_GLOBAL_ADDRESS, "global_address") X(field, CF_M_RANK, "rank") X(field, CF_M_BOX_DIM, "box_dim")      \
    X(field, CF_M_GLOBAL_DIM, "global_dim") X(field, CF_M_GLOBAL_STRIDE, "global_stride")                              \
    X(field, CF_M_ELEMENT_STRIDE, "element_stride") X(field, CF_M_ELEMTYPE, "elemtype")                                \
    X(field, CF_M_INTERLEAVE_LAYOUT, "interleave_layout") X(field, CF_M_SWIZZLE_MODE, "swizzle_mode")                  \
    X(field, CF_M_FILL_MODE, "fill_mode")                                                                              \
    X(shape, CF_M_M8N8, "m8n8") X(shape, CF_M_PRODUCT_SHAPE, "mMnNkK")                                                 \
    X(shape, CF_M_M8N16, "m8n16") X(shape, CF_M_M16N16, "m16n16")                                                      \
    X(width, CF_M_X8, "x8") X(width, CF_M_X16, "x16") X(width, CF_M_X32, "x32") X(width, CF_M_X64, "x64")              \
    X(width, CF_M_X128, "x128") X(shape, CF_M_32X32B, "32x32b") X(shape, CF_M_16X64B, "16x64b")                        \
    X(shape, CF_M_16X128B, "16x128b") X(shape, CF_M_16X256B, "16x256b") X(shape, CF_M_16X32BX2, "16x32bx2")            \
    X(shape, CF_M_128X256B, "128x256b") X(shape, CF_M_4X256B, "4x256b") X(shape, CF_M_128X128B, "128x128b")            \
    X(shape, CF_M_64X128B, "64x128b") X(shape, CF_M_32X128B, "32x128b") X(kind, CF_M_KIND_F16, "kind::f16")            \
    X(kind, CF_M_KIND_TF32, "kind::tf32") X(kind, CF_M_KIND_I8, "kind::i8") X(scale_vector, CF_M_BLOCK16, "block16")   \
    X(scale_vector, CF_M_BLOCK32, "block32") X(field, CF_M_SWIZZLE_ATOMICITY, "swizzle_atomicity")                     \
    X(completion, CF_M_BY_ARRIVAL, "mbarrier::arrive::one") X(pattern, CF_M_GATHER4, "tile::gather4")                  \
    X(pattern, CF_M_SCATTER4, "tile::scatter4") X(pattern, CF_M_IM2COL, "im2col")                                      \
    X(pattern, CF_M_IM2COL_W, "im2col::w") X(pattern, CF_M_IM2COL_W_128, "im2col::w::128")                             \
    X(pattern, CF_M_IM2COL_NO_OFFSETS, "im2col_no_offs") X(pattern, CF_M_WARPS_02_13, "warpx2::02_13")                 \
    X(pattern, CF_M_WARPS_01_23, "warpx2::01_23") X(pattern, CF_M_ALL_FOUR_WARPS, "warpx4")                            \
    X(action, CF_M_IS_CANCELED, "is_canceled") X(action, CF_M_FIRST_CTAID, "get_first_ctaid")                          \
    X(action, CF_M_FIRST_CTAID_X, "get_first_ctaid::x") X(action, CF_M_FIRST_CTAID_Y, "get_first_ctaid::y")            \
    X(action, CF_M_FIRST_CTAID_Z, "get_first_ctaid::z")                                                                \
    X(shape, CF_M_M16N8, "m16n8")                                                                                      \
    X(layout, CF_M_ROW, "row") X(layout, CF_M_COL, "col")                                                              \
    X(sparsity, CF_M_SP, "sp") X(sparsity, CF_M_SP_ORDERED, "sp::ordered_metadata")                                    \
    X(kind, CF_M_KIND_F8F6F4, "kind::f8f6f4") X(kind, CF_M_KIND_MXF8F6F4, "kind::mxf8f6f4")                            \
    X(kind, CF_M_KIND_MXF4, "kind::mxf4") X(kind, CF_M_KIND_MXF4NVF4, "kind::mxf4nvf4")                                \
    X(scale_vector, CF_M_SCALE_VEC_1X, "scale_vec::1X") X(scale_vector, CF_M_SCALE_VEC_2X, "scale_vec::2X")            \
    X(scale_vector, CF_M_SCALE_VEC_4X, "scale_vec::4X")

// The other modifiers. Those from .nc on only steer caches.
#define CF_FLAGS(X)                                                                                                    \
    X(CF_M_FTZ, "ftz") X(CF_M_NOFTZ, "noftz") X(CF_M_SAT, "sat") X(CF_M_SATFINITE, "satfinite") X(CF_M_RELU, "relu")   \
    X(CF_M_KEEP_NAN, "NaN") X(CF_M_XORSIGN, "xorsign") X(CF_M_ABS, "abs") X(CF_M_CC, "cc")                             \
    X(CF_M_SHIFTAMT, "shiftamt") X(CF_M_CLAMP, "clamp") X(CF_M_WRAP, "wrap") X(CF_M_LEFT, "l") X(CF_M_RIGHT, "r")      \
    X(CF_M_TO, "to")                                                                                                   \
    X(CF_M_SYNC, "sync") X(CF_M_ALIGNED, "aligned") X(CF_M_PARITY, "parity") X(CF_M_EXPECT_TX, "expect_tx")            \
    X(CF_M_NO_COMPLETE, "noComplete") X(CF_M_NOINC, "noinc") X(CF_M_READ, "read") X(CF_M_MASK, "mask")                 \
    X(CF_M_TRANS, "trans") X(CF_M_BLOCK_SCALE, "block_scale") X(CF_M_TILE, "tile") X(CF_M_B1024, "b1024")              \
    X(CF_M_MULTICAST, "multicast::cluster") X(CF_M_MMIO, "mmio") X(CF_M_RESTRICT_CTA, "sync_restrict::shared::cta")    \
    X(CF_M_RESTRICT_CLUSTER, "sync_restrict::shared::cluster")                                                         \
    X(CF_M_MULTICAST_TO_ALL, "multicast::cluster::all") X(CF_M_ONE_BLOCK, "cta_group::1") X(CF_M_PAIR, "cta_group::2") \
    X(CF_M_PACK, "pack::16b") X(CF_M_UNPACK, "unpack::16b") X(CF_M_WS, "ws") X(CF_M_ASHIFT, "ashift")                  \
                                                                                                                       \
    X(CF_M_FILL_A, "collector::a::fill") X(CF_M_USE_A, "collector::a::use") X(CF_M_LASTUSE_A, "collector::a::lastuse") \
    X(CF_M_DISCARD_A, "collector::a::discard") X(CF_M_FILL_B0, "collector::b0::fill")                                  \
    X(CF_M_USE_B0, "collector::b0::use") X(CF_M_LASTUSE_B0, "collector::b0::lastuse")                                  \
    X(CF_M_DISCARD_B0, "collector::b0::discard") X(CF_M_FILL_B1, "collector::b1::fill")                                \
    X(CF_M_USE_B1, "collector::b1::use") X(CF_M_LASTUSE_B1, "collector::b1::lastuse")                                  \
    X(CF_M_DISCARD_B1, "collector::b1::discard") X(CF_M_FILL_B2, "collector::b2::fill")                                \
    X(CF_M_USE_B2, "collector::b2::use") X(CF_M_LASTUSE_B2, "collector::b2::lastuse")                                  \
    X(CF_M_DISCARD_B2, "collector::b2::discard") X(CF_M_FILL_B3, "collector::b3::fill")                                \
    X(CF_M_USE_B3, "collector::b3::use") X(CF_M_LASTUSE_B3, "collector::b3::lastuse")                                  \
    X(CF_M_DISCARD_B3, "collector::b3::discard")                                                                       \
    X(CF_M_NC, "nc") X(CF_M_CA, "ca") X(CF_M_CG, "cg") X(CF_M_CS, "cs") X(CF_M_LU, "lu") X(CF_M_CV, "cv")              \
    X(CF_M_WB, "wb") X(CF_M_WT, "wt") X(CF_M_L1, "L1") X(CF_M_L2, "L2") X(CF_M_TENSORMAP, "tensormap")                 \
    X(CF_M_FRACTIONAL, "fractional") X(CF_M_CVT, "cvt") X(CF_M_CACHE_HINT, "L2::cache_hint") X(CF_M_L2_64B, "L2::64B") \
    X(CF_M_L2_128B, "L2::128B") X(CF_M_L2_256B, "L2::256B") X(CF_M_L1_EVICT_NORMAL, "L1::evict_normal")                \
    X(CF_M_L1_EVICT_UNCHANGED, "L1::evict_unchanged") X(CF_M_L1_EVICT_FIRST, "L1::evict_first")                        \
    X(CF_M_L1_EVICT_LAST, "L1::evict_last") X(CF_M_L1_NO_ALLOCATE, "L1::no_allocate")                                  \
    X(CF_M_L2_EVICT_NORMAL, "L2::evict_normal") X(CF_M_L2_EVICT_UNCHANGED, "L2::evict_unchanged")                      \
    X(CF_M_L2_EVICT_FIRST, "L2::evict_first") X(CF_M_L2_EVICT_LAST, "L2::evict_last")

#define CF_NAME_OF_WORD(name, text) name,
#define CF_NAME_IN_GROUP(group, name, text) name,

typedef enum {
    CF_NO_OPCODE,
    CF_OPCODES(CF_NAME_OF_WORD)
    CF_OP_READ_CLOCK, // No text has it. It comes before a statement that reads %clock or its kin.
    CF_OPCODE_COUNT
} cf_opcode;

typedef enum {
    CF_NO_MODIFIER,
    CF_GROUPED_MODIFIERS(CF_NAME_IN_GROUP)
    CF_FLAGS(CF_NAME_OF_WORD)
    CF_MODIFIER_COUNT
} cf_modifier;
// clang-format on
