// The plan of attention_backward, and what its definition and its judge share.
#pragma once

#include "ops/attention/attention.h"

// The results. Each is laid out as the operand of its number is.
enum { CF_GRAD_QUERY, CF_GRAD_KEY, CF_GRAD_VALUE };
enum { CF_MAX_BACKWARD_TILE = 256 };

typedef struct {
    cf_attention_plan attention;
    size_t q_tile;
} cf_backward_plan;

// The offset of a row of the query or an output, or of a key or a value. Its elements are contiguous.
size_t cf_line_offset(const cf_call *call, cf_attention_tensor input, const cf_batch *batch, size_t line);
void cf_read_line(const cf_call *call, cf_attention_tensor input, const cf_batch *batch, size_t line, float *out);
static inline size_t cf_line_width(const cf_call *call, cf_attention_tensor input) {
    return ((const cf_geometry *)call->plan)->size[input <= CF_KEY ? CF_HEAD : CF_VALUE_HEAD];
}
float cf_forward_lse(const cf_call *call, const cf_batch *batch, size_t row);

// The keys that any of these rows of one head may see.
cf_range cf_keys_seen(const cf_call *call, const cf_batch *batch, cf_range rows);
// Turns a row's products into scores, with -Inf for a hidden key. With a softcap, `slopes` gets its derivative.
void cf_backward_scores(const cf_call *call, const cf_batch *batch, size_t row, cf_range keys, float *scores,
                        float *slopes);

bool cf_backward_run(cf_call *call);
bool cf_backward_allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected);
