// Writing a kernel's source: definitions, regions, and the .kernel files.
#include "conformance/runners/device/device.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>

void cf_define(cf_job *job, const char *name, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(job->text, "#define %s ", name);
    vfprintf(job->text, format, arguments);
    fputc('\n', job->text);
    va_end(arguments);
}

void cf_define_flag(cf_job *job, const char *name, bool value) { cf_define(job, name, "%d", value); }

cf_text cf_upper_case(const char *text) {
    cf_text upper = cf_format("%s", text);
    for (char *c = upper.text; *c; c++) *c = (char)toupper((unsigned char)*c);
    return upper;
}

void cf_define_dtype(cf_job *job, const char *name, cf_dtype dtype) {
    if (cf_is_microscaling(dtype))
        cf_job_skip(job, "the runner's kernels cannot compute with %s", cf_dtype_name(dtype));
    job->wide |= cf_size(dtype) == 8;
    cf_define(job, name, "%s", cf_upper_case(cf_dtype_name(dtype)).text);
}

void cf_pass(cf_job *job, const char *name, size_t value) {
    if (value > UINT32_MAX) cf_job_skip(job, "the runner counts in 32 bits, but %s is %zu", name, value);
    if (job->argument_count == CF_MAX_ARGUMENTS) cf_job_stop(job, CF_ERROR, "a kernel has too many arguments");
    if (job->status != CF_PASS) return;
    cf_define(job, name, "argument(%zuu)", job->argument_count);
    job->arguments[job->argument_count++] = (uint32_t)value;
}

typedef struct {
    cf_job *job;
    const char *name;
    const cf_term *terms;
    const char *const *variables;
} region_printer;

static void print_term(const region_printer *printer, size_t index) {
    static const char *const functions[] = {[CF_NEGATE] = "negate",
                                            "not",
                                            "abs",
                                            "tanh",
                                            "exp2",
                                            "is_nan",
                                            "add",
                                            "subtract",
                                            "multiply",
                                            "divide",
                                            "remainder",
                                            "minimum",
                                            "maximum",
                                            "shift_left",
                                            "shift_right",
                                            "and",
                                            "or",
                                            "xor",
                                            "less",
                                            "less_equal",
                                            "greater",
                                            "greater_equal",
                                            "equal",
                                            "not_equal"};
    const cf_term *term = &printer->terms[index];
    FILE *out = printer->job->text;
    if (term->op == CF_VARIABLE) {
        fputs(printer->variables[term->value], out);
    } else if (term->op == CF_CONSTANT) { // From memory, where no compiler can fold x * 0.
        fprintf(out, "get(%s, %s_CONSTANTS + %zuu, 0u)", cf_upper_case(cf_dtype_name(term->dtype)).text, printer->name,
                8 * index);
    } else if (term->op >= CF_AND) {
        fputc('(', out);
        print_term(printer, term->operands[0]);
        fputs(term->op == CF_OR ? " == 0u ? " : " != 0u ? ", out);
        print_term(printer, term->operands[1]);
        fputs(" : ", out);
        if (term->op == CF_SELECT)
            print_term(printer, term->operands[2]);
        else
            fprintf(out, "word(%d)", term->op == CF_OR);
        fputc(')', out);
    } else {
        const cf_dtype dtype = printer->terms[term->operands[0]].dtype;
        if (dtype == CF_F64 && (term->op == CF_TANH || term->op == CF_EXP2))
            cf_job_skip(printer->job, "the runner has no %s in f64", functions[term->op]);
        fprintf(out, "op_%s(%s", functions[term->op], cf_upper_case(cf_dtype_name(dtype)).text);
        for (size_t i = 0; i < (term->op >= CF_ADD ? 2U : 1U); i++) {
            fputs(", ", out);
            print_term(printer, term->operands[i]);
        }
        fputc(')', out);
    }
}

void cf_define_region(cf_job *job, const char *name, const cf_expression *region, const char *const variables[]) {
    uint64_t constants[CF_MAX_TERMS];
    for (size_t i = 0; i < region->count; i++) constants[i] = region->terms[i].value;
    cf_pass(job, cf_format("%s_CONSTANTS", name).text,
            cf_add_constants(job, constants, region->count * sizeof *constants));
    job->wide |= cf_size(region->dtype) == 8;
    fprintf(job->text, "#define %s ", name);
    print_term(&(region_printer){job, name, region->terms, variables}, region->count - 1);
    fputc('\n', job->text);
}

// CONFORM_KERNELS names a folder whose files replace the built-in ones.
static void print_file(const char *name, FILE *out) {
    const char *folder = getenv("CONFORM_KERNELS");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.kernel", folder ? folder : "", name);
    FILE *replacement = folder ? fopen(path, "r") : NULL;
    if (replacement) {
        for (int c; (c = fgetc(replacement)) != EOF;) fputc(c, out);
        fclose(replacement);
        return;
    }
    for (const struct cf_kernel_file *file = cf_kernel_files; file->name; file++)
        if (strcmp(file->name, name) == 0) fputs(file->text, out);
}

void cf_include(cf_job *job, const char *file) { print_file(file, job->text); }

// Ends the text that is being written, and starts the next.
static const char *take_text(cf_job *job) {
    cf_error error;
    fputc('\0', job->text);
    const char *text = fflush(job->text) == 0 ? cf_arena_format(&job->arena, &error, "%s", job->source) : NULL;
    rewind(job->text);
    if (!text) cf_job_stop(job, CF_ERROR, "out of memory");
    return text ? text : "";
}

void cf_launch_text(cf_job *job, size_t groups, size_t group_size) {
    const cf_launch launch = {take_text(job), (uint32_t)groups, (uint32_t)group_size,
                              cf_add_constants(job, job->arguments, job->argument_count * sizeof *job->arguments)};
    job->argument_count = 0;
    job->wide = false;
    job->work += (double)groups * (double)group_size;
    if (groups > INT32_MAX / group_size) cf_job_skip(job, "the case needs more than 2^31 invocations");
    if (groups) cf_add_launch(job, launch);
}

void cf_add_launch(cf_job *job, cf_launch launch) {
    if (job->status != CF_PASS) return;
    job->launches = cf_grow(&job->arena, job->launches, job->launch_count, sizeof launch, &job->error);
    if (job->launches)
        job->launches[job->launch_count++] = launch;
    else
        job->status = CF_ERROR;
}

// Each dtype's name stands for its properties, in the notation of formats.kernel.
static void define_dtype_names(cf_job *job) {
    for (cf_dtype dtype = CF_NO_DTYPE + 1; dtype < CF_DTYPE_COUNT; dtype++) {
        const cf_dtype_info *row = &cf_dtypes[dtype];
        if (row->microscaling) continue;
        const cf_text name = cf_upper_case(row->name);
        if (cf_is_float(dtype))
            cf_define(job, name.text, "(FLOAT_FORMAT(%u, %d, %d)%s%s)", row->size, row->fraction_bits,
                      1 - row->min_exponent, row->infinity ? "" : " | NO_INFINITY",
                      row->lacks & CF_NO_NEGATIVE_ZERO ? " | NO_NEGATIVE_ZERO" : "");
        else
            cf_define(job, name.text, "(%u%s%s)", row->size, cf_is_signed(dtype) ? " | SIGNED" : "",
                      row->kind == CF_BOOLEAN ? " | ONE_BIT" : "");
    }
}

void cf_launch_groups(cf_job *job, const char *file, size_t groups, size_t group_size) {
    static const char *const shared_files[] = {"formats", "floats", "operators"};
    const char *definitions = take_text(job);
    if (job->wide && !job->device->has_int64) cf_job_skip(job, "the device has no 64-bit integers");
    fputs(job->device->preamble, job->text);
    cf_define(job, "GROUP", "%zuu", group_size);
    cf_define_flag(job, "WIDE", job->wide);
    cf_define(job, "MET_SUBNORMAL", "%du", CF_MET_SUBNORMAL);
    cf_define(job, "NEEDS_F64", "%du", CF_NEEDS_F64);
    cf_define(job, "LOOPS_CUT_SHORT", "%du", CF_LOOPS_CUT_SHORT);
    define_dtype_names(job);
    cf_include(job, job->device->prelude);
    for (size_t i = 0; i < CF_COUNT(shared_files); i++) cf_include(job, shared_files[i]);
    fputs(definitions, job->text);
    cf_include(job, file);
    cf_launch_text(job, groups, group_size);
}
