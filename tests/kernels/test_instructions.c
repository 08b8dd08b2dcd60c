// Single instructions, with answers worked out from the PTX manual, and the fast paths against their definitions.
#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/reduction.h"
#include "tests/kernels/snippet.h"

#define ONE 0x3f800000
#define TWO 0x40000000
#define THREE 0x40400000
#define ABC " %r0, %r1, %r2, %r3;"
#define AB " %r0, %r1, %r2;"
#define A " %r0, %r1;"
#define FROM_HALF " cvt.u32.u16 %r0, %h0;"
#define FROM_PREDICATE " selp.u32 %r0, 1, 0, %p0;"
#define BYTE ".reg .b8 b; "
#define ALL_ONES UINT64_MAX

// The answer is in %r0 or %d0, and the other is 0.
static const struct {
    const char *body;
    uint64_t in[3], answer;
} worked[] = {
    {"add.sat.s32" AB, {0x7fffffff, 1}, 0x7fffffff},
    {"sub.sat.s32" AB, {0x80000000, 1}, 0x80000000},
    {"add.u16x2" AB, {0x0001ffff, 0x00010001}, 0x00020000},
    {"mul.hi.s32" AB, {-2, 3}, 0xffffffff},
    {"mul.hi.u64 %d0, %d1, %d2;", {ALL_ONES, ALL_ONES}, ALL_ONES - 1},
    {"mul.wide.s16 %r0, %h1, %h2;", {-3, 5}, 0xfffffff1},
    {"mad.wide.s32 %d0, %r1, %r2, %d3;", {-1, 2, 1}, ALL_ONES},
    {"mad.hi.sat.s32" ABC, {0x7fffffff, 0x7fffffff, 0x7fffffff}, 0x7fffffff},
    {"mul24.hi.s32" AB, {0x800000, 0x10000}, 0xff800000}, // -2^23 * 2^16, without its low 16 bits.
    {"sad.s32" ABC, {-4, 3, 10}, 17},
    {"div.s32" AB, {-7, 2}, 0xfffffffd},
    {"rem.s32" AB, {-7, 2}, 0xffffffff},
    {"div.s32" AB, {0x80000000, -1}, 0x80000000},
    {"abs.s16 %h0, %h1;" FROM_HALF, {0x8000}, 0x8000},
    {"max.relu.s32" AB, {-4, -9}, 0},
    {"min.s16x2" AB, {0x0001ffff, 0x00020005}, 0x0001ffff},
    {"dp4a.s32.u32" ABC, {0xff020304, 0x80010101, 100}, 0xffffffed}, // 4 + 3 + 2 - 128 + 100.
    {"dp2a.hi.u32.u32" ABC, {0x00020003, 0x05070000, 1}, 32},        // 3 * 7 + 2 * 5 + 1.
    {"add.cc.u32 %r5, %r1, %r2; addc.u32 %r0, %r3, 0;", {0xffffffff, 1, 7}, 8},
    {"sub.cc.u32 %r5, %r1, %r2; subc.u32 %r0, %r3, 0;", {0, 1, 7}, 6},
    {"mad.lo.cc.u32 %r5, %r1, %r2, %r3; madc.hi.u32 %r0, %r1, %r2, 0;",
     {0xffffffff, 0xffffffff, 0xffffffff},
     0xffffffff},
    {"vabsdiff4.u32.u32.u32.add" ABC, {0x01020304, 0x04030201, 1}, 9},

    {"{ .local .b32 slot; st.volatile.local.b32 [slot], %r1; ld.volatile.local.b32 %r0, [slot]; }", {9}, 9},

    {"lop3.b32 %r0, %r1, %r2, %r3, 0xe8;", {0xf0, 0xcc, 0xaa}, 0xe8},
    {"shl.b32" AB, {1, 32}, 0},
    {"shr.s32" AB, {0x80000000, 99}, 0xffffffff},
    {"shf.l.wrap.b32" ABC, {0x80000000, 1, 33}, 3},
    {"shf.r.clamp.b32" ABC, {5, 6, 33}, 6},
    {"bfe.s32" ABC, {0xf00, 8, 4}, 0xffffffff},
    {"bfe.u32" ABC, {0xf0000000, 28, 99}, 0xf},
    {"bfi.b32 %r0, %r1, %r2, %r3, 4;", {0x5a, 0xffff, 8}, 0xfaff},
    {"prmt.b32" ABC, {0x33221180, 0x77665544, 0x8471}, 0xff447711},
    {"prmt.b32.f4e" ABC, {0x33221100, 0x77665544, 1}, 0x44332211},
    {"bfind.s32" A, {-2}, 0},
    {"bfind.shiftamt.u32" A, {0x100}, 23},
    {"clz.b64 %r0, %d1;", {1}, 63},
    {"popc.b64 %r0, %d1;", {ALL_ONES}, 64},
    {"brev.b32" A, {6}, 0x60000000},
    {"fns.b32" ABC, {0xaaaaaaaa, 3, 2}, 5},
    {"bmsk.clamp.b32" AB, {4, 8}, 0xff0},
    {"szext.wrap.s32" AB, {0x80, 8}, 0xffffff80},

    {"setp.ltu.f32 %p0, %r1, %r2;" FROM_PREDICATE, {0x7fc00000, ONE}, 1},
    {"setp.ne.f32 %p0, %r1, %r2;" FROM_PREDICATE, {0x7fc00000, ONE}, 0},
    {"setp.eq.ftz.f32 %p0, %r1, %r2;" FROM_PREDICATE, {1, 0x80000000}, 1},
    {"setp.lt.and.s32 %p1|%p0, %r1, %r2, !%p3;" FROM_PREDICATE, {2, 1, 0}, 1},
    {"set.gt.f32.s32" AB, {1, -1}, ONE},
    {"set.eq.u32.f16x2" AB, {0x3c004000, 0x3c003c00}, 0xffff0000},
    {"slct.b32.f32" ABC, {1, 2, 0x80000000}, 1},
    {"testp.subnormal.f32 %p0, %r1;" FROM_PREDICATE, {1}, 1},
    {"copysign.f32" AB, {0x80000000, TWO}, 0xc0000000},

    // 1/3 is 1.0101... * 2^-2, and the root of 2 is 0x1.6a09e667...p0.
    {"div.rn.f32" AB, {ONE, THREE}, 0x3eaaaaab},
    {"div.rz.f32" AB, {ONE, THREE}, 0x3eaaaaaa},
    {"div.rp.f64 %d0, %d1, %d2;", {0x3ff0000000000000, 0x4008000000000000}, 0x3fd5555555555556},
    {"sqrt.rn.f32" A, {TWO}, 0x3fb504f3},
    {"sqrt.rp.f32" A, {TWO}, 0x3fb504f4},
    {"sqrt.rz.f64 %d0, %d1;", {0x4000000000000000}, 0x3ff6a09e667f3bcc},
    {"div.full.f32" AB, {0x7f000000, 0x7f000000}, ONE}, // Both are scaled by 1/4,
    {"div.approx.f32" AB, {0x7f000000, 0x7f000000}, 0}, // and here the reciprocal is flushed.
    {"lg2.approx.f32" A, {1}, 0xc3150000},              // -149.
    {"lg2.approx.ftz.f32" A, {1}, 0xff800000},
    {"rsqrt.approx.f32" A, {0x00200000}, 0x5f800000}, // 2^-128 gives 2^64.
    {"ex2.approx.f32" A, {0xc30c0000}, 0x200},        // 2^-140.
    {"max.f32" AB, {0x7fc00000, ONE}, ONE},
    {"max.NaN.f32" AB, {0x7fc00000, ONE}, 0x7fffffff},

    {"cvt.rni.s32.f32" A, {0x40200000}, 2}, // 2.5.
    {"cvt.rmi.f32.f32" A, {0xbf000000}, 0xbf800000},
    {"cvt.rzi.u32.f32" A, {0xbf800000}, 0},
    {"cvt.rzi.s32.f32" A, {0x7f800000}, 0x7fffffff},
    {"cvt.rzi.s32.f32" A, {0x7fc00000}, 0},
    {"cvt.rz.f32.u32" A, {0xffffffff}, 0x4f7fffff},
    {"cvt.sat.f32.f32" A, {TWO}, ONE},
    {"cvt.sat.u8.s32" A, {300}, 255},
    {"cvt.s32.s8" A, {0x180}, 0xffffff80},
    {"cvt.rm.f32.f64 %r0, %d1;", {0x3ff0000000000001}, ONE},
    {"cvt.rna.tf32.f32" A, {0x3f801000}, 0x3f802000},
    {"cvt.rn.bf16x2.f32" AB, {ONE, TWO}, 0x3f804000},
    {"cvt.rn.satfinite.e4m3x2.f32 %h0, %r1, %r2;" FROM_HALF, {0x7f800000, ONE}, 0x7e38},
    {"cvt.pack.sat.s8.s32.b32" ABC, {200, -1, 0xabcd}, 0xabcd7fff},
    {"mov.b64 {%r5, %r0}, %d1;", {0x1122334455667788}, 0x11223344},
    {"mov.b64 %d0, {%r1, %r2};", {1, 2}, 0x200000001},
    {"mov.b32 {%h4, %h5}, %r1; mov.b32 %r0, {%h5, %h4};", {0x11223344}, 0x33441122},
    {"mov.b64 %d0, {%h1, %h2, %h3, %h1};", {1, 2, 3}, 0x0001000300020001},
    {"{ .reg .v2 .b32 v; mov.b32 v.x, %r1; mov.b32 v.y, %r2; mov.b64 %d0, v; }", {1, 2}, 0x200000001},
    {"ld.s8 %r0, [%mine+1];", {0x8000}, 0xffffff80},
    {"{ .local .align 8 .b8 x[8]; st.b32 [x+4], %r1; mov.u64 %d4, x; ld.local.b32 %r0, [%d4+4]; }", {9}, 9},
    {"cvta.shared.u64 %d4, s; st.b32 [%d4+8], %r1; ld.shared.b32 %r0, [s+8];", {9}, 9},
    {"atom.inc.u32 %r5, [%mine+8], %r1; ld.b32 %r0, [%mine+8];", {7, 7}, 0},
    {"atom.global.add.f32 %r5, [%mine+8], %r1; ld.b32 %r0, [%mine+8];", {1, 1}, 0}, // Global memory flushes,
    {"st.shared.b32 [s], %r2; red.shared.add.f32 [s], %r1; ld.shared.b32 %r0, [s];", {1, 1}, 2}, // and shared does not.
};

static uint64_t answer_of(snippet *run, const uint64_t in[3]) {
    memcpy(run->words, in, 3 * sizeof *in);
    assert_runs(run);
    return run->words[0][0] | cf_load(8, run->words, 3);
}

START_TEST(an_instruction_gives_its_worked_answer) {
    for (cf_isa isa = CF_ISA_SCALAR; isa <= cf_isa_best(); isa++) {
        const uint64_t answer = answer_of(&(snippet){worked[_i].body, .isa = isa}, worked[_i].in);
        ck_assert_msg(answer == worked[_i].answer, "%s gives %#" PRIx64, worked[_i].body, answer);
    }
}
END_TEST

// The upper element of each pair is written first.
static const struct {
    const char *body;
    uint64_t in[3], answer;
} worked_on_blackwell[] = {
    // 1.0625 is a tie that goes to 1, and -Inf saturates to -448.
    {"cvt.rn.satfinite.e4m3x2.bf16x2 %h0, %r1;" FROM_HALF, {0x3f88ff80}, 0x38fe},
    {"cvt.rn.relu.satfinite.e5m2x2.bf16x2 %h0, %r1;" FROM_HALF, {0xbf807fc0}, 0x007f},     // -1, and NaN.
    {BYTE "cvt.rn.satfinite.e2m1x2.f16x2 b, %r1; cvt.u32.u8 %r0, b;", {0x4500be00}, 0x6b}, // 5 ties to 4, and -1.5.
    {"cvt.rn.satfinite.e2m3x2.bf16x2 %h0, %r1;" FROM_HALF, {0x41003e00}, 0x1f01},          // 8 saturates, and 1/8.
    {"cvt.rn.bf16x2.e4m3x2 %r0, %h1;", {0x7e81}, 0x43e0bb00},                              // 448, and -2^-9.
    {"cvt.rn.satfinite.bf16x2.e5m2x2 %r0, %h1;", {0x7c7f}, 0x7f7f7fff},                    // Inf, and NaN.
    {BYTE "cvt.u8.u32 b, %r1; cvt.rn.relu.bf16x2.e2m1x2 %r0, b;", {0x7b}, 0x40c00000},     // 6, and -1.5.
};

START_TEST(a_conversion_of_blackwell_gives_its_worked_answer) {
    const char *body = worked_on_blackwell[_i].body;
    const uint64_t answer = answer_of(&(snippet){body, .target = "sm_100a"}, worked_on_blackwell[_i].in);
    ck_assert_msg(answer == worked_on_blackwell[_i].answer, "%s gives %#" PRIx64, body, answer);
}
END_TEST

// Each is `mnemonic result sources`, where r, d, h and p stand for registers of 32, 64 and 16 bits and for predicates.
static const char *const common =
    "cvta.global.u64 dd,mov.b32 rr,mov.b16 hh,mov.b64 dd,add.s32 rrr,sub.u32 rrr,mul.lo.s32 rrr,mad.lo.s32 "
    "rrrr,and.b32 "
    "rrr,or.b16 hhh,xor.pred ppp,"
    "not.pred pp,shl.b32 rrr,shr.u32 rrr,shr.s32 rrr,bfe.u32 rrrr,prmt.b32 rrrr,min.s32 rrr,max.s32 rrr,selp.b32 rrrp,"
    "selp.b16 hhhp,cvt.u16.u32 hr,cvt.u32.u16 rh,setp.lo.u32 prr,setp.ne.b16 phh,setp.ge.s32 prr,setp.lt.s32 prr,"
    "add.s64 ddd,sub.s64 ddd,mul.lo.s64 ddd,mad.lo.s64 dddd,and.b64 ddd,or.b64 ddd,xor.b64 ddd,shl.b64 ddr,"
    "selp.b64 dddp,cvt.u32.u64 rd,cvt.u64.u32 dr,cvt.s64.s32 dr,mul.wide.u32 drr,mul.wide.s32 drr,mad.wide.u32 drrd,"
    "mad.wide.s32 drrd,setp.gt.u64 pdd,setp.le.s64 pdd,add.f32 rrr,sub.rn.f32 rrr,mul.f32 rrr,fma.rn.f32 rrrr,"
    "add.ftz.f32 rrr,sub.ftz.f32 rrr,mul.ftz.f32 rrr,fma.rn.ftz.f32 rrrr,neg.f32 rr,max.f32 rrr,min.f32 rrr,"
    "max.ftz.f32 rrr,setp.geu.f32 prr,setp.eq.f32 prr,setp.lt.ftz.f32 prr,ex2.approx.f32 rr,ex2.approx.ftz.f32 rr,"
    "cvt.rn.f32.s32 rr,cvt.f32.f16 rh,cvt.f32.bf16 rh,cvt.rn.f16.f32 hr,cvt.rn.f16x2.f32 rrr,cvt.rn.bf16.f32 hr,"
    "cvt.rn.bf16x2.f32 rrr,div.full.f32 rrr,add.f32x2 ddd,sub.f32x2 ddd,mul.f32x2 ddd,fma.rn.f32x2 dddd,"
    "min.u32 rrr,max.u32 rrr,neg.s32 rr,not.b32 rr,mul.hi.u32 rrr,mul.hi.s32 rrr,setp.lt.s16 phh,div.u32 rrr,div.s32 "
    "rrr,"
    "rem.u32 rrr,rem.s32 rrr,div.rn.f32 rrr,rcp.rn.f32 rr,sqrt.rn.f32 rr,div.approx.ftz.f32 rrr,div.full.ftz.f32 rrr,"
    "rcp.approx.f32 rr,rcp.approx.ftz.f32 rr,add.f16 hhh,add.bf16x2 rrr,sub.f16x2 rrr,sub.bf16 hhh,mul.f16x2 rrr,"
    "mul.bf16 hhh,fma.rn.f16 hhhh,fma.rn.f16x2 rrrr,fma.rn.bf16 hhhh,fma.rn.bf16x2 rrrr,"
    "add.s16 hhh,sub.u16 hhh,mul.lo.s16 hhh,shl.b16 hhr,shr.u16 hhr,cvt.s32.s16 rh,neg.s64 dd,min.s64 ddd,max.s64 ddd,"
    "shr.u64 ddr,shr.s64 ddr,min.ftz.f32 rrr,max.NaN.f32 rrr,min.NaN.f32 rrr,neg.ftz.f32 rr,abs.f32 rr,abs.ftz.f32 rr,"
    "copysign.f32 rrr,cvt.sat.f32.f32 rr,cvt.ftz.sat.f32.f32 rr,cvt.rni.f32.f32 rr,cvt.rni.ftz.f32.f32 rr,"
    "cvt.rzi.s32.f32 rr,cvt.rzi.ftz.s32.f32 rr,cvt.rni.s32.f32 rr,cvt.rni.ftz.s32.f32 rr,cvt.rn.f32.u32 rr,"
    "fma.rm.f32 rrrr,fma.rm.ftz.f32 rrrr,fma.rz.f32 rrrr,fma.rz.ftz.f32 rrrr,add.f64 ddd,sub.f64 ddd,mul.f64 ddd,"
    "fma.rn.f64 dddd";

// Small numbers, values at the edges of f32, and any bits.
static uint64_t hard_word(stream *random) {
    static const uint32_t edges[] = {0,   0x007fffff, 0x00800000, 0x1f800000, 0x20000000, 0x3f000000,
                                     ONE, 0x40200000, 0x477fe000, 0x4f000000, 0x7f800000};
    const uint64_t word = next_word(random);
    if (word % 4 == 0) return next_below(random, 70);
    return word % 4 == 1 ? next_word(random)
                         : (edges[(word >> 32) % CF_COUNT(edges)] + (word >> 16) % 3 - 1) ^ (word & 1U << 31);
}

// As f16, as bf16, and as the top of an f32, it is normal and far from the ends of the range.
static uint16_t ordinary_half(stream *random) {
    return (uint16_t)((0x2800 + next_below(random, 0x3000)) | (next_word(random) & 0x8000));
}

static const char *guarded_body(const char *mnemonic, const char *registers) {
    const char *body = test_format("setp.lt.u32 %%p1, %%r1, %%r2; setp.eq.u32 %%p2, %%r4, 0; rem.u32 %%r5, %%t, 67; "
                                   "setp.lt.u32 %%p4, %%r5, 64; @%%p4 %s",
                                   mnemonic);
    for (size_t i = 0; registers[i]; i++) body = test_format("%s%s %%%c%zu", body, i ? "," : "", registers[i], i);
    return test_format("%s; %s", body, *registers == 'h' ? FROM_HALF : *registers == 'p' ? FROM_PREDICATE : "");
}

static void assert_all_are_tried(const cf_fast_path *paths, const char *const *mnemonics, size_t count) {
    for (; paths && paths->opcode; paths++) {
        bool is_tried = false;
        for (size_t i = 0; i < count; i++) {
            cf_mnemonic mnemonic;
            is_tried |= !cf_read_mnemonic(mnemonics[i], false, &mnemonic) && cf_fast_path_fits(paths, &mnemonic);
        }
        ck_assert_msg(is_tried, "try the fast path of %s%s%s too", cf_opcode_name(paths->opcode), paths->modifiers,
                      paths->types);
    }
}

START_TEST(fast_paths_equal_their_definitions) {
    const char *mnemonics[256];
    size_t count = 0;
    stream random = {1};
    for (char *rest = test_format("%s", common), *registers; (registers = strsep(&rest, ",")); count++) {
        mnemonics[count] = strsep(&registers, " ");
        snippet given = {guarded_body(mnemonics[count], registers), .target = "sm_100a", .threads = SNIPPET_THREADS};
        for (size_t i = 0; i < sizeof given.words / 8; i++) cf_store(8, given.words, i, hard_word(&random));
        // One rare operand can send its whole warp to the definition, so half of the warps have none.
        for (size_t i = 0; i < sizeof given.words / 4; i++) cf_store(2, given.words, i, ordinary_half(&random));
        snippet scalar = given;
        assert_runs(&scalar);
        for (given.isa = CF_ISA_SCALAR + 1; given.isa <= cf_isa_best(); given.isa++) {
            snippet vector = given;
            assert_runs(&vector);
            for (size_t i = 0; i < SNIPPET_THREADS; i++)
                ck_assert_msg(memcmp(scalar.words[i], vector.words[i], sizeof *vector.words) == 0,
                              "%s of %#x, %#x and %#x gives %#x, not %#x", mnemonics[count], given.words[i][0],
                              given.words[i][2], given.words[i][4], vector.words[i][0], scalar.words[i][0]);
        }
    }
    assert_all_are_tried((const cf_fast_path *)CF_SIMD_PICK(cf_isa_best(), cf_fast_paths), mnemonics, count);
}
END_TEST

static const char *const products_from_registers[][2] = {
    {"m64n8k16.f32.f16.f16", ", 1, 1, 0"}, {"m64n8k8.f32.tf32.tf32", ", 1, 1"}, {"m64n8k32.f32.e5m2.e5m2", ", 1, 1"}};

// B is the threads' first words. Each thread leaves all four of its sums.
START_TEST(a_warpgroups_registers_are_moved_as_their_layouts_say) {
    snippet given = {test_format("mov.u32 %%r5, s; mad.lo.u32 %%r6, %%t, 4, %%r5; st.shared.b32 [%%r6], %%r1; "
                                 "fence.proxy.async; bar.sync 0; ld.b32 %%r4, [%%mine+4]; shr.u32 %%r5, %%r5, 4; "
                                 "or.b32 %%r5, %%r5, 0x80000; cvt.u64.u32 %%d4, %%r5; setp.eq.u32 %%p1, 0, 0; "
                                 "mov.b32 %%r7, %%r1; mov.b32 %%r8, %%r2; mov.b32 %%r9, %%r3; mov.b32 %%r10, %%r4; "
                                 "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.%s {%%r7, %%r8, %%r9, %%r10}, "
                                 "{%%r1, %%r2, %%r3, %%r4}, %%d4, %%p1%s; wgmma.commit_group.sync.aligned; "
                                 "wgmma.wait_group.sync.aligned 0; mov.b32 %%r0, %%r7; st.b32 [%%mine+4], %%r8; "
                                 "mov.b64 %%d0, {%%r9, %%r10};",
                                 products_from_registers[_i][0], products_from_registers[_i][1]),
                     .threads = 128};
    stream random = {3};
    for (size_t i = 0; i < sizeof given.words / 2; i++)
        cf_store(2, given.words, i, ordinary_half(&random) & 0xffbf); // The low byte is a finite e5m2 too.
    snippet scalar = given;
    assert_runs(&scalar);
    for (given.isa = CF_ISA_SCALAR + 1; given.isa <= cf_isa_best(); given.isa++) {
        snippet vector = given;
        assert_runs(&vector);
        ck_assert_mem_eq(vector.words, scalar.words, sizeof vector.words);
    }
}
END_TEST

START_TEST(atomic_sums_in_vectors_equal_their_definition) {
    static const cf_dtype dtypes[] = {CF_F32, CF_F16, CF_BF16};
    stream random = {2};
    for (size_t trial = 0; trial < 3000; trial++) {
        const cf_dtype dtype = dtypes[trial % CF_COUNT(dtypes)];
        const size_t size = cf_size(dtype) * next_below(&random, 64);
        uint32_t start[64], given[64], results[CF_ISA_COUNT][64];
        for (size_t i = 0; i < CF_COUNT(start); i++) start[i] = (uint32_t)hard_word(&random);
        for (size_t i = 0; i < CF_COUNT(given); i++) given[i] = (uint32_t)hard_word(&random);
        for (cf_isa isa = CF_ISA_SCALAR; isa <= cf_isa_best(); isa++) {
            cf_reducer reducer = cf_reducer_for(CF_M_ADD, dtype, cf_size(dtype), isa);
            reducer.flushes = dtype == CF_F32 && trial % 2;
            reducer.apply(&reducer, memcpy(results[isa], start, sizeof start), (const uint8_t *)given, size);
            ck_assert_mem_eq(results[isa], results[CF_ISA_SCALAR], sizeof start);
        }
    }
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, an_instruction_gives_its_worked_answer, worked);
    ADD_TABLE_TEST(tests, a_warpgroups_registers_are_moved_as_their_layouts_say, products_from_registers);
    ADD_TABLE_TEST(tests, a_conversion_of_blackwell_gives_its_worked_answer, worked_on_blackwell);
    tcase_add_test(tests, fast_paths_equal_their_definitions);
    tcase_add_test(tests, atomic_sums_in_vectors_equal_their_definition);
    return true;
}
