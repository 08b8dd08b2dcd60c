// Faults of attention's backward pass.
#include "conformance/families/attention/attention.h"
#include "ops/attention/backward/backward.h"

// A copy of the tensor, in that dtype, that the caller may change.
static bool unshare(cf_tensor *tensor, cf_dtype dtype, cf_call *call) {
    return tensor && cf_tensor_convert(tensor, dtype, CF_NEAREST, call->arena, call->error);
}

// A head whose dO is zero adds nothing to dK and dV. Its dQ is then zero too, so that is left out of the comparison.
static bool keep_one_head(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const cf_call *given = cf_original_call(suspect->attempt, call);
    const size_t group = ((const cf_geometry *)given->plan)->group, kept = suspect->variant ? group - 1 : 0;
    cf_tensor *gradient = cf_attempt_operand(call, cf_operand_of(given, CF_GRAD_OUTPUT));
    cf_tensor *dq = cf_attempt_output(suspect->attempt, call, CF_GRAD_QUERY);
    if (group < 2 || !gradient || !unshare(gradient, gradient->dtype, call) || (dq && !unshare(dq, dq->dtype, call)))
        return false;
    for (size_t index = 0; index < ((const cf_geometry *)given->plan)->size[CF_BATCH]; index++) {
        const cf_batch batch = cf_batch_of(given, index);
        for (size_t row = 0; row < batch.rows; row++) {
            if (row / batch.queries == kept) continue;
            memset(cf_element(gradient, cf_line_offset(given, CF_GRAD_OUTPUT, &batch, row)), 0,
                   cf_line_width(given, CF_GRAD_OUTPUT) * cf_size(gradient->dtype));
            if (dq)
                memset(cf_element(dq, cf_line_offset(given, CF_QUERY, &batch, row)), 0,
                       cf_line_width(given, CF_QUERY) * cf_size(dq->dtype));
        }
    }
    cf_append(&suspect->text, ": they are those of its %s head alone", kept ? "last" : "first");
    return true;
}

static bool multiply_theirs(cf_suspect *suspect, size_t result, double factor) {
    cf_tensor *theirs = cf_attempt_output(suspect->attempt, suspect->call, result);
    if (!theirs) return true;
    if (!unshare(theirs, theirs->dtype, suspect->call)) return false;
    for (size_t i = 0; i < theirs->count; i++)
        cf_set(theirs, i, cf_from_double(theirs->dtype, cf_to_double(theirs->dtype, cf_get(theirs, i)) * factor));
    return true;
}

static bool average_group(cf_suspect *suspect) {
    const double group = (double)((const cf_geometry *)cf_original_call(suspect->attempt, suspect->call)->plan)->group;
    return group > 1 && multiply_theirs(suspect, CF_GRAD_KEY, group) && multiply_theirs(suspect, CF_GRAD_VALUE, group);
}

// The variant has a bit for dQ and one for dK, less one.
static bool forget_scale(cf_suspect *suspect) {
    static const char *const names[] = {"dQ lacks", "dK lacks", "dQ and dK lack"};
    const double scale = ((const cf_attention_plan *)cf_original_call(suspect->attempt, suspect->call)->plan)->scale;
    suspect->text = cf_format("%s the softmax's scale", names[suspect->variant]);
    for (size_t result = CF_GRAD_QUERY; result <= CF_GRAD_KEY; result++)
        if ((suspect->variant + 1) >> result & 1 && !multiply_theirs(suspect, result, scale)) return false;
    return true;
}

// A row's dO, and the elements of a tensor that is laid out as dO is.
typedef struct {
    const cf_tensor *gradient;
    size_t first, end;
} gradient_row;

// Moves a row of the output along its dO, so that D grows by `change` times the norm of dO.
static void move_sum(gradient_row row, double change, float *output) {
    double squares = 0;
    for (size_t i = row.first; i < row.end; i++)
        squares += pow(cf_to_double(row.gradient->dtype, cf_get(row.gradient, i)), 2);
    for (size_t i = row.first; squares > 0 && i < row.end; i++)
        output[i] += (float)(change * cf_to_double(row.gradient->dtype, cf_get(row.gradient, i)) / sqrt(squares));
}

// A row of dQ is linear in its D. `moved` is dQ with every D moved by `step`, and least squares say how far the
// kernel's are moved. Without `moved`, this takes the step.
static void move_sums(const cf_call *given, double step, const cf_tensor *moved, const cf_tensor *theirs,
                      float *output) {
    const cf_tensor *own = given->out[CF_GRAD_QUERY];
    for (size_t index = 0; index < ((const cf_geometry *)given->plan)->size[CF_BATCH]; index++) {
        const cf_batch batch = cf_batch_of(given, index);
        for (size_t row = 0; row < batch.rows; row++) {
            const size_t start = cf_line_offset(given, CF_QUERY, &batch, row),
                         first = cf_line_offset(given, CF_GRAD_OUTPUT, &batch, row);
            double along = 0, squares = 0;
            for (size_t i = start; moved && i < start + cf_line_width(given, CF_QUERY); i++) {
                const double right = cf_to_double(own->dtype, cf_get(own, i)),
                             change = ((const float *)moved->data)[i] - right;
                along += change * (cf_to_double(theirs->dtype, cf_get(theirs, i)) - right);
                squares += change * change;
            }
            if (moved && !(squares > 0)) continue;
            move_sum(
                (gradient_row){cf_input(given, CF_GRAD_OUTPUT), first, first + cf_line_width(given, CF_GRAD_OUTPUT)},
                moved ? step * along / squares : step, output);
        }
    }
}

static cf_tensor *own_output(cf_call *call) {
    cf_tensor *output = cf_attempt_operand(call, cf_operand_number(call->op, CF_FORWARD_OUTPUT));
    return unshare(output, CF_F32, call) ? output : NULL;
}

static bool omit_sums(cf_suspect *suspect) {
    const cf_tensor *output = own_output(suspect->call);
    return output && memset(output->data, 0, cf_tensor_bytes(output));
}

// One number is fitted to each row of dQ, so its other elements and all of dK confirm the fit.
static bool fit_sums(cf_suspect *suspect) {
    cf_inquiry *inquiry = suspect->attempt->inquiry;
    const cf_call *given = cf_original_call(suspect->attempt, suspect->call);
    const cf_tensor *theirs = cf_attempt_output(suspect->attempt, suspect->call, CF_GRAD_QUERY),
                    *output = own_output(suspect->call);
    if (!theirs || !output || inquiry->test->program.step_count > 1 || cf_line_width(given, CF_QUERY) < 8) return false;
    const double step = 64 * cf_largest_magnitude(given->in[CF_VALUE]); // Far beyond any rounding of dQ.
    cf_attempt trial;
    cf_call *call = cf_attempt_open(&trial, inquiry, cf_targets, 0) ? cf_attempt_step(&trial, 0) : NULL;
    const cf_tensor *moved = call ? own_output(call) : NULL;
    if (moved) move_sums(given, step, NULL, NULL, moved->data);
    const bool ran = moved && cf_attempt_set(call, "out_dtype: f32, intrinsic: ~") && cf_attempt_run(&trial, call);
    if (ran) move_sums(given, step, call->out[CF_GRAD_QUERY], theirs, output->data);
    cf_attempt_close(&trial);
    return ran;
}

#define BACKWARD "attention_backward"
#define UNSUMMED "dK and dV are not summed over the query heads of a group"
const cf_known_fault cf_backward_faults[] = {
    {"unsummed_group", BACKWARD, UNSUMMED, keep_one_head, 2},
    {"unsummed_group", BACKWARD, UNSUMMED ", but averaged", average_group, 1},
    {"unscaled_gradient", BACKWARD, "", forget_scale, 3},
    {"stale_row_sum", BACKWARD, "a stale row sum: D, the sum of dO * O, is taken as 0", omit_sums, 1},
    {"stale_row_sum", BACKWARD, "a stale row sum: the gradients are right for other values of D, the sum of dO * O",
     fit_sums, 1, .vagueness = 1},
    {0}};
