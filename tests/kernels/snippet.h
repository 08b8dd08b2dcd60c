// Runs a few lines of PTX as the body of a kernel.
#pragma once

#include "interp/device/device.h"
#include "tests/support/support.h"

enum { SNIPPET_THREADS = 1024, WORDS_PER_THREAD = 8 };

// Each thread has 8 words at %mine. It starts with the first six in %d1 to %d3, their low halves in %r1 to %r3 and %h1
// to %h3, and whether %r3 is odd in %p3. It leaves %r0 and %d0 in its first and its last two words. %t is its number in
// the block, %b is the block's, and %all points at the first thread's words. The body starts at line 10.
#define SNIPPET_FRAME                                                                                                  \
    ".version 9.2\n.target %s\n.address_size 64\n%s\n"                                                                 \
    ".entry k(.param .u64 words) {\n"                                                                                  \
    ".reg .pred %%p<8>; .reg .b16 %%h<8>; .reg .b32 %%t, %%b, %%r<32>; .reg .b64 %%all, %%mine, %%d<8>;\n"             \
    ".shared .align 128 .b32 s[256]; mov.u32 %%t, %%tid.x; mov.u32 %%b, %%ctaid.x; mov.u32 %%r0, %%ntid.x; "           \
    "mad.lo.u32 %%r0, %%r0, %%b, %%t; ld.param.u64 %%all, [words]; mad.wide.u32 %%mine, %%r0, 32, %%all;\n"            \
    "ld.b64 %%d1, [%%mine]; ld.b64 %%d2, [%%mine+8]; ld.b64 %%d3, [%%mine+16]; mov.b32 %%r0, 0; mov.b64 %%d0, 0;\n"    \
    "cvt.u32.u64 %%r1, %%d1; cvt.u32.u64 %%r2, %%d2; cvt.u32.u64 %%r3, %%d3; cvt.u16.u64 %%h1, %%d1; "                 \
    "cvt.u16.u64 %%h2, %%d2; cvt.u16.u64 %%h3, %%d3; and.b32 %%r4, %%r3, 1; setp.ne.u32 %%p3, %%r4, 0;\n"              \
    "%s\nst.b32 [%%mine], %%r0; st.b64 [%%mine+24], %%d0; ret;\n}\n"

typedef struct {
    const char *body, *declarations;
    uint32_t threads, blocks; // 0 counts as 1.
    cf_isa isa;
    uint64_t seed, budget;
    uint32_t ignored;
    bool no_fmad;
    const char *target; // NULL for sm_90a.

    _Alignas(64) uint32_t words[SNIPPET_THREADS][WORDS_PER_THREAD];
    cf_ptx_report report;
    cf_error error;
} snippet;

static inline bool run_snippet(snippet *run) {
    const char *target = run->target ? run->target : "sm_90a";
    const char *text = test_format(SNIPPET_FRAME, target, run->declarations ? run->declarations : "", run->body);
    const uint32_t threads = CF_MAX(run->threads, 1U), blocks = CF_MAX(run->blocks, 1U);
    const cf_ptx_region region = {"words", 1 << 20, run->words, sizeof *run->words * threads * blocks};
    cf_ptx_device *device = cf_ptx_device_open(&run->error);
    cf_ptx_module *module =
        cf_ptx_device_load(device, text, strlen(text), "ptx", (cf_ptx_options){run->no_fmad}, &run->error);
    if (!module) {
        cf_ptx_device_close(device);
        return false;
    }
    const cf_ptx_launch launch = {
        .entry = cf_ptx_entry_find(module, "k", &run->error),
        .grid = {blocks, 1, 1},
        .block = {threads, 1, 1},
        .arguments = &(cf_ptx_argument){&region.address, sizeof region.address},
        .argument_count = 1,
        .regions = &region,
        .region_count = 1,
        .target = cf_target_find(cf_format("sm_%d", cf_ptx_module_sm(module)).text, CF_NOWHERE, &run->error),
        .isa = run->isa,
        .seed = run->seed,
        .ignored = run->ignored,
        .budget = run->budget};
    const bool ran = cf_ptx_device_launch(device, module, &launch, &run->report, &run->error);
    cf_ptx_device_close(device);
    return ran;
}

static inline void assert_runs(snippet *run) {
    ck_assert_msg(run_snippet(run), "%s: %s", run->body, run->error.message);
}
