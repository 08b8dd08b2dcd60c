// What the kernels for data of moderate range have in common: the tests on the way in, and a tile that stays untouched
// until the result is known to be right.
#include "interp/units/matrix/tuned/narrow.h"

bool CF_OF_THIS_ISA(cf_narrow)(const cf_mma_engine *engine, const cf_packed *strip, const cf_packed *panel,
                               void *tile) {
    const cf_rule_kind kind = engine->unit.rule.kind;
    const size_t columns = cf_round_up(panel->width, CF_NARROW_VECTORS * LANES);
    if (cf_rule_is_unusual(&engine->unit.rule) || strip->highest > CF_NARROW_CEILING ||
        panel->highest > CF_NARROW_CEILING)
        return false;
    if (!strip->depth) return true;
    float *c = tile;
    cf_exponent_range of_c = cf_empty_range();
    for (size_t row = 0; row < strip->width; row++)
        for (size_t column = 0; column < columns; column += LANES)
            cf_exponents_of(c + row * CF_TILE_COLUMNS + column, 0, 0, &of_c);
    if (v_any(of_c.highest > CF_LARGEST_SUM_BITS)) return false;

    _Alignas(64) float after[CF_TILE_SIZE];
    cf_narrow_job job = {&engine->unit, strip, panel, c, after, strip->lowest + panel->lowest};
    for (size_t i = 0; i < LANES; i++) job.lowest = CF_MIN(job.lowest, (int)(of_c.lowest[i] >> 23) - 127);
    const bool is_nvidia = kind == CF_RULE_NVIDIA || kind == CF_RULE_NVIDIA_FP8_AS_F16;
    if (!(is_nvidia ? CF_OF_THIS_ISA(cf_narrow_nvidia) : CF_OF_THIS_ISA(cf_narrow_amd))(&job)) return false;
    for (size_t row = 0; row < strip->width; row++)
        for (size_t i = row * CF_TILE_COLUMNS; i < row * CF_TILE_COLUMNS + columns; i += LANES)
            *(vf32 *)(c + i) = *(const vf32 *)(after + i);
    return true;
}
