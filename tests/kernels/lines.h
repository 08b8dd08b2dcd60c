// Lines of PTX that are made from the rows of the syntax tables, and a kernel to hold them.
#pragma once

#include "interp/ptx/kernel.h"
#include "tests/support/support.h"

#include <ctype.h>

// Register N of a type is %TYPE_N. %global points at memory, %map at a tensor's map, and `bar` is an mbarrier.
#define LINES_HEAD                                                                                                     \
    ".version %s\n.target %s\n.address_size 64\n"                                                                      \
    ".const .align 128 .b8 co[256]; .global .align 128 .b8 gl[4096]; .func fn() { ret; }\n"                            \
    ".entry k(.param .align 128 .b8 pa[128]) {\n"                                                                      \
    ".reg .pred %%pred_<99>; .reg .b8 %%b8_<99>; .reg .b16 %%b16_<99>; .reg .b32 %%b32_<99>; .reg .b64 %%b64_<99>; "   \
    ".reg .b128 %%b128_<99>; .reg .u16 %%u16_<99>; .reg .s32 %%s32_<99>; .reg .u64 %%u64_<99>; .reg .f16 %%f16_<99>; " \
    ".reg .f32 %%f32_<99>; .reg .f64 %%f64_<99>; .reg .b64 %%global; .shared .align 1024 .b8 sh[8192]; "               \
    ".shared .align 8 .b64 bar; .local .align 128 .b8 lo[256]; mov.u64 %%global, gl; "                                 \
    ".reg .b64 %%map; mov.u64 %%map, pa; cvta.param.u64 %%map, %%map; .reg .b32 %%kept; mov.b32 %%kept, 0x44444444; "  \
    ".reg .b16 %%own; mov.b16 %%own, 1; .reg .b32 %%shared; mov.u32 %%shared, sh; "                                    \
    "targets: .branchtargets last;\n"
enum { LINES_IN_HEAD = 6 };
#define LINES_TAIL "last: ret;\n}\n"

// A random word for each slot. An optional one stays empty half of the time.
static inline void fill_pattern(cf_text *text, const char *pattern, stream *random) {
    while (*pattern) {
        const bool is_optional = *pattern == '{';
        const char *choice = pattern + strlen(is_optional ? "{." : "."), *end = choice + strcspn(choice, ".{}");
        size_t choices = 1;
        for (const char *at = choice; at < end; at++) choices += *at == '|';
        for (size_t skipped = next_below(random, choices); skipped; skipped--) choice = strchr(choice, '|') + 1;
        if (!is_optional || next_below(random, 2)) cf_append(text, ".%.*s", (int)strcspn(choice, "@|.{}"), choice);
        pattern = end + is_optional;
    }
}

static inline cf_text random_mnemonic(const cf_syntax *row, stream *random) {
    size_t opcodes = 1;
    while (opcodes < CF_MAX_OPCODES_IN_ROW && row->opcodes[opcodes]) opcodes++;
    cf_text text = cf_format("%s", cf_opcode_name(row->opcodes[next_below(random, opcodes)]));
    fill_pattern(&text, row->modifiers, random);
    fill_pattern(&text, row->types, random);
    const char *shape = strstr(text.text, "mMnNkK");
    if (!shape) return text;
    return cf_format("%.*sm8n8k4%s", (int)(shape - text.text), text.text, shape + strlen("mMnNkK"));
}

static inline const char *address_in(cf_space space) {
    static const char *const addresses[CF_SPACE_COUNT] = {
        [CF_GENERIC] = "%global", [CF_GLOBAL] = "%global", [CF_SHARED] = "sh",
        [CF_LOCAL] = "lo",        [CF_CONST] = "co",       [CF_PARAM] = "pa"};
    return addresses[space];
}

// A value with which the instruction does nothing wrong, or NULL if any will do.
static inline const char *harmless_number(const cf_form *form, cf_operand_rule rule) {
    switch (rule.name) {
    case CF_O_MEMBERS: return "0xffffffff";
    case CF_O_COUNT: return form->opcode == CF_OP_SETMAXNREG ? "64" : "32";
    case CF_O_SIZE: return form->opcode == CF_OP_CP_ASYNC ? "16" : "128";
    case CF_O_SOURCE_SIZE:
    case CF_O_ALIGNMENT: return "8";
    case CF_O_BLOCKS: return "%own";
    case CF_O_A: return form->opcode == CF_OP_PMEVENT ? "1" : NULL;
    default: return NULL;
    }
}

static inline const char *operand_text(const cf_form *form, size_t place) {
    const cf_operand_rule rule = form->operands[place];
    if (rule.name == CF_O_MBARRIER) return "[bar]";
    if (form->opcode == CF_OP_ST_BULK && form->space && !place) return "[%shared]"; // ptxas trips over a name here.
    if (rule.traits & CF_IS_ADDRESS) {
        const bool is_of_matrices = form->opcode == CF_OP_LDMATRIX || form->opcode == CF_OP_STMATRIX;
        const cf_space space = form->spaces[rule.name == CF_O_FROM && form->second_space];
        return test_format("[%s]", address_in(is_of_matrices ? CF_SHARED : space));
    }
    if (harmless_number(form, rule)) return harmless_number(form, rule);
    if (rule.traits & CF_IS_LITERAL) return "0";
    const char *type = cf_type_of_bits(rule.type == CF_ANY_TYPE ? 64 : cf_type(rule.type)->bits)->name;
    const bool has_braces = rule.traits & (CF_IS_VECTOR | CF_IS_LIST) && form->width;
    const char *text = test_format("%%%s_%zu", type, 8 * place);
    for (size_t i = 1; has_braces && i < form->vector; i++)
        text = test_format("%s, %%%s_%zu", text, type, 8 * place + i);
    return has_braces ? test_format("{%s}", text) : text;
}

// Labels, calls, coordinates and the fragments of matrices need more than a row says.
static inline bool needs_example(const cf_form *form) {
    const bool names_tensor_memory = form->opcode == CF_OP_TCGEN05_DEALLOC || form->opcode == CF_OP_TCGEN05_CP ||
                                     form->opcode == CF_OP_TCGEN05_SHIFT || form->opcode == CF_OP_TCGEN05_MMA;
    bool needs = form->opcode == CF_OP_READ_CLOCK || names_tensor_memory;
    for (size_t i = 0; i < form->operand_count; i++)
        needs |= form->opcode != CF_OP_MOV && form->operands[i].traits & (CF_IS_LIST | CF_IS_LABEL);
    return needs;
}

// Lines for those rows. {N TYPE} stands for a list of N registers.
// clang-format off
static const char *const examples[] = {
    "mov.u64 %b64_0, %clock64;",
    "cvt.rs.satfinite.e4m3x4.f32 %b32_80, {4 f32}, %b32_81;",
    "ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {2 b32}, [sh];",
    "ldmatrix.sync.aligned.m16n16.x2.trans.shared.b8x16.b6x16_p32 {4 b32}, [sh];",
    "bra last;",
    "brx.idx %b32_0, targets;",
    "call fn;",
    "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [sh], [%map, {2 b32}], [bar];",
    "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {2 b32}], [sh];",
    "cp.async.bulk.prefetch.tensor.2d.L2.global [%map, {2 b32}];",
    "cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%map, {2 b32}], [sh];",
    "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {4 f32}, {2 b32}, {1 b32}, {4 f32};",
    "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {2 f64}, {1 f64}, {1 f64}, {2 f64};",
    "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64.rn {4 f64}, {2 f64}, {1 f64}, {4 f64};",
    "mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {4 f32}, {2 b32}, {2 b32}, {4 f32}, %kept, 0;",
    "mma.sync.aligned.m16n8k64.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0 {4 f32}, {4 b32}, {2 b32}, {4 f32}, %b32_80, {0, 0}, %b32_81, {0, 0};",
    "mma.sp::ordered_metadata.sync.aligned.m16n8k128.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0 {4 f32}, {4 b32}, {4 b32}, {4 f32}, %kept, 0, %b32_80, {0, 0}, %b32_81, {0, 0};",
    "mma.sync.aligned.m16n8k64.row.col.s32.s4.u4.s32 {4 b32}, {4 b32}, {2 b32}, {4 b32};",
    "mma.sp::ordered_metadata.sync.aligned.m16n8k64.row.col.satfinite.s32.s4.s4.s32 {4 b32}, {2 b32}, {2 b32}, {4 b32}, {%kept}, 0;",
    "mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.xor.popc {2 b32}, {1 b32}, {1 b32}, {2 b32};",
    "wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 {8 f32}, {8 b32}, {8 b32}, {8 f32};",
    "wmma.mma.sync.aligned.row.col.m16n16k16.s32.s8.s8.s32 {8 b32}, {2 b32}, {2 b32}, {8 b32};",
    "wmma.mma.sync.aligned.row.col.m8n8k4.f64.f64.f64.f64.rn {2 f64}, {1 f64}, {1 f64}, {2 f64};",
    "wmma.load.a.sync.aligned.row.m16n16k16.f16 {8 b32}, [%global];",
    "wmma.load.b.sync.aligned.col.m16n16k8.tf32 {4 b32}, [%global], 16;",
    "wmma.load.c.sync.aligned.row.m32n8k16.f32 {8 f32}, [%global];",
    "wmma.store.d.sync.aligned.row.m16n16k16.f16 [%global], {4 b32};",
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {4 f32}, %b64_80, %b64_80, 1, 1, 1, 0, 0;",
    "wgmma.mma_async.sp.sync.aligned.m64n8k32.f32.bf16.bf16 {4 f32}, {4 b32}, %b64_80, %kept, 0, %pred_0, 1, -1, 0;",
    "wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 {4 f32}, %b64_80, %b64_80, 1, 1, 1;",
    "wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {4 b32}, %b64_80, %b64_80, 1;",
    "cp.async.bulk.tensor.2d.tile::gather4.shared::cluster.global.mbarrier::complete_tx::bytes [sh], [%map, {5 b32}], [bar];",
    "cp.async.bulk.tensor.2d.tile::gather4.shared::cta.global.mbarrier::complete_tx::bytes [sh], [%map, {5 b32}], [bar];",
    "cp.async.bulk.tensor.3d.im2col.shared::cluster.global.mbarrier::complete_tx::bytes [sh], [%map, {3 b32}], [bar], {1 b16};",
    "cp.async.bulk.tensor.2d.tile::scatter4.global.shared::cta.bulk_group [%map, {5 b32}], [sh];",
    "cp.async.bulk.tensor.3d.im2col_no_offs.global.shared::cta.bulk_group [%map, {3 b32}], [sh];",
    "cp.async.bulk.prefetch.tensor.2d.L2.global.tile::gather4 [%map, {5 b32}];",
    "cp.async.bulk.prefetch.tensor.3d.L2.global.im2col [%map, {3 b32}], {1 b16};",
    "cp.reduce.async.bulk.tensor.3d.global.shared::cta.add.im2col_no_offs.bulk_group [%map, {3 b32}], [sh];",
    "tcgen05.dealloc.cta_group::1.sync.aligned.b32 %b32_82, 32;",
    "tcgen05.ld.sync.aligned.16x256b.x1.b32 {4 b32}, [%b32_90];",
    "tcgen05.ld.red.sync.aligned.32x32b.x2.max.abs.f32 {2 f32}, %f32_80, [%b32_90];",
    "tcgen05.ld.red.sync.aligned.16x32bx2.x2.min.s32 {2 s32}, %s32_80, [%b32_90], 2;",
    "tcgen05.st.sync.aligned.16x32bx2.x2.unpack::16b.b32 [%b32_90], 4, {2 b32};",
    "tcgen05.cp.cta_group::1.128x256b.b8x16.b6x16_p32 [%b32_90], %b64_80;",
    "tcgen05.cp.cta_group::1.64x128b.warpx2::01_23 [%b32_90], %b64_80;",
    "tcgen05.cp.cta_group::1.32x128b.warpx4 [%b32_90], %b64_80;",
    "tcgen05.shift.cta_group::1.down [%b32_90];",
    "tcgen05.mma.cta_group::1.kind::f16 [%b32_90], %b64_80, %b64_81, 0x8020010, {4 b32}, %pred_0, 1;",
    "tcgen05.mma.cta_group::1.kind::i8.ashift [%b32_90], [%b32_90 + 32], %b64_81, 0x8020020, 0;",
    "tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale.block32 [%b32_90], %b64_80, %b64_81, 0x8820000, [%b32_90 + 32], [%b32_90 + 40], 0;",
    "tcgen05.mma.cta_group::1.kind::mxf4.block_scale.block32 [%b32_90], %b64_80, %b64_81, 0x8820480, [%b32_90 + 32], [%b32_90 + 40], 0;",
    "tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.block16 [%b32_90], %b64_80, %b64_81, 0x8020480, [%b32_90 + 32], [%b32_90 + 40], 0;",
    "tcgen05.mma.ws.cta_group::1.kind::f16.collector::b1::fill [%b32_90], %b64_80, %b64_81, 0x2100010, 0, %b64_0;",
};
// clang-format on

static inline const char *expanded(const char *example) {
    const char *line = "";
    for (size_t used = 0; *example;) {
        const bool is_list = example[0] == '{' && isdigit(example[1]) && example[2] == ' ';
        if (!is_list) {
            line = test_format("%s%c", line, *example++);
            continue;
        }
        const char *type = example + strlen("{N ");
        for (int i = 0; i < example[1] - '0'; i++)
            line = test_format("%s%s%%%.3s_%zu", line, i ? ", " : "{", type, used++);
        example = strchr(example, '}');
    }
    return line;
}

static inline const char *line_of(const char *mnemonic, const cf_form *form, stream *random) {
    const char *line = mnemonic;
    for (size_t place = 0; place < form->operand_count; place++) {
        const unsigned traits = form->operands[place].traits;
        if (traits & CF_IS_CARRY || (traits & CF_IS_OPTIONAL && next_below(random, 2))) continue;
        const char *joint = traits & CF_FOLLOWS_BAR ? "|" : ", ";
        line = test_format("%s%s%s", line, place ? joint : " ", operand_text(form, place));
    }
    return test_format("%s;", line);
}

static inline bool decodes(const char *text, cf_form *out) {
    cf_mnemonic mnemonic;
    return !cf_read_mnemonic(text, false, &mnemonic) && cf_decode_form(&mnemonic, out);
}

#define EACH_ROW(row)                                                                                                  \
    for (const cf_syntax *const *table = cf_syntax_tables; *table; table++)                                            \
        for (const cf_syntax *row = *table; row->types; row++) // NOLINT(bugprone-macro-parentheses): it is declared.
