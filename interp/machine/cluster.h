// Running one cluster, and its warps in turn.
#pragma once

#include "interp/machine/machine.h"

static inline size_t cf_cluster_warps(const cf_grid *grid) { return (size_t)grid->blocks * grid->warps; }
static inline bool cf_can_run(const cf_warp *warp) { return !warp->is_blocked && warp->live & ~warp->waiting; }
void cf_block_coordinates(const cf_grid *grid, uint64_t cluster, uint32_t rank, uint32_t out[3]);

// NULL if memory ran out.
cf_cluster *cf_cluster_make(const cf_grid *grid);
size_t cf_cluster_bytes(const cf_grid *grid);
void cf_cluster_free(cf_cluster *cluster);

// A cluster gives up once `first_fault`, which other threads may lower, is below its `rank` among those that run.
typedef struct {
    const uint64_t *first_fault;
    uint64_t rank;
} cf_standing;

// These run it until it stops, and set `stop`.
void cf_cluster_start(cf_cluster *cluster, uint64_t number, cf_journal *journal, cf_standing standing);
void cf_cluster_resume(cf_cluster *cluster, cf_journal *journal, cf_standing standing);

// For when a kernel may have freed one that the cluster has used lately.
void cf_forget_regions(cf_cluster *cluster);

// Runs the warp until it must wait, or until the cluster's clock reaches `until`. False if the cluster stopped.
bool cf_run_warp(cf_warp *warp, uint64_t until);
