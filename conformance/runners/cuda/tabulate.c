// conform-cuda-tabulate: what the first GPU gives for a PTX instruction of one operand. It needs no model of the
// instruction, so it records those that nobody has modelled yet.
#include "conformance/runners/cuda/registers.h"
#include "conformance/runners/device/choice.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <xxhash.h>

enum { BAD_INPUT = 2, UNAVAILABLE = 3 };

// The f32 patterns with one sign and exponent.
enum { BINADE = 1 << 23 };

typedef struct {
    const char *instruction;
    size_t size; // Of its operand and its result, in bytes.
    uint64_t first, step, count;
    bool as_digests;
} table;

static const uint8_t *run_piece(cf_job *job, const table *wanted, uint64_t first, size_t count) {
    const uint32_t results = cf_add_scratch(job, count * sizeof(uint32_t));
    cf_define(job, "INSTRUCTION", "\"%s\"", wanted->instruction);
    cf_define(job, "REGISTER", "%s", cf_register_type(wanted->size));
    cf_define(job, "CONSTRAINT", "\"%s\"", cf_register_constraint(wanted->size));
    cf_pass(job, "FIRST", first);
    cf_pass(job, "STEP", wanted->step);
    cf_pass(job, "COUNT", count);
    cf_pass(job, "RESULTS", results);
    cf_launch_invocations(job, "tabulate", count);
    return cf_job_execute(job) ? job->memory + results : NULL;
}

// A smooth function's differences take few values, so gzip makes them small.
static void write_differences(const uint8_t *results, size_t count, uint32_t *previous) {
    for (size_t i = 0; i < count; i++) {
        const uint32_t result = (uint32_t)cf_load(4, results, i), difference = result - *previous;
        fwrite_unlocked(&difference, sizeof difference, 1, stdout);
        *previous = result;
    }
}

static bool tabulate(const cf_device *device, const table *wanted, cf_error *error) {
    uint32_t previous = 0;
    for (uint64_t done = 0; done < wanted->count; done += BINADE) {
        const uint64_t first = wanted->first + done * wanted->step;
        const size_t count = CF_MIN(wanted->count - done, (uint64_t)BINADE);
        cf_job job;
        cf_job_begin(&job, device);
        const uint8_t *results = run_piece(&job, wanted, first, count);
        if (results && wanted->as_digests)
            printf("%08" PRIx64 " %016" PRIx64 "\n", first, XXH3_64bits(results, count * sizeof(uint32_t)));
        if (results && !wanted->as_digests) write_differences(results, count, &previous);
        *error = job.error;
        cf_job_end(&job);
        if (!results) return false;
        if (fflush(stdout) != 0 || ferror(stdout)) return cf_fail(error, CF_NOWHERE, "cannot write the table");
    }
    return true;
}

static bool read_number(const char *text, uint64_t *out) {
    char *end;
    *out = strtoull(text, &end, 0);
    return *text && !*end && *out <= UINT64_C(1) << 32;
}

static bool read_arguments(int count, char **words, table *out) {
    if (count != 5 || !cf_spelled("differences digests", words[0])) return false;
    *out = (table){words[1], .as_digests = cf_spelled("digests", words[0])};
    if (fnmatch("*f16", out->instruction, 0) == 0) out->size = 2;
    if (fnmatch("*.f32", out->instruction, 0) == 0) out->size = 4;
    if (!out->size || !read_number(words[2], &out->first) || !read_number(words[3], &out->step) ||
        !read_number(words[4], &out->count))
        return false;
    return out->count && out->first + (out->count - 1) * out->step < UINT64_C(1) << 8 * out->size;
}

int main(int argc, char **argv) {
    static cf_device device;
    table wanted;
    if (!read_arguments(argc - 1, argv + 1, &wanted)) {
        fputs("Usage: conform-cuda-tabulate differences|digests INSTRUCTION FIRST STEP COUNT\n"
              "Runs an f32, f16 or bf16 instruction on COUNT bit patterns from FIRST, STEP apart, which must fit its "
              "type.\n"
              "  differences   writes each result less the one before it, as 32-bit words\n"
              "  digests       prints the first input and the XXH3-64 of each 2^23 results, as 32-bit words\n",
              stderr);
        return BAD_INPUT;
    }
    cf_error error;
    if (!cf_choose_device(&device, cf_choice_in_environment(), &error) || !cf_device_open(&device, &error)) {
        cf_error_print(&error, stderr);
        return UNAVAILABLE;
    }
    fprintf(stderr, "%s on %s (%s; %s)\n", wanted.instruction, device.origin.device.text,
            device.origin.kind == CF_HARDWARE ? "hardware" : "software", device.origin.driver.text);
    if (tabulate(&device, &wanted, &error)) return 0;
    cf_error_print(&error, stderr);
    return BAD_INPUT;
}
