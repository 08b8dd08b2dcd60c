# No expectations: runners check these cases against the interpreter.
name: map-scatter-random-tiles
about: Packs a ragged matrix into swizzled tiles, leaving out every seventh column.
tags: [map_scatter, random]
sweep: {T: [f16, bf16], ROWS: [1, 13], COLUMNS: [3, 31]}
op: map_scatter
attrs: {mapping: [i0 / 8, i1 / 8, i0 % 8, (i1 ^ i0) & 7], mask: i1 % 7 != 2}
inputs:
  input: {dtype: $T, shape: [$ROWS, $COLUMNS], random: {dist: bits, seed: 1}}
  output: {dtype: $T, shape: [2, 4, 8, 8], random: {dist: bits, seed: 2}}
