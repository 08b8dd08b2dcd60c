// The handlers that many instructions share.
#include "interp/machine/machine.h"

// Much of a kernel is the same in all lanes, so a lane with the sources of the one before takes its result.
bool cf_run_lanewise(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    uint64_t in[CF_MAX_SOURCES] = {0}, result = 0;
    bool is_new = true;
    CF_EACH_LANE(lane, lanes) {
        for (size_t i = 1; i < statement->count; i++) {
            const uint64_t value = cf_lane_value(warp, &statement->operands[i], lane);
            is_new |= value != in[i - 1];
            in[i - 1] = value;
        }
        if (is_new) result = statement->form->define(statement, in);
        cf_assign(warp, statement->operands, lane, result);
        is_new = false;
    }
    return true;
}

bool cf_run_nothing(cf_warp *warp, const cf_statement *statement, uint32_t lanes) { return true; }
