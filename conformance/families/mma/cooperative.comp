// c += a * b on padded, row-major matrices. A subgroup takes one tile of c. SUM is the accumulator's type.
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

layout(constant_id = 0) const uint TILE_M = 8;
layout(constant_id = 1) const uint TILE_N = 8;
layout(constant_id = 2) const uint TILE_K = 8;
layout(local_size_x_id = 3) in;

layout(binding = 0) readonly buffer Words { uint words[]; };
layout(binding = 0) readonly buffer Halves { float16_t halves[]; };
layout(binding = 0) buffer Sums { SUM sums[]; };
layout(push_constant) uniform Launch { uint arguments_address, group_count; };

uint argument(uint i) { return words[arguments_address / 4 + i]; }

void main() {
    const uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    if (group >= group_count) return;
    const uint m = argument(3), n = argument(4), depth = argument(5);
    const uint column = group % (n / TILE_N) * TILE_N, row = group / (n / TILE_N) * TILE_M; // Rows count on through the batches.
    const uint a_start = argument(0) / 2 + row * depth, b_start = argument(1) / 2 + row / m * depth * n + column;
    const uint c_start = argument(2) / SUM_SIZE + row * n + column;
    coopmat<float16_t, gl_ScopeSubgroup, TILE_M, TILE_K, gl_MatrixUseA> a;
    coopmat<float16_t, gl_ScopeSubgroup, TILE_K, TILE_N, gl_MatrixUseB> b;
    coopmat<SUM, gl_ScopeSubgroup, TILE_M, TILE_N, gl_MatrixUseAccumulator> c;
    coopMatLoad(c, sums, c_start, n, gl_CooperativeMatrixLayoutRowMajor);
    for (uint k = 0; k < depth; k += TILE_K) {
        coopMatLoad(a, halves, a_start + k, depth, gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(b, halves, b_start + k * n, n, gl_CooperativeMatrixLayoutRowMajor);
        c = coopMatMulAdd(a, b, c);
    }
    coopMatStore(c, sums, c_start, n, gl_CooperativeMatrixLayoutRowMajor);
}
