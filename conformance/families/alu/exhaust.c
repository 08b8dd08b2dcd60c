// conform-cuda-exhaust: one-operand f32 instructions on the first GPU against the interpreter, for every input.
#include "conformance/runners/device/choice.h"
#include "interp/units/alu/instruction.h"
#include "ops/alu/ops.h"

#include <stdlib.h>

enum { PIECE = 1 << 24, PROGRESS_INTERVAL = 16 * PIECE, SHOWN = 4 };

typedef struct {
    cf_form instruction;
    const uint32_t *inputs, *outputs;
    uint64_t mismatches;
} comparison;

static void compare_inputs(void *context, size_t begin, size_t end, size_t worker) {
    comparison *all = context;
    for (size_t i = begin; i < end; i++) {
        const uint64_t want = cf_ptx_execute(&all->instruction, (const uint64_t[]){all->inputs[i], 0, 0});
        if (want != all->outputs[i] && __atomic_fetch_add(&all->mismatches, 1, __ATOMIC_RELAXED) < SHOWN)
            printf("  0x%08" PRIx32 ": expected 0x%08" PRIx64 ", got 0x%08" PRIx32 "\n", all->inputs[i], want,
                   all->outputs[i]);
    }
}

static bool run_piece(cf_job *job, const char *mnemonic, uint64_t first, size_t count, uint64_t step, comparison *all) {
    const cf_node pair[] = {{.text = "instr"}, {.text = mnemonic}},
                  attributes = {.items = pair, .count = 1, .kind = CF_MAP};
    job->program.target = job->device->origin.target;
    cf_value *a = cf_program_define(&job->program, "a", CF_NOWHERE);
    if (!a || !cf_tensor_describe(&a->tensor, CF_F32, &(cf_shape){1, {count}}, &job->error) ||
        !cf_tensor_allocate(&a->tensor, &job->arena, &job->error) ||
        !cf_program_add_step(&job->program, &cf_op_alu, CF_NOWHERE, &attributes, NULL, NULL))
        return false;
    const cf_tensor *d = job->program.steps[0]->out[0];
    if (d->dtype != CF_F32) return cf_fail(&job->error, CF_NOWHERE, "%s does not give an f32", mnemonic);
    for (size_t i = 0; i < count; i++) cf_store(4, a->tensor.data, i, first + i * step);
    cf_plan(job);
    if (!cf_job_execute(job)) return false;
    all->inputs = a->tensor.data;
    all->outputs = d->data;
    cf_parallel_for(count, 1 << 14, compare_inputs, all, NULL);
    return true;
}

static bool exhaust(const cf_device *device, const char *mnemonic, uint64_t step, uint64_t *mismatches,
                    cf_error *error) {
    const uint64_t total = cf_ceil_div(UINT64_C(1) << 32, step);
    comparison all = {0};
    bool ran = cf_ptx_parse(mnemonic, &all.instruction, CF_NOWHERE, error);
    for (uint64_t done = 0; ran && done < total; done += PIECE) {
        cf_job job;
        cf_job_begin(&job, device);
        ran = run_piece(&job, mnemonic, done * step, CF_MIN(total - done, (uint64_t)PIECE), step, &all);
        *error = job.error;
        cf_job_end(&job);
        const uint64_t compared = done + PIECE;
        if (ran && compared < total && compared % PROGRESS_INTERVAL == 0)
            printf("  %s so far: %" PRIu64 " of the first %" PRIu64 " inputs differ\n", mnemonic, all.mismatches,
                   compared);
    }
    if (ran) printf("%s: %" PRIu64 " of %" PRIu64 " inputs differ\n", mnemonic, all.mismatches, total);
    *mismatches += all.mismatches;
    return ran;
}

int main(int argc, char **argv) {
    static cf_device device;
    const uint64_t step = argc > 2 ? strtoull(argv[1], NULL, 10) : 0;
    if (!step) {
        fputs("Usage: conform-cuda-exhaust STEP INSTRUCTION...\nTries every STEP-th bit pattern: all of them for 1.\n",
              stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0); // A run that is stopped must leave what it has found.
    cf_error error;
    if (!cf_choose_device(&device, cf_choice_in_environment(), &error) || !cf_device_open(&device, &error)) {
        cf_error_print(&error, stderr);
        return 3;
    }
    printf("%s (%s; %s)\n", device.origin.device.text, device.origin.kind == CF_HARDWARE ? "hardware" : "software",
           device.origin.driver.text);
    uint64_t mismatches = 0;
    for (int i = 2; i < argc; i++) {
        if (exhaust(&device, argv[i], step, &mismatches, &error)) continue;
        cf_error_print(&error, stderr);
        return 2;
    }
    return mismatches != 0;
}
