// Targets that are not built in. docs/targets.md gives the format.
#pragma once

#include "interp/base/arena.h"
#include "interp/base/text.h"
#include "interp/targets/target.h"

#include <jansson.h>

// A built-in target's name, or else a target file, which then lives in the arena.
const cf_target *cf_target_choose(const char *name, cf_arena *arena, cf_error *error);
const cf_target *cf_target_parse(const char *text, const char *path, cf_arena *arena, cf_error *error);

// Of a rule for one kind of input and one accumulator, as a file has it.
json_t *cf_rule_json(const cf_mma_rule *rule);
cf_text cf_rule_text(const cf_mma_rule *rule);
// `remark` becomes a comment.
void cf_target_file_write(const cf_target *target, const char *remark, FILE *out);
