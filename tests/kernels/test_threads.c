// What threads do together, the faults that the executor finds in that, and what it refuses.
#include "tests/kernels/snippet.h"

#include <omp.h>

#define FACTORIAL                                                                                                      \
    ".func (.reg .b32 y) f(.reg .b32 n) { .reg .pred p; .reg .b32 m; mov.b32 y, 1; setp.eq.u32 p, n, 0; @p ret; "      \
    "sub.u32 m, n, 1; call (m), f, (m); mul.lo.u32 y, m, n; ret; }"

// The answer is the %r0 of the last thread of the last block.
static const struct {
    const char *body;
    uint32_t threads, blocks, answer;
    const char *declarations;
} correct[] = {
    {"shfl.sync.bfly.b32 %r0, %t, 5, 31, -1;", 32, 1, 26},
    {"shfl.sync.up.b32 %r0, %t, 3, 0, -1;", 32, 1, 28},
    {"shfl.sync.down.b32 %r0|%p0, %t, 1, 31, -1; @!%p0 add.u32 %r0, %r0, 100;", 32, 1, 131},
    {"shfl.sync.idx.b32 %r0, %t, 2, 0x181f, -1;", 32, 1, 26}, // In segments of 8.
    {"setp.lt.u32 %p0, %t, 3; vote.sync.ballot.b32 %r0, !%p0, -1;", 32, 1, 0xfffffff8},
    {"shr.u32 %r5, %t, 2; match.any.sync.b32 %r0, %r5, -1;", 32, 1, 0xf0000000},
    {"redux.sync.add.u32 %r0, %t, -1;", 32, 1, 496},
    {"setp.lt.u32 %p0, %t, 40; bar.red.popc.u32 %r0, 0, %p0;", 100, 1, 40},
    // The two sides of a branch meet in different shuffles, and then run together again.
    {"setp.lt.u32 %p0, %t, 16; @%p0 bra A; shfl.sync.bfly.b32 %r5, %t, 16, 31, -1; bra B; "
     "A: shfl.sync.bfly.b32 %r5, 7, 16, 31, -1; B: activemask.b32 %r0; add.u32 %r0, %r0, %r5;",
     32, 1, 6},
    {"and.b32 %r5, %t, 7; call (%r0), f, (%r5);", 32, 1, 5040, FACTORIAL},
    {"mov.u64 %d4, f; P: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (%r0), %d4, (4), P;", 2, 1, 24, FACTORIAL},
    {"T: .branchtargets A, B; and.b32 %r5, %t, 1; brx.idx %r5, T; A: add.u32 %r0, %r0, 1; B: add.u32 %r0, %r0, 2;", 2,
     1, 2},
    {"ld.const.u32 %r0, [table+8];", 1, 1, 30, ".const .u32 table[] = {10, 20, 30};"},
    // Row 7, columns 6 and 7 of the transpose are column 7 of rows 6 and 7: the upper halves of words 27 and 31.
    {"mov.u32 %r7, s; mad.lo.u32 %r8, %t, 4, %r7; shl.b32 %r5, %t, 16; st.shared.b32 [%r8], %r5; bar.warp.sync -1; "
     "mad.lo.u32 %r8, %t, 16, %r7; "
     "ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%r0}, [%r8];",
     32, 1, 31 << 16 | 27},
};

START_TEST(a_correct_kernel_gives_its_answer_on_any_schedule) {
    for (uint64_t seed = 0; seed < 4; seed++) {
        snippet run = {correct[_i].body,
                       correct[_i].declarations,
                       correct[_i].threads,
                       correct[_i].blocks,
                       seed % 2 ? cf_isa_best() : CF_ISA_SCALAR,
                       seed};
        assert_runs(&run);
        ck_assert_uint_eq(run.words[run.threads * run.blocks - 1][0], correct[_i].answer);
    }
}
END_TEST

#define LOAD_FRAGMENT(operand, type, source)                                                                           \
    "wmma.load." operand ".sync.aligned.row.m16n16k16." type                                                           \
    " {%r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15}, " source ";"

static const struct {
    const char *body;
    uint32_t threads;
    cf_ptx_fault fault;
    const char *said;
} faulty[] = {
    {"ld.b32 %r0, [%mine+32];", 4, CF_PTX_OUT_OF_BOUNDS,
     "thread 3 of block 0, in ld.b32 at line 10: a read of 4 bytes"},
    {"st.b32 [%all+-4], 1;", 1, CF_PTX_OUT_OF_BOUNDS, "at offset -4 of words"},
    {"ld.b32 %r0, [%d0];", 1, CF_PTX_OUT_OF_BOUNDS, "at 0x0"},
    {"st.shared.b32 [s+1024], 1;", 1, CF_PTX_OUT_OF_BOUNDS, "outside every shared variable"},
    {"{ .local .b32 x[2]; ld.local.b32 %r0, [x+8]; }", 1, CF_PTX_OUT_OF_BOUNDS, "local address"},
    {"ld.v2.b32 {%r0, %r5}, [%mine+4];", 1, CF_PTX_MISALIGNED, "0x100004"},
    {"{ .const .b32 x[2], y[2]; ld.const.b32 %r0, [x+8]; }", 1, CF_PTX_OUT_OF_BOUNDS, "at offset 8 of x"},
    {LOAD_FRAGMENT("a", "global.f16", "[%all], 17"), 32, CF_PTX_MISALIGNED, "0x100022"},
    {LOAD_FRAGMENT("a", "shared.f16", "[s+8], 16"), 32, CF_PTX_MISALIGNED, "a multiple of 16"},
    {LOAD_FRAGMENT("c", "global.f32", "[%all], 17"), 32, CF_PTX_MISALIGNED, "a multiple of 8"},
    {"ld.shared.b32 %r0, [s+8];", 1, CF_PTX_UNWRITTEN_SHARED, "0x408"},
    {"W: ld.volatile.b32 %r5, [%all]; setp.eq.u32 %p0, %r5, 0; @%p0 bra W;", 1, CF_PTX_DEADLOCK, "no thread will"},
    {"L: add.u32 %r0, %r0, 1; bra L;", 1, CF_PTX_OVER_BUDGET, "1000000 instructions"},
    {"trap;", 1, CF_PTX_TRAP, "trapped"},
};

START_TEST(a_fault_is_named_on_any_schedule) {
    for (uint64_t seed = 0; seed < 3; seed++) {
        snippet run = {faulty[_i].body, .threads = faulty[_i].threads, .isa = cf_isa_best(), seed, .budget = 1000000};
        ck_assert_msg(!run_snippet(&run), "%s ran", run.body);
        ck_assert_msg(run.report.fault == faulty[_i].fault, "%s: %s", run.body, run.error.message);
        ck_assert_int_eq(run.error.code, CF_KERNEL_FAULT);
        ck_assert_uint_eq(run.error.where.line, 10);
        if (!seed) assert_contains(run.error.message, faulty[_i].said);
    }
}
END_TEST

static const char *const refusals[][2] = {
    {"tcgen05.fence::before_thread_sync;", "tcgen05.fence::before_thread_sync"},
    {"tex.1d.v4.s32.s32 {%r0, %r1, %r2, %r3}, [%d1, {%r1}];", "tex.1d.v4.s32.s32"},
    {"add.sideways.s32 %r0, %r1, %r2;", "add.sideways.s32"},
    {"add.s32 %r0, %r1;", "','"},
    {"mov.b32 %r0, %nothing;", "%nothing"},
    {"bra nowhere;", "nowhere"},
};

START_TEST(what_cannot_run_is_refused_by_name_and_line) {
    snippet run = {refusals[_i][0]};
    ck_assert(!run_snippet(&run));
    ck_assert_int_ne(run.error.code, CF_KERNEL_FAULT);
    ck_assert_uint_eq(run.error.where.line, 10);
    assert_contains(run.error.message, refusals[_i][1]);
}
END_TEST

static const char *const doubts[][2] = {
    {"mov.u32 %r0, %clock;", "counts time"},
    {"red.add.f32 [%all+4], %r1;", "order"},
};

START_TEST(an_uncertain_line_is_named_if_it_ran) {
    snippet run = {doubts[_i][0]}, skipped = {test_format("@!%%p3 bra END; %s END:", doubts[_i][0])};
    assert_runs(&run);
    ck_assert_uint_eq(run.report.doubt_count, 1);
    ck_assert_uint_eq(run.report.doubts->line, 10);
    assert_contains(run.report.doubts->reason.text, doubts[_i][1]);
    ck_assert_int_eq(run.report.evidence, CF_ASSUMED);
    assert_runs(&skipped);
    ck_assert_int_eq(skipped.report.evidence, CF_DEFINED);
}
END_TEST

// Threads take tickets, and blocks race to write one word.
START_TEST(only_the_seed_changes_a_kernel_that_races) {
    const snippet given = {"st.b32 [%all+12], %b; atom.add.u32 %r0, [%all+4], 1;", .ignored = CF_PTX_HAZARDS,
                           .threads = 40, .blocks = 25};
    snippet first = given, seeded = given;
    omp_set_num_threads(1);
    assert_runs(&first);
    for (int threads = 2; threads < 6; threads++) {
        snippet again = given;
        again.isa = cf_isa_best();
        omp_set_num_threads(threads);
        assert_runs(&again);
        ck_assert_mem_eq(again.words, first.words, sizeof first.words);
    }
    seeded.seed = 1;
    assert_runs(&seeded);
    ck_assert_uint_eq(seeded.words[0][1], 1000);
    ck_assert_mem_ne(seeded.words, first.words, sizeof first.words);
}
END_TEST

// Eight blocks add 1 to a word without atomics.
START_TEST(seeds_show_what_a_race_between_blocks_does) {
    uint32_t sums = 0;
    for (uint64_t seed = 0; seed < 16; seed++) {
        snippet run = {"ld.b32 %r5, [%all+4]; add.u32 %r5, %r5, 1; st.b32 [%all+4], %r5;", .blocks = 8, .seed = seed,
                       .ignored = CF_PTX_HAZARDS};
        assert_runs(&run);
        sums |= 1U << run.words[0][1];
    }
    ck_assert_int_ge(__builtin_popcount(sums), 3);
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, a_correct_kernel_gives_its_answer_on_any_schedule, correct);
    ADD_TABLE_TEST(tests, a_fault_is_named_on_any_schedule, faulty);
    ADD_TABLE_TEST(tests, what_cannot_run_is_refused_by_name_and_line, refusals);
    ADD_TABLE_TEST(tests, an_uncertain_line_is_named_if_it_ran, doubts);
    tcase_add_test(tests, only_the_seed_changes_a_kernel_that_races);
    tcase_add_test(tests, seeds_show_what_a_race_between_blocks_does);
    return true;
}
