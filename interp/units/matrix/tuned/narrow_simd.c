// What the kernels for data of moderate range have in common: the tests on the way in, and a tile that stays untouched
// until the result is known to be right.
#include "interp/units/matrix/tuned/narrow.h"

static cf_narrow_rule *kernel_for(cf_rule_kind kind) {
    if (kind == CF_RULE_NVIDIA || kind == CF_RULE_NVIDIA_FP8_AS_F16) return CF_OF_THIS_ISA(cf_narrow_nvidia);
    if (kind == CF_RULE_CDNA3 || kind == CF_RULE_CDNA3_FP8) return CF_OF_THIS_ISA(cf_narrow_cdna3);
    return CF_OF_THIS_ISA(cf_narrow_amd);
}

static bool multiply(const cf_mma_engine *engine, const cf_packed *strip, cf_picked_rows picks, const cf_packed *panel,
                     void *tile) {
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
    cf_narrow_job job = {&engine->unit, strip, panel, c, after, strip->lowest + panel->lowest, picks};
    for (size_t i = 0; i < LANES; i++) job.lowest = CF_MIN(job.lowest, (int)(of_c.lowest[i] >> 23) - 127);
    if (!kernel_for(engine->unit.rule.kind)(&job)) return false;
    for (size_t row = 0; row < strip->width; row++)
        for (size_t i = row * CF_TILE_COLUMNS; i < row * CF_TILE_COLUMNS + columns; i += LANES)
            *(vf32 *)(c + i) = *(const vf32 *)(after + i);
    return true;
}

bool CF_OF_THIS_ISA(cf_narrow)(const cf_mma_engine *engine, const cf_packed *strip, const cf_packed *panel,
                               void *tile) {
    return multiply(engine, strip, (cf_picked_rows){0}, panel, tile);
}

bool CF_OF_THIS_ISA(cf_picked_narrow)(const cf_mma_engine *engine, const cf_packed *strip, cf_picked_rows picks,
                                      const cf_packed *panel, void *tile) {
    return engine->narrow && kernel_for(engine->unit.rule.kind) == CF_OF_THIS_ISA(cf_narrow_cdna3) &&
           multiply(engine, strip, picks, panel, tile);
}
