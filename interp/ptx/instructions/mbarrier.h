// What an asynchronous copy needs of the mbarrier that tracks it. False means that the block has stopped.
#pragma once

#include "interp/machine/access.h"

// The agent in whose name such copies write.
uint32_t cf_mbarrier_agent(cf_thread_block *block, uint32_t address);
bool cf_complete_transaction(cf_warp *warp, const cf_statement *statement, uint32_t lane, uint32_t address,
                             uint32_t bytes);
