// The handlers that many instructions share.
#include "interp/machine/machine.h"

bool cf_run_lanewise(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    uint64_t in[CF_MAX_SOURCES] = {0};
    CF_EACH_LANE(lane, lanes) {
        for (size_t i = 1; i < statement->count; i++) in[i - 1] = cf_lane_value(warp, &statement->operands[i], lane);
        cf_assign(warp, statement->operands, lane, statement->form->define(statement, in));
    }
    return true;
}

bool cf_run_nothing(cf_warp *warp, const cf_statement *statement, uint32_t lanes) { return true; }